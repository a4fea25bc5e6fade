//! A workload, seen as a consumer of sources.

use pawl_api::annotations::RECEIPT;
use pawl_rollout::{Kind, Workload};
use pawl_runtime::{clock::Moment, meta::Meta};

use crate::{
    references::References,
    rules::{Interest, Rules},
    source::SourceId,
};

#[derive(Clone, Debug)]
pub(crate) struct Consumer {
    pub(crate) workload: Workload,
    pub(crate) rules: Rules,
    pub(crate) references: References,
    /// The receipt annotation, as it stands.
    pub(crate) receipt: Option<Box<str>>,
    /// This version was written no earlier than this.
    pub(crate) written: Moment,
}

impl Consumer {
    pub(crate) fn parse(kind: Kind, meta: &Meta, json: &str) -> serde_json::Result<Self> {
        let (workload, template) = Workload::parse(kind, meta, json)?;
        Ok(Self {
            workload,
            rules: Rules::parse(meta, &template.metadata),
            references: References::parse(template.spec.get())?,
            receipt: meta.annotation(RECEIPT).map(Box::from),
            written: Moment { second: meta.written().map_or(0, |time| time.as_second()), version: meta.version() },
        })
    }

    /// Whether, and why, it follows a source of its namespace. The source's own annotations have the last word.
    pub(crate) fn interest(&self, id: &SourceId) -> Option<Interest> {
        self.rules.interest(id, self.references.get(id).is_some())
    }
}
