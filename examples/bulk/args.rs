//! The command line.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use common::{InputArgs, parse_size};

use crate::line::IdField;

/// Load JSON Lines, one document a line, into OpenSearch or Elasticsearch.
///
/// Credentials come from the environment: BULK_USER with BULK_PASSWORD, or BULK_API_KEY.
#[derive(clap::Parser)]
#[command(name = "bulk", version)]
pub struct Args {
    /// The server, such as https://search.example.com:9200
    #[arg(long, required_unless_present = "demo")]
    pub url: Option<String>,
    /// The index to load; with --actions, that of lines with no `_index`
    #[arg(long, value_name = "NAME", required_unless_present_any = ["demo", "actions"])]
    pub index: Option<String>,
    /// Take each document's id from this field [default: ids that are unique to this load]
    #[arg(long, value_name = "NAME", conflicts_with = "actions", value_parser = IdField::parse)]
    pub id_field: Option<IdField>,
    /// Let the server choose ids. A document whose request gets no answer is then not sent again
    #[arg(long, conflicts_with = "id_field")]
    pub server_ids: bool,
    /// What to do with each document; with --actions, with those that have no `_op_type`
    #[arg(long, default_value = "index")]
    pub op: Op,
    /// Pass documents through this ingest pipeline
    #[arg(long, value_name = "NAME")]
    pub pipeline: Option<String>,
    /// Read lines as the Python helpers' actions: `_op_type`, `_index`, `_id`, `_source`, ...
    #[arg(long)]
    pub actions: bool,
    /// Go on past documents that fail
    #[arg(long)]
    pub keep_going: bool,
    /// Keep each failed document here, with its path, line and reason
    #[arg(long, value_name = "FILE")]
    pub failures: Option<PathBuf>,
    /// Record progress here, and resume from it
    #[arg(long, value_name = "FILE", conflicts_with = "demo")]
    pub checkpoint: Option<PathBuf>,
    /// The most documents in a request
    #[arg(long, value_name = "N", default_value = "5000", help_heading = "Requests")]
    pub batch_docs: NonZero<usize>,
    /// The most bytes in a request, before compression; a larger document goes alone
    #[arg(long, value_name = "SIZE", default_value = "4M", value_parser = parse_size, help_heading = "Requests")]
    pub batch_bytes: usize,
    /// How many requests may be in flight [default: --threads, or 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024), help_heading = "Requests")]
    connections: Option<u16>,
    /// How long to wait for a reply
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = parse_seconds, help_heading = "Requests")]
    pub timeout: Duration,
    /// How often to send a document again, after a 429, a 5xx or no answer
    #[arg(long, value_name = "N", default_value_t = 10, help_heading = "Requests")]
    pub retries: u32,
    /// Compress requests with gzip
    #[arg(long, help_heading = "Requests")]
    pub compress: bool,
    /// Also trust the certificates in this PEM file: roots, or the server's own
    #[arg(long, value_name = "FILE", help_heading = "Requests")]
    pub ca_cert: Option<PathBuf>,
    #[command(flatten)]
    pub input: InputArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Op {
    /// Replace any document with the same id
    Index,
    /// Fail if the id exists. Data streams need this
    Create,
}

impl Op {
    pub fn name(self) -> &'static str {
        match self {
            Self::Index => "index",
            Self::Create => "create",
        }
    }
}

impl Args {
    /// The index of lines that name none.
    pub fn index(&self) -> Option<&str> {
        self.index.as_deref().or(self.input.demo.then_some("demo"))
    }

    pub fn connections(&self) -> usize {
        // The demo shows its requests in order.
        if self.input.demo {
            1
        } else {
            self.connections.or(self.input.threads).unwrap_or(4).into()
        }
    }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=1e6).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds from 0.001 to 1000000")
}
