//! What a workload's last reconcile has found out about its staged sources. The stages are planned from this.

use pawl_rollout::RestartMarker;

use crate::model::SourceId;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct StagingState {
    pub(crate) sources: Vec<StagedSource>,
    /// Whether the receipt has changed since, say because another instance has rolled the workload back.
    pub(crate) is_outdated: bool,
    /// A source that would be staged if it were not hot.
    pub(crate) hot_source: Option<SourceId>,
    pub(crate) restart: Option<RestartMarker>,
    /// Whether it was unhealthy before that restart.
    pub(crate) was_unhealthy: bool,
    /// Whether a freeze of its own, or a missing source, would keep it from restarting.
    pub(crate) is_blocked: bool,
    /// The names of the copies that it runs on, is about to get, or could roll back to.
    pub(crate) copies: Vec<String>,
    /// Why its policy's `pin` is not in force for it, as a reason and a message.
    pub(crate) pin_problem: Option<(&'static str, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StagedSource {
    pub(crate) id: SourceId,
    /// The version that the workload was compared with. `None` if the source is missing or cannot be read.
    pub(crate) version: Option<String>,
    /// False while the source may still be changing.
    pub(crate) is_settled: bool,
    pub(crate) delivery: Delivery,
    /// The id of the change that the workload last got.
    pub(crate) received: Option<String>,
}

/// Where a workload stands with the present data of a source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Delivery {
    /// It needs a restart, and has to wait for its stage.
    Waiting,
    /// It needs a restart that takes an unproven change back, which waits for nothing.
    RollingBack,
    /// Someone else's rollout is bringing the data.
    Covered,
    /// Its receipt has the data, from a restart by Pawl.
    Restarted,
    /// Its receipt has the data, for another reason.
    Recorded,
}

impl StagingState {
    pub(crate) fn source(&self, id: &SourceId) -> Option<&StagedSource> {
        self.sources.iter().find(|it| it.id == *id)
    }

    /// Whether it is from a comparison of the workload's present receipt with this version of the source.
    pub(crate) fn reflects(&self, id: &SourceId, version: &str) -> bool {
        !self.is_outdated && self.source(id).is_some_and(|it| it.version.as_deref() == Some(version))
    }
}

impl Delivery {
    pub(crate) fn is_pending(self) -> bool {
        !matches!(self, Self::Restarted | Self::Recorded)
    }
}
