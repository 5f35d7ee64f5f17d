//! Whether a set of runs is whole.

/// One run over a shard of some inputs. Hashes stand for the inputs and the settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp {
    /// A pipe has none.
    pub(super) inputs: Option<u64>,
    pub(super) settings: u64,
    pub(super) count: usize,
    pub(super) index: usize,
}

/// Why the runs don't cover their inputs exactly once, if so.
pub(super) fn flaw(mut stamps: Vec<Stamp>) -> Option<String> {
    if stamps.is_empty() {
        return Some("there is no partial result to merge".into());
    }
    // Unsharded runs over pipes may be alike in everything, and still each count.
    stamps.retain(|stamp| stamp.inputs.is_some() || stamp.count > 1);
    stamps.sort_unstable();
    let sets: Vec<&[Stamp]> = stamps.chunk_by(|a, b| a.inputs == b.inputs).collect();
    sets.iter().find_map(|&set| {
        let Stamp { count, .. } = set[0];
        if set.iter().any(|stamp| stamp.settings != set[0].settings) {
            return Some("the partial results were made with different settings".into());
        }
        if let Some(other) = set.iter().find(|stamp| stamp.count != count) {
            return Some(format!("the same inputs were split {count} ways, and also {}", other.count));
        }
        if let Some(pair) = set.windows(2).find(|pair| pair[0] == pair[1]) {
            return Some(format!("shard {}/{count} is repeated", pair[0].index));
        }
        let missing = (0..count).find(|&index| set.get(index).is_none_or(|stamp| stamp.index != index))?;
        let is_elsewhere = |other: &&[Stamp]| {
            other.len() < count && other.iter().any(|stamp| (stamp.index, stamp.count) == (missing, count))
        };
        Some(match sets.iter().any(is_elsewhere) {
            true => format!(
                "shards {} and {missing} of {count} read different inputs: a file's name, length or time of \
                 last change differs",
                set[0].index
            ),
            false => format!("shard {missing}/{count} is missing"),
        })
    })
}
