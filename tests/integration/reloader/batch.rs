//! Running Jobs and CronJobs again after a change.

use kube::ResourceExt;
use pawl_sandbox::Fault;

use super::*;

/// Only the requests that create a Job have this text.
const CREATION: &str = r#"pawl.dev/rerun"]"#;
/// How many such requests come before a Job is replaced.
const DRY_RUNS: usize = 2;

fn job_spec() -> Value {
    let mut pod = pod_using(&["db"]);
    pod["restartPolicy"] = "Never".into();
    json!({"template": {"metadata": {"labels": {"app": "migrate"}}, "spec": pod}})
}

pub fn job(name: &str, annotations: &Value) -> Value {
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "annotations": annotations}, "spec": job_spec()})
}

pub fn cron_job(name: &str, annotations: &Value, suspend: bool) -> Value {
    let template = json!({"metadata": {"labels": {"of": name}, "annotations": {AUTO: "true"}}, "spec": job_spec()});
    let spec = json!({"schedule": "0 0 29 2 *", "suspend": suspend, "jobTemplate": template});
    json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name, "annotations": annotations}, "spec": spec})
}

impl TestEnv {
    pub async fn jobs_of(&self, cron_job: &str) -> Vec<Value> {
        let jobs = objects::api(&self.client, &self.namespace, "batch/v1", "Job")
            .unwrap()
            .list(&Default::default())
            .await
            .unwrap();
        jobs.iter()
            .filter(|job| job.owner_references().iter().any(|it| it.name == cron_job))
            .map(|it| json!(it))
            .collect()
    }

    /// Runs an operator until `fault` hits a write that contains `text`. The first `skipped` such writes pass.
    pub(super) async fn disturb(&self, text: &'static str, skipped: usize, fault: Fault) {
        let proxy = self.sandbox.proxy(&self.identity).await.unwrap();
        proxy.plan_for(text, skipped + 1, fault);
        let arguments =
            ["--namespaces", &self.namespace, "--operator-namespace", &self.operator_namespace, "--settle=0"];
        let mut operator = self.spawn_behind(&proxy, &arguments).await;
        proxy.kill_on_fault(&mut operator.process).await;
    }

    pub(super) fn jobs_created(&self) -> usize {
        self.requests().iter().filter(|it| it.has_created("jobs")).count()
    }

    pub(super) fn saved_jobs(&self) -> String {
        self.kubectl(
            &["-n", &self.operator_namespace, "get", "secrets", "-l", "pawl.dev/saved-job", "-o", "name"],
            &Value::Null,
        )
    }
}

#[tokio::test]
async fn jobs_must_opt_in_and_a_suspended_cron_job_must_name_the_source() {
    let env = TestEnv::new().await;
    env.set_secret("db", "1").await;
    let (auto, named, none) = (json!({AUTO: "true"}), json!({RELOAD: "db"}), json!({}));
    let cron_jobs = [
        ("auto", &auto, false, 1),
        ("plain", &none, false, 0),
        ("suspended", &auto, true, 0),
        ("suspended-plain", &none, true, 0),
        ("named", &named, true, 1),
    ];
    for (name, annotations, suspend, _) in cron_jobs {
        env.apply(cron_job(name, annotations, suspend)).await;
    }
    let uid = env.apply(job("plain", &none)).await["metadata"]["uid"].take();
    env.apply(objects::custom("ReloadPolicy", "all", &json!({"workloadSelector": {}}))).await;
    let operator = env.operator(&["--auto-reload-all"]).await;
    // The second change shows that a CronJob's Job is not itself run again.
    for round in 1..=2 {
        env.set_secret("db", &format!("round {round}")).await;
        env.quiesce(&operator).await;
        for (name, .., runs) in cron_jobs {
            until(name, async || env.jobs_of(name).await.len() == runs * round).await;
        }
    }
    let made = env.jobs_of("auto").await.remove(0)["metadata"].take();
    assert_eq!([&made["labels"]["of"], &made["annotations"]["cronjob.kubernetes.io/instantiate"]], ["auto", "manual"]);
    assert_eq!(env.get("Job/plain").await["metadata"]["uid"], uid);
    assert_eq!(
        env.requests().iter().find(|it| it.verb == "delete" || (it.verb == "patch" && it.name == "plain")),
        None
    );
}

