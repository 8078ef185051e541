//! The command-line arguments. clap shows their doc comments as the text of `--help`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::render::OutputFormat;
use crate::session::{compute_default_memory_limit, parse_memory_size};

/// Mine itemsets, rules, sequences and subgraphs with SQL.
///
/// Without -c or -f, statements come from standard input or, on a terminal, from a prompt.
#[derive(clap::Parser)]
#[command(
    name = "dfmine",
    version,
    args_conflicts_with_subcommands = true,
    disable_help_subcommand = true
)]
pub struct Arguments {
    /// Files, directories or globs to open as tables: sales.parquet becomes the table sales
    #[arg(value_name = "DATA")]
    pub data: Vec<String>,

    /// Run these statements, then exit
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    pub command: Option<String>,

    /// Run the statements in this file, then exit
    #[arg(short, long, conflicts_with = "command")]
    pub file: Option<PathBuf>,

    /// The format of results [default: from the extension of the output file, else table]
    #[arg(long, value_parser = create_format_parser())]
    pub format: Option<OutputFormat>,

    /// Write results to this file. A failed query leaves it unchanged
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    #[command(flatten)]
    pub resources: ResourceArguments,

    /// Run queries on the cluster of this scheduler
    #[cfg(feature = "cluster")]
    #[arg(long, value_name = "df://HOST:PORT")]
    pub cluster: Option<crate::cluster::Scheduler>,

    #[cfg(feature = "cluster")]
    #[command(subcommand)]
    pub cluster_command: Option<crate::cli::cluster::ClusterCommand>,
}

// The thread and memory limits, shared by the shell and `dfmine executor`.
#[derive(clap::Args)]
pub struct ResourceArguments {
    /// Cores to use [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    /// Memory for queries, such as 500m or 2g [default: 60% of the machine's or container's]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory_size)]
    memory_limit: Option<usize>,
}

impl ResourceArguments {
    pub fn thread_count(&self) -> usize {
        let count_cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.threads.map_or_else(count_cores, usize::from)
    }

    pub fn memory_limit(&self) -> usize {
        self.memory_limit.unwrap_or_else(compute_default_memory_limit)
    }
}

pub fn list_format_names() -> impl Iterator<Item = &'static str> {
    OutputFormat::ALL.iter().map(|format| format.name())
}

fn create_format_parser() -> impl TypedValueParser<Value = OutputFormat> {
    PossibleValuesParser::new(list_format_names()).try_map(|name| {
        OutputFormat::from_name(&name).ok_or_else(|| format!("unknown output format '{name}'"))
    })
}
