//! The scan of rows that are a field and a short number, such as `Oslo;12.5`.
//!
//! It lists only the newlines, which are half the marks. The number's parser has the bytes before each
//! anyway, and finds the separator among them. Every other byte that could matter is only counted: if
//! there are just as many as the rows account for, there are no others. Otherwise the general scan
//! takes over.

use fearless_simd::{dispatch, prelude::*, u8x64};

use super::{Lists, Scanner, Seen, Syntax, WORD};
use crate::frame::BOM;
use crate::simd::{blocks, gather, lanes};
use crate::table::fields::{AFTER, BEFORE, GROUP};
use crate::table::format::FoundColumn;
use crate::table::value::decimal::Format;
use crate::table::value::digits::Narrow;

/// The form of pairs to try next. Each takes more than the one before.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pairs {
    /// The number has at most 4 bytes and a sign.
    Short,
    /// It has at most 7 bytes.
    Longer,
    None,
}

impl Scanner<'_> {
    /// Scans rows from `text[BEFORE..]` into the two `columns`, with the second one's numbers in
    /// `format`, or else returns false.
    pub(in crate::table) fn scan_pairs(
        &mut self,
        text: &[u8],
        format: Format,
        columns: &mut [FoundColumn; 2],
    ) -> bool {
        let len = text.len().saturating_sub(AFTER + BEFORE).min(self.stretch) / WORD * WORD;
        let Some(specials) = self
            .special_bytes()
            .filter(|_| format.is_narrow() && format.mark.byte() != self.dialect.separator)
        else {
            return false;
        };
        let Some(first_end) =
            memchr::memchr(b'\n', text.get(BEFORE..BEFORE + len).unwrap_or_default())
        else {
            return false;
        };
        // Every row may end in a carriage return, or in a separator, if the first does.
        let separator = self.dialect.separator;
        let suffix =
            Some(text[BEFORE + first_end - 1]).filter(|&byte| byte == b'\r' || byte == separator);
        let Lists { masks, marks, .. } = &mut self.lists;
        let counted = match suffix {
            Some(suffix) => {
                dispatch!(self.level, simd => mark_newlines::<_, true>(simd, text, len, specials, suffix, masks))
            }
            None => {
                dispatch!(self.level, simd => mark_newlines::<_, false>(simd, text, len, specials, 0, masks))
            }
        };
        marks[0] = BEFORE as u16 - 1;
        let (_, rows) =
            self.lister.list(self.level, &masks[..len / WORD], BEFORE as u16, &mut marks[1..]);
        // The last step is filled up with copies of the last row's end.
        let end = marks[rows];
        marks[rows..=rows + GROUP].fill(end);
        let is_special = |&&byte: &&u8| specials[usize::from(byte % 16)] == byte;
        let unfinished = text[usize::from(end)..BEFORE + len].iter().filter(is_special).count();
        let cut = u32::from(suffix.is_some());
        if counted != Some(unfinished + rows * (1 + cut as usize)) {
            self.pairs = Pairs::None;
        }
        let lines = Lines { text, marks, rows, cut, separator, format };
        if self.pairs == Pairs::Short
            && !(format.decimals <= 2
                && dispatch!(self.level, simd => lines.split::<_, 4>(simd, columns)))
        {
            self.pairs = Pairs::Longer;
        }
        if self.pairs == Pairs::Longer
            && !dispatch!(self.level, simd => lines.split::<_, 8>(simd, columns))
        {
            self.pairs = Pairs::None;
        }
        if self.pairs == Pairs::None {
            return false;
        }
        columns.iter_mut().for_each(|column| column.spans.pad());
        columns[1].has_integers = true;
        // The highest byte was not looked for, and so may be any.
        self.seen =
            Seen { bytes: len, marks: rows, rows, highest_byte: u8::MAX, ..Seen::default() };
        self.stride = 1;
        self.lists.late_starts.clear();
        self.widen_window();
        true
    }

    /// The separator, and the bytes that would call for the general scan, by their low four bits.
    fn special_bytes(&self) -> Option<[u8; 16]> {
        let dialect = &self.dialect;
        let is_plain = self.syntax != Syntax::Quotes
            && (!self.extras || self.is_padded)
            && dialect.escape.is_none()
            && dialect.comment.is_none();
        let is_pairs = self.pairs != Pairs::None && self.width == 2 && !dialect.words;
        // The separator must not be taken for a part of a number, nor the other way round.
        let is_apart = !b"\n-.".contains(&dialect.separator) && !dialect.separator.is_ascii_digit();
        (is_plain
            && is_pairs
            && is_apart
            && dialect.newline == b'\n'
            && cfg!(target_endian = "little"))
        .then_some(())?;
        // No byte matches an entry that has other low bits than its place.
        let mut specials: [u8; 16] = std::array::from_fn(|at| at as u8 ^ 1);
        for byte in [dialect.separator, b'\r', BOM[0]].into_iter().chain(dialect.quote) {
            let was = std::mem::replace(&mut specials[usize::from(byte % 16)], byte);
            (was % 16 != byte % 16).then_some(())?;
        }
        Some(specials)
    }
}

