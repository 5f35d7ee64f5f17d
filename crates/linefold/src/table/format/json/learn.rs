//! Builds the [kernel](super::kernel)'s automaton from lines that the plain parser has accepted.
//!
//! A line is parsed once more, with a visitor that splits it at its scalars into [`Transition`]s. Each
//! of those becomes an edge, unless the automaton has that edge already.
//!
//! States are the nodes of a trie of paths: a state is found by the state of the object or array around
//! it, and the [`PathStep`] from there. The same path therefore gives the same state in every line,
//! which lets lines share edges. The states of objects and arrays serve only as parents in that trie,
//! and no cursor ever waits in them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::glue::Glue;
use super::kernel::{Edge, LINE_END, LINE_START, StateId};
use super::paths::{NodeId, OFF_PATH, PathTree, ROOT};
use super::plain::{self, ValueKind, Visitor};
use super::scalars::Scalar;

/// The most edges that one state may have. Trying more would take longer than the plain parser does.
const MAX_EDGES: usize = 32;
/// Once an automaton takes more memory than this, it is emptied before it learns another line.
const MAX_BYTES: usize = 2 << 20;
/// A longer line is not learned, since its edges alone could take far more than [`MAX_BYTES`].
const MAX_LINE: usize = 64 << 10;

/// The state for the empty path, which is that of the line's outermost value.
const TOP_LEVEL: StateId = 2;

/// How a value is reached from the object or array around it.
#[derive(PartialEq, Eq, Hash)]
enum PathStep {
    Key(Box<[u8]>),
    /// Stands for every key of an object. With [`KeyOrder::Any`], all its scalars lead to this state.
    AnyKey,
    /// The index of an array's item. All the items after the last one that a column wants share an
    /// index, so their edges form a loop that matches an array of any length.
    Item(usize),
    /// Leads not to a value, but to a state in the middle of glue that is too long for one edge. It
    /// holds the bytes that the edge to that state checks.
    Glue(Box<[u8]>),
}

/// What an automaton expects of the keys of an object. Only speed depends on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyOrder {
    /// Keys mostly come in the same order. Each key has a state of its own, which then needs few edges.
    Steady,
    /// Keys come in any order. A state for each key would need an edge for every other key, so all the
    /// scalars of an object share one state, with an edge for each key.
    Any,
}

/// The glue that has been learned for one set of columns.
pub(super) struct Automaton {
    pub(super) key_order: KeyOrder,
    pub(super) tree: Arc<PathTree>,
    /// The edges that leave each state, indexed by [`StateId`]. A state has at most [`MAX_EDGES`].
    pub(super) states: Vec<Vec<Edge>>,
    /// The trie of paths: finds a state by its parent state and the step from there.
    state_ids: HashMap<(StateId, PathStep), StateId>,
    /// Bit `i` of [`Edge::parent_keys`] stands for the node at index `i`. A node past the 64th has no
    /// bit, so glue that has its key is not learned.
    parent_keys: Vec<NodeId>,
    /// An estimate of the memory that the states and edges take.
    bytes: usize,
}

/// A run of glue in the line that is being learned, and the scalar after it. It becomes one edge, or a
/// chain of them if the glue is long.
struct Transition {
    /// The state before the glue.
    from: StateId,
    glue: Range<usize>,
    /// It is `None` for the glue that ends the line.
    scalar: Option<Scalar>,
    /// The scalar's node in the [`PathTree`], which says what columns want it.
    node: NodeId,
    /// The state after the scalar.
    to: StateId,
    /// The nodes of the keys in the glue that have wanted values below them.
    parents: Vec<NodeId>,
}

impl Automaton {
    pub(super) fn new(tree: Arc<PathTree>, key_order: KeyOrder) -> Self {
        let states = (0..=TOP_LEVEL).map(|_| Vec::new()).collect();
        Self {
            key_order,
            tree,
            states,
            state_ids: HashMap::new(),
            parent_keys: Vec::new(),
            bytes: 0,
        }
    }

    /// Forgets all edges.
    pub(super) fn restart(&mut self, key_order: KeyOrder) {
        *self = Self::new(Arc::clone(&self.tree), key_order);
    }

    /// Adds the edges that `line` takes, as far as the limits allow.
    ///
    /// The line must be a good row that repeats no key on a wanted path, and must include its newline.
    pub(super) fn learn(&mut self, line: &[u8]) {
        if line.len() > MAX_LINE {
            return;
        }
        if self.bytes > MAX_BYTES {
            self.restart(self.key_order);
        }
        let mut splitter =
            LineSplitter { automaton: self, transitions: vec![Transition::after(LINE_START, 0)] };
        let top = Location { node: ROOT, path: TOP_LEVEL, after_scalar: TOP_LEVEL };
        if plain::parse(line, 0, true, &mut splitter, top).is_ok() {
            splitter.last_transition().glue.end = line.len();
            splitter
                .transitions
                .iter()
                .try_for_each(|transition| self.add_transition(transition, line));
        }
    }

