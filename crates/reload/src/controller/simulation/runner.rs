//! The cluster, the instances and the requests between them, and each step that they can take.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use super::api_server::digest;
use super::cluster::{Cluster, Setup};
use super::instance::{Instance, WATCHES};
use super::requests::{Reply, Request, Served, serve};
use crate::engine::Command;
use crate::events::Report;
use crate::model::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    /// Writes a value never seen before to a key of a source. Only key 0 is in use.
    Edit {
        secret: usize,
        key: usize,
    },
    /// Writes this value to the first source.
    Set(&'static str),
    Label {
        secret: usize,
    },
    ChangeImage,
    StripReceipt,
    /// A Deployment's controller takes a step.
    Roll,
    /// This many milliseconds pass.
    Wait(u64),
    /// The instance's watches expire.
    Relist {
        instance: usize,
    },
    /// The instance ends. Its requests are dropped, unless they are already on their way.
    Kill {
        instance: usize,
        has_sent: bool,
    },
    /// A standby starts in the place of the instance.
    Start {
        instance: usize,
    },
    Lead {
        instance: usize,
    },
    Deliver {
        instance: usize,
        watch: usize,
    },
    /// The server takes the request with this id.
    Serve {
        id: u64,
        loses_reply: bool,
    },
    /// The reply to the request with this id arrives.
    Reply {
        id: u64,
    },
}

/// A request that has not been served, or whose reply has not arrived.
#[derive(Clone)]
pub(super) struct Call {
    pub(super) id: u64,
    /// `None` once its sender has ended.
    pub(super) instance: Option<usize>,
    pub(super) request: Arc<Request>,
    reply: Option<Reply>,
}

#[derive(Clone)]
pub(super) struct Simulation {
    pub(super) cluster: Cluster,
    /// `None` while that instance is down.
    pub(super) instances: Vec<Option<Arc<Instance>>>,
    pub(super) calls: Vec<Call>,
    pub(super) settings: Arc<Settings>,
    pub(super) calls_served: usize,
    /// The reason of each Event that reports neither a restart nor a failed rollout.
    pub(super) reasons: Vec<&'static str>,
}

impl Hash for Simulation {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let api = &self.cluster.api;
        (api.history, api.now.time, api.heartbeat, self.cluster.has_late_deletion).hash(state);
        self.instances.iter().for_each(|it| it.as_ref().map(|it| it.history).hash(state));
        self.calls.iter().for_each(|it| (it.id, it.instance, it.reply.as_ref().map(|it| it.digest)).hash(state));
    }
}

impl Simulation {
    /// Two instances at rest, on the setup with Secrets.
    pub(super) fn new(settle: Duration) -> Self {
        Self::with(Setup::Secrets, 2, settle)
    }

    pub(super) fn with(setup: Setup, instances: usize, settle: Duration) -> Self {
        let (rollout_timeout, pinning) = (Duration::from_secs(600), setup == Setup::Pinned);
        // With a limit of one, the limit and not the stages would keep two workloads apart.
        let max_concurrent_rollouts = if pinning { 0 } else { 1 };
        let settings =
            Settings { settle, max_concurrent_rollouts, rollout_timeout, pinning, ..Settings::default() }.into();
        let (cluster, instances, (calls, calls_served, reasons)) =
            (Cluster::new(setup), vec![None; instances], Default::default());
        let mut this = Self { cluster, instances, calls, settings, calls_served, reasons };
        this.catch_up();
        while let Some(wait) = this.next_timer() {
            this.apply(Op::Wait(wait));
            this.catch_up();
        }
        this.drain();
        this.cluster.restarts.clear();
        this
    }

    /// The steps that need neither a person, nor a fault, nor time.
    pub(super) fn enabled(&self) -> Vec<Op> {
        let mut ops = Vec::new();
        for (instance, it) in self.instances.iter().enumerate() {
            let Some(it) = it else {
                ops.push(Op::Start { instance });
                continue;
            };
            ops.extend(it.engine.is_standby().then_some(Op::Lead { instance }));
            let watches = (0..WATCHES.len()).filter(|watch| it.has_event(&self.cluster.api, *watch));
            ops.extend(watches.map(|watch| Op::Deliver { instance, watch }));
        }
        ops.extend(self.calls.iter().map(|&Call { id, ref reply, .. }| match reply {
            Some(_) => Op::Reply { id },
            None => Op::Serve { id, loses_reply: false },
        }));
        ops.extend(self.cluster.next_to_roll().map(|_| Op::Roll));
        ops
    }

    /// The milliseconds until an engine wants to be polled again.
    pub(super) fn next_timer(&self) -> Option<u64> {
        let next = self.instances.iter().flatten().filter_map(|it| it.engine.next_requeue()).min()?;
        let wait = next.saturating_duration_since(self.cluster.api.now.instant);
        Some(u64::try_from(wait.as_nanos().div_ceil(1_000_000)).unwrap().max(1))
    }

