//! Each framing, at any chunk size, against a serial read.

#![no_main]

use linefold::Input;
use linefold_fuzz::reference::{self, Sample};

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let (mut rng, text) = linefold_fuzz::settings(input);
    // These would be taken for a byte order mark, or for some format other than text.
    if text.iter().take(265).any(|byte| !matches!(byte, b'\t'..=b'\r' | b' '..=b'~')) {
        return;
    }
    let kind = rng.u8(..5);
    let Sample { text, framing, records, error } = reference::framed(&mut rng, kind, text.into());
    let ((size, threads), is_pipe) = (reference::settings(&mut rng, &text), rng.u8(..4) == 0);
    let input = || {
        let input = if is_pipe {
            Input::reader(std::io::Cursor::new(text.clone()))
        } else {
            Input::bytes(&text)
        };
        input.framing(framing.clone()).chunk_size(size).threads(threads)
    };
    let mut found = Vec::new();
    let result = input().records().map_ordered(
        |record| Ok((record.to_vec(), record.line()?)),
        |record, _| {
            found.push(record);
            Ok(())
        },
    );
    let line = |error: linefold::Error| error.line().unwrap();
    assert_eq!((&found, result.err().map(line)), (&records, error), "{framing:?}");
    assert_eq!(input().count().map_err(line), error.map_or(Ok(found.len() as u64), Err));
}
