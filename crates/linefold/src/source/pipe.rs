//! Reading on a thread of its own, so that a run can end while a read is blocked.

use std::io;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::decode::Reader;
use super::{Buffer, Stop};

/// How often a wait looks whether the run has ended, and how long a read may hold up the return.
const PATIENCE: Duration = Duration::from_millis(10);
const READS_AHEAD: usize = 2;

pub(super) struct Pipe {
    /// What each read gave. An empty buffer is the end.
    reads: Receiver<io::Result<Buffer>>,
    spares: Sender<Buffer>,
    thread: Option<JoinHandle<()>>,
    /// Disconnects when the thread is done.
    alive: Receiver<()>,
}

impl Pipe {
    pub(super) fn start(mut reader: Reader<'static>, read_size: usize) -> io::Result<Self> {
        let (send_read, reads) = bounded(READS_AHEAD);
        let (spares, take_spare) = bounded::<Buffer>(READS_AHEAD + 2);
        let (hold_alive, alive) = bounded(0);
        let thread = thread::Builder::new().name("linefold-read".into()).spawn(move || {
            let _alive = hold_alive;
            loop {
                let mut buffer = take_spare.try_recv().unwrap_or_default();
                buffer.clear();
                let read = reader.read(buffer.space(read_size)).map(|read| buffer.advance(read));
                let ended = buffer.is_empty();
                if send_read.send(read.map(|()| buffer)).is_err() || ended {
                    break;
                }
            }
        });
        Ok(Self { reads, spares, thread: Some(thread.map_err(cannot_start)?), alive })
    }

    pub(super) fn has_more_now(&self) -> bool {
        !self.reads.is_empty()
    }

    /// Replaces `buffer` with what the next read gave. `None` if `stop` ended the wait.
    pub(super) fn receive(
        &mut self,
        buffer: &mut Buffer,
        stop: Stop<'_>,
    ) -> Option<io::Result<()>> {
        loop {
            match self.reads.recv_timeout(PATIENCE) {
                Ok(read) => {
                    return Some(read.map(|read| {
                        let _ = self.spares.try_send(std::mem::replace(buffer, read));
                    }));
                }
                Err(RecvTimeoutError::Timeout) if !stop() => {}
                Err(RecvTimeoutError::Timeout) => return None,
                Err(RecvTimeoutError::Disconnected) => {
                    std::panic::resume_unwind(self.thread.take()?.join().err()?)
                }
            }
        }
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.reads = crossbeam_channel::never();
        if self.alive.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Disconnected) {
            // A panic in text that was never asked for is not this run's.
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

pub(crate) fn cannot_start(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot start a thread: {error}"))
}

/// Lets a writer run further ahead, which halves the cost of a busy pipe. Does nothing to other files.
#[cfg(target_os = "linux")]
pub(super) fn widen(pipe: impl std::os::fd::AsFd) {
    const WIDE: usize = 1 << 20;
    if rustix::pipe::fcntl_getpipe_size(&pipe).is_ok_and(|size| size < WIDE) {
        let _ = rustix::pipe::fcntl_setpipe_size(&pipe, WIDE);
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn widen<P>(_pipe: P) {}
