//! One POST, and whether it can have reached the server.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use common::{Result, in_file};
use flate2::{Compression, write::GzEncoder};
use ureq::http::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_LENGTH, RETRY_AFTER};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};
use ureq::{Agent, SendBody};

use crate::access::Credentials;
use crate::args::Args;
use crate::demo;

pub struct Client<'a> {
    /// The demo has none.
    agent: Option<Agent>,
    credentials: &'a Credentials,
    compress: bool,
}

pub struct Response {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub body: Vec<u8>,
}

pub struct NoResponse {
    pub cause: String,
    /// Some of the body left this machine.
    pub was_sent: bool,
    /// Trying again can't help, as with a certificate that isn't trusted.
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
            .user_agent(concat!("linefold-bulk/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls(args)?);
        let agent = (!args.input.demo).then(|| config.build().new_agent());
        Ok(Self { agent, credentials, compress: args.compress })
    }

    pub fn post(
        &self,
        url: &str,
        content_type: &str,
        body: &[u8],
    ) -> std::result::Result<Response, NoResponse> {
        let Some(agent) = &self.agent else { return Ok(demo::show(url, body)) };
        // Room for a long error about each of many short documents.
        let longest_reply = (1 << 24) + 32 * body.len() as u64;
        let mut request = agent.post(url).content_type(content_type);
        if let Some(header) = &self.credentials.header {
            request = request.header(AUTHORIZATION, header);
        }
        let mut body = Cow::from(body);
        if self.compress {
            body = gzip(&body).expect("a vector takes any write").into();
            request = request.header(CONTENT_ENCODING, "gzip");
        }
        let mut unsent = &*body;
        let sent =
            request.header(CONTENT_LENGTH, body.len()).send(SendBody::from_reader(&mut unsent));
        let response = sent.and_then(|mut response| {
            let seconds = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok());
            let retry_after = seconds.and_then(|it| it.parse().ok()).map(Duration::from_secs);
            let body = response.body_mut().with_config().limit(longest_reply).read_to_vec()?;
            Ok(Response { status: response.status().as_u16(), retry_after, body })
        });
        response.map_err(|error| no_response(error, unsent.len() < body.len()))
    }
}

fn no_response(error: ureq::Error, was_sent: bool) -> NoResponse {
    let tls = match &error {
        ureq::Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref()),
        ureq::Error::Rustls(error) => Some(error),
        _ => None,
    };
    let is_final = tls.is_some() && !was_sent;
    let cause = match (&error, tls) {
        (_, Some(tls @ rustls::Error::InvalidCertificate(_))) => {
            format!("{tls} (--ca-cert adds a root)")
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

/// Trusts Mozilla's roots, and those of `--ca-cert`.
fn tls(args: &Args) -> Result<TlsConfig> {
    let public = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
    let mut roots: Vec<_> = public.map(|root| Certificate::from_der(root)).collect();
    if let Some(path) = &args.ca_cert {
        let pem = std::fs::read(path).map_err(in_file(path))?;
        let before = roots.len();
        roots.extend(ureq::tls::parse_pem(&pem).filter_map(|item| match item {
            Ok(PemItem::Certificate(root)) => Some(root),
            _ => None,
        }));
        if roots.len() == before {
            linefold::bail!("{}: there is no PEM certificate in it", path.display());
        }
    }
    #[expect(deprecated, reason = "the provider with post-quantum key exchange is a long C build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
    Ok(config.root_certs(RootCerts::Specific(roots.into())).build())
}
