//! The paths that a table reads, as a tree. A parser descends it in step with the text, and so knows
//! for each value which columns want it.

use super::plain;
use crate::table::{PathPart, Place, TableError};

/// The most parts of a dotted name. Each dot doubles the ways in which a line can spell it.
const MAX_PARTS: usize = 12;

/// The index of a node of a [`PathTree`].
pub(super) type NodeId = usize;

/// The node of every value that is on no path.
pub(super) const OFF_PATH: NodeId = 0;
/// The node of a whole line.
pub(super) const ROOT: NodeId = 1;

/// The paths of all columns. A name such as `a.b` adds two: key `b` within key `a`, and the single key
/// `a.b`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct PathTree {
    /// Starts with [`OFF_PATH`], which has no children or columns, and [`ROOT`]. A node comes after its
    /// parent.
    nodes: Vec<Node>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Node {
    parent: NodeId,
    members: Vec<(String, NodeId)>,
    items: Vec<(usize, NodeId)>,
    /// The columns whose path ends here.
    columns: Vec<usize>,
}

impl PathTree {
    /// The tree for columns at these places. A column that is given by position is that item of a line
    /// that is an array.
    pub(super) fn new<'a>(places: impl IntoIterator<Item = &'a Place>) -> Result<Self, TableError> {
        let mut tree = Self { nodes: vec![Node::default(), Node::default()] };
        let mut next = 0;
        for (column, place) in places.into_iter().enumerate() {
            let mut add_item = |position: usize| {
                tree.add_path(&[PathPart::Index(position)], column);
                position.saturating_add(1)
            };
            match place {
                Place::Next => next = add_item(next),
                &Place::At(position) => next = add_item(position),
                Place::Path(parts) => tree.add_path(parts, column),
                Place::Named(name) if name.split('.').count() > MAX_PARTS => {
                    let reason = "a dotted name has at most 12 parts";
                    return Err(TableError::UnfitColumn { name: name.clone(), reason });
                }
                Place::Named(name) => tree.add_spellings(ROOT, name, column),
            }
        }
        Ok(tree)
    }

    fn add_path(&mut self, parts: &[PathPart], column: usize) {
        let node = parts.iter().fold(ROOT, |node, part| self.add_child(node, part));
        self.nodes[node].columns.push(column);
    }

    /// Adds each way to cut `name` into keys at its dots.
    fn add_spellings(&mut self, parent: NodeId, name: &str, column: usize) {
        for (dot, _) in name.match_indices('.') {
            let outer = self.add_child(parent, &name[..dot].into());
            self.add_spellings(outer, &name[dot + 1..], column);
        }
        let whole = self.add_child(parent, &name.into());
        self.nodes[whole].columns.push(column);
    }

    fn add_child(&mut self, parent: NodeId, part: &PathPart) -> NodeId {
        let known = match part {
            PathPart::Key(key) => self.member(parent, key.as_bytes(), false),
            &PathPart::Index(index) => self.item(parent, index),
        };
        if known != OFF_PATH {
            return known;
        }
        let child = self.nodes.len();
        match part {
            PathPart::Key(key) => self.nodes[parent].members.push((key.clone(), child)),
            &PathPart::Index(index) => self.nodes[parent].items.push((index, child)),
        }
        self.nodes.push(Node { parent, ..Node::default() });
        child
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// The node of the member of `object` that has this key.
    #[inline(always)]
    pub(super) fn member(&self, object: NodeId, key: &[u8], has_escapes: bool) -> NodeId {
        if object == OFF_PATH {
            return OFF_PATH;
        }
        if has_escapes {
            return self.escaped_member(object, key);
        }
        // Comparing the first bytes saves most calls of `memcmp`.
        let is_key = |name: &[u8]| name.first() == key.first() && name == key;
        let found = self.nodes[object].members.iter().find(|(name, _)| is_key(name.as_bytes()));
        found.map_or(OFF_PATH, |&(_, node)| node)
    }

    #[cold]
    fn escaped_member(&self, object: NodeId, key: &[u8]) -> NodeId {
        let mut unescaped = Vec::new();
        plain::unescape(key, &mut unescaped)
            .map_or(OFF_PATH, |()| self.member(object, &unescaped, false))
    }

    /// The node of the item of `array` at this index.
    #[inline(always)]
    pub(super) fn item(&self, array: NodeId, index: usize) -> NodeId {
        let found = self.nodes[array].items.iter().find(|&&(wanted, _)| wanted == index);
        found.map_or(OFF_PATH, |&(_, node)| node)
    }

    /// One more than the highest index in `array` that is on a path, or 0 if there is none.
    pub(super) fn items_end(&self, array: NodeId) -> usize {
        let ends = self.nodes[array].items.iter().map(|&(index, _)| index.saturating_add(1));
        ends.max().unwrap_or(0)
    }

    /// The columns whose path ends at `node`.
    #[inline(always)]
    pub(super) fn columns(&self, node: NodeId) -> &[usize] {
        &self.nodes[node].columns
    }

    /// Whether some path goes on below `node`.
    pub(super) fn has_children(&self, node: NodeId) -> bool {
        !self.nodes[node].members.is_empty() || !self.nodes[node].items.is_empty()
    }

    /// Whether `node` is `outer` or lies below it.
    pub(super) fn is_within(&self, mut node: NodeId, outer: NodeId) -> bool {
        // A node is added after its parent.
        while node > outer {
            node = self.nodes[node].parent;
        }
        node == outer
    }
}
