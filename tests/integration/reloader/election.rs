//! `--leader-elect`.

use super::*;

#[tokio::test]
async fn one_replica_leads_and_another_takes_over_when_it_stops_or_freezes() {
    let scene = Scene::new().await;
    scene.pair("web").await;
    let first = scene.operator(&["--leader-elect"]).await;
    scene.adopted("web").await;
    let mut second = scene.operator(&["--enable-ha"]).await;
    logged(&second, "standing by").await;
    scene.set("web", "2").await;
    scene.runs_on("web", "web", "2").await;
    assert_eq!(second.metric("pawl_reload_workloads_tracked").await.unwrap(), 0.0);

    stop(first).await;
    logged(&second, "the reload controller is ready").await;
    let third = scene.operator(&["--leader-elect"]).await;
    second.process.freeze().unwrap();
    scene.set("web", "3").await;
    scene.runs_on("web", "web", "3").await;
    second.process.thaw().unwrap();
    assert!(!until_some("it ends", async || second.process.exit_status()).await.success());
    assert!(second.process.output().contains("lost its Lease"));
    scene.quiesce(&third).await;
    assert_eq!(scene.rollouts("web").await, 2);

    stop(third).await;
    let (code, said) =
        scene.run_pawl(&["why", "deploy/web", "-n", &scene.namespace, "--operator-namespace", &scene.home]).await;
    assert!(code == 3 && said.contains("nobody holds its Lease"), "{said}");
}
