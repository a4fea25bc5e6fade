//! The index of all sources. It holds the metadata of each, and the hashed data of those that a workload follows.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use pawl_core::{Backoff, Error, ShortHash};

use crate::model::{Content, SourceId, SourceKind, SourceMeta, SourceRef};

/// How long a reconcile waits for a read that fails. Going on without it can cost a second restart.
const TIMEOUT: Duration = Duration::from_millis(1500);

/// Numbers the reads, so that Pawl can tell whether a read started after some other event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ReadSequence(u64);

/// What the cache knows of one source's data.
pub(crate) enum View<'a> {
    /// It has to be read first.
    Unread,
    /// It cannot be watched or read now.
    Unavailable,
    Read(&'a Reading),
}

#[derive(Clone)]
pub(crate) struct Reading {
    /// `None` if the source does not exist.
    pub(crate) content: Option<Content>,
    pub(crate) started: ReadSequence,
    /// Whether the watch has reported another version since.
    pub(crate) outdated: bool,
}

#[derive(Clone, Default)]
struct Slot {
    source_meta: Option<SourceMeta>,
    followed: Option<Box<Followed>>,
}

#[derive(Clone, Default)]
struct Followed {
    reading: Option<Reading>,
    /// The version in the first watch event since that reading. `Some(None)` if a list or a deletion came first.
    next_version: Option<Option<ShortHash>>,
    read: Read,
    backoff: Backoff,
    failing_since: Option<Instant>,
    /// Whether its reads keep failing, or have been refused.
    is_unavailable: bool,
}

#[derive(Clone, Default)]
enum Read {
    #[default]
    Idle,
    Queued,
    Running {
        started: ReadSequence,
        changed_meanwhile: bool,
        /// Whether the data may have changed although the resource version has not.
        touched_meanwhile: bool,
    },
    /// The read failed, and will be retried.
    AwaitingRetry,
}

#[derive(Clone, Default)]
pub(crate) struct SourceIndex {
    namespaces: HashMap<Arc<str>, BTreeMap<SourceId, Slot>>,
    /// The watches that have listed, by scope: a namespace, or "" for all.
    listed: Vec<(Arc<str>, SourceKind)>,
    queue: VecDeque<SourceRef>,
    retries: Vec<(Instant, SourceRef)>,
    sequence: ReadSequence,
    /// Whether it holds only what was inserted, so that nothing is known of any other source.
    is_partial: bool,
}

fn version(source_meta: Option<&SourceMeta>) -> Option<ShortHash> {
    source_meta.map(|source_meta| source_meta.version)
}

impl SourceIndex {
    /// An index of one source, for a caller who may read no other.
    pub(crate) fn of_one(source_ref: &SourceRef, content: Content) -> Self {
        let listed = vec![(source_ref.0.clone(), source_ref.1.kind)];
        let mut index = Self { listed, is_partial: true, ..Self::default() };
        index.insert(source_ref, content);
        index
    }

    /// Stores content that was not read through the queue.
    pub(crate) fn insert(&mut self, source_ref: &SourceRef, content: Content) {
        self.sequence.0 += 1;
        let source_meta = Some(content.source_meta);
        let reading = Some(Reading { content: Some(content), started: self.sequence, outdated: false });
        let followed = Some(Followed { reading, ..Followed::default() }.into());
        *self.slot_mut(source_ref) = Slot { source_meta, followed };
    }

    pub(crate) fn sequence(&self) -> ReadSequence {
        self.sequence
    }

    fn slot(&self, namespace: &str, id: &SourceId) -> Option<&Slot> {
        self.namespaces.get(namespace)?.get(id)
    }

    fn slot_mut(&mut self, (namespace, id): &SourceRef) -> &mut Slot {
        self.namespaces.entry(namespace.clone()).or_default().entry(id.clone()).or_default()
    }

    fn followed_mut(&mut self, (namespace, id): &SourceRef) -> Option<&mut Followed> {
        self.namespaces.get_mut(namespace)?.get_mut(id)?.followed.as_deref_mut()
    }

    pub(crate) fn source_meta(&self, namespace: &str, id: &SourceId) -> Option<&SourceMeta> {
        self.slot(namespace, id)?.source_meta.as_ref()
    }

    pub(crate) fn listed_in(&self, namespace: &str) -> impl Iterator<Item = &SourceId> {
        let slots = self.namespaces.get(namespace).into_iter().flatten();
        slots.filter(|(_, slot)| slot.source_meta.is_some()).map(|(id, _)| id)
    }

