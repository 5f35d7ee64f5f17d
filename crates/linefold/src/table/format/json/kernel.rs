//! The vector kernel, which checks lines that are built like earlier ones, and finds their fields.
//!
//! # Scalars and glue
//!
//! A line consists of *scalars* (strings, numbers, `true`, `false` and `null`) and the text between
//! them, which is called *glue* here: keys, punctuation and spaces. The scalars differ from line to
//! line, but a program writes much the same glue on every line. So the kernel doesn't parse glue. It
//! only compares it with glue that the plain parser has already accepted.
//!
//! ```text
//! line    {"id":17,"repo":{"name":"a/b"},"public":true}\n
//! glue    {"id":  ,"repo":{"name":"    },"public":    }\n
//! scalar        17                 a/b"           true
//! ```
//!
//! # The automaton
//!
//! The known glue is kept as a finite automaton. A state stands for the path of the scalar that was
//! read last. An [`Edge`] matches one run of glue and then any scalar of one kind. Learning the line
//! above makes four edges:
//!
//! ```text
//! from state   glue                 scalar    to state
//! LINE_START   {"id":               number    id
//! id           ,"repo":{"name":"    string    repo.name
//! repo.name    },"public":          literal   public
//! public       }\n                            LINE_END
//! ```
//!
//! A later line with `"id":null`, or with another key after `id`, adds an edge to the state where it
//! differs. An edge also lists the columns that want its scalar, so no key is ever looked up.
//!
//! A line is accepted if edges lead from its start to its newline, and each scalar on the way is valid.
//! That proves it valid even if its edges were learned from different lines: a state's path says which
//! objects and arrays are open, and nothing else decides what text may come next.
//!
//! # Many lines at once
//!
//! Within one line, each step has to wait for the offset at which the step before ended. So all the
//! lines of a window move through the automaton together. Each has a [`Cursor`], which waits in some
//! state. The kernel picks a state and tries its first edge on all the cursors there, its second edge
//! on those that are left, and so on. Each of those is a short loop that does the same thing to
//! independent lines, so the CPU overlaps its iterations and predicts its branches.
//!
//! # Repeated keys
//!
//! If an object repeats a key, its last value counts. The kernel leaves that to the plain parser, and
//! only has to notice it. It does so when a column is filled twice, or when a line has the same *parent
//! key* twice. That is a key on the way to a wanted value, as `repo` is for `repo.name`. In
//! `{"repo":{"name":"a"},"repo":0}` the column is filled only once, and yet has no value.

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

/// A transition of the automaton: some glue, and then a scalar.
///
/// No text matches two edges of one state, so the order in which they are tried only affects speed.
pub(super) struct Edge {
    pub(super) glue: Glue,
    /// The kind of scalar after the glue. It is `None` if the glue ends the line, or if it is too long
    /// for one edge and goes on in the next.
    pub(super) scalar: Option<Scalar>,
    pub(super) target: StateId,
    /// The columns whose field the scalar is. For most edges there are none.
    pub(super) columns: Box<[usize]>,
    /// A bit for each parent key in the glue. The automaton gives each such key a bit of its own. Glue
    /// that is split over several edges has all its bits on the last one.
    pub(super) parent_keys: u64,
}

/// How far one line has been read.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    /// The offset in the window's text of the first byte that has not been read. It is never zero,
    /// since a padded window has text before its first line.
    pub(super) at: u32,
    /// The line's index among the rows of the window.
    pub(super) row: u32,
}

/// What a run has found out about one line.
#[derive(Clone, Copy, Default)]
struct RowStatus {
    /// The union of the [`Edge::parent_keys`] of the edges that the line has taken.
    parent_keys: u64,
    /// Whether the line has filled a column twice, or has had a parent key twice.
    has_repeat: bool,
    /// Whether the line has reached [`LINE_END`].
    has_ended: bool,
}

