//! Rendering chunks on the workers, and delivering their output in input order.

use std::io;
use std::sync::Mutex;

use crate::run::{Fold, Work};
use crate::sync::lock;
use crate::{Bookmark, Chunk, Error, ErrorKind};

/// Appends a chunk's output to the buffer, and returns the point in the input that the output
/// reaches.
///
/// That is the chunk's end, unless there is an error too. It is `None` if none of the output should
/// be written.
pub(super) type Render<'r> =
    &'r (dyn Fn(&Chunk<'_>, &mut Vec<u8>) -> (Option<Bookmark>, Result<(), Error>) + Sync);

/// Changes each chunk's output just before it is written, and so in input order.
pub(super) type Edit<'e> = &'e mut dyn FnMut(&mut Vec<u8>);

/// Takes a chunk's output, the result of `prepare` for it, and the point in the input that it
/// reaches.
type Deliver<'d, T> = &'d mut dyn FnMut(&[u8], T, Bookmark) -> io::Result<()>;

/// Renders each chunk on a worker, calls `prepare` on the output there, and delivers the results in
/// input order.
///
/// If `flushes_when_idle` is set, `deliver` is also called with an empty output whenever the input
/// has been idle for a while, so that it can write what it has held back.
pub(super) fn render_ordered<T: Send>(
    work: Work<'_>,
    render: Render<'_>,
    mut edit: Option<Edit<'_>>,
    prepare: &(dyn Fn(&[u8]) -> T + Sync),
    flushes_when_idle: bool,
    deliver: Deliver<'_, T>,
) -> Result<(), Error> {
    // Output buffers are reused, except one that an unusually long chunk has made large.
    let max_capacity = 4 * work.rules.ordinary_len();
    let spares = Mutex::new(Vec::<Vec<u8>>::new());
    let spares = || lock(&spares);
    let map = |(): &mut (), chunk: &Chunk<'_>| {
        let mut output = spares().pop().unwrap_or_default();
        let (reached, result) = render(chunk, &mut output);
        (reached.map(|reached| (prepare(&output), output, reached)), result)
    };
    let mut sink = |(prepared, mut output, reached): (T, Vec<u8>, Bookmark)| {
        edit.iter_mut().for_each(|edit| edit(&mut output));
        deliver(&output, prepared, reached).map_err(|error| Error::new(ErrorKind::Sink, error))?;
        if output.capacity() <= max_capacity {
            output.clear();
            spares().push(output);
        }
        Ok(())
    };
    let nothing = || (prepare(&[]), spares().pop().unwrap_or_default(), Bookmark::default());
    let when_idle = flushes_when_idle.then_some(&nothing as _);
    work.execute(Fold { when_idle, ..Fold::stateless(&map) }, Some(&mut sink))
}
