//! What commands print on standard output.

use std::io::{Write, stdout};

use anyhow::Result;
use serde_json::Value;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    pub fn print(self, value: &Value) -> Result<()> {
        match self {
            Self::Json => writeln!(stdout(), "{value:#}")?,
            Self::Yaml => write!(stdout(), "---\n{}", serde_saphyr::to_string(value)?)?,
        }
        Ok(())
    }
}

/// Prints aligned columns, or nothing if there are no rows.
pub fn print_table<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Result<()> {
    let lines: Vec<[String; N]> = [heading.map(String::from)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        lines.iter().filter_map(|line| line.get(column)).map(String::len).max().unwrap_or(0)
    });
    for line in lines.iter().filter(|_| lines.len() > 1) {
        let cells: Vec<String> = line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        writeln!(stdout(), "{}", cells.join("   ").trim_end())?;
    }
    Ok(())
}
