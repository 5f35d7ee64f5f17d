//! Builds the [kernel](super::kernel)'s automaton from lines that the plain parser has accepted.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::glue::Glue;
use super::kernel::{Edge, LINE_END, LINE_START, StateId};
use super::paths::{NodeId, OFF_PATH, PathTree, ROOT};
use super::plain::{self, ValueKind, Visitor};
use super::scalars::Scalar;

/// The most edges of one state. To try more of them takes longer than to parse.
const MAX_EDGES: usize = 32;
/// About the most memory that an automaton takes. Past that it starts again.
const MAX_BYTES: usize = 2 << 20;
/// A longer line could take much more than that, and is not learned.
const MAX_LINE: usize = 64 << 10;

/// The place of the value that is the whole line.
const TOP_LEVEL: StateId = 2;

/// How a value is reached from the object or array around it.
#[derive(PartialEq, Eq, Hash)]
enum Step {
    Key(Box<[u8]>),
    /// Whichever key the last scalar had, for [`KeyOrder::Any`].
    AnyKey,
    /// All the items after the last wanted one share an index, which makes an array a loop.
    Item(usize),
    /// Not to a value, but from any state to the middle of long glue that starts with these bytes.
    Glue(Box<[u8]>),
}

/// What an automaton expects of the keys of an object. Only speed depends on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyOrder {
    /// One key says which are likely next, so each has a state, with few edges.
    Steady,
    /// It doesn't, so an object has one state, with an edge for each key.
    Any,
}

pub(super) struct Automaton {
    pub(super) key_order: KeyOrder,
    pub(super) tree: Arc<PathTree>,
    /// The edges of each state.
    pub(super) states: Vec<Vec<Edge>>,
    /// The state of each place, by the state of the object or array around it.
    places: HashMap<(StateId, Step), StateId>,
    /// The node that each bit of [`Edge::parent_keys`] stands for.
    parent_keys: Vec<NodeId>,
    /// About the memory that all this takes.
    bytes: usize,
}

/// A piece of glue in a line, and what it leads to.
struct Piece {
    /// The state before the glue.
    from: StateId,
    glue: Range<usize>,
    scalar: Option<Scalar>,
    /// The scalar's node, and the state after it.
    node: NodeId,
    to: StateId,
    /// The nodes of the keys in the glue that have wanted values below them.
    parents: Vec<NodeId>,
}

impl Automaton {
    pub(super) fn new(tree: Arc<PathTree>, key_order: KeyOrder) -> Self {
        let states = (0..=TOP_LEVEL).map(|_| Vec::new()).collect();
        Self { key_order, tree, states, places: HashMap::new(), parent_keys: Vec::new(), bytes: 0 }
    }

    /// Forgets all edges.
    pub(super) fn restart(&mut self, key_order: KeyOrder) {
        *self = Self::new(Arc::clone(&self.tree), key_order);
    }

    /// Adds the edges that `line` takes, as far as the limits allow.
    ///
    /// The line is a good row that repeats no wanted key, and has its newline.
    pub(super) fn learn(&mut self, line: &[u8]) {
        if line.len() > MAX_LINE {
            return;
        }
        if self.bytes > MAX_BYTES {
            self.restart(self.key_order);
        }
        let mut cutter = Cutter { automaton: self, pieces: vec![Piece::after(LINE_START, 0)] };
        let top = Place { node: ROOT, own: TOP_LEVEL, after_scalar: TOP_LEVEL };
        if plain::parse(line, 0, true, &mut cutter, top).is_ok() {
            cutter.last_piece().glue.end = line.len();
            cutter.pieces.iter().try_for_each(|piece| self.add_piece(piece, line));
        }
    }

