//! How each kind of pod owner is restarted, and when that is done. No I/O.

mod edit;
mod pods;
mod progress;
pub mod stamp;
mod workload;

pub use edit::Edit;
pub use pods::{Pod, PodIndex, ReplicaSet};
pub use progress::{Progress, has_old_pods, progress};
pub use workload::{Hold, Kind, Template, Workload, WorkloadId};
