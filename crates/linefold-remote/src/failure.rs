//! The errors of requests, worded so that they reveal no secret, and the loop that retries a request.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use ureq::http::StatusCode;

/// A request is given up after this many failed attempts in a row. The pauses between them come to about
/// 10 s.
const MOST_ATTEMPTS: u32 = 9;
/// A request is also given up if its next attempt would start later than this after the first.
const RETRY_DEADLINE: Duration = Duration::from_secs(90);
/// The longest pause after the first failure. It doubles with each further one.
const FIRST_PAUSE: Duration = Duration::from_millis(50);

/// Why a URL could not be listed. It displays as one line, with no password or query.
#[derive(Clone)]
pub struct Error {
    pub(crate) name: String,
    pub(crate) failure: Failure,
}

impl Error {
    /// The broad reason, such as [`NotFound`](ErrorKind::NotFound) or
    /// [`PermissionDenied`](ErrorKind::PermissionDenied).
    pub fn kind(&self) -> ErrorKind {
        self.failure.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.failure)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl StdError for Error {}

/// A failed attempt. Its message never quotes a URL, a header or a body, since any may hold a key.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) kind: ErrorKind,
    pub(crate) message: String,
    pub(crate) status: Option<StatusCode>,
    /// Set if another attempt may succeed. It is the least pause that the server asked for, or zero.
    pub(crate) retry_after: Option<Duration>,
    /// The bucket's region, if S3 named it in the reply.
    pub(crate) region: Option<String>,
}

impl Failure {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), status: None, retry_after: None, region: None }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn changed() -> Self {
        Self::new(ErrorKind::Other, "the object changed during the run")
    }

    /// Marks the failure as worth another attempt.
    pub(crate) fn transient(self) -> Self {
        Self { retry_after: Some(Duration::ZERO), ..self }
    }

    /// `code` is the store's own name for the fault, such as `NoSuchBucket`.
    pub(crate) fn of_status(status: StatusCode, code: Option<&str>) -> Self {
        let (kind, what) = match status.as_u16() {
            412 => return Self::changed(),
            401 | 403 => (ErrorKind::PermissionDenied, "access is denied"),
            404 | 410 => (ErrorKind::NotFound, "it was not found"),
            _ => (ErrorKind::Other, "the request failed"),
        };
        let code = code.or(status.canonical_reason()).unwrap_or("from the server");
        let is_transient = matches!(status.as_u16(), 408 | 429 | 500 | 502..);
        Self {
            status: Some(status),
            retry_after: is_transient.then_some(Duration::ZERO),
            ..Self::new(kind, format!("{what} ({} {code})", status.as_u16()))
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let error = match error.downcast::<ureq::Error>() {
            Ok(error) => return error.into(),
            Err(error) => error,
        };
        match error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()) {
            Some(tls @ rustls::Error::InvalidCertificate(_)) => Self::new(
                ErrorKind::InvalidData,
                format!("{tls}; SSL_CERT_FILE can name its issuer"),
            ),
            // The error's own kind is not kept, since callers of a reader retry `Interrupted` without
            // end.
            _ => Self::new(ErrorKind::Other, format!("the connection failed: {error}")).transient(),
        }
    }
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        use ureq::Error::*;
        match error {
            Io(error) => error.into(),
            Rustls(error) => io::Error::other(error).into(),
            Timeout(_) => Self::new(ErrorKind::TimedOut, "the server does not answer").transient(),
            HostNotFound | ConnectionFailed | BodyStalled => {
                Self::new(ErrorKind::Other, error.to_string()).transient()
            }
            Protocol(_) => {
                Self::new(ErrorKind::InvalidData, "the reply is not valid HTTP").transient()
            }
            ConnectProxyFailed(_) => Self::new(ErrorKind::Other, "the proxy made no connection"),
            BadUri(_) | Http(_) => Self::invalid("the URL or the endpoint is not valid"),
            Tls(_) | BodyExceedsLimit(_) | LargeResponseHeader(..) => {
                Self::new(ErrorKind::Other, error.to_string())
            }
            _ => Self::new(ErrorKind::Other, "the request could not be sent"),
        }
    }
}

impl From<object_store::Error> for Failure {
    fn from(error: object_store::Error) -> Self {
        let first: &(dyn StdError + 'static) = &error;
        let mut causes = std::iter::successors(Some(first), |&error| error.source());
        // An error from this crate's transport has a `Failure` among its causes. Any other is a complaint
        // of `object_store` about a setting or a reply, and its first line is enough.
        causes.find_map(|cause| cause.downcast_ref().cloned()).unwrap_or_else(|| {
            let message = first.source().unwrap_or(first).to_string();
            Self::new(ErrorKind::Other, message.lines().next().unwrap_or_default())
        })
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        Self::new(failure.kind, failure.message)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl StdError for Failure {}

/// Calls `attempt` until it succeeds, fails for good, or has failed too often.
pub(crate) fn retrying<T>(mut attempt: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    let (started, mut attempts) = (Instant::now(), 0);
    loop {
        let failure = match attempt() {
            Ok(value) => return Ok(value),
            Err(failure) => failure,
        };
        let Some(asked) = failure.retry_after else { return Err(failure) };
        // Exponential backoff, with jitter so that many threads don't all retry at the same moment.
        let pause = (FIRST_PAUSE * (1 << attempts)).mul_f64(0.5 + fastrand::f64() / 2.0).max(asked);
        attempts += 1;
        if attempts == MOST_ATTEMPTS || started.elapsed() + pause > RETRY_DEADLINE {
            let message = format!("{failure}, in {attempts} attempts");
            return Err(Failure { message, retry_after: None, ..failure });
        }
        thread::sleep(pause);
    }
}
