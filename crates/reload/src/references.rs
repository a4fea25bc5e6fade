//! Which sources a pod spec refers to, and which of their keys.

use std::collections::BTreeMap;

use pawl_runtime::resource::is_valid_name;
use serde::Deserialize;

use crate::source::{Keys, SourceId, SourceKind};

/// How a pod uses one source, over all its references to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Usage {
    pub(crate) keys: Keys,
    /// Whether the pod starts without it.
    pub(crate) optional: bool,
}

/// In the order of their ids.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct References(Box<[(SourceId, Usage)]>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    volumes: Vec<Volume>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    env: Vec<Variable>,
    env_from: Vec<Either>,
    volume_mounts: Vec<Mount>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Variable {
    value_from: Either,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Mount {
    name: String,
    sub_path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    name: String,
    secret: Option<Reference>,
    config_map: Option<Reference>,
    projected: Projected,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Projected {
    sources: Option<Vec<Either>>,
}

/// The shape that `valueFrom`, `envFrom` and projections share.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Either {
    #[serde(alias = "secretRef", alias = "secretKeyRef")]
    secret: Option<Reference>,
    #[serde(alias = "configMapRef", alias = "configMapKeyRef")]
    config_map: Option<Reference>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Reference {
    #[serde(alias = "secretName")]
    name: String,
    key: Option<String>,
    items: Vec<Item>,
    optional: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    key: String,
    path: String,
}

fn by_kind<'a>(
    secret: &'a Option<Reference>,
    config_map: &'a Option<Reference>,
) -> impl Iterator<Item = (SourceKind, &'a Reference)> {
    let both = [(SourceKind::Secret, secret), (SourceKind::ConfigMap, config_map)];
    both.into_iter().filter_map(|(kind, reference)| Some((kind, reference.as_ref()?)))
}

impl Either {
    fn references(&self) -> impl Iterator<Item = (SourceKind, &Reference)> {
        by_kind(&self.secret, &self.config_map)
    }
}

impl Volume {
    fn references(&self) -> impl Iterator<Item = (SourceKind, &Reference)> {
        let projected = self.projected.sources.iter().flatten().flat_map(Either::references);
        by_kind(&self.secret, &self.config_map).chain(projected)
    }
}

/// The parts of a path within a volume. `..data` is the kubelet's link to the volume's own content.
fn parts(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !matches!(*part, "" | "." | "..data")).collect()
}

impl Reference {
    /// The keys that a container sees when it mounts `sub_path` of the volume.
    fn keys_at(&self, sub_path: &str) -> Keys {
        let sub_path = parts(sub_path);
        if self.items.is_empty() {
            return sub_path.first().map_or(Keys::ALL, |key| Keys::only([(*key).to_owned()]));
        }
        Keys::only(self.items.iter().filter(|item| parts(&item.path).starts_with(&sub_path)).map(|it| it.key.clone()))
    }
}

impl References {
    pub(crate) fn parse(pod_spec: &str) -> serde_json::Result<Self> {
        let spec: PodSpec = serde_json::from_str(pod_spec)?;
        let mut found: BTreeMap<SourceId, Usage> = BTreeMap::new();
        let mut add = |kind, reference: &Reference, keys: Keys| {
            // Kubernetes does not check the names in volumes; nothing can exist under a bad one.
            if is_valid_name(&reference.name) {
                let unused = || Usage { keys: Keys::only([]), optional: true };
                let usage = found.entry(SourceId::new(kind, &reference.name)).or_insert_with(unused);
                usage.keys = std::mem::take(&mut usage.keys).union(keys);
                usage.optional &= reference.optional;
            }
        };
        for container in spec.containers.iter().chain(&spec.init_containers) {
            let variables = container.env.iter().map(|variable| &variable.value_from).chain(&container.env_from);
            for (kind, reference) in variables.flat_map(Either::references) {
                add(kind, reference, reference.key.clone().map_or(Keys::ALL, |key| Keys::only([key])));
            }
            for mount in &container.volume_mounts {
                let volume = spec.volumes.iter().find(|volume| volume.name == mount.name);
                for (kind, reference) in volume.into_iter().flat_map(Volume::references) {
                    add(kind, reference, reference.keys_at(&mount.sub_path));
                }
            }
        }
        Ok(Self(found.into_iter().collect()))
    }

    pub(crate) fn get(&self, id: &SourceId) -> Option<&Usage> {
        let index = self.0.binary_search_by(|(it, _)| it.cmp(id)).ok()?;
        self.0.get(index).map(|(_, usage)| usage)
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = &SourceId> {
        self.0.iter().map(|(id, _)| id)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn keys_of_s(volume: Value, mounts: &[&str]) -> Option<Value> {
        let mounts: Vec<Value> = mounts.iter().map(|path| json!({"name": "v", "subPath": path})).collect();
        let spec = json!({"containers": [{"volumeMounts": mounts}], "volumes": [{"name": "v", "secret": volume}]});
        let references = References::parse(&spec.to_string()).unwrap();
        references.get(&SourceId::new(SourceKind::Secret, "s")).map(|usage| json!(usage.keys))
    }

    #[test]
    fn a_mount_uses_the_keys_that_it_shows() {
        let whole = || json!({"secretName": "s"});
        let items = || json!({"secretName": "s", "items": [{"key": "a", "path": "x/1"}, {"key": "b", "path": "xy"}]});
        assert_eq!(keys_of_s(whole(), &[]), None, "an unmounted volume does not count");
        assert_eq!(keys_of_s(whole(), &[""]), Some(Value::Null));
        assert_eq!(keys_of_s(whole(), &["..data"]), Some(Value::Null));
        assert_eq!(keys_of_s(whole(), &["b", "./a"]), Some(json!(["a", "b"])));
        assert_eq!(keys_of_s(whole(), &["a", ""]), Some(Value::Null));
        assert_eq!(keys_of_s(items(), &[""]), Some(json!(["a", "b"])));
        assert_eq!(keys_of_s(items(), &["x"]), Some(json!(["a"])));
    }

    #[test]
    fn one_required_reference_makes_a_source_required() {
        let variable =
            |key, optional| json!({"valueFrom": {"secretKeyRef": {"name": "s", "key": key, "optional": optional}}});
        let spec = json!({"containers": [{"env": [variable("a", true)]}], "initContainers": [{"env": [variable("b", false)]}]});
        let references = References::parse(&spec.to_string()).unwrap();
        let expected = Usage { keys: Keys::only(["a".into(), "b".into()]), optional: false };
        assert_eq!(references.get(&SourceId::new(SourceKind::Secret, "s")), Some(&expected));
    }

    #[test]
    fn an_impossible_name_is_no_reference() {
        let spec = json!({"containers": [{"envFrom": [{"secretRef": {"name": "../x"}}, {"configMapRef": {}}]}]});
        assert_eq!(References::parse(&spec.to_string()).unwrap(), References::default());
    }
}
