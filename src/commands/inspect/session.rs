//! What `plan`, `why`, `status` and `stale` share: the connection, the operator's settings, and the final report.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{Write, stderr, stdout};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use indicatif::ProgressBar;
use pawl_api::finding::{Finding, Health};
use pawl_api::selector::Selector;
use pawl_core::{Error, Freeze, KEY_SECRET, Key, NamespaceFreeze, Resource, Shard, if_found, one_line};
use pawl_reload::{Settings, inspect::Inspector};
use pawl_runtime::{ApiClient, metrics::Metrics, operator::key_store};
use serde_json::{Value, json};

use crate::cli::cluster::QueryArgs;
use crate::cli::output::{self, INCOMPLETE, NEEDS_ATTENTION};
use crate::cli::settings::{self, Entries};

pub const EXIT_CODES: &str = "Exit codes:
  0  Nothing needs attention
  1  The command failed
  2  The arguments are wrong
  3  Something needs attention
  4  No problem was found, but some objects could not be read";

#[derive(clap::Args)]
pub struct CommonArgs {
    /// Look in all namespaces
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    #[command(flatten)]
    pub query: QueryArgs,
}

/// One command's connection to the cluster.
pub struct Session {
    pub kube: ApiClient,
    /// From `-n`, or else from the kubeconfig context.
    pub namespace: String,
    pub args: CommonArgs,
    spinner: ProgressBar,
    pub progress: Box<dyn Fn(String)>,
    /// What the user may not read, for the report.
    unseen: RefCell<BTreeSet<String>>,
}

/// What the operator has published about itself.
#[derive(Clone)]
pub struct OperatorInfo {
    /// `None` if the user may not read them.
    entries: Option<Entries>,
    /// The shard of the namespace in scope, if it is known.
    pub shard: Option<Shard>,
    pub settings: Settings,
    pub key: Option<Key>,
}

impl OperatorInfo {
    /// A finding that nothing will restart, if the operator runs with `--adopt-only`.
    pub fn restarts_off(&self, operator_namespace: &str) -> Option<Finding> {
        let message = "Restarts are off, because the operator runs with --adopt-only";
        self.settings
            .adopt_only
            .then(|| Finding::new([operator_namespace, "Controller", "reload"], Health::Ok, "AdoptOnly", message))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.spinner.finish_and_clear();
    }
}

impl Session {
    pub async fn start(args: CommonArgs) -> Result<Self> {
        let connection = args.query.cluster.connect(Metrics::default()).await?;
        // The spinner draws only on a terminal.
        let spinner = ProgressBar::new_spinner();
        spinner.enable_steady_tick(Duration::from_millis(100));
        let (namespace, shown) = (args.query.namespace.clone().unwrap_or(connection.namespace), spinner.clone());
        let progress = Box::new(move |message| shown.set_message(message));
        Ok(Self { kube: connection.kube, namespace, args, spinner, progress, unseen: RefCell::default() })
    }

    /// The namespace to look in, or "" for all.
    pub fn scope(&self) -> &str {
        if self.args.all_namespaces { "" } else { &self.namespace }
    }

    /// If the API server refused the read, adds `what` to the report and returns `None`.
    pub fn unless_refused<T>(&self, what: &str, outcome: Result<T, Error>) -> Result<Option<T>, Error> {
        match outcome {
            Err(error) if error.is_permanent() => self.note_unseen([(what.into(), error)]),
            outcome => return outcome.map(Some),
        }
        Ok(None)
    }

    pub fn note_unseen(&self, unseen: impl IntoIterator<Item = (String, Error)>) {
        let line = |(what, error): (String, Error)| format!("{what} (HTTP {})", error.code().unwrap_or(0));
        self.unseen.borrow_mut().extend(unseen.into_iter().map(line));
    }

