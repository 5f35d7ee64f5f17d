//! Finds the objects of a bucket that a key, a prefix or a glob stands for.
//!
//! A pattern is first tried as the key of one object. If that is refused or not found, the bucket is
//! listed, with the pattern as a glob if it has a wildcard and as a folder otherwise.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use object_store::ObjectMeta;
use object_store::path::Path;

use crate::bucket::{Bucket, BucketObject};
use crate::failure::Failure;

/// The objects that `pattern` stands for, each with its key, in the order of the keys. There is at least one.
pub(crate) fn find(
    bucket: &Arc<Bucket>,
    pattern: &str,
) -> Result<Vec<(String, BucketObject)>, Failure> {
    let mut head_failure = None;
    if let Some(key) =
        Path::parse(pattern).ok().filter(|key| !pattern.is_empty() && key.as_ref() == pattern)
    {
        // This comes first because a key may itself contain wildcard characters, and because a user who
        // may read an object may not be allowed to list the bucket.
        match bucket.head(&key) {
            Ok(meta) => {
                return Ok(vec![(pattern.to_owned(), BucketObject::new(bucket, meta, true))]);
            }
            Err(failure) if failure.status.is_some_and(|status| status.is_client_error()) => {
                head_failure = Some(failure)
            }
            Err(failure) => return Err(failure),
        }
    }
    let filter = KeyFilter::new(pattern)?;
    match (list(bucket, &filter), head_failure) {
        (Ok(found), _) if !found.is_empty() => Ok(found),
        (Ok(_), _) if filter.glob.is_some() => {
            Err(Failure::new(ErrorKind::NotFound, "no object matches"))
        }
        (Ok(_), None) => {
            Err(Failure::new(ErrorKind::NotFound, "there is no object under this prefix"))
        }
        // The listing's failure is preferred here, since a reply to `HEAD` has no body to say why it
        // failed.
        (Err(failure), Some(head_failure))
            if failure.kind == head_failure.kind || filter.glob.is_some() =>
        {
            Err(failure)
        }
        (_, Some(failure)) | (Err(failure), None) => Err(failure),
    }
}

fn list(bucket: &Arc<Bucket>, filter: &KeyFilter) -> Result<Vec<(String, BucketObject)>, Failure> {
    let (mut found, mut indexed, mut page_token) = (Vec::new(), HashSet::new(), None);
    loop {
        let page = bucket.list(&filter.prefix, page_token)?;
        for meta in page.result.objects {
            match meta.location.as_ref().strip_suffix(".lfi") {
                Some(key) => indexed.extend([key.to_owned()]),
                None if filter.contains(meta.location.as_ref()) => found.push(meta),
                None => {}
            }
        }
        page_token = page.page_token;
        if page_token.is_none() {
            break;
        }
    }
    // Not every store lists in order, and all shards of a job must see the objects in the same order.
    found.sort_unstable_by(|a, b| a.location.cmp(&b.location));
    // Consoles and Hadoop mark folders with empty objects. They stay only if there is nothing else.
    if found.iter().any(|meta| meta.size > 0) {
        found.retain(|meta| meta.size > 0);
    }
    let stored = |meta: ObjectMeta| {
        let key = meta.location.to_string();
        let has_index = indexed.contains(&key);
        (key, BucketObject::new(bucket, meta, has_index))
    };
    Ok(found.into_iter().map(stored).collect())
}

/// Decides which of the listed keys a prefix or a glob selects.
struct KeyFilter {
    /// What every key must start with.
    prefix: String,
    glob: Option<GlobMatcher>,
}

impl KeyFilter {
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

    /// Whether `key` is selected. A glob must match the key or one of its folders. Bookkeeping files are
    /// left out, unless they are in a folder that the pattern names without a wildcard.
    fn contains(&self, key: &str) -> bool {
        let named_folders = self.prefix.rfind('/').map_or(0, |slash| slash + 1);
        // The object that marks the prefix's own folder is listed without its final slash, so its key is
        // shorter than the prefix.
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
            let filter = KeyFilter::new(pattern).unwrap();
            let listed =
                keys.into_iter().filter(|key| key.starts_with(&filter.prefix) || *key == "logs");
            assert_eq!(
                Vec::from_iter(listed.filter(|key| filter.contains(key))).join(" "),
                expected
            );
        }
    }
}
