//! The kinds of `--workload-kinds`, whose controllers are stand-ins, and restarts by eviction.

pub mod controllers;
pub mod eviction;

use std::fs;

use controllers::control;
use pawl_sandbox::node::CRASH;
use pawl_sandbox::objects::{self, pod_using};
use serde_json::{Value, json};

use crate::harness::*;

const KNATIVE: &str = "serving.knative.dev/v1";
const WIDGETS: &str = "kinds.example.com/v1";
const KINDS: [(&str, &str); 7] = [
    ("apps.openshift.io/v1", "DeploymentConfig"),
    (KNATIVE, "Service"),
    (KNATIVE, "Configuration"),
    (KNATIVE, "Revision"),
    ("apps.kruise.io/v1alpha1", "CloneSet"),
    ("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet"),
    (WIDGETS, "Widget"),
];

/// The rights that the chart grants for these kinds.
pub fn rules() -> Vec<Value> {
    let groups = KINDS.map(|(api_version, _)| api_version.split('/').next().unwrap());
    let own = groups.map(|group| rule(group, &["*"], &["list", "watch", "patch"]));
    [&own[..], &[rule("", &["replicationcontrollers", "pods"], &["list", "watch"])]].concat()
}

/// Installs the CRDs. `interop/check` runs these tests again, with the projects' own CRDs in `PAWL_REAL_CRDS`.
async fn install(env: &TestEnv, kinds: &[(&str, &str)]) {
    let real = |kind: &str| fs::read_to_string(format!("{}/{kind}.yaml", std::env::var("PAWL_REAL_CRDS").ok()?)).ok();
    for (api_version, kind) in kinds {
        let crd = real(kind)
            .map_or_else(|| objects::minimal_crd(api_version, kind), |it| serde_saphyr::from_str(&it).unwrap());
        objects::install(&env.client, &[crd]).await.unwrap();
    }
}

/// Returns the flag that declares the example's kinds, and `Widget`, whose two templates are `spec.web` and `spec.worker`.
pub async fn declare(env: &TestEnv) -> String {
    install(env, &KINDS).await;
    let example =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/kinds/workload-kinds.yaml")).unwrap();
    let widget = json!({"apiVersion": WIDGETS, "kind": "Widget", "templates": ["spec.web", "spec.worker"]});
    save(env, &format!("{example}- {widget}\n"))
}

fn save(env: &TestEnv, list: &str) -> String {
    let file = env.sandbox.dir().join(unique("kinds"));
    fs::write(&file, list).unwrap();
    format!("--workload-kinds={}", file.display())
}

async fn start() -> (TestEnv, String) {
    let env = TestEnv::new().await;
    env.allow(Some(&env.namespace), &["reload"], &rules()).await;
    let flag = declare(&env).await;
    (env, flag)
}

/// A pod template with the label `app`, which reads the Secret of that name.
pub fn template(app: &str) -> Value {
    json!({"metadata": {"labels": {"app": app}}, "spec": pod_using(&[app])})
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    let api_version = KINDS.iter().find(|(_, it)| *it == kind).unwrap().0;
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "annotations": {AUTO: "true"}}, "spec": spec})
}

impl TestEnv {
    /// The value of the Secret `app` in each pod with that label.
    async fn secret_values(&self, app: &str) -> Vec<String> {
        self.values(app, &format!("secret/{app}"), "key").await.into_iter().map(Option::unwrap_or_default).collect()
    }

    async fn has_pods_on(&self, app: &str, values: &[&str]) {
        until(&format!("{app} runs on {values:?}"), async || self.secret_values(app).await == values).await;
    }

