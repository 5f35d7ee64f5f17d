//! Which inputs a run reads and with what settings, in a form that shards on other machines can compare.

use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use crate::fingerprint::Fingerprint;
use crate::split::{HeaderRule, Rules, Seams};
use crate::table::{SharedPresence, TableFormat};
use crate::{Bookmark, Error, Input};

/// Raise this whenever the same settings come to divide an input among shards in another way, or to
/// read other values from it. A merge then refuses a mix of old and new shards.
const RULES_VERSION: u32 = 2;

/// What a partial result records of the run that made it.
pub(crate) struct Identity {
    /// A hash of the sources, the range and the bookmark. `None` if a source is a pipe.
    pub(crate) inputs: Option<u64>,
    /// The settings that decide which records and values are read.
    pub(crate) settings: Fingerprint,
    /// The shard's index and the number of shards, or `(0, 1)` for a run that is not sharded.
    pub(crate) shard: (usize, usize),
}

impl Input<'_> {
    /// Stops this run from failing because none of its rows has some column, since another shard's rows
    /// may. Returns the record of which columns the run sees, for the ledger to check after the merge.
    pub(crate) fn defer_absent_column_check(&mut self) -> SharedPresence {
        self.rules.mark_as_partial();
        let table = self.rules.table.iter().find(|table| table.format != TableFormat::Delimited);
        table.map(|table| table.presence.clone()).unwrap_or_default()
    }

    /// If the run `is_a_shard`, has it note the row boundaries at its ends, and returns where it will put
    /// them.
    ///
    /// A run that is resumed or holds back its last record notes none, since it may not read to those ends.
    pub(crate) fn collect_seams(&mut self, is_a_shard: bool) -> Option<Arc<Seams>> {
        let keeps_all = !self.rules.hold_back && self.selection.resume == Bookmark::default();
        self.rules.seams = (is_a_shard && keeps_all).then(Arc::default);
        self.rules.seams.clone()
    }

    /// Describes the run. The sources are looked up now, and the run goes by what is found here.
    pub(crate) fn identity(&mut self) -> Result<Identity, Error> {
        self.check()?;
        let mut hash = Xxh3::new();
        let (range, resume) = (self.selection.range.clone(), self.selection.resume);
        let range = range.unwrap_or(0..u64::MAX);
        for number in [range.start, range.end, resume.file as u64, resume.offset] {
            hash.update(&number.to_le_bytes());
        }
        let mut sources = self.sources.iter().chain(self.mates.iter().flatten());
        let inputs = sources.all(|source| source.describe(&mut hash)).then(|| hash.digest());
        // Every field is named, so that a new one doesn't compile until it is either hashed or ignored
        // here.
        let Rules {
            encoding,
            entries,
            framing,
            header,
            table,
            hold_back,
            chunk_size: _,
            max_record: _,
            seams: _,
            may_guess: _,
        } = &self.rules;
        let mut settings = Fingerprint::default();
        settings.add("rules", RULES_VERSION);
        encoding.iter().for_each(|encoding| settings.add("encoding", encoding.name()));
        entries.iter().for_each(|glob| settings.add("entry", glob));
        framing.describe(&mut settings);
        match header {
            None => {}
            Some(HeaderRule::Records(count)) => settings.add("header", count),
            Some(HeaderRule::While(_)) => settings.add("header", "by predicate"),
        }
        table.iter().for_each(|table| table.describe(&mut settings));
        settings.add_flag("hold back", *hold_back);
        Ok(Identity { inputs, settings, shard: self.selection.shard.unwrap_or((0, 1)) })
    }
}
