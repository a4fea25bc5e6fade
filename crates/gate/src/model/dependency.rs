//! Decides whether one entry of `spec.waitFor` or `spec.skipIf` holds for a version of its object.

use pawl_api::{annotations::RETRY, gate};
use pawl_core::{Query, Resource, one_line};
use pawl_expr::{Condition, Input};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Holds,
    /// It does not hold, for this reason.
    NotYet(String),
    /// Pawl cannot tell, for this reason.
    Unknown(String),
    /// It can never hold with this spec, for this reason.
    Invalid(String),
}

pub(crate) fn not_yet(reason: impl AsRef<str>) -> Verdict {
    Verdict::NotYet(one_line(reason.as_ref(), 300))
}

pub(crate) fn unknown(reason: impl AsRef<str>) -> Verdict {
    Verdict::Unknown(one_line(reason.as_ref(), 300))
}

/// The verdict on an entry whose lookup gave a 404. If its kind is `served_in` some version, the object may exist.
pub(crate) fn not_served(entry: &gate::Dependency, served_in: Option<&str>) -> Verdict {
    let gate::Dependency { api_version, kind, .. } = entry;
    match served_in {
        None => not_yet(format!("the cluster has no kind {kind} in {api_version}")),
        Some(served) if served == api_version => unknown(format!("the kind {kind} is being installed")),
        Some(served) => unknown(format!("the cluster serves {kind} in {served}, and not in {api_version}")),
    }
}

/// Names an entry's object in the gate's status.
pub(crate) fn label(gate::Dependency { kind, namespace, name, .. }: &gate::Dependency) -> String {
    namespace.as_ref().map_or_else(|| format!("{kind} {name}"), |namespace| format!("{kind} {namespace}/{name}"))
}

/// Whether an entry asks for a state of a RestartGate, and not only for its existence.
pub(crate) fn is_on_gate(entry: &gate::Dependency) -> bool {
    entry.api_version.starts_with("pawl.dev/")
        && entry.kind == "RestartGate"
        && (entry.when.is_some() || entry.condition.is_some())
}

/// The entries of a gate's two lists.
pub(crate) struct Dependencies {
    pub(crate) wait_for: Vec<Dependency>,
    pub(crate) skip_if: Vec<Dependency>,
}

impl Dependencies {
    /// Blocks while it compiles the expressions. The error names the field.
    pub(crate) fn compile(spec: &gate::RestartGateSpec) -> Result<Self, String> {
        let wait_for = Dependency::compile_all("waitFor", &spec.wait_for)?;
        let skip_if = Dependency::compile_all("skipIf", &spec.skip_if)?;
        // Such an entry would never hold, so the gate would open although its marker exists.
        if let Some(index) = skip_if.iter().position(Dependency::reads_hidden_fields) {
            let advice = "Pawl reads only a Secret's metadata. Test a label or an annotation in self.metadata";
            return Err(format!("skipIf[{index}].when: {advice}"));
        }
        Ok(Self { wait_for, skip_if })
    }

    /// Those of `waitFor` come first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Dependency> {
        self.wait_for.iter().chain(&self.skip_if)
    }

    /// The value of `status.skippedBy`.
    pub(crate) fn skipped_by(&self) -> String {
        one_line(&self.skip_if.iter().map(|it| label(&it.spec)).collect::<Vec<_>>().join(", "), 600)
    }
}

/// An entry of `spec.waitFor` or `spec.skipIf`, with its expression compiled.
#[derive(Clone)]
pub(crate) struct Dependency {
    pub(crate) spec: gate::Dependency,
    when: Option<Condition>,
}

impl Dependency {
    fn compile_all(field: &str, specs: &[gate::Dependency]) -> Result<Vec<Self>, String> {
        let compile = |(index, spec): (usize, &gate::Dependency)| {
            let when = spec.when.as_deref().map(Condition::compile).transpose();
            Ok(Self { spec: spec.clone(), when: when.map_err(|error| format!("{field}[{index}].when: {error}"))? })
        };
        specs.iter().enumerate().map(compile).collect()
    }

