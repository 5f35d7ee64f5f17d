//! How far a load has got, kept so that it survives `kill -9`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use common::{Result, in_file};
use linefold::Bookmark;
use linefold::save::Lock;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::args::Args;
use crate::identity::Identity;
use crate::ledger::Ledger;
use crate::operation::{Operation, Operations};
use crate::plan::BOM;
use crate::spans::Place;
use crate::upgrade;

const VERSION: u64 = 2;

/// The file's contents, as JSON.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Saved {
    bulk_checkpoint: u64,
    /// Random. It starts every generated id, so that no two loads share one.
    pub load: String,
    identity: Identity,
    /// Everything before this is settled and counted. It is the start of a line, or a file's end.
    pub done: Place,
    /// A value that `done` had before any late line. A resumed load reads from there, to find their ids.
    #[serde(default)]
    before_late: Place,
    #[serde(flatten)]
    pub lines: Ledger,
    pub tally: Tally,
}

/// What the settled operations came to.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub succeeded: u64,
    pub failed: u64,
    /// The `--failures` file, and how much of it is about them.
    pub failures: Option<(String, u64)>,
}

/// Without `--checkpoint` it stores nothing, and only gives the load its id.
pub struct Checkpoint {
    /// As this run found it.
    pub earlier: Saved,
    store: Option<Mutex<Store>>,
}

struct Store {
    path: PathBuf,
    /// What earlier runs left, and the batches that this one has counted.
    saved: Saved,
    /// By batch, those that it has begun and not yet counted.
    under_way: BTreeMap<u64, Ledger>,
    /// Some line is left for the next run, so `done` stays before it.
    has_gap: bool,
    _lock: Lock,
}

impl Checkpoint {
    /// Resumes the load, or records a new one before anything is sent.
    ///
    /// After a kill, `is_over` is asked whether the server is done with the requests of that load.
    pub fn open(args: &Args, access: &Access, is_over: impl FnOnce(&str) -> bool) -> Result<Self> {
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
        let running = std::mem::take(&mut saved.lines.running);
        if !running.is_empty() && !is_over(&saved.load) {
            saved.lines.late.add(&running);
        }
        let (path, earlier) = (path.clone(), saved.clone());
        let store = Store { path, saved, under_way: BTreeMap::new(), has_gap: false, _lock };
        store.save(&args.input.files)?;
        Ok(Self { earlier, store: Some(Mutex::new(store)) })
    }

    /// Where to start reading.
    pub fn bookmark(&self) -> Bookmark {
        let Saved { done, before_late, lines, .. } = &self.earlier;
        let start = if lines.late.is_empty() { done } else { before_late.min(done) };
        let Bookmark { file, offset } = start.0;
        // The first line of a file with a BOM is reached only from the top.
        Bookmark { file, offset: if offset > BOM.len() as u64 { offset } else { 0 } }
    }

    /// Records the state of a batch, before each of its requests and after it.
    pub fn record(&self, operations: &Operations) -> Result {
        self.update(|store| {
            store.under_way.insert(operations.batch, Ledger::under_way(operations));
        })
    }

    /// Records what became of the next batch in input order, which ends at `end`.
    pub fn advance(&self, operations: &Operations, end: Bookmark, tally: &Tally) -> Result {
        self.update(|Store { saved, under_way, has_gap, .. }| {
            under_way.remove(&operations.batch);
            saved.tally = tally.clone();
            saved.lines.add(&Ledger::counted(operations));
            *has_gap |= operations.is_unterminated;
            *has_gap |= !operations.list.iter().all(Operation::is_settled);
            if !*has_gap {
                saved.done = saved.done.max(Place(end));
                saved.lines.forget_before(saved.done);
            }
            if saved.lines.late.first().is_none_or(|first| first >= saved.done) {
                saved.before_late = saved.done;
            }
        })
    }

    fn update(&self, change: impl FnOnce(&mut Store)) -> Result {
        let Some(store) = &self.store else { return Ok(()) };
        let mut store = store.lock().expect("no panic under the lock");
        change(&mut store);
        store.save(&[])
    }
}

impl Store {
    fn save(&self, inputs: &[PathBuf]) -> Result {
        let mut saved = self.saved.clone();
        self.under_way.values().for_each(|batch| saved.lines.add(batch));
        common::write_whole(&self.path, inputs, |out| {
            serde_json::to_writer(&mut *out, &saved)?;
            Ok(writeln!(out)?)
        })
    }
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
