//! Asks the cluster what some edits would do, and prints the answer.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Write, stderr, stdout};
use std::process::ExitCode;

use anyhow::Result;
use pawl_api::finding::{Finding, Health};
use pawl_api::route::Changes;
use pawl_core::{Resource, Strings};
use pawl_reload::inspect::Manifest;
use pawl_route::Route;
use pawl_runtime::ReadObject;
use serde_json::json;

use super::edits::Edits;
use crate::cli::lookup;
use crate::cli::manifests::{Reason, Report};
use crate::cli::output::INCOMPLETE;
use crate::commands::inspect::resources::{gate, tenant};
use crate::commands::inspect::session::{Session, has_problem, print_findings};

pub async fn predict(session: &Session, edits: Edits, report: &Report) -> Result<ExitCode> {
    // Pawl's own resources need neither the key nor the routes, so a user without those rights gets a full answer.
    let has_only_resources = edits.sources.is_empty() && !edits.resources.is_empty();
    let operator = if has_only_resources { session.operator().await? } else { session.operator_with_key().await? };
    let mut by_namespace = BTreeMap::<String, Vec<Manifest>>::new();
    for (namespace, edit) in edits.sources {
        by_namespace.entry(namespace.unwrap_or_else(|| session.namespace.clone())).or_default().push(edit);
    }
    // The files may create a namespace, and a folder may span several clusters. So only the one from -n is an error.
    if by_namespace.contains_key(&session.namespace) && !edits.namespaces.contains(&session.namespace) {
        lookup::ensure_namespace(&session.kube, &session.namespace).await?;
    }
    let (mut sources, mut findings, mut left_behind) = (Vec::new(), Vec::new(), Vec::new());
    let mut is_partial = !report.problems.is_empty() || report.has_passed_over(|it| it != Reason::NotManifest);
    let (created, mut of_operator, mut shards) = (&edits.namespaces, BTreeSet::new(), Vec::new());
    for (namespace, edits) in &by_namespace {
        let found = session.kube.get(&Resource::NAMESPACES.object("", namespace)).await;
        if let Some(error) = found.err().filter(|it| it.is_not_found() && !created.contains(namespace)) {
            session.note_unseen([(format!("the namespace {namespace}, which does not exist"), error)]);
            is_partial = true;
        }
        let operator = session.operator_in(&operator, namespace).await?;
        let mut inspector = session.inspector(&operator, namespace).await?;
        let prediction = inspector.predict(edits).await?;
        if !prediction.workloads.is_empty() && !shards.contains(&operator.shard) {
            shards.push(operator.shard.clone());
            of_operator.extend(session.not_running(&operator, "reload").await?);
            of_operator.extend(operator.restarts_off(&session.args.query.operator_namespace));
        }
        is_partial |= !inspector.unseen.is_empty();
        session.note_unseen(inspector.unseen);
        sources.extend(prediction.sources);
        findings.extend(prediction.workloads);
        left_behind.extend(prediction.left_behind);
    }
    findings.extend(of_operator);
    if !has_only_resources {
        let routes = session.unless_refused("eventroutes", Route::list(&session.kube, None).await)?;
        findings.extend(routes.iter().flatten().filter_map(|route| events_of(route, &sources)));
    }
    for manifest in &edits.resources {
        findings.extend(match manifest.get("kind").is_some_and(|it| it == "RestartGate") {
            true => gate::predict(session, manifest).await?,
            false => tenant::predict(session, manifest).await?,
        });
    }
    if findings.iter().any(|it| it.kind == "RestartGate" && it.health == Health::Busy) {
        findings.extend(session.not_running(&operator, "gate").await?);
    }
    findings.sort();
    let sources: Vec<Finding> = sources.into_iter().map(|(finding, _)| finding).collect();
    let result = json!({
        "sources": sources,
        "findings": findings,
        "leftBehind": left_behind,
        "skipped": edits.skipped,
        "passedOver": report.passed_over,
        "problems": report.problems,
    });
    let code = session.finish(result, has_problem(&findings) || has_problem(&sources), || {
        let (no_source, no_restart) = if_none(is_partial, edits.has_workloads);
        if !has_only_resources {
            print_findings(&sources, no_source)?;
            writeln!(stdout())?;
        }
        // This text is printed only if there is no finding. A gate always has one, so the resources are TenantClasses.
        let no_job = if edits.resources.is_empty() { "" } else { " No storage job is predicted." };
        print_findings(&findings, &format!("{no_restart}{no_job}"))?;
        if !left_behind.is_empty() {
            writeln!(stdout(), "\nThese use the data that changes, and Pawl would not restart them:")?;
            print_findings(&left_behind, "")?;
        }
        if edits.skipped > 0 {
            writeln!(stdout(), "Objects skipped because Pawl predicts nothing from their kinds: {}.", edits.skipped)?;
        }
        report.print_passed_over(&mut stdout())?;
        print_problems(report)
    })?;
    Ok(match code {
        _ if !report.problems.is_empty() => ExitCode::FAILURE,
        code if code == ExitCode::SUCCESS && report.has_passed_over(Reason::is_unread) => INCOMPLETE.into(),
        code => code,
    })
}

pub fn print_problems(report: &Report) -> Result<()> {
    Ok(report.problems.iter().try_for_each(|problem| writeln!(stderr(), "error: {problem}"))?)
}

/// What to say if there is no source, and if there is no restart. Neither claims more than is known.
fn if_none(is_partial: bool, has_workloads: bool) -> (&'static str, &'static str) {
    const NO_SOURCE: &str = "The files have no Secret or ConfigMap.";
    match (is_partial, has_workloads) {
        (true, _) => (
            "The files have no Secret or ConfigMap that Pawl can read.",
            "No restart is predicted, but the effect of some changes is unknown.",
        ),
        (false, true) => (
            NO_SOURCE,
            "Pawl would restart nothing. If the files change a workload's pod template, it rolls by itself.",
        ),
        (false, false) => (NO_SOURCE, "Nothing would restart."),
    }
}

/// The events that a route would send for the changed sources, if it watches this cluster.
fn events_of(Route { meta, spec, .. }: &Route, sources: &[(Finding, Strings)]) -> Option<Finding> {
    let is_selected = |(source, labels): &&(Finding, Strings)| {
        let counts = source.state == "Created" || (source.state == "Changed" && spec.changes != Changes::Status);
        counts
            && spec.object_selector.selects(labels)
            && spec.resources.iter().any(|it| it.api_version == "v1" && it.kind == source.kind)
    };
    let names: Vec<String> =
        sources.iter().filter(is_selected).map(|(it, _)| format!("{}/{}", it.kind.to_lowercase(), it.name)).collect();
    let condition = if spec.when.is_some() { ", if its `when` expression is true" } else { "" };
    let message = format!("Its endpoint would get an event for {}{condition}", names.join(", "));
    (spec.clusters.has_local() && !names.is_empty())
        .then(|| Finding::new(["", "EventRoute", &meta.name], Health::Busy, "Event", message))
}
