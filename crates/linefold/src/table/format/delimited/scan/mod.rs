//! The vector pass that finds the fields of a window of rows.
//!
//! It lists separators and newlines together. If the window has `rows` newlines, and they are every
//! `width`th entry of that list, then each row has `width` fields. Otherwise the window ends before the
//! first row that differs, which goes to the plain parser, [`Row`](crate::frame::Row).

mod column;
mod pairs;
mod separated;
mod thinning;
mod words;

use std::cell::Cell;

use fearless_simd::{Level, dispatch};
use memchr::memmem;
use pairs::Pairs;
use thinning::Thinning;

use crate::frame::{BOM, Dialect, NO_SEPARATOR};
use crate::simd::{BulkLister, LIST_ROOM};
use crate::table::fields::{AFTER, BEFORE};

const WORD: usize = 64;
/// A window's offsets must fit in 16 bits.
const MAX_BYTES: usize = (1 << 16) - 2 * WORD;
const MIN_BYTES: usize = 2048;
/// A chunk's first window is short, since it is scanned again if it needs another kind of scan.
const FIRST_BYTES: usize = 8192;
/// About how many rows a window has, so that their columns stay in the cache.
const WINDOW_ROWS: usize = 2300;
/// The marks that a window can have, and the room that listing them needs.
const ROOM: usize = MAX_BYTES + LIST_ROOM;

/// What a scan looks for. Each costs more than the one before, and is used once it is needed.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Syntax {
    Bare,
    Returns,
    Quotes,
}

/// What a scan saw. The masks only matter for being zero or not.
#[derive(Clone, Copy, Default)]
struct Seen {
    bytes: usize,
    marks: usize,
    rows: usize,
    highest_byte: u8,
    /// A quote or carriage return, in a scan that does not handle it.
    unhandled: bool,
    /// Whether it stopped at something that only the plain parser can judge.
    irregular: bool,
    crlf: u64,
    lf: u64,
    quotes: u64,
    /// The starts of fields that have no quotes, in a scan that looks for them.
    bare: u64,
    escapes: u64,
    /// The ends of lines that have no separator before them, in a scan that expects one there.
    unpadded: u64,
}

/// The lists that a scan fills.
#[derive(Default)]
struct Lists {
    /// The offset before the first row, and then the offset after each field. In words, each
    /// field's start is listed too.
    marks: Vec<u16>,
    /// For each word of the text, a bit for each of its marks.
    masks: Vec<u64>,
    /// The same for its newlines, and after thinning for the marks that are wanted.
    newlines: Vec<u64>,
    /// For each word of the text, the bytes that follow an escape or are a quote's double.
    escapes: Vec<u64>,
    /// The rows that start later than just after the row before, and where. The last entry counts.
    late_starts: Vec<(u16, u16)>,
}

/// Finds the fields of one window after another.
pub(in crate::table) struct Scanner<'a> {
    level: Level,
    dialect: Dialect,
    width: usize,
    /// How many marks of each row the last scan listed.
    stride: usize,
    /// The fields that [`column`](Self::column) may be asked for.
    read: Vec<usize>,
    thinning: Option<Thinning>,
    pairs: Pairs,
    syntax: Syntax,
    /// Whether the scan handles escapes, and text between rows: comments, blank lines, BOMs and
    /// `header`.
    extras: bool,
    /// Whether a separator just before a line end is left out, as one that ends no field.
    is_padded: bool,
    /// A line to leave out wherever it comes, with its line end; or nothing.
    header: &'a [u8],
    lists: Lists,
    lister: BulkLister,
    /// How much the next scan covers: less after a bad row, as all that lies beyond one is wasted.
    stretch: usize,
    seen: Seen,
}

thread_local! {
    /// The lists of a thread's last scanner, which are too large to make anew for each chunk.
    static SPARE: Cell<Lists> = Cell::default();
}

impl Drop for Scanner<'_> {
    fn drop(&mut self) {
        // A thread that is ending has no use for them.
        let _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.lists)));
    }
}

