//! What a run is over, in a form that runs on other machines can compare.

use xxhash_rust::xxh3::Xxh3;

use crate::split::HeaderRule;
use crate::{Error, Input};

pub(crate) struct Identity {
    /// A hash of the sources and the part of them that is read. A pipe has none.
    pub(crate) inputs: Option<u64>,
    pub(crate) settings: String,
    pub(crate) shard: (usize, usize),
}

impl Input<'_> {
    /// Looks the sources up now, and holds the run to what it finds.
    pub(crate) fn identity(&mut self) -> Result<Identity, Error> {
        self.check()?;
        let mut hash = Xxh3::new();
        hash.update(format!("{:?} {:?}", self.selection.range, self.selection.resume).as_bytes());
        let mut sources = self.sources.iter().chain(self.mates.iter().flatten());
        let inputs = sources.all(|source| source.describe(&mut hash)).then(|| hash.digest());
        let header = match &self.rules.header {
            HeaderRule::Records(count) => count.to_string(),
            HeaderRule::While(_) => "by predicate".into(),
            HeaderRule::Table(table) => {
                let mut table = (**table).clone();
                table.report = None;
                format!("{table:?}")
            }
        };
        let settings = format!("{:?} {header} {}", self.rules.framing, self.rules.hold_back);
        Ok(Identity { inputs, settings, shard: self.selection.shard.unwrap_or((0, 1)) })
    }
}