    /// The names of the copies of pinned ConfigMaps in a namespace.
    pub(crate) fn copies_in(&self, namespace: &str) -> impl Iterator<Item = String> {
        let slots = self.namespaces.get(namespace).into_iter().flatten();
        let copies = slots
            .filter(|(id, slot)| id.kind == SourceKind::ConfigMap && slot.source_meta.is_some_and(|it| it.is_copy));
        copies.map(|(id, _)| id.name.to_string())
    }

    /// The namespaces of a scope that have such copies.
    pub(crate) fn namespaces_with_copies(&self, scope: &str) -> Vec<Arc<str>> {
        let namespaces = self.namespaces.keys().filter(|it| scope.is_empty() || ***it == *scope);
        namespaces.filter(|it| self.copies_in(it).next().is_some()).cloned().collect()
    }

    /// The namespace with this hash, if it has any source.
    pub(crate) fn namespace(&self, hash: ShortHash) -> Option<&Arc<str>> {
        self.namespaces.keys().find(|it| ShortHash::of(it) == hash)
    }

    fn is_watched(&self, namespace: &str, kind: SourceKind) -> bool {
        self.listed.iter().any(|(scope, it)| *it == kind && (scope.is_empty() || **scope == *namespace))
    }

    pub(crate) fn view(&self, namespace: &str, id: &SourceId) -> View<'_> {
        match self.slot(namespace, id).and_then(|slot| slot.followed.as_deref()) {
            _ if !self.is_watched(namespace, id.kind) => View::Unavailable,
            Some(followed) if followed.is_unavailable => View::Unavailable,
            Some(Followed { reading: Some(reading), failing_since: None, .. }) => View::Read(reading),
            _ if self.is_partial => View::Unavailable,
            _ => View::Unread,
        }
    }

    /// The data of a source that exists and has been read.
    pub(crate) fn content(&self, namespace: &str, id: &SourceId) -> Option<&Content> {
        if let View::Read(reading) = self.view(namespace, id) { reading.content.as_ref() } else { None }
    }

    /// Stores the metadata from a watch event; `None` is a deletion. Returns whether anything has changed.
    /// `is_next` is set if no write can have been missed before this one.
    pub(crate) fn observe(&mut self, source_ref: &SourceRef, source_meta: Option<SourceMeta>, is_next: bool) -> bool {
        let slot = self.slot_mut(source_ref);
        let is_new = source_meta.is_none() || slot.source_meta != source_meta;
        let flags = |source_meta: SourceMeta| (source_meta.ignored, source_meta.matched);
        let flags_differ = source_meta.is_some() && slot.source_meta.map(flags) != source_meta.map(flags);
        slot.source_meta = source_meta;
        if let Some(followed) = slot.followed.as_mut().filter(|_| is_new) {
            // Nothing reads an ignored source again, so its last reading may be old and must not be adopted.
            followed.reading.take_if(|_| flags_differ);
            if let Some(reading) = &mut followed.reading {
                reading.outdated =
                    version(reading.content.as_ref().map(|it| &it.source_meta)) != version(source_meta.as_ref());
                let next = followed.next_version.or(Some(version(source_meta.as_ref()).filter(|_| is_next)));
                followed.next_version = next.filter(|_| reading.outdated);
            }
            if let Read::Running { changed_meanwhile, .. } = &mut followed.read {
                *changed_meanwhile = true;
            }
        }
        is_new
    }

    /// Notes that a SecretProviderClass has rotated, which does not change its resource version.
    pub(crate) fn mark_dirty(&mut self, source_ref: &SourceRef) {
        let Some(followed) = self.followed_mut(source_ref) else { return };
        followed.reading.iter_mut().for_each(|reading| reading.outdated = true);
        if let Read::Running { touched_meanwhile, .. } = &mut followed.read {
            *touched_meanwhile = true;
        }
    }

    /// Ends a list, and returns the known sources that were not in it.
    pub(crate) fn finish_list(
        &mut self,
        scope: &Arc<str>,
        kind: SourceKind,
        present: &HashSet<ShortHash>,
    ) -> Vec<SourceRef> {
        if !self.is_watched(scope, kind) {
            self.listed.push((scope.clone(), kind));
            // A list is sorted, which leaves the nodes of a B-tree half empty. `collect` fills them.
            let listed = self.namespaces.iter_mut().filter(|(namespace, _)| scope.is_empty() || *namespace == scope);
            listed.for_each(|(_, slots)| *slots = std::mem::take(slots).into_iter().collect());
        }
        let is_gone = |slot: &Slot| {
            let read = slot.followed.as_ref().and_then(|followed| followed.reading.as_ref()?.content.as_ref());
            slot.source_meta.or(read.map(|it| it.source_meta)).is_some_and(|it| !present.contains(&it.uid))
        };
        let in_scope = self.namespaces.iter().filter(|(namespace, _)| scope.is_empty() || *namespace == scope);
        let slots = in_scope.flat_map(|(namespace, slots)| slots.iter().map(move |(id, slot)| (namespace, id, slot)));
        let gone = slots.filter(|(_, id, slot)| id.kind == kind && is_gone(slot));
        gone.map(|(namespace, id, _)| (namespace.clone(), id.clone())).collect()
    }

    /// Drops the content of a source that no workload follows any more.
    pub(crate) fn release(&mut self, (namespace, id): &SourceRef) {
        let Some(slots) = self.namespaces.get_mut(namespace) else { return };
        let Some(slot) = slots.get_mut(id) else { return };
        match slot.followed.as_deref_mut() {
            // Two reads of one source must never overlap, so the entry stays until this read ends.
            Some(Followed { read: Read::Running { .. }, reading, .. }) => *reading = None,
            _ if slot.source_meta.is_some() => slot.followed = None,
            _ => drop(slots.remove(id)),
        }
        if slots.is_empty() {
            self.namespaces.remove(namespace);
        }
    }

    /// Queues a read, unless one is queued or running.
    pub(crate) fn request(&mut self, source_ref: SourceRef) {
        let followed = self.slot_mut(&source_ref).followed.get_or_insert_default();
        if matches!(followed.read, Read::Idle) {
            followed.read = Read::Queued;
            self.queue.push_back(source_ref);
        }
    }

    /// Whether a reconcile may be waiting for a read that has not started.
    pub(crate) fn has_awaited_reads(&self) -> bool {
        let is_awaited = |(namespace, id): &SourceRef| matches!(self.view(namespace, id), View::Unread);
        !self.queue.is_empty() || self.retries.iter().any(|(_, source_ref)| is_awaited(source_ref))
    }

    pub(crate) fn next_retry(&self) -> Option<Instant> {
        self.retries.iter().map(|(due, _)| *due).min()
    }

    /// Queues the failed reads whose backoff is over.
    pub(crate) fn retry(&mut self, now: Instant) {
        for (_, source_ref) in self.retries.extract_if(.., |(due, _)| *due <= now).collect::<Vec<_>>() {
            if let Some(followed) = self.followed_mut(&source_ref).filter(|it| matches!(it.read, Read::AwaitingRetry)) {
                followed.read = Read::Idle;
                self.request(source_ref);
            }
        }
    }

    /// The next source to read.
    pub(crate) fn start_read(&mut self) -> Option<SourceRef> {
        loop {
            let source_ref = self.queue.pop_front()?;
            self.sequence.0 += 1;
            let started = self.sequence;
            if let Some(followed) = self.followed_mut(&source_ref).filter(|it| matches!(it.read, Read::Queued)) {
                followed.read = Read::Running { started, changed_meanwhile: false, touched_meanwhile: false };
                return Some(source_ref);
            }
        }
    }

    /// Stores a read's result. Returns the error if it is worth a warning.
    pub(crate) fn finish_read(
        &mut self,
        source_ref: &SourceRef,
        result: Result<Option<Content>, Error>,
        now: Instant,
    ) -> Option<Error> {
        let Slot { source_meta, followed } = self.slot_mut(source_ref);
        let followed = followed.as_mut()?;
        let Read::Running { started, changed_meanwhile, touched_meanwhile } = std::mem::take(&mut followed.read) else {
            return None;
        };
        match result {
            Ok(mut content) => {
                let earlier = followed.reading.take().and_then(|reading| reading.content);
                let found = version(content.as_ref().map(|it| &it.source_meta));
                let is_next = followed.next_version.take() == Some(found);
                if let Some((content, earlier)) = content.as_mut().zip(earlier) {
                    content.follow(earlier, is_next);
                }
                let outdated = touched_meanwhile || (changed_meanwhile && found != version(source_meta.as_ref()));
                followed.reading = Some(Reading { content, started, outdated });
                (followed.backoff, followed.failing_since, followed.is_unavailable) = Default::default();
                None
            }
            Err(error) => {
                followed.read = Read::AwaitingRetry;
                let since = *followed.failing_since.get_or_insert(now);
                followed.is_unavailable |= error.is_permanent() || now >= since + TIMEOUT;
                let is_new = followed.is_unavailable && followed.backoff.should_warn(&error);
                let due = now + followed.backoff.fail();
                self.retries.push((due, source_ref.clone()));
                is_new.then_some(error)
            }
        }
    }
}
