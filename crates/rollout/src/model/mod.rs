//! Kubernetes objects, reduced to the fields that a restart needs.

mod block_reason;
mod declared;
mod health;
mod owner;
mod pods;
mod template;
mod workload;

pub use block_reason::BlockReason;
pub(crate) use health::Health;
pub use health::PodHealth;
pub use owner::Owner;
pub(crate) use owner::RestartState;
pub use pods::{Intermediate, Pod, PodIndex, ReplicaSet, reachable};
pub(crate) use template::TemplateMaps;
pub use template::{Template, TemplateSet};
pub use workload::{Workload, WorkloadId, WorkloadName};
