//! Where the server is, and the credentials for it. Messages here never quote either.

use std::env::{self, VarError};
use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine};
use common::{Result, Usage};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ureq::http::{HeaderValue, Uri};

use crate::args::Args;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// Asks for only the parts of a reply that are used, which leaves out most of its bytes.
const WANTED: &str = "filter_path=errors,items.*.status,items.*.error,items.*.failure_store";
/// Extends [`WANTED`] by each document's *address*: where it was stored, and in what order.
const ADDRESSES: &str = ",items.*._index,items.*._id,items.*._seq_no";

pub struct Access {
    /// The URL without credentials or a final slash.
    pub url: String,
    pub bulk_url: String,
    /// The same, for a reply that also says where each document went.
    pub bulk_url_with_addresses: String,
    pub mget_url: String,
    pub credentials: Credentials,
}

#[derive(Default)]
pub struct Credentials {
    pub header: Option<HeaderValue>,
    /// Each spelling of the secret that a server might echo, longest first.
    secrets: Vec<String>,
}

impl Access {
    pub fn new(args: &Args) -> Result<Self> {
        let (url, login) = match &args.url {
            Some(url) => split_url(url).map_err(usage)?,
            None => (String::new(), None),
        };
        let base = match args.index() {
            Some("" | "." | "..") => return Err(usage("--index is not the name of an index")),
            Some(index) => format!("{url}/{}", encode(index)),
            None => url.clone(),
        };
        let pipeline = args.pipeline.as_deref().map(|name| format!("&pipeline={}", encode(name)));
        let pipeline = pipeline.unwrap_or_default();
        Ok(Self {
            url,
            bulk_url: format!("{base}/_bulk?{WANTED}{pipeline}"),
            bulk_url_with_addresses: format!("{base}/_bulk?{WANTED}{ADDRESSES}{pipeline}"),
            mget_url: format!("{base}/_mget"),
            credentials: Credentials::find(login)?,
        })
    }
}

impl Credentials {
    /// From the URL's `user:password` if it has one, else from the environment.
    fn find(login: Option<&str>) -> Result<Self> {
        if let Some(login) = login {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            let decode = |text| percent_decode_str(text).decode_utf8_lossy();
            return Self::encoded("Basic", &decode(user), &decode(password));
        }
        match (variable("BULK_USER")?, variable("BULK_PASSWORD")?, variable("BULK_API_KEY")?) {
            (None, None, None) => Ok(Self::default()),
            (Some(user), password, None) => {
                Self::encoded("Basic", &user, &password.unwrap_or_default())
            }
            (None, None, Some(key)) => match key.trim().split_once(':') {
                Some((id, key)) => Self::encoded("ApiKey", id, key),
                None => Self::new("ApiKey", vec![key.trim().into()]),
            },
            _ => Err(usage("set either BULK_USER with BULK_PASSWORD, or BULK_API_KEY")),
        }
    }

    fn encoded(scheme: &str, name: &str, secret: &str) -> Result<Self> {
        Self::new(scheme, vec![BASE64_STANDARD.encode(format!("{name}:{secret}")), secret.into()])
    }

    /// The first of `secrets` is the one to send.
    fn new(scheme: &str, mut secrets: Vec<String>) -> Result<Self> {
        let mut header = HeaderValue::try_from(format!("{scheme} {}", secrets[0]))
            .map_err(|_| usage("BULK_API_KEY has a character that no key has"))?;
        header.set_sensitive(true);
        secrets.retain(|secret| !secret.is_empty());
        Ok(Self { header: Some(header), secrets })
    }

    /// Takes the credentials out of something that a server said.
    pub fn redact(&self, text: String) -> String {
        self.secrets.iter().fold(text, |text, secret| text.replace(secret, "***"))
    }
}

/// A name as one part of a URL.
pub fn encode(name: &str) -> impl Display {
    utf8_percent_encode(name, RESERVED)
}

fn variable(name: &str) -> Result<Option<String>> {
    match env::var(name) {
        Err(VarError::NotUnicode(_)) => Err(usage(&format!("{name} is not UTF-8"))),
        value => Ok(value.ok().filter(|value| !value.is_empty())),
    }
}

/// Splits a URL into the part without `user:password@`, and those credentials if it has any.
fn split_url(url: &str) -> std::result::Result<(String, Option<&str>), &'static str> {
    let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
    let scheme = scheme.to_ascii_lowercase();
    if scheme != "http" && scheme != "https" {
        return Err("--url must start with http:// or https://");
    }
    let (login, place) = rest.rsplit_once('@').map_or((None, rest), |(a, b)| (Some(a), b));
    if login.is_some_and(|login| login.contains(['/', '?', '#'])) {
        return Err("--url is ambiguous: give credentials in BULK_USER and BULK_PASSWORD");
    }
    if place.contains(['?', '#']) {
        return Err("--url takes no query");
    }
    let url = format!("{scheme}://{}", place.trim_end_matches('/'));
    if url.ends_with("/_bulk") {
        return Err("--url is the server's own, without the index and /_bulk");
    }
    let uri = url.parse::<Uri>().ok();
    let is_valid = uri.as_ref().and_then(Uri::authority).is_some_and(|authority| {
        !authority.host().is_empty()
            && (authority.port_u16().is_some() || authority.as_str() == authority.host())
    });
    if is_valid { Ok((url, login)) } else { Err("--url is not a valid URL") }
}

fn usage(message: &str) -> linefold::BoxError {
    Usage(message.into()).into()
}
