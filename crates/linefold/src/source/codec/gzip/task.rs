//! The work that threads do for the dispatcher, outside its lock.

use std::io::{self, Read};
use std::sync::Arc;

use super::decoder::AccessPoint;
use super::fragment::Fragment;
use super::index::{Checkpoint, Index};
use super::lane::{Lane, Outcome};
use super::reader::Reader;
use super::search::{self, SearchLimits};
use crate::source::Stop;
use crate::source::read_at::{InOrder, Stored};

/// Where a new lane is to start.
pub(super) enum StartHint<'a> {
    Search { from: u64, reach: SearchLimits },
    Checkpoint(Arc<Index<'a>>, Checkpoint),
}

pub(super) enum Task<'a> {
    Open {
        id: u64,
        lane: Box<Lane>,
        hint: StartHint<'a>,
    },
    Advance {
        id: u64,
        lane: Box<Lane>,
        target: Option<AccessPoint>,
        room: usize,
    },
    /// Read the whole file, to learn whether it or its index is at fault.
    Verify,
}

/// Where a lane starts, and the window that an index gave it, if one did.
pub(super) struct Start {
    pub(super) point: AccessPoint,
    pub(super) window: Option<Vec<u8>>,
}

pub(super) enum Done {
    Opened {
        id: u64,
        lane: Box<Lane>,
        start: Option<Start>,
    },
    Advanced {
        id: u64,
        lane: Box<Lane>,
        fragment: Fragment,
        outcome: Outcome,
    },
    /// `None` if it was stopped.
    Verified(Option<io::Result<()>>),
}

impl Task<'_> {
    pub(super) fn run(self, stored: &Stored, stop: Stop<'_>) -> Done {
        match self {
            Self::Open { id, mut lane, hint } => {
                let start = hint.start(stored);
                if let Some(start) = &start {
                    lane.start(start.point, start.window.as_deref());
                }
                Done::Opened { id, lane, start }
            }
            Self::Advance { id, mut lane, target, room } => {
                let (fragment, outcome) = lane.advance(stored, target, room);
                Done::Advanced { id, lane, fragment, outcome }
            }
            Self::Verify => Done::Verified(verify(stored, stop)),
        }
    }
}

impl StartHint<'_> {
    /// A read that fails here is left for the first lane to repeat, and to report.
    fn start(self, stored: &Stored) -> Option<Start> {
        match self {
            Self::Search { from, reach } => {
                Some(Start { point: search::find(stored, from, reach).ok()??, window: None })
            }
            Self::Checkpoint(index, checkpoint) => {
                Some(Start { point: checkpoint.point, window: Some(index.window(&checkpoint)?) })
            }
        }
    }
}

fn verify(stored: &Stored, stop: Stop<'_>) -> Option<io::Result<()>> {
    let mut reader = Reader::new(InOrder::new(stored.clone()));
    while !stop() {
        match io::copy(&mut reader.by_ref().take(4 << 20), &mut io::sink()) {
            Ok(0) => return Some(Ok(())),
            Ok(_) => {}
            Err(error) => return Some(Err(error)),
        }
    }
    None
}
