//! Pinned versions of ConfigMaps: the annotation that names them, and the admission policy that applies it.

mod policy;
mod versions;

pub use policy::admission_policy;
pub use versions::{VERSION_LENGTH, Versions, copy_name};

/// The name of the MutatingAdmissionPolicy, and of its binding.
pub const POLICY_NAME: &str = "pawl-pinning";
/// The API versions that can serve that policy, the preferred one first.
pub const API_VERSIONS: [&str; 2] = ["admissionregistration.k8s.io/v1", "admissionregistration.k8s.io/v1beta1"];
/// The kinds of the admission policy and of its binding, each with its plural.
pub const KINDS: [(&str, &str); 2] = [
    ("MutatingAdmissionPolicy", "mutatingadmissionpolicies"),
    ("MutatingAdmissionPolicyBinding", "mutatingadmissionpolicybindings"),
];
