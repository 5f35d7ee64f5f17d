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
    sets.iter().find_map(|set| disagreement(set).or_else(|| gap(set, &sets)))
}

/// Why sorted runs over the same inputs can't be shards of one job, if so.
fn disagreement(set: &[Stamp]) -> Option<String> {
    let Stamp { settings, count, .. } = set[0];
    if set.iter().any(|stamp| stamp.settings != settings) {
        return Some("the partial results were made with different settings".into());
    }
    if let Some(other) = set.iter().find(|stamp| stamp.count != count) {
        return Some(format!("the same inputs were split {count} ways, and also {}", other.count));
    }
    let repeated = set.windows(2).find(|pair| pair[0] == pair[1])?;
    Some(format!("shard {}/{count} is repeated", repeated[0].index))
}

/// The first shard that `set` lacks. It may be in another of `sets`, having seen other inputs.
fn gap(set: &[Stamp], sets: &[&[Stamp]]) -> Option<String> {
    let Stamp { count, index: present, .. } = set[0];
    let missing = (0..count).find(|&at| set.get(at).is_none_or(|stamp| stamp.index != at))?;
    let mut strays = sets.iter().filter(|other| other.len() < count).copied().flatten();
    Some(match strays.any(|stamp| (stamp.index, stamp.count) == (missing, count)) {
        true => format!(
            "shards {present} and {missing} of {count} read different inputs: a file's name, \
             length or time of last change differs"
        ),
        false => format!("shard {missing}/{count} is missing"),
    })
}
