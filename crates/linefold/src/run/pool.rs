//! Starting the threads that help the caller.
//!
//! More threads than cores only pay while some of them are blocked. Otherwise they evict each other's
//! buffers and wait for each other's turns. So the surplus starts only if cores are left idle.

use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};

use super::cores;
use crate::source::cannot_start;

/// How long the cores are watched before more threads start: briefly at first, to ramp up quickly.
const SHORTEST_WATCH: Duration = Duration::from_millis(2);
const LONGEST_WATCH: Duration = Duration::from_millis(64);

/// When a thread's processor time was read, and what it was.
pub(super) type Reading = (Instant, Duration);

pub(super) struct Pool {
    /// How many helpers there may be, and how many of them have a core.
    most: usize,
    with_a_core: usize,
    /// The processor time that the workers have had or queued for.
    busy_nanos: AtomicU64,
}

/// What each helper runs, and what happens if one can't start.
#[derive(Clone, Copy)]
pub(super) struct Duties<'d> {
    pub(super) help: &'d (dyn Fn() + Sync),
    pub(super) fail: &'d (dyn Fn(io::Error) + Sync),
}

impl Pool {
    pub(super) fn new(threads: usize, caller_works: bool) -> Self {
        let helpers = |threads: usize| threads - usize::from(caller_works);
        let at_once = if cfg!(target_os = "linux") { threads.min(cores()) } else { threads };
        Self { most: helpers(threads), with_a_core: helpers(at_once), busy_nanos: 0.into() }
    }

    /// Notes the processor time that this thread has had since its `last` reading, after a task.
    pub(super) fn note_use(&self, last: &mut Option<Reading>) {
        // A reading costs as much as a quick task, so it is not taken after every one.
        if self.most > self.with_a_core
            && last.is_none_or(|(at, _)| at.elapsed() > SHORTEST_WATCH / 4)
            && let Some(now) = cpu_time()
            && let Some((_, before)) = last.replace((Instant::now(), now))
        {
            self.busy_nanos.fetch_add(now.saturating_sub(before).as_nanos() as u64, Relaxed);
        }
    }

    /// Runs `lead`, and then waits for the helpers.
    ///
    /// `lead` gets a function that starts them once, given how many could find work, and tells if it has.
    pub(super) fn run(&self, duties: Duties<'_>, lead: impl FnOnce(&dyn Fn(u64) -> bool)) {
        thread::scope(|scope| {
            let (started, running) = (Cell::new(None), Cell::new(None));
            let start = |useful: u64| {
                let wanted = useful.min(self.most as u64) as usize;
                let helpers = started.take().unwrap_or_else(|| {
                    let mut helpers = start_some(scope, duties, wanted.min(self.with_a_core));
                    if wanted > self.with_a_core {
                        let (is_running, ended) = crossbeam_channel::bounded(0);
                        running.set(Some(is_running));
                        helpers.extend(spawn(scope, duties, move || {
                            self.grow(duties, wanted, &ended)
                        }));
                    }
                    helpers
                });
                let any = !helpers.is_empty();
                started.set(Some(helpers));
                any
            };
            lead(&start);
            drop(running.take());
            join(started.take().unwrap_or_default());
        });
    }

    /// Doubles the helpers, up to `wanted`, each time that the cores have been much idle.
    fn grow(&self, duties: Duties<'_>, wanted: usize, ended: &Receiver<()>) {
        thread::scope(|scope| {
            let (mut helpers, mut count, mut watch) =
                (Vec::new(), self.with_a_core, SHORTEST_WATCH);
            // One idle watch may be a hiccup, or threads still starting.
            let mut was_idle = false;
            while count < wanted {
                let (since, busy_before) = (Instant::now(), self.busy_nanos.load(Relaxed));
                if ended.recv_timeout(watch) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
                let busy = Duration::from_nanos(self.busy_nanos.load(Relaxed) - busy_before);
                let is_idle = busy.div_duration_f64(since.elapsed()) < 0.6 * cores() as f64;
                watch = if is_idle { SHORTEST_WATCH } else { LONGEST_WATCH.min(watch * 2) };
                if std::mem::replace(&mut was_idle, is_idle) && is_idle {
                    let more = (count + 1).min(wanted - count);
                    helpers.extend(start_some(scope, duties, more));
                    count += more;
                }
            }
            join(helpers);
        });
    }
}

type Helper<'s> = ScopedJoinHandle<'s, ()>;

fn spawn<'s>(
    scope: &'s Scope<'s, '_>,
    duties: Duties<'_>,
    body: impl FnOnce() + Send + 's,
) -> Option<Helper<'s>> {
    let spawned = thread::Builder::new().name("linefold".into()).spawn_scoped(scope, body);
    spawned.map_err(|error| (duties.fail)(cannot_start(error))).ok()
}

fn start_some<'s>(scope: &'s Scope<'s, '_>, duties: Duties<'s>, count: usize) -> Vec<Helper<'s>> {
    (0..count).map_while(|_| spawn(scope, duties, duties.help)).collect()
}

/// A scope alone would return while its threads are still exiting.
fn join(helpers: Vec<Helper<'_>>) {
    for helper in helpers {
        helper.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload));
    }
}

/// The time that this thread has had a core or has queued for one, where the system tells it.
#[cfg(target_os = "linux")]
fn cpu_time() -> Option<Duration> {
    let had = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    // Without this, cores that others are using would look idle.
    let stats = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    let queued = stats.split(' ').nth(1).and_then(|nanos| nanos.parse().ok());
    Some(Duration::try_from(had).ok()? + Duration::from_nanos(queued.unwrap_or(0)))
}

#[cfg(not(target_os = "linux"))]
fn cpu_time() -> Option<Duration> {
    None
}
