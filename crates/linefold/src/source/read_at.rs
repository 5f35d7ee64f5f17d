//! Sources that can be read at any offset.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

use super::panics::guard_read;

/// Bytes that many threads can read at once, each at its own offset: a file, or an object in a store.
///
/// With [`Input::read_at`](crate::Input::read_at) every worker makes its own calls. If each takes
/// milliseconds, use [`Input::read_ahead`](crate::Input::read_ahead).
///
/// ```
/// use std::io;
/// use linefold::{Input, ReadAt};
///
/// /// A million lines that are stored nowhere.
/// struct Yes;
///
/// impl ReadAt for Yes {
///     fn size(&self) -> io::Result<u64> {
///         Ok(2_000_000)
///     }
///
///     fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
///         for (byte, at) in buffer.iter_mut().zip(offset..) {
///             *byte = if at % 2 == 0 { b'y' } else { b'\n' };
///         }
///         Ok(buffer.len())
///     }
/// }
///
/// assert_eq!(Input::read_at(Yes).count()?, 1_000_000);
/// // A reference, a `Box` or an `Arc` does as well, so one source can serve many runs.
/// assert_eq!(Input::read_at(&Yes).shard(0, 4).count()?, 250_000);
/// # Ok::<(), linefold::Error>(())
/// ```
pub trait ReadAt: Send + Sync {
    /// The length in bytes. It is asked once, when a run starts.
    ///
    /// # Errors
    ///
    /// Any, which ends the run and is the cause of its [`Error`](crate::Error).
    fn size(&self) -> io::Result<u64>;

    /// Copies bytes from `offset` into `buffer`, and returns how many.
    ///
    /// As with [`Read::read`], that may be fewer than fit, and zero means the end. Nothing past the
    /// end is asked for.
    ///
    /// # Errors
    ///
    /// As for [`size`](Self::size), but [`Interrupted`](ErrorKind::Interrupted) is tried again.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// A string that changes whenever these bytes do, such as an ETag.
    ///
    /// Partial results from different versions refuse to [merge](crate::Ledger::check). It is up to
    /// the source to fail a read once the version has changed.
    fn version(&self) -> Option<&str> {
        None
    }

    /// The gzip index that is stored beside these bytes, if there is one. A wrong one is ignored.
    fn index(&self) -> Option<Box<dyn ReadAt>> {
        None
    }
}

impl ReadAt for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        #[cfg(unix)]
        return std::os::unix::fs::FileExt::read_at(self, buffer, offset);
        #[cfg(windows)]
        return std::os::windows::fs::FileExt::seek_read(self, buffer, offset);
    }
}

impl ReadAt for [u8] {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        (&self[offset.min(self.len() as u64) as usize..]).read(buffer)
    }
}

macro_rules! forward_read_at {
    ($($pointer:ty),*) => {$(
        impl<T: ReadAt + ?Sized> ReadAt for $pointer {
            fn size(&self) -> io::Result<u64> {
                T::size(self)
            }

            fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
                T::read_at(self, buffer, offset)
            }

            fn version(&self) -> Option<&str> {
                T::version(self)
            }

            fn index(&self) -> Option<Box<dyn ReadAt>> {
                T::index(self)
            }
        }
    )*};
}

forward_read_at!(&T, Box<T>, Arc<T>);

/// Wraps a user's source. It keeps the promise that no bytes past the end are asked for, and turns a
/// panic or an impossible count into an error.
pub(super) struct Bounded<'a> {
    pub(super) bytes: Arc<dyn ReadAt + 'a>,
    pub(super) len: u64,
}

impl ReadAt for Bounded<'_> {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self.len.saturating_sub(offset).min(buffer.len() as u64) as usize {
            0 => Ok(0),
            wanted => {
                guard_read(&mut buffer[..wanted], |buffer| self.bytes.read_at(buffer, offset))
            }
        }
    }

    fn version(&self) -> Option<&str> {
        self.bytes.version()
    }

    fn index(&self) -> Option<Box<dyn ReadAt>> {
        let bytes = Arc::<dyn ReadAt>::from(self.bytes.index()?);
        Some(Box::new(Bounded { len: bytes.size().ok()?, bytes }))
    }
}

/// The stored bytes of an input that can be read at any offset, and the length that they had when it
/// was opened. A local file may have grown since.
#[derive(Clone)]
pub(super) struct Stored<'a> {
    pub(super) bytes: Arc<dyn ReadAt + 'a>,
    pub(super) len: u64,
}

impl Stored<'_> {
    /// Fills `buffer` from `offset`, and returns how much was read, which is less only at the end. It
    /// is an error if the source ends before `len`.
    pub(super) fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let (filled, result) = self.fill_until_error(buffer, offset);
        result.map(|()| filled)
    }

    /// As [`fill`](Self::fill), but also tells how much was read before an error.
    pub(super) fn fill_until_error(
        &self,
        buffer: &mut [u8],
        offset: u64,
    ) -> (usize, io::Result<()>) {
        let mut filled = 0;
        while filled < buffer.len() {
            let at = offset + filled as u64;
            match self.bytes.read_at(&mut buffer[filled..], at) {
                Ok(0) if at < self.len => return (filled, Err(shrank(self.len))),
                Ok(0) => break,
                Ok(read) => {
                    filled += read;
                    if at + read as u64 == self.len {
                        // A read that stops right at the known end needs no second one to confirm it.
                        break;
                    }
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return (filled, Err(error)),
            }
        }
        (filled, Ok(()))
    }
}

pub(super) fn shrank(len: u64) -> io::Error {
    let message = format!("the file shrank during the run, from {len} bytes");
    io::Error::new(ErrorKind::UnexpectedEof, message)
}

/// Reads a [`Stored`] in order, from its start up to its `len`.
pub(super) struct StoredReader<'a> {
    stored: Stored<'a>,
    offset: u64,
}

impl<'a> StoredReader<'a> {
    pub(super) fn new(stored: Stored<'a>) -> Self {
        Self { stored, offset: 0 }
    }
}

impl Read for StoredReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.stored.len - self.offset).min(buffer.len() as u64) as usize;
        let read = self.stored.fill(&mut buffer[..wanted], self.offset)?;
        self.offset += read as u64;
        Ok(read)
    }
}
