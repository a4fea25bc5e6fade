//! Keeps a finalizer on each class and member that a Tenant uses, and writes the classes' status.

use std::{collections::HashSet, time::Duration};

use pawl_api::{
    class::TenantClassStatus,
    condition::Readiness,
    tenant::{IN_USE_FINALIZER, STORAGE_FINALIZER, TENANT_FINALIZER},
};
use pawl_runtime::{
    backoff::Backoff,
    client::Patch,
    members::Member,
    mirror::{self, Mirror},
    status,
};

use crate::{Class, Tenant, class, controllers::Common};

/// Lets the watches bring the writes that were just made, and a burst of Tenants cost few.
const BETWEEN_PASSES: Duration = Duration::from_millis(100);

pub(crate) async fn run(mut common: Common, mut members: Option<Mirror<Member>>) {
    let mut backoff = Backoff::default();
    loop {
        let mut has_failed = false;
        for (path, patch) in plan(&common, members.as_ref()).iter().filter(|_| !common.context.dry_run) {
            let Err(error) = common.context.kube.patch(path, patch).await else { continue };
            if !error.is_not_found() && backoff.is_news(&error) {
                tracing::warn!(path, %error, "cannot record that Tenants use it; retrying");
            }
            has_failed = true;
        }
        backoff = if has_failed { backoff } else { Backoff::default() };
        tokio::time::sleep(BETWEEN_PASSES).await;
        tokio::select! {
            () = common.changed() => {}
            () = mirror::changed(&mut members) => {}
            () = backoff.wait(), if has_failed => {}
        }
    }
}

fn plan(common: &Common, members: Option<&Mirror<Member>>) -> Vec<(String, Patch)> {
    if !common.is_listed() {
        return Vec::new();
    }
    let (tenants, mut writes) = (common.tenants.view(), Vec::new());
    for class in common.classes.view().iter() {
        let users = tenants.iter().filter(|tenant| uses(tenant, class)).count();
        let readiness =
            class::validate(class, &common.namespaces).err().unwrap_or_else(|| Readiness::ready("Valid", ""));
        let (generation, now) = (class.meta.generation, common.context.kube.now().time);
        let conditions = readiness.conditions(&class.status.conditions, generation, now);
        let status =
            TenantClassStatus { observed_generation: generation, tenants: users.try_into().unwrap_or(0), conditions };
        if let Some(patch) = class.finalizer_patch(&[IN_USE_FINALIZER], users > 0) {
            writes.push((class.path(), patch));
        } else if status != class.status {
            writes.push((format!("{}/status", class.path()), status::replace(&class.meta.resource_version, &status)));
        }
    }
    let recorded: HashSet<&str> =
        tenants.iter().flat_map(|it| &it.status.cluster_storage).map(|it| &*it.name).collect();
    for member in members.map(Mirror::view).iter().flat_map(|view| view.iter()) {
        let patch = member.finalizer_patch(&[IN_USE_FINALIZER], recorded.contains(&*member.meta.name));
        writes.extend(patch.map(|patch| (member.path(), patch)));
    }
    writes
}

/// A class that is being deleted takes no new Tenant.
fn uses(tenant: &Tenant, class: &Class) -> bool {
    let has_begun = tenant.has_finalizer(TENANT_FINALIZER) || tenant.has_finalizer(STORAGE_FINALIZER);
    tenant.spec.class_name == class.meta.name && (has_begun || !class.is_deleting())
}
