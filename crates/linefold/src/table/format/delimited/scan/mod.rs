//! The vector pass that finds the fields of a window of rows.
//!
//! Text is read a *word* of 64 bytes at a time, and a *mask* has a bit for each byte of a word. A
//! *mark* is a byte that ends a field: a separator or a newline, outside quotes. A scan has these
//! steps:
//!
//! 1. Make the masks of each word's marks and newlines. `separated` does that, or `words` if fields
//!    are parted by runs of blanks.
//! 2. If only a few of many fields are wanted, drop the marks of the others (`thinning`).
//! 3. List the offsets of the marks.
//! 4. Check the widths. If every `width`th mark is a newline and no other is, each row has `width`
//!    fields. Otherwise the window ends before the first row that differs, which goes to the plain
//!    parser, [`Row`](crate::frame::Row).
//!
//! `column` then picks the spans of any one field out of the list. `pairs` is a shortcut for rows
//! that are a key and a number.
//!
//! All offsets count from the start of a text whose first row is at [`BEFORE`].

mod column;
mod pairs;
mod separated;
mod thinning;
mod words;

use std::cell::Cell;

use fearless_simd::{Level, dispatch};
use memchr::memmem;
use pairs::PairHistory;
use thinning::Thinning;

use crate::frame::{BOM, Dialect, NO_SEPARATOR};
use crate::simd::{BulkLister, LIST_ROOM};
use crate::table::fields::{AFTER, BEFORE};

const WORD: usize = 64;
/// The most text that one scan covers, so that its offsets fit in 16 bits.
const MAX_BYTES: usize = (1 << 16) - 2 * WORD;
const MIN_BYTES: usize = 2048;
/// A chunk's first window is short, since it is scanned again if it needs another kind of scan.
const FIRST_BYTES: usize = 8192;
/// About how many rows a window has, so that their columns stay in the cache.
const WINDOW_ROWS: usize = 4000;
/// The most marks that a window can have, plus the extra room that listing them needs.
const ROOM: usize = MAX_BYTES + LIST_ROOM;

/// Which special bytes a scan handles. Each mode is slower than the one before, so a scanner only
/// moves on to it once the text needs it, and then stays there for the rest of its chunk.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum ScanMode {
    /// Only separators and newlines.
    Basic,
    /// CRLF line ends too.
    Returns,
    /// Quotes too.
    Quotes,
}

/// What a scan saw. Each `u64` is the OR of a mask over all words, and only matters for being zero or
/// not.
#[derive(Clone, Copy, Default)]
struct ScanResult {
    /// How many bytes were scanned. It is a multiple of [`WORD`], and may include part of a further
    /// row.
    bytes: usize,
    /// How many marks were listed.
    marks: usize,
    rows: usize,
    /// No scanned byte is higher than this, which can rule out BOMs and invalid UTF-8.
    highest_byte: u8,
    /// Whether it met a quote or a carriage return that its mode doesn't handle.
    unhandled: bool,
    /// Whether it stopped at something that only the plain parser can judge.
    irregular: bool,
    /// The line ends that are CRLF. This and `lf` are zero in the basic mode.
    crlf: u64,
    /// The line ends that are a newline alone.
    lf: u64,
    /// The quotes that open or close a field.
    quotes: u64,
    /// The starts of fields that have no quotes, in a scan that handles quotes.
    unquoted: u64,
    /// The bytes that follow an escape, or are the second quote of a doubled pair.
    escapes: u64,
    /// The line ends that have no separator before them, in a scan that allows one there.
    no_trailing_separator: u64,
}

