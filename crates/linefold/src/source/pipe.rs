//! Reads a pipe on a thread of its own.
//!
//! A blocked read can't be interrupted. If a worker made it, a run that has failed or been cancelled
//! could not return until the pipe's writer sent more. This thread can simply be left behind.

use std::io;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};

use super::block::STOP_POLL;
use super::decode::Reader;
use super::{Buffer, Stop};

/// How long dropping a [`Pipe`] waits for its thread, which may be blocked in a read, before leaving
/// it behind.
const JOIN_TIMEOUT: Duration = Duration::from_millis(10);
/// How many finished reads may wait for a worker.
const READS_AHEAD: usize = 2;

pub(super) struct Pipe {
    /// What each read gave. An empty buffer is the end.
    reads: Receiver<io::Result<Buffer>>,
    /// Sends used buffers back to the thread.
    spares: Sender<Buffer>,
    thread: Option<JoinHandle<()>>,
    /// Nothing is sent on this. It disconnects when the thread ends, which unlike `join` can be
    /// waited for with a timeout.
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

    /// Whether [`receive`](Self::receive) would return at once with a read.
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
            match self.reads.recv_timeout(STOP_POLL) {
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
        // Dropping the receiver makes the thread end at its next send.
        self.reads = crossbeam_channel::never();
        if self.alive.recv_timeout(JOIN_TIMEOUT) == Err(RecvTimeoutError::Disconnected) {
            // The thread may have panicked while reading ahead. The run never asked for that text, so
            // the panic is ignored.
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

pub(crate) fn cannot_start(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot start a thread: {error}"))
}

/// Grows a pipe's buffer to 1 MiB. That lets its writer run further ahead, which halves the cost of a
/// busy pipe. It does nothing to other files.
#[cfg(target_os = "linux")]
pub(super) fn grow_pipe(pipe: impl std::os::fd::AsFd) {
    const WIDE: usize = 1 << 20;
    if rustix::pipe::fcntl_getpipe_size(&pipe).is_ok_and(|size| size < WIDE) {
        let _ = rustix::pipe::fcntl_setpipe_size(&pipe, WIDE);
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn grow_pipe<P>(_pipe: P) {}
