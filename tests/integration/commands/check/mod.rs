//! `pawl check`, and the files that it and `plan -f` read.

mod repository;

use std::fs;

use super::*;

const WEB: &str = "\
# A comment
apiVersion: apps/v1
kind: Deployment
spec:
  template:
    metadata:
      annotations:
        reloader.stakater.com/auto: 'true'
metadata:
  name: web
  annotations:
    reloader.stakater.com/auto: true
";

/// The places of the problems, as `DOCUMENT:LINE`.
async fn places(input: &[u8]) -> Vec<String> {
    let (_, output) = pawl(None, &["check", "-o", "json", "-"], input).await;
    let problems = serde_json::from_str::<Value>(&output).expect(&output)["problems"].take();
    problems.as_array().unwrap().iter().map(|it| format!("{}:{}", it["document"], it["line"])).collect()
}

#[tokio::test]
async fn it_reads_every_encoding_and_layout_and_names_the_line() {
    let (code, said) = pawl(None, &["check", "-"], WEB.as_bytes()).await;
    assert!(
        code == 3
            && said.contains("(standard input):12: document 1: Deployment web: ")
            && said.contains("quote it: \"true\""),
        "{said}"
    );
    let windows = format!("\u{feff}{}", WEB.replace('\n', "\r\n"));
    for bytes in [windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        assert_eq!(places(&bytes).await, ["1:12", "1:8"]);
    }
    assert_eq!(
        places(format!("---\n# Source: a\n---\n{WEB}...\n--- # next\n{WEB}---").as_bytes()).await,
        ["1:15", "1:11", "2:29", "2:25"]
    );
    let item = format!("-\n  {}\n", WEB.trim_end().replace('\n', "\n  "));
    assert_eq!(
        places(format!("apiVersion: v1\nkind: List\nitems:\n{item}{item}").as_bytes()).await,
        ["1:16", "1:12", "1:29", "1:25"]
    );
    let object =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"annotations": {AUTO: "true"}, "name": "a"}});
    assert_eq!(places(format!("{object:#}\n{object}\n").as_bytes()).await, ["1:6", "2:11"]);
    assert_eq!(
        places(format!("{:#}", json!({"kind": "List", "items": [object, object]})).as_bytes()).await,
        ["1:8", "1:18"]
    );
    assert_eq!(places(b"just text").await.len(), 1);
}

#[tokio::test]
async fn it_reads_folders_and_skips_files_that_are_not_manifests() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("base/.git")).unwrap();
    for (name, text) in
        [("base/web.YML", WEB), ("base/.git/old.yaml", WEB), ("values.yaml", "replicas: 2"), ("notes.txt", "{")]
    {
        fs::write(folder.path().join(name), text).unwrap();
    }
    std::os::unix::fs::symlink(folder.path(), folder.path().join("circle")).unwrap();
    let (_, said) = pawl(None, &["check", folder.path().to_str().unwrap(), "absent.yaml"], b"").await;
    assert!(
        said.contains("web.YML:12:")
            && said.contains("absent.yaml: cannot be read")
            && said.contains("checked: 1. Problems: 3."),
        "{said}"
    );
    let (code, said) = pawl(None, &["check", concat!(env!("CARGO_MANIFEST_DIR"), "/examples")], b"").await;
    assert_eq!(code, 0, "{said}");
}

