//! One column of a batch, as byte strings.
//!
//! [`Spans`] owns the start and end offsets of the fields, and [`Fields`] is a view of those together
//! with their text. Both are padded, so that vector kernels need no special case at either end: the
//! text has spare bytes around each field, and the offsets go on for a [`GROUP`] past the last row.

use std::fmt;
use std::ops::{Index, Range};

use fearless_simd::prelude::*;

pub(super) use crate::frame::trim;
use crate::simd::gather::Places;
use crate::simd::{Aligned, lanes};

/// The most rows that a kernel takes at once.
pub(crate) const GROUP: usize = 64;
/// The bytes that a kernel may load before a field's start.
pub(crate) const BEFORE: usize = 32;
/// The bytes that a kernel may load after a field's end.
pub(crate) const AFTER: usize = 64;

/// The fields of one column of some [`Rows`](super::Rows), without their quotes.
///
/// Index it by row, iterate over it, or group by it with [`KeyMap::update`](crate::KeyMap::update).
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    /// The text that the offsets point into. It has at least [`BEFORE`] bytes before each field, and
    /// [`AFTER`] bytes after it.
    pub(crate) text: &'a [u8],
    /// `starts` and `ends` have at least a [`GROUP`] of valid spans beyond `len`, so that a kernel
    /// can always load a whole group.
    starts: &'a [u32],
    ends: &'a [u32],
    len: usize,
}

impl<'a> Fields<'a> {
    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The field in `row`, if there is such a row.
    #[inline]
    pub fn get(&self, row: usize) -> Option<&'a [u8]> {
        (row < self.len).then(|| &self.text[self.starts[row] as usize..self.ends[row] as usize])
    }

    /// The fields, in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone + use<'a> {
        let text = self.text;
        let spans = self.starts[..self.len].iter().zip(self.ends);
        spans.map(move |(&start, &end)| &text[start as usize..end as usize])
    }

    /// Where the field in `row` starts in `text`, and its length.
    #[inline]
    pub(crate) fn span(&self, row: usize) -> (usize, usize) {
        let (start, end) = (self.starts[..self.len][row], self.ends[..self.len][row]);
        (start as usize, (end - start) as usize)
    }

    /// Whether the field in `row` equals the one before. Short fields need no call of `memcmp`.
    #[inline]
    pub(crate) fn repeats(&self, row: usize) -> bool {
        let ((start, len), (before, len_before)) = (self.span(row), self.span(row - 1));
        if len > 16 || len != len_before {
            return self[row] == self[row - 1];
        }
        let block = |at: usize| u128::from_le_bytes(self.text[at..at + 16].as_chunks().0[0]);
        (block(start) ^ block(before)).trailing_zeros() as usize >= 8 * len
    }

    #[inline]
    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let (starts, ends) = (&self.starts[rows.start..], &self.ends[rows.start..]);
        Self { text: self.text, starts, ends, len: rows.len() }
    }

    /// The starts and the ends of the fields, `rows` at a time. `rows` must divide [`GROUP`]. The
    /// last step is filled up with spans from beyond `len`.
    #[inline(always)]
    pub(crate) fn steps(
        &self,
        rows: usize,
    ) -> impl Iterator<Item = (&'a [u32], &'a [u32])> + use<'a> {
        let padded = self.len.next_multiple_of(rows);
        self.starts[..padded].chunks_exact(rows).zip(self.ends[..padded].chunks_exact(rows))
    }

    /// For each step of rows: the lengths of their fields, and the 16 bytes from each one's start.
    #[inline(always)]
    pub(crate) fn first_blocks<S: Simd>(
        &self,
        simd: S,
    ) -> impl Iterator<Item = (S::u32s, Places<'a, S, u32, 1, 0>)> + use<'a, S> {
        let starts = &self.starts[..self.len.next_multiple_of(lanes::rows::<S>())];
        self.lens(simd).zip(Places::steps(simd, self.text, starts))
    }

    /// For each step of rows: the lengths of their fields, and the 16 bytes before each one's end.
    #[inline(always)]
    pub(crate) fn last_blocks<S: Simd>(
        &self,
        simd: S,
    ) -> impl Iterator<Item = (S::u32s, Places<'a, S, u32, 1, 16>)> + use<'a, S> {
        let ends = &self.ends[..self.len.next_multiple_of(lanes::rows::<S>())];
        self.lens(simd).zip(Places::steps(simd, self.text, ends))
    }

    /// The lengths of the fields, a step of rows at a time.
    #[inline(always)]
    pub(crate) fn lens<S: Simd>(&self, simd: S) -> impl Iterator<Item = S::u32s> + use<'a, S> {
        self.steps(lanes::rows::<S>()).map(
            #[inline(always)]
            move |(starts, ends)| {
                S::u32s::from_slice(simd, ends) - S::u32s::from_slice(simd, starts)
            },
        )
    }
}

impl Index<usize> for Fields<'_> {
    type Output = [u8];

    #[inline]
    fn index(&self, row: usize) -> &[u8] {
        self.get(row).expect("the row is past the end of the batch")
    }
}

impl fmt::Debug for Fields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(String::from_utf8_lossy)).finish()
    }
}

/// Where the fields of one column are.
///
/// It is filled in one of two ways. After [`reset`](Self::reset), the offsets point into the caller's
/// text, which must be padded as that of [`Fields`] is. After [`start_copies`](Self::start_copies),
/// they point into copies of the fields that are kept here.
#[derive(Default)]
pub(crate) struct Spans {
    starts: Aligned<u32>,
    ends: Aligned<u32>,
    len: usize,
    /// The padded text that the offsets point into, or empty if they point into the caller's.
    copies: Vec<u8>,
}

