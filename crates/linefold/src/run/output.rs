//! Writing what workers produce, in input order.

use std::io::Write;
use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

use super::{Fold, Work};
use crate::{Bookmark, Chunk, Error, ErrorKind};

/// Appends a chunk's output, and returns how far into the input that reaches: short of the chunk's
/// end only with an error, and `None` if none of the output is good.
pub(crate) type Render<'r> =
    &'r (dyn Fn(&Chunk<'_>, &mut Vec<u8>) -> (Option<Bookmark>, Result<(), Error>) + Sync);

/// Moves `bookmark` past each chunk once its output has been written and flushed.
pub(crate) fn write_ordered(
    work: Work<'_>,
    writer: &mut dyn Write,
    render: Render<'_>,
    bookmark: &mut Bookmark,
) -> Result<(), Error> {
    let most_kept = 4 * work.rules.ordinary_len();
    let spares = Mutex::new(Vec::<Vec<u8>>::new());
    let spares = || spares.lock().unwrap_or_else(PoisonError::into_inner);
    let map = |(): &mut (), chunk: &Chunk<'_>| {
        let mut output = spares().pop().unwrap_or_default();
        let (reached, result) = render(chunk, &mut output);
        (reached.map(|reached| (output, reached)), result)
    };
    let mut sink = |(mut output, reached): (Vec<u8>, Bookmark)| {
        if !output.is_empty() {
            let written = writer.write_all(&output).and_then(|()| writer.flush());
            written.map_err(|error| Error::new(ErrorKind::Sink, error))?;
        }
        *bookmark = reached.max(*bookmark);
        if output.capacity() <= most_kept {
            output.clear();
            spares().push(output);
        }
        Ok(ControlFlow::Continue(()))
    };
    work.execute(Fold { init: &|| (), map: &map, merge: &|(), ()| () }, Some(&mut sink))
}