    pub async fn operator(&self) -> Result<OperatorInfo> {
        let operator_namespace = &self.args.query.operator_namespace;
        let what =
            format!("the ConfigMap {operator_namespace}/{}, so the operator's defaults are assumed", settings::NAME);
        let entries = self
            .unless_refused(&what, settings::read(&self.kube, operator_namespace).await)?
            .map(Option::unwrap_or_default);
        let operator = OperatorInfo { entries, shard: None, settings: Settings::default(), key: None };
        self.operator_in(&operator, self.scope()).await
    }

    /// The same operator, with the shard that serves `namespace` and that shard's settings.
    pub async fn operator_in(&self, operator: &OperatorInfo, namespace: &str) -> Result<OperatorInfo> {
        let entries = operator.entries.as_ref();
        let has_shards = entries.into_iter().flatten().any(|(key, _)| key.contains('.'));
        let what = format!("the Namespace {namespace}, so its shard is not known");
        let shard = match settings::read_namespace(&self.kube, entries, namespace).await {
            Err(error) if error.is_permanent() && !has_shards => None,
            outcome => self.unless_refused(&what, outcome)?.flatten().as_ref().map(Shard::of),
        };
        Ok(OperatorInfo { settings: settings::reload_settings(entries, shard.as_ref()), shard, ..operator.clone() })
    }

    /// Like [`Self::operator`], and also reads the key that verifies receipts.
    pub async fn operator_with_key(&self) -> Result<OperatorInfo> {
        let (namespace, name) = (&self.args.query.operator_namespace, KEY_SECRET);
        let what = format!("the Secret {namespace}/{name}, so only changes that the operator has recorded are shown");
        let reply = if_found(self.kube.get(&Resource::SECRETS.object(namespace, name)).await);
        let secret = self.unless_refused(&what, reply)?.flatten();
        let key = secret.and_then(|it| key_store::decode(&it.json).ok()).map(|(key, _)| key);
        Ok(OperatorInfo { key, ..self.operator().await? })
    }

