//! Indexes pods by workload. It goes by controller references and uids, because names are reused.

use std::collections::{BTreeMap, HashMap, HashSet};

use pawl_api::annotations::{PINNED, STAMP, VERSIONS};
use pawl_core::{EventOrigin, Meta, Query, Resource, ShortHash, WatchEvent, WriteTime};

use super::template::label_hashes;
use super::workload::Workload;
use crate::kinds::{Kind, PodOwner, Tracking};

/// The uid, namespace and controller of an object.
#[derive(Clone, Copy, Debug)]
struct Ownership {
    uid: ShortHash,
    namespace: ShortHash,
    owner: Option<ShortHash>,
}

impl Ownership {
    fn of(meta: &Meta) -> Self {
        let owner = meta.controller().map(|owner| ShortHash::of(&owner.uid));
        Self { uid: ShortHash::of(&meta.uid), namespace: ShortHash::of(&meta.namespace), owner }
    }
}

/// A pod that has not finished, reduced to the fields that tell an old pod from a new one.
#[derive(Clone, Debug)]
pub struct Pod {
    ownership: Ownership,
    /// When it was created.
    pub created: WriteTime,
    /// When it was last written. A container's restart counts as a write.
    pub written: WriteTime,
    /// Whether it is being deleted.
    pub terminating: bool,
    /// Whether its template has named versions of ConfigMaps.
    pub has_versions: bool,
    /// Whether the admission policy has not applied those versions.
    pub lacks_pins: bool,
    pub(crate) stamp: Option<ShortHash>,
    revision: Option<ShortHash>,
    template_generation: Option<ShortHash>,
    /// Hashes of its labels. They are kept only if some kind has several templates.
    labels: Box<[ShortHash]>,
}

impl Pod {
    /// The watch that feeds the index. It leaves out finished pods, which no longer use any data.
    pub fn query(namespace: &str) -> Query {
        Query::new(Resource::PODS, namespace).metadata().with_fields("status.phase!=Failed,status.phase!=Succeeded")
    }

    /// Reads a pod's metadata.
    pub fn of(meta: &Meta) -> Self {
        let label = |key: &str| meta.labels.get(key).map(|value| ShortHash::of(value));
        let second = meta.creation_timestamp.map_or(0, |time| time.as_second());
        Self {
            ownership: Ownership::of(meta),
            created: WriteTime { second, version: meta.version() },
            written: WriteTime { second: meta.written().map_or(0, |time| time.as_second()), version: meta.version() },
            terminating: meta.deletion_timestamp.is_some(),
            has_versions: meta.annotation(VERSIONS).is_some(),
            lacks_pins: meta.annotation(VERSIONS).is_some() && meta.annotation(PINNED).is_none(),
            stamp: meta.annotation(STAMP).map(ShortHash::of),
            revision: label("controller-revision-hash"),
            template_generation: label("pod-template-generation"),
            labels: if Kind::all().any(|it| !it.spec().other_templates.is_empty()) {
                label_hashes(meta)
            } else {
                Box::default()
            },
        }
    }

    pub(crate) fn has_labels(&self, labels: &[ShortHash]) -> bool {
        labels.iter().all(|label| self.labels.contains(label))
    }

    /// Whether it has this stamp. An empty one stands for none.
    pub fn has_stamp(&self, stamp: &str) -> bool {
        self.stamp == (!stamp.is_empty()).then(|| ShortHash::of(stamp))
    }

    /// Its uid.
    pub fn uid(&self) -> ShortHash {
        self.ownership.uid
    }

    /// A hash of its namespace.
    pub fn namespace(&self) -> ShortHash {
        self.ownership.namespace
    }
}

/// A ReplicaSet, reduced to the link between a Deployment and its pods.
#[derive(Clone, Debug)]
pub struct ReplicaSet {
    ownership: Ownership,
    revision: Option<ShortHash>,
    /// Whether its Deployment has gone back to it.
    is_reused: bool,
}

impl ReplicaSet {
    /// The watch that feeds the index.
    pub fn query(namespace: &str) -> Query {
        Query::new(Resource::REPLICA_SETS, namespace).metadata()
    }

