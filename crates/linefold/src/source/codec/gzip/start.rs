//! Chooses where the first lane starts.
//!
//! A shard, a range or a resumed run wants the text from some offset on, and whatever is inflated
//! before that is thrown away. No earlier lane confirms the first one, so it can only skip ahead to a
//! point that is checked in some other way.

use std::sync::Arc;

use super::bgzf;
use super::decoder::AccessPoint;
use super::dispatcher::{Dispatcher, Sizes};
use super::fragment::BufferPool;
use super::index::{Checkpoint, Index};
use super::lane::{Lane, Outcome};
use super::member::Checksum;
use super::queue::TextQueue;
use crate::source::Request;
use crate::source::read_at::Stored;

/// The most text that is held in memory while the CRC that would confirm a checkpoint is still to
/// come.
const MAX_HELD: u64 = 16 << 20;

/// Makes a dispatcher whose first lane starts at the first of these that works:
///
/// 1. A checkpoint of the `index`, if the file's trailers are those that were indexed, and the text
///    after the checkpoint has the CRC that the index gives.
/// 2. The BGZF member that holds the first byte that is wanted.
/// 3. The start of the file.
pub(super) fn dispatcher<'a>(
    stored: &Stored<'a>,
    request: Request,
    mut index: Option<Arc<Index<'a>>>,
    sizes: Sizes,
) -> Dispatcher<'a> {
    let pool = BufferPool::new(sizes.fragment);
    let dispatcher =
        |queue, first| Dispatcher::new(request, sizes, stored.len, Arc::clone(&pool), queue, first);
    let mut first = Box::new(Lane::new(&pool));
    let mut mismatch = None;
    if let Some(known) = &index
        && let Some(checkpoint) = known.start_for(request.from, MAX_HELD)
        && known.matches_file(stored, &checkpoint)
        && let Some(window) = known.window(&checkpoint)
    {
        let mut queue = TextQueue::new(request, &checkpoint, Some(Arc::clone(known)));
        first.start(checkpoint.point, Some(&window));
        match check_first_span(stored, &mut first, &mut queue) {
            Some(Outcome::Ended) => return dispatcher(queue, None),
            Some(_) => return dispatcher(queue, Some(first)),
            // Either the index or the file is damaged. The run goes on without the index, and if it
            // won't come to the last trailer by itself, the file must be verified.
            None => mismatch = known.may_stop_before_end(request.until).then_some(request.from),
        }
        index = None;
    }
    let (position, offset) = bgzf::seek(stored, request.from);
    let start = Checkpoint::new(AccessPoint::Member(position), offset, Checksum::default());
    let mut queue = TextQueue::new(request, &start, index);
    queue.mismatch = mismatch;
    first.start(start.point, None);
    dispatcher(queue, Some(first))
}

/// Inflates from a checkpoint into `queue`, until a CRC in the index or in a trailer has matched.
/// Returns how the lane's last fragment ended, or `None` if the text is not what the index describes.
fn check_first_span(stored: &Stored, lane: &mut Lane, queue: &mut TextQueue) -> Option<Outcome> {
    let start = queue.len;
    let end = queue.index.as_ref()?.span_end(start);
    loop {
        // At the end of the text `room` is 0. The lane then allows itself one byte, which lets it
        // read on to the trailer.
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
