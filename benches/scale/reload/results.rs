//! The figures of each subject's runs, and the table that sets them side by side.

use std::collections::BTreeMap;

use super::Subject;
use crate::measure::{Table, spread};

pub const SUBJECTS: [&str; 3] = ["Pawl, `--settle 0`", "Pawl, default", "Reloader"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    Memory,
    StormMemory,
    Start,
    BareWrite,
    Median,
    Tail,
    Cpu,
    BareRotation,
    Rotation,
    RotationCpu,
    FanOut,
    Requests,
    AllRequests,
    Bytes,
    Unused,
}

impl Measure {
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Memory => ("Peak memory", "MiB"),
            Self::StormMemory => ("The same with 500 restarts at once", "MiB"),
            Self::Start => ("Start-up", "s"),
            Self::BareWrite => ("A bare write, median", "ms"),
            Self::Median => ("Write to restart, median", "ms"),
            Self::Tail => ("Write to restart, 99th percentile", "ms"),
            Self::Cpu => ("CPU time of a change", "ms"),
            Self::BareRotation => ("500 Secrets rotated and restarted by a bare client", "s"),
            Self::Rotation => ("500 Secrets rotated at once", "s"),
            Self::RotationCpu => ("The operator's CPU time in that rotation", "s"),
            Self::FanOut => ("One Secret with 500 consumers", "s"),
            Self::Requests => ("A change with one consumer, history aside", "requests"),
            Self::AllRequests => ("The same with its share of the history", "requests"),
            Self::Bytes => ("Traffic of that change, with history", "KB"),
            Self::Unused => ("1,000 edits of Secrets that nobody uses", "requests"),
        }
    }

    pub fn title(self) -> &'static str {
        self.names().0
    }

    pub fn unit(self) -> &'static str {
        self.names().1
    }
}

/// Each run's figure, by measure and by index in [`SUBJECTS`].
#[derive(Default)]
pub struct Results(BTreeMap<Measure, [Vec<f64>; 3]>);

impl Results {
    pub fn add(&mut self, measure: Measure, subject: Subject<'_>, value: f64) {
        eprintln!("  {}: {value:.2} {}", measure.title(), measure.unit());
        let [eager, default, reloader] = self.0.entry(measure).or_default();
        match subject {
            Subject::Eager => eager.push(value),
            Subject::Default => default.push(value),
            Subject::Reloader(_) => reloader.push(value),
        }
    }

    /// The figure of Pawl's first run, which adopts every workload.
    pub fn first(&self, measure: Measure) -> f64 {
        self.0.get(&measure).and_then(|[eager, ..]| eager.first().copied()).unwrap_or(f64::NAN)
    }

    /// Each subject's minimum, median and maximum.
    pub fn spreads(&self, measure: Measure) -> [Option<[f64; 3]>; 3] {
        self.0.get(&measure).cloned().unwrap_or_default().map(spread)
    }

    /// Each budget, with whether it is met. Those that need Reloader are left out without it.
    fn budgets(&self, measure: Measure) -> Vec<(String, bool)> {
        let median = |measure| self.spreads(measure).map(|it| it.map(|[_, median, _]| median));
        let ([Some(own), _, peer], [Some([.., most]), ..]) = (median(measure), self.spreads(measure)) else {
            return Vec::new();
        };
        let beats = |own: f64, times: f64| {
            peer.map(|peer| (format!("{times} times less: {:.1}", peer / own), peer / own >= times))
        };
        let within = |bare, times: f64| {
            let [bare, ..] = median(bare);
            bare.map(|bare| (format!("{times} times the bare one: {:.1}", own / bare), own / bare <= times))
        };
        let budgets = match measure {
            Measure::Memory => [Some(("22 MiB".into(), most <= 22.0)), beats(most, 10.0)],
            Measure::StormMemory => [Some(("30 MiB".into(), most <= 30.0)), beats(most, 10.0)],
            Measure::Median => [within(Measure::BareWrite, 3.0), None],
            Measure::Tail | Measure::Bytes => [peer.map(|peer| ("below Reloader's".into(), own < peer)), None],
            Measure::Rotation => [beats(own, 5.0), within(Measure::BareRotation, 2.0)],
            Measure::FanOut => [beats(own, 20.0), None],
            Measure::Requests => [Some(("3".into(), own <= 3.0)), beats(own, 2.0)],
            Measure::Unused => [Some(("0".into(), own == 0.0)), None],
            Measure::Start
            | Measure::BareWrite
            | Measure::Cpu
            | Measure::BareRotation
            | Measure::RotationCpu
            | Measure::AllRequests => [None, None],
        };
        budgets.into_iter().flatten().collect()
    }

    pub fn report(&self, table: &mut Table) {
        table.begin(&SUBJECTS);
        for measure in self.0.keys() {
            let cells = self.spreads(*measure).map(|spread| match spread {
                Some([least, median, most]) if least < most => format!("{median:.1} ({least:.1}–{most:.1})"),
                Some([_, only, _]) => format!("{only:.1}"),
                None => String::new(),
            });
            table.row(&format!("{}, {}", measure.title(), measure.unit()), &cells, &self.budgets(*measure));
        }
    }
}
