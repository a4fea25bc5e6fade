//! The fault sweep. Each scenario runs once without faults, and then once with each fault. All runs must end the same.

use std::env;
use std::panic::catch_unwind;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use pawl_core::ShortHash;
use pawl_runtime::task::lock;
use pawl_sandbox::Fault;
use run::{Disturbance, Record, Target};
use scenarios::{ALL, Scenario};

mod gate_skip;
mod route_requests;
mod run;
mod scenarios;
mod staging;
mod tenant_update;

const FAULTS: [Fault; 7] = [
    Fault::KillBefore,
    Fault::KillAfter,
    Fault::KillAndDelay,
    Fault::DropReply,
    Fault::Refuse(409),
    Fault::Refuse(429),
    Fault::Refuse(500),
];
const SCHEDULES: u64 = 14;

fn disturbances(clean: &Record) -> Vec<Disturbance> {
    let mut all = Vec::new();
    for (target, writes) in [(Target::ApiServer, &clean.writes), (Target::Endpoint, &clean.calls)] {
        for (index, write) in writes.iter().enumerate() {
            // Only updates are delayed.
            let faults = FAULTS
                .into_iter()
                .filter(|it| *it != Fault::KillAndDelay || ["PATCH", "PUT"].iter().any(|it| write.starts_with(it)));
            all.extend(faults.map(|fault| Disturbance::At(target, index + 1, fault)));
        }
    }
    let schedule = |seed| Disturbance::Schedule { seed, operators: 1 + seed as usize % 2, restarts_server: seed < 2 };
    all.into_iter().chain((0..SCHEDULES).map(schedule)).collect()
}

/// Runs one scenario. If it panics, the error is the panic's message.
fn attempt(scenario: Scenario, disturbance: Disturbance) -> Result<Record, String> {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let outcome = catch_unwind(|| runtime().block_on(scenario.run(disturbance)));
    outcome.map_err(|panic| panic.downcast_ref::<String>().cloned().unwrap_or("it panicked".into()))
}

fn number(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|it| it.parse().unwrap())
}

fn in_parallel<T: Send, R: Send>(jobs: Vec<T>, work: impl Fn(T) -> Option<R> + Sync) -> Vec<R> {
    let (jobs, results) = (Mutex::new(jobs.into_iter()), Mutex::new(Vec::new()));
    let next = || lock(&jobs).next();
    // Each thread has its own control plane. A sample uses fewer, so that a slow machine does not cause failures.
    let workers = number("PAWL_SWEEP_WORKERS").unwrap_or(if number("PAWL_SWEEP_SAMPLE").is_some() { 3 } else { 6 });
    std::thread::scope(|threads| {
        for _ in 0..workers {
            threads.spawn(|| std::iter::from_fn(next).filter_map(&work).for_each(|it| lock(&results).push(it)));
        }
    });
    results.into_inner().unwrap()
}

/// PAWL_SWEEP_ONLY selects runs by name. PAWL_SWEEP_SAMPLE picks that many at random, seeded by PAWL_SWEEP_SEED.
#[test]
#[ignore = "tests/sweep runs it"]
fn every_run_with_a_fault_ends_like_the_clean_one() {
    let started = Instant::now();
    let only = regex_lite::Regex::new(&env::var("PAWL_SWEEP_ONLY").unwrap_or_default()).unwrap();
    let name = |scenario: Scenario, disturbance: Disturbance| format!("{scenario:?} {disturbance:?}");
    let plan = |scenario, clean: &Record| {
        let all = disturbances(clean).into_iter().filter(|it| only.is_match(&name(scenario, *it)));
        all.map(|it| (scenario, it, clean.outcome.clone())).collect::<Vec<_>>()
    };
    let any = Record { writes: vec!["PUT".into(); 100], calls: vec![String::new(); 100], ..Record::default() };
    let mut cleans = in_parallel(ALL.into_iter().filter(|it| !plan(*it, &any).is_empty()).collect(), |scenario| {
        let clean = attempt(scenario, Disturbance::None).expect("a clean run has failed");
        assert_eq!(clean.outcome.join("; "), scenario.expected_outcome());
        Some((scenario, clean))
    });
    cleans.sort_by_key(|(scenario, _)| *scenario);
    let seed = number("PAWL_SWEEP_SEED").unwrap_or(1);
    let mut runs: Vec<_> = cleans.iter().flat_map(|(scenario, clean)| plan(*scenario, clean)).collect();
    // Sort by a hash of the name, so that one more write in a clean run does not change the whole sample.
    runs.sort_by_cached_key(|(scenario, it, _)| ShortHash::of(&format!("{seed} {}", name(*scenario, *it))));
    runs.truncate(number("PAWL_SWEEP_SAMPLE").map_or(usize::MAX, |it| it as usize));

    let (total, done) = (runs.len(), Mutex::new(0));
    let results = in_parallel(runs, |(scenario, disturbance, expected)| {
        let (began, result) = (Instant::now(), attempt(scenario, disturbance));
        let result = result.and_then(|it| match it.outcome == expected {
            true => Ok(it.was_disturbed),
            false => Err(format!("{:?}, and not {expected:?}", it.outcome)),
        });
        *lock(&done) += 1;
        let verdict = result.as_ref().map_or_else(|why| format!("DIFFERS: {why}"), |_| "ok".into());
        eprintln!("{}/{total} {} {:.1?} {verdict}", lock(&done), name(scenario, disturbance), began.elapsed());
        Some((scenario, disturbance, result))
    });
    report(&cleans, &results, started.elapsed());
    let failed = results.iter().filter(|(.., result)| result.is_err()).map(|(scenario, it, _)| name(*scenario, *it));
    assert_eq!(failed.collect::<Vec<_>>(), [""; 0], "with PAWL_SWEEP_SEED={seed}");
    assert!(results.iter().filter(|it| it.2 == Ok(true)).count() * 2 > total, "most faults did not strike");
}

fn report(cleans: &[(Scenario, Record)], results: &[(Scenario, Disturbance, Result<bool, String>)], time: Duration) {
    println!("| Scenario | Writes | Calls to endpoints | Disturbed runs | Differed | The clean run's outcome |");
    println!("|---|---|---|---|---|---|");
    for (scenario, Record { writes, calls, outcome, .. }) in cleans {
        // A run may need fewer writes than the clean one, and so end before its fault.
        let disturbed: Vec<_> = results.iter().filter(|it| it.0 == *scenario && it.2 != Ok(false)).collect();
        let (writes, calls) = (writes.len(), calls.len());
        let differed = disturbed.iter().filter(|it| it.2.is_err()).count();
        println!("| {scenario:?} | {writes} | {calls} | {} | {differed} | {} |", disturbed.len(), outcome.join("; "));
    }
    println!("{} runs in {} s", results.len(), time.as_secs());
}
