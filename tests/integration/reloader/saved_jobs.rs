//! Pawl saves a Job's manifest while it recreates the Job. These tests add restores, shards and upgrades.

use pawl_sandbox::Fault;

use super::{batch::job, *};

const JOB: &str = "Job/migrate";
/// The namespace of the Job in the fixture. Its digests depend on it.
const UPGRADED: &str = "upgraded-jobs";

impl TestEnv {
    /// An environment whose operator has saved and deleted a Job, and has then crashed.
    async fn with_deleted_job() -> Self {
        let env = Self::new().await;
        env.set_secret("db", "1").await;
        env.apply(job("migrate", &json!({AUTO: "true"}))).await;
        stop(env.operator(&[]).await).await;
        env.set_secret("db", "2").await;
        env.disturb("preconditions", 0, Fault::KillAfter).await;
        env
    }

    async fn withhold_job_creation(&self) {
        let mut granted = shipped(&["reload"], &["jobs"]);
        granted.insert(0, rule("batch", &["jobs"], &["get", "list", "watch", "patch", "delete"]));
        self.grant(Some(&self.namespace), granted).await;
    }

    /// Restores a Job into another namespace as backup tools do, and sees that `self`'s operator only adopts it.
    async fn restore_elsewhere(&self, mut job: Value) {
        let other = Self::new().await;
        self.allow(Some(&other.namespace), &["reload"], &[]).await;
        other.set_secret("db", "2").await;
        job["metadata"] = json!({"name": "migrate", "annotations": job["metadata"]["annotations"]});
        (job["spec"]["selector"], job["spec"]["template"]["metadata"]["labels"]) = Default::default();
        other.kubectl(&["create", "-f", "-"], &job);
        let uid = other.get(JOB).await["metadata"]["uid"].take();
        let arguments =
            ["--namespaces", &other.namespace, "--operator-namespace", &self.operator_namespace, "--settle=0"];
        other.quiesce(&self.unscoped_operator(&arguments).await).await;
        let receipt = other.adopted(JOB).await;
        assert!(receipt["restart"].is_null() && receipt["uid"].as_str() == uid.as_str().unwrap().get(..8), "{receipt}");
        assert_eq!(other.reasons(JOB).await.iter().find(|it| *it == "Reloaded"), None);
    }
}

