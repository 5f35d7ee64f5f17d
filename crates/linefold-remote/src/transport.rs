//! HTTP for every kind of URL. It keeps connections, follows redirects, and turns error statuses into
//! failures.
//!
//! All calls block. linefold already gives each fetch a thread, so an async runtime would only add
//! hand-overs between threads. `object_store` sends its requests through a [`Connector`], so its futures
//! do their I/O on the thread that polls them.

use std::io::{ErrorKind, Read};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use ureq::http::{HeaderMap, HeaderName, Method, Request, Response, StatusCode, header};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};
use ureq::{Agent, Body};
use url::{Host, Url};

use crate::failure::Failure;

const MOST_REDIRECTS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The time allowed for connecting to a machine's metadata service.
const METADATA_CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a server may send nothing. A slow reply may take any time, as long as it keeps coming.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);
/// How many connections are kept open for reuse. It is more than the number of fetches that linefold runs
/// at once.
const IDLE_CONNECTIONS: usize = 64;
/// The longest listing page or token that is read.
const LONGEST_DOCUMENT: u64 = 32 << 20;

/// The only headers that follow a redirect to another host, port or scheme.
const CROSS_ORIGIN_HEADERS: [HeaderName; 4] =
    [header::RANGE, header::IF_MATCH, header::IF_UNMODIFIED_SINCE, header::ACCEPT_ENCODING];

#[derive(Debug, Default)]
pub(crate) struct Transport {
    /// A file of certificates to trust besides the system's.
    ca_bundle: Option<String>,
    has_proxy: bool,
    /// The agent for plain HTTP with no proxy.
    plain: OnceLock<Agent>,
    /// The agent for a machine's metadata service.
    metadata: OnceLock<Agent>,
    /// The agent that can use TLS. It is separate from `plain` because loading the certificates takes
    /// milliseconds.
    secure: OnceLock<Result<Agent, Failure>>,
}

impl Transport {
    pub(crate) fn new(ca_bundle: Option<&str>) -> Self {
        let has_proxy = ureq::Proxy::try_from_env().is_some();
        Self { ca_bundle: ca_bundle.map(str::to_owned), has_proxy, ..Self::default() }
    }

    /// Makes one attempt at a request, and follows its redirects. A final status that is not a success is
    /// returned as a failure.
    pub(crate) fn send(
        &self,
        method: &Method,
        mut url: Url,
        mut headers: HeaderMap,
        body: &[u8],
    ) -> Result<Response<Body>, Failure> {
        for _ in 0..=MOST_REDIRECTS {
            let mut request = Request::builder().method(method).uri(url.as_str());
            request.headers_mut().into_iter().for_each(|all| all.clone_from(&headers));
            let agent = self.agent_for(&url)?;
            let response = match *method {
                Method::GET | Method::HEAD => {
                    agent.run(request.body(()).map_err(ureq::Error::Http)?)
                }
                _ => agent.run(request.body(body).map_err(ureq::Error::Http)?),
            }?;
            if response.status().is_success() {
                return Ok(response);
            }
            // Only safe methods such as `GET` follow a redirect. A request for a token has a secret in
            // its body, which must not be sent anywhere else.
            let is_followed = response.status().is_redirection() && method.is_safe();
            let Some(location) =
                header_text(response.headers(), header::LOCATION).filter(|_| is_followed)
            else {
                return Err(failure_of_reply(response));
            };
            let next = url
                .join(location)
                .ok()
                .filter(|next| [url.scheme(), "https"].contains(&next.scheme()));
            let next = next.ok_or(Failure::invalid(
                "it redirects to a URL that is less secure or not valid",
            ))?;
            if next.origin() != url.origin() {
                headers = CROSS_ORIGIN_HEADERS
                    .iter()
                    .filter_map(|name| Some((name.clone(), headers.remove(name)?)))
                    .collect();
            }
            url = next;
        }
        Err(Failure::new(ErrorKind::Other, "it redirects too many times"))
    }

    fn agent_for(&self, url: &Url) -> Result<&Agent, Failure> {
        let config = || {
            Agent::config_builder()
                .http_status_as_error(false)
                .max_redirects(0)
                .user_agent(concat!("linefold/", env!("CARGO_PKG_VERSION")))
                .timeout_connect(Some(CONNECT_TIMEOUT))
                .timeout_per_read(Some(SILENCE_TIMEOUT))
                .timeout_per_write(Some(SILENCE_TIMEOUT))
                .max_idle_connections(IDLE_CONNECTIONS)
                .max_idle_connections_per_host(IDLE_CONNECTIONS)
                .output_buffer_size(32 << 10)
        };
        let secure = || Ok(config().tls_config(self.tls()?).build().into());
        let is_link_local = matches!(url.host(), Some(Host::Ipv4(ip)) if ip.is_link_local());
        if is_link_local || url.domain() == Some("metadata.google.internal") {
            // A metadata service answers at once or not at all, so the timeout is short. Its replies hold
            // credentials, so they must not pass through a proxy.
            let direct = || {
                config().proxy(None).timeout_connect(Some(METADATA_CONNECT_TIMEOUT)).build().into()
            };
            return Ok(self.metadata.get_or_init(direct));
        }
        // A proxy may itself be reached through TLS.
        match url.scheme() == "https" || self.has_proxy {
            true => self.secure.get_or_init(secure).as_ref().map_err(Failure::clone),
            false => Ok(self.plain.get_or_init(|| config().build().into())),
        }
    }

