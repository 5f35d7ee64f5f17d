//! Text that is converted to UTF-8.

use linefold::{Error, ErrorKind, Input};

use crate::harness::each_source;

const WAYS: &[(usize, usize)] = &[(1, 2), (5, 1), (1 << 18, 2)];

fn text_of(input: Input<'_>) -> Result<String, Error> {
    input.map_reduce(|chunk| Ok(chunk.text()?.to_owned()), |a, b| a + &b)
}

fn utf16le(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn malformed_utf16_is_an_error_with_its_line() {
    let (high, low, half) = (&b"\x3d\xd8"[..], &b"\x00\xde"[..], &b"x"[..]);
    for (before, line) in [("\u{feff}a", 1), ("\u{feff}😀\nb\nc", 3)] {
        for (fault, after) in [(high, "d\ne\n"), (low, "\n"), (high, ""), (half, "")] {
            let file = [&utf16le(before), fault, &utf16le(after)].concat();
            each_source(&[&file], WAYS, |way| {
                let error = way.input().count().unwrap_err();
                assert_eq!(error.line(), Some(line), "{error} on {way:?}");
                assert!(error.to_string().contains("not valid UTF-16LE"), "{error}");
            });
        }
    }
}

#[test]
fn a_label_applies_to_files_with_no_bom() {
    let files: [(&str, &[u8], &str); 5] = [
        ("latin1", b"caf\xe9\n\x805\n", "café\n€5\n"),
        ("Shift_JIS", b"\x93\x8c\x8b\x9e\n\x95\x5c", "東京\n表"),
        ("utf-16le", &utf16le("a\n😀\n"), "a\n😀\n"),
        ("latin1", "\u{feff}café\n".as_bytes(), "café\n"),
        ("latin1", &utf16le("\u{feff}café\n"), "café\n"),
    ];
    for (label, file, text) in files {
        each_source(&[file], WAYS, |way| {
            assert_eq!(text_of(way.input().encoding(label)).unwrap(), text, "{way:?}");
        });
        let input = || Input::bytes(file).encoding(label);
        let shards = (0..3).map(|index| text_of(input().shard(index, 3)).unwrap());
        assert_eq!(shards.collect::<String>(), text);
        let parts = input().plan(2).unwrap().into_iter();
        assert_eq!(
            parts.map(|part| text_of(input().range(part)).unwrap()).collect::<String>(),
            text
        );
    }
}

#[test]
fn nothing_is_replaced_or_guessed() {
    let error = Input::bytes(b"a\n\x93\n").encoding("shift_jis").count().unwrap_err();
    assert_eq!(format!("{error:#}"), "line 2: the text is not valid Shift_JIS");
    let error = Input::bytes("a\n").encoding("auto").count().unwrap_err();
    assert!(error.kind() == ErrorKind::Settings && error.to_string().contains("\"auto\""));
}

#[test]
fn shards_in_different_encodings_do_not_merge() {
    let partial = |index, label| {
        let ledger = Input::bytes("a\nb\n").encoding(label).shard(index, 2).ledger("job", "");
        ledger.unwrap().writer(Vec::new()).unwrap().finish().unwrap()
    };
    let merges = |second| {
        let both = [partial(0, "latin1"), partial(1, second)].concat();
        let merged =
            Input::bytes(&both).fold_partials("job", || (), |(), _, _| Ok(()), |(), ()| ());
        merged.and_then(|((), ledger)| ledger.check()).is_ok()
    };
    assert!(merges("cp1252") && !merges("koi8-r"));
}
