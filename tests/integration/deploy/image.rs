//! Runs the binary in a root filesystem that holds only the image's files and those that a kubelet would add.

use std::{fs, path::Path, process::Command};

use pawl_sandbox::{Authority, Receiver};

use super::*;

fn put(root: &Path, file: &str, text: &str) {
    fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
    fs::write(root.join(file), text).unwrap();
}

/// Runs /pawl in `root` as `user`, with an empty environment.
fn confined(root: &Path, user: &str) -> Command {
    let mut command = Command::new("/usr/bin/env");
    if rustix::process::geteuid().is_root() {
        command.args(["/usr/sbin/chroot", &format!("--userspec={user}:{user}"), &format!("--groups={user}")]);
    } else {
        command.args(["/usr/bin/unshare", &format!("--map-user={user}"), "--root"]);
    }
    command.env_clear().arg(root).arg("/pawl");
    command
}

#[tokio::test]
#[ignore = "needs root or user namespaces; deploy/check and tests/release run it"]
async fn it_works_in_a_bare_root_with_a_pods_credentials_ca_roots_and_time_zones() {
    let mut env = TestEnv::isolated().await;
    env.apply_install_yaml().await;
    let (root, binary) = (env.sandbox.dir().join("root"), image_binary());
    assert!(Command::new(path("deploy/image/stage")).arg(binary).arg(&root).status().unwrap().success());

    let (url, authority) = env.sandbox.api_server().unwrap();
    for (file, text) in [("token", &*env.identity.token), ("ca.crt", &authority), ("namespace", HOME)] {
        put(&root, &format!("var/run/secrets/kubernetes.io/serviceaccount/{file}"), text);
    }
    put(&root, "etc/hosts", "127.0.0.1 localhost\n");
    // The endpoint is trusted only through the image's own bundle.
    let (receiver, issuer, bundle) =
        (Receiver::start().await.unwrap(), Authority::generate().unwrap(), "etc/ssl/certs/ca-certificates.crt");
    receiver.server.use_tls(&issuer, false).unwrap();
    put(&root, bundle, &(fs::read_to_string(root.join(bundle)).unwrap() + &issuer.pem()));
    env.apply(objects::route("route", &format!("https://localhost:{}/", receiver.server.port()), &json!({}))).await;
    let window = json!([{"days": ["Sat"], "start": "02:00", "end": "04:00", "timeZone": "Pacific/Chatham"}]);
    env.apply(objects::custom(
        "ReloadPolicy",
        "p",
        &json!({"workloadSelector": {"matchLabels": {"app": "other"}}, "windows": window}),
    ))
    .await;
    env.deploy_with_secret("web").await;

    // The second user id is like those that OpenShift assigns.
    for (round, user) in ["65534", "1000650000"].into_iter().enumerate() {
        let mut command = confined(&root, user);
        command.envs([
            ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
            ("KUBERNETES_SERVICE_PORT", url.rsplit(':').next().unwrap()),
        ]);
        let mut process = env
            .sandbox
            .spawner()
            .spawn("pawl", command.args(["run", "--leader-elect", "--listen=127.0.0.1:0"]))
            .unwrap();
        env.rotate_and_wait("web", user).await;
        env.ready_reason("ReloadPolicy/p", "Applied").await;
        env.apply(objects::with_label(objects::config_map(user, &[]), objects::WATCHED_BY, "route")).await;
        until("the event has come", async || receiver.count() > round).await;
        process.terminate().unwrap();
        assert!(until_some("it ends", async || process.exit_status()).await.success(), "{}", process.tail());
        assert!(!process.output().contains("WARN"), "{}", process.output());
    }
    assert_eq!(env.rollouts("web").await, 2);
}
