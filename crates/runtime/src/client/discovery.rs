//! Finds out whether and where the API serves a kind. A 404 proves nothing, because any proxy can send one.

use pawl_core::{Error, Query, Resource};
use serde::Deserialize;

use super::ApiClient;

/// A kind that the API serves.
#[derive(Clone, Debug)]
pub struct DiscoveredKind {
    /// The API version and plural under which it is served.
    pub resource: Resource,
    /// Whether its objects live in namespaces.
    pub is_namespaced: bool,
}

/// Looks a kind up. If it is not served, the error satisfies [`Error::is_not_found`].
///
/// `GROUP/*` stands for the most preferred version that has the kind.
pub async fn find(kube: &ApiClient, api_version: &str, kind: &str) -> Result<DiscoveredKind, Error> {
    let served = match api_version.ends_with("/*") {
        true => find_anywhere(kube, api_version, kind).await?,
        false => match find_in_version(kube, api_version, kind).await {
            Err(Error::UnconfirmedNotFound) if !versions(kube, api_version).await?.contains(&api_version.into()) => {
                None
            }
            outcome => outcome?,
        },
    };
    let place = api_version.trim_end_matches("/*");
    served.ok_or_else(|| Error::Refused { code: 404, message: format!("{place} has no kind {kind}") })
}

/// The first of `api_versions` in which a kind is served.
pub async fn first_served<'a>(
    kube: &ApiClient,
    api_versions: &[&'a str],
    kind: &str,
) -> Result<Option<&'a str>, Error> {
    for api_version in api_versions {
        if pawl_core::if_found(find(kube, api_version, kind).await)?.is_some() {
            return Ok(Some(api_version));
        }
    }
    Ok(None)
}

/// Looks for a kind in every version of its group. `None` means that the API server confirms that it is absent.
pub async fn find_anywhere(kube: &ApiClient, api_version: &str, kind: &str) -> Result<Option<DiscoveredKind>, Error> {
    for version in versions(kube, api_version).await? {
        if let Some(served) = find_in_version(kube, &version, kind).await? {
            return Ok(Some(served));
        }
    }
    Ok(None)
}

/// Checks the 404 of a list or a watch against discovery. It stays a 404 only if the kind is not served.
pub(crate) async fn verify_not_found(kube: &ApiClient, query: &Query, error: Error) -> Error {
    let Resource { api_version, kind, .. } = &query.resource;
    if !error.is_not_found() {
        return error;
    }
    match find_anywhere(kube, api_version, kind).await {
        Ok(None) => error,
        Ok(Some(DiscoveredKind { resource, .. })) => match find(kube, api_version, kind).await {
            Ok(_) => Error::UnconfirmedNotFound,
            // The objects exist in another version. For an optional kind, a 404 would be read as an empty list.
            Err(other) if other.is_not_found() && query.optional => {
                Error::Unreadable(format!("it serves {kind} in {}, and not in {api_version}", resource.api_version))
            }
            Err(other) => other,
        },
        Err(other) => other,
    }
}

async fn read(kube: &ApiClient, path: &str) -> Result<String, Error> {
    let reply = kube.get(path).await;
    Ok(reply.map_err(|error| if error.is_not_found() { Error::UnconfirmedNotFound } else { error })?.json)
}

/// The API versions of the same group, in order of preference.
async fn versions(kube: &ApiClient, api_version: &str) -> Result<Vec<String>, Error> {
    #[derive(Deserialize)]
    struct Groups {
        groups: Vec<Group>,
    }
    #[derive(Deserialize)]
    struct Group {
        name: String,
        versions: Vec<Version>,
    }
    #[derive(Deserialize)]
    struct Version {
        version: String,
    }
    let Some((group, _)) = api_version.split_once('/') else { return Ok(vec!["v1".into()]) };
    let Groups { groups } = serde_json::from_str(&read(kube, "/apis").await?)?;
    let versions = groups.into_iter().filter(|it| it.name == group).flat_map(|it| it.versions);
    Ok(versions.map(|it| format!("{group}/{}", it.version)).collect())
}

async fn find_in_version(kube: &ApiClient, api_version: &str, kind: &str) -> Result<Option<DiscoveredKind>, Error> {
    #[derive(Deserialize)]
    struct List {
        resources: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        kind: String,
        namespaced: bool,
    }
    let mut resource =
        Resource { api_version: api_version.to_owned().into(), kind: kind.to_owned().into(), plural: "".into() };
    let List { resources } = serde_json::from_str(&read(kube, &resource.group_version()).await?)?;
    let entry = resources.into_iter().find(|entry| entry.kind == kind && !entry.name.contains('/'));
    let Some(entry) = entry else { return Ok(None) };
    resource.plural = entry.name.into();
    Ok(Some(DiscoveredKind { resource, is_namespaced: entry.namespaced }))
}
