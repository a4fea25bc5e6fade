//! Makes the Job that a restart in a CronJob's or a Job's receipt calls for.

use pawl_api::annotations::{RECEIPT, STAMP};
use pawl_rollout::{Kind, WorkloadId};
use pawl_runtime::{
    Error, Kube,
    client::Patch,
    events::Subject,
    meta::{Meta, Tag},
    resource::Resource,
};
use serde_json::{Value, json};

use crate::{errand::Runner, hold, receipt::Receipt, saved_job};

/// Kubernetes sets them for one Job, and refuses them on another.
const GENERATED_LABELS: [&str; 4] =
    ["controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rerun {
    pub(crate) workload: WorkloadId,
    pub(crate) subject: Subject,
    pub(crate) stamp: String,
}

impl Rerun {
    pub(crate) async fn attempt(&self, runner: &Runner) -> Result<(), Error> {
        let (kube, path) = (&runner.context.kube, self.workload.path());
        let reply = match kube.get(&path).await {
            Err(error) if error.is_not_found() => return Ok(()),
            reply => reply?,
        };
        let (meta, object): (Meta, Value) = (Meta::of(&reply.json)?, serde_json::from_str(&reply.json)?);
        let is_due = |receipt: &Receipt| receipt.rerun_due() == Some(&self.stamp) && meta.uid == self.subject.uid;
        let Some(receipt) = meta.annotation(RECEIPT).and_then(Receipt::parse).filter(is_due) else { return Ok(()) };
        if meta.deletion_timestamp.is_some() {
            return Ok(());
        }
        if self.workload.kind == Kind::Job {
            return saved_job::save(runner, &meta, &successor(object, &receipt.after_rerun(true), &self.stamp)).await;
        }
        let name = instance_name(&meta, &self.stamp);
        let (mut meta, mut receipt) = (meta, receipt);
        if !receipt.restart.as_ref().is_some_and(|restart| restart.made) {
            match kube.create(&Resource::JOBS.collection(&meta.namespace), &instance(&meta, &object, &self.stamp)).await
            {
                Ok(_) | Err(Error::Conflict) => {}
                Err(error) => return Err(error),
            }
            // The CronJob will prune that Job, so its name cannot stand for "done" for long.
            receipt = receipt.after_creation();
            meta = record(kube, &path, &meta, &receipt).await?;
        }
        hold::release(kube, &Resource::JOBS.object(&meta.namespace, &name)).await?;
        record(kube, &path, &meta, &receipt.after_rerun(false)).await.map(drop)
    }
}

async fn record(kube: &Kube, path: &str, meta: &Meta, receipt: &Receipt) -> Result<Meta, Error> {
    let metadata = json!({"resourceVersion": meta.resource_version, "annotations": {RECEIPT: receipt.text()}});
    Ok(Meta::of(&kube.patch(path, &Patch::Merge(json!({"metadata": metadata}))).await?.json)?)
}

/// Sets a field, and makes the objects on the way to it.
fn set(value: &mut Value, path: &[&str], new: Value) {
    let Some((field, rest)) = path.split_first() else { return *value = new };
    if !value.is_object() {
        *value = json!({});
    }
    value
        .as_object_mut()
        .into_iter()
        .for_each(|fields| set(fields.entry(*field).or_insert(Value::Null), rest, new.clone()));
}

fn remove(object: &mut Value, parent: &str, fields: &[&str]) {
    object
        .pointer_mut(parent)
        .and_then(Value::as_object_mut)
        .into_iter()
        .for_each(|it| it.retain(|key, _| !fields.contains(&key.as_str())));
}

/// It follows from the stamp, so that the Job cannot be made twice.
fn instance_name(meta: &Meta, stamp: &str) -> String {
    format!("{}-{}", meta.name, Tag::of(&format!("{}/{stamp}", meta.uid))).chars().take(meta.name.len() + 11).collect()
}

/// A CronJob's Job for one restart.
fn instance(meta: &Meta, cron_job: &Value, stamp: &str) -> Value {
    let mut job = cron_job.pointer("/spec/jobTemplate").cloned().unwrap_or_default();
    let owner =
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": meta.name, "uid": meta.uid, "controller": true});
    remove(&mut job, "/metadata", &["namespace", "generateName", "creationTimestamp"]);
    set(&mut job, &["apiVersion"], "batch/v1".into());
    set(&mut job, &["kind"], "Job".into());
    set(&mut job, &["metadata", "name"], instance_name(meta, stamp).into());
    set(&mut job, &["metadata", "finalizers"], json!([hold::FINALIZER]));
    set(&mut job, &["metadata", "ownerReferences"], json!([owner]));
    set(&mut job, &["metadata", "annotations", "cronjob.kubernetes.io/instantiate"], "manual".into());
    set(&mut job, &["spec", "template", "metadata", "annotations", STAMP], stamp.into());
    job
}

/// A Job as it is to be created again.
fn successor(mut job: Value, receipt: &Receipt, stamp: &str) -> Value {
    remove(&mut job, "", &["status"]);
    remove(&mut job, "/metadata", &["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"]);
    if job.pointer("/spec/manualSelector") != Some(&Value::Bool(true)) {
        remove(&mut job, "/spec", &["selector"]);
        remove(&mut job, "/metadata/labels", &GENERATED_LABELS);
        remove(&mut job, "/spec/template/metadata/labels", &GENERATED_LABELS);
    }
    set(&mut job, &["metadata", "finalizers"], json!([hold::FINALIZER]));
    set(&mut job, &["metadata", "annotations", RECEIPT], json!(receipt.text()));
    set(&mut job, &["spec", "template", "metadata", "annotations", STAMP], stamp.into());
    job
}
