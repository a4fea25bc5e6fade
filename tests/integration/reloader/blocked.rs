//! Jobs that cannot run at once, because of admission control or the CronJob's `concurrencyPolicy`.

use pawl_sandbox::Fault;

use super::batch::{cron_job, job};
use super::*;

const REFUSAL: &str = "no such Jobs here";

impl TestEnv {
    /// Admits new Jobs in this namespace only if a CEL expression is true. Waits until `probe` is refused.
    pub async fn admit_jobs_if(&self, expression: &str, probe: &Value) {
        let (api, name) = ("admissionregistration.k8s.io/v1", &self.namespace);
        let rule =
            json!({"apiGroups": ["batch"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["jobs"]});
        let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
        let policy = json!({
            "matchConstraints": {"resourceRules": [rule], "namespaceSelector": selector},
            "validations": [{"expression": expression, "message": REFUSAL}],
        });
        let binding = json!({"policyName": name, "validationActions": ["Deny"]});
        for (kind, spec) in [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)] {
            let manifest = json!({"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec});
            objects::apply(&self.client, "", &manifest).await.unwrap();
        }
        let create = || self.try_kubectl(&["create", "--dry-run=server", "-f", "-"], probe);
        until("the policy is in force", async || create().is_err_and(|error| error.contains(REFUSAL))).await;
    }

    pub async fn admit_all_jobs(&self) {
        let kind = "ValidatingAdmissionPolicyBinding";
        let bindings = objects::api(&self.client, "", "admissionregistration.k8s.io/v1", kind).unwrap();
        bindings.delete(&self.namespace, &Default::default()).await.unwrap();
    }

    /// A CronJob that follows one Secret, and its running Job `NAME-scheduled`.
    pub async fn running_cron_job(&self, name: &str, policy: &str, secret: &str) {
        let mut manifest = cron_job(name, &json!({AUTO: "true"}), false);
        manifest["spec"]["concurrencyPolicy"] = policy.into();
        manifest["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"] =
            pod_using(&[secret])["containers"].take();
        self.apply(manifest).await;
        self.kubectl(&["create", "job", &format!("{name}-scheduled"), &format!("--from=cronjob/{name}")], &Value::Null);
    }

    /// Lets a Job's pod succeed.
    pub async fn finish_job(&self, name: &str) {
        let pods = objects::api(&self.client, &self.namespace, "v1", "Pod").unwrap();
        let running =
            kube::api::ListParams::default().labels(&format!("job-name={name}")).fields("status.phase=Running");
        let pod = until_some("its pod runs", async || pods.list(&running).await.unwrap().items.pop()).await;
        let status = kube::api::Patch::Merge(json!({"status": {"phase": "Succeeded"}}));
        pods.patch_status(&pod.metadata.name.unwrap(), &Default::default(), &status).await.unwrap();
    }

    /// Changes the Secret `db`, and waits until each workload's receipt has the change and this field in `restart`.
    pub async fn change_while_blocked(&self, value: &str, blocked: &[(&str, &str)]) {
        let digest = |receipt: &Value| receipt["sources"]["secret/db"]["digest"].clone();
        let before = digest(&self.adopted(blocked[0].0).await);
        self.set_secret("db", value).await;
        for (workload, field) in blocked {
            until(&format!("{workload} has {field}"), async || {
                let receipt = self.adopted(workload).await;
                digest(&receipt) != before && receipt["restart"][field].is_string()
            })
            .await;
        }
    }

    /// Whether a workload has had a rerun, and none is due.
    pub async fn has_run(&self, workload: &str) -> bool {
        let object = self.try_kubectl(&["get", workload, "-o", "json"], &Value::Null).unwrap_or_default();
        let object: Value = serde_json::from_str(&object).unwrap_or_default();
        let receipt = object["metadata"]["annotations"][RECEIPT].as_str().unwrap_or_default();
        let restart = serde_json::from_str::<Value>(receipt).unwrap_or_default()["restart"].take();
        restart.is_object() && restart["due"].is_null() && object["metadata"]["finalizers"].is_null()
    }

    async fn inspect(&self, args: &[&str]) -> (i32, String) {
        self.run_pawl(&[args, &["-n", &self.namespace, "--operator-namespace", &self.operator_namespace]].concat())
            .await
    }

    async fn job_names(&self, cron_job: &str) -> Vec<String> {
        self.jobs_of(cron_job).await.iter().map(|it| it["metadata"]["name"].as_str().unwrap().into()).collect()
    }
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_job_stays_while_admission_refuses_its_successor_and_status_shows_that() {
    let (env, name, auto) = (TestEnv::new().await, "Job/migrate", json!({AUTO: "true"}));
    env.set_secret("db", "1").await;
    let uid = env.apply(job("migrate", &auto)).await["metadata"]["uid"].take();
    env.apply(job("cancelled", &auto)).await;
    env.running_cron_job("replace", "Replace", "db").await;
    env.apply(cron_job("allow", &auto, false)).await;
    env.admit_jobs_if("false", &job("probe", &auto)).await;
    let operator = env.operator(&[]).await;
    env.set_secret("db", "2").await;
    assert!(env.event(name, "ReloadFail").await.contains(REFUSAL));
    assert!(env.exists(name).await, "the Job was deleted");
    let blocked = [name, "Job/cancelled", "CronJob/replace", "CronJob/allow"].map(|it| (it, "refused"));
    env.change_while_blocked("3", &blocked).await;
    assert_eq!(env.get(name).await["metadata"]["uid"], uid);
    assert_eq!((env.job_names("replace").await, env.saved_jobs()), (vec!["replace-scheduled".into()], "".into()));
    for (command, problems) in
        [(&["status", "-o", "wide"][..], "4 workloads (4 RerunRefused)"), (&["why", "job/migrate"], "RerunRefused")]
    {
        let (code, output) = env.inspect(command).await;
        assert!(code != 0 && output.matches(problems).count() == 1 && output.contains(REFUSAL), "{output}");
    }

    env.annotate("Job/cancelled", AUTO, None).await;
    until("its run is called off", async || env.receipt("Job/cancelled").await.is_none()).await;
    env.admit_all_jobs().await;
    for workload in [name, "CronJob/replace", "CronJob/allow"] {
        until("it has run", async || env.has_run(workload).await).await;
    }
    env.quiesce(&operator).await;
    assert_eq!([env.jobs_of("replace").await.len(), env.jobs_of("allow").await.len()], [1, 1]);
    let deleted = env.requests().into_iter().filter(|it| it.verb == "delete" && it.resource == "jobs");
    let mut deleted: Vec<String> = deleted.map(|it| it.name).collect();
    deleted.sort();
    assert_eq!(deleted, ["migrate", "replace-scheduled"]);
    assert_eq!(env.inspect(&["why", "job/migrate"]).await.0, 0);
}

/// The policy stands in for OpenShift's OwnerReferencesPermissionEnforcement.
#[tokio::test]
async fn neither_block_owner_deletion_nor_a_full_quota_keeps_a_job_from_running_again() {
    let (env, name, mut manifest) = (TestEnv::new().await, "Job/migrate", job("migrate", &json!({AUTO: "true"})));
    env.set_secret("db", "1").await;
    let uid = env.apply(objects::config_map("owner", &[])).await["metadata"]["uid"].take();
    let mut owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid});
    let kept = json!([owner]);
    owner["blockOwnerDeletion"] = true.into();
    manifest["metadata"]["ownerReferences"] = json!([owner]);
    env.apply(manifest.clone()).await;
    env.admit_jobs_if("object.metadata.ownerReferences.all(it, !has(it.blockOwnerDeletion))", &manifest).await;
    env.kubectl(&["create", "quota", "jobs", "--hard=count/jobs.batch=1"], &Value::Null);
    let used = || env.kubectl(&["get", "quota", "jobs", "-o", "jsonpath={.status.used.*}"], &Value::Null);
    until("the quota is full", async || used() == "1").await;
    let _operator = env.operator(&[]).await;
    env.set_secret("db", "2").await;
    until("it has run", async || env.has_run(name).await).await;
    assert_eq!((&env.get(name).await["metadata"]["ownerReferences"], env.jobs_created()), (&kept, 1));
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_under_forbid_three_changes_give_one_job_once_none_runs() {
    let (env, name) = (TestEnv::new().await, "CronJob/report");
    env.set_secret("db", "0").await;
    env.running_cron_job("report", "Forbid", "db").await;
    // Another CronJob's Job does not count.
    env.running_cron_job("other", "Forbid", "none").await;
    for value in ["1", "2", "3"] {
        let operator = env.operator(&[]).await;
        env.change_while_blocked(value, &[(name, "waitsFor")]).await;
        env.event(name, "RerunWaiting").await;
        stop(operator).await;
    }
    let operator = env.operator(&[]).await;
    assert!(env.inspect(&["why", "cronjob/report"]).await.1.contains("waits for report-scheduled"));
    env.quiesce(&operator).await;
    assert_eq!(env.jobs_created(), 0);
    env.finish_job("report-scheduled").await;
    until("it has run", async || env.has_run(name).await).await;
    env.quiesce(&operator).await;
    assert!(env.has_run(name).await && env.jobs_created() == 1);
    assert_eq!(env.reasons(name).await.iter().filter(|it| *it == "Reloaded").count(), 1);

    // Pawl's own Job counts too. A CronJob that is suspended meanwhile starts nothing, whatever its policy.
    env.change_while_blocked("4", &[(name, "waitsFor")]).await;
    env.patch(name, json!({"spec": {"suspend": true}})).await;
    until("it is seen", async || env.adopted(name).await["sources"] == json!({})).await;
    env.patch(name, json!({"spec": {"concurrencyPolicy": "Allow"}})).await;
    env.quiesce(&operator).await;
    assert_eq!(env.jobs_created(), 1);
    env.patch(name, json!({"spec": {"suspend": false}})).await;
    until("it has run again", async || env.has_run(name).await).await;
    assert_eq!(env.jobs_created(), 2);
}

#[tokio::test]
async fn under_replace_the_running_job_goes_and_the_new_one_outlasts_a_crash() {
    let (env, name) = (TestEnv::new().await, "CronJob/report");
    env.set_secret("db", "1").await;
    env.running_cron_job("report", "Replace", "db").await;
    env.kubectl(&["create", "job", "finished", "--from=cronjob/report"], &Value::Null);
    env.finish_job("finished").await;
    until("it is complete", async || env.get("Job/finished").await["status"]["completionTime"].is_string()).await;
    stop(env.operator(&[]).await).await;
    env.set_secret("db", "2").await;
    env.disturb("made", 0, Fault::KillBefore).await;
    let before = env.job_names("report").await;
    assert!(before.len() == 2 && before[0] == "finished" && before[1] != "report-scheduled", "{before:?}");
    let _operator = env.operator(&[]).await;
    until("it has run", async || env.has_run(name).await).await;
    assert_eq!(env.job_names("report").await, before);
    assert_eq!(env.requests().iter().filter(|it| it.verb == "delete").count(), 1);
}
