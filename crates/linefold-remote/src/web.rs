//! A file on an HTTP server: read in ranges if the server allows, and else as one stream.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use linefold::ReadAt;
use percent_encoding::percent_decode_str;
use ureq::http::header::{self, HeaderName, HeaderValue};
use ureq::http::{HeaderMap, Method, Response, StatusCode};
use ureq::{Body, BodyReader};
use url::Url;

use crate::failure::{Failure, retrying};
use crate::transport::{Transport, header_text, read_range};

/// A URL, with the user and password that it had moved to a header.
#[derive(Clone)]
pub(crate) struct Address {
    url: Url,
    headers: HeaderMap,
    transport: Arc<Transport>,
}

/// What tells one version of a file from the next: a strong ETag, or else the time of its last change.
#[derive(Clone, PartialEq)]
struct Version {
    /// The conditional header that, with `value`, makes a request fail if the file has changed.
    condition: HeaderName,
    value: String,
}

/// A file on a server, by the way in which it can be read.
pub(crate) enum WebFile {
    Ranges(Ranges),
    Stream(Address),
}

impl Address {
    pub(crate) fn new(url: &str, transport: &Arc<Transport>) -> Result<Self, Failure> {
        let mut url = Url::parse(url)
            .map_err(|error| Failure::invalid(format!("the URL is not valid: {error}")))?;
        // The server must not compress its replies, or the ranges would not be ranges of the file.
        let mut headers =
            HeaderMap::from_iter([(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
        if !url.username().is_empty() || url.password().is_some() {
            let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let login = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&login)));
            headers.extend(
                HeaderValue::try_from(format!("Basic {login}"))
                    .map(|it| (header::AUTHORIZATION, it)),
            );
            let _ = (url.set_username(""), url.set_password(None));
        }
        url.set_fragment(None);
        Ok(Self { url, headers, transport: Arc::clone(transport) })
    }

    /// Makes one attempt at a `GET`, with `more` headers besides the address's own.
    fn get(&self, more: &[(HeaderName, &str)]) -> Result<Response<Body>, Failure> {
        let mut headers = self.headers.clone();
        headers.extend(
            more.iter().filter_map(|(name, value)| {
                Some((name.clone(), value.parse::<HeaderValue>().ok()?))
            }),
        );
        self.transport.send(&Method::GET, self.url.clone(), headers, &[])
    }

    /// Requests the first byte, to learn the file's size and version and whether the server serves
    /// ranges. It doesn't use `HEAD`, because a URL that is signed for `GET` would refuse that.
    pub(crate) fn open(self) -> Result<WebFile, Failure> {
        let reply = match retrying(|| self.get(&[(header::RANGE, "bytes=0-0")])) {
            // An empty file has no first byte, so this is how a server may answer for one.
            Err(failure) if failure.status == Some(StatusCode::RANGE_NOT_SATISFIABLE) => None,
            reply => Some(reply?),
        };
        let known = reply.as_ref().and_then(|reply| {
            let size =
                content_range(reply).map(|(_, size)| size).or(is_empty(reply).then_some(0))?;
            Some((size, Version::of(reply.headers())?))
        });
        Ok(match (reply, known) {
            (Some(reply), Some((size, version))) => {
                let _ = read_range(reply.into_body(), &mut [0]);
                WebFile::Ranges(Ranges { address: self, size, version })
            }
            (None, _) if let Some(version) = self.version_if_empty() => {
                WebFile::Ranges(Ranges { address: self, size: 0, version })
            }
            // Ranges are used only if there is a version too. Without one, nothing would show that the
            // file had changed between two of them.
            _ => WebFile::Stream(self),
        })
    }

    /// Requests the whole file, and returns its version if it is empty.
    fn version_if_empty(&self) -> Option<Version> {
        Version::of(self.get(&[]).ok().filter(is_empty)?.headers())
    }
}

fn is_empty(reply: &Response<Body>) -> bool {
    header_text(reply.headers(), header::CONTENT_LENGTH) == Some("0")
}

fn encoding(headers: &HeaderMap) -> Option<&str> {
    header_text(headers, header::CONTENT_ENCODING).filter(|name| !["", "identity"].contains(name))
}

/// The offset at which a reply's bytes start, and the length of the whole file. `None` unless the reply
/// is a range with no content encoding.
fn content_range(reply: &Response<Body>) -> Option<(u64, u64)> {
    let is_range =
        reply.status() == StatusCode::PARTIAL_CONTENT && encoding(reply.headers()).is_none();
    let range = header_text(reply.headers(), header::CONTENT_RANGE).filter(|_| is_range)?;
    let (start, rest) = range.strip_prefix("bytes ")?.split_once('-')?;
    Some((start.parse().ok()?, rest.split_once('/')?.1.parse().ok()?))
}

