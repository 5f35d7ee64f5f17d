//! Resolves URLs to the objects that they stand for.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, thread};

use linefold::Input;

use crate::bucket::Bucket;
use crate::failure::{Error, Failure};
use crate::listing;
use crate::object::{Contents, Object};
use crate::settings::{Cloud, Settings};
use crate::transport::Transport;
use crate::web::{Address, WebFile};

/// How many URLs are looked up at once.
const LOOKUPS: usize = 32;

/// Settings and open connections, for any number of URLs.
///
/// | Variable | Meaning |
/// |---|---|
/// | `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY`, `AWS_SESSION_TOKEN` | Keys. The variables that ECS and EKS set work too |
/// | `AWS_ENDPOINT_URL`, `AWS_ENDPOINT_URL_S3` | Another store than Amazon's, such as `http://127.0.0.1:9000` |
/// | `AWS_REGION`, `AWS_DEFAULT_REGION` | Saves a request, since a store's word on a bucket's region is followed |
/// | `AWS_CA_BUNDLE` | Certificates to trust besides the system's |
/// | `GOOGLE_APPLICATION_CREDENTIALS` | A file of keys. Without it, the one that `gcloud` saves is used |
/// | `STORAGE_EMULATOR_HOST` | Another store than Google's |
/// | `AWS_SKIP_SIGNATURE=true`, `GOOGLE_SKIP_SIGNATURE=true` | Sign nothing, and look for no keys |
///
/// With no keys, requests are unsigned, which reads public buckets. Only if Amazon's or Google's own store
/// refuses one is the machine's metadata service asked for its role; `AWS_EC2_METADATA_DISABLED=true`
/// prevents that. Profiles in `~/.aws` are not read.
///
/// `HTTPS_PROXY`, `NO_PROXY` and `SSL_CERT_FILE` always come from the process's environment.
pub struct Client {
    settings: Arc<Settings>,
    transport: Arc<Transport>,
    buckets: Mutex<BTreeMap<(Cloud, String), Arc<Bucket>>>,
}

