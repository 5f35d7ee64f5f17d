//! Which objects of a bucket a key, a prefix or a glob stands for.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use object_store::ObjectMeta;
use object_store::path::Path;

use crate::bucket::{Bucket, Stored};
use crate::failure::Failure;

/// The objects that `pattern` stands for, each with its key, in the order of the keys. There is at least one.
pub(crate) fn find(bucket: &Arc<Bucket>, pattern: &str) -> Result<Vec<(String, Stored)>, Failure> {
    let mut as_key = None;
    if let Some(key) =
        Path::parse(pattern).ok().filter(|key| !pattern.is_empty() && key.as_ref() == pattern)
    {
        // A key may have brackets or a star in it, and the right to read it is not the right to list.
        match bucket.head(&key) {
            Ok(meta) => return Ok(vec![(pattern.to_owned(), Stored::new(bucket, meta, true))]),
            Err(failure) if failure.status.is_some_and(|status| status.is_client_error()) => {
                as_key = Some(failure)
            }
            Err(failure) => return Err(failure),
        }
    }
    let selection = Selection::new(pattern)?;
    match (list(bucket, &selection), as_key) {
        (Ok(found), _) if !found.is_empty() => Ok(found),
        (Ok(_), _) if selection.glob.is_some() => {
            Err(Failure::new(ErrorKind::NotFound, "no object matches"))
        }
        (Ok(_), None) => {
            Err(Failure::new(ErrorKind::NotFound, "there is no object under this prefix"))
        }
        // Unlike the reply to `HEAD`, that to a listing says why it failed.
        (Err(failure), Some(as_key)) if failure.kind == as_key.kind || selection.glob.is_some() => {
            Err(failure)
        }
        (_, Some(failure)) | (Err(failure), None) => Err(failure),
    }
}

fn list(bucket: &Arc<Bucket>, selection: &Selection) -> Result<Vec<(String, Stored)>, Failure> {
    let (mut found, mut indexed, mut page_token) = (Vec::new(), HashSet::new(), None);
    loop {
        let page = bucket.list(&selection.prefix, page_token)?;
        for meta in page.result.objects {
            match meta.location.as_ref().strip_suffix(".lfi") {
                Some(key) => indexed.extend([key.to_owned()]),
                None if selection.contains(meta.location.as_ref()) => found.push(meta),
                None => {}
            }
        }
        page_token = page.page_token;
        if page_token.is_none() {
            break;
        }
    }
    // Not every store lists in order, and all shards must see the same.
    found.sort_unstable_by(|a, b| a.location.cmp(&b.location));
    // Consoles and Hadoop mark folders with empty objects. They stay only if there is nothing else.
    if found.iter().any(|meta| meta.size > 0) {
        found.retain(|meta| meta.size > 0);
    }
    let stored = |meta: ObjectMeta| {
        let key = meta.location.to_string();
        let has_index = indexed.contains(&key);
        (key, Stored::new(bucket, meta, has_index))
    };
    Ok(found.into_iter().map(stored).collect())
}

struct Selection {
    /// What every key must start with.
    prefix: String,
    glob: Option<GlobMatcher>,
}

impl Selection {
    fn new(pattern: &str) -> Result<Self, Failure> {
        let Some(wildcard) = pattern.find(['*', '?', '[', '{', '\\']) else {
            let slash = if pattern.is_empty() || pattern.ends_with('/') { "" } else { "/" };
            return Ok(Self { prefix: format!("{pattern}{slash}"), glob: None });
        };
        let mut glob = GlobBuilder::new(pattern.trim_end_matches('/'));
        let glob = glob.literal_separator(true).backslash_escape(true).build();
        let glob = glob.map_err(|error| {
            Failure::invalid(format!("the glob is not valid: {}", error.kind()))
        })?;
        Ok(Self { prefix: pattern[..wildcard].to_owned(), glob: Some(glob.compile_matcher()) })
    }

    fn contains(&self, key: &str) -> bool {
        let named_folders = self.prefix.rfind('/').map_or(0, |slash| slash + 1);
        // The marker of the prefix's own folder is listed without its slash, and so is shorter.
        let Some(below) = key.get(named_folders..) else { return false };
        let mut folders_and_key = key.match_indices('/').map(|(at, _)| &key[..at]).chain([key]);
        !below.split('/').any(is_bookkeeping)
            && self.glob.as_ref().is_none_or(|glob| folders_and_key.any(|path| glob.is_match(path)))
    }
}

/// Whether Hadoop, Spark or macOS keeps a file or folder of this name beside the data.
fn is_bookkeeping(name: &str) -> bool {
    ["_SUCCESS", "_temporary", "_spark_metadata", ".DS_Store"].contains(&name)
        || ["_started_", "_committed_", "._"].iter().any(|start| name.starts_with(start))
        || (name.starts_with('.') && name.ends_with(".crc"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_selects_what_a_shell_would_and_what_is_below_that() {
        let keys = [
            "logs",
            "logs/a.gz",
            "logs/_b.csv",
            "logs/_SUCCESS",
            "logs/d=1/c.gz",
            "logs/_temporary/e.gz",
            "logs2/f.gz",
        ];
        for (pattern, expected) in [
            ("logs", "logs/a.gz logs/_b.csv logs/d=1/c.gz"),
            ("logs/", "logs/a.gz logs/_b.csv logs/d=1/c.gz"),
            ("logs/*.gz", "logs/a.gz"),
            ("logs/**/*.gz", "logs/a.gz logs/d=1/c.gz"),
            ("logs/d=?/", "logs/d=1/c.gz"),
            ("logs*/*.{gz,csv}", "logs/a.gz logs/_b.csv logs2/f.gz"),
            ("logs/_temporary/", "logs/_temporary/e.gz"),
        ] {
            let selection = Selection::new(pattern).unwrap();
            let listed =
                keys.into_iter().filter(|key| key.starts_with(&selection.prefix) || *key == "logs");
            assert_eq!(
                Vec::from_iter(listed.filter(|key| selection.contains(key))).join(" "),
                expected
            );
        }
    }
}
