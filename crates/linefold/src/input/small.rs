//! Starting a run, or doing without one: for a few lines, its set-up would be most of the time.

use crate::run::{Fold, Sink};
use crate::split::Selection;
use crate::{Chunk, Error, Input};

impl<'a> Input<'a> {
    /// [`Work::execute`](crate::run::Work::execute). `eager` is whether an idle pipe ends a chunk.
    pub(super) fn execute<S: Send, T: Send>(
        mut self,
        eager: bool,
        fold: Fold<'_, S, T>,
        sink: Option<Sink<'_, T>>,
    ) -> Result<S, Error> {
        let Some(chunk) = self.only_chunk() else {
            return self.into_work(eager)?.execute(fold, sink);
        };
        let mut state = (fold.init)();
        let (value, mapped) = (fold.map)(&mut state, &chunk);
        if let Some((sink, value)) = sink.zip(value) {
            _ = sink(value)?;
        }
        mapped.map(|()| state)
    }

    /// All of the input, if it is a little plain text and no setting could make it anything else.
    fn only_chunk(&mut self) -> Option<Chunk<'a>> {
        let Self { sources, mates, rules, selection, threads: _, cancel, on_progress } = self;
        let [source] = &mut sources[..] else { return None };
        let is_plain = mates.is_none()
            && *selection == Selection::default()
            && cancel.is_none()
            && on_progress.is_none();
        let text = source.read_if_shorter(rules.whole_below().filter(|_| is_plain)?)?;
        Some(Chunk::of_whole_file(text, source.name.take()))
    }
}
