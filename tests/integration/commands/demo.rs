//! `pawl demo` passes, and leaves no process or file behind.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::time::Duration;

use pawl_sandbox::within;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::harness::{PAWL, TestEnv, until, until_some};

struct Demo {
    child: Child,
    root: TempDir,
}

impl Demo {
    async fn start(args: &[&str]) -> Self {
        // So that the binaries are installed before anything waits for the demo.
        TestEnv::new().await;
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("tmp")).unwrap();
        let output = File::create(root.path().join("output")).unwrap();
        let mut command = Command::new(PAWL);
        command.arg("demo").args(args).env("TMPDIR", root.path().join("tmp"));
        Self { child: command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap(), root }
    }

    fn output(&self) -> String {
        fs::read_to_string(self.root.path().join("output")).unwrap()
    }

    /// The ids and names of the demo's child processes, except the watchdog, which has to outlive it.
    fn servers(&self) -> Vec<(Pid, String)> {
        let ids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        let processes = ids.filter_map(Pid::from_raw).filter_map(|pid| Some((pid, status(pid, "Name")?)));
        let parent = Some(self.child.id().to_string());
        processes.filter(|(pid, name)| status(*pid, "PPid") == parent && name != "sh").collect()
    }

    async fn servers_once(&self, name: &str) -> Vec<(Pid, String)> {
        // Before etcd starts, the API server's binary runs once to print its version.
        let has = |all: &[(Pid, String)], name: &str| all.iter().any(|(_, it)| it.contains(name));
        let running = async || Some(self.servers()).filter(|all| has(all, name) && has(all, "etcd"));
        until_some(&format!("{name} runs"), running).await
    }

    /// Waits until the demo exits, checks that it has left nothing behind, and returns its exit code.
    async fn ends_without_trace(&mut self, servers: &[(Pid, String)]) -> Option<i32> {
        let status = until_some("it ends", async || self.child.try_wait().unwrap()).await;
        until("its folder is gone", async || fs::read_dir(self.root.path().join("tmp")).unwrap().count() == 0).await;
        until("its servers are gone", async || !servers.iter().any(|(pid, _)| is_running(*pid))).await;
        status.code()
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn status(pid: Pid, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().to_owned()))
}

/// In a container without an init process, an orphan stays as a zombie.
fn is_running(pid: Pid) -> bool {
    status(pid, "State").is_some_and(|state| !state.starts_with('Z'))
}

#[tokio::test]
#[ignore = "tests/long runs it"]
async fn slow_keep_leaves_the_cluster_up_until_ctrl_c() {
    let mut demo = Demo::start(&["--keep"]).await;
    let kubeconfig = within(Duration::from_secs(400), "the demo has finished", async || {
        assert!(demo.child.try_wait().unwrap().is_none(), "{}", demo.output());
        // The last line that it prints names the log.
        let output = Some(demo.output()).filter(|output| output.ends_with(".log\n"));
        Ok(output.and_then(|output| Some(output.split_once("export KUBECONFIG=")?.1.split_once('\n')?.0.to_owned())))
    })
    .await
    .unwrap();
    let output = demo.output();
    assert!(output.contains("Every check passed"), "{output}");
    assert!(output.contains("cart is back on the old value"), "{output}");
    let kubectl = output.split_once("alias kubectl=").unwrap().1.split_once("    #").unwrap().0;
    let mut get = Command::new(kubectl);
    get.env("HOME", demo.root.path()).args(["--kubeconfig", &kubeconfig, "-n", "shop", "get", "deployment/checkout"]);
    assert!(get.output().unwrap().status.success());

    let servers = demo.servers_once("pawl").await;
    kill_process(Pid::from_child(&demo.child), Signal::INT).unwrap();
    assert_eq!(demo.ends_without_trace(&servers).await, Some(0));
}

#[tokio::test]
async fn an_interrupted_or_killed_demo_leaves_nothing() {
    for (signal, code) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let mut demo = Demo::start(&[]).await;
        let servers = demo.servers_once("kube-apiserver").await;
        kill_process(Pid::from_child(&demo.child), signal).unwrap();
        assert_eq!(demo.ends_without_trace(&servers).await, code);
    }
}

#[tokio::test]
async fn a_failed_demo_exits_non_zero_and_leaves_nothing() {
    let mut demo = Demo::start(&[]).await;
    let servers = demo.servers_once("kube-apiserver").await;
    kill_process(servers.iter().find(|(_, name)| name.contains("etcd")).unwrap().0, Signal::KILL).unwrap();
    assert_eq!(demo.ends_without_trace(&servers).await, Some(1));
    assert!(demo.output().contains("did not start"), "{}", demo.output());
}
