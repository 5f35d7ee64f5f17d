//! Ending on SIGINT, SIGTERM or SIGHUP with no draft or lock file left behind.

use std::sync::{Mutex, Once, PoisonError};

/// What to call instead of ending the process on the next signal. That signal takes it out.
static ON_FIRST: Mutex<Option<Box<dyn FnOnce() + Send>>> = Mutex::new(None);

/// Lets a program wind down: the first signal only calls `notice`, and the second ends the process.
pub fn on_first_signal(notice: impl FnOnce() + Send + 'static) {
    *ON_FIRST.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(notice));
    clean_up_on_signal();
}

/// From now on, a signal removes the files of unfinished saves before it ends the process.
pub fn clean_up_on_signal() {
    static STARTED: Once = Once::new();
    STARTED.call_once(start);
}

#[cfg(unix)]
fn start() {
    use std::time::{Duration, Instant};

    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    use signal_hook::iterator::Signals;
    use signal_hook::low_level::emulate_default_handler;

    /// `timeout` signals its child and then its whole process group, so the child gets the signal
    /// twice. Two signals within this time count as one.
    const SAME_SIGNAL: Duration = Duration::from_millis(250);

    // If the handler can't be set up, signals keep their usual effect, and the next run cleans up.
    let Ok(mut signals) = Signals::new([0; 0]) else { return };
    let handle = signals.handle();
    let thread = std::thread::Builder::new().spawn(move || {
        let mut noticed: Option<Instant> = None;
        for signal in &mut signals {
            let notice = ON_FIRST.lock().unwrap_or_else(PoisonError::into_inner).take();
            match notice {
                Some(notice) => {
                    notice();
                    noticed = Some(Instant::now());
                }
                None if noticed.is_some_and(|it| it.elapsed() < SAME_SIGNAL) => {}
                // Dying of the signal itself lets the parent see it, so that Ctrl-C also ends a shell's
                // loop.
                None => linefold::save::clean_up(|| _ = emulate_default_handler(signal)),
            }
        }
    });
    // A signal that is ignored must stay so, as SIGHUP is under `nohup`, and a handler would undo that.
    // Only Linux says which are ignored. Elsewhere SIGHUP is assumed to be.
    let ignored = ignored_signals().unwrap_or(1 << (SIGHUP - 1));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        if thread.is_ok() && ignored >> (signal - 1) & 1 == 0 {
            let _ = handle.add_signal(signal);
        }
    }
}

/// The signals that the process ignores, with bit 0 for signal 1.
#[cfg(unix)]
fn ignored_signals() -> Option<u128> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u128::from_str_radix(mask.trim(), 16).ok()
}

#[cfg(not(unix))]
fn start() {}