    /// A hash of its namespace.
    pub fn namespace(&self) -> ShortHash {
        self.ownership.namespace
    }

    /// The revision that a ReplicaSet's owner has given it.
    pub fn revision(meta: &Meta) -> Option<&str> {
        Kind::all().find_map(|kind| match kind.spec().tracking {
            Tracking::ReplicaSetRevision(key) => meta.annotation(key),
            _ => None,
        })
    }

    /// Reads a ReplicaSet's metadata.
    pub fn of(meta: &Meta) -> Self {
        Self {
            ownership: Ownership::of(meta),
            revision: Self::revision(meta).map(ShortHash::of),
            is_reused: meta.annotation("deployment.kubernetes.io/revision-history").is_some(),
        }
    }
}

/// Any other object that can stand between a declared kind and its pods.
#[derive(Clone, Debug)]
pub struct Intermediate(Ownership);

impl Intermediate {
    /// The watch that feeds the index, for one of [`Kind::intermediates`].
    pub fn query(kind: Kind, namespace: &str) -> Query {
        Query { optional: kind.spec().is_custom, ..Query::new(kind.resource(), namespace).metadata() }
    }

    /// Reads its metadata.
    pub fn of(meta: &Meta) -> Self {
        Self(Ownership::of(meta))
    }
}

/// Objects of one kind, by owner.
#[derive(Clone)]
struct Children<T> {
    /// The values are boxed, because a third of the room in a B-tree is unused.
    by_owner: BTreeMap<(ShortHash, ShortHash), Box<T>>,
    owners: HashMap<ShortHash, ShortHash>,
    ownership: fn(&T) -> Ownership,
    /// The scopes whose last list is complete.
    listed: HashSet<String>,
}

impl<T> Children<T> {
    fn new(ownership: fn(&T) -> Ownership) -> Self {
        Self { by_owner: BTreeMap::new(), owners: HashMap::new(), ownership, listed: HashSet::new() }
    }

    fn covers(&self, namespace: &str) -> bool {
        self.listed.contains("") || self.listed.contains(namespace)
    }

    fn get(&self, uid: ShortHash) -> Option<&T> {
        self.by_owner.get(&(*self.owners.get(&uid)?, uid)).map(Box::as_ref)
    }

    fn of(&self, owner: ShortHash) -> impl Iterator<Item = &T> {
        self.by_owner
            .range((owner, ShortHash::default())..)
            .take_while(move |((it, _), _)| *it == owner)
            .map(|(_, it)| it.as_ref())
    }

    fn remove(&mut self, uid: ShortHash) -> Option<ShortHash> {
        let owner = self.owners.remove(&uid)?;
        self.by_owner.remove(&(owner, uid));
        Some(owner)
    }

    /// Returns the owners whose children changed.
    fn apply(&mut self, scope: &str, event: WatchEvent<T>) -> Vec<ShortHash> {
        match event {
            WatchEvent::Seen(child, origin) => {
                if matches!(origin, EventOrigin::List { .. }) {
                    self.listed.retain(|listed| !scope.is_empty() && listed != scope);
                }
                let Ownership { uid, owner, .. } = (self.ownership)(&child);
                let former = self.remove(uid).filter(|former| Some(*former) != owner);
                if let Some(owner) = owner {
                    self.owners.insert(uid, owner);
                    self.by_owner.insert((owner, uid), child.into());
                }
                former.into_iter().chain(owner).collect()
            }
            WatchEvent::Deleted(child) => self.remove((self.ownership)(&child).uid).into_iter().collect(),
            WatchEvent::Listed(present) => {
                self.listed.insert(scope.to_owned());
                self.remove_absent(scope, &present)
            }
            WatchEvent::Failed(_) | WatchEvent::Resumed => Vec::new(),
        }
    }

