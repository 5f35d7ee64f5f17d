//! Where a run starts inflating: as near to the text that it wants as can be trusted.

use std::sync::Arc;

use super::bgzf;
use super::index::Index;
use super::lane::{Lane, Outcome};
use super::piece::Pool;
use super::queue::Queue;
use super::schedule::{Schedule, Sizes};
use crate::source::Request;
use crate::source::read_at::Stored;

/// The most text that is held back until its span's CRC is known.
const MOST_HELD: u64 = 16 << 20;

pub(super) fn schedule<'a>(
    stored: &Stored<'a>,
    request: Request,
    index: Option<Arc<Index<'a>>>,
    sizes: Sizes,
) -> Schedule<'a> {
    let pool = Pool::new(sizes.piece);
    let schedule =
        |queue, first| Schedule::new(request, sizes, stored.len, Arc::clone(&pool), queue, first);
    let mut first = Box::new(Lane::new(&pool));
    let mut doubt = None;
    let mut index = index;
    if let Some(known) = &index
        && let Some(checkpoint) = known.start_for(request.from, MOST_HELD)
        && known.describes(stored, &checkpoint)
        && let Some(window) = known.window(&checkpoint)
    {
        let mut queue = Queue::new(request, &checkpoint, Some(Arc::clone(known)));
        first.start(checkpoint.point, Some(&window));
        match check_first_span(stored, &mut first, &mut queue) {
            Some(Outcome::Ended) => return schedule(queue, None),
            Some(_) => return schedule(queue, Some(first)),
            None => doubt = known.outlasts(request.until).then_some(request.from),
        }
        index = None;
    }
    let start = bgzf::seek(stored, request.from);
    let mut queue = Queue::new(request, &start, index);
    queue.doubt = doubt;
    first.start(start.point, None);
    schedule(queue, Some(first))
}

/// Inflates from a checkpoint until a CRC has matched. `None` if one doesn't.
fn check_first_span(stored: &Stored, lane: &mut Lane, queue: &mut Queue) -> Option<Outcome> {
    let start = queue.len;
    let end = queue.index.as_ref()?.span_end(start);
    loop {
        // The piece that ends the file may be empty, but still needs room.
        let room = end.checked_sub(queue.len)?.min(usize::MAX as u64) as usize;
        let (piece, outcome) = lane.turn(stored, None, room);
        queue.push(piece);
        if queue.has_failed() || queue.index.is_none() {
            return None;
        }
        if queue.checked > start || outcome == Outcome::Ended {
            return Some(outcome);
        }
    }
}
