//! The slow work, which a thread does for the dispatcher without holding its lock.
//!
//! A task owns its lane while it runs, and gives it back in its result. `id` names the lane's link in
//! the chain, which may have moved or been dropped in the meantime.

use std::io::{self, Read};
use std::sync::Arc;

use super::decoder::AccessPoint;
use super::fragment::Fragment;
use super::index::{Checkpoint, Index};
use super::lane::{Lane, Outcome};
use super::reader::GzipReader;
use super::search::{self, SearchLimits};
use crate::source::Stop;
use crate::source::read_at::{Stored, StoredReader};

/// Where a new lane is to start.
pub(super) enum StartHint<'a> {
    /// At the first likely access point from position `from` on.
    Search { from: u64, limits: SearchLimits },
    /// At a checkpoint of the index, which also has the window.
    Checkpoint(Arc<Index<'a>>, Checkpoint),
}

pub(super) enum Task<'a> {
    /// Find where a new lane starts, and move its decoder there.
    Open { id: u64, lane: Box<Lane>, hint: StartHint<'a> },
    /// Decode one fragment of about `room` bytes at most. `target` is the next lane's start, if this
    /// lane has to stop there and test it.
    Advance { id: u64, lane: Box<Lane>, target: Option<AccessPoint>, room: usize },
    /// Decode the whole file and check its trailers. This is needed when the text disagrees with the
    /// index, to learn which of the two is damaged.
    Verify,
}

/// Where a lane starts, and the window that an index gave it, if one did.
pub(super) struct LaneStart {
    pub(super) point: AccessPoint,
    pub(super) window: Option<Vec<u8>>,
}

/// The result of each kind of [`Task`].
pub(super) enum TaskResult {
    /// `start` is `None` if no place to start was found.
    Opened {
        id: u64,
        lane: Box<Lane>,
        start: Option<LaneStart>,
    },
    Advanced {
        id: u64,
        lane: Box<Lane>,
        fragment: Fragment,
        outcome: Outcome,
    },
    /// Holds the file's fault, if it has one. It is `None` if the run was stopped before the answer
    /// was known.
    Verified(Option<io::Result<()>>),
}

impl Task<'_> {
    pub(super) fn run(self, stored: &Stored, stop: Stop<'_>) -> TaskResult {
        match self {
            Self::Open { id, mut lane, hint } => {
                let start = hint.start(stored);
                if let Some(start) = &start {
                    lane.start(start.point, start.window.as_deref());
                }
                TaskResult::Opened { id, lane, start }
            }
            Self::Advance { id, mut lane, target, room } => {
                let (fragment, outcome) = lane.advance(stored, target, room);
                TaskResult::Advanced { id, lane, fragment, outcome }
            }
            Self::Verify => TaskResult::Verified(verify(stored, stop)),
        }
    }
}

impl StartHint<'_> {
    /// Finds the access point, or returns `None`. A failed read is not reported here, since that
    /// would put the error ahead of the text before it. The first lane will come to the same bytes in
    /// order.
    fn start(self, stored: &Stored) -> Option<LaneStart> {
        match self {
            Self::Search { from, limits } => {
                Some(LaneStart { point: search::find(stored, from, limits).ok()??, window: None })
            }
            Self::Checkpoint(index, checkpoint) => Some(LaneStart {
                point: checkpoint.point,
                window: Some(index.window(&checkpoint)?),
            }),
        }
    }
}

fn verify(stored: &Stored, stop: Stop<'_>) -> Option<io::Result<()>> {
    let mut reader = GzipReader::new(StoredReader::new(stored.clone()));
    while !stop() {
        match io::copy(&mut reader.by_ref().take(4 << 20), &mut io::sink()) {
            Ok(0) => return Some(Ok(())),
            Ok(_) => {}
            Err(error) => return Some(Err(error)),
        }
    }
    None
}
