//! Counts outcomes, and reports each failure.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use common::{Result, in_file, note};
use linefold::{ErrorKind, Record, RecordBatch};
use serde_json::json;

use crate::args::Args;
use crate::checkpoint::{Checkpoint, Tally};
use crate::operation::{Operations, Outcome, Reason};

/// How many failures are shown when a file has them all.
const SHOWN: u64 = 10;

pub struct Report<'a> {
    args: &'a Args,
    tally: Tally,
    failures: Option<File>,
    shown: u64,
    /// Failures that a resumed load will send again. They are reported only at the end, so that the
    /// checkpoint's tally doesn't include them.
    postponed: Vec<Failure>,
    /// The path and number of the first line that is left to do.
    left_at: Option<String>,
    /// Why the load had to stop, as the earliest batch that knew of a reason gave it.
    halt: Option<Reason>,
}

struct Failure {
    message: String,
    json: String,
}

impl<'a> Report<'a> {
    pub fn new(args: &'a Args, checkpoint: &Checkpoint) -> Result<Self> {
        let mut tally = checkpoint.earlier.tally.clone();
        let failures =
            args.failures.as_deref().map(|path| open(path, args, &mut tally)).transpose()?;
        Ok(Self {
            args,
            tally,
            failures,
            shown: 0,
            postponed: Vec::new(),
            left_at: None,
            halt: None,
        })
    }

    /// Takes the next batch in input order, and returns the totals so far.
    pub fn add(&mut self, operations: &Operations, batch: &RecordBatch<'_>) -> Result<&Tally> {
        let mut failures = Vec::new();
        for operation in &operations.list {
            let record = || batch.record(operation.record);
            let is_left = matches!(operation.outcome, Outcome::Pending | Outcome::Postponed(_));
            if is_left && self.left_at.is_none() {
                self.left_at = Some(position(record())?);
            }
            match &operation.outcome {
                Outcome::Pending | Outcome::Counted => {}
                Outcome::Succeeded => self.tally.succeeded += 1,
                Outcome::Failed(reason) => failures.push(Failure::new(record(), reason, false)?),
                Outcome::Unknown(reason) => failures.push(Failure::new(record(), reason, true)?),
                Outcome::Postponed(reason) | Outcome::Unfinished(reason) => {
                    self.postponed.push(Failure::new(record(), reason, operation.in_doubt)?);
                }
            }
        }
        self.halt = self.halt.take().or_else(|| operations.halt.clone());
        self.record_failures(&failures, true)?;
        Ok(&self.tally)
    }

    /// Prints the totals, unless the load ended with an error. Any failure is an error too.
    pub fn finish(
        mut self,
        run: std::result::Result<(), linefold::Error>,
        is_interrupted: bool,
    ) -> Result {
        let (postponed, loaded) = (std::mem::take(&mut self.postponed), self.tally.succeeded);
        self.record_failures(&postponed, self.halt.is_none())?;
        if let (Some(reason), Some(at)) = (&self.halt, &self.left_at) {
            linefold::bail!("{at}: {reason}; the load stopped here, with {loaded} acknowledged");
        }
        let is_cut_short = match run {
            Err(error) if error.kind() != ErrorKind::Cancelled => return Err(error.into()),
            run => run.is_err() || self.left_at.is_some(),
        };
        if is_interrupted {
            let at = self.left_at.map_or_else(String::new, |at| at + ": ");
            linefold::bail!("{at}a signal stopped the load, with {loaded} acknowledged");
        }
        let failed = self.tally.failed;
        let printed = writeln!(io::stdout(), r#"{{"succeeded":{loaded},"failed":{failed}}}"#);
        if failed == 0 {
            return Ok(printed?);
        }
        let mut message = format!("{failed} of {} failed", loaded + failed);
        if let Some(path) = &self.args.failures {
            message += &format!(", and are in {}", path.display());
        }
        if is_cut_short {
            message += &match &self.halt {
                Some(reason) => format!("; the load stopped early: {reason}"),
                None => "; the load stopped early (--keep-going goes on past failures)".into(),
            };
        }
        Err(message.into())
    }

    /// Counts `failures` and appends them to the `--failures` file. If `aloud`, it also prints them.
    fn record_failures(&mut self, failures: &[Failure], aloud: bool) -> Result {
        self.tally.failed += failures.len() as u64;
        for failure in failures.iter().filter(|_| aloud) {
            if self.failures.is_none() || self.shown < SHOWN {
                note(&failure.message);
                self.shown += 1;
            }
        }
        let Some(file) = self.failures.as_mut().filter(|_| !failures.is_empty()) else {
            return Ok(());
        };
        let lines: String = failures.iter().map(|failure| &*failure.json).collect();
        let named = |error| format!("--failures: {error}");
        file.write_all(lines.as_bytes()).map_err(named)?;
        if let Some((_, len)) = &mut self.tally.failures {
            file.sync_data().map_err(named)?;
            *len += lines.len() as u64;
        }
        Ok(())
    }
}

impl Failure {
    fn new(record: Record<'_>, reason: &Reason, is_unknown: bool) -> Result<Self> {
        let json = json!({
            "path": record.path().map(Path::to_string_lossy),
            "line": record.line()?,
            "outcome": if is_unknown { "unknown" } else { "failed" },
            "status": reason.status,
            "reason": *reason.text,
            "document": String::from_utf8_lossy(&record),
        });
        let doubt = if is_unknown { "unknown outcome: " } else { "" };
        let message = format!("{}: {doubt}{reason}", position(record)?);
        Ok(Self { message, json: format!("{json}\n") })
    }
}

fn position(record: Record<'_>) -> Result<String> {
    Ok(format!("{}:{}", record.path().unwrap_or(Path::new("-")).display(), record.line()?))
}

/// Opens the file of failures, and cuts it back to those that the checkpoint counts. Any that a killed
/// run wrote after its last checkpoint will be reported again by this one.
fn open(path: &Path, args: &Args, tally: &mut Tally) -> Result<File> {
    if let Some(stream) = common::open_stream(path).map_err(in_file(path))? {
        tally.failures = None;
        return Ok(stream);
    }
    let full_name = || fs::canonicalize(path).map(|path| path.display().to_string());
    let kept = match &tally.failures {
        _ if tally.failed == 0 => 0,
        Some((name, len)) if full_name().is_ok_and(|own| own == *name) => *len,
        _ => u64::MAX,
    };
    let others = args.input.files.iter().chain(&args.checkpoint).chain(&args.ca_cert);
    common::write_whole(path, &others.cloned().collect::<Vec<_>>(), |out| {
        if let Ok(earlier) = File::open(path) {
            io::copy(&mut earlier.take(kept), out)?;
        }
        Ok(())
    })?;
    let mut file = File::options().append(true).open(path).map_err(in_file(path))?;
    tally.failures = Some((full_name()?, file.seek(io::SeekFrom::End(0))?));
    Ok(file)
}
