//! Reads lines with the kernel where it can, and with the plain parser elsewhere.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;

use super::backoff::Backoff;
use super::extract::Extractor;
use super::kernel::Kernel;
use super::learn::{Automaton, KeyOrder};
use super::paths::PathTree;
use super::plain::{self, ValueKind};
use crate::table::format::lines::{LineParser, LineWindow, Slot, Slots, content_start, line_at};
use crate::table::{TableError, excerpt};

thread_local! {
    /// What this thread learned in its last chunk, kept so that the next one needn't learn it again.
    /// Only speed depends on it.
    static LEARNED: Cell<Option<(Automaton, Backoff)>> = Cell::default();
}

/// Makes this thread's next reader of `tree` start with an empty automaton.
#[cfg(any(test, fuzzing))]
pub(super) fn reset_learned(tree: &Arc<PathTree>, key_order: KeyOrder) {
    LEARNED.set(Some((Automaton::new(Arc::clone(tree), key_order), Backoff::INITIAL)));
}

/// The parser of one chunk. It takes over the thread's automaton if that was built for the same paths,
/// and hands it back when it is dropped.
pub(super) struct JsonReader<'a> {
    extractor: Extractor<'a>,
    kernel: Box<Kernel>,
    automaton: Automaton,
    backoff: Backoff,
}

impl Drop for JsonReader<'_> {
    fn drop(&mut self) {
        let empty = Automaton::new(Arc::clone(&self.automaton.tree), KeyOrder::Steady);
        let automaton = std::mem::replace(&mut self.automaton, empty);
        let backoff = std::mem::replace(&mut self.backoff, Backoff::INITIAL);
        // This fails only if the thread is ending, and then nothing needs to be kept.
        let _ = LEARNED.try_with(|learned| learned.set(Some((automaton, backoff))));
    }
}

impl<'a> JsonReader<'a> {
    pub(super) fn new(level: Level, tree: &'a Arc<PathTree>) -> Self {
        let learned = LEARNED.try_with(Cell::take).ok().flatten();
        let (automaton, backoff) =
            learned.filter(|(automaton, _)| automaton.tree == *tree).unwrap_or_else(|| {
                (Automaton::new(Arc::clone(tree), KeyOrder::Steady), Backoff::INITIAL)
            });
        let kernel = Box::new(Kernel::new(level));
        Self { extractor: Extractor::new(tree), kernel, automaton, backoff }
    }

    /// Runs the kernel over a padded window, and then parses and learns the lines that it has declined.
    fn read_with_kernel(&mut self, window: &LineWindow<'_>, slots: &mut Slots) {
        let (rows, mut has_learned, mut declined) = (0..window.rows.len(), false, 0);
        let tries = self.kernel.run(&self.automaton.states, window, rows.clone(), slots);
        for row in rows.clone() {
            // An earlier line of this window may have added the edges that this one lacked.
            if has_learned && !self.kernel.has_accepted(row) {
                slots.clear_row(row);
                self.kernel.run(&self.automaton.states, window, row..row + 1, slots);
            }
            let line = window.rows[row].clone();
            let is_utf8 = || window.is_utf8 || str::from_utf8(&window.text[line.clone()]).is_ok();
            if self.kernel.has_accepted(row) && is_utf8() {
                continue;
            }
            declined += 1;
            slots.clear_row(row);
            let is_example = self.read_plainly(window, row, slots) && !self.extractor.has_repeats();
            if is_example && self.backoff.try_pay_for_learning() {
                self.automaton.learn(&window.text[line.start..line_at(window.text, line.end).1]);
                has_learned = true;
            }
        }
        if self.backoff.record_window(window, declined, tries) {
            self.start_over();
        }
    }

    /// Replaces an automaton that keeps failing by an empty one for the other [`KeyOrder`]. Once both
    /// have failed, the kernel is paused.
    fn start_over(&mut self) {
        match self.automaton.key_order {
            KeyOrder::Steady => self.automaton.restart(KeyOrder::Any),
            KeyOrder::Any => {
                self.automaton.restart(KeyOrder::Steady);
                self.backoff.start_pause();
            }
        }
    }

    /// Reads one row with the plain parser, into slots that must be absent. Returns whether the row is
    /// good.
    fn read_plainly(&mut self, window: &LineWindow<'_>, row: usize, slots: &mut Slots) -> bool {
        let (text, offset) = (window.text, window.rows[row].start);
        let line = &text[window.rows[row].clone()];
        if let Err(error) =
            self.extractor.read(line, content_start(line).unwrap_or(0), window.is_utf8)
        {
            slots.refuse(row, None, error);
            return false;
        }
        let mut is_good = true;
        for (column, found) in self.extractor.values() {
            let span = offset + found.span.start..offset + found.span.end;
            let slot = match slots.columns[column].slots[row] {
                Slot::ABSENT => slot_of(found.kind, text, span),
                _ => Err(TableError::AmbiguousPath),
            };
            let slot = slot.unwrap_or_else(|error| {
                slots.refuse(row, Some(column), error);
                is_good = false;
                Slot::NULL
            });
            slots.set(row, column, slot, text);
        }
        is_good
    }
}

/// The slot for the value `text[span]`. A string loses its quotes, and an object or array is an error.
#[inline]
fn slot_of(kind: ValueKind, text: &[u8], span: Range<usize>) -> Result<Slot, TableError> {
    match kind {
        ValueKind::String => Ok(Slot::new(span.start + 1..span.end - 1)),
        ValueKind::Literal if text[span.start] == b'n' => Ok(Slot::NULL),
        ValueKind::Literal | ValueKind::Number => Ok(Slot::new(span)),
        ValueKind::Object | ValueKind::Array => {
            Err(TableError::NotAScalar { text: excerpt(&text[span]) })
        }
    }
}

impl LineParser for JsonReader<'_> {
    fn read(&mut self, window: &LineWindow<'_>, slots: &mut Slots) {
        if window.is_padded() && !self.backoff.skip_if_paused(window.rows.len()) {
            self.read_with_kernel(window, slots);
        } else {
            (0..window.rows.len()).for_each(|row| _ = self.read_plainly(window, row, slots));
        }
    }

    fn unescape(field: &[u8], out: &mut Vec<u8>) -> Result<(), TableError> {
        plain::unescape(field, out)
    }

    fn keys(&self, line: &[u8], start: usize) -> Vec<String> {
        super::keys::list(&self.automaton.tree, line, start)
    }
}