    /// Whether its expression needs more of a Secret than the metadata.
    fn reads_hidden_fields(&self) -> bool {
        let is_secret = self.spec.api_version == "v1" && self.spec.kind == "Secret";
        is_secret && self.when.as_ref().is_some_and(|it| !it.reads_only_metadata())
    }

    /// The query for its object, once discovery has found the kind.
    pub(crate) fn query(&self, resource: Resource, is_namespaced: bool) -> Result<Query, Verdict> {
        let namespace = match (&self.spec.namespace, is_namespaced) {
            (Some(namespace), true) => namespace.as_str(),
            (None, true) => return Err(Verdict::Invalid(format!("namespace: a {} needs one", resource.kind))),
            (_, false) => "",
        };
        // A gate never reads a Secret's data, so an expression cannot leak it.
        let metadata_only = resource == Resource::SECRETS || (self.when.is_none() && self.spec.condition.is_none());
        let query = Query::new(resource, namespace).named(&self.spec.name);
        Ok(Query { metadata_only, ..query.optional() })
    }

    /// Blocks while it evaluates the expression.
    pub(crate) fn evaluate(&self, mut object: Value) -> Verdict {
        if object.pointer("/metadata/deletionTimestamp").is_some() {
            return not_yet("it is being deleted");
        }
        if is_on_gate(&self.spec) && has_outdated_status(&object) {
            return unknown("its status is not yet about its current run");
        }
        let Some(when) = &self.when else {
            return self.spec.condition.as_ref().map_or(Verdict::Holds, |wanted| check_condition(&object, wanted));
        };
        // The items of a list lack these fields, and a metadata-only object has the kind PartialObjectMetadata.
        if let Some(fields) = object.as_object_mut() {
            fields.insert("apiVersion".into(), self.spec.api_version.clone().into());
            fields.insert("kind".into(), self.spec.kind.clone().into());
        }
        match Input::new(object).and_then(|input| when.holds(&input)) {
            Ok(true) => Verdict::Holds,
            Ok(false) => not_yet(format!("this is false: {}", self.spec.when.as_deref().unwrap_or_default())),
            Err(error @ pawl_expr::Error::Invalid { .. }) => {
                Verdict::Invalid(format!("when: {}", one_line(&error.to_string(), 300)))
            }
            Err(pawl_expr::Error::Missing(why)) => not_yet(format!("`when` cannot be evaluated: {why}")),
            // Such a failure says nothing of the object.
            Err(pawl_expr::Error::NoValue(why)) => unknown(format!("`when` cannot be evaluated: {why}")),
        }
    }
}

/// Whether a gate's status is from before its latest spec or retry. It may then tell of an earlier run.
fn has_outdated_status(gate: &Value) -> bool {
    let Some(status) = gate.get("status") else { return false };
    let generation = gate.pointer("/metadata/generation").and_then(Value::as_i64);
    let retry = gate.pointer("/metadata/annotations").and_then(|it| it.get(RETRY)?.as_str());
    let is_retried = status.get("phase").is_some_and(|it| it == "Failed")
        && retry.is_some_and(|it| status.get("observedRetry").and_then(Value::as_str) != Some(&one_line(it, 256)));
    is_retried || status.get("observedGeneration").and_then(Value::as_i64) < generation
}

