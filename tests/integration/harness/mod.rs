//! What all tests share. Most begin with `TestEnv::new()`, which gives them a namespace on a real control plane.

mod clock;
mod exclusive;
pub mod interop;
mod operators;
mod rbac;
mod resources;
mod test_env;
mod wait;
mod workloads;

pub use clock::next_second;
pub use exclusive::ExclusiveEnv;
pub use operators::{PAWL, image_binary, logged, pawl, pending, stop};
pub use rbac::{rule, shipped};
pub use test_env::{TestEnv, control_plane, unique};
pub use wait::{until, until_some};
pub use workloads::{AUTO, RECEIPT, STAMP};
