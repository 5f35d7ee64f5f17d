//! The scan of rows that are a key and a short number, such as `Oslo;12.5`.
//!
//! It lists only the newlines, which are half the marks. It then parses each number backwards from
//! its newline, and expects the separator just before the number. A row whose number is unusual is
//! split at its last separator, and its number is left to the plain parser.
//!
//! The keys are never looked at, so something else must show that they hold no second separator,
//! quote, CR or BOM. There are two ways:
//!
//! - For *clean* text, those special bytes are only counted. Each row is known to have one separator,
//!   and perhaps a *suffix*: a CR or a trailing separator before its newline. If those add up to the
//!   count, there are no others.
//! - Text with comments, blank lines or repeated headers gets its masks from the general scan, which
//!   skips such lines and marks every separator.
//!
//! If the check fails, the window is left to the general scan.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::{Lists, ScanMode, ScanResult, Scanner, WORD};
use crate::frame::BOM;
use crate::simd::gather::{self, Places};
use crate::simd::{blocks, has_word_vectors, lanes, set_bits};
use crate::table::fields::{AFTER, BEFORE, GROUP};
use crate::table::format::FoundColumn;
use crate::table::value::decimal::Format;
use crate::table::value::digits::FixedPoint;

/// After this many miscounts in a chunk, its text is no longer taken to be clean. After this many
/// failures, the rest of the chunk is left to the general scan.
const MAX_FAILURES: u8 = 2;

/// What the scan has learned from the earlier windows of a chunk.
#[derive(Default)]
pub(super) struct PairHistory {
    /// Whether the kernel for numbers of 8 bytes is needed, instead of that for 4. Neither counts the
    /// sign.
    are_long: bool,
    /// The number of windows that were taken to be clean, and could not be shown to be.
    miscounts: u8,
    /// The number of windows whose rows turned out not to be pairs that this scan can read.
    failures: u8,
}

