//! A hash of settings that is the same on every machine, and from one release to the next.

use std::fmt::Display;

use xxhash_rust::xxh3::Xxh3;

/// Partial results store this hash, so that a merge can tell whether its shards agree.
///
/// A setting that has its default is left out. A new setting then changes no hash until it is used.
#[derive(Default)]
pub(crate) struct Fingerprint(Xxh3);

impl Fingerprint {
    /// Adds a setting. The value's length is hashed too, so that no value can pass for two settings.
    pub(crate) fn add(&mut self, name: &str, value: impl Display) {
        let value = value.to_string();
        self.0.update(format!("{name}={}:{value};", value.len()).as_bytes());
    }

    /// Adds a setting whose default is `None`.
    pub(crate) fn add_some(&mut self, name: &str, value: Option<impl Display>) {
        value.into_iter().for_each(|value| self.add(name, value));
    }

    /// Adds a setting whose default is false.
    pub(crate) fn add_flag(&mut self, name: &str, is_set: bool) {
        self.add_some(name, is_set.then_some("yes"));
    }

    pub(crate) fn digest(&self) -> u64 {
        self.0.digest()
    }
}