    fn remove_absent(&mut self, scope: &str, present: &HashSet<ShortHash>) -> Vec<ShortHash> {
        let namespace = (!scope.is_empty()).then(|| ShortHash::of(scope));
        let in_scope = self
            .by_owner
            .values()
            .map(Box::as_ref)
            .map(self.ownership)
            .filter(|it| namespace.is_none_or(|ns| ns == it.namespace));
        let gone: Vec<ShortHash> = in_scope.map(|it| it.uid).filter(|uid| !present.contains(uid)).collect();
        gone.into_iter().filter_map(|uid| self.remove(uid)).collect()
    }
}

/// The pods of every workload.
#[derive(Clone)]
pub struct PodIndex {
    pods: Children<Pod>,
    replica_sets: Children<ReplicaSet>,
    intermediates: BTreeMap<Kind, Children<Intermediate>>,
    /// Deleted objects of any kind that still have children.
    deleted: Children<Intermediate>,
}

impl Default for PodIndex {
    fn default() -> Self {
        Self {
            pods: Children::new(|pod| pod.ownership),
            replica_sets: Children::new(|set| set.ownership),
            intermediates: BTreeMap::new(),
            deleted: Children::new(|it| it.0),
        }
    }
}

impl PodIndex {
    /// Applies an event from the pod watch of namespace `scope`. Returns the uids of the workloads that it touches.
    pub fn apply_pod(&mut self, scope: &str, mut event: WatchEvent<Pod>) -> Vec<ShortHash> {
        if let WatchEvent::Seen(pod, EventOrigin::List { .. } | EventOrigin::Update) = &mut event {
            // Only a pod's first version tells when it was created.
            pod.created.version = self.pods.get(pod.uid()).and_then(|known| known.created.version);
        }
        if let WatchEvent::Deleted(pod) = &event {
            self.keep_link(pod.ownership);
        }
        let owners = self.pods.apply(scope, event).into_iter();
        self.with_ancestors(
            owners.map(|owner| self.replica_sets.owners.get(&owner).copied().unwrap_or(owner)).collect(),
        )
    }

    /// [`Self::apply_pod`], for the ReplicaSet watch.
    pub fn apply_replica_set(&mut self, scope: &str, event: WatchEvent<ReplicaSet>) -> Vec<ShortHash> {
        if let WatchEvent::Deleted(set) = &event {
            self.keep_link(set.ownership);
        }
        let owners = self.replica_sets.apply(scope, event);
        self.with_ancestors(owners)
    }

    /// [`Self::apply_pod`], for the watch of one of [`Kind::intermediates`].
    pub fn apply_intermediate(&mut self, kind: Kind, scope: &str, event: WatchEvent<Intermediate>) -> Vec<ShortHash> {
        if let WatchEvent::Deleted(Intermediate(ownership)) = &event {
            self.keep_link(*ownership);
        }
        let owners = self.intermediates.entry(kind).or_insert_with(|| Children::new(|it| it.0)).apply(scope, event);
        self.with_ancestors(owners)
    }

    /// An object can go before its children do, and is their only link to a declared kind's object.
    fn keep_link(&mut self, ownership: Ownership) {
        if !self.intermediates.is_empty() {
            self.deleted.apply("", WatchEvent::Seen(Intermediate(ownership), EventOrigin::Update));
        }
    }

    fn children(&self, uid: ShortHash) -> impl Iterator<Item = ShortHash> {
        let others =
            self.intermediates.values().chain([&self.deleted]).flat_map(move |it| it.of(uid)).map(|it| it.0.uid);
        others.chain(self.replica_sets.of(uid).map(|it| it.ownership.uid)).chain(self.pods.of(uid).map(Pod::uid))
    }

    /// Adds the owners of `uids` at any height, and then drops the kept links that lead to nothing.
    fn with_ancestors(&mut self, uids: Vec<ShortHash>) -> Vec<ShortHash> {
        if self.intermediates.is_empty() {
            return uids;
        }
        let links = || self.intermediates.values().chain([&self.deleted]).map(|it| &it.owners);
        let maps = || links().chain([&self.replica_sets.owners, &self.pods.owners]);
        let all = reachable(uids, |uid| maps().filter_map(move |owners| owners.get(&uid).copied()));
        while let Some(uid) = self.deleted.owners.keys().copied().find(|uid| self.children(*uid).next().is_none()) {
            self.deleted.remove(uid);
        }
        all
    }

