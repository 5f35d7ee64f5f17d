//! Records how far a load has got, in a way that survives `kill -9`.
//!
//! It works like a write-ahead log. Before a request is sent, its lines are saved as in doubt, and
//! after the reply their outcomes are saved. Each save replaces the whole file. Once a batch has been
//! counted and nothing before it is left to do, `done` moves past it, and its lines are forgotten.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use common::{Result, in_file};
use linefold::Bookmark;
use linefold::save::Lock;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::args::Args;
use crate::identity::Identity;
use crate::line_states::LineStates;
use crate::operation::{Operation, Operations};
use crate::places::Place;
use crate::plan::BOM;
use crate::upgrade;

const VERSION: u64 = 2;

/// The file's contents, as JSON.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Saved {
    bulk_checkpoint: u64,
    /// A random name for the load. Every generated id starts with it, so that no two loads share an id.
    pub load: String,
    identity: Identity,
    /// Everything before this is settled and counted. It is the start of a line, or a file's end.
    pub done: Place,
    /// A value that `done` had before any late line. A resumed load reads from there, to find their ids.
    #[serde(default)]
    pub before_late: Place,
    #[serde(flatten)]
    pub lines: LineStates,
    pub tally: Tally,
}

/// The totals of the operations that have been counted.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub succeeded: u64,
    pub failed: u64,
    /// The path of the `--failures` file, and the length in bytes of the part that lists these
    /// failures.
    pub failures: Option<(String, u64)>,
}

/// The progress of a load. Without `--checkpoint` it stores nothing, and only gives the load its name.
pub struct Checkpoint {
    /// The state at the start of this run.
    pub earlier: Saved,
    store: Option<Store>,
}

struct Store {
    path: PathBuf,
    state: Mutex<State>,
    /// The value of [`State::changes`] that the file reflects. It is locked while the file is written.
    written: Mutex<u64>,
    _lock: Lock,
}

#[derive(Default)]
struct State {
    /// How many times this state has been changed.
    changes: u64,
    /// What earlier runs left, and the batches that this one has counted.
    saved: Saved,
    /// The state of each batch that this run has begun and not yet counted, by its number.
    under_way: BTreeMap<u64, LineStates>,
    /// Whether some line is left for the next run. `done` must then stay before that line.
    has_gap: bool,
}

impl Checkpoint {
    /// Resumes the load, or records a new one before anything is sent.
    ///
    /// After a kill, `await_requests` gets the load's name, and returns the tags of its requests that
    /// are known to be over. The others may yet land.
    pub fn open(
        args: &Args,
        access: &Access,
        await_requests: impl FnOnce(&str) -> HashSet<String>,
    ) -> Result<Self> {
        let Some(path) = &args.checkpoint else {
            return Ok(Self { earlier: Saved::new()?, store: None });
        };
        let _lock = common::try_lock(path)?
            .ok_or("another run is using this checkpoint")
            .map_err(in_file(path))?;
        let found = Saved::read(path).map_err(in_file(path))?;
        let identity = Identity::new(args, access, found.as_ref().map(|it| &it.identity))?;
        let mut saved = Saved { identity, ..found.map_or_else(Saved::new, Ok)? };
        if std::mem::replace(&mut saved.bulk_checkpoint, VERSION) == 1 {
            upgrade::from_version_1(&mut saved, args)?;
        }
        let mut requests = std::mem::take(&mut saved.lines.requests);
        if !requests.is_empty() {
            let over = await_requests(&saved.load);
            requests.retain(|tag, _| !over.contains(tag));
            requests.values().for_each(|lines| saved.lines.late.add(lines));
        }
        saved.write(path, &args.input.files)?;
        let state = State { saved: saved.clone(), ..State::default() }.into();
        let store = Store { path: path.clone(), state, written: 0.into(), _lock };
        Ok(Self { earlier: saved, store: Some(store) })
    }

    /// Where to start reading.
    pub fn bookmark(&self) -> Bookmark {
        let Saved { done, before_late, lines, .. } = &self.earlier;
        let start = if lines.late.is_empty() { done } else { before_late.min(done) };
        let Bookmark { file, offset } = start.0;
        // Resuming just after a BOM would skip the first line, so the file is read from its start
        // instead.
        Bookmark { file, offset: if offset > BOM.len() as u64 { offset } else { 0 } }
    }

    /// Notes the state of a batch for the next save, before each of its requests and after it.
    pub fn note(&self, operations: &Operations) {
        if self.store.is_some() {
            let lines = LineStates::under_way(operations);
            self.change(|state| _ = state.under_way.insert(operations.batch, lines));
        }
    }

    /// Saves what became of the next batch in input order, which ends at `end`.
    pub fn advance(&self, operations: &Operations, end: Bookmark, tally: &Tally) -> Result {
        self.change(|State { saved, under_way, has_gap, .. }| {
            under_way.remove(&operations.batch);
            saved.tally = tally.clone();
            saved.lines.add(&LineStates::counted(operations));
            *has_gap |= operations.is_unterminated;
            *has_gap |= !operations.list.iter().all(Operation::is_settled);
            if !*has_gap {
                saved.done = saved.done.max(Place(end));
                saved.lines.forget_before(saved.done);
            }
            if saved.lines.late.first().is_none_or(|first| first >= saved.done) {
                saved.before_late = saved.done;
            }
        });
        self.save()
    }

    /// Returns once all that has been noted is on disk. Threads that wait together share one write.
    pub fn save(&self) -> Result {
        let Some(Store { path, state, written, .. }) = &self.store else { return Ok(()) };
        let wanted = lock(state).changes;
        let mut written = lock(written);
        if *written >= wanted {
            return Ok(());
        }
        let state = lock(state);
        let (mut saved, changes) = (state.saved.clone(), state.changes);
        state.under_way.values().for_each(|batch| saved.lines.add(batch));
        drop(state);
        saved.write(path, &[])?;
        *written = changes;
        Ok(())
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        if let Some(store) = &self.store {
            let mut state = lock(&store.state);
            change(&mut state);
            state.changes += 1;
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no panic under the lock")
}

impl Saved {
    /// Whether the totals include the line at `place`.
    pub fn has_counted(&self, place: Place) -> bool {
        place < self.done || self.lines.settled.contains(place)
    }

    fn new() -> Result<Self> {
        let mut random = [0; 12];
        getrandom::fill(&mut random)?;
        let load = BASE64_URL_SAFE_NO_PAD.encode(random);
        Ok(Self { bulk_checkpoint: VERSION, load, ..Self::default() })
    }

    fn write(&self, path: &Path, inputs: &[PathBuf]) -> Result {
        let text = serde_json::to_string(self)?;
        common::write_whole(path, inputs, |out| Ok(writeln!(out, "{text}")?))
    }

    /// `None` if there is no file yet, or an empty one such as `mktemp` makes.
    fn read(path: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            bulk_checkpoint: u64,
        }
        let reader = match File::open(path) {
            Err(error) if error.kind() == NotFound => return Ok(None),
            Ok(file) if file.metadata()?.len() == 0 => return Ok(None),
            file => std::io::BufReader::new(file?),
        };
        let Versioned { bulk_checkpoint: version } =
            serde_json::from_reader(reader).map_err(|_| "this is not a checkpoint of bulk")?;
        if !(1..=VERSION).contains(&version) {
            linefold::bail!(
                "the checkpoint is of version {version}, and bulk reads 1 to {VERSION}"
            );
        }
        let saved = serde_json::from_slice(&fs::read(path)?);
        Ok(saved.map_err(|error| format!("the checkpoint is damaged: {error}"))?)
    }
}
