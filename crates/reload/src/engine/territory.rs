//! The namespaces that this operator serves at present.

use std::collections::HashMap;

use pawl_runtime::{meta::Tag, shard::Coverage, watch::Change};

use super::Scope;
use crate::Settings;

pub(super) struct Territory {
    /// Those of its shard, once every watch shows them. Half a namespace would look like deletions.
    pub(super) coverage: Coverage,
    /// Those that `--namespace-selector` selects, each with its uid.
    selected: HashMap<Scope, Tag>,
}

impl Territory {
    pub(super) fn new(coverage: Coverage) -> Self {
        Self { coverage, selected: HashMap::new() }
    }

    pub(super) fn has(&self, settings: &Settings, namespace: &str) -> bool {
        settings.serves(namespace)
            && self.coverage.has(namespace)
            && (!settings.selects_namespaces() || self.selected.contains_key(namespace))
    }

    /// Returns the namespaces that are selected now and were not, or the other way round.
    pub(super) fn select(&mut self, change: Change<(Scope, Tag)>) -> Vec<Scope> {
        match change {
            Change::Seen((name, uid), _) => {
                self.selected.insert(name.clone(), uid).is_none().then_some(name).into_iter().collect()
            }
            Change::Deleted((name, _)) => self.selected.remove(&name).map(|_| name).into_iter().collect(),
            Change::Listed(present) => {
                self.selected.extract_if(|_, uid| !present.contains(uid)).map(|(name, _)| name).collect()
            }
            Change::Failed(_) | Change::Resumed => Vec::new(),
        }
    }
}
