//! Choosing among an archive's files by their names.

use std::io::{self, ErrorKind};

use glob::Pattern;

use super::Wanted;
use crate::source::codec;

/// An error lists the first few names in the archive. After those it lists only names of a new kind,
/// up to the second limit.
const FEW_NAMES: usize = 4;
const MAX_NAMES: usize = 12;

/// Is shown an archive's files in order, and decides which to read.
pub(super) struct EntryFilter {
    wanted: Wanted,
    patterns: Vec<Pattern>,
    /// How many files have been chosen.
    chosen: usize,
    /// Whether any file has matched, even an empty one, which is never chosen.
    has_matched: bool,
    /// How many files have been seen, not counting clutter and empty files.
    seen: usize,
    /// Some of their names, each with its [kind](kind_of), for error messages.
    names: Vec<(String, String)>,
}

impl EntryFilter {
    pub(super) fn new(wanted: Wanted) -> Self {
        let patterns = wanted.patterns.iter().flat_map(|pattern| Pattern::new(pattern)).collect();
        Self { wanted, patterns, chosen: 0, has_matched: false, seen: 0, names: Vec::new() }
    }

    /// Decides on the next file, which has `len` bytes. If it is to be read, returns its number among
    /// the chosen files and the name to show for it.
    pub(super) fn choose(&mut self, path: &[u8], len: u64) -> Option<(usize, String)> {
        let path = String::from_utf8_lossy(path);
        let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let (name, &file_name) = (parts.join("/"), parts.last()?);
        let is_clutter = parts.contains(&"__MACOSX")
            || file_name.starts_with("._")
            || file_name == ".DS_Store"
            || file_name.ends_with(".lfi");
        if is_clutter {
            return None;
        }
        let matches = |pattern: &Pattern| {
            let glob = pattern.as_str();
            [&name, file_name, &path].iter().any(|text| *text == glob || pattern.matches(text))
        };
        let is_match = self.patterns.is_empty() || self.patterns.iter().any(matches);
        self.has_matched |= is_match;
        if len == 0 {
            return None;
        }
        let kind = kind_of(file_name);
        let is_new_kind = self.names.iter().all(|(_, known)| *known != kind);
        if self.names.len() < if is_new_kind { MAX_NAMES } else { FEW_NAMES } {
            self.names.push((name.clone(), kind));
        }
        self.seen += 1;
        self.chosen += usize::from(is_match);
        is_match.then(|| (self.chosen - 1, name))
    }

    /// Whether the files that have been chosen so far can be read together.
    pub(super) fn check(&self) -> io::Result<()> {
        if self.patterns.is_empty() && self.names.iter().any(|(_, kind)| *kind != self.names[0].1) {
            return Err(self.refusal("the archive holds different kinds of files"));
        }
        match self.wanted.single_entry_for.filter(|_| self.chosen > 1) {
            Some(what) => Err(self.refusal(&format!("{what} needs an archive of one file"))),
            None => Ok(()),
        }
    }

    /// As [`check`](Self::check), once every file has been seen.
    pub(super) fn finish(&self) -> io::Result<()> {
        if !self.has_matched && !self.patterns.is_empty() && self.seen > 0 {
            let patterns = self.wanted.patterns.join(" or ");
            return Err(self.refusal(&format!("no file in the archive matches {patterns}")));
        }
        self.check()
    }

    fn refusal(&self, why: &str) -> io::Error {
        let mut names: Vec<_> = self.names.iter().map(|(name, _)| name.clone()).collect();
        if self.seen > names.len() {
            names.push(format!("and {} more", self.seen - names.len()));
        }
        let message = format!("{why} ({}); choose with --entry GLOB", names.join(", "));
        io::Error::new(ErrorKind::Unsupported, message)
    }
}

/// The kind of data that a file's name suggests. That is its last extension, ignoring those that
/// compression and log rotation add.
fn kind_of(file_name: &str) -> String {
    const PROSE: [&str; 8] =
        ["readme", "license", "licence", "copying", "notice", "changelog", "citation", "manifest"];
    let name = file_name.to_lowercase();
    let (stem, extensions) = name.split_once('.').unwrap_or((&name, ""));
    // A README or a licence gets a kind of its own. It often has the same extension as the data
    // beside it, or like the data has none, and would then be read as data.
    if PROSE.contains(&stem) || stem.contains("readme") {
        return "/prose".into();
    }
    let is_number_or_date = |c: char| c.is_ascii_digit() || matches!(c, '-' | '_');
    // Rotation adds digits to any extension, so they are ignored in those of the codecs too.
    let is_compression = |extension: &str| {
        let mut known = codec::ALL.iter().flat_map(|compression| compression.extensions);
        known.any(|known| known.trim_end_matches(is_number_or_date) == extension)
    };
    let mut extensions = extensions.rsplit('.').map(|it| it.trim_end_matches(is_number_or_date));
    extensions.find(|it| !it.is_empty() && !is_compression(it)).unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compression_and_rotation_do_not_change_a_kind() {
        for name in ["a.log", "A.LOG", "a.log.1", "a.log.2.gz", "a.b.log.bz2", "a.log-20240101.xz"]
        {
            assert_eq!(kind_of(name), "log", "{name}");
        }
        assert_eq!(kind_of("part-00000"), kind_of("messages.1.gz"));
        assert_ne!(kind_of("readme.txt"), kind_of("US.txt"));
        assert_ne!(kind_of("LICENSE"), kind_of("part-00000"));
    }
}
