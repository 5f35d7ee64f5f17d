//! How far a load has got, kept so that it survives `kill -9`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use common::{Result, in_file};
use linefold::Bookmark;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::args::Args;
use crate::identity::Identity;
use crate::lock::Lock;
use crate::operation::{Operation, Operations};
use crate::spans::{Place, Spans};

const VERSION: u64 = 1;

/// The file's contents, as JSON.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Saved {
    bulk_checkpoint: u64,
    /// Random. It starts every generated id, so that no two loads share one.
    load: String,
    identity: Identity,
    /// Everything before this is settled.
    done: Place,
    /// What is settled beyond `done`, after a load that stopped with several batches under way.
    settled: Spans,
    /// What may have been sent, where a repeat would matter.
    in_doubt: Spans,
    tally: Tally,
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
    earlier: Saved,
    store: Option<Mutex<Store>>,
}

struct Store {
    path: PathBuf,
    saved: Saved,
    /// The first and last place of each batch that is being sent, where a repeat would matter.
    in_flight: BTreeMap<u64, (Place, Place)>,
    /// Some operation is left for the next run, so `done` stays before it.
    has_gap: bool,
    _lock: Lock,
}

impl Checkpoint {
    /// Resumes the load, or records a new one before anything is sent.
    pub fn open(args: &Args, access: &Access) -> Result<Self> {
        let Some(path) = &args.checkpoint else {
            return Ok(Self { earlier: Saved::new()?, store: None });
        };
        let _lock = Lock::take(path).map_err(in_file(path))?;
        let found = Saved::read(path).map_err(in_file(path))?;
        let identity = Identity::new(args, access, found.as_ref().map(|it| &it.identity))?;
        let saved = Saved { identity, ..found.map_or_else(Saved::new, Ok)? };
        let (path, earlier) = (path.clone(), saved.clone());
        let store = Store { path, saved, in_flight: BTreeMap::new(), has_gap: false, _lock };
        store.save(&args.input.files)?;
        Ok(Self { earlier, store: Some(Mutex::new(store)) })
    }

    pub fn load_id(&self) -> &str {
        &self.earlier.load
    }

    pub fn bookmark(&self) -> Bookmark {
        Bookmark { file: self.earlier.done.0, offset: self.earlier.done.1 }
    }

    pub fn earlier_tally(&self) -> &Tally {
        &self.earlier.tally
    }

    pub fn was_settled(&self, place: Place) -> bool {
        self.earlier.settled.contains(place)
    }

    pub fn was_in_doubt(&self, place: Place) -> bool {
        self.earlier.in_doubt.contains(place)
    }

    /// Records that operations may take effect from now on, if a resumed load would need to know.
    pub fn before_sending(&self, operations: &Operations) -> Result {
        let mut risky = operations.list.iter().filter(|it| it.needs_record()).map(|it| it.place);
        let Some(first) = risky.next() else { return Ok(()) };
        let span = (first, risky.next_back().unwrap_or(first));
        self.update(|store| _ = store.in_flight.insert(operations.batch, span))
    }

    /// Records what became of the next batch in input order, which ends at `end`.
    pub fn advance(&self, operations: &Operations, end: Bookmark, tally: &Tally) -> Result {
        self.update(|Store { saved, in_flight, has_gap, .. }| {
            in_flight.remove(&operations.batch);
            saved.tally = tally.clone();
            *has_gap |= !operations.list.iter().all(Operation::is_settled);
            if *has_gap {
                insert_runs(&mut saved.settled, operations, Operation::is_settled);
                insert_runs(&mut saved.in_doubt, operations, |it| it.in_doubt && it.needs_record());
            } else {
                saved.done = (end.file, end.offset);
                saved.settled.forget_before(saved.done);
                saved.in_doubt.forget_before(saved.done);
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

fn insert_runs(spans: &mut Spans, operations: &Operations, wanted: impl Fn(&Operation) -> bool) {
    for run in operations.list.split(|operation| !wanted(operation)) {
        if let (Some(first), Some(last)) = (run.first(), run.last()) {
            spans.insert(first.place, last.place);
        }
    }
}

impl Store {
    fn save(&self, inputs: &[PathBuf]) -> Result {
        let mut saved = self.saved.clone();
        self.in_flight.values().for_each(|&(first, last)| saved.in_doubt.insert(first, last));
        common::write_whole(&self.path, inputs, |out| {
            serde_json::to_writer(&mut *out, &saved)?;
            Ok(writeln!(out)?)
        })?;
        // The new name too must outlast a power cut, where the system can promise that.
        let path = fs::canonicalize(&self.path)?;
        let _ = File::open(path.parent().unwrap_or(&path)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

impl Saved {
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
        if version != VERSION {
            linefold::bail!("the checkpoint is of version {version}, and bulk reads {VERSION}");
        }
        let saved = serde_json::from_slice(&fs::read(path)?);
        Ok(saved.map_err(|error| format!("the checkpoint is damaged: {error}"))?)
    }
}