#[tokio::test]
async fn one_change_makes_one_job_of_a_cron_job_whatever_crashes() {
    let (env, name) = (TestEnv::new().await, "CronJob/report");
    env.set_secret("db", "0").await;
    env.apply(cron_job("report", &json!({AUTO: "true"}), false)).await;
    stop(env.operator(&[]).await).await;
    for (round, (text, fault)) in
        [("/cronjobs", Fault::KillBefore), ("/cronjobs", Fault::KillAfter), ("/jobs", Fault::KillAfter)]
            .into_iter()
            .enumerate()
    {
        env.set_secret("db", &format!("round {round}")).await;
        env.disturb(text, 0, fault).await;
        let operator = env.operator(&[]).await;
        env.quiesce(&operator).await;
        until("it is recorded", async || env.adopted(name).await["restart"]["due"].is_null()).await;
        assert_eq!(env.jobs_of("report").await.len(), round + 1);
    }
    env.kubectl(&["delete", "jobs", "--all"], &Value::Null);
    env.quiesce(&env.operator(&[]).await).await;
    assert!(env.jobs_of("report").await.is_empty());
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_job_is_made_again_once_and_never_lost_whatever_crashes() {
    let (env, name) = (TestEnv::new().await, "Job/migrate");
    env.set_secret("db", "0").await;
    env.apply(job("migrate", &json!({AUTO: "true"}))).await;
    // A first pod that started on the next value would be taken for the new Job's.
    until("its pod has started", async || env.values(name, "secret/db", "key").await == [Some("0".into())]).await;
    stop(env.operator(&[]).await).await;
    // Crash after each write: the intent, the copy, the deletion, the claim and the creation.
    let writes = ["/jobs/migrate", "pawl.dev/saved-job", "preconditions", "claimed-by", CREATION];
    for (round, text) in writes.into_iter().enumerate() {
        let (value, before) = (format!("round {round}"), env.requests().len());
        env.set_secret("db", &value).await;
        env.disturb(text, if text == CREATION { DRY_RUNS } else { 0 }, Fault::KillAfter).await;
        assert_eq!(env.exists(name).await, !matches!(round, 2 | 3));
        let operator = env.operator(&[]).await;
        until("a pod has the new data", async || env.values(name, "secret/db", "key").await == [Some(value.clone())])
            .await;
        env.quiesce(&operator).await;
        assert_eq!(env.requests()[before..].iter().filter(|it| it.has_created("jobs")).count(), 1, "{text}");
        until("the copy is gone", async || env.saved_jobs().is_empty()).await;
    }
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_job_that_is_removed_while_pawl_is_down_does_not_run_twice() {
    for manifest in [job("once", &json!({AUTO: "true"})), cron_job("once", &json!({AUTO: "true"}), false)] {
        // Crash after the creation, after that is recorded, and after the finalizer has gone.
        let (dry_runs, made) =
            if manifest["kind"] == "Job" { (DRY_RUNS, r#"made","value":"true""#) } else { (0, "made") };
        for (text, skipped) in [(CREATION, dry_runs), (made, 0), ("/metadata/finalizers/", 0)] {
            let env = TestEnv::new().await;
            env.set_secret("db", "1").await;
            env.apply(manifest.clone()).await;
            stop(env.operator(&[]).await).await;
            env.set_secret("db", "2").await;
            env.disturb(text, skipped, Fault::KillAfter).await;
            env.kubectl(&["delete", "jobs", "--all", "--wait=false"], &Value::Null);
            if manifest["kind"] == "CronJob" && text == "made" {
                // Opting out leaves no Job with the finalizer either.
                env.annotate("CronJob/once", AUTO, None).await;
            }
            let operator = env.operator(&[]).await;
            env.quiesce(&operator).await;
            let is_over = async || {
                env.kubectl(&["get", "jobs", "-o", "name"], &Value::Null).is_empty() && env.saved_jobs().is_empty()
            };
            until("no Job is held, and no copy is left", is_over).await;
            assert_eq!(env.jobs_created(), 1, "{text}");
        }
    }
}
