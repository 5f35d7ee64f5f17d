//! bzip2, xz, zstd, zip and tar: a file on one thread and on several, in shards, and from a pipe.

#![no_main]

use std::io::Cursor;

use linefold::Input;

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

/// Longer texts only make the fuzzer slow.
const LONGEST_TEXT: usize = 1 << 20;

/// The text, unless there is an error or too much of it.
fn text_of(input: Input<'_>) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    let keep = |chunk: Vec<u8>, _| {
        text.extend(chunk);
        if text.len() > LONGEST_TEXT { Err("enough".into()) } else { Ok(()) }
    };
    let input = input.max_record(LONGEST_TEXT).entry("*");
    input.map_ordered(|chunk| Ok(chunk.to_vec()), keep).ok().map(|_| text)
}

fn check(input: &[u8]) {
    let (mut rng, file) = linefold_fuzz::settings(input);
    let chunk_size = [300, 4096, 1 << 16, 1 << 19][rng.usize(..4)];
    let whole = || Input::bytes(file).chunk_size(chunk_size).threads(1);
    let text = text_of(whole());
    assert!(text_of(whole().threads(3)) == text);
    // The decoders of pipes use no index and no search, so they are the reference for those that do.
    if !file.starts_with(b"PK") {
        assert!(text_of(Input::reader(Cursor::new(file.to_vec())).threads(1)) == text);
    }
    let shards: Option<Vec<_>> = (0..3).map(|index| text_of(whole().shard(index, 3))).collect();
    let shards = shards.map(|shards| shards.concat()).filter(|all| all.len() <= LONGEST_TEXT);
    assert!(shards == text);
}
