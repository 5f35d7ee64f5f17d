//! The kernel's check of the text between two scalars.

use fearless_simd::{Level, dispatch, prelude::*, u8x32};

use super::kernel::Cursor;
use super::scalars::Scalar;

/// The bytes that one comparison checks.
const WIDTH: usize = 32;

/// Some bytes of glue and the byte after them, as a range for each byte.
#[derive(PartialEq)]
pub(super) struct Glue {
    lowest: [u8; WIDTH],
    /// How far above its lowest each byte may be. Past the end, any byte will do.
    slack: [u8; WIDTH],
    len: u32,
}

impl Glue {
    /// The longest glue of one edge.
    pub(super) const MAX_LEN: usize = WIDTH - 1;

    /// All of `glue`, which comes before `scalar`, or else ends the line.
    pub(super) fn whole(glue: &[u8], scalar: Option<Scalar>) -> Self {
        // These ranges only tell the kinds apart. The scalar has its own check.
        Self::new(
            glue,
            match scalar {
                Some(Scalar::Number) => [b'-', b'9'],
                Some(Scalar::Literal) => [b'f', b't'],
                Some(Scalar::String) | None => [0, u8::MAX],
            },
        )
    }

    /// The start of `glue`, which is too long for one edge.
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

    /// Replaces `picked` by those of `cursors` that are at this glue, and leaves the others there.
    ///
    /// `expects_all` is a guess that none will be left. Only speed depends on it.
    pub(super) fn pick(
        &self,
        level: Level,
        text: &[u8],
        expects_all: bool,
        cursors: &mut Vec<Cursor>,
        picked: &mut Vec<Cursor>,
    ) {
        if expects_all && dispatch!(level, simd => self.fits_all(simd, text, cursors)) {
            picked.clear();
            return std::mem::swap(cursors, picked);
        }
        picked.resize(cursors.len(), Cursor::default());
        let count = dispatch!(level, simd => self.partition(simd, text, cursors, picked));
        cursors.truncate(cursors.len() - count);
        picked.truncate(count);
    }

    #[inline(always)]
    fn fits_all<S: Simd>(&self, simd: S, text: &[u8], cursors: &[Cursor]) -> bool {
        let mut highest = u8x32::splat(simd, 0);
        for &cursor in cursors {
            highest = highest.max(self.above_lowest(simd, text, cursor));
        }
        highest.simd_le(u8x32::load_array_ref(simd, &self.slack)).all_true()
    }

    /// Puts the cursors that fit at the start of `picked`, and the others at the start of `cursors`.
    #[inline(always)]
    fn partition<S: Simd>(
        &self,
        simd: S,
        text: &[u8],
        cursors: &mut [Cursor],
        picked: &mut [Cursor],
    ) -> usize {
        let (slack, mut count) = (u8x32::load_array_ref(simd, &self.slack), 0);
        for index in 0..cursors.len() {
            // To write each cursor to both lists, and count it in one, takes no branch.
            let cursor = cursors[index];
            (picked[count], cursors[index - count]) = (cursor, cursor);
            count += usize::from(self.above_lowest(simd, text, cursor).simd_le(slack).all_true());
        }
        count
    }

    /// How far each byte at `cursor` is above its lowest. One that is below wraps around.
    #[inline(always)]
    fn above_lowest<S: Simd>(&self, simd: S, text: &[u8], cursor: Cursor) -> u8x32<S> {
        let at = cursor.at as usize;
        u8x32::from_slice(simd, &text[at..at + WIDTH]) - u8x32::load_array_ref(simd, &self.lowest)
    }
}