    /// Trusts the system's certificates or `SSL_CERT_FILE`, or where there are none, Mozilla's.
    fn tls(&self) -> Result<TlsConfig, Failure> {
        let mut system = rustls_native_certs::load_native_certs().certs;
        if system.is_empty() {
            system = webpki_root_certs::TLS_SERVER_ROOT_CERTS.to_vec();
        }
        let mut roots: Vec<_> =
            system.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
        if let Some(path) = &self.ca_bundle {
            let pem = std::fs::read(path)
                .map_err(|error| Failure::invalid(format!("{path}: {error}")))?;
            roots.extend(ureq::tls::parse_pem(&pem).filter_map(|item| match item {
                Ok(PemItem::Certificate(root)) => Some(root),
                _ => None,
            }));
        }
        #[expect(deprecated, reason = "the one with post-quantum key exchange is a long C build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
        Ok(config.root_certs(RootCerts::Specific(roots.into())).build())
    }
}

/// The value of the header `name`, if it is present and is ASCII text.
pub(crate) fn header_text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Turns an unsuccessful reply into a failure. Only the error code is kept from its body, because S3
/// quotes access keys there.
fn failure_of_reply(response: Response<Body>) -> Failure {
    let (head, body) = response.into_parts();
    let mut start = String::new();
    let _ = body.into_reader().take(4096).read_to_string(&mut start);
    let is_word =
        |text: &&str| text.len() < 50 && text.bytes().all(|byte| byte.is_ascii_alphabetic());
    let code = start.split_once("<Code>").and_then(|(_, rest)| Some(rest.split_once('<')?.0));
    let failure = Failure::of_status(head.status, code.filter(is_word));
    let asked =
        header_text(&head.headers, header::RETRY_AFTER).and_then(|it| it.parse::<u32>().ok());
    let is_region =
        |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    Failure {
        retry_after: failure.retry_after.map(|_| Duration::from_secs(asked.unwrap_or(0).into())),
        region: header_text(&head.headers, "x-amz-bucket-region")
            .filter(is_region)
            .map(str::to_owned),
        ..failure
    }
}

/// Reads the body of a range into `buffer`, and returns how many bytes arrived. It fails only if none
/// did. So if a connection drops partway, the caller keeps those bytes and requests only the rest.
pub(crate) fn read_range(body: Body, buffer: &mut [u8]) -> Result<usize, Failure> {
    let (mut reader, mut filled) = (body.into_reader(), 0);
    while filled < buffer.len() {
        match reader.read(&mut buffer[filled..]) {
            Ok(0) | Err(_) if filled > 0 => return Ok(filled),
            Ok(0) => return Err(Failure::new(ErrorKind::Other, "the reply is empty").transient()),
            read => filled += read?,
        }
    }
    // The connection goes back to the pool once the end of the body has been seen.
    let _ = reader.read(&mut [0]);
    Ok(filled)
}

/// The transport as `object_store` uses it, to send the requests that it has signed.
#[derive(Clone, Debug)]
pub(crate) struct Connector {
    pub(crate) transport: Arc<Transport>,
    /// The `Accept-Encoding` header for range requests and `HEAD` requests.
    pub(crate) accept_encoding: &'static str,
}

/// The unread body of a range. It passes through `object_store` as an extension of the reply, so that the
/// caller can read it straight into its own buffer. Extensions must be `Clone`, hence the `Arc`.
#[derive(Clone)]
pub(crate) struct RangeBody(Arc<Mutex<Option<Body>>>);

impl RangeBody {
    pub(crate) fn take(&self) -> Option<Body> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl Connector {
    fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, Failure> {
        let (mut head, body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string());
        let url = url.map_err(|_| Failure::invalid("the endpoint is not a valid URL"))?;
        let is_range = head.headers.contains_key(header::RANGE);
        if is_range || head.method == Method::HEAD {
            let encoding = header::HeaderValue::from_static(self.accept_encoding);
            head.headers.insert(header::ACCEPT_ENCODING, encoding);
        }
        let body = body.as_bytes().map_or(&[][..], |bytes| bytes);
        let (mut head, body) =
            self.transport.send(&head.method, url, head.headers, body)?.into_parts();
        let mut document = Vec::new();
        if !is_range {
            document = body.into_with_config().limit(LONGEST_DOCUMENT).read_to_vec()?;
        } else if head.status == StatusCode::PARTIAL_CONTENT {
            head.extensions.insert(RangeBody(Arc::new(Mutex::new(Some(body)))));
        }
        Ok(HttpResponse::from_parts(head, document.into()))
    }
}

#[async_trait::async_trait]
impl HttpService for Connector {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        self.exchange(request).map_err(|failure| HttpError::new(HttpErrorKind::Unknown, failure))
    }
}

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}
