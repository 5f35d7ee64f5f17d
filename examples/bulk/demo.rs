//! `--demo`, which shows each request instead of sending it.

use std::io::{self, Write};

use crate::http::Response;

const LINES_SHOWN: usize = 4;

/// Prints the top of a request that has a body, and answers as a server that accepts everything would.
pub fn show(url: &str, body: Option<&[u8]>) -> Response {
    let Some(body) = body else {
        let body = br#"{"indices":[{"name":"demo"}]}"#.into();
        return Response { status: 200, retry_after: None, body };
    };
    let lines: Vec<_> = linefold::lines(body).map(String::from_utf8_lossy).collect();
    let (top, documents) = (lines[..lines.len().min(LINES_SHOWN)].join("\n"), lines.len() / 2);
    // An error can be ignored here: printing the totals will meet it again, and end the program.
    let _ = writeln!(
        io::stdout(),
        "POST {url}\n{top}\n... {documents} documents in {} bytes, not sent\n",
        body.len()
    );
    let items = vec![r#"{"index":{"status":201}}"#; documents].join(",");
    let body = format!(r#"{{"errors":false,"items":[{items}]}}"#).into_bytes();
    Response { status: 200, retry_after: None, body }
}
