//! `pawl demo`: a story on a throwaway cluster, each step of which is checked against the API server.

mod gate;
mod hot_reload;
mod reload;
mod route;
mod stage;
mod tenant;

use std::{process::ExitCode, time::Instant};

use anyhow::Result;
use stage::Stage;

use crate::signals;

#[derive(clap::Args)]
pub struct Args {
    /// Leave the cluster and the operator running afterwards, for kubectl, until Ctrl-C
    #[arg(long)]
    keep: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut interrupted = std::pin::pin!(signals::interrupted()?);
    let stage = tokio::select! {
        stage = tell() => stage?,
        code = &mut interrupted => return Ok(code.into()),
    };
    if args.keep {
        stage.explain_how_to_explore()?;
        interrupted.await;
    }
    Ok(ExitCode::SUCCESS)
}

async fn tell() -> Result<Stage> {
    let started = Instant::now();
    let mut stage = Stage::set_up().await?;
    reload::chapter(&mut stage).await?;
    hot_reload::chapter(&mut stage).await?;
    gate::chapter(&mut stage).await?;
    route::chapter(&mut stage).await?;
    tenant::chapter(&mut stage).await?;
    stage::say(format_args!("\nEvery step held ({} s).", started.elapsed().as_secs()))?;
    Ok(stage)
}
