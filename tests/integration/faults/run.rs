//! One run of a scenario. The operator runs behind fault proxies, and is started again if a fault kills it.

use std::{cell::Cell, time::Duration};

use futures::future::join_all;
use pawl_sandbox::{Fault, Operator, Proxy, Rng};

use crate::harness::*;

/// Longer than the first two retries. Only waiting can show that the operator has stopped writing.
const QUIET: Duration = Duration::from_millis(700);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    ApiServer,
    Endpoint,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disturbance {
    None,
    /// A fault at the write with this number.
    At(Target, usize, Fault),
    /// Random faults in reads and watches, chosen by the seed.
    Schedule {
        seed: u64,
        operators: usize,
        restarts_server: bool,
    },
}

#[derive(Default)]
pub struct Record {
    /// The end state, and the counts of restarts and jobs.
    pub outcome: Vec<String>,
    /// The method and path of each write to the API server, and of each to an endpoint.
    pub writes: Vec<String>,
    pub calls: Vec<String>,
    pub was_disturbed: bool,
}

pub struct Run<'a> {
    env: &'a TestEnv,
    arguments: Vec<&'a str>,
    disturbance: Disturbance,
    api: Proxy,
    endpoint: Option<Proxy>,
    /// The proxy in front of a member's API server, which gets no writes.
    pub member: Option<Proxy>,
    /// Only the writes with this in their path are disturbed.
    pub only: &'static str,
    /// The operator counts as idle after this long without a write.
    pub quiet: Duration,
    has_fired: Cell<bool>,
}

impl<'a> Run<'a> {
    pub async fn new(
        env: &'a TestEnv,
        arguments: &[&'a str],
        endpoint: Option<Proxy>,
        disturbance: Disturbance,
    ) -> Self {
        let api = env.sandbox.proxy(&env.identity).await.unwrap();
        let (arguments, has_fired) = (arguments.into(), false.into());
        Self { env, arguments, disturbance, api, endpoint, member: None, only: "", quiet: QUIET, has_fired }
    }

    /// Restarts the API server, if this run should. A scenario calls this mid-change, with no request of its own open.
    pub async fn midway(&self) {
        if matches!(self.disturbance, Disturbance::Schedule { restarts_server: true, .. }) {
            // A new API server forbids everything until it has read the roles.
            self.env.allow_forbidden();
            self.env.sandbox.restart_api_server().await.unwrap();
        }
    }

    /// Lets `play` make its changes and wait for their effects. After that, even a new operator must not write.
    pub async fn finish(&self, play: impl Future<Output = ()>, outcome: impl AsyncFn() -> Vec<String>) -> Record {
        let (mut target, mut count) = (&self.api, 1);
        match self.disturbance {
            // A fault that never triggers makes the proxy count the writes that `only` names.
            Disturbance::None => target.plan_for(self.only, usize::MAX, Fault::DropReply),
            Disturbance::At(at, write, fault) => {
                target = self.endpoint.as_ref().filter(|_| at == Target::Endpoint).unwrap_or(target);
                target.plan_for(self.only, write, fault);
            }
            Disturbance::Schedule { seed, operators, .. } => {
                self.proxies().for_each(|proxy| proxy.set_read_faults(Some(Rng(seed))));
                self.has_fired.set(true);
                count = operators;
            }
        }
        let mut operators = join_all((0..count).map(|_| self.spawn())).await;
        let is_down = Cell::new(false);
        let supervise = async {
            let kills = target.wait_for_fault().await.unwrap().kills();
            self.has_fired.set(true);
            is_down.set(kills);
            if kills {
                operators.clear();
            }
            target.clear();
            if kills {
                operators.push_mut(self.spawn().await).ready().await.unwrap();
                tokio::time::sleep(QUIET).await;
                is_down.set(false);
            }
            std::future::pending().await
        };
        let run_to_end = async {
            play.await;
            // The fault may strike one of the last writes.
            loop {
                let had_fired = self.has_fired.get();
                until("the next operator has had its time", async || !is_down.get()).await;
                self.api.send_delayed_write().await.unwrap();
                self.wait_until_idle().await;
                if had_fired == self.has_fired.get() {
                    break;
                }
            }
        };
        tokio::select! {
            () = supervise => {}
            () = run_to_end => {}
        }
        assert!(operators.iter_mut().all(|it| it.process.exit_status().is_none()), "the operator has ended");
        target.clear();
        self.proxies().for_each(|proxy| proxy.set_read_faults(None));
        let [writes, calls] = self.writes();
        drop(operators);

        let successor = self.spawn().await;
        successor.ready().await.unwrap();
        tokio::time::sleep(self.quiet).await;
        let [api, endpoint] = self.writes();
        // An Event that was lost in a crash is written at the next start.
        let later = api[writes.len()..]
            .iter()
            .filter(|it| !it.ends_with("/events") && !it.contains("/leases"))
            .chain(&endpoint[calls.len()..]);
        assert_eq!(later.collect::<Vec<_>>(), [""; 0], "a new operator has found work");
        let writes = writes.into_iter().filter(|it| it.contains(self.only)).collect();
        Record { outcome: outcome().await, writes, calls, was_disturbed: self.has_fired.get() }
    }

    async fn spawn(&self) -> Operator {
        self.env.spawn_behind(&self.api, &self.arguments).await
    }

    fn proxies(&self) -> impl Iterator<Item = &Proxy> {
        self.endpoint.iter().chain(&self.member).chain([&self.api])
    }

    fn writes(&self) -> [Vec<String>; 2] {
        [self.api.writes(), self.endpoint.as_ref().map(Proxy::writes).unwrap_or_default()]
    }

    async fn wait_until_idle(&self) {
        // With random faults, the last watch event may take seconds to arrive.
        let quiet = if matches!(self.disturbance, Disturbance::Schedule { .. }) { QUIET * 4 } else { self.quiet };
        until("there is silence", async || self.proxies().all(|it| it.quiet_for() > quiet)).await;
    }
}
