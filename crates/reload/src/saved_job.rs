//! A Job can only be run again by deleting it. Its manifest waits in a Secret of the operator's until it exists again.

use std::{collections::HashMap, sync::Arc};

use pawl_api::annotations::{
    FORMAT,
    labels::{MANAGED_BY, SAVED_JOB},
};
use pawl_runtime::{
    Error, Kube,
    client::{MANAGER, Patch, Provided},
    events::Subject,
    meta::Meta,
    mirror::Mirror,
    resource::{Query, Resource},
    secrets::Secret,
    task::Task,
};
use serde_json::{Value, json};

use crate::{Settings, errand::Runner, hold};

const FORMAT_VERSION: &str = "1";
/// On the Secret, once the new Job exists.
const MADE: &str = "pawl.dev/made";

struct Saved {
    /// The Secret's name and uid.
    secret: (String, String),
    /// The Job that is to be replaced.
    job: Subject,
    manifest: Value,
    is_made: bool,
}

fn encode(job: &Meta, manifest: &Value) -> Value {
    let labels = json!({MANAGED_BY: MANAGER, SAVED_JOB: job.namespace});
    let metadata =
        json!({"name": format!("pawl-job-{}", job.uid), "labels": labels, "annotations": {FORMAT: FORMAT_VERSION}});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"uid": job.uid, "manifest": manifest.to_string()}})
}

/// `None` if it is damaged, or a newer Pawl's.
fn decode(meta: Meta, json: &str) -> Option<Saved> {
    let (secret, is_known) = ((meta.name.clone(), meta.uid.clone()), meta.annotation(FORMAT) == Some(FORMAT_VERSION));
    let is_made = meta.annotation(MADE).is_some();
    let entries = Secret::parse(meta, json).ok().filter(|_| is_known)?;
    let (Meta { namespace, name, .. }, uid) = (Meta::of(entries.text("manifest")?).ok()?, entries.text("uid")?.into());
    let manifest = serde_json::from_str(entries.text("manifest")?).ok()?;
    Some(Saved { secret, job: Subject { resource: Resource::JOBS, namespace, name, uid }, manifest, is_made })
}

pub(crate) async fn save(runner: &Runner, job: &Meta, manifest: &Value) -> Result<(), Error> {
    match runner.context.kube.create(&Resource::SECRETS.collection(&runner.home), &encode(job, manifest)).await {
        Ok(_) | Err(Error::Conflict) => Ok(()),
        // A manifest can hold credentials, and an admission webhook may quote what it refuses.
        Err(Error::Refused { code, .. }) => {
            Err(Error::Refused { code, message: format!("no Secret can be created in {}", runner.home) })
        }
        Err(error) => Err(error),
    }
}

/// Replaces each Job that has been saved, by whichever instance.
pub(crate) fn restore_all(runner: &Runner, settings: &Arc<Settings>) -> Option<Task> {
    if settings.ignores_jobs || runner.context.dry_run {
        return None;
    }
    let query = Query::new(Resource::SECRETS, &runner.home).with_labels(SAVED_JOB);
    let (runner, settings) = (runner.clone(), settings.clone());
    let mut all = Mirror::start(&runner.context.kube, query, |meta, json| Ok(decode(meta, json).map(Arc::new)));
    Some(Task::spawn(async move {
        runner.context.leading.wait().await;
        let mut tasks: HashMap<String, Task> = HashMap::new();
        loop {
            all.changed().await;
            let mut earlier = std::mem::take(&mut tasks);
            for saved in
                all.view().iter().filter_map(|it| (**it).clone()).filter(|it| settings.serves(&it.job.namespace))
            {
                let (uid, runner) = (saved.secret.1.clone(), runner.clone());
                let work = async move { replace(&runner, &saved).await };
                tasks.insert(uid.clone(), earlier.remove(&uid).unwrap_or_else(|| Task::spawn(work)));
            }
        }
    }))
}

async fn replace(runner: &Runner, saved: &Saved) {
    let (kube, job, copy) = (&runner.context.kube, &saved.job, Resource::SECRETS.object(&runner.home, &saved.secret.0));
    if !saved.is_made {
        runner.persist(job, "create the Job again", || restore(kube, saved)).await;
        let mark = Patch::Merge(json!({"metadata": {"annotations": {MADE: "true"}}}));
        runner.persist(job, "mark the Job's copy", || async { kube.patch(&copy, &mark).await.map(drop) }).await;
    }
    let path = Resource::JOBS.object(&job.namespace, &job.name);
    runner.persist(job, "remove the Job's finalizer", || hold::release(kube, &path)).await;
    runner.persist(job, "delete the Job's copy", || kube.delete(&copy, Provided::Nothing)).await;
}

async fn restore(kube: &Kube, Saved { job, manifest, .. }: &Saved) -> Result<(), Error> {
    let path = Resource::JOBS.object(&job.namespace, &job.name);
    match kube.delete(&path, Provided::Uid(&job.uid)).await {
        // The Job of that name is the new one already. Only a look shows that the conflict had no other cause.
        Err(Error::Conflict) if Meta::of(&kube.get(&path).await?.json)?.uid != job.uid => {}
        Err(error) => return Err(error),
        Ok(()) => match kube.create(&Resource::JOBS.collection(&job.namespace), manifest).await {
            Ok(_) => tracing::info!(namespace = job.namespace, name = job.name, "created the Job again"),
            // Its namespace is gone. An admission webhook can answer 404 too.
            Err(Error::Refused { code: 404, message }) if message.starts_with("namespaces ") => {}
            // After a conflict, the next try shows whether the old one still has finalizers.
            Err(error) => return Err(error),
        },
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_opens_whole() {
        let golden = include_str!("../fixtures/saved-job-v1.json");
        let Saved { job, manifest, .. } = decode(Meta::of(golden).unwrap(), golden).unwrap();
        assert_eq!([job.namespace, job.name, job.uid], ["shop", "migrate", "0b7e"]);
        assert_eq!(manifest["spec"]["template"]["spec"]["containers"][0]["image"], "migrate:1");
        let newer = golden.replace(r#""1""#, r#""2""#);
        assert!(decode(Meta::of(&newer).unwrap(), &newer).is_none());
    }
}