impl Client {
    /// A client with the settings of the process's environment.
    pub fn from_env() -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        Self::new(std::env::vars_os().filter_map(text))
    }

    /// A client with these variables in place of the environment's. Nothing is sent yet.
    ///
    /// ```
    /// let minio = linefold_remote::Client::new([
    ///     ("AWS_ENDPOINT_URL", "http://127.0.0.1:9000"),
    ///     ("AWS_ACCESS_KEY_ID", "name"),
    ///     ("AWS_SECRET_ACCESS_KEY", "secret"),
    /// ]);
    /// assert!(!format!("{minio:?}").contains("secret"));
    /// ```
    pub fn new(
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        let settings = Settings::new(variables);
        let transport = Arc::new(Transport::new(settings.get("AWS_CA_BUNDLE")));
        Self { settings: Arc::new(settings), transport, buckets: Mutex::default() }
    }

    /// All the objects that `urls` stand for, as one input.
    ///
    /// # Errors
    ///
    /// As for [`list`](Self::list).
    pub fn input<'a>(
        &self,
        urls: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Input<'a>, Error> {
        let objects = self.list(urls)?.into_iter().flatten();
        Ok(objects.map(Input::from).fold(Input::files([""; 0]), Input::chain))
    }

    /// For each URL the objects that it stands for: at least one. Many URLs are looked up side by side.
    ///
    /// A prefix or a glob leaves out gzip indexes, empty objects, and what Hadoop and Spark keep beside
    /// their output, such as `_SUCCESS` and `_temporary/`.
    ///
    /// # Errors
    ///
    /// For the first URL that is not valid, is refused, can't be reached or stands for no object.
    pub fn list(
        &self,
        urls: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Vec<Object>>, Error> {
        let urls: Vec<String> = urls.into_iter().map(|url| url.as_ref().to_owned()).collect();
        let (next, found) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
        let look_up = || {
            while let at = next.fetch_add(1, Relaxed)
                && let Some(url) = urls.get(at)
            {
                let objects =
                    self.find(url).map_err(|failure| Error { name: name_of(url), failure });
                if objects.is_err() {
                    // No further lookup starts. Those of earlier URLs have all started, so the first
                    // error in the list is still found.
                    next.fetch_max(urls.len(), Relaxed);
                }
                found.lock().unwrap_or_else(PoisonError::into_inner).insert(at, objects);
            }
        };
        // Even one URL is looked up on a new thread if possible. The caller may be in an async task,
        // whose thread must not block on the async locks in `object_store`.
        thread::scope(|scope| {
            let start = |_| thread::Builder::new().spawn_scoped(scope, look_up).ok();
            if (0..urls.len().min(LOOKUPS)).map_while(start).count() == 0 {
                look_up();
            }
        });
        found.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().collect()
    }

    fn find(&self, url: &str) -> Result<Vec<Object>, Failure> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let cloud = match &*scheme.to_ascii_lowercase() {
            "s3" | "s3a" => Cloud::Amazon,
            "gs" => Cloud::Google,
            "http" | "https" => {
                let contents = match Address::new(url, &self.transport)?.open()? {
                    WebFile::Ranges(ranges) => Contents::Ranges(Arc::new(ranges)),
                    WebFile::Stream(address) => Contents::Stream(Arc::new(address)),
                };
                return Ok(vec![Object { name: name_of(url), contents }]);
            }
            _ => {
                return Err(Failure::invalid(
                    "expected a URL that starts with s3://, gs://, http:// or https://",
                ));
            }
        };
        let (bucket, pattern) = rest.split_once('/').unwrap_or((rest, ""));
        if name_of(url) != url {
            return Err(Failure::invalid(
                "keys go in the environment, and a signed URL starts with https://",
            ));
        }
        if bucket.is_empty()
            || !bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        {
            return Err(Failure::invalid("this is not the name of a bucket"));
        }
        let object = |(key, stored)| Object {
            name: format!("{scheme}://{bucket}/{key}"),
            contents: Contents::Ranges(Arc::new(stored)),
        };
        Ok(listing::find(&self.bucket(cloud, bucket)?, pattern)?.into_iter().map(object).collect())
    }

    fn bucket(&self, cloud: Cloud, name: &str) -> Result<Arc<Bucket>, Failure> {
        let mut buckets = self.buckets.lock().unwrap_or_else(PoisonError::into_inner);
        let id = (cloud, name.to_owned());
        if let Some(known) = buckets.get(&id) {
            return Ok(Arc::clone(known));
        }
        let bucket = Arc::new(Bucket::new(cloud, name, &self.settings, &self.transport)?);
        Ok(Arc::clone(buckets.entry(id).or_insert(bucket)))
    }
}

/// `url` without what may be secret: a user and password, and a query. It need not be valid.
fn name_of(url: &str) -> String {
    let (scheme, mut rest) = url.split_once("://").unwrap_or(("", url));
    // A secret key may contain a slash, which puts the `@` after what looks like the host. So a colon
    // that is not followed by a port number is also taken as the sign of a login.
    let host = &rest[..rest.find(['/', '?', '#']).unwrap_or(rest.len())];
    let after_colon =
        host.rsplit_once(':').map(|(_, after)| after).filter(|_| !host.ends_with(']'));
    if let Some(at) = host.rfind('@') {
        rest = &rest[at + 1..];
    } else if after_colon.is_some_and(|port| port.parse::<u16>().is_err()) {
        rest = rest.split_once('@').map_or(rest, |(_, after)| after);
    }
    // In a bucket's URL a question mark is a wildcard, so what follows it is kept unless it has a
    // signature.
    let is_signed = ["signature=", "credential="].iter().any(|it| rest.to_lowercase().contains(it));
    if is_signed || !["s3", "s3a", "gs"].contains(&&*scheme.to_ascii_lowercase()) {
        rest = &rest[..rest.find(['?', '#']).unwrap_or(rest.len())];
    }
    if scheme.is_empty() { rest.to_owned() } else { format!("{scheme}://{rest}") }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_no_login_and_no_query() {
        for (url, name) in [
            ("https://me:p@ss@host:8/a@b?sig=x#y", "https://host:8/a@b"),
            ("http://[::1]/a@b?to=c@d", "http://[::1]/a@b"),
            ("s3://KEY:sec/ret@bucket/a", "s3://bucket/a"),
            ("s3://bucket/a?X-Amz-Signature=x", "s3://bucket/a"),
            ("s3://bucket/2026-0?/day=1/a@b#c", "s3://bucket/2026-0?/day=1/a@b#c"),
        ] {
            assert_eq!(name_of(url), name);
        }
    }
}