impl Scanner<'_> {
    /// Scans rows from `text[BEFORE..]` into the two `columns`, and parses the second one's numbers
    /// in `format`. Returns false if the general scan is needed, and `columns` then hold nothing of
    /// use.
    pub(in crate::table) fn scan_pairs(
        &mut self,
        text: &[u8],
        format: Format,
        columns: &mut [FoundColumn; 2],
    ) -> bool {
        let dialect = &self.dialect;
        let len = text.len().saturating_sub(AFTER + BEFORE).min(self.window_bytes) / WORD * WORD;
        // The separator must not be taken for a part of a number, nor the other way round.
        let is_apart = !matches!(dialect.separator, b'\n' | b'-' | b'0'..=b'9')
            && dialect.separator != format.mark.byte();
        let is_plain = self.mode != ScanMode::Quotes
            && dialect.escape.is_none()
            && dialect.newline == b'\n'
            && !dialect.words;
        let is_worth_trying = self.pairs.failures < MAX_FAILURES && self.width == 2 && len > 0;
        if !(is_worth_trying && is_apart && is_plain && format.is_fixed_point())
            || cfg!(target_endian = "big")
        {
            return false;
        }
        self.lists.marks[0] = BEFORE as u16 - 1;
        let is_read = match self.special_bytes() {
            Some(specials) => self.scan_clean_pairs(text, len, specials, format, columns),
            None => self.scan_pairs_among_filler(text, len, format, columns),
        };
        if !is_read {
            return false;
        }
        columns.iter_mut().for_each(|column| column.spans.pad());
        columns[1].has_integers = true;
        self.stride = 1;
        self.widen_window();
        true
    }

    /// Scans `len` bytes by counting their `specials`. Returns whether the rows account for all of
    /// those.
    fn scan_clean_pairs(
        &mut self,
        text: &[u8],
        len: usize,
        specials: [u8; 16],
        format: Format,
        columns: &mut [FoundColumn; 2],
    ) -> bool {
        let (words, masks) = (&text[BEFORE..][..len], &mut self.lists.newlines);
        let counted = mark_newlines(self.level, words, specials, masks);
        // This scan doesn't find the highest byte, so it must assume that the text is not ASCII.
        self.seen = ScanResult { bytes: len, highest_byte: u8::MAX, ..ScanResult::default() };
        self.lists.late_starts.clear();
        self.list_newlines();
        let Lists { marks, newlines, .. } = &mut self.lists;
        let has_returns = text[usize::from(marks[1]) - 1] == b'\r';
        // The specials of the unfinished last line are taken off again.
        let unfinished = &text[usize::from(marks[self.seen.rows]) + 1..BEFORE + len];
        let (bytes, words) = unfinished.split_at(unfinished.len() % WORD);
        let is_special = |&&byte: &&u8| specials[usize::from(byte % 16)] == byte;
        let mut of_rows = counted - bytes.iter().filter(is_special).count();
        if !words.is_empty() {
            of_rows -= mark_newlines(
                self.level,
                words,
                specials,
                &mut newlines[(len - words.len()) / WORD..],
            );
        }
        let suffixes = self.split_lines(text, has_returns, format, columns);
        let is_clean = suffixes.map(|suffixes| self.seen.rows + suffixes) == Some(of_rows);
        self.pairs.miscounts += u8::from(!is_clean);
        self.pairs.failures += u8::from(suffixes.is_none());
        is_clean
    }

    /// Scans `len` bytes with the masks of the general scan. Returns whether all the rows were pairs.
    fn scan_pairs_among_filler(
        &mut self,
        text: &[u8],
        len: usize,
        format: Format,
        columns: &mut [FoundColumn; 2],
    ) -> bool {
        self.mark_window(text, len);
        let ScanResult { irregular, crlf, .. } = self.seen;
        let is_read = !irregular && self.mode != ScanMode::Quotes && self.are_all_pairs() && {
            self.list_newlines();
            self.split_lines(text, crlf != 0, format, columns).is_some()
        };
        if is_read {
            self.move_late_starts(columns[0].spans.reset(self.seen.rows).0);
        }
        self.pairs.failures += u8::from(!is_read);
        is_read
    }

    /// A lookup table of the bytes to count: the separator, CR, the first byte of a BOM, and the
    /// quote. Each is at the index given by its low four bits, so that one shuffle and one comparison
    /// find them all.
    ///
    /// Returns `None` if the text is not expected to be clean, or if two of them need the same index.
    fn special_bytes(&self) -> Option<[u8; 16]> {
        (!self.extras && self.pairs.miscounts < MAX_FAILURES).then_some(())?;
        // An unused entry has other low bits than its index, so no byte that is looked up there
        // equals it.
        let mut specials: [u8; 16] = std::array::from_fn(|at| at as u8 ^ 1);
        for byte in [self.dialect.separator, b'\r', BOM[0]].into_iter().chain(self.dialect.quote) {
            let was = std::mem::replace(&mut specials[usize::from(byte % 16)], byte);
            (was % 16 != byte % 16).then_some(())?;
        }
        Some(specials)
    }

    /// Lists the newlines as the marks, and counts them as the rows.
    fn list_newlines(&mut self) {
        let Lists { newlines, marks, .. } = &mut self.lists;
        let masks = &newlines[..self.seen.bytes / WORD];
        let (_, rows) = self.lister.list(self.level, masks, BEFORE as u16, &mut marks[1..]);
        (self.seen.rows, self.seen.marks) = (rows, rows);
        // The kernel reads whole steps of rows, and one step ahead, so the last newline is repeated.
        let end = marks[rows];
        marks[rows..=rows + GROUP].fill(end);
    }

    /// Fills in both columns from the listed lines. Returns how many of those end in a suffix, or `None`
    /// if they don't suit this scan.
    fn split_lines(
        &mut self,
        text: &[u8],
        has_returns: bool,
        format: Format,
        columns: &mut [FoundColumn; 2],
    ) -> Option<usize> {
        let (separator, rows) = (self.dialect.separator, self.seen.rows);
        let suffix = match (has_returns, self.allows_trailing_separator) {
            _ if rows == 0 => return None,
            (true, true) => return None,
            (true, false) => Some(b'\r'),
            (false, allows_trailing_separator) => allows_trailing_separator.then_some(separator),
        };
        let Lists { marks, masks: declined, .. } = &mut self.lists;
        let lines = PairRows { text, marks, rows, suffix: suffix.unwrap_or(0), separator, format };
        self.pairs.are_long |= format.decimals > 2;
        loop {
            macro_rules! split {
                ($bytes:literal, $has_suffix:literal) => {
                    dispatch!(self.level, simd => {
                        lines.split::<_, $bytes, $has_suffix>(simd, columns, declined)
                    })
                };
            }
            let suffixes = match (self.pairs.are_long, suffix.is_some()) {
                (false, false) => split!(4, false),
                (false, true) => split!(4, true),
                (true, false) => split!(8, false),
                (true, true) => split!(8, true),
            };
            // If only a few numbers were too long, the plain parser takes less time for those than
            // the 8-byte kernel would add for all. Otherwise try that kernel, or give up if this was
            // it.
            if lines.split_declined(&declined[..rows.div_ceil(64)], columns, 1 + rows / 64)? {
                return Some(suffixes);
            }
            if std::mem::replace(&mut self.pairs.are_long, true) {
                self.pairs.failures = MAX_FAILURES;
                return None;
            }
        }
    }
}

