//! How each kind of pod owner is restarted, and when that is done. Only `eviction` does I/O.

mod edit;
mod eviction;
mod kind;
mod owner;
mod plan;
mod pods;
mod progress;
pub mod stamp;
mod workload;

pub use edit::Edit;
pub use eviction::{Eviction, EvictionState};
pub use kind::{Kind, WorkloadId};
pub use owner::{Owner, OwnerKind};
pub use plan::{Move, Restart};
pub use pods::{Pod, PodIndex, ReplicaSet};
pub use progress::{Mark, Progress, has_old_pods, progress};
pub use workload::{Hold, Template, Workload};
