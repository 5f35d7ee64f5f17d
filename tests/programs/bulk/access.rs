//! URLs, credentials and TLS.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::mock::{Mock, refuse};
use super::{bulk, command, input, numbered, totals};
use crate::support::{Folder, Ran};

#[test]
fn credentials_reach_the_server_and_nothing_else() {
    let basic = "Basic YW5uOnMzY3JAdA==";
    let cases: [(_, &[_], _); 4] = [
        ("", &[("BULK_USER", "ann"), ("BULK_PASSWORD", "s3cr@t")], basic),
        ("ann:s3cr%40t@", &[], basic),
        ("", &[("BULK_API_KEY", "ann:s3cr@t")], "ApiKey YW5uOnMzY3JAdA=="),
        ("", &[("BULK_API_KEY", "s3cr@t\n")], "ApiKey s3cr@t"),
    ];
    for (login, variables, header) in cases {
        let mock =
            Mock::new(|it, _| refuse(401, &format!("s3cr@t {}", it.headers["authorization"])));
        let (folder, url) = (input(numbered(1)), mock.url.replace("//", &format!("//{login}")));
        let mut command = command(&folder, &url, "--checkpoint at --failures bad in");
        let error = Ran::from(command.envs(variables.iter().copied()).output().unwrap()).error();
        assert_eq!(mock.requests()[0].headers["authorization"], header);
        let [at, bad] =
            ["at", "bad"].map(|name| std::fs::read_to_string(folder.path(name)).unwrap());
        for text in [error, at, bad] {
            assert!(!text.contains("s3cr") && !text.contains("YW5u"), "{text}");
        }
    }
}

#[test]
fn a_bad_url_is_refused_without_being_quoted() {
    let (mock, folder) = (Mock::plain(), input(""));
    let host = mock.url.strip_prefix("http://").unwrap();
    for url in [
        "ann:s3cret@HOST",
        "http://ann:s3cret/x@HOST",
        "http://HOST?key=s3cret",
        "http://HOSTs3cret",
    ] {
        let message = bulk(&folder, &url.replace("HOST", host), "in").usage();
        assert!(message.starts_with("bulk: --url") && !message.contains("s3cret"), "{message}");
    }
}

#[test]
fn neither_a_redirect_nor_a_proxy_variable_is_followed() {
    let (elsewhere, folder) = (Mock::plain(), input(numbered(1)));
    for status in [301, 307] {
        let location = format!("{}/docs/_bulk", elsewhere.url);
        let mock = Mock::new(move |_, _| Some((status, location.clone())));
        let ran = command(&folder, &mock.url, "in").env("ALL_PROXY", &elsewhere.url).output();
        assert!(Ran::from(ran.unwrap()).error().contains("redirects, which is not followed"));
    }
    assert_eq!(elsewhere.requests().len(), 0);
}

#[test]
fn names_stay_names_in_the_url() {
    let mock = Mock::plain();
    bulk(&input(numbered(1)), &format!("{}/es/", mock.url), "--index <a/{b}>? --pipeline c&d in")
        .ok();
    let filter = "filter_path=errors,items.*.status,items.*.error,items.*.failure_store,items.*._index,items.*._id,items.*._seq_no";
    let expected = format!("/es/%3Ca%2F%7Bb%7D%3E%3F/_bulk?{filter}&pipeline=c%26d");
    assert_eq!(mock.requests()[0].target, expected);
}

fn make_certificate(folder: &Folder, args: &str) {
    let args = format!("req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 {args}");
    let mut openssl = std::process::Command::new("openssl");
    Ran::from(openssl.args(args.split_whitespace()).current_dir(&folder.0).output().unwrap()).ok();
}

/// The URL of a server that shows the folder's `cert`.
fn serve_tls(folder: &Folder) -> String {
    let chain = vec![CertificateDer::from_pem_file(folder.path("cert")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(folder.path("key")).unwrap();
    #[expect(deprecated, reason = "it is the provider that the program uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider);
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(chain, key).unwrap());
    let wrap = move |stream| {
        rustls::StreamOwned::new(
            rustls::ServerConnection::new(Arc::clone(&config)).unwrap(),
            stream,
        )
    };
    let mock = Mock::wrapping(wrap, |request, index| index.apply(request));
    mock.url.replace("http", "https")
}

#[test]
#[ignore = "needs openssl, to make certificates"]
fn tls_trusts_only_the_roots_that_it_is_given() {
    let folder = input(numbered(3));
    make_certificate(&folder, "-subj /CN=root -keyout root-key -out root");
    let signed = "-subj /CN=server -keyout key -out cert -CA root -CAkey root-key \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    make_certificate(&folder, signed);
    let url = serve_tls(&folder);
    // Nothing was sent, so nothing is in doubt for the second run.
    let args = "--server-ids --checkpoint at in";
    assert!(bulk(&folder, &url, args).error().contains("UnknownIssuer (--ca-cert adds a root"));
    assert!(bulk(&folder, &url, "--ca-cert key in").error().contains("no PEM certificate"));
    assert_eq!(totals(&bulk(&folder, &url, &format!("--ca-cert root {args}"))), (3, 0));
    assert_eq!(totals(&bulk(&folder, &url, "--ca-cert cert in")), (3, 0));
}

#[test]
#[ignore = "needs openssl, to make certificates"]
fn a_self_signed_certificate_is_trusted_for_its_own_name() {
    // Large enough to take many TLS records.
    let folder = input(numbered(3000));
    for (names, is_right) in [
        ("/CN=server -addext subjectAltName=IP:127.0.0.1", true),
        ("/O=us/CN=127.0.0.1", true),
        ("/O=127.0.0.1/CN=127.0.0.10", false),
        ("/CN=127.0.0.1 -addext subjectAltName=DNS:other.invalid", false),
    ] {
        make_certificate(&folder, &format!("-keyout other-key -out other -subj {names}"));
        make_certificate(&folder, &format!("-keyout key -out cert -subj {names}"));
        let url = serve_tls(&folder);
        let ran = bulk(&folder, &url, "--ca-cert cert in");
        if is_right {
            assert_eq!(totals(&ran), (3000, 0));
        } else {
            let error = ran.error();
            assert!(
                error.contains("not valid for name") && !error.contains("--ca-cert"),
                "{error}"
            );
        }
        for args in ["in", "--ca-cert other in"] {
            assert!(bulk(&folder, &url, args).error().contains("invalid peer certificate"));
        }
    }
}

#[test]
#[ignore = "needs openssl, to make certificates"]
fn an_expired_certificate_is_refused_even_if_it_is_given() {
    let folder = input(numbered(1));
    make_certificate(&folder, "-keyout key -out valid -subj /CN=127.0.0.1");
    let mut openssl = std::process::Command::new("openssl");
    openssl.args("x509 -in valid -signkey key -days 0 -out cert".split(' '));
    Ran::from(openssl.current_dir(&folder.0).output().unwrap()).ok();
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert!(bulk(&folder, &serve_tls(&folder), "--ca-cert cert in").error().contains("expired"));
}
