//! URLs among a program's files.

use std::path::Path;

#[cfg(feature = "remote")]
pub use linefold_remote::Object;

use crate::Result;

/// Whether `path` is meant as a URL. A file of such a name can be given as `./s3://...`.
pub(crate) fn is_url(path: impl AsRef<Path>) -> bool {
    let scheme = path.as_ref().to_str().and_then(|text| Some(text.split_once("://")?.0));
    scheme.is_some_and(|it| ["s3", "s3a", "gs", "http", "https"].contains(&&*it.to_lowercase()))
}

/// For each of `files`, the remote objects that it names. The list is empty for a local file.
pub(crate) fn list(files: &[impl AsRef<Path>]) -> Result<Vec<Vec<Object>>> {
    let urls: Vec<_> =
        files.iter().filter(|file| is_url(file)).filter_map(|url| url.as_ref().to_str()).collect();
    let mut found = if urls.is_empty() { Vec::new() } else { look_up(&urls)? }.into_iter();
    Ok(files
        .iter()
        .map(|file| is_url(file).then(|| found.next()).flatten().unwrap_or_default())
        .collect())
}

#[cfg(feature = "remote")]
fn look_up(urls: &[&str]) -> Result<Vec<Vec<Object>>> {
    Ok(linefold_remote::Client::from_env().list(urls)?)
}

#[cfg(not(feature = "remote"))]
fn look_up(_: &[&str]) -> Result<Vec<Vec<Object>>> {
    Err("URLs need a build with the `remote` feature: add `--features remote` to cargo's command"
        .into())
}

/// Without the `remote` feature there are no objects.
#[cfg(not(feature = "remote"))]
#[derive(Clone)]
pub enum Object {}

#[cfg(not(feature = "remote"))]
impl Object {
    pub fn name(&self) -> &str {
        match *self {}
    }

    pub fn size(&self) -> Option<u64> {
        match *self {}
    }

    pub fn version(&self) -> Option<&str> {
        match *self {}
    }
}

#[cfg(not(feature = "remote"))]
impl From<Object> for linefold::Input<'_> {
    fn from(object: Object) -> Self {
        match object {}
    }
}