impl Spans {
    /// Returns the starts and the ends of `len` fields, for the caller to fill in before it calls
    /// [`pad`](Self::pad). They keep their earlier contents, so a second call can be used to amend
    /// them.
    #[inline]
    pub(crate) fn reset(&mut self, len: usize) -> (&mut [u32], &mut [u32]) {
        self.copies.clear();
        self.len = len;
        self.starts.grow(len + GROUP);
        self.ends.grow(len + GROUP);
        (&mut self.starts[..self.len], &mut self.ends[..self.len])
    }

    /// As [`reset`](Self::reset), with a [`GROUP`] of extra entries for a kernel that writes whole
    /// vectors.
    pub(super) fn reset_with_room(&mut self, len: usize) -> (&mut [u32], &mut [u32]) {
        self.reset(len);
        (&mut self.starts[..len + GROUP], &mut self.ends[..len + GROUP])
    }

    /// Repeats the last span for a further [`GROUP`], so that a kernel that reads past the last row
    /// finds valid fields like the others.
    #[inline]
    pub(crate) fn pad(&mut self) {
        let len = self.len;
        for offsets in [&mut self.starts, &mut self.ends] {
            offsets.grow(len + GROUP);
            let last = len.checked_sub(1).map_or(BEFORE as u32, |last| offsets[last]);
            offsets[len..len + GROUP].fill(last);
        }
    }

    /// Fills these spans with the given `rows` of `all`, and returns those fields.
    pub(crate) fn pick<'a>(
        &'a mut self,
        all: Fields<'a>,
        rows: impl ExactSizeIterator<Item = usize>,
    ) -> Fields<'a> {
        let (starts, ends) = self.reset(rows.len());
        for ((start, end), row) in starts.iter_mut().zip(ends).zip(rows) {
            (*start, *end) = (all.starts[row], all.ends[row]);
        }
        self.pad();
        self.fields(all.text)
    }

    /// The first row from `from` on whose field ends after the offset `at`, and its span.
    #[inline]
    pub(super) fn first_ending_after(
        &self,
        from: usize,
        at: usize,
    ) -> Option<(usize, Range<usize>)> {
        let row = from + self.ends[from..self.len].iter().position(|&end| end as usize > at)?;
        Some((row, self.starts[row] as usize..self.ends[row] as usize))
    }

    /// Replaces the field in `row` by a `shorter` one. The caller's `text` can't be changed, so the
    /// first call copies it. It must contain all the fields, and their padding.
    pub(super) fn shorten(&mut self, text: &[u8], row: usize, shorter: &[u8]) {
        if self.copies.is_empty() {
            self.copies.extend_from_slice(text);
        }
        self.copies[self.starts[row] as usize..][..shorter.len()].copy_from_slice(shorter);
        self.ends[row] = self.starts[row] + shorter.len() as u32;
    }

    /// Starts a column of copies. Call [`push`](Self::push) for each field, and then
    /// [`finish_copies`](Self::finish_copies).
    pub(crate) fn start_copies(&mut self) {
        self.len = 0;
        self.copies.clear();
        self.copies.resize(BEFORE, 0);
    }

    /// Frees the copies if a long row has made them large.
    pub(crate) fn shrink(&mut self) {
        self.copies.clear();
        self.copies.shrink_to(4096);
    }

    /// Whether a further copy of `len` bytes would still be within reach of 32-bit offsets.
    #[inline]
    pub(crate) fn has_room(&self, len: usize) -> bool {
        u32::try_from(self.copies.len() + len + AFTER).is_ok()
    }

    /// Adds the field that `write` appends.
    #[inline]
    pub(crate) fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.starts.grow(self.len + 2 * GROUP);
        self.ends.grow(self.len + 2 * GROUP);
        self.starts[self.len] = self.copies.len() as u32;
        write(&mut self.copies);
        self.ends[self.len] = self.copies.len() as u32;
        self.len += 1;
    }

    /// Adds a copy of `field`.
    #[inline]
    pub(crate) fn push_copy(&mut self, field: &[u8]) {
        self.push(|copies| {
            let (start, len) = (copies.len(), field.len());
            if !(4..=16).contains(&len) {
                return copies.extend_from_slice(field);
            }
            // Most keys have such lengths. Four copies that overlap need no branch on the length, which
            // would often be mispredicted.
            copies.extend([0; 16]);
            for at in [0, 4, 8, 12].map(|at| at.min(len - 4)) {
                copies[start..][..16][at..at + 4].copy_from_slice(&field[at..at + 4]);
            }
            copies.truncate(start + len);
        });
    }

    pub(crate) fn finish_copies(&mut self) {
        self.copies.extend([0; AFTER]);
        self.pad();
    }

    /// The fields. `text` is the caller's text, and is ignored if they are copies.
    #[inline]
    pub(crate) fn fields<'a>(&'a self, text: &'a [u8]) -> Fields<'a> {
        let text = if self.copies.is_empty() { text } else { &self.copies };
        Fields { text, starts: &self.starts, ends: &self.ends, len: self.len }
    }

    #[cfg(any(test, fuzzing))]
    pub(crate) fn of<T: AsRef<[u8]>>(fields: &[T]) -> Self {
        let mut spans = Self::default();
        spans.start_copies();
        for field in fields {
            spans.push_copy(field.as_ref());
        }
        spans.finish_copies();
        spans
    }
}