#[tokio::test]
async fn a_job_that_was_run_again_does_not_run_twice_where_it_is_restored() {
    let env = TestEnv::with_deleted_job().await;
    let operator = env.operator(&[]).await;
    until("it has run", async || env.has_run(JOB).await && env.saved_jobs().is_empty()).await;
    stop(operator).await;
    env.restore_elsewhere(env.get(JOB).await).await;
    assert_eq!(env.jobs_created(), 1);
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_saved_job_does_not_appear_in_a_later_namespace_of_the_same_name() {
    let env = TestEnv::with_deleted_job().await;
    let namespace = format!("Namespace/{}", env.namespace);
    env.delete(&namespace).await;
    until("it is gone", async || !env.exists(&namespace).await).await;
    env.apply(objects::namespace(&env.namespace)).await;
    env.allow(Some(&env.namespace), &["reload"], &[]).await;
    let _operator = env.operator(&[]).await;
    until("the copy is gone", async || env.saved_jobs().is_empty()).await;
    assert!(!env.exists(JOB).await);
}

#[tokio::test]
async fn a_job_that_cannot_be_created_again_waits_in_its_secret() {
    let env = TestEnv::with_deleted_job().await;
    env.withhold_job_creation().await;
    let _operator = env.operator(&[]).await;
    assert!(env.event(JOB, "ReloadFail").await.contains("create the Job again"));
    assert!(!env.exists(JOB).await && !env.saved_jobs().is_empty());
    env.allow(Some(&env.namespace), &["reload"], &[]).await;
    until("it is back", async || env.exists(JOB).await).await;
}

#[tokio::test]
async fn an_instance_that_lags_does_not_create_a_job_that_another_has_dealt_with() {
    let env = TestEnv::with_deleted_job().await;
    env.withhold_job_creation().await;
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    let _lagging = env
        .spawn_behind(&proxy, &["--namespaces", &env.namespace, "--operator-namespace", &env.operator_namespace])
        .await;
    env.event(JOB, "ReloadFail").await;
    proxy.stall(Some("/secrets"));
    // This is what is left once another instance has created the Job, and its TTL has removed it.
    env.kubectl(&["-n", &env.operator_namespace, "delete", "secrets", "-l", "pawl.dev/saved-job"], &Value::Null);
    let has_ended = async || proxy.writes().iter().any(|it| it.starts_with("DELETE") && it.contains("/pawl-job-"));
    let attempts = || env.requests().iter().filter(|it| it.resource == "jobs" && it.is_forbidden).count();
    let before = attempts();
    until("the attempt that may be under way is over", async || has_ended().await || attempts() > before).await;
    env.allow(Some(&env.namespace), &["reload"], &[]).await;
    until("it has ended its work", async || has_ended().await || env.exists(JOB).await).await;
    assert!(!env.exists(JOB).await);
}

#[tokio::test]
async fn a_saved_job_is_left_to_the_shard_of_its_namespace() {
    let (env, served, shard) = (TestEnv::with_deleted_job().await, TestEnv::new().await, unique("shard"));
    let join_shard = async |env: &TestEnv| {
        env.apply(with_label(objects::namespace(&env.namespace), "pawl.dev/shard", &shard)).await;
    };
    join_shard(&served).await;
    env.allow(None, &["reload"], &[]).await;
    let arguments = ["--enable-reload-controller", "--operator-namespace", &env.operator_namespace, "--shard", &shard];
    let operator = env.unscoped_operator(&arguments).await;
    served.quiesce(&operator).await;
    assert_eq!(env.jobs_created(), 0);
    join_shard(&env).await;
    until("it has run", async || env.has_run(JOB).await).await;
}

#[tokio::test]
async fn a_job_saved_by_e7713a8_is_read_without_loss_and_not_run_twice() {
    let mut env = TestEnv::new().await;
    env.namespace = UPGRADED.into();
    env.apply(objects::namespace(UPGRADED)).await;
    env.allow(Some(UPGRADED), &["reload"], &[]).await;
    env.set_secret("db", "2").await;
    let key = serde_json::from_str(include_str!("../../../crates/runtime/fixtures/key-v1.json")).unwrap();
    let saved: Value =
        serde_json::from_str(include_str!("../../../crates/reload/fixtures/saved-job-e7713a8.json")).unwrap();
    let successor: Value = serde_json::from_str(saved["stringData"]["manifest"].as_str().unwrap()).unwrap();
    let stored: Value = serde_json::from_str(successor["metadata"]["annotations"][RECEIPT].as_str().unwrap()).unwrap();
    let is_whole = async || {
        let receipt = env.adopted(JOB).await;
        assert_eq!(receipt["restart"], stored["restart"]);
        assert_eq!(receipt["sources"]["secret/db"]["digest"], stored["sources"]["secret/db"]["digest"]);
        assert_eq!(env.events(JOB).await, []);
    };

    // The old release had deleted the Job, and had yet to create it.
    for manifest in [&key, &saved] {
        objects::apply(&env.client, &env.operator_namespace, manifest).await.unwrap();
    }
    let operator = env.operator(&[]).await;
    until("it has run", async || env.has_run(JOB).await && env.saved_jobs().is_empty()).await;
    env.quiesce(&operator).await;
    is_whole().await;
    stop(operator).await;

    // The old release had created the Job, whose receipt then names no uid.
    let mut created = successor.clone();
    created["metadata"]["finalizers"].take();
    env.kubectl(&["delete", JOB], &Value::Null);
    env.kubectl(&["create", "--field-manager=pawl", "-f", "-"], &created);
    env.quiesce(&env.operator(&[]).await).await;
    is_whole().await;
    env.restore_elsewhere(env.get(JOB).await).await;
    assert_eq!(env.jobs_created(), 1);

    // That receipt is in force.
    env.set_secret("db", "3").await;
    let _operator = env.operator(&[]).await;
    until("it runs again", async || env.jobs_created() == 2).await;
}
