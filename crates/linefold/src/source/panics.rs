//! A panic in a user's reader travels as an I/O error, so that it takes its place in input order.

use std::any::Any;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use crate::Error;
use crate::sync::lock;

#[derive(Debug, thiserror::Error)]
#[error("the reader panicked")]
struct Panicked(Mutex<Option<Box<dyn Any + Send>>>);

pub(super) fn catching<T>(read: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    panic::catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|payload| Err(io::Error::other(Panicked(Some(payload).into()))))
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
