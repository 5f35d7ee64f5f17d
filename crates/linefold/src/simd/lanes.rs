//! Helpers for kernels that work on several rows at once, with a block of 16 bytes for each row.
//!
//! A *step* is as many rows as a vector has 32-bit lanes: 4, 8 or 16, depending on the CPU. Its data has
//! two forms:
//!
//! - One lane for each row, in a single vector, in the order of the rows.
//! - One block for each row, in four vectors. Row `4 * j + k` is block `j` of vector `k`. With 8 rows,
//!   the vectors hold the rows 0 and 4, 1 and 5, 2 and 6, and 3 and 7.
//!
//! In this layout a row's lane and its block are both in block `j` of their vectors. So converting
//! between the forms takes only shuffles within blocks, which are cheap on every CPU.

use fearless_simd::{prelude::*, u8x16, u32x4};

use super::blocks::each;
use super::has_word_vectors;

/// The number of rows in a step.
#[inline(always)]
pub(crate) const fn rows<S: Simd>() -> usize {
    S::u32s::LEN
}

/// The position of the block of `row`, in an array that stores the four vectors of one step after
/// another.
#[inline(always)]
pub(crate) fn index_of<S: Simd>(row: usize) -> usize {
    let within = row % rows::<S>();
    row - within + within % 4 * (rows::<S>() / 4) + within / 4
}

/// Loads the first step of `offsets`, each into its row's lane.
#[inline(always)]
pub(crate) fn widen<S: Simd>(simd: S, offsets: &[u16]) -> S::u32s {
    S::u32s::from_fn(
        simd,
        #[inline(always)]
        |row| offsets[row].into(),
    )
}

/// Stores each row's lane as an `i64`. `values` must have exactly one step of items.
#[inline(always)]
pub(crate) fn store_wide<S: Simd>(lanes: S::i32s, values: &mut [i64]) {
    let (low, high) = lanes.widen();
    low.store_slice(&mut values[..S::i64s::LEN]);
    high.store_slice(&mut values[S::i64s::LEN..]);
}

/// Copies the low byte of each lane into all four of its bytes.
#[inline(always)]
pub(crate) fn low_byte_in_all<S: Simd>(lanes: S::u32s) -> S::u8s {
    let picks = repeat(lanes.token(), [0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12, 12, 12]);
    lanes.to_bytes().swizzle_dyn_within_blocks(picks)
}

/// Finds the zero bytes at the end of each lane, on a little-endian CPU. Returns a vector that has all ones
/// in just those bytes, and how many each lane has.
#[inline(always)]
pub(crate) fn last_zero_bytes<S: Simd>(lanes: S::u32s) -> (S::u8s, S::u32s) {
    let simd = lanes.token();
    if has_word_vectors(simd) {
        let bits = S::u32s::from_fn(
            simd,
            #[inline(always)]
            |row| lanes[row].leading_zeros() & !7,
        );
        let others = S::u32s::from_fn(
            simd,
            #[inline(always)]
            |row| u32::MAX.unbounded_shr(bits[row]),
        );
        return (!others.to_bytes(), bits >> 3);
    }
    // With the bytes swapped, they are the trailing ones of `zeros`.
    let zeros = lanes.to_bytes().simd_eq(0).to_vector().bitcast::<S::u32s>().swap_bytes();
    let last = zeros & !(zeros + 1);
    (last.swap_bytes().to_bytes(), ((last & 0x0101_0101) * 0x0101_0101) >> 24)
}

/// Picks four bytes from each row's block into the row's lane. Each byte of `distances` says how far from
/// the end of the block to pick: 1 for the last byte, and 16 for the first.
#[inline(always)]
pub(crate) fn pick<S: Simd>(blocks: [S::u8s; 4], distances: S::u8s) -> S::u8s {
    let places = S::u8s::splat(distances.token(), 16) - distances;
    let [a, b, c, d] = each(
        #[inline(always)]
        |k| blocks[k].swizzle_dyn_within_blocks(places).bitcast::<S::u32s>(),
    );
    blend::<S>(FIRST_TWO, blend::<S>(EVEN, a, b), blend::<S>(EVEN, c, d)).to_bytes()
}

/// A quicker [`pick`] for distances of at most 8.
#[inline(always)]
pub(crate) fn pick_from_last_eight<S: Simd>(blocks: [S::u8s; 4], distances: S::u8s) -> S::u8s {
    let ends = repeat(distances.token(), [8, 8, 8, 8, 16, 16, 16, 16, 8, 8, 8, 8, 16, 16, 16, 16]);
    let places = ends - distances;
    let [a, b, c, d] = each(
        #[inline(always)]
        |k| blocks[k].bitcast::<S::u32s>(),
    );
    let ab =
        blend::<S>(FIRST_TWO, a.slide_within_blocks::<2>(a), b).swizzle_dyn_within_blocks(places);
    let cd =
        blend::<S>(FIRST_TWO, c.slide_within_blocks::<2>(c), d).swizzle_dyn_within_blocks(places);
    blend::<S>(FIRST_TWO, ab, cd).to_bytes()
}

