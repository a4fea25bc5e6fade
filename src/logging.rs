//! The operator's log, on standard error.

use std::io::{IsTerminal, stderr};

use clap::ValueEnum;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

#[derive(clap::Args)]
#[command(next_help_heading = "Log")]
pub struct LogArgs {
    /// How to write each line
    #[arg(long, env = "PAWL_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: Format,
    /// The least important lines to write
    #[arg(long, env = "PAWL_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    log_level: Level,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum Level {
    Trace,
    Debug,
    Info,
    #[value(alias = "warning")]
    Warn,
    Error,
}

impl LogArgs {
    pub fn install(&self) {
        let level = match self.log_level {
            Level::Trace => LevelFilter::TRACE,
            Level::Debug => LevelFilter::DEBUG,
            Level::Info => LevelFilter::INFO,
            Level::Warn => LevelFilter::WARN,
            Level::Error => LevelFilter::ERROR,
        };
        // Only Pawl's own lines, at any level: libraries log bodies and headers, which hold Secrets and tokens.
        let own = Targets::new().with_target("pawl", level);
        let lines = fmt::layer().with_writer(stderr).with_target(false);
        let colour = stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(colour).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines.with_filter(own)).init();
    }
}
