//! The work that callers do for the schedule, outside its lock.

use std::io::{self, Read};
use std::sync::Arc;

use super::decoder::Point;
use super::index::{Checkpoint, Index};
use super::lane::{Lane, Outcome};
use super::piece::Piece;
use super::reader::Reader;
use super::search::{self, Reach};
use crate::source::Stop;
use crate::source::read_at::{InOrder, Stored};

/// Where a new lane is to start.
pub(super) enum Site<'a> {
    Search { from: u64, reach: Reach },
    Checkpoint(Arc<Index<'a>>, Checkpoint),
}

pub(super) enum Task<'a> {
    Open {
        id: u64,
        lane: Box<Lane>,
        site: Site<'a>,
    },
    Turn {
        id: u64,
        lane: Box<Lane>,
        target: Option<Point>,
        room: usize,
    },
    /// Read the whole file, to learn whether it or its index is at fault.
    Audit,
}

/// Where a lane starts, and the window that it took on trust, if any.
pub(super) struct Start {
    pub(super) point: Point,
    pub(super) window: Option<Vec<u8>>,
}

pub(super) enum Done {
    Opened {
        id: u64,
        lane: Box<Lane>,
        start: Option<Start>,
    },
    Turned {
        id: u64,
        lane: Box<Lane>,
        piece: Piece,
        outcome: Outcome,
    },
    /// `None` if it was stopped.
    Audited(Option<io::Result<()>>),
}

impl Task<'_> {
    pub(super) fn run(self, stored: &Stored, stop: Stop<'_>) -> Done {
        match self {
            Self::Open { id, mut lane, site } => {
                let start = site.start(stored);
                if let Some(start) = &start {
                    lane.start(start.point, start.window.as_deref());
                }
                Done::Opened { id, lane, start }
            }
            Self::Turn { id, mut lane, target, room } => {
                let (piece, outcome) = lane.turn(stored, target, room);
                Done::Turned { id, lane, piece, outcome }
            }
            Self::Audit => Done::Audited(audit(stored, stop)),
        }
    }
}

impl Site<'_> {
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

fn audit(stored: &Stored, stop: Stop<'_>) -> Option<io::Result<()>> {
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
