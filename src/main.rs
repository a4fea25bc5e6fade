//! The `pawl` command.

mod cluster;
#[cfg(feature = "demo")]
mod demo;
mod http;
mod logging;
mod run;
mod signals;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Restarts Kubernetes workloads exactly once when their Secrets or ConfigMaps change.
#[derive(Parser)]
#[command(name = "pawl", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the operator, in a pod or on a kubeconfig
    Run(run::Args),
    /// Start a throwaway cluster on this machine and show Pawl at work in it
    #[cfg(feature = "demo")]
    Demo(demo::Args),
}

// One thread: the work is all waiting for the API server, and each further thread costs an allocator arena.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(args) => run::run(args).await,
        #[cfg(feature = "demo")]
        Command::Demo(args) => demo::run(args).await,
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
