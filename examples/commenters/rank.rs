//! Ranks the users of a summary.

use std::cmp::Reverse;

use common::{Result, in_parallel};
use linefold::{Time, TopK};

use crate::summary::Part;

/// What a user is ranked by. The derived order compares the fields from first to last, and greater is
/// better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank<Name> {
    pub count: u64,
    pub distinct: usize,
    pub latest: Time,
    pub name: Reverse<Name>,
}

impl<Name> Rank<Name> {
    pub fn with_name<Other>(&self, name: Other) -> Rank<Other> {
        Rank {
            count: self.count,
            distinct: self.distinct,
            latest: self.latest,
            name: Reverse(name),
        }
    }
}

/// The best `k` among the users in `parts` and those who are `ranked` already, best first.
///
/// Counting distinct comments takes a sort. So it first drops from `parts` the texts of users whose count
/// is too low for the top `k`. It works on `threads` threads, or on one for each core if that is 0.
pub fn top<'a>(
    parts: &'a mut [Part],
    ranked: impl IntoIterator<Item = Rank<&'a [u8]>>,
    k: usize,
    threads: usize,
) -> Result<Vec<Rank<&'a [u8]>>> {
    let mut counts = TopK::new(k);
    counts.extend(parts.iter().flat_map(Part::counts));
    let needed = counts.threshold().copied().unwrap_or(0);
    in_parallel(parts, threads, |part| {
        let is_in_reach: Vec<bool> = part.counts().map(|count| count >= needed).collect();
        part.texts.retain(|text| is_in_reach[text.user()]);
        part.sort_and_dedup();
    })?;

    let mut top = TopK::new(k);
    top.extend(ranked);
    for (name, user, texts) in parts.iter().flat_map(Part::by_user) {
        let (count, distinct, latest) = (user.count(), texts.len(), user.latest());
        top.push(Rank { count, distinct, latest, name: Reverse(name) });
    }
    Ok(top.into_sorted_vec())
}
