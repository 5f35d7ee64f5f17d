//! A web server's access log, in the combined format.

use fastrand::Rng;

use super::{Rows, push_number, push_two_digits, time_of_row};

const METHODS: [&str; 8] = ["GET", "GET", "GET", "GET", "GET", "POST", "POST", "HEAD"];
const PROTOCOLS: [&str; 4] = [" HTTP/1.1", " HTTP/1.1", " HTTP/2.0", " HTTP/1.0"];
const FOLDERS: [&str; 5] =
    ["/products/", "/api/v2/orders/", "/static/images/photo-", "/blog/2026/02/post-", "/search?q="];
const STATUSES: [u16; 12] = [200, 200, 200, 200, 200, 200, 200, 301, 304, 304, 404, 500];
const REFERRERS: [&str; 4] =
    ["-", "-", "https://www.example.com/", "https://search.example.org/?q=big+text+files"];
const AGENTS: [&str; 5] = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) \
     Chrome/131.0.0.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like \
     Gecko) Version/18.1 Mobile/15E148 Safari/604.1",
    "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0",
    "Mozilla/5.0 (compatible; ExampleBot/2.1; +https://www.example.org/bot.html)",
    "curl/8.11.0",
];
/// Requests as scanners and lost clients send them, and as Apache or nginx logs them.
const ODD_REQUESTS: [&str; 5] = [
    "-",
    "",
    r"\x16\x03\x01\x02\x00\x01",
    "GET /annual report.pdf HTTP/1.1",
    r"GET /search?q=\x22caf\xC3\xA9\x22 HTTP/1.1",
];

/// `count` lines of about 200 bytes, from `clients` different addresses. One request in 500 is unusual.
pub fn requests(count: u64, clients: u32) -> Rows {
    Rows::new(count, "requests", move |rng, row, out| {
        let pick = |rng: &mut Rng, choices: &[&'static str]| {
            choices[rng.u32(..choices.len() as u32) as usize].as_bytes()
        };
        push_address(out, rng.u32(..clients));
        out.extend_from_slice(if rng.u32(..20) == 0 { b" - alice" } else { b" - -" });
        for (before, part) in [" [", "/Feb/2026:", ":", ":"].into_iter().zip(time_of_row(row)) {
            out.extend_from_slice(before.as_bytes());
            push_two_digits(out, part);
        }
        out.extend_from_slice(b" +0000] \"");
        if rng.u32(..500) == 0 {
            out.extend_from_slice(pick(rng, &ODD_REQUESTS));
        } else {
            for part in [pick(rng, &METHODS), b" ", pick(rng, &FOLDERS)] {
                out.extend_from_slice(part);
            }
            push_number(out, rng.u32(..2000));
            out.extend_from_slice(pick(rng, &PROTOCOLS));
        }
        let status = STATUSES[rng.u32(..12) as usize];
        out.extend_from_slice(b"\" ");
        push_number(out, status);
        out.push(b' ');
        match status {
            304 => out.push(b'-'),
            _ => push_number(out, rng.u32(..1 << 20) >> rng.u32(..12)),
        }
        for part in [b" \"", pick(rng, &REFERRERS), b"\" \"", pick(rng, &AGENTS), b"\"\n"] {
            out.extend_from_slice(part);
        }
    })
}

/// One client in eight has an IPv6 address.
fn push_address(out: &mut Vec<u8>, client: u32) {
    let bits = client.wrapping_mul(0x9E37_79B1);
    if client % 8 == 7 {
        return out.extend(format!("2001:db8:{:x}::{:x}", bits >> 16, bits & 0xFFFF).bytes());
    }
    for (index, byte) in bits.to_be_bytes().into_iter().enumerate() {
        out.extend((index > 0).then_some(b'.'));
        push_number(out, byte);
    }
}
