//! Starting the helpers, which are the worker threads other than the caller.
//!
//! More threads than cores are only useful while some of them are blocked. Otherwise they push each other's
//! buffers out of the cache, and wait for threads that have no core. So at first only one worker starts for
//! each core. If the user asked for more, a *monitor* thread watches how much processor time the workers
//! get, and adds helpers whenever cores are left idle.
//!
//! That time can only be measured on Linux. Elsewhere all helpers start at once.

use std::cell::{OnceCell, RefCell};
use std::io;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::cores;
use crate::source::cannot_start;

/// The bounds on the time between the monitor's checks. That time doubles while the cores are busy, and
/// drops to the shortest when they are idle.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(2);
const LONGEST_INTERVAL: Duration = Duration::from_millis(64);
/// The cores count as idle while the workers use less than this share of them.
const IDLE_BELOW: f64 = 0.6;
/// With fewer tasks than this, the caller does not wait to meet a helper, since it could do them sooner.
const FEW_TASKS: u64 = 3;

/// A thread's [`cpu_time`], and when it was read.
pub(super) struct CpuSample {
    at: Instant,
    cpu_time: Duration,
}

/// How many helpers a run may have, and the measurements that decide when to start them.
pub(super) struct Helpers {
    /// How many helpers there may be in all.
    max: usize,
    /// How many start without waiting for the monitor. It is at most `max`.
    initial: usize,
    /// The sum of the workers' [`cpu_time`] so far. It is only kept if there may be a monitor.
    busy_nanos: AtomicU64,
    /// Where the caller meets the last of the initial helpers.
    ///
    /// Linux may queue a new thread behind its parent for milliseconds while another core is idle, but it
    /// looks for an idle core when it wakes a thread. At a barrier, one of the two sleeps and is woken.
    meeting: Barrier,
}

/// Lets the caller start its helpers partway through [`Helpers::scope`].
pub(super) struct Starter<'scope, 'env> {
    spawner: Spawner<'scope, 'env>,
    helpers: &'env Helpers,
    /// The initial helpers, and the monitor if there is one. Set by the first call of `start`.
    threads: OnceCell<Vec<ScopedJoinHandle<'scope, ()>>>,
    /// Nothing is sent on this. Dropping it tells the monitor that the run is over.
    keep_monitor: RefCell<Option<Sender<()>>>,
}

/// What is needed to start a helper. The caller and the monitor each have a copy.
#[derive(Clone, Copy)]
struct Spawner<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    run_helper: &'env (dyn Fn() + Sync),
    on_error: &'env (dyn Fn(io::Error) + Sync),
}

impl Helpers {
    /// For a run that maps on `threads` threads, of which the caller is one if `caller_maps`.
    pub(super) fn new(threads: usize, caller_maps: bool) -> Self {
        // Elsewhere there is no `cpu_time` to go by, so all start at once.
        let initial = if cfg!(target_os = "linux") { threads.min(cores()) } else { threads };
        let caller = usize::from(caller_maps);
        let (max, initial) = (threads - caller, initial - caller);
        Self { max, initial, busy_nanos: 0.into(), meeting: Barrier::new(2) }
    }

    /// Calls `run_caller`, and then waits for the helpers that it started.
    ///
    /// Each helper calls `run_helper`. If the system refuses a thread, `on_error` is told.
    pub(super) fn scope(
        &self,
        run_helper: &(dyn Fn() + Sync),
        on_error: &(dyn Fn(io::Error) + Sync),
        run_caller: impl FnOnce(&Starter<'_, '_>),
    ) {
        thread::scope(|scope| {
            let spawner = Spawner { scope, run_helper, on_error };
            let (threads, keep_monitor) = Default::default();
            let starter = Starter { spawner, helpers: self, threads, keep_monitor };
            run_caller(&starter);
            drop(starter.keep_monitor);
            join(starter.threads.into_inner().unwrap_or_default());
        });
    }

    /// Adds the processor time that this thread has had since its `last` sample to the total that the
    /// monitor watches. It does nothing in a run that can have no monitor.
    pub(super) fn note_cpu_use(&self, last: &mut Option<CpuSample>) {
        // A sample costs as much as a quick task, so it is not taken after every one.
        if self.max > self.initial
            && last.as_ref().is_none_or(|last| last.at.elapsed() > SHORTEST_INTERVAL / 4)
            && let Some(cpu_time) = cpu_time()
            && let Some(before) = last.replace(CpuSample { at: Instant::now(), cpu_time })
        {
            let used = cpu_time.saturating_sub(before.cpu_time);
            self.busy_nanos.fetch_add(used.as_nanos() as u64, Relaxed);
        }
    }