/// Runs an automaton over windows. It holds only the scratch space and the outcome of a run.
pub(super) struct Kernel {
    level: Level,
    /// Each state in which cursors are waiting, with those cursors. No state is listed twice, and the
    /// list is empty between runs.
    waiting: Vec<(StateId, Vec<Cursor>)>,
    /// Lists that are kept to save allocations. Their contents mean nothing.
    spare: Vec<Vec<Cursor>>,
    /// The cursors that are taking the current edge.
    moving: Vec<Cursor>,
    /// Indexed by row.
    status: [RowStatus; MAX_LINES],
    /// For each row in `moving`, where its scalar starts. It is only set if a column wants the scalar.
    starts: [u32; MAX_LINES],
}

impl Kernel {
    pub(super) fn new(level: Level) -> Self {
        let (waiting, spare, moving) = Default::default();
        let (status, starts) = ([RowStatus::default(); MAX_LINES], [0; MAX_LINES]);
        Self { level, waiting, spare, moving, status, starts }
    }

    /// Whether the last run over `row` has proved it valid, and filled in its slots.
    #[inline]
    pub(super) fn has_accepted(&self, row: usize) -> bool {
        self.status[row].has_ended && !self.status[row].has_repeat
    }

    /// Reads `rows` of a padded window into `slots`, in which their fields must all be absent.
    ///
    /// `states` has the edges of each state. A cursor that matches none of them, or whose scalar isn't
    /// valid, is dropped, which declines its line. The caller must clear the slots of such a line, and
    /// check the UTF-8 of the others.
    ///
    /// Returns how many times an edge was tried on a list of cursors, as a measure of the work done.
    pub(super) fn run(
        &mut self,
        states: &[Vec<Edge>],
        window: &LineWindow<'_>,
        rows: Range<usize>,
        slots: &mut Slots,
    ) -> usize {
        self.status[rows.clone()].fill(RowStatus::default());
        let start = |row: usize| Cursor { at: window.rows[row].start as u32, row: row as u32 };
        self.moving.clear();
        self.moving.extend(rows.map(start));
        self.enqueue_moving(LINE_START);
        let mut tries = 0;
        while let Some((state, mut cursors)) = self.take_fullest_state() {
            let edges = &states[state];
            for (index, edge) in edges.iter().enumerate() {
                let is_last = index + 1 == edges.len();
                edge.glue.take_matching(
                    self.level,
                    window.text,
                    is_last,
                    &mut cursors,
                    &mut self.moving,
                );
                tries += 1;
                if !self.moving.is_empty() {
                    self.take_edge(edge, window.text, slots);
                    self.enqueue_moving(edge.target);
                }
                if cursors.is_empty() {
                    break;
                }
            }
            self.spare.push(cursors);
        }
        tries
    }

    /// Takes the state with the most cursors. Lines that have gone different ways often meet again, so
    /// the shorter lists may grow while they wait, and long loops are cheaper for each line.
    fn take_fullest_state(&mut self) -> Option<(StateId, Vec<Cursor>)> {
        let fullest = (0..self.waiting.len()).max_by_key(|&index| self.waiting[index].1.len())?;
        Some(self.waiting.swap_remove(fullest))
    }

    /// Moves the cursors in `moving`, which have matched the glue of `edge`, past that glue and the
    /// scalar after it. Stores the scalar in the columns that want it.
    fn take_edge(&mut self, edge: &Edge, text: &[u8], slots: &mut Slots) {
        if edge.parent_keys != 0 {
            for cursor in &self.moving {
                let status = &mut self.status[cursor.row as usize];
                status.has_repeat |= status.parent_keys & edge.parent_keys != 0;
                status.parent_keys |= edge.parent_keys;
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
                    self.status[row].has_repeat = true;
                }
            }
        }
    }

    /// Adds the cursors in `moving` to those that wait in `state`, or marks their lines as ended.
    fn enqueue_moving(&mut self, state: StateId) {
        if state == LINE_END {
            self.moving.iter().for_each(|cursor| self.status[cursor.row as usize].has_ended = true);
        } else if let Some((_, cursors)) = self.waiting.iter_mut().find(|entry| entry.0 == state) {
            cursors.extend_from_slice(&self.moving);
        } else {
            let spare = self.spare.pop().unwrap_or_default();
            self.waiting.push((state, std::mem::replace(&mut self.moving, spare)));
        }
    }
}
