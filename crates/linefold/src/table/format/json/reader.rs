//! Reads lines with the kernel where it can, and with the plain parser elsewhere.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;

use super::effort::Effort;
use super::extract::Extractor;
use super::kernel::Kernel;
use super::learn::{Automaton, KeyOrder};
use super::paths::PathTree;
use super::plain::{self, ValueKind};
use crate::table::format::lines::{LineParser, LineWindow, Slot, Slots, content_start, line_at};
use crate::table::{TableError, excerpt};

thread_local! {
    /// What a thread has learned, for its next chunk. Only speed depends on it.
    static LEARNED: Cell<Option<(Automaton, Effort)>> = Cell::default();
}

/// Has the thread's next reader of `tree` start with no edges.
#[cfg(any(test, fuzzing))]
pub(super) fn start_afresh(tree: &Arc<PathTree>, key_order: KeyOrder) {
    LEARNED.set(Some((Automaton::new(Arc::clone(tree), key_order), Effort::FRESH)));
}

pub(super) struct JsonReader<'a> {
    extractor: Extractor<'a>,
    kernel: Box<Kernel>,
    automaton: Automaton,
    effort: Effort,
}

impl Drop for JsonReader<'_> {
    fn drop(&mut self) {
        let empty = Automaton::new(Arc::clone(&self.automaton.tree), KeyOrder::Steady);
        let automaton = std::mem::replace(&mut self.automaton, empty);
        let effort = std::mem::replace(&mut self.effort, Effort::FRESH);
        // A thread that is ending has no use for them.
        let _ = LEARNED.try_with(|learned| learned.set(Some((automaton, effort))));
    }
}

impl<'a> JsonReader<'a> {
    pub(super) fn new(level: Level, tree: &'a Arc<PathTree>) -> Self {
        let learned = LEARNED.try_with(Cell::take).ok().flatten();
        let (automaton, effort) = learned
            .filter(|(automaton, _)| automaton.tree == *tree)
            .unwrap_or_else(|| (Automaton::new(Arc::clone(tree), KeyOrder::Steady), Effort::FRESH));
        let kernel = Box::new(Kernel::new(level));
        Self { extractor: Extractor::new(tree), kernel, automaton, effort }
    }

    fn read_with_kernel(&mut self, window: &LineWindow<'_>, slots: &mut Slots) {
        let (rows, mut has_learned, mut declined) = (0..window.rows.len(), false, 0);
        let tries = self.kernel.run(&self.automaton.states, window, rows.clone(), slots);
        for row in rows.clone() {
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
            if is_example && self.effort.pay_for_a_lesson() {
                self.automaton.learn(&window.text[line.start..line_at(window.text, line.end).1]);
                has_learned = true;
            }
        }
        if self.effort.is_wasted_after(window, declined, tries) {
            self.start_over();
        }
    }

    /// Tries the other kind of automaton, and takes a pause once both have failed.
    fn start_over(&mut self) {
        match self.automaton.key_order {
            KeyOrder::Steady => self.automaton.restart(KeyOrder::Any),
            KeyOrder::Any => {
                self.automaton.restart(KeyOrder::Steady);
                self.effort.start_pause();
            }
        }
    }

    /// Returns whether the row is good.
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

/// The field that the value `text[span]` makes.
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
        if window.is_padded() && !self.effort.skips(window.rows.len()) {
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
