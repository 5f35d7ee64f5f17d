//! Writing what workers produce in input order, as it is or compressed.

#[cfg(feature = "gzip")]
mod bgzf;
mod ordered;

use std::fmt;
use std::io::{self, Write};

use self::ordered::{Edit, Render, render_ordered};
use crate::run::Work;
use crate::{Bookmark, Error};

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
        let text =
            &if self.is_gzip { bgzf::whole(text).into() } else { std::borrow::Cow::from(text) };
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

/// Renders each chunk on a worker, and writes the outputs in input order. It moves `bookmark` past
/// each chunk once its output has been written and flushed.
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
        return bgzf::write_ordered(work, writer, render, edit, bookmark);
    }
    render_ordered(work, render, edit, &|_| (), false, &mut |output, (), reached| {
        if !output.is_empty() {
            writer.write_all(output).and_then(|()| writer.flush())?;
        }
        *bookmark = reached.max(*bookmark);
        Ok(())
    })
}