impl<'a> Scanner<'a> {
    pub(in crate::table) fn new(
        level: Level,
        mut dialect: Dialect,
        width: usize,
        read: Vec<usize>,
    ) -> Self {
        if dialect.separator == NO_SEPARATOR {
            dialect.separator = dialect.newline;
        }
        let mut scanner = Self {
            level,
            dialect,
            width: 0,
            stride: 0,
            read,
            thinning: None,
            pairs: Pairs::default(),
            syntax: Syntax::Bare,
            extras: dialect.escape.is_some() || dialect.comment.is_some(),
            is_padded: false,
            header: &[],
            lists: SPARE.try_with(Cell::take).unwrap_or_default(),
            lister: BulkLister::default(),
            stretch: FIRST_BYTES,
            seen: Seen::default(),
        };
        scanner.lists.masks.resize(ROOM / WORD, 0);
        scanner.lists.newlines.resize(ROOM / WORD, 0);
        scanner.lists.escapes.resize(ROOM / WORD, 0);
        scanner.expect_width(width, false);
        scanner
    }

    /// Looks for rows of `width` fields from now on. If `is_padded`, a separator may follow the last.
    pub(in crate::table) fn expect_width(&mut self, width: usize, is_padded: bool) {
        if width != self.width && !self.dialect.words {
            // The fields beyond the first width are read too, since they must be empty.
            self.read.extend((self.width..width).filter(|_| self.width > 0));
            self.read.sort_unstable();
            self.read.dedup();
            self.thinning = Thinning::new(self.level, width, &self.read);
        }
        (self.width, self.is_padded) = (width, is_padded);
        // The last row's worth is slack for `column`.
        let len = 2 + ROOM + self.marks_of_row().min(MAX_BYTES);
        if self.lists.marks.len() < len {
            self.lists.marks = vec![0; len];
        }
    }