/// Stores the mask of each word's newlines, and counts the `specials`. With `SUFFIX`, gives `None` if
/// some newline does not follow `suffix`.
#[inline(always)]
fn mark_newlines<S: Simd, const SUFFIX: bool>(
    simd: S,
    text: &[u8],
    len: usize,
    specials: [u8; 16],
    suffix: u8,
    masks: &mut [u64],
) -> Option<usize> {
    /// A byte counts up to 255, and two of them are added before they are widened.
    const MOST: usize = 127;
    let (specials, zero) = (blocks::repeat(simd, specials), u8x64::splat(simd, 0));
    let (mut total, mut lacking) = (0, zero.simd_ne(0));
    let [words, earlier] =
        [BEFORE, BEFORE - 1].map(|start| text[start..][..len].as_chunks::<WORD>().0);
    for ((words, earlier), masks) in
        words.chunks(MOST).zip(earlier.chunks(MOST)).zip(masks.chunks_mut(MOST))
    {
        let mut counts = zero;
        for ((word, earlier), mask) in words.iter().zip(earlier).zip(masks) {
            gather::prefetch(word, 16 * WORD);
            let word = u8x64::load_array_ref(simd, word);
            let newlines = word.simd_eq(b'\n');
            *mask = newlines.to_bitmask();
            counts -= specials
                .swizzle_dyn_within_blocks(word & 15)
                .simd_eq(word)
                .to_vector()
                .cast_unsigned();
            if SUFFIX {
                lacking |= newlines & u8x64::load_array_ref(simd, earlier).simd_ne(suffix);
            }
        }
        let (low, high) = counts.split();
        total += usize::from((low + high).pairwise_widening_add().reduce_sum());
    }
    lacking.all_false().then_some(total)
}

/// The lines of a window.
#[derive(Clone, Copy)]
struct Lines<'a> {
    text: &'a [u8],
    /// The offset before the first line, and then that of each newline.
    marks: &'a [u16],
    rows: usize,
    /// How many bytes before each newline are no part of the number.
    cut: u32,
    separator: u8,
    format: Format,
}

impl Lines<'_> {
    /// Fills in both columns. Returns false if some line does not end in a separator and a number.
    #[inline(always)]
    fn split<S: Simd, const BYTES: usize>(
        &self,
        simd: S,
        [first, second]: &mut [FoundColumn; 2],
    ) -> bool {
        let (Self { text, rows, cut, separator, .. }, step) = (*self, lanes::rows::<S>());
        let (padded, narrow) = (rows.next_multiple_of(step), Narrow::new(simd, self.format));
        let ((key_starts, key_ends), (starts, ends)) =
            (first.spans.reset_with_room(rows), second.spans.reset_with_room(rows));
        let marks = self.marks[..padded].iter().zip(&self.marks[1..]);
        for ((key_start, end), (&before, &newline)) in
            key_starts.iter_mut().zip(&mut *ends).zip(marks)
        {
            (*key_start, *end) = (u32::from(before) + 1, u32::from(newline) - cut);
        }
        second.integers.grow(padded);
        let spans = key_ends.chunks_exact_mut(step).zip(starts.chunks_exact_mut(step));
        let numbers = ends[..padded].chunks_exact(step).zip(second.integers.chunks_exact_mut(step));
        let mut faults = S::mask32s::splat(simd, false);
        for ((key_ends, starts), (ends, values)) in spans.zip(numbers) {
            let halves = Narrow::load(simd, text, ends);
            let lens = lens_after::<S>(halves, separator);
            faults |= narrow.read::<BYTES>(halves, lens, values);
            if BYTES == 8 {
                faults |= lens.simd_eq(8);
            }
            let start = S::u32s::from_slice(simd, ends) - lens;
            start.store_slice(starts);
            (start - 1).store_slice(key_ends);
        }
        faults.all_false()
    }
}

/// How many of each row's last 8 bytes follow the last `separator` among them.
#[inline(always)]
fn lens_after<S: Simd>([first, second]: [S::u32s; 2], separator: u8) -> S::u32s {
    let simd = first.token();
    let places = |bytes: [u8; 4]| S::u32s::splat(simd, u32::from_le_bytes(bytes)).to_bytes();
    let first =
        first.to_bytes().simd_eq(separator).to_vector().cast_unsigned() & places([1, 2, 3, 4]);
    let second =
        second.to_bytes().simd_eq(separator).to_vector().cast_unsigned() & places([5, 6, 7, 8]);
    let mut last = first.max(second);
    for shift in [16, 8] {
        last = last.max((last.bitcast::<S::u32s>() << shift).to_bytes());
    }
    S::u32s::splat(simd, 8) - (last.bitcast::<S::u32s>() >> 24)
}
