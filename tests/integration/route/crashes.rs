//! No event is lost if the operator crashes, or if two operators run at once.

use pawl_sandbox::Fault;

use super::*;

/// One change of each kind, to objects of this round alone.
async fn change(env: &RouteEnv, round: usize) {
    env.put(&format!("object-{}", round + 2), "1").await;
    env.put(&format!("object-{}", round + 1), "2").await;
    env.remove(&format!("object-{round}")).await;
}

async fn set_up() -> (RouteEnv, Operator) {
    let env = RouteEnv::new().await;
    env.put("object-0", "2").await;
    env.put("object-1", "1").await;
    env.set_route(json!({})).await;
    let operator = env.start(&[]).await;
    env.quiesce_routes().await;
    (env, operator)
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_a_fault_at_any_ledger_write_loses_nothing_and_keeps_the_order() {
    let (env, operator) = set_up().await;
    stop(operator).await;
    let (proxy, arguments) = (env.sandbox.proxy(&env.identity).await.unwrap(), env.arguments(&[]));
    // The three changes take two writes that store pending events, and one that records their delivery.
    let faults = [Fault::KillBefore, Fault::KillAfter, Fault::DropReply];
    for (round, (fault, write)) in
        faults.into_iter().flat_map(|fault| [1, 2, 3].map(|write| (fault, write))).enumerate()
    {
        change(&env, round).await;
        proxy.plan_for("/configmaps", write, fault);
        let mut operator = env.spawn_behind(&proxy, &arguments).await;
        for value in 3.. {
            let is_quiet = async {
                env.converges().await;
                env.all_recorded().await;
            };
            tokio::select! {
                biased;
                () = proxy.kill_on_fault(&mut operator.process) => break,
                () = is_quiet => {}
            }
            // This write is never cancelled, or it could land after `converges` has listed the objects.
            env.put("restless", &format!("{round}-{value}")).await;
        }
        let operator = if fault == Fault::DropReply { operator } else { env.start(&[]).await };
        env.converges().await;
        stop(operator).await;
    }
}

#[tokio::test]
async fn a_kill_before_or_after_any_delivery_loses_nothing() {
    let (env, mut operator) = set_up().await;
    let faults =
        [Answer::Hang, Answer::AcceptAndHang].into_iter().flat_map(|it| [1, 2, 3].map(|nth| (it.clone(), nth)));
    for (round, (answer, nth)) in faults.enumerate() {
        let (before, mut count) = (env.receiver.count(), 0);
        env.receiver.answer(move |_| {
            count += 1;
            if count == nth { answer.clone() } else { Answer::Status(200) }
        });
        change(&env, round).await;
        until("that delivery hangs", async || env.receiver.count() >= before + nth).await;
        operator.process.kill();
        operator = env.start(&[]).await;
        let id = env.receiver.deliveries()[before + nth - 1].text("/id");
        until("it is sent again", async || {
            env.receiver.deliveries().iter().filter(|it| it.text("/id") == id).count() == 2
        })
        .await;
        env.converges().await;
        env.all_recorded().await;
    }
}

#[tokio::test]
async fn what_was_delivered_and_then_undone_while_pawl_was_down_is_undone_at_the_receiver() {
    let (env, mut seen) = (RouteEnv::new().await, 0);
    env.put("back", "A").await;
    env.set_route(json!({"changes": "Spec"})).await;
    let operator = env.start(&[]).await;
    env.expect(&mut seen, &["created back"]).await;
    env.receiver.answer(|_| Answer::AcceptAndHang);
    env.put("back", "B").await;
    env.put("brief", "1").await;
    env.expect(&mut seen, &["updated back", "created brief"]).await;
    drop(operator);
    env.put("back", "A").await;
    env.remove("brief").await;
    env.receiver.answer(|_| Answer::Status(200));
    let _operator = env.start(&[]).await;
    env.expect(&mut seen, &["updated back", "updated back", "created brief", "deleted brief"]).await;
    env.converges().await;
}

#[tokio::test]
async fn two_operators_give_no_change_two_ids() {
    let (env, first) = set_up().await;
    let _second = env.start(&[]).await;
    for round in 0..5 {
        change(&env, round).await;
        env.converges().await;
    }
    drop(first);
    change(&env, 5).await;
    env.converges().await;
}

#[tokio::test]
async fn a_ledger_of_many_parts_survives_a_restart_and_a_deleted_one_starts_afresh() {
    let env = RouteEnv::new().await;
    let name = |index| format!("{}-{index}", "long".repeat(60));
    futures::future::join_all((0..220).map(async |index| env.put(&name(index), "1").await)).await;
    env.set_route(json!({})).await;
    let operator = env.start(&[]).await;
    until("all have come", async || env.receiver.count() >= 220).await;
    until("none is pending", async || env.get(&env.route).await["status"]["pending"] == 0).await;
    stop(operator).await;
    assert!(env.ledgers().await.len() > 1);
    env.remove(&name(7)).await;
    let _operator = env.start(&[]).await;
    env.expect(&mut 220, &[&format!("deleted {}", name(7))]).await;

    let last = env.accepted()[220].text("/sequence");
    env.kubectl(
        &["-n", &env.operator_namespace, "delete", "configmaps", "-l", "pawl.dev/ledger-part=head"],
        &Value::Null,
    );
    until("all come again", async || env.receiver.count() >= 440).await;
    assert!(env.accepted()[221..].iter().all(|it| summary(it).starts_with("created") && it.text("/sequence") > last));
    env.delete(EDGE).await;
    until("no part is left", async || env.ledgers().await.is_empty()).await;
}
