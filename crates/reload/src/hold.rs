//! A finalizer keeps a Job that Pawl has made until that is on record. If its TTL removed it first, it would run twice.

use pawl_runtime::{Error, Kube, client::Patch, meta::Meta};
use serde_json::json;

pub(crate) const FINALIZER: &str = "pawl.dev/rerun";

/// Lets go of the Job at `path`, if there is one.
pub(crate) async fn release(kube: &Kube, path: &str) -> Result<(), Error> {
    // A new Job's controller writes to it at the same time, so a merge patch with its version would often conflict.
    let finalizers = match kube.get(path).await {
        Err(error) if error.is_not_found() => return Ok(()),
        reply => Meta::of(&reply?.json)?.finalizers,
    };
    let Some(index) = finalizers.iter().position(|it| it == FINALIZER) else { return Ok(()) };
    let at = format!("/metadata/finalizers/{index}");
    let patch = vec![json!({"op": "test", "path": at, "value": FINALIZER}), json!({"op": "remove", "path": at})];
    kube.patch(path, &Patch::Json(patch)).await.map(drop)
}
