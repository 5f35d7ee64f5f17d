//! From the marks of a scan to the spans of one column.

use fearless_simd::{dispatch, prelude::*, u32x8};

use super::{ScanResult, Scanner, WORD};
use crate::frame::{Cell, trimmed};
use crate::simd::set_bits;
use crate::table::fields::{AFTER, BEFORE, Spans};

impl Scanner<'_> {
    /// Puts field `position` of each scanned row in `spans`, without its quotes and escapes. With
    /// `trim`, the spaces around it are dropped too.
    pub(in crate::table) fn column(
        &self,
        text: &[u8],
        position: usize,
        trim: bool,
        spans: &mut Spans,
    ) {
        let ScanResult { rows, quotes, unquoted, escapes, .. } = self.seen;
        let (starts, ends) = spans.reset(rows);
        if self.dialect.words {
            let marks = &self.lists.marks[2 * position + 1..];
            self.pick(marks, [0, 0], starts, ends);
        } else {
            self.separated_column(text, position, starts, ends);
        }
        if trim {
            for (start, end) in starts.iter_mut().zip(ends.iter_mut()) {
                let kept = trimmed(text, *start as usize..*end as usize);
                (*start, *end) = (kept.start as u32, kept.end as u32);
            }
        }
        // If every field of the window is quoted, there is no need to look at the text.
        if quotes != 0 && unquoted == 0 {
            starts.iter_mut().for_each(|start| *start += 1);
            ends.iter_mut().for_each(|end| *end -= 1);
        } else if let Some(quote) = self.dialect.quote.filter(|_| quotes != 0) {
            for (start, end) in starts.iter_mut().zip(ends) {
                let quoted = u32::from(text[*start as usize] == quote);
                (*start, *end) = (*start + quoted, *end - quoted);
            }
        }
        if escapes != 0 {
            self.unescape(text, spans);
        }
        spans.pad();
    }

    #[inline]
    fn separated_column(&self, text: &[u8], position: usize, starts: &mut [u32], ends: &mut [u32]) {
        let ScanResult { crlf, lf, no_trailing_separator, .. } = self.seen;
        let is_last = position + 1 == self.width;
        let (returns, trailing) = (is_last && crlf != 0, is_last && self.allows_trailing_separator);
        // The last field may be followed by a CR or a trailing separator. If every row has one, it is
        // cut off without looking at the text. Otherwise each row is checked below.
        let all_return = returns && lf == 0;
        let all_trailing = trailing && no_trailing_separator == 0 && all_return == returns;
        let cut = [1, u32::from(all_return) + u32::from(all_trailing)];
        let thinning = self.thinning.as_ref().filter(|_| self.stride < self.width);
        let marks = &self.lists.marks[thinning.map_or(position, |it| it.ranks[position])..];
        self.pick(marks, cut, starts, ends);
        if position == 0 {
            self.move_late_starts(starts);
        }
        let mut cut_where_found = |byte: u8| {
            for (&start, end) in starts.iter().zip(ends.iter_mut()) {
                *end -= u32::from((text[*end as usize - 1] == byte) & (*end > start));
            }
        };
        if returns && !all_return {
            cut_where_found(self.line_ends().1);
        }
        if trailing && !all_trailing {
            cut_where_found(self.dialect.separator);
        }
    }

    /// Makes a span from each row's first two `marks`. `cut[0]` is added to each start, and `cut[1]` is
    /// taken from each end.
    fn pick(&self, marks: &[u16], cut: [u32; 2], starts: &mut [u32], ends: &mut [u32]) {
        // With a small constant stride, the compiler loads the marks as vectors.
        dispatch!(self.level, simd => match self.stride {
            1 => pick(marks, 1, cut, starts, ends),
            2 => pick(marks, 2, cut, starts, ends),
            3 => pick(marks, 3, cut, starts, ends),
            stride => pick_far_apart(simd, marks, stride, cut, starts, ends),
        });
    }

    /// Corrects the `starts` of the first field, for the rows that follow skipped text.
    pub(super) fn move_late_starts(&self, starts: &mut [u32]) {
        for &(row, start) in &self.lists.late_starts {
            if let Some(slot) = starts.get_mut(usize::from(row)) {
                *slot = start.into();
            }
        }
    }

    /// If any of the fields has an escape or a doubled quote, rewrites it in a copy of the text.
    fn unescape(&self, text: &[u8], spans: &mut Spans) {
        let words = self.lists.escapes[..self.seen.bytes / WORD].iter().enumerate();
        let escaped = words
            .flat_map(|(word, &bits)| set_bits(bits).map(move |bit| BEFORE + WORD * word + bit));
        let (mut row, mut content) = (0, Vec::new());
        for at in escaped {
            let Some((next, span)) = spans.first_ending_after(row, at) else { return };
            row = next;
            if span.contains(&at) {
                let is_quoted = Some(text[span.start - 1]) == self.dialect.quote;
                content.clear();
                Cell::new(&text[span], is_quoted).push_to(&self.dialect, false, &mut content);
                spans.shorten(&text[..BEFORE + self.seen.bytes + AFTER], row, &content);
                row += 1;
            }
        }
    }
}

/// Makes a span from each `stride`th mark and the one after it.
#[inline(always)]
fn pick(marks: &[u16], stride: usize, cut: [u32; 2], starts: &mut [u32], ends: &mut [u32]) {
    let rows = marks.chunks_exact(stride).zip(marks[1..].chunks_exact(stride));
    for ((start, end), (before, after)) in starts.iter_mut().zip(ends).zip(rows) {
        (*start, *end) = (u32::from(before[0]) + cut[0], u32::from(after[0]) - cut[1]);
    }
}

/// As [`pick`], but it loads both marks of a row at once, into that row's lane of a vector.
#[inline(always)]
fn pick_far_apart<S: Simd>(
    simd: S,
    marks: &[u16],
    stride: usize,
    cut: [u32; 2],
    starts: &mut [u32],
    ends: &mut [u32],
) {
    let ((start_steps, last_starts), (end_steps, last_ends)) =
        (starts.as_chunks_mut::<8>(), ends.as_chunks_mut::<8>());
    let rest = &marks[8 * stride * start_steps.len()..];
    for ((starts, ends), marks) in
        start_steps.iter_mut().zip(end_steps).zip(marks.chunks_exact(8 * stride))
    {
        let pairs = u32x8::from_fn(
            simd,
            #[inline(always)]
            |row| {
                let pair = &marks[row * stride..][..2];
                u32::from(pair[0]) | u32::from(pair[1]) << 16
            },
        );
        ((pairs & 0xFFFF) + cut[0]).store_array(starts);
        ((pairs >> 16) - cut[1]).store_array(ends);
    }
    pick(rest, stride, cut, last_starts, last_ends);
}
