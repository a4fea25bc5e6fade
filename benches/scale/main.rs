//! Measures the real `pawl` binary from outside, on a real control plane. docs/performance.md has the method.
//!
//! `cargo bench` runs every part; `cargo bench -- NAME` runs one.

mod commands;
mod fleet;
mod gate;
mod hot;
mod measure;
mod reload;
mod route;
mod tenant;

use std::process::ExitCode;

use anyhow::Result;
use measure::Table;

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let names: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_wanted = |name: &str| names.is_empty() || names.iter().any(|it| it == name);
    let mut table = Table::default();
    if is_wanted("reload") {
        reload::run(&mut table).await?;
    }
    if is_wanted("hot") {
        hot::run(&mut table)?;
    }
    if is_wanted("gate") {
        gate::run(&mut table).await?;
    }
    if is_wanted("route") {
        route::run(&mut table).await?;
    }
    if is_wanted("tenant") {
        tenant::run(&mut table).await?;
    }
    Ok(table.finish())
}