impl Version {
    fn of(headers: &HeaderMap) -> Option<Self> {
        let (condition, value) =
            match header_text(headers, header::ETAG).filter(|it| !it.starts_with("W/")) {
                Some(etag) => (header::IF_MATCH, etag),
                None => (header::IF_UNMODIFIED_SINCE, header_text(headers, header::LAST_MODIFIED)?),
            };
        Some(Self { condition, value: value.to_owned() })
    }
}

/// One version of a file on a server that serves ranges.
pub(crate) struct Ranges {
    address: Address,
    size: u64,
    version: Version,
}

impl Ranges {
    fn get(&self, buffer: &mut [u8], offset: u64) -> Result<usize, Failure> {
        let range = format!("bytes={offset}-{}", offset + buffer.len() as u64 - 1);
        let Version { condition, value } = &self.version;
        let reply = self.address.get(&[(header::RANGE, &range), (condition.clone(), value)])?;
        match content_range(&reply) {
            // Not every server heeds the condition.
            _ if Version::of(reply.headers()).as_ref() != Some(&self.version) => {
                Err(Failure::changed())
            }
            Some((_, size)) if size != self.size => Err(Failure::changed()),
            Some((start, _)) if start == offset => read_range(reply.into_body(), buffer),
            // A server may answer a range that is all of the file with the file.
            None if reply.body().content_length() == Some(self.size)
                && offset == 0
                && encoding(reply.headers()).is_none() =>
            {
                read_range(reply.into_body(), buffer)
            }
            _ => Err(Failure::new(
                ErrorKind::InvalidData,
                "the server sent other bytes than the range that was asked for",
            )),
        }
    }
}

impl ReadAt for Ranges {
    fn size(&self) -> io::Result<u64> {
        Ok(self.size)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        Ok(retrying(|| self.get(buffer, offset))?)
    }

    fn version(&self) -> Option<&str> {
        Some(&self.version.value)
    }

    fn index(&self) -> Option<Box<dyn ReadAt>> {
        let mut address = self.address.clone();
        address.url.set_path(&format!("{}.lfi", self.address.url.path()));
        match address.open().ok()? {
            WebFile::Ranges(index) => Some(Box::new(index)),
            WebFile::Stream(_) => None,
        }
    }
}

/// A file that is read in one request. If the connection breaks and the file has a version, it is
/// requested again, and the bytes that were already read are skipped.
pub(crate) struct Stream {
    address: Arc<Address>,
    /// The reply that is being read. It is `None` before the first read, and after a failed one.
    body: Option<BodyReader<'static>>,
    /// How many bytes have been returned to the caller.
    offset: u64,
    version: Option<Version>,
}

impl Stream {
    pub(crate) fn new(address: Arc<Address>) -> Self {
        Self { address, body: None, offset: 0, version: None }
    }

    /// Requests the file, and returns its body with the first `offset` bytes skipped.
    fn start(&mut self) -> Result<BodyReader<'static>, Failure> {
        let reply = self.address.get(&[])?;
        // linefold recognises gzip and zstd by their first bytes, and decodes them. It would mistake
        // another content encoding for text.
        if encoding(reply.headers()).is_some_and(|name| !["gzip", "x-gzip", "zstd"].contains(&name))
        {
            return Err(Failure::new(
                ErrorKind::Unsupported,
                "the server's Content-Encoding is not gzip or zstd",
            ));
        }
        let version = Version::of(reply.headers());
        if self.offset > 0 && version != self.version {
            return Err(Failure::changed());
        }
        self.version = version;
        let mut body = reply.into_body().into_reader();
        match io::copy(&mut (&mut body).take(self.offset), &mut io::sink())? == self.offset {
            true => Ok(body),
            false => Err(Failure::changed()),
        }
    }

    fn attempt(&mut self, buffer: &mut [u8]) -> Result<usize, Failure> {
        let mut body = self.body.take().map_or_else(|| self.start(), Ok)?;
        let read = body.read(buffer).map_err(|error| {
            // Without a version, a second request might get a different file. So there is no retry once
            // some bytes have been returned.
            match self.version.is_some() || self.offset == 0 {
                true => error.into(),
                false => Failure { retry_after: None, ..error.into() },
            }
        })?;
        (self.body, self.offset) = (Some(body), self.offset + read as u64);
        Ok(read)
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(retrying(|| self.attempt(buffer))?)
    }
}