    /// The uids of all that descends from an object of a declared kind, at any depth, without that object's own.
    /// A pod is left out unless it owns pods itself.
    fn descendants(&self, workload: &Workload) -> Vec<ShortHash> {
        if workload.declared.is_none() {
            return Vec::new();
        }
        let all = reachable(vec![workload.owner_uid()], |uid| self.children(uid)).into_iter().skip(1);
        all.filter(|uid| self.pods.get(*uid).is_none() || self.pods.of(*uid).next().is_some()).collect()
    }

    /// Whether the pods of `workload` have been listed. False during a list, or if Pawl may not watch pods.
    pub fn knows(&self, workload: &Workload) -> bool {
        let namespace = &workload.id.namespace;
        let is_listed = |kind| self.intermediates.get(&kind).is_some_and(|it| it.covers(namespace));
        self.pods.covers(namespace)
            && match workload.id.kind.spec().pods {
                PodOwner::Direct | PodOwner::ViaJob => true,
                PodOwner::ViaReplicaSet => self.replica_sets.covers(namespace),
                PodOwner::Descendant => self.replica_sets.covers(namespace) && Kind::intermediates().all(is_listed),
            }
    }

    /// All pods of `workload`, terminating ones included.
    pub fn of(&self, workload: &Workload) -> impl Iterator<Item = &Pod> {
        self.pods.of(workload.owner_uid()).chain(self.owners_below(workload).flat_map(|uid| self.pods.of(uid)))
    }

    fn owners_below(&self, workload: &Workload) -> impl Iterator<Item = ShortHash> {
        let sets = workload.declared.is_none().then(|| self.replica_sets.of(workload.owner_uid()));
        sets.into_iter().flatten().map(|set| set.ownership.uid).chain(self.descendants(workload))
    }

    /// The uids of its pods' controllers, if the pods have been listed.
    pub fn owners(&self, workload: &Workload) -> Option<Vec<ShortHash>> {
        self.knows(workload).then(|| self.owners_seen(workload))
    }

    /// [`Self::owners`], as far as the index has seen them.
    pub fn owners_seen(&self, workload: &Workload) -> Vec<ShortHash> {
        self.owners_below(workload).chain([workload.owner_uid()]).collect()
    }

    /// Whether [`Self::owners`] may lack the owner of the newest pods, because a controller or a watch lags behind.
    pub fn may_lack_owner(&self, workload: &Workload) -> bool {
        let has_replica_set = matches!(workload.id.kind.spec().tracking, Tracking::ReplicaSetRevision(_))
            && workload.revision.is_some()
            && workload.updated > 0;
        let is_cached = || self.replica_sets.of(workload.owner_uid()).any(|set| set.revision == workload.revision);
        !workload.observed || (has_replica_set && self.knows(workload) && !is_cached())
    }

    /// Whether a Deployment has ever gone back to an earlier template.
    pub fn was_rolled_back(&self, workload: &Workload) -> bool {
        self.replica_sets.of(workload.owner_uid()).any(|set| set.is_reused)
    }

    /// The pods that a rollout of the current template keeps. Empty until that is known. For a declared kind, Pawl
    /// must assume that all stay.
    pub fn staying(&self, workload: &Workload) -> Vec<&Pod> {
        let (uid, revision) = (workload.owner_uid(), workload.revision);
        if !workload.observed || (revision.is_none() && workload.declared.is_none()) || !self.knows(workload) {
            return Vec::new();
        }
        let own = || self.pods.of(uid);
        let mut pods: Vec<&Pod> = match workload.id.kind.spec().tracking {
            Tracking::Phase { .. } | Tracking::PodAge => self.of(workload).collect(),
            Tracking::ReplicaSetRevision(_) => {
                let current = self.replica_sets.of(uid).filter(|set| set.revision == revision);
                current.flat_map(|set| self.pods.of(set.ownership.uid)).collect()
            }
            Tracking::UpdateRevision => own().filter(|pod| pod.revision == revision).collect(),
            Tracking::TemplateGeneration(_) => {
                // After a rollback, pods of an earlier generation have the current hash too, and stay.
                let hash = own().find(|pod| pod.template_generation == revision).and_then(|pod| pod.revision);
                own().filter(|pod| hash.is_some() && pod.revision == hash).collect()
            }
        };
        pods.retain(|pod| !pod.terminating);
        pods
    }
}

