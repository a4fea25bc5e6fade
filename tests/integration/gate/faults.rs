//! Each workload restarts once, whatever happens to the operator.

use pawl_sandbox::{Fault, Proxy};

use super::*;

/// One workload for each way to restart.
async fn workloads(env: &GateEnv) {
    let mut web = env.labelled("Deployment", "web", 1);
    web["spec"]["revisionHistoryLimit"] = 100.into();
    env.deploy(web).await;
    env.apply(env.labelled("ReplicaSet", "bare", 1)).await;
    env.ready_pods("bare", 1).await;
}

/// Waits for the end of the `run`th run, and checks that it restarted each workload once.
async fn check_run(env: &GateEnv, run: usize, what: &str) {
    assert_eq!(env.ends("Done").await, [2, 2, 0, 0], "{what}");
    assert_eq!((env.rollouts("web").await, env.patches("web")), (run, run), "{what}");
    let mut evicted = env.evicted();
    evicted.dedup();
    assert_eq!(evicted.len(), run, "{what}");
}

async fn behind(env: &GateEnv, proxy: &Proxy) -> Operator {
    let operator = env.spawn_behind(proxy, &env.arguments()).await;
    operator.ready().await.unwrap();
    operator
}

/// Runs the gate once for each of its writes, with `fault` at that write.
async fn sweep(fault: Fault) {
    let env = GateEnv::new().await;
    workloads(&env).await;
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    let mut operator = behind(&env, &proxy).await;
    for write in 1.. {
        proxy.plan(write, fault);
        env.set_gate(json!({"runID": write.to_string()})).await;
        let has_fired = tokio::select! {
            biased;
            () = proxy.kill_on_fault(&mut operator.process) => true,
            () = until("the run ends short of that write", async || {
                objects::condition(&env.get(GATE).await, "Ready").is_some_and(|ready| ready.0) && proxy.writes().len() < write
            }) => false,
        };
        if has_fired && fault != Fault::DropReply {
            operator = behind(&env, &proxy).await;
        }
        check_run(&env, write, &format!("{fault:?} at write {write}")).await;
        if !has_fired {
            return assert!(write > 7, "a run has only {} writes", write - 1);
        }
    }
}

#[tokio::test]
#[ignore = "tests/sweep runs it"]
async fn killed_after_each_write_in_turn() {
    sweep(Fault::KillAfter).await;
}

#[tokio::test]
#[ignore = "tests/sweep runs it"]
async fn killed_before_each_write_in_turn() {
    sweep(Fault::KillBefore).await;
}

#[tokio::test]
#[ignore = "tests/sweep runs it"]
async fn each_reply_lost_in_turn() {
    sweep(Fault::DropReply).await;
}

#[tokio::test]
#[ignore = "tests/sweep runs it"]
async fn two_operators_race() {
    let env = GateEnv::new().await;
    workloads(&env).await;
    let _operators = tokio::join!(env.start(), env.start());
    for run in 1..=3 {
        env.set_gate(json!({"runID": run.to_string()})).await;
        check_run(&env, run, "two operators").await;
    }
    let finished = env.get(GATE).await;
    env.quiesce_gates().await;
    assert_eq!((env.get(GATE).await, env.reasons("web").await), (finished, vec!["GateRestart".into(); 3]));
}

#[tokio::test]
async fn an_operator_that_lists_late_keeps_what_the_other_has_counted() {
    let env = GateEnv::new().await;
    workloads(&env).await;
    let held = env.hold_pods("web").await;
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    proxy.throttle("/pods", usize::MAX);
    let late = behind(&env, &proxy).await;
    env.set_gate(json!({})).await;
    logged(&late, "The gate opened").await;
    let early = env.start().await;
    until("one workload is done", async || env.status().await["restarted"] == 1).await;
    stop(early).await;

    proxy.throttle("", 0);
    logged(&late, "found the pods to replace").await;
    env.release_pods(&held).await;
    check_run(&env, 1, "a late list").await;
    assert_eq!(env.event(GATE, "Done").await, "2 of 2 workloads restarted, 0 skipped, 0 failed");
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_an_operator_whose_watch_lacks_the_restart_waits_for_the_new_pods() {
    let env = GateEnv::new().await;
    env.set_secret("db", "good").await;
    let mut web = env.labelled("Deployment", "web", 1);
    (web["spec"]["strategy"], web["spec"]["template"]["spec"]) = (json!({"type": "Recreate"}), pod_using(&["db"]));
    env.deploy(web).await;
    env.set_secret("db", pawl_sandbox::node::CRASH).await;
    let held = env.hold_pods("web").await;
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    proxy.stall(Some("/deployments"));
    proxy.throttle("/pods", usize::MAX);
    let lagging = behind(&env, &proxy).await;
    env.set_gate(json!({})).await;
    until("it has listed the owner", async || env.requests().iter().any(|it| it.resource == "deployments")).await;
    let current = env.start().await;
    until("the old pod is going", async || !env.get(&held[0]).await["metadata"]["deletionTimestamp"].is_null()).await;
    stop(current).await;

    proxy.throttle("", 0);
    logged(&lagging, "found the pods to replace").await;
    env.release_pods(&held).await;
    until("the old pod is gone", async || !env.exists(&held[0]).await).await;
    env.quiesce_gates().await;
    assert_eq!(env.status().await["phase"], "Running");

    proxy.stall(None);
    env.set_secret("db", "good").await;
    env.kubectl(&["delete", "pods", "--all", "--wait=false"], &Value::Null);
    assert_eq!((env.ends("Done").await, env.patches("web")), ([1, 1, 0, 0], 1));
}

#[tokio::test]
async fn a_lost_reply_for_a_workload_that_is_then_blocked_stalls_nothing() {
    let env = GateEnv::new().await;
    env.deploy(env.labelled("Deployment", "web", 1)).await;
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    let mut operator = behind(&env, &proxy).await;
    // The writes are the opening and its Event, the record, the total, and the patch and its Event in any order.
    for write in [5, 6] {
        env.patch("web", json!({"spec": {"paused": true}})).await;
        proxy.plan(write, Fault::DropReply);
        env.set_gate(json!({"runID": write.to_string()})).await;
        proxy.kill_on_fault(&mut operator.process).await;
        env.listed("web", "Blocked").await;
        env.patch("web", json!({"spec": {"paused": false}})).await;
        assert_eq!(env.ends("Done").await, [1, 1, 0, 0]);
    }
    assert_eq!(env.patches("web"), 2);
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_refusal_is_final_unless_the_api_server_has_just_been_away() {
    let env = GateEnv::new().await;
    env.deploy(env.labelled("Deployment", "web", 1)).await;
    let proxy = env.sandbox.proxy(&env.identity).await.unwrap();
    let _operator = behind(&env, &proxy).await;
    let runs = [(Fault::Refuse(403), "Failed"), (Fault::DropReply, "Done"), (Fault::Refuse(403), "Done")];
    for (run, (fault, phase)) in runs.into_iter().enumerate() {
        proxy.plan_for("/deployments/", 1, fault);
        env.set_gate(json!({"runID": run.to_string()})).await;
        proxy.wait_for_fault().await.unwrap();
        env.ends(phase).await;
    }
    assert_eq!(env.patches("web"), 2);
}
