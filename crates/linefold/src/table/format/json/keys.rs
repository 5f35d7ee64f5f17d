//! Lists the keys of a line, for an error about a path that it doesn't have.

use std::ops::Range;

use super::paths::{NodeId, OFF_PATH, PathTree, ROOT};
use super::plain::{self, ValueKind, Visitor};
use crate::table::excerpt;

/// The paths of the members of each object that `tree` looks into, such as `repo` and `repo.name`.
pub(super) fn list(tree: &PathTree, line: &[u8], start: usize) -> Vec<String> {
    let mut lister =
        KeyLister { tree, prefixes: vec![String::new(); tree.len()], keys: Vec::new() };
    // A line that isn't valid still has the keys before its fault.
    let _ = plain::parse(line, start, true, &mut lister, ROOT);
    lister.keys
}

struct KeyLister<'a> {
    tree: &'a PathTree,
    /// For each node that has been reached, its path and a dot.
    prefixes: Vec<String>,
    keys: Vec<String>,
}

impl Visitor for KeyLister<'_> {
    type Location = NodeId;

    fn member(&mut self, object: NodeId, key: &[u8], has_escapes: bool) -> NodeId {
        let node = self.tree.member(object, key, has_escapes);
        if object != OFF_PATH {
            let mut unescaped = Vec::new();
            let key = plain::unescape(key, &mut unescaped).map_or(key, |()| &unescaped);
            let path = format!("{}{}", self.prefixes[object], excerpt(key));
            self.prefixes[node] = format!("{path}.");
            self.keys.push(path);
        }
        node
    }

    fn item(&mut self, array: NodeId, index: usize) -> NodeId {
        let node = self.tree.item(array, index);
        if node != OFF_PATH {
            let array = self.prefixes[array].strip_suffix('.').unwrap_or_default();
            self.prefixes[node] = format!("{array}[{index}].");
        }
        node
    }

    fn value(&mut self, _: NodeId, _: ValueKind, _: Range<usize>) {}
}
