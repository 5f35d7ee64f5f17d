//! The kernel's check of *glue*, which is the text between two scalars.
//!
//! One vector comparison checks up to 31 bytes of glue and the byte after them. That last byte shows
//! which kind of scalar follows, and so tells apart edges that have the same glue.

use fearless_simd::{Level, dispatch, prelude::*, u8x32};

use super::kernel::Cursor;
use super::scalars::Scalar;

/// The bytes that one comparison checks.
const WIDTH: usize = 32;

/// A pattern for some glue and the byte after it. Byte `i` of a text matches if it is between
/// `lowest[i]` and `lowest[i] + slack[i]`.
#[derive(PartialEq)]
pub(super) struct Glue {
    lowest: [u8; WIDTH],
    /// It is 0 within the glue, so those bytes match exactly, and 255 beyond the byte after the glue,
    /// so anything matches there.
    slack: [u8; WIDTH],
    /// The length of the glue itself. It is at most [`Self::MAX_LEN`].
    len: u32,
}

impl Glue {
    /// The longest glue of one edge.
    pub(super) const MAX_LEN: usize = WIDTH - 1;

    /// The pattern for all of `glue`, followed by a `scalar` of that kind. With `None`, the glue ends
    /// its line.
    pub(super) fn whole(glue: &[u8], scalar: Option<Scalar>) -> Self {
        // These ranges only tell the kinds apart, since the scalar is checked in full afterwards. A
        // string needs none: its opening quote is the last byte of the glue.
        Self::new(
            glue,
            match scalar {
                Some(Scalar::Number) => [b'-', b'9'],
                Some(Scalar::Literal) => [b'f', b't'],
                Some(Scalar::String) | None => [0, u8::MAX],
            },
        )
    }

    /// The pattern for the first [`Self::MAX_LEN`] bytes of a longer `glue`. It checks the next byte
    /// too, so it can't match the same text as an edge whose glue ends there.
    pub(super) fn start_of(glue: &[u8]) -> Self {
        Self::new(&glue[..Self::MAX_LEN], [glue[Self::MAX_LEN]; 2])
    }

    fn new(glue: &[u8], [next_lowest, next_highest]: [u8; 2]) -> Self {
        let (mut lowest, mut slack, len) = ([0; WIDTH], [u8::MAX; WIDTH], glue.len());
        lowest[..len].copy_from_slice(glue);
        slack[..len].fill(0);
        (lowest[len], slack[len]) = (next_lowest, next_highest - next_lowest);
        Self { lowest, slack, len: len as u32 }
    }

    pub(super) fn len(&self) -> u32 {
        self.len
    }

    /// Moves those of `cursors` whose text matches into `matching`, replacing what that held. No
    /// cursor's offset changes.
    ///
    /// `expects_all` is a guess that all will match, which is quicker to check. Only speed depends on
    /// it.
    pub(super) fn take_matching(
        &self,
        level: Level,
        text: &[u8],
        expects_all: bool,
        cursors: &mut Vec<Cursor>,
        matching: &mut Vec<Cursor>,
    ) {
        if expects_all && dispatch!(level, simd => self.matches_all(simd, text, cursors)) {
            matching.clear();
            return std::mem::swap(cursors, matching);
        }
        matching.resize(cursors.len(), Cursor::default());
        let count = dispatch!(level, simd => self.partition(simd, text, cursors, matching));
        cursors.truncate(cursors.len() - count);
        matching.truncate(count);
    }

    #[inline(always)]
    fn matches_all<S: Simd>(&self, simd: S, text: &[u8], cursors: &[Cursor]) -> bool {
        let mut highest = u8x32::splat(simd, 0);
        for &cursor in cursors {
            highest = highest.max(self.above_lowest(simd, text, cursor));
        }
        highest.simd_le(u8x32::load_array_ref(simd, &self.slack)).all_true()
    }

    /// Puts the cursors that match at the start of `matching`, and the others at the start of
    /// `cursors`. Returns how many match.
    #[inline(always)]
    fn partition<S: Simd>(
        &self,
        simd: S,
        text: &[u8],
        cursors: &mut [Cursor],
        matching: &mut [Cursor],
    ) -> usize {
        let (slack, mut count) = (u8x32::load_array_ref(simd, &self.slack), 0);
        for index in 0..cursors.len() {
            // Each cursor is written to both lists, but only one of them advances. That avoids a
            // branch.
            let cursor = cursors[index];
            (matching[count], cursors[index - count]) = (cursor, cursor);
            count += usize::from(self.above_lowest(simd, text, cursor).simd_le(slack).all_true());
        }
        count
    }

    /// How far each byte at `cursor` is above its `lowest`. A byte that is below wraps around to a
    /// large number, so one comparison with `slack` checks both ends of the range.
    #[inline(always)]
    fn above_lowest<S: Simd>(&self, simd: S, text: &[u8], cursor: Cursor) -> u8x32<S> {
        let at = cursor.at as usize;
        u8x32::from_slice(simd, &text[at..at + WIDTH]) - u8x32::load_array_ref(simd, &self.lowest)
    }
}
