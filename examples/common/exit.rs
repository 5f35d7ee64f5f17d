//! How a program starts and ends.

use std::error::Error;
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::OnceLock;
use std::time::Instant;

use linefold::ErrorKind;

use crate::{Result, advice, meter};

static PROGRAM: OnceLock<String> = OnceLock::new();

/// A mistake in the command line that only shows after parsing.
#[derive(Debug)]
pub struct Usage(pub String);

impl Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error for Usage {}

/// Parses the command line and calls `run`. An error is printed as one line, and gives exit status 1,
/// or 2 if it is a [`Usage`] error.
pub fn main<Args: clap::Parser>(run: impl FnOnce(Args) -> Result) -> ExitCode {
    let started = Instant::now();
    let mut command = Args::command();
    PROGRAM.get_or_init(|| command.get_name().to_owned());
    let args = Args::from_arg_matches_mut(&mut command.get_matches_mut());
    match run(args.unwrap_or_else(|error| error.format(&mut command).exit())) {
        Ok(()) => {
            meter::print_stats(started.elapsed());
            ExitCode::SUCCESS
        }
        Err(error) if is_closed_output(&*error) => ExitCode::SUCCESS,
        Err(error) => {
            note(
                describe(&*error, &command).replace("guess_shard_starts(false)", "--exact-shards"),
            );
            ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
        }
    }
}

/// Writes one line to standard error, after the program's name and with control characters escaped.
pub fn note(message: impl Display) {
    let program = PROGRAM.get().map_or_else(String::new, |program| format!("{program}: "));
    let line = format!("{program}{}\n", escape_controls(&message.to_string()));
    // There is nowhere left to report a failure of this.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// `text` with nothing in it that a terminal would act on.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character.is_control() {
            true => escaped.extend(character.escape_default()),
            false => escaped.push(character),
        }
    }
    escaped
}

/// The message of `error`, naming the program's flags instead of the library's settings.
fn describe(error: &(dyn Error + 'static), command: &clap::Command) -> String {
    let Some(error) = error.downcast_ref::<linefold::Error>() else { return format!("{error:#}") };
    let message = advice::in_flags(error, command);
    match message.rsplit_once("max_record") {
        Some((before, after)) if error.kind() == ErrorKind::RecordTooLong => {
            format!("{before}--max-record{after}")
        }
        _ => message,
    }
}

/// Whether the reader of the output has gone away, as `head` does. That is not a failure.
fn is_closed_output(error: &(dyn Error + 'static)) -> bool {
    let cause = match error.downcast_ref::<linefold::Error>() {
        Some(error) => error.downcast_ref().filter(|_| error.kind() == ErrorKind::Sink),
        None => error.downcast_ref::<io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