#[tokio::test]
async fn lone_carriage_returns_end_lines_and_empty_input_fails() {
    let (code, said) = pawl(None, &["check", "-"], b"# a\rapiVersion: v1\rkind: Secret\rmetadata: {name: a}\r").await;
    assert!(code == 0 && said.contains("checked: 1."), "{said}");
    let (code, said) = pawl(None, &["check", "-"], b"---\n# nothing\n").await;
    assert!(code == 3 && said.contains("no Kubernetes object"), "{said}");
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_input_past_its_limits_is_refused() {
    let laughs: String =
        (1..30).map(|it| format!("a{it}: &a{it} [{}]\n", format!("*a{},", it - 1).repeat(9))).collect();
    let echoes = format!("a: &a {}\nb: [{}]\n", "x".repeat(1 << 20), "*a,".repeat(90));
    for input in [
        format!("a0: &a0 x\n{laughs}"),
        echoes,
        "[".repeat(1 << 20),
        format!("{}{}", "[".repeat(9999), "]".repeat(9999)),
        "- ".repeat(9999),
        format!("{}{}", "{a: ".repeat(200), "}".repeat(200)),
        format!("[{}0]", "0,".repeat(1_000_000)),
    ] {
        let (code, said) = pawl(None, &["check", "-"], input.as_bytes()).await;
        assert!(code == 3 && said.contains("nested too deep"), "{:.40}: {said}", input);
    }
    assert!(pawl(None, &["check", "-"], &vec![b' '; (64 << 20) + 1]).await.1.contains("larger than 64 MiB"));
}

#[tokio::test]
async fn it_refuses_the_resources_that_the_api_server_refuses_and_those_that_would_stall() {
    let env = TestEnv::new().await;
    let (pods, url) = (json!({"matchLabels": {"a": "b"}}), "https://example.com");
    let class = |spec: Value| custom("TenantClass", "a", &spec);
    let storage = json!({"backends": [{"name": "a", "provider": "a"}], "tiers": [{"name": "a"}], "aap": {"url": url, "tokenSecretRef": {"name": "a"}}});
    for (manifest, advice, is_accepted) in [
        (
            custom("RestartGate", "a", &json!({"podSelecter": pods, "podSelector": pods})),
            "did you mean podSelector?",
            false,
        ),
        (custom("RestartGate", "a", &json!({"podSelector": {}})), "must not be empty", false),
        (
            custom("RestartGate", "a", &json!({"podSelector": pods, "stableFor": "48h"})),
            "spec.stableFor: write a duration",
            false,
        ),
        (custom("RestartGate", "a", &json!({"podSelector": pods, "runID": 1})), "put it in quotes", false),
        (custom("RestartGate", "a", &json!({"podSelector": pods, "maxConcurrent": 0})), "at least 1", false),
        (
            custom("ReloadPolicy", "a", &json!({"workloadSelector": {}, "hotReload": {"enabled": true}})),
            "spec.hotReload",
            false,
        ),
        (custom("MemberCluster", "a", &json!({})), "needs the field kubeconfigSecretRef", false),
        (custom("Tenant", "a.b", &json!({})), "no dot", false),
        (objects::route("a", url, &json!({"changes": "spec"})), "one of Any, Spec, Status", false),
        (
            objects::route("a", url, &json!({"resources": [{"apiVersion": "v1", "kind": "a b"}]})),
            "spec.resources[0].kind: it must match",
            false,
        ),
        (class(json!({"storage": {"tiers": [{"name": "a"}, {"name": "a"}]}})), "twice", false),
        (class(json!({"storage": storage})), "templates needs", false),
        (objects::route("a", url, &json!({"when": "self.a =="})), "when: ", true),
        (class(json!({"namespace": {"labels": {"a b": "c"}}})), "namespace.labels", true),
    ] {
        let (code, said) = pawl(None, &["check", "-"], manifest.to_string().as_bytes()).await;
        assert!(code == 3 && said.contains(advice), "{advice}: {said}");
        assert_eq!(
            env.try_kubectl(&["apply", "--dry-run=server", "-f", "-"], &manifest).is_ok(),
            is_accepted,
            "{advice}"
        );
    }
}

#[tokio::test]
async fn it_completes_in_shells_and_works_as_a_kubectl_plugin() {
    assert!(pawl(None, &["completions", "bash"], b"").await.1.contains("--all-namespaces"));
    let (env, folder) = (TestEnv::new().await, tempfile::tempdir().unwrap());
    std::os::unix::fs::symlink(PAWL, folder.path().join("kubectl-pawl")).unwrap();
    let run = |args: &[&str]| {
        String::from_utf8(env.sandbox.kubectl().env("PATH", folder.path()).args(args).output().unwrap().stdout).unwrap()
    };
    assert!(run(&["pawl", "why", "--help"]).contains("Usage: kubectl pawl why"));
    assert!(run(&["pawl", "stale", "-n", &env.namespace]).contains("No pod"));
}
