//! Small inputs that have broken other tools, each run every way.

use linefold::{ErrorKind, Framing, Input};

use crate::harness::{every_way, read};

#[track_caller]
fn case(
    files: &[&[u8]],
    set: impl Fn(Input<'_>) -> Input<'_>,
    records: &[&[u8]],
    error: Option<(ErrorKind, u64)>,
) {
    every_way(files, |way| {
        let (found, failed) = read(set(way.input()));
        assert_eq!(found.iter().map(|(text, _)| text).collect::<Vec<_>>(), records, "{way:?}");
        assert_eq!(failed.map(|error| (error.kind(), error.line().unwrap())), error, "{way:?}");
        assert_eq!(
            set(way.input()).count().ok(),
            error.is_none().then_some(records.len() as u64),
            "{way:?}"
        );
    });
}

#[track_caller]
fn framed(text: &[u8], framing: Framing<'static>, records: &[&[u8]]) {
    case(&[text], |input| input.framing(framing.clone()), records, None);
}

#[track_caller]
fn lines(text: &[u8], records: &[&[u8]]) {
    framed(text, Framing::lines(), records);
}

#[test]
fn line_ends() {
    lines(b"a\r\nb\r\nc\r\n", &[b"a", b"b", b"c"]);
    lines(b"a\n1\n\n\n\n\n3\n", &[b"a", b"1", b"", b"", b"", b"", b"3"]);
    lines(b"a\rb\r\r\n\r", &[b"a\rb\r", b"\r"]);
    lines(b"", &[]);
}

#[test]
fn a_record_never_spans_files() {
    case(&[b"a\nb", b"", b"c\n"], |input| input, &[b"a", b"b", b"c"], None);
}

#[test]
fn bytes_are_untouched_but_for_the_first_bom() {
    lines(b"\xef\xbb\xbfa\n\xef\xbb\xbfb\n", &[b"a", b"\xef\xbb\xbfb"]);
    lines(b"\xef\xbb\xbf", &[]);
    lines(b"\xef\xbb", &[b"\xef\xbb"]);
    lines(b"a\n\xff\xe9\nb\n", &[b"a", b"\xff\xe9", b"b"]);
    lines(b"PAR1\nBZh9\n", &[b"PAR1", b"BZh9"]);
}

#[test]
fn records_longer_than_a_chunk() {
    let long = [b'0'; 100];
    let text = [b"a\n", &long[..], b"\r\nb\n"].concat();
    case(&[&text], |input| input.max_record(100), &[b"a", &long, b"b"], None);
    case(&[&text], |input| input.max_record(99), &[b"a"], Some((ErrorKind::RecordTooLong, 2)));
    case(&[&text], |input| input.max_record(9), &[b"a"], Some((ErrorKind::RecordTooLong, 2)));
}

#[test]
fn terminators() {
    framed(b"xyxyzw", Framing::terminator("xyz"), &[b"xy", b"w"]);
    framed(b"a\n\n\nb\n\n\n\nc", Framing::terminator("\n\n"), &[b"a", b"\nb", b"", b"c"]);
}

#[test]
fn csv_quotes() {
    let csv = || Framing::csv(b',');
    framed(b"k,v\n\"c\nd\ne\n\",3\n\"h\",4\n", csv(), &[b"k,v", b"\"c\nd\ne\n\",3", b"\"h\",4"]);
    framed(b"k,v\ndisk,5\" wide\nfan,2\n", csv(), &[b"k,v", b"disk,5\" wide", b"fan,2"]);
    framed(b"\xef\xbb\xbf\"a\nb\"\r\r\nc\rd", csv(), &[b"\"a\nb\"", b"c", b"d"]);
    case(
        &[b"k,v\n\"a,1\nb,2\n"],
        |input| input.framing(csv()),
        &[b"k,v"],
        Some((ErrorKind::Framing, 2)),
    );
}

#[test]
fn each_files_csv_separator_is_its_own() {
    let files: [&[u8]; 5] = [
        b"Sales, March\n\nk;v\n1,5;\"a\nb\"\n",
        b"\xef\xbb\xbf\"k\"\t\"v\n\"",
        b"k,v\na;\"b,c\n\"d\ne\",f\n",
        b"\"a\nb\"\nc\n",
        b"",
    ];
    let records: [&[u8]; 9] = [
        b"Sales, March",
        b"k;v",
        b"1,5;\"a\nb\"",
        b"\"k\"\t\"v\n\"",
        b"k,v",
        b"a;\"b,c",
        b"\"d\ne\",f",
        b"\"a\nb\"",
        b"c",
    ];
    case(&files, |input| input.framing(Framing::any_csv()), &records, None);
    let after_title = linefold::Bookmark { file: 0, offset: 18 };
    case(
        &files,
        |input| input.framing(Framing::any_csv()).resume(after_title),
        &records[2..],
        None,
    );
}

#[test]
fn fastq() {
    let records: [&[u8]; 2] = [b"@r1\nAC\n+\n@I", b"@r2\nGT\n+\n+@"];
    framed(b"@r1\nAC\n+\n@I\n@r2\nGT\n+\n+@\n", Framing::fixed_lines(4), &records);
    framed(b"@r1\nAC\n+\n@I\n@r2\nGT\n+\n+@\n\r\n", Framing::fixed_lines(4), &records);
    let cut_short = b"@r1\nAC\n+\n@I\n@r2\nGT\n+\n";
    case(
        &[cut_short],
        |input| input.framing(Framing::fixed_lines(4)),
        &records[..1],
        Some((ErrorKind::Framing, 5)),
    );
}

#[test]
fn stack_traces() {
    let entries = Framing::starts_at(|line| line.first().is_some_and(u8::is_ascii_digit));
    framed(b"2026 E\n\tat a\n\tat b\n2026 I\n", entries, &[b"2026 E\n\tat a\n\tat b", b"2026 I"]);
}

#[test]
fn every_chunk_sees_its_own_files_header() {
    let files: [&[u8]; 4] = [b"k,0\n1,2\n", b"\xef\xbb\xbfk,1\n1,2\n3,4", b"k,2\n", b"k,3\n1,2\n"];
    case(&files, |input| input.header(1), &[b"1,2", b"1,2", b"3,4", b"1,2"], None);
    every_way(&files, |way| {
        let tops = way.input().header_while(|line| line.starts_with(b"k")).map_reduce(
            |chunk| {
                assert_eq!(chunk.header(), format!("k,{}\n", chunk.file_index()).as_bytes());
                Ok(usize::from(chunk.is_first()))
            },
            |a, b| a + b,
        );
        assert_eq!(tops.unwrap(), 4, "{way:?}");
    });
}

#[test]
fn an_unterminated_record_can_be_held_back() {
    case(&[b"a\nb"], |input| input.hold_back_unterminated(true), &[b"a"], None);
    case(
        &[b"a\n\"b\n"],
        |input| input.framing(Framing::csv(b',')).hold_back_unterminated(true),
        &[b"a"],
        None,
    );
}

#[test]
fn a_float_sum_depends_on_the_chunk_size_alone() {
    let mut bits = std::collections::HashMap::new();
    every_way(&[b"1e16\n1\n-1e16\n1\n1e16\n1\n1\n-1e16"], |way| {
        let sum =
            way.input().records().map_reduce(|line| Ok(line.text()?.parse::<f64>()?), |a, b| a + b);
        let sum = sum.unwrap().unwrap().to_bits();
        assert_eq!(*bits.entry(way.chunk_size).or_insert(sum), sum, "{way:?}");
    });
    assert!(bits.values().any(|sum| *sum != bits[&1]), "the input should be sensitive to order");
}
