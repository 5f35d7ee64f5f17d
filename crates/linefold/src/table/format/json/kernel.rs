//! The vector kernel, which accepts lines that are built like earlier ones.
//!
//! A line is scalars (strings, numbers, `true`, `false` and `null`) with *glue* between them: keys,
//! punctuation and spaces. One program writes much the same glue on every line.
//!
//! ```text
//! line    {"id":17,"repo":{"name":"a/b"},"public":true}\n
//! glue    {"id":  ,"repo":{"name":"    },"public":    }\n
//! scalar        17                 a/b"           true
//! ```
//!
//! The glue that has been seen is kept as an automaton. A state is the place of the last scalar, such
//! as `repo.name`, and an [`Edge`] is a piece of glue and the kind of scalar after it. Each edge was
//! learned from a valid line, and which glue is valid depends only on the place. So a line is valid if
//! edges lead from its start to its newline, and each scalar on the way is valid.
//!
//! All the lines of a window move through the automaton together. Each has a [`Cursor`] that waits in
//! some state. The kernel takes a state, and tries its first edge on all the cursors there, its second
//! on those that are left, and so on. That makes short loops in which no step waits for the one before.

use std::ops::Range;

use fearless_simd::Level;

use super::glue::Glue;
use super::scalars::{self, Scalar};
use crate::table::format::lines::{LineWindow, MAX_LINES, Slot, Slots};

/// The index of a state.
pub(super) type StateId = usize;
/// The state before a line's first byte.
pub(super) const LINE_START: StateId = 0;
/// The state after a line's newline.
pub(super) const LINE_END: StateId = 1;

/// One way for a line to go on from a state. No text fits two edges of one state.
pub(super) struct Edge {
    pub(super) glue: Glue,
    /// There is none at the end of a line, or if the glue is so long that it takes several edges.
    pub(super) scalar: Option<Scalar>,
    pub(super) target: StateId,
    /// The columns that the scalar belongs to.
    pub(super) columns: Box<[usize]>,
    /// A bit for each key in the glue that has wanted values below it, as `repo` has `repo.name`.
    pub(super) parent_keys: u64,
}

/// How far one line has been read.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    /// An offset in the window's text.
    pub(super) at: u32,
    pub(super) row: u32,
}

/// What a run has found out about one line.
#[derive(Clone, Copy, Default)]
struct Progress {
    /// The [`Edge::parent_keys`] of the edges that it has taken.
    parent_keys: u64,
    /// Whether it has a wanted key twice. The plain parser works out which value counts.
    has_repeat: bool,
    has_ended: bool,
}

/// Runs an automaton over windows.
pub(super) struct Kernel {
    level: Level,
    /// The states in which cursors are waiting, each once, with those cursors.
    waiting: Vec<(StateId, Vec<Cursor>)>,
    /// Lists to be used again.
    spare: Vec<Vec<Cursor>>,
    /// The cursors that are taking the current edge.
    moving: Vec<Cursor>,
    /// For each row.
    progress: [Progress; MAX_LINES],
    /// For each row, where the scalar of the current edge starts, if it is wanted.
    starts: [u32; MAX_LINES],
}

impl Kernel {
    pub(super) fn new(level: Level) -> Self {
        let (waiting, spare, moving) = Default::default();
        let (progress, starts) = ([Progress::default(); MAX_LINES], [0; MAX_LINES]);
        Self { level, waiting, spare, moving, progress, starts }
    }

    /// Whether the last run over `row` has proved it valid, and filled in its slots.
    #[inline]
    pub(super) fn has_accepted(&self, row: usize) -> bool {
        self.progress[row].has_ended && !self.progress[row].has_repeat
    }

    /// Reads `rows` of a padded window, whose slots are all absent, but doesn't check their UTF-8.
    ///
    /// `states` has the edges of each state. A cursor that fits none of them, or whose scalar isn't
    /// valid, is dropped. Returns how often an edge was tried.
    pub(super) fn run(
        &mut self,
        states: &[Vec<Edge>],
        window: &LineWindow<'_>,
        rows: Range<usize>,
        slots: &mut Slots,
    ) -> usize {
        self.progress[rows.clone()].fill(Progress::default());
        let start = |row: usize| Cursor { at: window.rows[row].start as u32, row: row as u32 };
        self.moving.clear();
        self.moving.extend(rows.map(start));
        self.arrive(LINE_START);
        let mut tries = 0;
        while let Some((state, mut cursors)) = self.take_fullest_state() {
            let edges = &states[state];
            for (index, edge) in edges.iter().enumerate() {
                let is_last = index + 1 == edges.len();
                edge.glue.pick(self.level, window.text, is_last, &mut cursors, &mut self.moving);
                tries += 1;
                if !self.moving.is_empty() {
                    self.take_edge(edge, window.text, slots);
                    self.arrive(edge.target);
                }
                if cursors.is_empty() {
                    break;
                }
            }
            self.spare.push(cursors);
        }
        tries
    }

    /// The cursors in the other states wait, in case more come to join them.
    fn take_fullest_state(&mut self) -> Option<(StateId, Vec<Cursor>)> {
        let fullest = (0..self.waiting.len()).max_by_key(|&index| self.waiting[index].1.len())?;
        Some(self.waiting.swap_remove(fullest))
    }

    /// Moves the cursors that have the glue of `edge` past that and its scalar.
    fn take_edge(&mut self, edge: &Edge, text: &[u8], slots: &mut Slots) {
        if edge.parent_keys != 0 {
            for cursor in &self.moving {
                let progress = &mut self.progress[cursor.row as usize];
                progress.has_repeat |= progress.parent_keys & edge.parent_keys != 0;
                progress.parent_keys |= edge.parent_keys;
            }
        }
        if !edge.columns.is_empty() {
            for cursor in &self.moving {
                self.starts[cursor.row as usize] = cursor.at + edge.glue.len();
            }
        }
        let has_escapes =
            scalars::skip(self.level, text, edge.glue.len(), edge.scalar, &mut self.moving);
        let closing_quote = usize::from(edge.scalar == Some(Scalar::String));
        let may_be_null = edge.scalar == Some(Scalar::Literal);
        for &column in &edge.columns {
            let column = &mut slots.columns[column];
            column.has_escapes |= has_escapes;
            for cursor in &self.moving {
                let row = cursor.row as usize;
                let span = self.starts[row] as usize..cursor.at as usize - closing_quote;
                let is_null = may_be_null && text[span.start] == b'n';
                let slot = if is_null { Slot::NULL } else { Slot::new(span) };
                if std::mem::replace(&mut column.slots[row], slot) != Slot::ABSENT {
                    self.progress[row].has_repeat = true;
                }
            }
        }
    }

    /// Has the moving cursors wait in `state`.
    fn arrive(&mut self, state: StateId) {
        if state == LINE_END {
            self.moving
                .iter()
                .for_each(|cursor| self.progress[cursor.row as usize].has_ended = true);
        } else if let Some((_, cursors)) = self.waiting.iter_mut().find(|entry| entry.0 == state) {
            cursors.extend_from_slice(&self.moving);
        } else {
            let spare = self.spare.pop().unwrap_or_default();
            self.waiting.push((state, std::mem::replace(&mut self.moving, spare)));
        }
    }
}
