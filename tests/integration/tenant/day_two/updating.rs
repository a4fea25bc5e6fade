//! Finished stages run again when their definitions change.

use pawl_sandbox::aap::REPLY_MARKER;

use crate::tenant::*;

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_an_edit_runs_each_stage_once_and_a_failure_halts_the_other_tenants() {
    let (env, other) = (TenantEnv::new(Provisioner::Aap).await, unique("other"));
    let _operator = env.start(&[]).await;
    env.create(&other).await;
    env.onboard().await;
    let other = format!("Tenant/{other}");
    env.ready_reason(&other, "Ready").await;
    until("all have ended", async || !env.get(&other).await.to_string().contains("\"applies\"")).await;
    let backend = async || env.status().await["storageBackends"][0].take();
    assert_eq!(backend().await["secretRef"]["name"], format!("tenant-config-{}-vast-1", env.name));

    let tiers = json!([{"name": "fast", "parameters": {"quota": 2}, "tenantParameters": [{"name": "quota", "maximum": 9}]}, {"name": "slow"}]);
    let mut class = env.get(CLASS).await;
    class["spec"]["storage"]["tiers"] = tiers.clone();
    let plan = env.command(&["plan", "-f", "-", "-o", "wide"], &class.to_string()).await.1;
    assert!(plan.contains("4 jobs would run for 2 of 2 Tenants"), "{plan}");
    env.playbooks.script(|run| if run.action == "createBackend" { Behavior::Fail } else { Behavior::Work });
    env.set_storage(json!({"tiers": tiers})).await;
    // The first turn goes to whichever Tenant asks first.
    env.reason(CLASS, "UpToDate", "UpdateHalted").await;
    let first = env.get(CLASS).await["status"]["update"]["failed"][0].as_str().unwrap().to_owned();
    let failed = format!("Tenant/{first}");
    env.reason(if failed == other { &env.tenant } else { &other }, "UpToDate", "UpdateHalted").await;
    assert!(env.reason(&failed, "UpToDate", "UpdateFailed").await.contains("/#/jobs/playbook/"));
    assert!(objects::condition(&env.get(&failed).await, "Ready").unwrap().0);
    assert_eq!(backend().await["tiers"][0]["parameters"], json!({"protocol": "nfs"}));
    assert_eq!(env.playbooks.runs().len(), 5);
    let (_, logs) = env.pawl(&["logs", &first]).await;
    assert!(logs.contains(&format!("failed: {REPLY_MARKER}")) && !logs.contains('\x1b'), "{logs}");
    assert!(!env.pawl(&["logs", &first, "--as", "nobody"]).await.0);

    env.script("", Behavior::Work);
    assert!(env.pawl(&["retry", "--all"]).await.0);
    env.up_to_date().await;
    assert_eq!((env.playbooks.runs().len(), env.resolved().await.len()), (9, 2));

    // Neither a new URL nor a refused value runs a job.
    env.set_storage(json!({"aap": {"url": env.aap.server.url("/api")}})).await;
    let own = |quota: i32| json!({"spec": {"tiers": [{"name": "fast", "parameters": {"quota": quota}}]}});
    env.patch(&env.tenant, own(10)).await;
    assert!(env.reason(&env.tenant, "UpToDate", "InvalidParameters").await.contains("from 0 to 9"));
    env.patch(&env.tenant, own(9)).await;
    env.reason(&env.tenant, "UpToDate", "UpToDate").await;
    assert_eq!((env.playbooks.runs().len(), &backend().await["tiers"][0]["parameters"]["quota"]), (11, &json!(9)));
}
