//! The MutatingAdmissionPolicy that points a new pod's references to ConfigMaps at their pinned copies.

use serde_json::{Value, json};

use super::versions::{FORMAT, MAX_PREFIX, VERSION_LENGTH};
use super::{BINDING_KIND, POLICY_KIND, POLICY_NAME};
use crate::annotations::{PINNED, VERSIONS, labels::PIN};

/// The kubelet sets this on the pod that stands for a static pod. Such a pod must stay as the kubelet made it.
const MIRROR: &str = "kubernetes.io/config.mirror";
const MAX_NAME: usize = 253;

/// The policy and its binding, in one of [`super::API_VERSIONS`].
pub fn admission_policy(api_version: &str) -> [Value; 2] {
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let policy = json!({
        // A pod must start even if the policy fails. It then lacks `pawl.dev/pinned`, and Pawl reports that.
        "failurePolicy": "Ignore",
        // A webhook may add a sidecar after the first pass.
        "reinvocationPolicy": "IfNeeded",
        // The API server converts a pod before it evaluates any CEL, so only a label spares the other pods that cost.
        "matchConstraints": {"resourceRules": [pods], "objectSelector": {"matchLabels": {PIN: "true"}}},
        "variables": variables().map(|(name, expression)| json!({"name": name, "expression": expression})),
        // One mutation makes all edits, so a failure cannot leave a pod half pinned. A match condition would cost a
        // second conversion of the pod.
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": format!("{} ? {} : []", is_pinned(), patch())}}],
    });
    [(POLICY_KIND, policy), (BINDING_KIND, json!({"policyName": POLICY_NAME}))].map(
        |(kind, spec)| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": POLICY_NAME}, "spec": spec}),
    )
}

fn annotation() -> String {
    format!("object.metadata.annotations['{VERSIONS}']")
}

fn entries() -> String {
    format!("{}.split(';')[2].split(',')", annotation())
}

/// Accepts what [`super::Versions::parse`] accepts.
fn is_pinned() -> String {
    let label = "[a-z0-9]([a-z0-9-]*[a-z0-9])?";
    let entry = format!("{label}([.]{label})*=[0-9a-f]{{{VERSION_LENGTH}}}");
    [
        format!("object.metadata.?annotations[?'{VERSIONS}'].hasValue()"),
        format!("!('{MIRROR}' in object.metadata.annotations)"),
        format!("{}.startsWith('{FORMAT};' + request.namespace + ';')", annotation()),
        format!("{}.matches('^[^;]*;[^;]*;{entry}(,{entry})*$')", annotation()),
        format!("{}.all(entry, entry.indexOf('=') <= {MAX_NAME})", entries()),
    ]
    .join(" && ")
}

/// The last one, `copies`, has the name of each pinned ConfigMap's copy.
fn variables() -> [(&'static str, String); 4] {
    let copy = format!("(size(entry[0]) > {MAX_PREFIX} ? '' : entry[0] + '-') + 'pawl-' + entry[1]");
    // A repeated key is an error in CEL, so only the last entry of a name is taken, as in `Versions::parse`.
    let is_last = "variables.names.lastIndexOf(name) == i";
    // A second pass must not take a copy for a ConfigMap to pin.
    let is_no_copy = "!(name in variables.targets)";
    let pair = "{name: variables.targets[i]}";
    [
        ("entries", format!("{}.map(entry, entry.split('='))", entries())),
        ("names", "variables.entries.map(entry, entry[0])".into()),
        ("targets", format!("variables.entries.map(entry, {copy})")),
        ("copies", format!("variables.names.transformMapEntry(i, name, {is_last} && {is_no_copy}, {pair})")),
    ]
}

/// Kubernetes's CEL cannot flatten nested lists. So the edits are gathered as the text `PATH=VALUE,PATH=VALUE`.
fn patch() -> String {
    let mut edits = vec![edits_in("volumes", "configMap"), nested("volumes", "projected.sources", "configMap")];
    for containers in ["initContainers", "containers"] {
        edits.push(nested(containers, "envFrom", "configMapRef"));
        edits.push(nested(containers, "env", "valueFrom.configMapKeyRef"));
    }
    edits.push(format!("'/metadata/annotations/{}=true'", PINNED.replace('/', "~1")));
    let operation = "JSONPatch{op: 'add', path: edit.split('=')[0], value: edit.split('=')[1]}";
    format!("({}).split(',').map(edit, {operation})", edits.join(" + "))
}

/// The edits of the `reference` in each item of a list of the pod's spec.
fn edits_in(list: &str, reference: &str) -> String {
    edits(&format!("object.spec.?{list}.orValue([])"), &format!("'/spec/{list}/'"), reference)
}

/// Like [`edits_in`], for the list `inner` in each item of the list `outer`.
fn nested(outer: &str, inner: &str, reference: &str) -> String {
    let path = format!("'/spec/{outer}/' + string(i) + '/{}/'", inner.replace('.', "/"));
    let edits = edits(&format!("outer.{inner}"), &path, reference);
    // The sources of an empty projected volume are null, and not absent.
    let has_list = format!("outer.?{inner}.orValue(null) != null");
    format!("object.spec.?{outer}.orValue([]).transformList(i, outer, {has_list}, {edits}).join()")
}

/// `list` is the expression for a list, and `path` is the one for its JSON pointer.
fn edits(list: &str, path: &str, reference: &str) -> String {
    let is_pinned = format!("item.?{reference}.name.orValue('') in variables.copies");
    let field = reference.replace('.', "/");
    let edit = format!("{path} + string(j) + '/{field}/name=' + variables.copies[item.{reference}.name] + ','");
    format!("{list}.transformList(j, item, {is_pinned}, {edit}).join()")
}
