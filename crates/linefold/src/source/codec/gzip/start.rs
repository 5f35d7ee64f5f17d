//! Where a run starts inflating: as near to the text that it wants as can be trusted.

use std::sync::Arc;

use super::bgzf;
use super::decoder::AccessPoint;
use super::dispatcher::{Dispatcher, Sizes};
use super::fragment::BufferPool;
use super::index::{Checkpoint, Index};
use super::lane::{Lane, Outcome};
use super::member::Checksum;
use super::queue::Queue;
use crate::source::Request;
use crate::source::read_at::Stored;

/// The most text that is held back until its span's CRC is known.
const MOST_HELD: u64 = 16 << 20;

/// Starts at a checkpoint of the `index` if the text there has the CRC that the index gives, or else
/// at a BGZF member, or else at the start of the file.
pub(super) fn dispatcher<'a>(
    stored: &Stored<'a>,
    request: Request,
    index: Option<Arc<Index<'a>>>,
    sizes: Sizes,
) -> Dispatcher<'a> {
    let pool = BufferPool::new(sizes.fragment);
    let dispatcher =
        |queue, first| Dispatcher::new(request, sizes, stored.len, Arc::clone(&pool), queue, first);
    let mut first = Box::new(Lane::new(&pool));
    let mut mismatch = None;
    let mut index = index;
    if let Some(known) = &index
        && let Some(checkpoint) = known.start_for(request.from, MOST_HELD)
        && known.describes(stored, &checkpoint)
        && let Some(window) = known.window(&checkpoint)
    {
        let mut queue = Queue::new(request, &checkpoint, Some(Arc::clone(known)));
        first.start(checkpoint.point, Some(&window));
        match check_first_span(stored, &mut first, &mut queue) {
            Some(Outcome::Ended) => return dispatcher(queue, None),
            Some(_) => return dispatcher(queue, Some(first)),
            None => mismatch = known.outlasts(request.until).then_some(request.from),
        }
        index = None;
    }
    let (position, offset) = bgzf::seek(stored, request.from);
    let start = Checkpoint::new(AccessPoint::Member(position), offset, Checksum::default());
    let mut queue = Queue::new(request, &start, index);
    queue.mismatch = mismatch;
    first.start(start.point, None);
    dispatcher(queue, Some(first))
}

/// Inflates from a checkpoint until a CRC has matched. `None` if one doesn't.
fn check_first_span(stored: &Stored, lane: &mut Lane, queue: &mut Queue) -> Option<Outcome> {
    let start = queue.len;
    let end = queue.index.as_ref()?.span_end(start);
    loop {
        // The fragment that ends the file may be empty, but still needs room.
        let room = end.checked_sub(queue.len)?.min(usize::MAX as u64) as usize;
        let (fragment, outcome) = lane.advance(stored, None, room);
        queue.push(fragment);
        if queue.has_failed() || queue.index.is_none() {
            return None;
        }
        if queue.checked > start || outcome == Outcome::Ended {
            return Some(outcome);
        }
    }
}
