//! Picks the values at the wanted paths out of one line, with the plain parser.

use std::ops::Range;

use super::paths::{NodeId, OFF_PATH, PathTree, ROOT};
use super::plain::{self, ValueKind, Visitor};
use crate::table::TableError;

/// A value at the end of a path.
pub(super) struct Found {
    node: NodeId,
    pub(super) kind: ValueKind,
    /// In the line. A string's includes its quotes.
    pub(super) span: Range<usize>,
}

pub(super) struct Extractor<'a> {
    tree: &'a PathTree,
    /// The values of the last line, without those that a repeated key has replaced.
    found: Vec<Found>,
    /// How many lines there have been.
    line: u64,
    /// For each node of the tree, the last line that had its key.
    last_lines: Vec<u64>,
    has_repeats: bool,
}

impl<'a> Extractor<'a> {
    pub(super) fn new(tree: &'a PathTree) -> Self {
        let last_lines = vec![0; tree.len()];
        Self { tree, found: Vec::new(), line: 0, last_lines, has_repeats: false }
    }

    /// Checks `line[start..]`, and finds its values. `is_utf8` says that the caller has checked that.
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

    /// Each value of the last line, and its column. A column comes twice if two keys spell its path.
    #[inline]
    pub(super) fn values(&self) -> impl Iterator<Item = (usize, &Found)> {
        self.found.iter().flat_map(|found| {
            self.tree.columns(found.node).iter().map(move |&column| (column, found))
        })
    }

    /// Whether an object of the last line repeated a key that is on a path.
    pub(super) fn has_repeats(&self) -> bool {
        self.has_repeats
    }

    #[cold]
    fn forget(&mut self, node: NodeId) {
        self.found.retain(|found| !self.tree.is_within(found.node, node));
        self.has_repeats = true;
    }
}

impl Visitor for Extractor<'_> {
    type Place = NodeId;

    #[inline(always)]
    fn member(&mut self, object: NodeId, key: &[u8], has_escapes: bool) -> NodeId {
        let node = self.tree.member(object, key, has_escapes);
        if node != OFF_PATH && std::mem::replace(&mut self.last_lines[node], self.line) == self.line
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
            self.found.push(Found { node, kind, span });
        }
    }
}