/// The same bytes in every block.
#[inline(always)]
pub(crate) fn repeat<S: Simd>(simd: S, block: [u8; 16]) -> S::u8s {
    S::u8s::block_splat(u8x16::load_array(simd, block))
}

/// Returns vector `k` of a step in which every byte of a row's block is the low byte of its lane.
#[inline(always)]
pub(crate) fn spread_byte<S: Simd>(lanes: S::u32s, k: usize) -> S::u8s {
    lanes.to_bytes().swizzle_dyn_within_blocks(4 * k as u8)
}

/// Returns vector `k` of a step in which each row's block has four copies of its lane.
#[inline(always)]
pub(crate) fn spread<S: Simd>(lanes: S::u32s, k: usize) -> S::u32s {
    let bytes = S::u32s::splat(lanes.token(), u32::from_ne_bytes([0, 1, 2, 3])).to_bytes();
    lanes.swizzle_dyn_within_blocks(bytes + 4 * k as u8)
}

/// In every block, takes from `a` the lanes for which `from_a` is true, and the others from `b`.
#[inline(always)]
pub(crate) fn blend<S: Simd>(from_a: [bool; 4], a: S::u32s, b: S::u32s) -> S::u32s {
    let [w, x, y, z] = from_a;
    let pattern = u32x4::load_array(a.token(), [w.into(), x.into(), y.into(), z.into()]);
    S::u32s::block_splat(pattern).simd_eq(1).select(a, b)
}

const FIRST_TWO: [bool; 4] = [true, true, false, false];
const EVEN: [bool; 4] = [true, false, true, false];

/// Reduces the four 32-bit numbers in each row's block to one, in the row's lane. `op` must be
/// associative and commutative.
#[inline(always)]
pub(crate) fn fold<S: Simd>(
    [a, b, c, d]: [S::u32s; 4],
    op: impl Fn(S::u32s, S::u32s) -> S::u32s,
) -> S::u32s {
    let ac = op(blend::<S>(FIRST_TWO, a, c), a.slide_within_blocks::<2>(c));
    let bd = op(blend::<S>(FIRST_TWO, b, d), b.slide_within_blocks::<2>(d));
    let swap_pairs = repeat(a.token(), [4, 5, 6, 7, 0, 1, 2, 3, 12, 13, 14, 15, 8, 9, 10, 11]);
    op(blend::<S>(EVEN, ac, bd), blend::<S>(EVEN, bd, ac).swizzle_dyn_within_blocks(swap_pairs))
}

/// Reduces each row's block to a lane that is zero exactly if the whole block is.
#[inline(always)]
pub(crate) fn any<S: Simd>(blocks: [S::u8s; 4]) -> S::u32s {
    fold::<S>(
        each(
            #[inline(always)]
            |k| blocks[k].bitcast(),
        ),
        #[inline(always)]
        |a, b| a | b,
    )
}

/// The first and the third 32-bit number of each row's block, as two vectors with a lane for each row.
/// The second and the fourth must be zero.
#[inline(always)]
pub(crate) fn even_lanes<S: Simd>([a, b, c, d]: [S::u32s; 4]) -> [S::u32s; 2] {
    let ab = a | b.slide_within_blocks::<3>(b);
    let cd = c | d.slide_within_blocks::<3>(d);
    [
        blend::<S>(FIRST_TWO, ab, cd.slide_within_blocks::<2>(cd)),
        blend::<S>(FIRST_TWO, ab.slide_within_blocks::<2>(ab), cd),
    ]
}

/// The four 32-bit numbers of each row's block, as four vectors with a lane for each row.
#[inline(always)]
pub(crate) fn all_lanes<S: Simd>(blocks: [S::u8s; 4]) -> [S::u32s; 4] {
    let swapped = each(
        #[inline(always)]
        |k| {
            let numbers = blocks[k].bitcast::<S::u32s>();
            numbers.slide_within_blocks::<2>(numbers).to_bytes()
        },
    );
    let ([a, b], [c, d]) = (last_halves::<S>(swapped), last_halves::<S>(blocks));
    [a, b, c, d]
}

/// The last 8 bytes of each row's block, as two vectors with four of those in each row's lane.
#[inline(always)]
pub(crate) fn last_halves<S: Simd>(blocks: [S::u8s; 4]) -> [S::u32s; 2] {
    let [a, b, c, d] = each(
        #[inline(always)]
        |k| blocks[k].bitcast::<S::u32s>(),
    );
    let ac = blend::<S>(FIRST_TWO, a.slide_within_blocks::<2>(a), c);
    let bd = blend::<S>(FIRST_TWO, b.slide_within_blocks::<2>(b), d);
    [
        blend::<S>(EVEN, ac, bd.slide_within_blocks::<3>(bd)),
        blend::<S>(EVEN, ac.slide_within_blocks::<1>(ac), bd),
    ]
}