    pub(super) fn call(&self, id: u64) -> &Call {
        self.calls.iter().find(|it| it.id == id).unwrap()
    }

    pub(super) fn apply(&mut self, op: Op) {
        let cluster = &mut self.cluster;
        match op {
            Op::Edit { secret, key } => cluster.edit(secret, Some((key, &cluster.api.version.to_string()))),
            Op::Set(value) => cluster.edit(0, Some((0, value))),
            Op::Label { secret } => cluster.edit(secret, None),
            Op::ChangeImage => cluster.change_image(),
            Op::StripReceipt => cluster.strip_receipt(),
            Op::Roll => drop(cluster.roll()),
            Op::Wait(milliseconds) => {
                cluster.api.wait(Duration::from_millis(milliseconds));
                (0..self.instances.len())
                    .for_each(|instance| self.run(instance, |it, cluster| it.tick(&mut cluster.api)));
            }
            Op::Relist { instance } => self.run(instance, |it, cluster| it.relist(&cluster.api)),
            Op::Kill { instance, has_sent } => self.kill(instance, has_sent),
            Op::Start { instance } => {
                self.kill(instance, false);
                self.instances[instance] = Some(Instance::start(&self.cluster.api, &self.settings).into());
                self.run(instance, |_, _| ());
            }
            Op::Lead { instance } => self.run(instance, |it, cluster| it.lead(&mut cluster.api)),
            Op::Deliver { instance, watch } => self.run(instance, |it, cluster| it.deliver(&cluster.api, watch)),
            Op::Serve { id, loses_reply } => self.serve(id, loses_reply),
            Op::Reply { id } => {
                let Call { instance, reply, .. } = self.calls.extract_if(.., |it| it.id == id).next().unwrap();
                self.run(instance.unwrap(), |it, cluster| it.receive(&cluster.api, id, &reply.unwrap()));
            }
        }
    }

    fn kill(&mut self, instance: usize, has_sent: bool) {
        self.instances[instance] = None;
        self.calls.retain(|it| it.instance != Some(instance) || (has_sent && it.reply.is_none()));
        for call in self.calls.iter_mut().filter(|it| it.instance == Some(instance)) {
            // The next process may give a request the same id.
            (call.id, call.instance) = (digest(call.id), None);
        }
    }

    fn serve(&mut self, id: u64, loses_reply: bool) {
        self.calls_served += 1;
        let call = self.calls.iter_mut().find(|it| it.id == id).unwrap();
        self.cluster.has_late_deletion |= call.instance.is_none() && matches!(*call.request, Request::DeleteCopies(_));
        match serve(&mut self.cluster, &call.request, loses_reply && call.request.can_lose_reply()) {
            _ if call.instance.is_none() => self.calls.retain(|it| it.id != id),
            Served::Reply(reply) => call.reply = Some(reply),
            Served::Next(request) => (call.id, call.request) = (digest((id, request.describe())), request),
        }
    }

    /// Gives an instance an input, and takes its commands.
    pub(super) fn run(&mut self, index: usize, input: impl FnOnce(&mut Instance, &mut Cluster)) {
        let Some(instance) = self.instances[index].as_mut().map(Arc::make_mut) else { return };
        input(instance, &mut self.cluster);
        for (position, command) in instance.poll(&self.cluster.api).into_iter().enumerate() {
            use Command::*;
            match command {
                Report(_, _, self::Report::Event(event)) => self.reasons.push(event.reason),
                Report(..) | Publish(..) | Reacted(_) | SetHotReload(..) | SetTask(..) | WatchPods(..) | Query(..) => {}
                request => {
                    let (id, request) = (digest((index, instance.history, position)), Request::Command(request).into());
                    self.calls.push(Call { id, instance: Some(index), request, reply: None });
                }
            }
        }
    }

    /// Lets everything run, with no more edits or faults, for an hour.
    pub(super) fn drain(&mut self) {
        for wait in [0, 1, 10, 60, 300, 300, 3000] {
            self.apply(Op::Wait(wait * 1000));
            self.catch_up();
        }
    }

    pub(super) fn catch_up(&mut self) {
        self.catch_up_without(|_, _| false);
    }

    pub(super) fn catch_up_without(&mut self, is_delayed: impl Fn(&Self, Op) -> bool) {
        for _ in 0..2000 {
            let Some(op) = self.enabled().into_iter().find(|op| !is_delayed(self, *op)) else { return };
            self.apply(op);
        }
        panic!("it loops: {:?}", Vec::from_iter(self.calls.iter().map(|it| (it.instance, &it.request))));
    }
}
