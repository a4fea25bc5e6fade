//! Leader election with `--leader-elect`.

use super::*;
use crate::{gate::GateEnv, route::RouteEnv, tenant::*};

async fn reads(operator: &Operator) -> f64 {
    operator.metric("pawl_api_requests_total{method=\"GET\"").await.unwrap()
}

/// Counts the operator's writes, except those to the Lease.
async fn changes(operator: &Operator) -> f64 {
    operator.metric("pawl_api_requests_total{method=\"PATCH\"").await.unwrap()
        + operator.metric("pawl_api_requests_total{method=\"POST\"").await.unwrap()
}

/// A standby is ready too, so this waits for the receipts that only a leader writes.
async fn leader(env: &TestEnv, arguments: &[&str], workloads: &[&str]) -> Operator {
    let operator = env.operator(arguments).await;
    futures::future::join_all(workloads.iter().map(|name| env.adopted(name))).await;
    operator
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_standby_has_a_warm_cache_and_a_frozen_leader_that_resumes_repeats_nothing() {
    let env = TestEnv::new().await;
    for name in ["web", "idle", "fickle"] {
        env.deploy_with_secret(name).await;
    }
    let first = leader(&env, &["--leader-elect"], &["web", "idle", "fickle"]).await;
    let mut second = env.operator(&["--enable-ha"]).await;
    logged(&second, "workloads=3").await;
    let before = reads(&second).await;
    env.set_secret("web", "2").await;
    env.runs_on("web", "web", "2").await;
    until("the standby has read it too", async || reads(&second).await > before).await;
    // Only the leader acts on this change, so the standby must not rely on its memory.
    env.annotate("fickle", AUTO, None).await;
    until("its receipt is gone", async || env.receipt("fickle").await.is_none()).await;
    env.set_secret("fickle", "2").await;
    env.annotate("fickle", AUTO, Some("true")).await;
    env.adopted("fickle").await;
    assert_eq!((second.metric("pawl_leader").await.unwrap(), changes(&second).await), (0.0, 0.0));

    let before = env.requests().len();
    stop(first).await;
    env.quiesce(&second).await;
    let is_cold =
        |it: &pawl_sandbox::Request| (it.verb == "list" && it.namespace == env.namespace) || it.name == "idle";
    assert_eq!(env.requests().split_off(before).into_iter().find(is_cold), None);

    let third = env.operator(&["--leader-elect"]).await;
    env.set_secret("web", "3").await;
    second.process.freeze().unwrap();
    until("the third leads", async || third.metric("pawl_leader").await.unwrap() == 1.0).await;
    env.runs_on("web", "web", "3").await;
    env.set_secret("web", "4").await;
    env.runs_on("web", "web", "4").await;
    second.process.thaw().unwrap();
    assert!(!until_some("it ends", async || second.process.exit_status()).await.success());
    assert!(second.process.output().contains("lost its Lease"));
    env.quiesce(&third).await;
    assert_eq!((env.rollouts("web").await, env.rollouts("fickle").await), (3, 0));

    env.kubectl(&["-n", &env.operator_namespace, "annotate", "lease", "--all", "edited=yes"], &Value::Null);
    stop(third).await;
    let (code, said) = env
        .run_pawl(&["why", "deploy/web", "-n", &env.namespace, "--operator-namespace", &env.operator_namespace])
        .await;
    assert!(code == 3 && said.contains("nobody holds its Lease"), "{said}");
}

#[tokio::test]
async fn killing_the_leader_while_secrets_change_neither_loses_nor_adds_a_restart() {
    let (env, names) = (TestEnv::new().await, ["a", "b", "c", "d", "e", "f"]);
    futures::future::join_all(names.map(|name| env.deploy_with_secret(name))).await;
    let arguments = ["--leader-elect", "--settle", "0"];
    let (mut leader, standby) = (leader(&env, &arguments, &names).await, env.operator(&arguments).await);
    for name in names {
        env.set_secret(name, "2").await;
        if name == "c" {
            until("the first restart is made", async || env.stamp("a").await.is_some()).await;
            leader.process.kill();
        }
    }
    for name in names {
        env.runs_on(name, name, "2").await;
    }
    env.quiesce(&standby).await;
    for name in names {
        assert_eq!((env.rollouts(name).await, env.reasons(name).await), (1, vec!["Reloaded".into()]), "{name}");
    }
}

/// Starts a standby behind a Lease that nobody renews, shows that it writes nothing, and then releases that Lease.
async fn stand_by_then_lead(env: &TestEnv, lease: &str, arguments: &[&str]) -> Operator {
    let held_by = |holder: &str| json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": lease}, "spec": {"holderIdentity": holder}});
    objects::apply(&env.client, &env.operator_namespace, &held_by("another")).await.unwrap();
    let standby = env.unscoped_operator(&[arguments, &["--leader-elect"]].concat()).await;
    logged(&standby, "standing by").await;
    objects::apply(&env.client, &env.operator_namespace, &held_by("a third")).await.unwrap();
    logged(&standby, "a third").await;
    let writes = env.requests().into_iter().filter(|it| it.is_write() && it.resource != "secrets");
    assert_eq!(writes.collect::<Vec<_>>(), []);
    objects::apply(&env.client, &env.operator_namespace, &held_by("")).await.unwrap();
    standby
}

#[tokio::test]
async fn a_gate_waits_for_a_leader() {
    let env = GateEnv::new().await;
    env.deploy(env.labelled("Deployment", "web", 1)).await;
    env.set_gate(json!({})).await;
    let _operator = stand_by_then_lead(&env, "pawl-gate", &env.arguments()).await;
    assert_eq!(env.ends("Done").await, [1, 1, 0, 0]);
}

#[tokio::test]
async fn a_route_waits_for_a_leader() {
    let env = RouteEnv::new().await;
    env.put("a", "1").await;
    env.set_route(json!({})).await;
    let _operator = stand_by_then_lead(&env, "pawl-route", &env.arguments(&[])).await;
    env.expect(&mut 0, &["created a"]).await;
    env.ready_reason("MemberCluster/edge", "Reachable").await;
}

#[tokio::test]
async fn a_tenant_waits_for_a_leader() {
    let env = TenantEnv::new(Provisioner::Aap).await;
    env.create(&env.name).await;
    let _operator = stand_by_then_lead(&env, "pawl-tenant-storage", &env.arguments(&[])).await;
    env.settled().await;
    assert_eq!(env.runs(), SET_UP);
}
