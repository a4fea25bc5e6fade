//! The cluster and the operator that all parts of the demo share, and the functions that print the steps.

use std::{any::Any, fmt::Display, io::Write};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::{Client, ResourceExt};
use pawl_api::pinning::{API_VERSIONS, POLICY_KIND, admission_policy};
use pawl_sandbox::{Operator, Process, Sandbox, eventually, objects};
use serde_json::{Value, json};

pub const NAMESPACE: &str = "shop";

pub struct DemoCluster {
    operator: Option<Operator>,
    /// Servers that the demo has started. They are held here so that they keep running with `--keep`.
    pub background: Vec<Box<dyn Any>>,
    pub client: Client,
    pub sandbox: Sandbox,
}

/// Prints a line. Unlike `println!`, it does not panic if the pipe is closed.
pub fn print_line(line: impl Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

pub fn heading(title: &str) -> Result<()> {
    print_line(format_args!("\n== {title} =="))
}

pub fn step(text: &str) -> Result<()> {
    print_line(format_args!("\n{text}"))
}

/// Prints `claim` if it holds, and ends the demo if not.
pub fn check(holds: bool, claim: impl Display) -> Result<()> {
    ensure!(holds, "this check failed: {claim}");
    print_line(format_args!("  ok  {claim}"))
}

/// Installs the admission policy, in the first API version that the cluster serves.
async fn install_pinning(client: &Client) -> Result<()> {
    for version in API_VERSIONS {
        let served = client.list_api_group_resources(version).await;
        if served.is_ok_and(|it| it.resources.iter().any(|it| it.kind == POLICY_KIND)) {
            for manifest in admission_policy(version) {
                objects::apply(client, "", &manifest).await?;
            }
            return Ok(());
        }
    }
    bail!("the demo needs Kubernetes 1.34 or later, which serves MutatingAdmissionPolicies")
}

impl DemoCluster {
    pub async fn set_up() -> Result<Self> {
        print_line(
            "Starting a real Kubernetes control plane on this machine. Its node is simulated and runs no containers.",
        )?;
        let sandbox = Sandbox::start().await?;
        let client = sandbox.client().await?;
        objects::apply(&client, "", &objects::namespace(NAMESPACE)).await?;
        objects::install(&client, &pawl_api::crds()?).await?;
        install_pinning(&client).await?;
        Ok(Self { operator: None, background: Vec::new(), client, sandbox })
    }

    pub async fn start_operator(&mut self) -> Result<()> {
        let (binary, kubeconfig) = (std::env::current_exe()?, self.sandbox.kubeconfig());
        self.operator = Some(Operator::start(&self.sandbox, &binary, kubeconfig, &["--pinning"]).await?);
        Ok(())
    }

    pub fn operator(&self) -> Result<&Operator> {
        self.operator.as_ref().context("the operator is not running")
    }

    pub fn kill_operator(&mut self) {
        self.operator = None;
    }

    /// Runs `pawl`. Returns whether it succeeded, and its last line.
    pub async fn pawl(&self, args: &[&str]) -> Result<(bool, String)> {
        let mut command = tokio::process::Command::new(std::env::current_exe()?);
        command.env_clear().env("KUBECONFIG", self.sandbox.kubeconfig()).args(args).args(["-n", NAMESPACE]);
        let output = command.kill_on_drop(true).output().await?;
        let text = String::from_utf8([output.stderr, output.stdout].concat())?;
        Ok((output.status.success(), text.lines().last().unwrap_or_default().to_owned()))
    }

    /// Starts `pawl` in the background.
    pub fn spawn(&self, args: &[&str]) -> Result<Process> {
        let mut command = std::process::Command::new(std::env::current_exe()?);
        command.env_clear().env("KUBECONFIG", self.sandbox.kubeconfig()).args(args);
        self.sandbox.spawner().spawn("pawl-command", &mut command)
    }

    /// Waits until a condition of one of Pawl's cluster-scoped resources has `text` in its message, and returns that.
    pub async fn wait_for_message(&self, kind: &str, name: &str, condition: &str, text: &str) -> Result<String> {
        let api = objects::api(&self.client, "", "pawl.dev/v1alpha1", kind)?;
        eventually(&format!("{kind} {name} says {text:?}"), async || {
            let found = objects::condition(&json!(api.get(name).await?), condition);
            Ok(found.map(|(.., message)| message).filter(|message| message.contains(text)))
        })
        .await
    }

    pub async fn apply(&self, manifest: &Value) -> Result<Value> {
        objects::apply(&self.client, NAMESPACE, manifest).await
    }

    pub async fn rollouts(&self, name: &str) -> Result<usize> {
        objects::rollouts(&self.client, NAMESPACE, "Deployment", name).await
    }

    /// Waits until a Deployment has one pod, ready and other than `old`.
    pub async fn wait_for_new_pod(&self, name: &str, old: Option<&Pod>) -> Result<Pod> {
        eventually(&format!("{name} has one new pod, and it is ready"), async || {
            let pods = objects::pods(&self.client, NAMESPACE, name).await?;
            let only = <[Pod; 1]>::try_from(pods).ok().map(|[pod]| pod);
            Ok(only.filter(|pod| objects::is_ready(pod) && old.is_none_or(|old| old.uid() != pod.uid())))
        })
        .await
    }

    /// The message of the last Event with this reason that Pawl wrote about `name`.
    pub async fn event(&self, name: &str, reason: &str) -> Result<String> {
        eventually(&format!("{name} has the Event {reason}"), async || {
            let events = objects::events(&self.client, NAMESPACE, name, "pawl").await?;
            Ok(events.into_iter().rfind(|(it, _)| it == reason).map(|(_, message)| message))
        })
        .await
    }

    /// The value that a pod read from a Secret when it started.
    pub fn value_in(&self, pod: &Pod, secret: &str, key: &str) -> String {
        self.sandbox.node().value_in(pod, &format!("secret/{secret}"), key).unwrap_or_default()
    }

    pub fn explain_how_to_explore(&self) -> Result<()> {
        let log = self.operator()?.process.log_file();
        print_line(format_args!(
            "\nThe cluster and Pawl stay up until you press Ctrl-C. In another terminal:\n\n  \
             export KUBECONFIG={}\n  \
             alias kubectl={}    # if you have none\n  \
             kubectl -n {NAMESPACE} patch secret database -p '{{\"stringData\": {{\"password\": \"mine\"}}}}'\n  \
             kubectl -n {NAMESPACE} get pods,events\n  \
             tail {}",
            self.sandbox.kubeconfig().display(),
            self.sandbox.kubectl().get_program().display(),
            log.display(),
        ))
    }
}
