//! Picks the values at the wanted paths out of one line, with the plain parser.

use std::ops::Range;

use super::paths::{NodeId, OFF_PATH, PathTree, ROOT};
use super::plain::{self, ValueKind, Visitor};
use crate::table::TableError;

/// A value at the end of a path.
pub(super) struct FoundValue {
    node: NodeId,
    pub(super) kind: ValueKind,
    /// Where the value is in the line. A string's span includes its quotes.
    pub(super) span: Range<usize>,
}

/// The visitor that collects the wanted values. It is reused from line to line.
pub(super) struct Extractor<'a> {
    tree: &'a PathTree,
    /// The values of the last line, without those that a repeated key has replaced.
    found: Vec<FoundValue>,
    /// The number of the current line, counted from 1.
    line: u64,
    /// For each node of the tree, the number of the last line that had its key, or 0. Finding the
    /// current number there reveals a repeated key, and nothing has to be cleared between lines.
    last_seen: Vec<u64>,
    has_repeats: bool,
}

impl<'a> Extractor<'a> {
    pub(super) fn new(tree: &'a PathTree) -> Self {
        let last_seen = vec![0; tree.len()];
        Self { tree, found: Vec::new(), line: 0, last_seen, has_repeats: false }
    }

    /// Checks `line[start..]`, and finds its values. `is_utf8` says that the caller has checked the
    /// encoding.
    #[inline]
    pub(super) fn read(
        &mut self,
        line: &[u8],
        start: usize,
        is_utf8: bool,
    ) -> Result<(), TableError> {
        self.found.clear();
        (self.line, self.has_repeats) = (self.line + 1, false);
        plain::parse(line, start, is_utf8, self, ROOT).map_err(|invalid| invalid.to_error(line))
    }

    /// The values of the last line, each with its column. A column comes twice if the line has its path
    /// both nested and as a key with a dot.
    #[inline]
    pub(super) fn values(&self) -> impl Iterator<Item = (usize, &FoundValue)> {
        self.found.iter().flat_map(|found| {
            self.tree.columns(found.node).iter().map(move |&column| (column, found))
        })
    }

    /// Whether an object of the last line repeated a key that is on a path.
    pub(super) fn has_repeats(&self) -> bool {
        self.has_repeats
    }

    /// Drops the values at and below `node`, whose key has come again: only its last value counts.
    #[cold]
    fn forget(&mut self, node: NodeId) {
        self.found.retain(|found| !self.tree.is_within(found.node, node));
        self.has_repeats = true;
    }
}

impl Visitor for Extractor<'_> {
    type Location = NodeId;

    #[inline(always)]
    fn member(&mut self, object: NodeId, key: &[u8], has_escapes: bool) -> NodeId {
        let node = self.tree.member(object, key, has_escapes);
        if node != OFF_PATH && std::mem::replace(&mut self.last_seen[node], self.line) == self.line
        {
            self.forget(node);
        }
        node
    }

    #[inline(always)]
    fn item(&mut self, array: NodeId, index: usize) -> NodeId {
        self.tree.item(array, index)
    }

    #[inline(always)]
    fn value(&mut self, node: NodeId, kind: ValueKind, span: Range<usize>) {
        if node != OFF_PATH && !self.tree.columns(node).is_empty() {
            self.found.push(FoundValue { node, kind, span });
        }
    }
}
