//! The answer, from a summary.

use std::cmp::Reverse;

use jiff::civil::DateTime;
use linefold::TopK;

use crate::summary::Part;

/// A user's place. The fields are in the order in which they decide it, and greater is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank<'a> {
    pub count: u64,
    pub distinct: usize,
    pub latest: DateTime,
    pub name: Reverse<&'a [u8]>,
}

/// The first `k` users. Distinct comments are only counted for those whose count can get them there.
pub fn top(parts: &mut [Part], k: usize) -> Vec<Rank<'_>> {
    let mut counts = TopK::new(k);
    counts.extend(parts.iter().flat_map(Part::counts));
    let needed = counts.threshold().copied().unwrap_or(0);

    let mut top = TopK::new(k);
    for part in parts {
        let is_in_reach: Vec<bool> = part.counts().map(|count| count >= needed).collect();
        part.texts.retain(|text| is_in_reach[text.user()]);
        part.settle();
        for texts in part.texts.chunk_by(|a, b| a.user() == b.user()) {
            let (name, user) = part.users.get_index(texts[0].user()).expect("a text has a user");
            let (count, distinct, latest) = (user.count, texts.len(), user.latest);
            top.push(Rank { count, distinct, latest, name: Reverse(name) });
        }
    }
    top.into_sorted_vec()
}
