//! Finds out where the API serves a kind, and waits for one that it does not serve yet.

use std::time::Instant;

use serde::Deserialize;
use tokio::sync::mpsc;

use crate::{
    Error, Kube,
    backoff::Backoff,
    resource::{Query, Resource, escape},
    task::{Task, sleep_until},
    watch::{self, Change},
};

/// A kind that the API serves.
#[derive(Clone, Debug)]
pub struct Served {
    /// Where.
    pub resource: Resource,
    /// Whether its objects live in namespaces.
    pub is_namespaced: bool,
}

#[derive(Deserialize)]
struct Group {
    name: String,
    /// In order of preference.
    versions: Vec<Version>,
}

#[derive(Deserialize)]
struct Version {
    version: String,
}

/// Looks a kind up. One that is not served is an error for which [`Error::is_not_found`] holds.
///
/// `GROUP/*` stands for the most preferred version that has the kind.
pub async fn find(kube: &Kube, api_version: &str, kind: &str) -> Result<Served, Error> {
    let Some(group) = api_version.strip_suffix("/*") else { return find_in(kube, api_version, kind).await };
    let Group { versions, .. } = serde_json::from_str(&kube.get(&format!("/apis/{}", escape(group))).await?.json)?;
    for Version { version } in versions {
        match find_in(kube, &format!("{group}/{version}"), kind).await {
            Err(error) if error.is_not_found() => {}
            outcome => return outcome,
        }
    }
    Err(no_such_kind(group, kind))
}

/// A version of its group that serves a kind. `None` is the API server's own word that there is none, which a 404
/// is not: any proxy in between can send that.
pub async fn find_anywhere(kube: &Kube, api_version: &str, kind: &str) -> Result<Option<Served>, Error> {
    #[derive(Deserialize)]
    struct Groups {
        groups: Vec<Group>,
    }
    let Some((group, _)) = api_version.split_once('/') else { return look_in(kube, "v1", kind).await };
    let Groups { groups } = serde_json::from_str(&kube.get("/apis").await?.json)?;
    for Version { version } in groups.into_iter().filter(|it| it.name == group).flat_map(|it| it.versions) {
        if let Some(served) = look_in(kube, &format!("{group}/{version}"), kind).await? {
            return Ok(Some(served));
        }
    }
    Ok(None)
}

fn no_such_kind(place: &str, kind: &str) -> Error {
    Error::Refused { code: 404, message: format!("{place} has no kind {kind}") }
}

async fn find_in(kube: &Kube, api_version: &str, kind: &str) -> Result<Served, Error> {
    look_in(kube, api_version, kind).await?.ok_or_else(|| no_such_kind(api_version, kind))
}

async fn look_in(kube: &Kube, api_version: &str, kind: &str) -> Result<Option<Served>, Error> {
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
    let List { resources } = serde_json::from_str(&kube.get(&resource.group_version()).await?.json)?;
    let entry = resources.into_iter().find(|entry| entry.kind == kind && !entry.name.contains('/'));
    let Some(entry) = entry else { return Ok(None) };
    resource.plural = entry.name.into();
    Ok(Some(Served { resource, is_namespaced: entry.namespaced }))
}

/// Looks a kind up again whenever its group's CRDs or APIServices change.
pub struct Lookout<'a> {
    kube: &'a Kube,
    api_version: &'a str,
    kind: &'a str,
    watches: Option<(mpsc::Receiver<bool>, [Task; 2])>,
    retry_at: Option<Instant>,
    backoff: Backoff,
}

impl<'a> Lookout<'a> {
    /// It watches nothing until the first look has failed.
    pub fn new(kube: &'a Kube, api_version: &'a str, kind: &'a str) -> Self {
        Self { kube, api_version, kind, watches: None, retry_at: None, backoff: Backoff::default() }
    }

    /// Looks at once the first time, and after that when there is a reason to.
    pub async fn next(&mut self) -> Result<Served, Error> {
        while let Some((changes, _)) = &mut self.watches {
            tokio::select! {
                Some(is_relevant) = changes.recv() => if !is_relevant { continue } else { self.backoff = Backoff::default() },
                () = sleep_until(self.retry_at) => {}
            }
            break;
        }
        let outcome = find(self.kube, self.api_version, self.kind).await;
        if let Err(error) = &outcome {
            // Discovery trails a CRD's status a little, so each change is worth a minute of looks.
            let may_pass = !error.is_not_found() || (self.watches.is_some() && self.backoff.failures() < 8);
            self.retry_at = may_pass.then(|| Instant::now() + self.backoff.fail());
            self.watches = self.watches.take().or_else(|| Some(self.watch()));
        }
        outcome
    }

    fn watch(&self) -> (mpsc::Receiver<bool>, [Task; 2]) {
        let (sink, changes) = mpsc::channel(4);
        let resources = [
            Resource::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions"),
            Resource::new("apiregistration.k8s.io/v1", "APIService", "apiservices"),
        ];
        let watches = resources.map(|resource| {
            // Both are named `SOMETHING.GROUP`.
            let group = self.api_version.split('/').next().unwrap_or_default().to_owned();
            let is_of_group = move |meta: crate::meta::Meta, _: &str| {
                Ok(meta.name.split_once('.').is_some_and(|(_, it)| it == group))
            };
            // A watch that fails is retried with backoff, which then paces the looks.
            let wrap = |change| matches!(change, Change::Seen(true, _) | Change::Failed(_));
            watch::spawn(self.kube, Query::new(resource, "").metadata(), is_of_group, &sink, wrap)
        });
        (changes, watches)
    }
}
