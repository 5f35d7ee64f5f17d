//! Attempts that got no answer and may still land, after later operations on their id.
//!
//! A write can't be called back, nor made to give way without knowing the document's version before it
//! was sent. So the later operations are sent, and reported as unknown.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::operation::{Operation, Operations, Repeat};
use crate::places::Place;

/// For each target and kind of harm, the key of each straggler and the first line that has one.
#[derive(Default)]
pub struct Stragglers(Mutex<HashMap<(Arc<str>, Harm), Keys>>);

type Keys = HashMap<u64, Place>;

/// Which later operations a straggler can spoil.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Harm {
    All,
    /// It is refused as long as the document exists.
    Deletes,
    /// It is a script, and is itself reported as unknown. Later scripts still run once each.
    AllButScripts,
}

impl Stragglers {
    /// Takes those among `indexes` that may land late.
    pub fn add(&self, operations: &Operations, indexes: impl Iterator<Item = usize>) {
        for operation in indexes.map(|index| &operations.list[index]) {
            let Some(key) = operation.key.filter(|_| operation.may_land_late) else { continue };
            let harm = match operation.repeat {
                Repeat::Conflicts if operation.op != "delete" => Harm::Deletes,
                Repeat::Doubles => Harm::AllButScripts,
                _ => Harm::All,
            };
            let mut all = self.0.lock().expect("no panic under the lock");
            let keys = all.entry((operations.targets[operation.target].clone(), harm)).or_default();
            let first = keys.entry(key).or_insert(operation.place);
            *first = operation.place.min(*first);
        }
    }

    /// Whether an earlier line's may undo `operation`, whose target `may_be` that of the straggler.
    pub fn threaten(&self, operation: &Operation, may_be: impl Fn(&str) -> bool) -> bool {
        let Some(key) = operation.key else { return false };
        self.0.lock().expect("no panic under the lock").iter().any(|((target, harm), keys)| {
            let is_harmed = match harm {
                Harm::All => true,
                Harm::Deletes => operation.op == "delete",
                Harm::AllButScripts => operation.repeat != Repeat::Doubles,
            };
            is_harmed && keys.get(&key).is_some_and(|&at| at < operation.place) && may_be(target)
        })
    }
}
