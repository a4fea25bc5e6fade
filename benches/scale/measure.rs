//! Figures, and the table that they go into.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result};

/// Prints each figure as it comes, and remembers whether all kept to their budgets.
#[derive(Default)]
pub struct Table {
    rows: usize,
    missed: usize,
}

impl Table {
    pub fn figure(&mut self, what: &str, value: String) {
        self.row(what, &value, "");
    }

    pub fn budget(&mut self, what: &str, value: String, budget: &str, is_met: bool) {
        self.missed += usize::from(!is_met);
        self.row(what, &value, &format!("{budget}{}", if is_met { "" } else { " (MISSED)" }));
    }

    fn row(&mut self, what: &str, value: &str, budget: &str) {
        if self.rows == 0 {
            println!("| Measure | Result | Budget |\n|---|---|---|");
        }
        self.rows += 1;
        println!("| {what} | {value} | {budget} |");
    }

    pub fn finish(self) -> ExitCode {
        if self.missed == 0 && self.rows > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

/// The most resident memory that a process has had, in MiB.
pub fn peak_memory(pid: u32) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).context("the benchmark needs Linux's /proc")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("there is no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

/// A percentile, in milliseconds.
pub fn percentile(samples: &[Duration], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_unstable();
    sorted.get(sorted.len() * percent / 100).map_or(f64::NAN, |sample| sample.as_secs_f64() * 1000.0)
}
