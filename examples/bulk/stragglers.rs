//! Attempts that got no answer and may still land, after later operations on their id.
//!
//! Such a write can't be cancelled. Nor can it be made to lose against later ones, as that would take
//! the document's version from before it was sent. So the later operations are sent anyway, and
//! reported as unknown.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::operation::{Operation, Operations, Repeat};
use crate::places::Place;

/// The stragglers, grouped by their target and by the harm that they can do.
#[derive(Default)]
pub struct Stragglers(Mutex<HashMap<(Arc<str>, Harm), FirstLineById>>);

/// For the hash of each id that has a straggler, the earliest line that is one.
type FirstLineById = HashMap<u64, Place>;

/// Which later operations a straggler can spoil.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Harm {
    All,
    /// The straggler is refused as long as the document exists, so it can only undo a delete.
    Deletes,
    /// The straggler is a script, and is itself reported as unknown. Later scripts still run once each.
    AllButScripts,
}

impl Stragglers {
    /// Records those of the operations at `indexes` that may land late.
    pub fn add(&self, operations: &Operations, indexes: impl Iterator<Item = usize>) {
        for operation in indexes.map(|index| &operations.list[index]) {
            let Some(id_hash) = operation.id_hash.filter(|_| operation.may_land_late) else {
                continue;
            };
            let harm = match operation.repeat {
                Repeat::Conflicts if operation.op != "delete" => Harm::Deletes,
                Repeat::AppliesTwice => Harm::AllButScripts,
                _ => Harm::All,
            };
            let mut all = self.0.lock().expect("no panic under the lock");
            let id_hashes =
                all.entry((operations.targets[operation.target].clone(), harm)).or_default();
            let first = id_hashes.entry(id_hash).or_insert(operation.place);
            *first = operation.place.min(*first);
        }
    }

    /// Whether a straggler from an earlier line may undo `operation`.
    ///
    /// `may_share_index` is given a straggler's target, and says whether that may be the operation's
    /// own index.
    pub fn may_undo(&self, operation: &Operation, may_share_index: impl Fn(&str) -> bool) -> bool {
        let Some(id_hash) = operation.id_hash else { return false };
        self.0.lock().expect("no panic under the lock").iter().any(|((target, harm), id_hashes)| {
            let is_harmed = match harm {
                Harm::All => true,
                Harm::Deletes => operation.op == "delete",
                Harm::AllButScripts => operation.repeat != Repeat::AppliesTwice,
            };
            is_harmed
                && id_hashes.get(&id_hash).is_some_and(|&at| at < operation.place)
                && may_share_index(target)
        })
    }
}