    /// The monitor's loop. It doubles the number of workers each time that the cores have been idle for two
    /// intervals in a row. It returns when there are `wanted` helpers or the run is over, once those that
    /// it started have ended.
    fn monitor(&self, spawner: Spawner<'_, '_>, wanted: usize, run_is_over: &Receiver<()>) {
        let (mut added, mut count, mut interval) = (Vec::new(), self.initial, SHORTEST_INTERVAL);
        let mut was_idle = false;
        while count < wanted {
            let (since, busy_before) = (Instant::now(), self.busy_nanos.load(Relaxed));
            if run_is_over.recv_timeout(interval) != Err(RecvTimeoutError::Timeout) {
                break;
            }
            let busy = Duration::from_nanos(self.busy_nanos.load(Relaxed) - busy_before);
            let is_idle = busy.div_duration_f64(since.elapsed()) < IDLE_BELOW * cores() as f64;
            interval = if is_idle { SHORTEST_INTERVAL } else { LONGEST_INTERVAL.min(interval * 2) };
            // One idle interval may be chance, or threads that are still starting.
            if was_idle && is_idle {
                let more = (count + 1).min(wanted - count);
                added.extend(spawner.spawn_helpers(more));
                count += more;
            }
            was_idle = is_idle;
        }
        join(added);
    }
}

impl Starter<'_, '_> {
    /// Starts helpers, but no more than there are `tasks_left`. Only the first call does anything.
    pub(super) fn start(&self, tasks_left: u64) {
        let Self { spawner, helpers, .. } = *self;
        self.threads.get_or_init(|| {
            let wanted = tasks_left.min(helpers.max as u64) as usize;
            let mut threads = match wanted.min(helpers.initial) {
                count if tasks_left < FEW_TASKS => spawner.spawn_helpers(count),
                count => spawner.spawn_and_meet(count, &helpers.meeting),
            };
            if wanted > helpers.initial {
                let (keep_monitor, run_is_over) = crossbeam_channel::bounded(0);
                self.keep_monitor.replace(Some(keep_monitor));
                threads
                    .extend(spawner.spawn(move || helpers.monitor(spawner, wanted, &run_is_over)));
            }
            threads
        });
    }

    pub(super) fn has_started_any(&self) -> bool {
        self.threads.get().is_some_and(|threads| !threads.is_empty())
    }
}

impl<'scope, 'env> Spawner<'scope, 'env> {
    /// Starts a thread. If the system refuses, tells `on_error` and returns `None`.
    fn spawn(self, body: impl FnOnce() + Send + 'scope) -> Option<ScopedJoinHandle<'scope, ()>> {
        spawn(self.scope, body).map_err(self.on_error).ok()
    }

    fn spawn_helpers(self, count: usize) -> Vec<ScopedJoinHandle<'scope, ()>> {
        (0..count).map_while(|_| self.spawn(self.run_helper)).collect()
    }

    /// As [`spawn_helpers`](Self::spawn_helpers), but this thread and the last helper wait for each other
    /// at `meeting`.
    fn spawn_and_meet(
        self,
        count: usize,
        meeting: &'env Barrier,
    ) -> Vec<ScopedJoinHandle<'scope, ()>> {
        let mut threads = self.spawn_helpers(count.saturating_sub(1));
        let meet_and_help = move || {
            meeting.wait();
            (self.run_helper)();
        };
        if threads.len() + 1 == count
            && let Some(last) = self.spawn(meet_and_help)
        {
            meeting.wait();
            threads.push(last);
        }
        threads
    }
}

/// Starts a thread that is named `linefold`.
pub(super) fn spawn<'scope>(
    scope: &'scope Scope<'scope, '_>,
    body: impl FnOnce() + Send + 'scope,
) -> io::Result<ScopedJoinHandle<'scope, ()>> {
    thread::Builder::new().name("linefold".into()).spawn_scoped(scope, body).map_err(cannot_start)
}

/// Waits until `threads` have exited, and resumes any panic of theirs.
///
/// The end of a scope would wait only for their closures, and not for the destructors of their
/// thread-locals.
pub(super) fn join(threads: Vec<ScopedJoinHandle<'_, ()>>) {
    for thread in threads {
        thread.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload));
    }
}

/// The total time that this thread has run on a core or has been queued for one.
#[cfg(target_os = "linux")]
fn cpu_time() -> Option<Duration> {
    let run = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    // The second number in this file is the time spent queued. Without it, cores that other processes are
    // using would look idle.
    let stats = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    let waited = stats.split(' ').nth(1).and_then(|nanos| nanos.parse().ok());
    Some(Duration::try_from(run).ok()? + Duration::from_nanos(waited.unwrap_or(0)))
}

#[cfg(not(target_os = "linux"))]
fn cpu_time() -> Option<Duration> {
    None
}
