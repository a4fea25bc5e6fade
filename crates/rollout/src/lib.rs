//! How each kind of workload is read, restarted and followed, for the reload and gate controllers alike.
//!
//! Imports run one way: `io` → `restart` → `model` → `kinds` and `stamp`. Only `io` does I/O.

mod io;
mod kinds;
mod model;
mod restart;
pub mod stamp;

pub use kinds::{DeclaredKind, Kind, KindSpec, Method, PodOwner};
pub use model::{
    BlockReason, Intermediate, Owner, Pod, PodHealth, PodIndex, ReplicaSet, Template, TemplateSet, Workload,
    WorkloadId, WorkloadName, reachable,
};
pub use restart::{
    Action, Eviction, EvictionState, EvictionTarget, OwnerRestart, PatchBuilder, PodLookup, Progress, RestartMarker,
    RestartRequest, cannot_evict, has_old_pods, progress,
};