/// The lists that a scan fills.
#[derive(Default)]
struct Lists {
    /// The offset of the byte before the first row, and then that of each mark. So each field lies
    /// between two adjacent entries. If runs of blanks part the fields, each has two marks: its start
    /// and its end.
    marks: Vec<u16>,
    /// For each word, the mask of its marks. The scan of pairs reuses this for its declined rows.
    masks: Vec<u64>,
    /// For each word, the mask of the newlines that end rows. Thinning overwrites it with the mask of
    /// the wanted marks.
    newlines: Vec<u64>,
    /// For each word, the mask of the bytes that follow an escape, or are the second quote of a
    /// doubled pair.
    escapes: Vec<u64>,
    /// The index and the start of each row that follows skipped text, such as a comment or a BOM, in
    /// order. A row may have several entries, and then its last one is right.
    late_starts: Vec<(u16, u16)>,
}

/// Finds the fields of one window after another.
pub(in crate::table) struct Scanner<'a> {
    level: Level,
    dialect: Dialect,
    /// The number of fields that each row is expected to have.
    width: usize,
    /// How many marks of each row the last scan listed.
    stride: usize,
    /// The positions of the fields that [`column`](Self::column) may be asked for.
    wanted_fields: Vec<usize>,
    thinning: Option<Thinning>,
    pairs: PairHistory,
    mode: ScanMode,
    /// Whether the scan handles escapes, and text between rows: comments, blank lines, BOMs and
    /// `header`.
    extras: bool,
    /// Whether a separator just before a line end is ignored, instead of starting an empty last
    /// field.
    allows_trailing_separator: bool,
    /// The line of headings with its line end, to be skipped wherever it comes again. It may be
    /// empty.
    header: &'a [u8],
    lists: Lists,
    lister: BulkLister,
    /// How many bytes the next scan covers. It shrinks after a row of the wrong width, since the work
    /// on all text beyond such a row is wasted.
    window_bytes: usize,
    seen: ScanResult,
}

thread_local! {
    /// The lists of this thread's last scanner, kept because they are too large to allocate for each
    /// chunk.
    static SPARE: Cell<Lists> = Cell::default();
}

impl Drop for Scanner<'_> {
    fn drop(&mut self) {
        // This fails only if the thread is ending, and then the lists are of no more use.
        let _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.lists)));
    }
}

impl<'a> Scanner<'a> {
    pub(in crate::table) fn new(
        level: Level,
        mut dialect: Dialect,
        width: usize,
        wanted_fields: Vec<usize>,
    ) -> Self {
        if dialect.separator == NO_SEPARATOR {
            dialect.separator = dialect.newline;
        }
        let mut scanner = Self {
            level,
            dialect,
            width: 0,
            stride: 0,
            wanted_fields,
            thinning: None,
            pairs: PairHistory::default(),
            mode: ScanMode::Basic,
            extras: dialect.escape.is_some() || dialect.comment.is_some(),
            allows_trailing_separator: false,
            header: &[],
            lists: SPARE.try_with(Cell::take).unwrap_or_default(),
            lister: BulkLister::default(),
            window_bytes: FIRST_BYTES,
            seen: ScanResult::default(),
        };
        scanner.lists.masks.resize(ROOM / WORD, 0);
        scanner.lists.newlines.resize(ROOM / WORD, 0);
        scanner.lists.escapes.resize(ROOM / WORD, 0);
        scanner.expect_width(width, false);
        scanner
    }

    /// Expects rows of `width` fields from now on. With `allows_trailing_separator`, a separator may
    /// follow the last.
    pub(in crate::table) fn expect_width(&mut self, width: usize, allows_trailing_separator: bool) {
        if width != self.width && !self.dialect.words {
            // If rows have become wider, the new fields are wanted too, since the finder checks that
            // they are empty.
            self.wanted_fields.extend((self.width..width).filter(|_| self.width > 0));
            self.wanted_fields.sort_unstable();
            self.wanted_fields.dedup();
            self.thinning = Thinning::new(self.level, width, &self.wanted_fields);
        }
        (self.width, self.allows_trailing_separator) = (width, allows_trailing_separator);
        // `column` reads the list in whole strides from a field's first mark, so it needs room for
        // one more row.
        let len = 2 + ROOM + self.marks_of_row().min(MAX_BYTES);
        if self.lists.marks.len() < len {
            self.lists.marks = vec![0; len];
        }
    }

