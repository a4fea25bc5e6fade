//! How far a restart has come.

use pawl_runtime::meta::Tag;

use crate::{Hold, Pod, PodIndex, Workload, stamp};

/// The state of one restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Pods are being replaced.
    Rolling,
    /// Every old pod is gone, and their successors are available.
    Done,
    /// The Deployment has passed its progress deadline. It keeps trying.
    Failed,
    /// Old pods stay until someone lifts this.
    Blocked(Hold),
    /// Someone took the stamp back, and old pods have stayed.
    Reverted,
}

/// The pods that the restart with `stamp` has yet to replace.
fn old_pods<'a>(workload: &Workload, pods: &'a PodIndex, stamp: &str) -> impl Iterator<Item = &'a Pod> {
    let (ours, current) = (Some(Tag::of(stamp)), workload.stamp.as_deref().map(Tag::of));
    let kept = stamp::is_kept(stamp, workload.stamp.as_deref());
    let second = stamp::time(stamp).map_or(i64::MAX, |time| time.as_second());
    // Once the stamp is gone, new pods look like old ones, and only their age tells them apart.
    let is_old =
        move |pod: &&Pod| pod.stamp != ours && if kept { pod.stamp != current } else { pod.created.second <= second };
    pods.of(workload).filter(is_old)
}

/// Whether any pod from before the restart with `stamp` still exists.
pub fn has_old_pods(workload: &Workload, pods: &PodIndex, stamp: &str) -> bool {
    old_pods(workload, pods, stamp).next().is_some()
}

/// Judges the restart that wrote `stamp`. Counts alone cannot: they leave out terminating pods, and look complete
/// after a revert.
pub fn progress(workload: &Workload, pods: &PodIndex, stamp: &str) -> Progress {
    let old_pod_stays = old_pods(workload, pods, stamp).any(|pod| !pod.terminating);
    let is_held = |hold: &Hold| match *hold {
        Hold::Partition(kept) if workload.updated < workload.desired.saturating_sub(kept) => false,
        _ => old_pod_stays || workload.updated < workload.desired,
    };
    if !workload.observed {
        Progress::Rolling
    } else if workload.looks_complete() && !has_old_pods(workload, pods, stamp) {
        Progress::Done
    } else if workload.looks_complete() && old_pod_stays && !stamp::is_kept(stamp, workload.stamp.as_deref()) {
        Progress::Reverted
    } else if let Some(hold) = workload.hold.filter(is_held) {
        Progress::Blocked(hold)
    } else if workload.deadline_exceeded {
        Progress::Failed
    } else {
        Progress::Rolling
    }
}
