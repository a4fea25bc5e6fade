//! The `pawl` command.

mod cluster;
#[cfg(feature = "demo")]
mod demo;
mod http;
mod input;
mod listen;
mod logging;
mod output;
mod run;
mod signals;
mod tenant;
mod wait;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Reacts to changes in Kubernetes: no reaction missed and none repeated, whatever crashes.
#[derive(Parser)]
#[command(name = "pawl", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the operator, in a pod or on a kubeconfig
    Run(Box<run::Args>),
    /// Wait until every consumer of a Secret or ConfigMap runs on its current data
    Wait(wait::Args),
    /// Receive the events of an EventRoute, and print them
    Listen(listen::Args),
    /// Act on a Tenant
    #[command(subcommand)]
    Tenant(tenant::Command),
    /// Print the CustomResourceDefinitions, for `kubectl apply -f -`
    Crds {
        /// How to print them
        #[arg(short, long, default_value = "yaml", value_name = "FORMAT")]
        output: output::Format,
    },
    /// Start a throwaway cluster on this machine and show Pawl at work in it
    #[cfg(feature = "demo")]
    Demo(demo::Args),
}

fn print_crds(format: output::Format) -> anyhow::Result<ExitCode> {
    pawl_api::crds()?.iter().try_for_each(|crd| format.print(crd))?;
    Ok(ExitCode::SUCCESS)
}

// One thread: the work is all waiting for the API server, and each further thread costs an allocator arena.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(args) => run::run(*args).await,
        Command::Wait(args) => wait::run(args).await,
        Command::Listen(args) => listen::run(args).await,
        Command::Tenant(command) => tenant::run(command).await,
        Command::Crds { output } => print_crds(output),
        #[cfg(feature = "demo")]
        Command::Demo(args) => demo::run(args).await,
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