/// `found`, and all that `next` leads to from there. Owner references can form a cycle.
pub fn reachable<I: Iterator<Item = ShortHash>>(
    mut found: Vec<ShortHash>,
    next: impl Fn(ShortHash) -> I,
) -> Vec<ShortHash> {
    let (mut seen, mut position): (HashSet<ShortHash>, _) = (found.iter().copied().collect(), 0);
    while let Some(uid) = found.get(position).copied() {
        found.extend(next(uid).filter(|it| seen.insert(*it)));
        position += 1;
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kinds::Kind;

    #[test]
    fn a_pod_still_descends_from_a_declared_kind_after_its_owner_has_gone() {
        let entry = json!([{"apiVersion": "example.com/v1", "kind": "Widget", "templates": ["spec.template"]}]);
        let kind = crate::DeclaredKind::parse_list(entry).unwrap()[0].register().unwrap();
        let meta = |uid: &str, owner: &str| {
            let owner = json!({"apiVersion": "v1", "kind": "Any", "name": owner, "uid": owner, "controller": true});
            Meta::of(&json!({"metadata": {"uid": uid, "ownerReferences": [owner]}}).to_string()).unwrap()
        };
        let (widget, mut index) = (Workload::parse(kind, &meta("widget", ""), "{}").unwrap().0, PodIndex::default());
        let (leader, worker) = (Pod::of(&meta("leader", "widget")), Pod::of(&meta("worker", "set")));
        let set = Intermediate::of(&meta("set", "leader"));
        index.apply_intermediate(Kind::STATEFUL_SET, "", WatchEvent::Seen(set.clone(), EventOrigin::Creation));
        for pod in [&leader, &worker] {
            index.apply_pod("", WatchEvent::Seen(pod.clone(), EventOrigin::Creation));
        }
        index.apply_pod("", WatchEvent::Deleted(leader));
        index.apply_intermediate(Kind::STATEFUL_SET, "", WatchEvent::Deleted(set));
        assert_eq!(Vec::from_iter(index.of(&widget).map(Pod::uid)), [worker.uid()]);
        assert!(index.apply_pod("", WatchEvent::Deleted(worker)).contains(&widget.owner_uid()));
        assert!(index.deleted.owners.is_empty());
    }

    #[test]
    fn an_owner_may_be_missing_until_the_current_replica_set_is_cached() {
        let annotations = |revision: &str| json!({"deployment.kubernetes.io/revision": revision});
        let deployment = json!({
            "metadata": {"uid": "web", "generation": 1, "annotations": annotations("2")},
            "spec": {"template": {"metadata": {}, "spec": {}}},
            "status": {"observedGeneration": 1, "updatedReplicas": 1},
        })
        .to_string();
        let (workload, _) = Workload::parse(Kind::DEPLOYMENT, &Meta::of(&deployment).unwrap(), &deployment).unwrap();
        let mut index = PodIndex::default();
        index.apply_pod("", WatchEvent::Listed(Default::default()));
        index.apply_replica_set("", WatchEvent::Listed(Default::default()));
        let lacks_owner = ["1", "2"].map(|revision| {
            let owners = json!([{"uid": "web", "controller": true}]);
            let metadata = json!({"uid": revision, "annotations": annotations(revision), "ownerReferences": owners});
            let set = ReplicaSet::of(&Meta::of(&json!({"metadata": metadata}).to_string()).unwrap());
            index.apply_replica_set("", WatchEvent::Seen(set, EventOrigin::Creation));
            index.may_lack_owner(&workload)
        });
        assert_eq!(lacks_owner, [true, false]);
    }
}