    /// Passes over blank lines from now on, and over the line `header` unless that is empty.
    pub(in crate::table) fn expect_filler(&mut self, header: &'a [u8]) {
        self.extras = true;
        if header.len() >= 2 && !self.dialect.words {
            self.header = header;
        }
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    pub(super) fn is_padded(&self) -> bool {
        self.is_padded
    }

    /// How many marks a row has.
    #[inline]
    fn marks_of_row(&self) -> usize {
        self.width.saturating_mul(1 + usize::from(self.dialect.words))
    }

    /// Scans rows from `text[BEFORE..]`, keeping clear of the last [`AFTER`] bytes.
    ///
    /// Returns whether the row after them needs the plain parser.
    pub(in crate::table) fn scan(&mut self, text: &[u8]) -> bool {
        let end = text.len().saturating_sub(AFTER).min(BEFORE + self.stretch);
        let len = end.saturating_sub(BEFORE);
        self.lists.marks[0] = BEFORE as u16 - 1;
        self.mark_window(text, len);
        let (words, Lists { masks, newlines, .. }) = (self.seen.bytes / WORD, &mut self.lists);
        let thinning = self.thinning.as_ref().filter(|it| it.apply(&masks[..words], newlines));
        self.stride = thinning.map_or(self.marks_of_row(), Thinning::stride);
        let Lists { masks, newlines, marks, .. } = &mut self.lists;
        let listed = if thinning.is_some() { newlines } else { masks };
        (_, self.seen.marks) =
            self.lister.list(self.level, &listed[..words], BEFORE as u16, &mut marks[1..]);
        let whole = match thinning {
            Some(_) => None,
            None if self.dialect.words => self.whole_word_rows(text),
            None => self.whole_rows(text),
        };
        let Some(rows) = whole else {
            self.widen_window();
            return self.seen.irregular || self.seen.rows == 0;
        };
        self.seen.rows = rows;
        self.stretch = (2 * self.end(text)).clamp(MIN_BYTES, MAX_BYTES);
        true
    }

    /// After a good window, lets the next be longer, up to a good number of rows.
    fn widen_window(&mut self) {
        let most = self.seen.bytes * WINDOW_ROWS / self.seen.rows.max(1);
        self.stretch = most.clamp(MIN_BYTES, MAX_BYTES).min(2 * self.stretch);
    }

    /// Finds the marks of the `len` bytes from `text[BEFORE]`, by the cheapest loop that can. If that
    /// meets something that it does not handle, a costlier one starts over.
    fn mark_window(&mut self, text: &[u8], len: usize) {
        loop {
            self.lists.late_starts.clear();
            self.seen = if len < WORD { Seen::default() } else { self.mark(text, len) };
            let scanned = || &text[BEFORE..BEFORE + self.seen.bytes];
            if self.seen.unhandled && self.syntax == Syntax::Bare {
                self.syntax = Syntax::Returns;
            } else if self.seen.unhandled && self.dialect.quote.is_some() {
                self.syntax = Syntax::Quotes;
            } else if !self.extras
                && !self.is_padded
                && self.seen.highest_byte >= BOM[0]
                && memmem::find(scanned(), BOM).is_some()
            {
                self.extras = true;
            } else {
                break;
            }
        }
    }

    fn mark(&mut self, text: &[u8], len: usize) -> Seen {
        macro_rules! with {
            ($mark:ident, $($flag:literal),*) => {
                dispatch!(self.level, simd => self.$mark::<_, $($flag),*>(simd, text, len))
            };
        }
        match (self.dialect.words, self.syntax, self.extras || self.is_padded) {
            (false, Syntax::Bare, false) => with!(mark_fields, false, false, false),
            (false, Syntax::Returns, false) => with!(mark_fields, true, false, false),
            (false, Syntax::Quotes, false) => with!(mark_fields, true, true, false),
            (false, Syntax::Bare, true) => with!(mark_fields, false, false, true),
            (false, Syntax::Returns, true) => with!(mark_fields, true, false, true),
            (false, Syntax::Quotes, true) => with!(mark_fields, true, true, true),
            (true, Syntax::Bare | Syntax::Returns, false) => with!(mark_words, false),
            (true, ..) => with!(mark_words, true),
        }
    }

    /// The byte that ends lines, and the one that may only come just before it.
    fn line_ends(&self) -> (u8, u8) {
        if self.dialect.newline == b'\r' { (b'\r', b'\n') } else { (b'\n', b'\r') }
    }

    /// Where `row` starts in the scanned `text`.
    #[inline]
    pub(super) fn row_start(&self, text: &[u8], row: usize) -> usize {
        let Lists { marks, late_starts, .. } = &self.lists;
        if self.dialect.words {
            let first = usize::from(marks[row * self.stride + 1]);
            let blanks = text[BEFORE..first].iter().rev().take_while(|byte| b" \t".contains(byte));
            return first - blanks.count();
        }
        match late_starts[..late_starts.partition_point(|late| usize::from(late.0) <= row)] {
            [.., (late, start)] if usize::from(late) == row => start.into(),
            _ => usize::from(marks[row * self.stride]) + 1,
        }
    }

    /// Where the newline of `row` is.
    #[inline]
    fn newline_of(&self, text: &[u8], row: usize) -> usize {
        let last = usize::from(self.lists.marks[(row + 1) * self.stride]);
        last + text[last..].iter().take_while(|&&byte| byte != self.dialect.newline).count()
    }

    /// Where `row` ends, before its line end.
    #[inline]
    pub(super) fn row_end(&self, text: &[u8], row: usize) -> usize {
        let newline = self.newline_of(text, row);
        newline - usize::from(text[newline - 1] == self.line_ends().1)
    }

    /// Where the window ends.
    pub(super) fn end(&self, text: &[u8]) -> usize {
        self.seen.rows.checked_sub(1).map_or(BEFORE, |last| self.newline_of(text, last) + 1)
    }

    pub(in crate::table) fn rows(&self) -> usize {
        self.seen.rows
    }

    pub(super) fn is_ascii(&self) -> bool {
        self.seen.highest_byte.is_ascii()
    }
}

/// Moves `bits` on by one byte, through `carry`.
#[inline(always)]
fn shift_in(bits: u64, carry: &mut u64) -> u64 {
    bits << 1 | std::mem::replace(carry, bits >> 63)
}
