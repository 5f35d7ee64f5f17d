//! Checking that the runs in a merge cover their inputs exactly once.

/// One run over a shard of some inputs. Hashes stand for the inputs and the settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp {
    /// It is random for a whole run over inputs that can't be identified, such as a pipe. It is `None` for
    /// a shard of those, and for a whole run that version 0.1.0 stored.
    pub(super) inputs: Option<u64>,
    pub(super) settings: u64,
    /// The number of shards, which is 1 for a run that is not sharded. It comes before `index` so that the
    /// shards of one division sort together.
    pub(super) count: usize,
    pub(super) index: usize,
}

/// Describes why the runs don't cover their inputs exactly once. `None` if they do.
pub(super) fn flaw(mut stamps: Vec<Stamp>) -> Option<String> {
    if stamps.is_empty() {
        return Some("there is no partial result to merge".into());
    }
    // Such stored runs over different pipes have equal stamps, so they must not be taken for repeats.
    stamps.retain(|stamp| stamp.inputs.is_some() || stamp.count > 1);
    stamps.sort_unstable();
    let sets: Vec<&[Stamp]> = stamps.chunk_by(|a, b| a.inputs == b.inputs).collect();
    sets.iter().find_map(|set| disagreement(set).or_else(|| gap(set, &sets)))
}

/// Describes why `set`, the sorted stamps for the same inputs, can't be the shards of one job.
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

/// Describes the first shard that `set` lacks, if any.
///
/// If another incomplete one of `sets` has that shard, it probably ran but saw a different file, and the
/// message says so.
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