    /// Skips blank lines from now on, and also the line `header` unless that is empty.
    pub(in crate::table) fn expect_filler(&mut self, header: &'a [u8]) {
        self.extras = true;
        if header.len() >= 2 && !self.dialect.words {
            self.header = header;
        }
    }

    pub(super) fn width(&self) -> usize {
        self.width
    }

    pub(super) fn allows_trailing_separator(&self) -> bool {
        self.allows_trailing_separator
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
        let end = text.len().saturating_sub(AFTER).min(BEFORE + self.window_bytes);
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
        let ragged = match thinning {
            Some(_) => None,
            None if self.dialect.words => self.first_ragged_word_row(text),
            None => self.first_ragged_row(text),
        };
        let Some(rows) = ragged else {
            self.widen_window();
            return self.seen.irregular || self.seen.rows == 0;
        };
        self.seen.rows = rows;
        self.window_bytes = (2 * self.end(text)).clamp(MIN_BYTES, MAX_BYTES);
        true
    }

    /// Sets the length of the next window after a good one: enough for about [`WINDOW_ROWS`] rows,
    /// but at most eight times the last.
    fn widen_window(&mut self) {
        let most = self.seen.bytes * WINDOW_ROWS / self.seen.rows.max(1);
        self.window_bytes = most.clamp(MIN_BYTES, MAX_BYTES).min(8 * self.window_bytes);
    }

    /// Makes the masks for the whole words among the `len` bytes from `text[BEFORE]` on. If the
    /// current loop meets something that it doesn't handle, this changes to a slower one and starts
    /// over.
    fn mark_window(&mut self, text: &[u8], len: usize) {
        loop {
            self.lists.late_starts.clear();
            self.seen = if len < WORD { ScanResult::default() } else { self.mark(text, len) };
            let scanned = || &text[BEFORE..BEFORE + self.seen.bytes];
            if self.seen.unhandled && self.mode == ScanMode::Basic {
                self.mode = ScanMode::Returns;
            } else if self.seen.unhandled && self.dialect.quote.is_some() {
                self.mode = ScanMode::Quotes;
            } else if !self.extras
                && !self.allows_trailing_separator
                && self.seen.highest_byte >= BOM[0]
                && memmem::find(scanned(), BOM).is_some()
            {
                self.extras = true;
            } else {
                break;
            }
        }
    }

    fn mark(&mut self, text: &[u8], len: usize) -> ScanResult {
        macro_rules! with {
            ($mark:ident, $($flag:literal),*) => {
                dispatch!(self.level, simd => self.$mark::<_, $($flag),*>(simd, text, len))
            };
        }
        match (self.dialect.words, self.mode, self.extras || self.allows_trailing_separator) {
            (false, ScanMode::Basic, false) => with!(mark_fields, false, false, false),
            (false, ScanMode::Returns, false) => with!(mark_fields, true, false, false),
            (false, ScanMode::Quotes, false) => with!(mark_fields, true, true, false),
            (false, ScanMode::Basic, true) => with!(mark_fields, false, false, true),
            (false, ScanMode::Returns, true) => with!(mark_fields, true, false, true),
            (false, ScanMode::Quotes, true) => with!(mark_fields, true, true, true),
            (true, ScanMode::Basic | ScanMode::Returns, false) => with!(mark_words, false),
            (true, ..) => with!(mark_words, true),
        }
    }

    /// The byte that ends lines, and the other line break. That is CR unless lines end in CR alone,
    /// and a scan only accepts it just before the first.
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

    /// The offset after the line end of the last scanned row.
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

/// Shifts the mask `bits` to the bytes that follow its own. `carry` brings in the last bit of the
/// previous word, and takes this word's.
#[inline(always)]
fn shift_in(bits: u64, carry: &mut u64) -> u64 {
    bits << 1 | std::mem::replace(carry, bits >> 63)
}