/// Stores the mask of each word's newlines, and counts the `specials`.
fn mark_newlines(level: Level, text: &[u8], specials: [u8; 16], masks: &mut [u64]) -> usize {
    dispatch!(level, simd => mark_words(simd, text, specials, masks))
}

#[inline(always)]
fn mark_words<S: Simd>(simd: S, text: &[u8], specials: [u8; 16], masks: &mut [u64]) -> usize {
    /// The words that can be counted before the 8-bit counters are emptied. Two counters are added
    /// before they are widened, and their sum must fit in a byte.
    const MOST: usize = 127;
    let (specials, mut total) = (blocks::repeat(simd, specials), 0);
    for (words, masks) in text.as_chunks::<WORD>().0.chunks(MOST).zip(masks.chunks_mut(MOST)) {
        let mut counts = u8x64::splat(simd, 0);
        for (word, mask) in words.iter().zip(masks) {
            gather::prefetch(word, 16 * WORD);
            let word = u8x64::load_array_ref(simd, word);
            *mask = word.simd_eq(b'\n').to_bitmask();
            let is_special = specials.swizzle_dyn_within_blocks(word & 15).simd_eq(word);
            // A comparison gives bits with AVX-512, and elsewhere a vector. Each is counted as it is.
            if has_word_vectors(simd) {
                total += is_special.to_bitmask().count_ones() as usize;
            } else {
                counts -= is_special.to_vector().cast_unsigned();
            }
        }
        let (low, high) = counts.split();
        total += usize::from((low + high).pairwise_widening_add().reduce_sum());
    }
    total
}

/// The lines of a window.
#[derive(Clone, Copy)]
struct PairRows<'a> {
    text: &'a [u8],
    /// The offset before the first line, and then that of each newline, with the last one repeated.
    marks: &'a [u16],
    rows: usize,
    /// The byte that is cut off a line if it comes just before the newline: a CR or a trailing
    /// separator. It is 0, and unused, if lines have no suffix.
    suffix: u8,
    separator: u8,
    format: Format,
}

