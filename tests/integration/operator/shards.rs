//! Splitting the work between operators with `--shard`.

use pawl_sandbox::{Answer, playbooks::Behavior};

use super::*;
use crate::{gate::GateEnv, route::RouteEnv, tenant::*};

impl TestEnv {
    async fn move_to(&self, object: &str, shard: Option<&str>) {
        self.patch(object, json!({"metadata": {"labels": {"pawl.dev/shard": shard}}})).await;
    }
}

async fn shows(operator: &Operator, metric: &str, value: f64) {
    until(&format!("{metric} is {value}"), async || operator.metric(metric).await.unwrap() == value).await;
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_namespace_that_moves_in_the_middle_of_a_change_restarts_once() {
    // The unnamed shard serves the whole cluster.
    let env = TestEnv::on(control_plane().await).await;
    let (stays, namespace) = (TestEnv::on(env.sandbox.clone()).await, format!("Namespace/{}", env.namespace));
    env.allow(None, &["reload"], &[]).await;
    tokio::join!(env.deploy_with_secret("web"), stays.deploy_with_secret("web"), env.set_secret("ruled", "1"));
    // Only a policy opts it in, so a shard that saw the workload first would drop its receipt.
    env.deploy(objects::workload("Deployment", "ruled", &json!({}), &objects::pod_using(&["ruled"]))).await;
    env.apply(objects::custom("ReloadPolicy", "p", &json!({"workloadSelector": {"matchLabels": {"app": "ruled"}}})))
        .await;
    let start = async |shard| {
        let flags = [
            "--enable-reload-controller",
            "--leader-elect",
            "--flap-limit=0",
            "--settle=300ms",
            "--is-Argo-Rollouts=true",
        ];
        env.unscoped_operator(
            &[&flags[..], &["--operator-namespace", &env.operator_namespace, "--shard", shard]].concat(),
        )
        .await
    };
    let (unnamed, blue) = tokio::join!(start(""), start("blue"));
    let split = async |counts: [f64; 2]| {
        shows(&unnamed, "pawl_reload_workloads_tracked", counts[0]).await;
        shows(&blue, "pawl_reload_workloads_tracked", counts[1]).await;
    };
    split([3.0, 0.0]).await;
    env.ready_reason("ReloadPolicy/p", "Applied").await;

    let why = async || {
        env.run_pawl(&["why", "deploy/web", "-n", &env.namespace, "--operator-namespace", &env.operator_namespace])
            .await
    };
    for (round, shard) in [Some("blue"), None, Some("nobody"), Some("blue")].into_iter().enumerate() {
        let value = (round + 2).to_string();
        env.set_secret("web", &value).await;
        env.move_to(&namespace, shard).await;
        env.set_secret("ruled", &value).await;
        if shard == Some("nobody") {
            split([1.0, 0.0]).await;
            assert!(why().await.1.contains("pawl run --shard nobody"));
            // Faster than the watches can follow.
            for shard in [Some("blue"), None, Some("blue"), Some("nobody"), None] {
                env.move_to(&namespace, shard).await;
            }
        }
        env.runs_on("web", "web", &value).await;
        env.runs_on("ruled", "ruled", &value).await;
        split(if shard == Some("blue") { [1.0, 2.0] } else { [3.0, 0.0] }).await;
    }
    assert_eq!(why().await.0, 0);
    env.quiesce(&blue).await;
    stays.quiesce(&unnamed).await;
    for name in ["web", "ruled"] {
        assert_eq!((env.rollouts(name).await, env.reasons(name).await), (4, vec!["Reloaded".into(); 4]));
    }
    assert_eq!(stays.rollouts("web").await, 0);
    let leases = env
        .kubectl(&["-n", &env.operator_namespace, "get", "leases", "-o", "jsonpath={..metadata.name}"], &Value::Null);
    assert_eq!(leases, "pawl-heartbeat pawl-heartbeat.blue pawl-reload pawl-reload.blue");
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_commands_judge_each_namespace_by_the_flags_of_its_shard() {
    let env = TestEnv::on(control_plane().await).await;
    let in_blue = TestEnv::on(env.sandbox.clone()).await;
    env.allow(None, &["reload"], &[]).await;
    in_blue.move_to(&format!("Namespace/{}", in_blue.namespace), Some("blue")).await;
    for it in [&env, &in_blue] {
        it.set_secret("db", "1").await;
        it.deploy(objects::workload("Deployment", "plain", &json!({}), &objects::pod_using(&["db"]))).await;
    }
    let home = ["--operator-namespace", &env.operator_namespace];
    let unnamed = [&home[..], &["--enable-reload-controller"]].concat();
    let blue = [&unnamed[..], &["--shard=blue", "--auto-reload-all"]].concat();
    let _operators = tokio::join!(env.unscoped_operator(&unnamed), env.unscoped_operator(&blue));
    in_blue.adopted("plain").await;
    env.published(&["reload", "reload.blue"]).await;

    let namespaces = |report: &Value| {
        let workloads = report["findings"].as_array().unwrap().iter().filter(|it| it["kind"] == "Deployment");
        json!(workloads.map(|it| &it["namespace"]).collect::<Vec<_>>())
    };
    let status = env.run_pawl(&[&["status", "-A", "-o", "json"], &home[..]].concat()).await.1;
    assert_eq!(namespaces(&serde_json::from_str(&status).unwrap()), json!([in_blue.namespace]), "{status}");
    let edits = [&env, &in_blue].map(|it| {
        let mut secret = objects::secret("db", &[("key", "2")]);
        secret["metadata"]["namespace"] = json!(it.namespace);
        secret
    });
    let args = [&["plan", "-f", "-", "-o", "json"], &home[..]].concat();
    let input = json!({"apiVersion": "v1", "kind": "List", "items": edits}).to_string();
    let plan = pawl(Some(env.sandbox.kubeconfig()), &args, input.as_bytes()).await.1;
    assert_eq!(namespaces(&serde_json::from_str(&plan).unwrap()), json!([in_blue.namespace]), "{plan}");
}

#[tokio::test]
async fn a_member_that_moves_in_the_middle_of_a_delivery_loses_nothing_and_each_shard_reports() {
    let (env, member) = (RouteEnv::new().await, "MemberCluster/edge");
    env.put("a", "1").await;
    env.set_route(json!({"clusters": {"local": true, "selector": {"matchLabels": {"region": "eu"}}}})).await;
    let unnamed = env.start(&[]).await;
    env.expect(&mut 0, &["created a"]).await;
    env.all_recorded().await;

    env.receiver.answer(|_| Answer::Hang);
    env.put("a", "2").await;
    until("it is under way", async || env.receiver.count() == 2).await;
    env.move_to(member, Some("blue")).await;
    assert!(env.ready_reason(&env.route, "ShardSilent").await.contains("Shard blue"));
    shows(&unnamed, "pawl_routes{ready=\"false\"", 1.0).await;
    env.receiver.answer(|_| Answer::Status(200));
    env.put("b", "1").await;
    let blue = env.start(&["--shard", "blue"]).await;
    env.expect(&mut 1, &["updated a", "created b"]).await;
    env.quiesce_routes().await;
    assert_eq!(
        env.receiver.deliveries()[1].text("/id"),
        env.accepted().iter().find(|it| it.text("/type").ends_with("updated")).unwrap().text("/id")
    );
    let shards = async || env.get(&env.route).await["status"]["shards"].as_array().map_or(0, Vec::len);
    assert_eq!(shards().await, 2);
    shows(&unnamed, "pawl_route_objects", 0.0).await;

    // The receiver has accepted the event, and the ledger most likely does not say so yet.
    env.put("b", "2").await;
    env.expect(&mut 3, &["updated b"]).await;
    env.move_to(member, None).await;
    shows(&blue, "pawl_route_objects", 0.0).await;
    env.remove("a").await;
    env.received("deleted a").await;
    env.converges().await;
    until("the entries are gone", async || shards().await == 0).await;
}

#[tokio::test]
async fn a_gate_is_run_by_its_shard_alone() {
    let env = GateEnv::new().await;
    env.deploy(env.labelled("Deployment", "web", 1)).await;
    env.set_gate(json!({})).await;
    env.move_to("RestartGate/gate", Some("blue")).await;
    let unnamed = env.start().await;
    env.quiesce_gates().await;
    assert_eq!(env.status().await, Value::Null);

    let held = env.hold_pods("web").await;
    let blue = env.unscoped_operator(&[&env.arguments()[..], &["--shard", "blue"]].concat()).await;
    until("it has restarted", async || env.stamp("web").await.is_some()).await;
    env.move_to("RestartGate/gate", None).await;
    shows(&blue, "pawl_gates", 0.0).await;
    env.release_pods(&held).await;
    assert_eq!((env.ends("Done").await, env.patches("web")), ([1, 1, 0, 0], 1));
    shows(&unnamed, "pawl_gates", 2.0).await;
}

#[tokio::test]
async fn a_tenant_that_moves_while_its_job_runs_gets_no_second_job() {
    let env = TenantEnv::new(Provisioner::Aap).await;
    let controllers = ["--enable-tenant-controller", "--enable-storage-controller", "--shard", "blue"];
    let (unnamed, blue) = tokio::join!(env.start(&[]), env.start(&controllers));
    env.script("createBackend", Behavior::Hold);
    env.create(&env.name).await;
    until("its job runs", async || env.status().await.to_string().contains("\"Running\"")).await;
    until("it is overdue", async || {
        unnamed.metric("pawl_backlog_age_seconds{controller=\"storage\"").await.unwrap() > 0.0
    })
    .await;
    env.move_to(&env.tenant, Some("blue")).await;
    shows(&unnamed, "pawl_tenants", 0.0).await;
    shows(&unnamed, "pawl_backlog_age_seconds", 0.0).await;
    shows(&blue, "pawl_tenants", 1.0).await;
    env.script("createBackend", Behavior::Work);
    env.settled().await;
    // The unnamed shard, which has no Tenant after this, must keep the class's finalizer for the other shard's.
    env.quiesce_tenants().await;
    assert_eq!(env.get("TenantClass/default").await["metadata"]["finalizers"], json!(["pawl.dev/in-use"]));
    env.delete(&env.tenant).await;
    env.gone(&env.tenant).await;
    assert_eq!(env.runs(), [SET_UP, TORN_DOWN].concat());
}
