//! Loads JSON Lines into OpenSearch or Elasticsearch: nothing lost, nothing doubled, and in order.
//!
//! A worker turns a batch of lines into operations (`plan`), and sends them until each is settled
//! (`send`). The calling thread then counts them (`report`) and moves the `checkpoint` on.

#![forbid(unsafe_code)]

mod access;
mod action;
mod args;
mod checkpoint;
mod demo;
mod fields;
mod http;
mod identity;
mod lock;
mod operation;
mod order;
mod pace;
mod plan;
mod reply;
mod report;
mod send;
mod spans;

use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use common::{Result, generate};

use crate::access::Access;
use crate::args::Args;
use crate::checkpoint::Checkpoint;
use crate::plan::Planner;
use crate::report::Report;
use crate::send::Sender;

fn main() -> ExitCode {
    common::main(load)
}

fn load(args: Args) -> Result {
    let access = Access::new(&args)?;
    let stop = AtomicBool::new(false);
    let input = args.input.open(|| generate::documents(12_000, None))?;
    let sender = Sender::new(&args, &access)?;
    let checkpoint = Checkpoint::open(&args, &access)?;
    let planner = Planner::new(&args, &checkpoint);
    let mut report = Report::new(&args, &checkpoint)?;

    // A failure sets `stop` instead of returning an error, so that requests in flight are accounted for.
    let batches = input.resume(checkpoint.bookmark()).cancel_on(&stop).batches();
    let run = batches
        .max_records(args.batch_docs.get())
        .max_bytes(args.batch_bytes)
        .record_overhead(plan::ACTION_LEN)
        .workers(args.connections())
        .map_ordered(
            |batch| {
                let _guard = sender.halt_on_panic();
                let mut operations = planner.plan(batch);
                checkpoint.before_sending(&operations).inspect_err(|_| sender.halt())?;
                sender.send(&mut operations);
                if sender.is_halted() || (operations.has_failures() && !args.keep_going) {
                    stop.store(true, Relaxed);
                }
                Ok(operations)
            },
            |operations, batch| {
                // Failures are on disk before the checkpoint passes them.
                let tally = report.add(&operations, batch)?;
                checkpoint.advance(&operations, batch.bookmark(), tally)
            },
        );
    report.finish(run.map(drop))
}
