//! A rejected event is replaced, a failing one is skipped, and then the route is replayed.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use pawl_sandbox::{Answer, Proxy};
use serde_json::json;

use super::run::{Disturbance, Record, Run};
use crate::harness::*;
use crate::route::RouteEnv;

pub(super) const EXPECTED: &str = "a created, a created, bad deleted, stuck created; Skip 1, Replay 2";

/// One line for each id that the receiver has accepted.
fn events(env: &RouteEnv) -> Vec<String> {
    let by_id: BTreeMap<_, _> = env.accepted().into_iter().map(|it| (it.text("/id"), it)).collect();
    let lines = by_id.values().map(|it| format!("{} {}", it.text("/data/name"), it.text("/type")));
    let mut lines: Vec<_> = lines.map(|it| it.replace("dev.pawl.resource.", "")).collect();
    lines.sort();
    lines
}

pub(super) async fn run(disturbance: Disturbance) -> Record {
    let env = RouteEnv::new().await;
    let (endpoint, stuck_id) = (Proxy::before(&env.receiver.server).await.unwrap(), Arc::new(OnceLock::new()));
    let first_id = stuck_id.clone();
    env.receiver.answer(move |it| match &*it.text("/data/name") {
        "bad" if it.text("/type").ends_with("created") => Answer::Status(422),
        "stuck" if *first_id.get_or_init(|| it.text("/id")) == it.text("/id") => Answer::Status(500),
        _ => Answer::Status(200),
    });
    tokio::join!(env.put("a", "1"), env.put("bad", "1"), env.put("stuck", "1"));
    env.set_route(json!({"destination": {"url": endpoint.url()}})).await;
    let arguments = env.arguments(&[]);
    let mut run = Run::new(&env, &arguments, Some(endpoint), disturbance).await;
    // A route's status is written at most once a second.
    run.quiet *= 2;
    let request = async |verb: &str, more: &[&str]| {
        let (code, output) = env.route_command(verb, &[more, &["--timeout", "90s"]].concat()).await;
        assert_eq!(code, 0, "{output}");
    };
    let play = async {
        env.received("created a").await;
        env.fails_with("bad", "HTTP 422").await;
        env.remove("bad").await;
        env.received("deleted bad").await;
        run.midway().await;
        env.fails_with("stuck", "HTTP 500").await;
        // That 500 may be the proxy's. The receiver would then take the replayed event for the one to refuse.
        until("the receiver has refused it", async || stuck_id.get().is_some()).await;
        request("skip", &[&env.object("stuck")]).await;
        request("replay", &[]).await;
        until("the replay has arrived", async || events(&env).len() >= 4).await;
        env.all_recorded().await;
        env.ready_reason(&env.route, "Watching").await;
        env.ready_reason("MemberCluster/edge", "Reachable").await;
        until("nothing is pending", async || env.get(&env.route).await["status"]["pending"] == 0).await;
    };
    run.finish(play, async || vec![events(&env).join(", "), env.records().await.join(", ")]).await
}
