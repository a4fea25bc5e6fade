//! Bad input gets an error that names the cause and the fix.

use std::process::Command;

use crate::scene::PAWL;

/// The error output of a `pawl` that must fail, with no cluster in reach.
fn error_of(args: &[&str], variables: &[(&str, &str)]) -> String {
    let home = tempfile::tempdir().unwrap();
    let mut command = Command::new(PAWL);
    let output =
        command.env_clear().env("HOME", home.path()).envs(variables.iter().copied()).args(args).output().unwrap();
    assert!(matches!(output.status.code(), Some(1 | 2)), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn bad_flags_and_variables_are_refused_with_advice() {
    assert!(error_of(&["run", "--settle", "5"], &[]).contains("such as 0, 500ms"));
    assert!(error_of(&["run"], &[("PAWL_SETTLE", "-1s")]).contains("negative"));
    assert!(error_of(&["run", "--namespaces", "a,../b"], &[]).contains("lower-case letters"));
    assert!(error_of(&["run", "--namespaces", "a", "--enable-gate-controller"], &[]).contains("cluster-wide"));
    let gates_off = [("PAWL_ENABLE_GATE_CONTROLLER", "false")];
    assert!(
        error_of(&["run", "--namespaces=a", "--enable-reload-controller=false"], &gates_off).contains("switched off")
    );
    assert!(error_of(&["run", "--member-kubeconfig-allow", "exec,all"], &[]).contains("any of exec, auth-provider"));
    assert!(error_of(&["run", "--member-secret-selector", "a b"], &[]).contains("not a label's key"));
    assert!(error_of(&["run", "--member-secret-selector", " "], &[]).contains("every Secret"));
    assert!(error_of(&["run", "--rollout-timeout", "0"], &[]).contains("longer than 0"));
}

#[test]
fn a_missing_kubeconfig_says_how_to_name_one() {
    assert!(error_of(&["run"], &[]).contains("--kubeconfig"));
}

#[test]
fn a_broken_kubeconfig_is_not_quoted() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "users:\n- name: a\n  user: {token: hunter2\nclusters: 7\n").unwrap();
    let error = error_of(&["run", "--kubeconfig", file.path().to_str().unwrap()], &[]);
    assert!(error.contains("not valid at line") && !error.contains("hunter2"), "{error}");
}
