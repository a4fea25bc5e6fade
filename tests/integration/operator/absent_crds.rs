//! Each controller on a cluster that does not have Pawl's CRDs yet.

use pawl_sandbox::objects;
use serde_json::json;

use crate::{harness::*, policy::POLICY};

type Names = &'static [&'static str];

/// Each controller with its shipped roles in the cluster and in its own namespace, and the kinds that it waits for.
const CONTROLLERS: [(&str, Names, Names, Names); 4] = [
    ("reload", &["reload"], &["common", "key", "saved-jobs"], &["reloadpolicies"]),
    ("gate", &["gate"], &["common", "gate-records"], &["restartgates"]),
    ("route", &["route", "members"], &["common", "key", "ledgers"], &["eventroutes", "memberclusters"]),
    ("tenant", &["tenants", "tenant"], &["common"], &["tenants", "tenantclasses"]),
];

/// How many watches of all objects of a kind the API server has accepted.
fn watches(env: &TestEnv, resource: &str) -> usize {
    let accepted = env.requests().into_iter().filter(|it| it.verb == "watch" && it.code == 200);
    accepted.filter(|it| it.resource == resource && it.name.is_empty()).count()
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_an_idle_operator_makes_no_requests_without_its_crds_and_picks_them_up_later() {
    let cluster = TestEnv::isolated().await;
    let start = CONTROLLERS.map(async |(controller, cluster_roles, home_roles, kinds)| {
        let env = TestEnv::on(cluster.sandbox.clone()).await;
        env.allow(None, cluster_roles, &[]).await;
        env.allow(Some(&env.operator_namespace), home_roles, &[]).await;
        let enable = format!("--enable-{controller}-controller");
        let operator = env.unscoped_operator(&[&enable, "--operator-namespace", &env.operator_namespace]).await;
        until(&format!("the {controller} controller watches for its CRDs"), async || {
            ["customresourcedefinitions", "apiservices"].iter().all(|it| watches(&env, it) >= kinds.len())
        })
        .await;
        (env, operator, kinds)
    });
    let running = futures::future::join_all(start).await;
    let [(reload, reload_operator, _), ..] = &running[..] else { unreachable!() };

    // The reload controller renews its heartbeat every 5 s, and patches nothing else here. That serves as the clock.
    let renewals = async || reload_operator.metric(r#"pawl_api_requests_total{method="PATCH""#).await.unwrap();
    let reads = async || {
        let counts = running.iter().map(|(_, operator, _)| operator.metric(r#"pawl_api_requests_total{method="GET""#));
        futures::future::try_join_all(counts).await.unwrap()
    };
    let at_start = renewals().await;
    until("the heartbeat is renewed", async || renewals().await > at_start).await;
    let (reads_before, renewals_before) = (reads().await, renewals().await);
    until("it is renewed twice more", async || renewals().await >= renewals_before + 2.0).await;
    assert!(reads_before.iter().all(|count| *count > 0.0));
    assert_eq!(reads().await, reads_before);

    objects::install(&cluster.client, &pawl_api::crds().unwrap()).await.unwrap();
    for (env, operator, kinds) in &running {
        until(&format!("{kinds:?} are watched"), async || kinds.iter().all(|it| watches(env, it) > 0)).await;
        assert!(!operator.process.output().contains("WARN"), "{}", operator.process.output());
    }
    reload.deploy_with_secret("web").await;
    reload.set_policy(json!({})).await;
    reload.ready_reason(POLICY, "Applied").await;
}
