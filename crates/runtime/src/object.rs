//! One of Pawl's own cluster-scoped resources, as a watch shows it.

use serde::{Deserialize, de::DeserializeOwned};

use crate::{events::Subject, meta::Meta, resource::Resource};

/// A spec that belongs to a kind.
pub trait Kind {
    /// Where the API serves it.
    const RESOURCE: Resource;
}

/// An object with its spec and status.
#[derive(Clone, Debug)]
pub struct Object<Spec, Status> {
    resource: Resource,
    /// Its metadata.
    pub meta: Meta,
    /// Its spec.
    pub spec: Spec,
    /// Its status, or an empty one.
    pub status: Status,
}

impl<Spec: Kind + DeserializeOwned, Status: Default + DeserializeOwned> Object<Spec, Status> {
    /// Where the API serves its kind.
    pub const RESOURCE: Resource = Spec::RESOURCE;

    /// Reads one from a watch or a reply.
    pub fn parse(meta: Meta, json: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Parts<Spec, Status> {
            spec: Spec,
            status: Option<Status>,
        }
        let Parts::<Spec, Status> { spec, status } = serde_json::from_str(json)?;
        Ok(Self { resource: Spec::RESOURCE, meta, spec, status: status.unwrap_or_default() })
    }
}

impl<Spec, Status> Object<Spec, Status> {
    /// Its path in the API.
    pub fn path(&self) -> String {
        self.resource.object("", &self.meta.name)
    }

    /// Whether its deletion has begun.
    pub fn is_deleting(&self) -> bool {
        self.meta.deletion_timestamp.is_some()
    }

    /// Names it in an Event.
    pub fn subject(&self) -> Subject {
        let (name, uid) = (self.meta.name.clone(), self.meta.uid.clone());
        Subject { resource: self.resource.clone(), namespace: String::new(), name, uid }
    }
}

impl Kind for pawl_api::member::MemberClusterSpec {
    const RESOURCE: Resource = Resource::own("MemberCluster", "memberclusters");
}

impl Kind for pawl_api::route::EventRouteSpec {
    const RESOURCE: Resource = Resource::own("EventRoute", "eventroutes");
}
