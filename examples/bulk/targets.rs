//! Which index a name writes to. That of an alias or a data stream changes when it rolls over.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::reply::Server;

/// What each name was last seen to stand for. A name has no entry until the server has said something
/// of it.
#[derive(Default)]
pub struct Targets(Mutex<HashMap<Arc<str>, Target>>);

#[derive(Clone, PartialEq)]
pub enum Target {
    /// The name is that of an index.
    Index,
    /// The name is an alias, a data stream or date math, and now writes to `index`. `is_first` says
    /// that this is the only index of a data stream so far.
    Indirect { index: Arc<str>, is_first: bool },
    /// It doesn't exist yet, or the server doesn't say.
    Unclear,
}

impl Targets {
    /// What `name` was last seen to be. The server is asked the first time.
    pub fn get(&self, name: &Arc<str>, server: &Server<'_>) -> Target {
        let known = self.lock().get(name).cloned();
        known.unwrap_or_else(|| match server.resolve(name) {
            Some(target) => self.lock().entry(name.clone()).or_insert(target).clone(),
            None => Target::Unclear,
        })
    }

    /// Records that the server stored a document for `name`. `index` is where, if the reply said so.
    pub fn learn(&self, name: &Arc<str>, index: Option<&str>) {
        let mut targets = self.lock();
        let target = targets.entry(name.clone()).or_insert(Target::Unclear);
        match (&*target, index) {
            // A pipeline may send a document to another index, or drop it before the name is resolved.
            (Target::Index, _) | (_, None) => {}
            (Target::Indirect { .. }, Some(index)) if index == &**name => {}
            (Target::Unclear, Some(index)) if index == &**name => *target = Target::Index,
            (_, Some(index)) => *target = Target::Indirect { index: index.into(), is_first: false },
        }
    }

    /// Whether the two names may stand for one index.
    pub fn may_share_index(&self, a: &str, b: &str) -> bool {
        let targets = self.lock();
        a == b || [a, b].iter().any(|&name| targets.get(name) != Some(&Target::Index))
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Arc<str>, Target>> {
        self.0.lock().expect("no panic under the lock")
    }
}
