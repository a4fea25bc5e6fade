//! Runs the `pawl` binary, and reports what it has done.

use std::{path::Path, process::Stdio};

use pawl_sandbox::{Operator, Proxy, Request, objects};
use serde_json::json;

use super::{resources::parse, *};

pub const PAWL: &str = env!("CARGO_BIN_EXE_pawl");

/// The image's binary if the caller has built it, and else the debug build. The fault sweep is far faster with the first.
pub fn image_binary() -> String {
    std::env::var("PAWL_IMAGE_BINARY").unwrap_or(PAWL.into())
}

impl TestEnv {
    /// Starts an operator for this namespace, with a short settle time unless `args` has one.
    pub async fn operator(&self, args: &[&str]) -> Operator {
        let mut args =
            [&["--namespaces", &self.namespace, "--operator-namespace", &self.operator_namespace], args].concat();
        if !args.contains(&"--settle") {
            args.extend(["--settle", "200ms"]);
        }
        self.unscoped_operator(&args).await
    }

    /// Starts an operator that sees changes but never acts on them, because its settle time outlasts the test.
    pub async fn settling_operator(&self) -> Operator {
        self.operator(&["--settle", "1h"]).await
    }

    /// Starts an operator for this namespace behind a new proxy, which can stall its watches.
    pub async fn proxied_operator(&self) -> (Operator, Proxy) {
        let proxy = self.sandbox.proxy(&self.identity).await.unwrap();
        let args =
            ["--namespaces", &self.namespace, "--operator-namespace", &self.operator_namespace, "--settle", "200ms"];
        let operator = self.spawn_behind(&proxy, &args).await;
        operator.ready().await.unwrap();
        (operator, proxy)
    }

    pub async fn unscoped_operator(&self, args: &[&str]) -> Operator {
        self.allow_for(args).await;
        Operator::start(&self.sandbox, Path::new(PAWL), &self.identity.kubeconfig, args).await.unwrap()
    }

    /// Starts an operator whose requests go through `proxy`, and does not wait until it is ready.
    pub async fn spawn_behind(&self, proxy: &Proxy, args: &[&str]) -> Operator {
        self.allow_for(args).await;
        Operator::spawn(&self.sandbox, image_binary().as_ref(), proxy.kubeconfig(), args).await.unwrap()
    }

    /// Only an operator that pins may write ConfigMaps, so that every other test shows that none needs to.
    async fn allow_for(&self, args: &[&str]) {
        if args.iter().any(|it| ["--pinning", "--pinning=true"].contains(it)) {
            self.allow_pinning().await;
        }
    }

    /// Runs `pawl` as the administrator, and returns its exit code and all that it printed.
    pub async fn run_pawl(&self, args: &[&str]) -> (i32, String) {
        pawl(Some(self.sandbox.kubeconfig()), args, b"").await
    }

    /// Runs a command in this namespace as the administrator.
    pub async fn command(&self, args: &[&str], input: &str) -> (i32, String) {
        let args = [args, &["-n", &self.namespace, "--operator-namespace", &self.operator_namespace]].concat();
        pawl(Some(self.sandbox.kubeconfig()), &args, input.as_bytes()).await
    }

    /// Runs a command with `-o json`, and parses its output.
    pub async fn command_json(&self, args: &[&str], input: &str) -> serde_json::Value {
        let (_, output) = self.command(&[args, &["-o", "json"]].concat(), input).await;
        serde_json::from_str(&output).expect(&output)
    }

    /// Changes the Secret `name` once the Deployment `name` has a receipt, and waits until its pods have the value.
    pub async fn rotate_and_wait(&self, name: &str, value: &str) {
        self.adopted(name).await;
        self.set_secret(name, value).await;
        self.runs_on(name, name, value).await;
    }

    /// Returns once the operator has acted on all that was written before the call.
    ///
    /// It changes the sources of a new workload, the sentinel. Watches keep their order, so the sentinel's restart
    /// shows that the operator has seen every earlier change.
    pub async fn quiesce(&self, operator: &Operator) {
        self.quiesce_but(operator, 0).await;
    }

    /// Like [`Self::quiesce`], while the changes of this many workloads are held back.
    pub async fn quiesce_but(&self, operator: &Operator, held: usize) {
        let name = unique("sentinel");
        let write = async |value| {
            self.apply(objects::config_map(&name, &[("key", value)])).await;
            self.set_secret(&name, value).await;
        };
        write("1").await;
        let mut pod = objects::pod_using(&[&name]);
        pod["containers"][0]["envFrom"].as_array_mut().unwrap().push(json!({"configMapRef": {"name": name}}));
        let mut sentinel = objects::workload("Deployment", &name, &json!({AUTO: "true"}), &pod);
        sentinel["spec"]["replicas"] = 0.into();
        self.apply(sentinel).await;
        let before = self.adopted(&name).await["sources"].clone();
        write("2").await;
        until("the sentinel restarts", async || {
            let after = self.adopted(&name).await["sources"].clone();
            before.as_object().unwrap().iter().all(|(source, entry)| after[source] != *entry)
        })
        .await;
        self.event(&name, "Reloaded").await;
        pending(operator, held).await;
    }

    /// The operator's requests so far. It leaves out those for sentinels, and the heartbeat's and the history's, which
    /// come on timers.
    pub fn requests(&self) -> Vec<Request> {
        let requests = self.sandbox.requests(&self.identity).unwrap();
        let finds_last_page = |it: &Request| {
            (&*it.verb, &*it.resource, &*it.name) == ("list", "configmaps", "")
                && it.namespace == self.operator_namespace
        };
        requests
            .into_iter()
            .filter(|it| !["sentinel-", "pawl-heartbeat", "pawl-history-"].iter().any(|name| it.name.starts_with(name)))
            .filter(|it| !finds_last_page(it))
            .collect()
    }

    /// How many of the operator's patches of a workload were applied.
    pub fn patches(&self, workload: &str) -> usize {
        self.requests().iter().filter(|it| it.verb == "patch" && it.name == parse(workload).2 && it.code == 200).count()
    }
}

/// Runs `pawl` with `input`, and returns its exit code, and its standard output followed by its standard error.
pub async fn pawl(kubeconfig: Option<&Path>, args: &[&str], input: &[u8]) -> (i32, String) {
    let mut command = tokio::process::Command::new(PAWL);
    command.env_clear().envs(kubeconfig.map(|it| ("KUBECONFIG", it))).args(args);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The command may exit before it has read all its input.
    let _ = tokio::io::AsyncWriteExt::write_all(&mut child.stdin.take().unwrap(), input).await;
    let output = child.wait_with_output().await.unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Ends the operator with SIGTERM.
pub async fn stop(mut operator: Operator) {
    operator.process.terminate().unwrap();
    assert!(until_some("the operator ends", async || operator.process.exit_status()).await.success());
}

/// Waits until this many workloads have a change that the operator has yet to act on.
pub async fn pending(operator: &Operator, count: usize) {
    let gauge = async || operator.metric("pawl_reload_workloads_pending").await.unwrap();
    until(&format!("{count} workloads are pending"), async || gauge().await == count as f64).await;
}

/// Waits until the operator's log has `text`.
pub async fn logged(operator: &Operator, text: &str) {
    until(&format!("the log says {text:?}"), async || operator.process.output().contains(text)).await;
}