    /// Adds those edges of `transition` that are new. Returns `None` if a limit prevents that.
    fn add_transition(&mut self, transition: &Transition, line: &[u8]) -> Option<()> {
        let (mut from, mut glue) = (transition.from, &line[transition.glue.clone()]);
        while glue.len() > Glue::MAX_LEN {
            let target = self.state(from, PathStep::Glue(glue[..=Glue::MAX_LEN].into()));
            let (scalar, columns, parent_keys) = Default::default();
            self.add_edge(
                from,
                Edge { glue: Glue::start_of(glue), scalar, target, columns, parent_keys },
            )?;
            (from, glue) = (target, &glue[Glue::MAX_LEN..]);
        }
        let edge = Edge {
            glue: Glue::whole(glue, transition.scalar),
            scalar: transition.scalar,
            target: transition.to,
            columns: self.tree.columns(transition.node).into(),
            parent_keys: self.parent_bits(&transition.parents)?,
        };
        self.add_edge(from, edge)
    }

    /// Adds `edge` unless the state has one with the same pattern. Returns `None` if the state is full.
    fn add_edge(&mut self, from: StateId, edge: Edge) -> Option<()> {
        let edges = &mut self.states[from];
        if edges.iter().all(|known| known.glue != edge.glue) {
            (edges.len() < MAX_EDGES).then(|| edges.push(edge))?;
            self.bytes += size_of::<Edge>();
        }
        Some(())
    }

    /// The mask of [`Edge::parent_keys`] for `nodes`. Returns `None` if the 64 bits don't suffice.
    fn parent_bits(&mut self, nodes: &[NodeId]) -> Option<u64> {
        nodes.iter().try_fold(0, |bits, node| {
            if !self.parent_keys.contains(node) {
                self.parent_keys.push(*node);
            }
            let bit = self.parent_keys.iter().position(|known| known == node)?;
            Some(bits | 1_u64.checked_shl(bit as u32)?)
        })
    }

    /// The state that `step` leads to from `outer`. It is created if it is new.
    fn state(&mut self, outer: StateId, step: PathStep) -> StateId {
        let key_len = if let PathStep::Key(key) = &step { key.len() } else { 0 };
        *self.state_ids.entry((outer, step)).or_insert_with(|| {
            self.bytes += size_of::<Vec<Edge>>() + size_of::<(PathStep, [StateId; 2])>() + key_len;
            self.states.push(Vec::new());
            self.states.len() - 1
        })
    }
}

impl Transition {
    /// A transition whose glue starts at `start`. It leads to the line's end, until a scalar is found.
    fn after(from: StateId, start: usize) -> Self {
        Self {
            from,
            glue: start..start,
            scalar: None,
            node: OFF_PATH,
            to: LINE_END,
            parents: Vec::new(),
        }
    }
}

/// Where a value is, both in the tree of wanted paths and in the automaton.
#[derive(Clone, Copy)]
struct Location {
    node: NodeId,
    /// The state for the value's full path. It is the parent of the states of any values inside.
    path: StateId,
    /// The state that a cursor is in after the value, if that is a scalar. It differs from `path` only
    /// for a member of an object under [`KeyOrder::Any`].
    after_scalar: StateId,
}

/// The visitor that splits a line into transitions at its scalars.
struct LineSplitter<'a> {
    automaton: &'a mut Automaton,
    /// It is never empty. The last transition is the one whose glue is being read.
    transitions: Vec<Transition>,
}

impl LineSplitter<'_> {
    fn last_transition(&mut self) -> &mut Transition {
        self.transitions.last_mut().expect("the list starts with one transition")
    }
}

impl Visitor for LineSplitter<'_> {
    type Location = Location;

    fn member(&mut self, object: Location, key: &[u8], has_escapes: bool) -> Location {
        let automaton = &mut *self.automaton;
        let node = automaton.tree.member(object.node, key, has_escapes);
        let path = automaton.state(object.path, PathStep::Key(key.into()));
        let after_scalar = match automaton.key_order {
            KeyOrder::Steady => path,
            KeyOrder::Any => automaton.state(object.path, PathStep::AnyKey),
        };
        if automaton.tree.has_children(node) {
            self.last_transition().parents.push(node);
        }
        Location { node, path, after_scalar }
    }

    fn item(&mut self, array: Location, index: usize) -> Location {
        let step = PathStep::Item(index.min(self.automaton.tree.items_end(array.node)));
        let path = self.automaton.state(array.path, step);
        Location { node: self.automaton.tree.item(array.node, index), path, after_scalar: path }
    }

    fn value(&mut self, location: Location, kind: ValueKind, span: Range<usize>) {
        let (scalar, glue_end) = match kind {
            ValueKind::String => (Scalar::String, span.start + 1),
            ValueKind::Number => (Scalar::Number, span.start),
            ValueKind::Literal => (Scalar::Literal, span.start),
            ValueKind::Object | ValueKind::Array => return,
        };
        let transition = self.last_transition();
        (transition.glue.end, transition.scalar) = (glue_end, Some(scalar));
        (transition.node, transition.to) = (location.node, location.after_scalar);
        self.transitions.push(Transition::after(location.after_scalar, span.end));
    }
}
