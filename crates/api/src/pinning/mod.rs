//! Pinned versions of ConfigMaps: the annotation that names them, and the admission policy that applies it.

mod policy;
mod versions;

pub use policy::admission_policy;
pub use versions::{VERSION_LENGTH, Versions, copy_name};

/// The name of the MutatingAdmissionPolicy, and of its binding.
pub const POLICY_NAME: &str = "pawl-pinning";
/// The API versions that can serve that policy, the preferred one first.
pub const API_VERSIONS: [&str; 2] = ["admissionregistration.k8s.io/v1", "admissionregistration.k8s.io/v1beta1"];
/// The kind of the admission policy.
pub const POLICY_KIND: &str = "MutatingAdmissionPolicy";
const BINDING_KIND: &str = "MutatingAdmissionPolicyBinding";
/// The kinds of the admission policy and of its binding, each with its plural.
pub const KINDS: [(&str, &str); 2] =
    [(POLICY_KIND, "mutatingadmissionpolicies"), (BINDING_KIND, "mutatingadmissionpolicybindings")];
/// What to say of a cluster that serves none of [`API_VERSIONS`].
pub const NO_API: &str = "the cluster serves no MutatingAdmissionPolicy. That takes Kubernetes 1.36, or 1.34 with \
    --feature-gates=MutatingAdmissionPolicy=true and --runtime-config=admissionregistration.k8s.io/v1beta1=true \
    on the API server";