impl PairRows<'_> {
    /// Fills in the spans of both columns and the values of the numbers, and returns how many lines
    /// have a suffix.
    ///
    /// A line that does not end in a separator and a usual number gets a bit in `declined`. The start
    /// of its key and the end of its number are right, but [`split_declined`](Self::split_declined)
    /// must find the separator between them.
    #[inline(always)]
    fn split<S: Simd, const BYTES: usize, const SUFFIX: bool>(
        &self,
        simd: S,
        [keys, numbers]: &mut [FoundColumn; 2],
        declined: &mut [u64],
    ) -> usize {
        let (Self { text, marks, rows, separator, suffix, .. }, step) = (*self, lanes::rows::<S>());
        let (padded, parser) = (rows.next_multiple_of(step), FixedPoint::new(simd, self.format));
        let ((key_starts, key_ends), (starts, ends)) =
            (keys.spans.reset_with_room(rows), numbers.spans.reset_with_room(rows));
        numbers.integers.grow(padded);
        declined[..rows.div_ceil(64)].fill(0);
        let mut line_ends = Places::<S, _, 1, 16>::steps(simd, text, &marks[1..=padded + step]);
        let mut next = Tails::<S, BYTES>(line_ends.next().expect("there is a step").blocks());
        let mut suffixes = S::u32s::splat(simd, 0);

        let bounds = marks[..padded].chunks_exact(step).zip(marks[1..].chunks_exact(step));
        let key_spans = key_starts.chunks_exact_mut(step).zip(key_ends.chunks_exact_mut(step));
        let spans = starts.chunks_exact_mut(step).zip(ends.chunks_exact_mut(step));
        let outputs = key_spans.zip(spans).zip(numbers.integers.chunks_exact_mut(step));
        for (at, (((before, newlines), ahead), ((key_span, span), values))) in
            bounds.zip(line_ends).zip(outputs).enumerate()
        {
            // The text is loaded a step ahead, so that the arithmetic need not wait for it.
            let tails = std::mem::replace(&mut next, Tails(ahead.blocks()));
            // This becomes 1 in all four bytes of each row that has a suffix, and so moves its loads
            // back.
            let mut cuts = S::u8s::splat(simd, 0);
            if SUFFIX {
                cuts -= tails.bytes([1; 4], cuts).simd_eq(suffix).to_vector().cast_unsigned();
            }
            let halves = [tails.bytes([8, 7, 6, 5], cuts), tails.bytes([4, 3, 2, 1], cuts)];
            let (magnitudes, lens, is_number) = parser.read_backwards::<BYTES>(halves);

            // The digits must follow either the separator, or the separator and a minus.
            let prefixes = tails.bytes([2, 1, 2, 1], cuts + lanes::low_byte_in_all::<S>(lens));
            let prefixes: S::u32s = prefixes.bitcast();
            let is_negative =
                prefixes.simd_eq(u32::from_le_bytes([separator, b'-', separator, b'-']));
            let is_parted = is_negative | (prefixes >> 24).simd_eq(u32::from(separator));
            let signs = is_negative.to_vector();
            lanes::store_wide::<S>((magnitudes ^ signs) - signs, values);

            let cuts = cuts.bitcast::<S::u32s>() >> 24;
            let end = lanes::widen(simd, newlines) - cuts;
            let start = end - lens + signs.cast_unsigned();
            (lanes::widen(simd, before) + 1).store_slice(key_span.0);
            (start - 1).store_slice(key_span.1);
            start.store_slice(span.0);
            end.store_slice(span.1);
            suffixes += cuts;
            if !(is_number & is_parted).all_true() {
                std::hint::cold_path();
                let faults = (!(is_number & is_parted)).to_bitmask();
                declined[at * step / 64] |= faults << (at * step % 64);
            }
        }
        // The last step was filled up with repeats of the last line, whose suffixes must not count.
        let repeats = (padded - rows) * usize::from(text[usize::from(marks[rows]) - 1] == suffix);
        if SUFFIX { suffixes.reduce_sum() as usize - repeats } else { 0 }
    }

    /// Splits the lines that have a bit in `masks` at their last separator, and leaves their numbers to
    /// the plain parser.
    ///
    /// Gives up and returns false if more than `most_longer` of those end in a digit, and so may suit a
    /// kernel for longer numbers. `None` if a line has no separator.
    fn split_declined(
        &self,
        masks: &[u64],
        columns: &mut [FoundColumn; 2],
        most_longer: usize,
    ) -> Option<bool> {
        let [keys, FoundColumn { spans, declined, .. }] = columns;
        let ((key_starts, key_ends), (starts, ends)) =
            (keys.spans.reset(self.rows), spans.reset(self.rows));
        let mut longer = 0;
        declined.clear();
        for (word, &mask) in masks.iter().enumerate() {
            for row in set_bits(mask).map(|bit| 64 * word + bit).take_while(|&row| row < self.rows)
            {
                let line = &self.text[key_starts[row] as usize..ends[row] as usize];
                let key_len = line.iter().rposition(|&byte| byte == self.separator)?;
                key_ends[row] = key_starts[row] + key_len as u32;
                starts[row] = key_ends[row] + 1;
                longer += usize::from(line[line.len() - 1].is_ascii_digit());
                if longer > most_longer {
                    return Some(false);
                }
                declined.push(row);
            }
        }
        Some(true)
    }
}

/// The 16 bytes before each newline of a step, for numbers of at most `BYTES` bytes.
#[derive(Clone, Copy)]
struct Tails<S: Simd, const BYTES: usize>([S::u8s; 4]);

impl<S: Simd, const BYTES: usize> Tails<S, BYTES> {
    /// Picks four bytes for each row. Each is as far before the row's newline as its entry in
    /// `distances` plus the row's `offsets`, where 1 is the byte just before.
    #[inline(always)]
    fn bytes(self, distances: [u8; 4], offsets: S::u8s) -> S::u8s {
        let Self(blocks) = self;
        let distances = S::u32s::splat(offsets.token(), u32::from_le_bytes(distances)).to_bytes();
        match BYTES {
            4 => lanes::pick_from_last_eight::<S>(blocks, distances + offsets),
            _ => lanes::pick::<S>(blocks, distances + offsets),
        }
    }
}