    async fn count(&self, name: &str, reason: &str) -> usize {
        self.reasons(name).await.iter().filter(|it| *it == reason).count()
    }
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_each_kind_restarts_once_for_each_change_and_what_it_manages_is_left_alone() {
    let (env, flag) = start().await;
    let of_lws = json!({"replicas": 1, "leaderWorkerTemplate": {"workerTemplate": template("lws"), "size": 2}});
    let kinds = [
        (
            "dc/dc",
            object(
                "DeploymentConfig",
                "dc",
                json!({"replicas": 1, "selector": {"app": "dc"}, "template": template("dc")}),
            ),
            1,
        ),
        ("ksvc/knative", object("Service", "knative", json!({"template": template("knative")})), 1),
        ("leaderworkerset/lws", object("LeaderWorkerSet", "lws", of_lws), 2),
    ];
    let (mut controllers, names) = (Vec::new(), kinds.each_ref().map(|(it, ..)| it.split_once('/').unwrap().1));
    for ((_, manifest, pods), name) in kinds.iter().zip(names) {
        env.set_secret(name, "1").await;
        controllers.push(control(&env, &env.apply(manifest.clone()).await));
        env.has_pods_on(name, &["1"].repeat(*pods)).await;
    }
    let mut operator = env.published_operator(&[&flag]).await;
    for value in ["2", "3"] {
        // The second change comes while Pawl is down.
        if value == "3" {
            // A kill loses the Events that are not written yet.
            for name in names {
                env.event(name, "Reloaded").await;
            }
            operator.process.kill();
        }
        for name in names {
            env.set_secret(name, value).await;
        }
        if value == "3" {
            operator = env.operator(&[&flag]).await;
        }
        for ((_, _, pods), name) in kinds.iter().zip(names) {
            assert!(env.run_ok(&["wait", &format!("secret/{name}")]).await.contains("restarted"));
            assert!(
                env.secret_values(name).await.iter().all(|it| it == value || it.is_empty()),
                "wait ended too early"
            );
            env.has_pods_on(name, &[value].repeat(*pods)).await;
        }
    }
    env.quiesce(&operator).await;
    let patched = env
        .requests()
        .into_iter()
        .filter(|it| it.verb == "patch" && ["deployments", "statefulsets"].contains(&&*it.resource));
    assert_eq!(patched.count(), 0);
    for ((object, ..), name) in kinds.iter().zip(names) {
        assert_eq!(env.count(name, "Reloaded").await, 2);
        assert!(env.run_ok(&["why", object]).await.contains("a change to any key restarts it"));
    }
    let manifest = env.save(&[objects::secret("dc", &[("key", "4")])]);
    assert!(env.run_ok(&["plan", "-f", &manifest]).await.contains("DeploymentConfig/dc"));
    let lws = env.get("LeaderWorkerSet/lws").await;
    assert_eq!(lws["spec"]["leaderWorkerTemplate"].get("leaderTemplate"), None);
}

#[tokio::test]
async fn only_the_templates_that_use_a_source_are_stamped_and_a_bad_change_halts_at_the_canary() {
    let (env, flag) = start().await;
    tokio::join!(env.set_secret("web", "1"), env.set_secret("worker", "1"));
    let widget = |name| {
        objects::with_label(
            object("Widget", name, json!({"web": template("web"), "worker": template("worker")})),
            "staged",
            "yes",
        )
    };
    let _controllers = [control(&env, &env.apply(widget("a")).await), control(&env, &env.apply(widget("b")).await)];
    tokio::join!(env.has_pods_on("web", &["1"; 2]), env.has_pods_on("worker", &["1"; 2]));
    let (operator, workers) = (env.published_operator(&[&flag]).await, env.pod_uids("worker").await);
    env.set_secret("web", "2").await;
    env.run_ok(&["wait", "secret/web"]).await;
    assert_eq!((env.secret_values("web").await, env.pod_uids("worker").await), (vec!["2".into(); 2], workers));
    assert_eq!(env.get("Widget/a").await["spec"]["worker"], template("worker"));

    env.set_staging(
        json!({"sources": [{"kind": "Secret", "name": "worker"}], "stages": [{"name": "canary", "size": 1}]}),
    )
    .await;
    env.ready_reason(crate::policy::POLICY, "Applied").await;
    env.set_secret("worker", CRASH).await;
    env.change(1, "Halted").await;
    assert_eq!(env.get("Widget/b").await["spec"]["worker"], template("worker"));
    env.set_secret("worker", "2").await;
    env.change(2, "Done").await;
    env.has_pods_on("worker", &["2"; 2]).await;
    env.quiesce(&operator).await;
    assert_eq!([env.count("a", "Reloaded").await, env.count("b", "Reloaded").await], [3, 2]);
}

#[tokio::test]
async fn a_stamp_that_restarts_nothing_is_never_done_and_an_eviction_mends_it() {
    let (env, flag) = start().await;
    tokio::join!(env.set_secret("clone", "1"), env.set_secret("dc", "1"));
    let selector = json!({"matchLabels": {"app": "clone"}});
    let in_place = json!({"replicas": 1, "selector": selector, "template": template("clone"), "updateStrategy": {"type": "InPlaceOnly"}});
    let untriggered = json!({"replicas": 1, "template": template("dc"), "triggers": []});
    let _controllers = [
        control(&env, &env.apply(object("CloneSet", "clone", in_place)).await),
        control(&env, &env.apply(object("DeploymentConfig", "dc", untriggered)).await),
    ];
    tokio::join!(env.has_pods_on("clone", &["1"]), env.has_pods_on("dc", &["1"]));
    next_second().await;
    let _operator = env.published_operator(&[&flag]).await;
    for (name, cause) in [("clone", "in place"), ("dc", "no ConfigChange trigger")] {
        env.set_secret(name, "2").await;
        assert!(env.event(name, "RolloutBlocked").await.contains(cause));
    }
    until("the pod has the stamp", async || env.get("Pod/clone").await["metadata"]["annotations"].is_object()).await;
    for name in ["clone", "dc"] {
        let (code, said) = env.command(&["wait", &format!("secret/{name}"), "--timeout=0", "-owide"], "").await;
        assert!(code == 1 && said.contains("blocked"), "{said}");
    }
    env.annotate("DeploymentConfig/dc", "pawl.dev/restart-strategy", Some("evict")).await;
    env.set_secret("dc", "3").await;
    env.run_ok(&["wait", "secret/dc"]).await;
    env.has_pods_on("dc", &["3"]).await;
}

#[tokio::test]
async fn a_crd_that_comes_later_is_served_and_a_path_without_a_template_is_reported() {
    let (env, group) = (TestEnv::new().await, "late.example.com");
    env.allow(Some(&env.namespace), &["reload"], &[rule(group, &["*"], &["list", "watch", "patch"])]).await;
    let entry = |kind: &str| {
        json!([{"apiVersion": format!("{group}/v1"), "kind": kind, "templates": ["spec.pod"]}]).to_string()
    };
    let (code, said) = env.run_pawl(&["run", &save(&env, &entry("gadget"))]).await;
    assert!(code == 1 && said.contains("entry 1: kind must be as in a manifest"), "{said}");

    let _operator = env.published_operator(&[&save(&env, &entry("Gadget"))]).await;
    install(&env, &[("late.example.com/v1", "Gadget")]).await;
    env.set_secret("good", "1").await;
    for (name, spec) in [("good", json!({"pod": {"spec": pod_using(&["good"])}})), ("bad", json!({"pod": "text"}))] {
        let mut gadget = object("Widget", name, spec);
        (gadget["apiVersion"], gadget["kind"]) = ("late.example.com/v1".into(), "Gadget".into());
        env.apply(gadget).await;
    }
    assert!(env.event("bad", "NoPodTemplate").await.contains("no pod template at spec.pod"));
    assert_eq!(env.command(&["why", "gadget/bad"], "").await.0, 3);
    let good = || env.kubectl(&["get", "gadgets.late.example.com/good", "-o", "json"], &Value::Null);
    until("it has a receipt", async || good().contains("pawl.dev/receipt")).await;
    env.set_secret("good", "2").await;
    env.event("good", "Reloaded").await;
    assert!(good().contains(STAMP));
}

#[tokio::test]
async fn a_running_job_of_keda_is_never_deleted() {
    let env = TestEnv::new().await;
    install(&env, &[("keda.sh/v1alpha1", "ScaledJob")]).await;
    env.set_secret("db", "1").await;
    let owner =
        env.apply(json!({"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledJob", "metadata": {"name": "queue"}})).await;
    let job = crate::reloader::batch::job("queue-1", &json!({AUTO: "true"}));
    let job = env.apply(crate::gate::fake_controllers::owned_by(job, &owner)).await;
    let operator = env.operator(&[]).await;
    env.set_secret("db", "2").await;
    env.quiesce(&operator).await;
    assert_eq!(env.get("Job/queue-1").await["metadata"]["uid"], job["metadata"]["uid"]);
    assert_eq!(env.receipt("Job/queue-1").await, None);
}

#[tokio::test]
async fn waves_annotations_count_and_why_names_another_restarter() {
    let env = TestEnv::new().await;
    tokio::join!(env.set_secret("web", "1"), env.set_secret("extra", "1"));
    let annotations = json!({
        "wave.pusher.com/update-on-config-change": "true",
        "wave.pusher.com/extra-secrets": format!("{}/extra,elsewhere/shared", env.namespace),
        "secrets.doppler.com/reload": "true",
    });
    env.deploy(objects::workload("Deployment", "web", &annotations, &pod_using(&["web"]))).await;
    let operator = env.operator(&[]).await;
    assert!(env.event("web", "SourceInOtherNamespace").await.contains("skips elsewhere/shared."));
    env.rotate_and_wait("web", "2").await;
    env.set_secret("extra", "2").await;
    env.run_ok(&["wait", "secret/extra"]).await;
    env.quiesce(&operator).await;
    assert_eq!(env.rollouts("web").await, 2);
    assert!(env.command(&["why", "deployment/web"], "").await.1.contains("Doppler"));
}
