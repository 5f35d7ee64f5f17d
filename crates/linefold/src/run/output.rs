//! Writing what workers produce, in input order.

use std::fmt;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::Mutex;

use super::{Fold, Work};
use crate::sync::lock;
use crate::{Bookmark, Chunk, Error, ErrorKind};

/// Appends a chunk's output, and returns how far into the input that reaches: short of the chunk's
/// end only with an error, and `None` if none of the output is good.
pub(crate) type Render<'r> =
    &'r (dyn Fn(&Chunk<'_>, &mut Vec<u8>) -> (Option<Bookmark>, Result<(), Error>) + Sync);

/// Changes each chunk's output just before it is written, and so in input order.
pub(crate) type Edit<'e> = &'e mut dyn FnMut(&mut Vec<u8>);

/// Where [`write_ordered`](crate::Input::write_ordered) writes. Every [`Write`] converts into one.
pub struct Output<'w> {
    writer: Box<dyn Write + 'w>,
    is_gzip: bool,
}

impl<'w> Output<'w> {
    /// Compresses what is written to `writer`, on the workers.
    ///
    /// The format is BGZF: every gzip tool reads it, and linefold reads it back in parallel with no
    /// index. Short outputs are held until they fill a block. After an error in the input, the
    /// output so far lacks BGZF's end marker, so linefold reads it as cut short until a resumed run
    /// has appended the rest.
    ///
    /// ```
    /// use linefold::{Input, Output};
    ///
    /// let mut packed = Vec::new();
    /// Input::bytes("a\nb\n").write_ordered(Output::gzip(&mut packed), |chunk, out| {
    ///     Ok(out.extend(chunk.to_ascii_uppercase()))
    /// })?;
    /// assert!(packed.starts_with(b"\x1f\x8b"));
    /// assert_eq!(Input::bytes(&packed).count()?, 2);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    #[cfg(feature = "gzip")]
    pub fn gzip(writer: impl Write + 'w) -> Self {
        Self { is_gzip: true, ..writer.into() }
    }

    /// Writes `text` as the whole output, for a result that doesn't come from `write_ordered`.
    ///
    /// # Errors
    ///
    /// The writer's.
    pub fn write_all(mut self, text: &[u8]) -> io::Result<()> {
        #[cfg(feature = "gzip")]
        let text = &if self.is_gzip {
            super::compress::whole(text).into()
        } else {
            std::borrow::Cow::from(text)
        };
        self.writer.write_all(text).and_then(|()| self.writer.flush())
    }
}

impl<'w, W: Write + 'w> From<W> for Output<'w> {
    fn from(writer: W) -> Self {
        Self { writer: Box::new(writer), is_gzip: false }
    }
}

impl fmt::Debug for Output<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output").field("is_gzip", &self.is_gzip).finish_non_exhaustive()
    }
}

/// Moves `bookmark` past each chunk once its output has been written and flushed.
pub(crate) fn write_ordered(
    work: Work<'_>,
    mut output: Output<'_>,
    render: Render<'_>,
    edit: Option<Edit<'_>>,
    bookmark: &mut Bookmark,
) -> Result<(), Error> {
    let writer = &mut *output.writer;
    #[cfg(feature = "gzip")]
    if output.is_gzip {
        return super::compress::write_ordered(work, writer, render, edit, bookmark);
    }
    render_ordered(work, render, edit, &|_| (), false, &mut |output, (), reached| {
        if !output.is_empty() {
            writer.write_all(output).and_then(|()| writer.flush())?;
        }
        *bookmark = reached.max(*bookmark);
        Ok(())
    })
}

/// Takes a chunk's output, what its worker made of that, and how far it reaches.
type Deliver<'d, T> = &'d mut dyn FnMut(&[u8], T, Bookmark) -> io::Result<()>;

/// Renders and then `prepare`s each chunk on a worker, and delivers the results in order.
///
/// If it `minds_lulls`, `deliver` also gets an empty output whenever the input has long been idle.
pub(super) fn render_ordered<T: Send>(
    work: Work<'_>,
    render: Render<'_>,
    mut edit: Option<Edit<'_>>,
    prepare: &(dyn Fn(&[u8]) -> T + Sync),
    minds_lulls: bool,
    deliver: Deliver<'_, T>,
) -> Result<(), Error> {
    let most_kept = 4 * work.rules.ordinary_len();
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
        if output.capacity() <= most_kept {
            output.clear();
            spares().push(output);
        }
        Ok(ControlFlow::Continue(()))
    };
    let nothing = || (prepare(&[]), spares().pop().unwrap_or_default(), Bookmark::default());
    let in_lull = minds_lulls.then_some(&nothing as _);
    work.execute(Fold { in_lull, ..Fold::stateless(&map) }, Some(&mut sink))
}
