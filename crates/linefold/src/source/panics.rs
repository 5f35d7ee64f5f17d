//! Guards against a user's reader that panics, or reports more bytes than it had room for.
//!
//! Both become I/O errors. An error keeps its place in the input, so the text before it is still
//! delivered, and an earlier error still wins. If a panic's error does end the run, [`or_panic`]
//! turns it back into the panic.

use std::any::Any;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use crate::Error;
use crate::sync::lock;

#[derive(Debug, thiserror::Error)]
#[error("the reader panicked")]
struct Panicked(Mutex<Option<Box<dyn Any + Send>>>);

/// Calls `read`, which is a user's code, and turns a panic or an impossible count into an error.
pub(super) fn guard_read(
    buffer: &mut [u8],
    read: impl FnOnce(&mut [u8]) -> io::Result<usize>,
) -> io::Result<usize> {
    let room = buffer.len();
    match panic::catch_unwind(AssertUnwindSafe(|| read(buffer))) {
        Ok(Ok(count)) if count > room => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            format!("the reader reported {count} bytes for a buffer of {room}"),
        )),
        Ok(result) => result,
        Err(payload) => Err(io::Error::other(Panicked(Some(payload).into()))),
    }
}

/// Resumes the panic that `error` stands for, if it does.
pub(crate) fn or_panic(error: Error) -> Error {
    let cause = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
    let panicked = cause.and_then(|cause| cause.downcast_ref::<Panicked>());
    match panicked.and_then(|panicked| lock(&panicked.0).take()) {
        Some(payload) => panic::resume_unwind(payload),
        None => error,
    }
}