/// Like `kubectl wait --for=condition`, it ignores case and rejects a condition from an older generation.
fn check_condition(object: &Value, wanted: &str) -> Verdict {
    let text =
        |condition: &Value, field: &str| condition.get(field).and_then(Value::as_str).unwrap_or_default().to_owned();
    let conditions = object.pointer("/status/conditions").and_then(Value::as_array);
    let Some(found) = conditions.into_iter().flatten().find(|it| text(it, "type").eq_ignore_ascii_case(wanted)) else {
        return not_yet(format!("it has no condition {wanted}"));
    };
    let observed =
        found.get("observedGeneration").or(object.pointer("/status/observedGeneration")).and_then(Value::as_i64);
    let generation = object.pointer("/metadata/generation").and_then(Value::as_i64);
    match (text(found, "status"), text(found, "reason")) {
        _ if observed.is_some() && observed < generation => not_yet("its controller has not seen its latest spec"),
        (status, _) if status.eq_ignore_ascii_case("true") => Verdict::Holds,
        (status, reason) if reason.is_empty() => not_yet(format!("its condition {wanted} is {status}")),
        (status, reason) => not_yet(format!("its condition {wanted} is {status} ({reason})")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn skip_if(kind: &str, when: &str) -> Result<Dependency, String> {
        let entry = json!({"apiVersion": "v1", "kind": kind, "name": "marker", "when": when});
        let spec = serde_json::from_value(json!({"podSelector": {}, "skipIf": [entry]})).unwrap();
        Dependencies::compile(&spec).map(|mut it| it.skip_if.remove(0))
    }

    #[test]
    fn a_kind_that_is_served_in_another_version_may_have_the_object() {
        let entry = skip_if("Marker", "true").unwrap().spec;
        assert!(matches!(not_served(&entry, None), Verdict::NotYet(_)));
        assert!(matches!(not_served(&entry, Some("v1")), Verdict::Unknown(_)));
        assert_eq!(not_served(&entry, Some("v2")), unknown("the cluster serves Marker in v2, and not in v1"));
    }

    #[test]
    fn only_a_missing_field_makes_a_failed_expression_count_as_false() {
        let evaluate = |when: &str, object| skip_if("ConfigMap", when).unwrap().evaluate(object);
        let object = json!({"none": null, "empty": [], "many": vec![1; 100]});
        for when in ["self.data.done == 'yes'", "self['data'] == 1", "self.empty[0] == 1", "self.none"] {
            let verdict = evaluate(when, object.clone());
            assert!(matches!(verdict, Verdict::NotYet(_)), "{when}: {verdict:?}");
        }
        let costly = evaluate("self.many.all(a, self.many.all(b, self.many.all(c, true)))", object);
        assert!(matches!(&costly, Verdict::Unknown(why) if why.contains("too costly")), "{costly:?}");
        let large = evaluate("true", json!({"data": "x".repeat(pawl_expr::MAX_INPUT_BYTES)}));
        assert!(matches!(large, Verdict::Unknown(_)));
    }

    #[test]
    fn skip_if_may_read_only_the_metadata_of_a_secret() {
        assert!(skip_if("Secret", "has(self.data.done)").err().unwrap().starts_with("skipIf[0].when: "));
        assert!(skip_if("Secret", "has(self.metadata.labels.done)").is_ok());
        assert!(skip_if("ConfigMap", "has(self.data.done)").is_ok());
    }

    #[test]
    fn only_the_current_run_of_another_gate_counts() {
        let when = "self.status.phase in ['Done', 'Failed']";
        let entry = json!({"apiVersion": "pawl.dev/v1alpha1", "kind": "RestartGate", "name": "first", "when": when});
        let dependency = Dependency::compile_all("", &[serde_json::from_value(entry).unwrap()]).unwrap().remove(0);
        let holds = |(generation, retry, phase): (i64, &str, &str)| {
            let metadata = json!({"generation": generation, "annotations": {RETRY: retry}});
            let status = json!({"observedGeneration": 1, "observedRetry": "a", "phase": phase});
            dependency.evaluate(json!({"metadata": metadata, "status": status})) == Verdict::Holds
        };
        let gates = [(1, "a", "Done"), (2, "a", "Done"), (1, "b", "Done"), (1, "a", "Failed"), (1, "b", "Failed")];
        assert_eq!(gates.map(holds), [true, false, true, true, false]);
    }

    #[test]
    fn a_condition_holds_only_if_it_is_true_for_the_current_spec() {
        let check = |status: Value| check_condition(&json!({"metadata": {"generation": 2}, "status": status}), "Ready");
        assert_eq!(check(json!({"conditions": [{"type": "ready", "status": "True"}]})), Verdict::Holds);
        for status in [
            json!(null),
            json!({"conditions": "Ready"}),
            json!({"conditions": [7, {"type": "Ready", "status": "Unknown"}]}),
            json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}),
            json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}),
        ] {
            assert!(matches!(check(status), Verdict::NotYet(_)));
        }
    }
}
