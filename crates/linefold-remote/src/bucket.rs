//! A bucket in S3 or Google Cloud Storage, and the objects in it.
//!
//! Requests go through a [`Store`], which is a client for one region that either signs its requests or
//! doesn't. The settings may not say which is right. So if a reply names another region, or refuses an
//! unsigned request, the bucket may replace its client and try again. Each of those changes is made at
//! most once.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_executor::block_on;
use linefold::ReadAt;
use object_store::list::{PaginatedListOptions, PaginatedListResult};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta};

use crate::failure::{Failure, retrying};
use crate::settings::{Cloud, Settings, Store};
use crate::transport::{RangeBody, Transport, read_range};

pub(crate) struct Bucket {
    cloud: Cloud,
    name: String,
    settings: Arc<Settings>,
    transport: Arc<Transport>,
    access: Mutex<Access>,
}

/// The client that requests use now, and the choices that it was built with.
#[derive(Clone)]
struct Access {
    store: Arc<dyn Store>,
    /// The region that a reply has named, which overrides the settings. It is set at most once.
    region: Option<String>,
    signs: bool,
    /// Whether to ask the machine's metadata service for credentials if a request is refused. It is
    /// cleared once that has been tried.
    may_ask_metadata_service: bool,
}

impl Bucket {
    pub(crate) fn new(
        cloud: Cloud,
        name: &str,
        settings: &Arc<Settings>,
        transport: &Arc<Transport>,
    ) -> Result<Self, Failure> {
        let signs = settings.has_keys(cloud);
        let store = settings.store((cloud, name), None, signs, transport)?;
        let may_ask_metadata_service = !signs && settings.may_ask_metadata_service(cloud);
        let access = Mutex::new(Access { store, region: None, signs, may_ask_metadata_service });
        let (settings, transport) = (Arc::clone(settings), Arc::clone(transport));
        Ok(Self { cloud, name: name.to_owned(), settings, transport, access })
    }

    fn access(&self) -> MutexGuard<'_, Access> {
        self.access.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a request, with retries, and with another region or role if the store calls for one.
    fn request<T>(
        &self,
        mut send: impl FnMut(&dyn Store) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        loop {
            let Access { store, signs, .. } = self.access().clone();
            match retrying(|| send(&*store)) {
                Err(failure) if self.adapt(&store, &failure)? => {}
                Err(failure) if failure.kind == ErrorKind::PermissionDenied && !signs => {
                    let advice = match self.cloud {
                        Cloud::Amazon => "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
                        Cloud::Google => "GOOGLE_APPLICATION_CREDENTIALS",
                    };
                    let message = format!("{failure} to an unsigned request; set {advice}");
                    return Err(Failure { message, ..failure });
                }
                result => return result,
            }
        }
    }

    /// Replaces the client if `failure` shows that another region or the machine's role might work.
    /// Returns whether the client now differs from the one that `failed`, so that the request should be
    /// repeated.
    fn adapt(&self, failed: &Arc<dyn Store>, failure: &Failure) -> Result<bool, Failure> {
        let mut access = self.access();
        let store = |region: &Option<String>, signs| {
            self.settings.store((self.cloud, &self.name), region.as_deref(), signs, &self.transport)
        };
        let is_misdirected =
            failure.status.is_some_and(|status| matches!(status.as_u16(), 301 | 400));
        if !Arc::ptr_eq(&access.store, failed) {
            // Another thread has made the change.
        } else if is_misdirected && failure.region.is_some() && access.region.is_none() {
            access.region.clone_from(&failure.region);
            access.store = store(&access.region, access.signs)?;
        } else if failure.kind == ErrorKind::PermissionDenied
            && std::mem::take(&mut access.may_ask_metadata_service)
        {
            // Most machines have no role. So its credentials are asked for only once, and the new client
            // is kept only if that worked.
            let with_role = store(&access.region, true)?;
            if with_role.has_credentials() {
                (access.store, access.signs) = (with_role, true);
            }
        }
        Ok(!Arc::ptr_eq(&access.store, failed))
    }

    pub(crate) fn head(&self, key: &Path) -> Result<ObjectMeta, Failure> {
        let options = || GetOptions { head: true, ..GetOptions::default() };
        self.request(|store| Ok(block_on(store.get_opts(key, options()))?.meta))
    }

    /// One page of the keys that start with `prefix`.
    pub(crate) fn list(
        &self,
        prefix: &str,
        page_token: Option<String>,
    ) -> Result<PaginatedListResult, Failure> {
        let options = PaginatedListOptions { page_token, ..PaginatedListOptions::default() };
        let prefix = Some(prefix).filter(|prefix| !prefix.is_empty());
        self.request(|store| Ok(block_on(store.list_paginated(prefix, options.clone()))?))
    }
}

/// One version of an object.
pub(crate) struct BucketObject {
    bucket: Arc<Bucket>,
    key: Path,
    size: u64,
    etag: Option<String>,
    /// False if there is no need to look for a gzip index beside it, as when a listing has shown that
    /// there is none.
    may_have_index: bool,
}

impl BucketObject {
    pub(crate) fn new(bucket: &Arc<Bucket>, meta: ObjectMeta, may_have_index: bool) -> Self {
        let ObjectMeta { location: key, size, e_tag: etag, .. } = meta;
        Self { bucket: Arc::clone(bucket), key, size, etag, may_have_index }
    }

    /// Makes one attempt to fill `buffer` from `offset`. It fails if the object has changed since it was
    /// found.
    fn get(&self, store: &dyn Store, buffer: &mut [u8], offset: u64) -> Result<usize, Failure> {
        let range = Some((offset..offset + buffer.len() as u64).into());
        let options = GetOptions { if_match: self.etag.clone(), range, ..GetOptions::default() };
        let reply = block_on(store.get_opts(&self.key, options))?;
        // Not every store heeds `If-Match`.
        let etag = reply.meta.e_tag.as_deref().map(unquoted);
        if reply.meta.size != self.size
            || etag.zip(self.version()).is_some_and(|(new, old)| new != old)
        {
            return Err(Failure::changed());
        }
        let body = reply.extensions.get().and_then(RangeBody::take);
        read_range(body.ok_or_else(|| Failure::invalid("the store does not serve ranges"))?, buffer)
    }
}

/// An ETag without its quotes. A header always has them, but only some stores' listings do.
fn unquoted(etag: &str) -> &str {
    etag.trim_matches('"')
}

impl ReadAt for BucketObject {
    fn size(&self) -> io::Result<u64> {
        Ok(self.size)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        Ok(self.bucket.request(|store| self.get(store, buffer, offset))?)
    }

    fn version(&self) -> Option<&str> {
        self.etag.as_deref().map(unquoted)
    }

    fn index(&self) -> Option<Box<dyn ReadAt>> {
        let key = Path::parse(format!("{}.lfi", self.key)).ok().filter(|_| self.may_have_index)?;
        Some(Box::new(Self::new(&self.bucket, self.bucket.head(&key).ok()?, false)))
    }
}
