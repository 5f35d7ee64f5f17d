//! One pass of a counting sort.

/// Copies `from` to `to`, ordered by bucket and otherwise as it was. Returns where each bucket ends.
#[inline]
pub(super) fn scatter<T: Copy>(from: &[T], to: &mut [T], bucket: impl Fn(T) -> u8) -> [usize; 256] {
    let mut next = [0; 256];
    from.iter().for_each(|&item| next[usize::from(bucket(item))] += 1);
    let mut start = 0;
    for next in &mut next {
        start += std::mem::replace(next, start);
    }
    for &item in from {
        let next = &mut next[usize::from(bucket(item))];
        to[*next] = item;
        *next += 1;
    }
    next
}

/// The buckets of `items` that aren't empty, given their ends.
#[inline]
pub(super) fn buckets<'a, T>(items: &'a [T], ends: &[usize]) -> impl Iterator<Item = &'a [T]> {
    let mut start = 0;
    let all = ends.iter().map(move |&end| &items[std::mem::replace(&mut start, end)..end]);
    all.filter(|bucket| !bucket.is_empty())
}
