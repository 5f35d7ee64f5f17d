//! One file that has been found, and is ready to be read.

use std::fmt;
use std::sync::Arc;

use linefold::{Input, ReadAt};

use crate::web::{Address, Stream};

/// An object in a store, or a file on a server, as it was when [`Client::list`](crate::Client::list) found it.
///
/// It turns into an [`Input`], whose run fails if it has changed since.
///
/// ```no_run
/// use linefold::Input;
///
/// for object in linefold_remote::Client::from_env().list(["s3://bucket/logs/"])?.into_iter().flatten() {
///     let name = object.name().to_owned();
///     println!("{name}: {} lines", Input::from(object).count()?);
/// }
/// # Ok::<(), linefold::BoxError>(())
/// ```
#[derive(Clone)]
pub struct Object {
    pub(crate) name: String,
    pub(crate) contents: Contents,
}

#[derive(Clone)]
pub(crate) enum Contents {
    /// It can be read at any offset, with range requests.
    Ranges(Arc<dyn ReadAt>),
    /// It can only be read from its start, in one request.
    Stream(Arc<Address>),
}

impl Object {
    /// Its URL, with no user, password or query.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its length in bytes, unless it can only be read as one stream. It then counts as a pipe.
    pub fn size(&self) -> Option<u64> {
        self.ranges()?.size().ok()
    }

    /// Its ETag, or else the time of its last change. A stream has none.
    pub fn version(&self) -> Option<&str> {
        self.ranges()?.version()
    }

    fn ranges(&self) -> Option<&dyn ReadAt> {
        match &self.contents {
            Contents::Ranges(ranges) => Some(&**ranges),
            Contents::Stream(_) => None,
        }
    }
}

impl From<Object> for Input<'_> {
    fn from(object: Object) -> Self {
        let input = match object.contents {
            Contents::Ranges(ranges) => Input::read_ahead(ranges),
            Contents::Stream(address) => Input::reader(Stream::new(address)),
        };
        input.named(object.name)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Object")
            .field("name", &self.name)
            .field("size", &self.size())
            .finish_non_exhaustive()
    }
}
