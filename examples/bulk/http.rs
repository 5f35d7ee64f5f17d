//! Sends one HTTP request, and if it fails, tells whether it can have reached the server.

use std::borrow::Cow;
use std::io::{self, Write};
use std::time::Duration;

use common::Result;
use flate2::{Compression, write::GzEncoder};
use rustls::CertificateError::{BadSignature, Other, UnknownIssuer};
use rustls::Error::InvalidCertificate;
use ureq::http::header::{
    AUTHORIZATION, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER,
};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, TcpConnector};
use ureq::{Agent, SendBody};

use crate::access::Credentials;
use crate::args::Args;
use crate::demo;
use crate::tls::Tls;

pub struct Client<'a> {
    /// It is `None` for the demo, which sends nothing.
    agent: Option<Agent>,
    credentials: &'a Credentials,
    compress: bool,
}

pub struct Request<'r> {
    pub url: &'r str,
    /// The content type and the body. A request without them is a GET.
    pub body: Option<(&'r str, &'r [u8])>,
    /// The length in bytes of the operations that the request is about. It limits how long a reply may
    /// be.
    pub len: usize,
    /// The `X-Opaque-Id`, by which the request can be found in the server's list of tasks.
    pub tag: Option<&'r str>,
}

pub struct Response {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub body: Vec<u8>,
}

pub struct NoResponse {
    pub cause: String,
    /// Whether any of the body may have left this machine.
    pub was_sent: bool,
    /// Whether trying again can't help, as with a certificate that isn't trusted.
    pub is_final: bool,
}

impl<'a> Client<'a> {
    pub fn new(args: &Args, credentials: &'a Credentials) -> Result<Self> {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            // Documents and credentials go to the URL that was given, and nowhere else.
            .max_redirects(0)
            .proxy(None)
            .timeout_global(Some(args.timeout))
            .max_idle_connections(args.connections())
            .max_idle_connections_per_host(args.connections())
            .user_agent(concat!("linefold-bulk/", env!("CARGO_PKG_VERSION")));
        let connector = TcpConnector::default().chain(Tls::new(args.ca_cert.as_deref())?);
        let agent = (!args.input.demo)
            .then(|| Agent::with_parts(config.build(), connector, DefaultResolver::default()));
        Ok(Self { agent, credentials, compress: args.compress })
    }

    pub fn send(&self, request: Request<'_>) -> std::result::Result<Response, NoResponse> {
        let Request { url, body, len, tag } = request;
        let Some(agent) = &self.agent else { return Ok(demo::show(url, body.map(|it| it.1))) };
        // Room for a long error about each of many short documents.
        let longest_reply = (1 << 24) + 32 * len as u64;
        let mut request = ureq::http::Request::builder().uri(url);
        if let Some(header) = &self.credentials.header {
            request = request.header(AUTHORIZATION, header);
        }
        if let Some(tag) = tag {
            request = request.header("X-Opaque-Id", tag);
        }
        let mut bytes = Cow::default();
        if let Some((content_type, text)) = body {
            bytes = text.into();
            if self.compress {
                bytes = gzip(text).expect("a vector takes any write").into();
                request = request.header(CONTENT_ENCODING, "gzip");
            }
            request = request.method("POST").header(CONTENT_TYPE, content_type);
            request = request.header(CONTENT_LENGTH, bytes.len());
        }
        let mut unsent = &*bytes;
        let sent = match body {
            Some(_) => request.body(SendBody::from_reader(&mut unsent)).map(|it| agent.run(it)),
            None => request.body(()).map(|it| agent.run(it)),
        };
        let sent = sent.unwrap_or_else(|error| Err(error.into()));
        let response = sent.and_then(|mut response| {
            let seconds = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok());
            let retry_after = seconds.and_then(|it| it.parse().ok()).map(Duration::from_secs);
            let body = response.body_mut().with_config().limit(longest_reply).read_to_vec()?;
            Ok(Response { status: response.status().as_u16(), retry_after, body })
        });
        response.map_err(|error| no_response(error, unsent.len() < bytes.len()))
    }
}

fn no_response(error: ureq::Error, was_sent: bool) -> NoResponse {
    let tls = match &error {
        ureq::Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref()),
        ureq::Error::Rustls(error) => Some(error),
        _ => None,
    };
    let is_too_long = matches!(error, ureq::Error::BodyExceedsLimit(_));
    let is_final = (tls.is_some() && !was_sent) || is_too_long;
    let cause = match (&error, tls) {
        (_, Some(tls @ InvalidCertificate(UnknownIssuer | BadSignature | Other(_)))) => {
            format!("{tls} (--ca-cert adds a root, or the server's own certificate)")
        }
        (_, Some(tls)) => format!("TLS failed: {tls}"),
        (ureq::Error::Timeout(_), _) => "--timeout ran out".into(),
        (ureq::Error::Io(error), _) => error.to_string(),
        (error, _) => error.to_string(),
    };
    NoResponse { cause, was_sent, is_final }
}

fn gzip(body: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
    encoder.write_all(body)?;
    encoder.finish()
}
