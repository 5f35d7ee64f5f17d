//! Which servers to trust. ureq's own TLS can't be given a verifier, so this wraps its connections.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use common::{Result, in_file};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore,
    SignatureScheme, StreamOwned,
};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport,
    TransportAdapter,
};

type Verdict<T> = std::result::Result<T, rustls::Error>;
type Io<T> = std::result::Result<T, ureq::Error>;

#[derive(Debug)]
pub struct Tls(Arc<ClientConfig>);

impl Tls {
    /// Trusts Mozilla's roots, and the certificates in `ca_cert`.
    pub fn new(ca_cert: Option<&Path>) -> Result<Self> {
        let mut given = Vec::new();
        if let Some(path) = ca_cert {
            let pem = std::fs::read(path).map_err(in_file(path))?;
            given.extend(CertificateDer::pem_slice_iter(&pem).flatten());
            if given.is_empty() {
                linefold::bail!("{}: there is no PEM certificate in it", path.display());
            }
        }
        let mut roots = RootCertStore::empty();
        let public = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
        roots.add_parsable_certificates(public.chain(&given).cloned());
        #[expect(deprecated, reason = "the one with post-quantum key exchange is a long C build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
        let verifier = Arc::new(Verifier { usual: usual.build()?, given });
        let config = ClientConfig::builder_with_provider(provider);
        let config = config.with_safe_default_protocol_versions()?.dangerous();
        Ok(Self(config.with_custom_certificate_verifier(verifier).with_no_client_auth().into()))
    }
}

/// The usual checks, except that a server may show one of the `given` certificates itself.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    given: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        use CertificateError::{NotValidForNameContext, Other, UnknownIssuer};
        use rustls::Error::InvalidCertificate;
        match self.usual.verify_server_cert(shown, chain, name, ocsp, now) {
            // These errors arise only after the dates have passed their check. `Other` is for a
            // certificate that is marked as a CA's, as those from `openssl req -x509` are.
            Err(InvalidCertificate(Other(_) | UnknownIssuer | NotValidForNameContext { .. }))
                if self.given.contains(shown) => {}
            verdict => return verdict,
        }
        match verify_server_name(&shown.try_into()?, name) {
            // As in curl and Python, the common name counts if the certificate has no alternative
            // names.
            Err(InvalidCertificate(NotValidForNameContext { presented, .. }))
                if presented.is_empty() && has_common_name(shown, &name.to_str()) => {}
            verdict => verdict?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        self.usual.verify_tls12_signature(message, shown, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        self.usual.verify_tls13_signature(message, shown, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

fn has_common_name(certificate: &CertificateDer<'_>, name: &str) -> bool {
    /// The identifier 2.5.4.3 in DER. A string follows: its type, its length in one byte, and its text.
    const COMMON_NAME: &[u8] = b"\x06\x03\x55\x04\x03";
    let mut parsed = RootCertStore::empty();
    parsed.add_parsable_certificates([certificate.clone()]);
    parsed.roots.iter().any(|root| {
        memchr::memmem::find_iter(&root.subject, COMMON_NAME).any(|at| {
            let [_, len @ ..128, text @ ..] = &root.subject[at + COMMON_NAME.len()..] else {
                return false;
            };
            text.get(..(*len).into()).is_some_and(|it| it.eq_ignore_ascii_case(name.as_bytes()))
        })
    })
}

impl<In: Transport> Connector<In> for Tls {
    type Out = Either<In, Encrypted>;

    fn connect(&self, details: &ConnectionDetails<'_>, tcp: Option<In>) -> Io<Option<Self::Out>> {
        let tcp = match tcp {
            Some(tcp) if details.needs_tls() => tcp,
            tcp => return Ok(tcp.map(Either::A)),
        };
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let name = host.try_into().map_err(|_| ureq::Error::Tls("the host has no valid name"))?;
        let socket = TransportAdapter::new(Box::new(tcp) as _, details.current_time.clone());
        let mut stream = StreamOwned::new(ClientConnection::new(self.0.clone(), name)?, socket);
        stream.sock.set_timeout(details.timeout);
        // The handshake ends here, so that its failure comes before any of a body counts as sent.
        stream.conn.complete_io(&mut stream.sock)?;
        let config = details.config;
        let buffers = LazyBuffers::new(config.input_buffer_size(), config.output_buffer_size());
        Ok(Some(Either::B(Encrypted { stream, buffers })))
    }
}

pub struct Encrypted {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    buffers: LazyBuffers,
}

impl std::fmt::Debug for Encrypted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Encrypted")
    }
}

impl Transport for Encrypted {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, len: usize, timeout: NextTimeout) -> Io<()> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..len])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Io<bool> {
        self.stream.sock.set_timeout(timeout);
        let len = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(len);
        Ok(len > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