    pub async fn inspector(&self, operator: &OperatorInfo, namespace: &str) -> Result<Inspector<'_>, Error> {
        let (settings, key) = (operator.settings.clone(), operator.key.clone());
        let mut inspector = Inspector::load(&self.kube, settings, key, namespace, &*self.progress).await?;
        inspector.read_freezes(&self.args.query.operator_namespace).await?;
        Ok(inspector)
    }

    /// The state of each tracked workload in scope that `selector` selects, and the freezes that are in force.
    pub async fn workloads(&self, operator: &OperatorInfo, selector: &Selector) -> Result<Vec<Finding>> {
        let mut findings = self.workloads_in_scope(operator, selector).await?;
        let Some(entries) = operator.entries.as_ref().filter(|_| self.args.all_namespaces) else { return Ok(findings) };
        let others = settings::of_other_shards(&self.kube, entries, &operator.settings).await;
        let what = "the Namespaces, so the unnamed shard's settings are assumed for all";
        for (settings, namespaces) in self.unless_refused(what, others)?.unwrap_or_default() {
            let theirs = self.workloads_in_scope(&OperatorInfo { settings, ..operator.clone() }, selector).await?;
            findings.retain(|it| !namespaces.contains(&it.namespace));
            findings.extend(theirs.into_iter().filter(|it| namespaces.contains(&it.namespace)));
        }
        Ok(findings)
    }

    async fn workloads_in_scope(&self, operator: &OperatorInfo, selector: &Selector) -> Result<Vec<Finding>> {
        let mut inspector = self.inspector(operator, self.scope()).await?;
        let mut findings = inspector.findings(selector).await?;
        findings.extend(inspector.freezes().map(|NamespaceFreeze { namespace, freeze, .. }| {
            let message = format!("Restarts wait, because {freeze}");
            let scope = if namespace.is_empty() { "-A".into() } else { format!("-n {namespace}") };
            Finding::new([namespace, "ConfigMap", Freeze::NAME], Health::Busy, "Frozen", message)
                .then(format!("pawl resume {scope} --all"))
        }));
        self.note_unseen(inspector.unseen);
        Ok(findings)
    }

    /// A finding, if `controller` is known not to be running.
    pub async fn not_running(&self, operator: &OperatorInfo, controller: &str) -> Result<Option<Finding>> {
        let (Some(entries), operator_namespace) = (&operator.entries, &self.args.query.operator_namespace) else {
            return Ok(None);
        };
        let problem = |message: String| {
            Finding::new([operator_namespace, "Controller", controller], Health::Problem, "NotRunning", message)
        };
        let shard = operator.shard.as_ref().filter(|_| controller == "reload");
        let entries = settings::entries_of(entries, controller, shard);
        if entries.is_empty() {
            let flag = shard.filter(|it| !it.name().is_empty()).map(|it| format!(" --shard {}", it.name()));
            let message = format!("No {controller} controller has run in the namespace {operator_namespace}");
            let next = format!(
                "Start `pawl run{}`. If Pawl runs in another namespace, pass --operator-namespace",
                flag.unwrap_or_default()
            );
            return Ok(Some(problem(message).then(next)));
        }
        for (key, entry) in entries {
            let what = format!("the Lease {operator_namespace}/{}", entry.liveness_lease().unwrap_or_default());
            let liveness = self.unless_refused(&what, entry.liveness(&self.kube, operator_namespace).await)?;
            if liveness.is_some_and(|it| it.is_stopped) {
                let message = format!("The {key} controller is not running: nobody holds its Lease");
                return Ok(Some(problem(message).then("Check the operator's pods")));
            }
        }
        Ok(None)
    }

    /// Forgets what could not be read, before the cluster is read again.
    pub fn start_again(&self) {
        self.unseen.borrow_mut().clear();
    }

    /// Prints `result` as JSON or YAML if `-o` says so, and otherwise calls `print_text`.
    /// Also reports what could not be read, and returns the exit code.
    pub fn finish(
        &self,
        mut result: Value,
        needs_attention: bool,
        print_text: impl FnOnce() -> Result<()>,
    ) -> Result<ExitCode> {
        self.spinner.finish_and_clear();
        let unseen = self.unseen.borrow();
        match self.args.query.format() {
            Some(format) => {
                result.as_object_mut().map(|fields| fields.insert("unseen".into(), json!(*unseen)));
                format.print(&result)?;
            }
            None => {
                print_text()?;
                for what in unseen.iter().take(10) {
                    writeln!(stderr(), "Could not read {}", one_line(what, 600))?;
                }
                if unseen.len() > 10 {
                    writeln!(stderr(), "Could not read {} more; -o json lists them", unseen.len() - 10)?;
                }
            }
        }
        let otherwise = if unseen.is_empty() { 0 } else { INCOMPLETE };
        Ok(ExitCode::from(if needs_attention { NEEDS_ATTENTION } else { otherwise }))
    }
}

pub fn has_problem(findings: &[Finding]) -> bool {
    findings.iter().any(|it| it.health == Health::Problem)
}

pub fn print_findings(findings: &[Finding], if_none: &str) -> Result<()> {
    if findings.is_empty() {
        writeln!(stdout(), "{if_none}")?;
    }
    let row = |it: &Finding| {
        let namespace = if it.namespace.is_empty() { "-" } else { &it.namespace };
        ([namespace.into(), format!("{}/{}", it.kind, it.name), it.state.clone(), it.message.clone()], it.health)
    };
    let wide_row = |it: &Finding| {
        let ([namespace, object, state, detail], health) = row(it);
        ([namespace, object, state, detail, it.next.clone().unwrap_or("-".into())], health)
    };
    match output::is_wide() {
        true => output::print_table(["NAMESPACE", "OBJECT", "STATE", "DETAIL", "NEXT"], findings.iter().map(wide_row)),
        false => output::print_table(["NAMESPACE", "OBJECT", "STATE", "DETAIL"], findings.iter().map(row)),
    }
}