    /// Adds the edges of `piece` that are new. Gives `None` if a limit doesn't let it.
    fn add_piece(&mut self, piece: &Piece, line: &[u8]) -> Option<()> {
        let (mut from, mut glue) = (piece.from, &line[piece.glue.clone()]);
        while glue.len() > Glue::MAX_LEN {
            let target = self.state(from, Step::Glue(glue[..=Glue::MAX_LEN].into()));
            let (scalar, columns, parent_keys) = Default::default();
            self.add_edge(
                from,
                Edge { glue: Glue::start_of(glue), scalar, target, columns, parent_keys },
            )?;
            (from, glue) = (target, &glue[Glue::MAX_LEN..]);
        }
        let edge = Edge {
            glue: Glue::whole(glue, piece.scalar),
            scalar: piece.scalar,
            target: piece.to,
            columns: self.tree.columns(piece.node).into(),
            parent_keys: self.parent_bits(&piece.parents)?,
        };
        self.add_edge(from, edge)
    }

    fn add_edge(&mut self, from: StateId, edge: Edge) -> Option<()> {
        let edges = &mut self.states[from];
        if edges.iter().all(|known| known.glue != edge.glue) {
            (edges.len() < MAX_EDGES).then(|| edges.push(edge))?;
            self.bytes += size_of::<Edge>();
        }
        Some(())
    }

    /// The bits that stand for `nodes`, unless all are taken.
    fn parent_bits(&mut self, nodes: &[NodeId]) -> Option<u64> {
        nodes.iter().try_fold(0, |bits, node| {
            if !self.parent_keys.contains(node) {
                self.parent_keys.push(*node);
            }
            let bit = self.parent_keys.iter().position(|known| known == node)?;
            Some(bits | 1_u64.checked_shl(bit as u32)?)
        })
    }

    fn state(&mut self, outer: StateId, step: Step) -> StateId {
        let key_len = if let Step::Key(key) = &step { key.len() } else { 0 };
        *self.places.entry((outer, step)).or_insert_with(|| {
            self.bytes += size_of::<Vec<Edge>>() + size_of::<(Step, [StateId; 2])>() + key_len;
            self.states.push(Vec::new());
            self.states.len() - 1
        })
    }
}

impl Piece {
    /// The glue that starts at `start`, as it is if no scalar follows.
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

/// Where a value is.
#[derive(Clone, Copy)]
struct Place {
    node: NodeId,
    /// The state that stands for its path, and so tells apart the places within it.
    own: StateId,
    /// The state after the value, if that is a scalar.
    after_scalar: StateId,
}

/// Cuts a line into pieces at its scalars.
struct Cutter<'a> {
    automaton: &'a mut Automaton,
    /// The last one is still growing.
    pieces: Vec<Piece>,
}

impl Cutter<'_> {
    fn last_piece(&mut self) -> &mut Piece {
        self.pieces.last_mut().expect("a line starts with a piece")
    }
}

impl Visitor for Cutter<'_> {
    type Place = Place;

    fn member(&mut self, object: Place, key: &[u8], has_escapes: bool) -> Place {
        let automaton = &mut *self.automaton;
        let node = automaton.tree.member(object.node, key, has_escapes);
        let own = automaton.state(object.own, Step::Key(key.into()));
        let after_scalar = match automaton.key_order {
            KeyOrder::Steady => own,
            KeyOrder::Any => automaton.state(object.own, Step::AnyKey),
        };
        if automaton.tree.has_children(node) {
            self.last_piece().parents.push(node);
        }
        Place { node, own, after_scalar }
    }

    fn item(&mut self, array: Place, index: usize) -> Place {
        let step = Step::Item(index.min(self.automaton.tree.items_end(array.node)));
        let own = self.automaton.state(array.own, step);
        Place { node: self.automaton.tree.item(array.node, index), own, after_scalar: own }
    }

    fn value(&mut self, place: Place, kind: ValueKind, span: Range<usize>) {
        let (scalar, glue_end) = match kind {
            ValueKind::String => (Scalar::String, span.start + 1),
            ValueKind::Number => (Scalar::Number, span.start),
            ValueKind::Literal => (Scalar::Literal, span.start),
            ValueKind::Object | ValueKind::Array => return,
        };
        let piece = self.last_piece();
        (piece.glue.end, piece.scalar) = (glue_end, Some(scalar));
        (piece.node, piece.to) = (place.node, place.after_scalar);
        self.pieces.push(Piece::after(place.after_scalar, span.end));
    }
}
