//! Loads JSON Lines into OpenSearch or Elasticsearch: nothing lost, nothing doubled, and in order.
//!
//! A worker turns a batch of lines into operations (`plan`), and sends them until each is settled
//! (`send`). `order` holds an operation back while an earlier one has the same id. The calling thread
//! then counts the batches in input order (`report`), and moves the `checkpoint` on.
//!
//! Most of the rest is about requests that get no answer. These terms are used throughout:
//!
//! - An operation is *settled* once no run will send it again. It has succeeded or failed, or its
//!   outcome is *unknown*, which means that what the server holds for it can't be told.
//! - It is *in doubt* if it was sent and no answer came, so it may or may not have taken effect.
//! - It is *late*, or a *straggler*, if that attempt may still be running, and so could take effect
//!   after a later line with the same id.
//! - A *target* is the name that it is sent to: an index, an alias or a data stream.
//! - A *load* is the whole job. It takes several *runs* if it is resumed from a checkpoint.

#![forbid(unsafe_code)]

mod access;
mod action;
mod args;
mod checkpoint;
mod demo;
mod fault;
mod fields;
mod http;
mod identity;
mod inquiry;
mod line;
mod line_states;
mod operation;
mod order;
mod overwrites;
mod places;
mod plan;
mod reply;
mod report;
mod send;
mod stragglers;
mod targets;
mod throttle;
mod tls;
mod upgrade;

use std::process::ExitCode;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use common::{Result, generate, note};

use crate::access::Access;
use crate::args::Args;
use crate::checkpoint::Checkpoint;
use crate::http::Client;
use crate::order::Order;
use crate::plan::Planner;
use crate::reply::Server;
use crate::report::Report;
use crate::send::{HaltOnPanic, Sender};

// A signal's handler shares these with the load.
static ORDER: LazyLock<Order> = LazyLock::new(Order::default);
static STOP_READING: AtomicBool = AtomicBool::new(false);
static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

fn main() -> ExitCode {
    common::main(load)
}

fn load(args: Args) -> Result {
    let access = Access::new(&args)?;
    let input = args.input.open(|| generate::documents(12_000, None))?;
    let server = Server { client: Client::new(&args, &access.credentials)?, access: &access };
    let checkpoint = Checkpoint::open(&args, &access, |load| {
        let pause = |retry| retry <= args.retries && ORDER.sleep(throttle::backoff(retry, None));
        server.await_tasks(&send::tag_prefix(load), pause)
    })?;
    let planner = Planner { args: &args, earlier: &checkpoint.earlier };
    let sender = Sender::new(&args, &server, &checkpoint, &ORDER);
    let mut report = Report::new(&args, &checkpoint)?;
    common::on_first_signal(|| {
        IS_INTERRUPTED.store(true, SeqCst);
        ORDER.halt();
        STOP_READING.store(true, SeqCst);
        note("waiting for the requests in flight; a second signal stops at once");
    });

    // A failure sets a flag instead of returning an error, so that requests in flight are accounted for.
    let batches = input.resume(checkpoint.bookmark()).cancel_on(&STOP_READING).batches();
    let run = batches
        .max_records(args.batch_docs.get())
        .max_bytes(args.batch_bytes)
        .record_overhead(plan::ACTION_LEN)
        .workers(args.connections())
        .map_ordered(
            |batch| {
                let _guard = HaltOnPanic(&ORDER);
                let mut operations = planner.plan(batch);
                sender.send(&mut operations)?;
                if ORDER.is_halted() || (operations.has_failures() && !args.keep_going) {
                    STOP_READING.store(true, SeqCst);
                }
                Ok(operations)
            },
            |operations, batch| {
                sender.overwrites.forget_until(operations.batch);
                // Failures are on disk before the checkpoint passes them.
                let tally = report.add(&operations, batch)?;
                checkpoint.advance(&operations, batch.bookmark(), tally)
            },
        );
    report.finish(run.map(drop), IS_INTERRUPTED.load(SeqCst))
}
