//! Each framing against a serial reference, on random text that is dense in what matters to it.

use fastrand::Rng;
use linefold::{Framing, Input};

use crate::harness::{Found, each_source, read};

pub struct Sample {
    pub text: Vec<u8>,
    pub framing: Framing<'static>,
    pub records: Vec<Found>,
    /// The line of the error that follows the records.
    pub error: Option<u64>,
}

/// Records as ranges of the text, and the offset of a bad last one.
type Reference = (Vec<(usize, usize)>, Option<usize>);

fn line_ranges(text: &[u8]) -> Vec<(usize, usize)> {
    let mut next = 0;
    let ranges = text.split_inclusive(|&byte| byte == b'\n').map(|line| {
        let content = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
        next += line.len();
        (next - line.len(), next - line.len() + content.len())
    });
    ranges.collect()
}

fn joined(lines: &[(usize, usize)]) -> (usize, usize) {
    (lines[0].0, lines[lines.len() - 1].1)
}

fn by_terminator(text: &[u8], terminator: &[u8]) -> Reference {
    let (mut records, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let end = (start..text.len())
            .find(|&at| text[at..].starts_with(terminator))
            .unwrap_or(text.len());
        records.push((start, end));
        start = end + terminator.len();
    }
    (records, None)
}

fn by_count(text: &[u8], count: usize) -> Reference {
    let lines = line_ranges(text);
    let rest = lines.chunks_exact(count).remainder();
    let error = rest.iter().any(|(start, end)| start < end).then(|| rest[0].0);
    (lines.chunks_exact(count).map(joined).collect(), error)
}

/// Takes the rows' extents from the `csv` crate. A row added after an unclosed quote is swallowed.
fn by_csv(text: &[u8], separator: u8) -> Reference {
    let padded = [b"\n", text, b"\nend"].concat();
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(&padded[..]);
    let (mut row, mut records, mut start) = (csv::ByteRecord::new(), Vec::new(), 0);
    while reader.read_byte_record(&mut row).unwrap() {
        let next = reader.position().byte() as usize;
        start += padded[start..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        records.push((start - 1, next - 2));
        start = next;
    }
    let (last, _) = records.pop().unwrap();
    (records, (last < text.len()).then_some(last))
}

pub fn sample(rng: &mut Rng) -> Sample {
    let len = if rng.u8(..8) == 0 { rng.usize(..9000) } else { rng.usize(..60) };
    let kind = rng.u8(..5);
    let alphabets: &[&[u8]] = match kind {
        1 => &[b"aab", b"ab\nccc"],
        2 => &[b"\"\",;\r\na", b"\",\n\raaaaaaaaa", b",\n\raaa"],
        _ => &[b"\n\n\ra>", b"\n\raaaaaaaaaaaa>"],
    };
    let alphabet = *rng.choice(alphabets).unwrap();
    let mut text: Vec<u8> = (0..len).map(|_| *rng.choice(alphabet).unwrap()).collect();
    let (framing, (ranges, error)) = match kind {
        0 => (Framing::lines(), (line_ranges(&text), None)),
        1 => {
            let terminator = *rng.choice(&["a", "aa", "ab", "aba", "aab", "b\n"]).unwrap();
            (Framing::terminator(terminator), by_terminator(&text, terminator.as_bytes()))
        }
        2 => {
            let separator = *rng.choice(b",;").unwrap();
            (Framing::csv(separator), by_csv(&text, separator))
        }
        3 => {
            let count = rng.usize(1..5);
            (Framing::fixed_lines(count), by_count(&text, count))
        }
        _ => {
            let is_start = |line: &[u8]| line.ends_with(b">");
            let lines = line_ranges(&text);
            let records =
                lines.chunk_by(|_, &(start, end)| !is_start(&text[start..end])).map(joined);
            (Framing::starts_at(is_start), (records.collect(), None))
        }
    };
    let newlines: Vec<usize> = (0..text.len()).filter(|&at| text[at] == b'\n').collect();
    let line_at = |at: usize| newlines.partition_point(|&newline| newline < at) as u64 + 1;
    let records =
        ranges.iter().map(|&(start, end)| (text[start..end].to_vec(), line_at(start))).collect();
    if rng.u8(..4) == 0 {
        text.splice(0..0, *b"\xef\xbb\xbf");
    }
    Sample { text, framing, records, error: error.map(line_at) }
}

/// A chunk size and a thread count that suit a text of this length.
pub fn settings(rng: &mut Rng, text: &[u8]) -> (usize, usize) {
    (rng.usize(1 + text.len() / 100..=2 + text.len() / 2), *rng.choice(&[1, 1, 2, 4]).unwrap())
}

#[test]
fn every_framing_agrees_with_a_serial_read() {
    let mut rng = Rng::with_seed(10);
    for _ in 0..1000 {
        let Sample { text, framing, records, error } = sample(&mut rng);
        each_source(&[&text], &[settings(&mut rng, &text)], |way| {
            let input = || way.input().framing(framing.clone());
            let (found, failed) = read(input());
            assert_eq!(
                (&found, failed.map(|error| error.line().unwrap())),
                (&records, error),
                "{framing:?} on {way:?}"
            );
            let counted = input().count().map_err(|error| error.line().unwrap());
            assert_eq!(
                counted,
                error.map_or(Ok(records.len() as u64), Err),
                "{framing:?} on {way:?}"
            );
        });
    }
}

#[test]
fn find_records_gives_those_that_hold_a_find() {
    let mut rng = Rng::with_seed(11);
    for _ in 0..500 {
        let Sample { text, framing, .. } = sample(&mut rng);
        for chunk in Input::bytes(&text).framing(framing.clone()).chunks().flatten() {
            let has_one = |record: &linefold::Record<'_>| {
                record.contains(&b'a') || record.terminator().contains(&b'a')
            };
            let expected: Vec<_> =
                chunk.records().filter(has_one).map(|record| record.offset()).collect();
            let found =
                chunk.find_records(|rest| memchr::memchr(b'a', rest)).map(|record| record.offset());
            assert_eq!(
                found.collect::<Vec<_>>(),
                expected,
                "{framing:?} on {}",
                text.escape_ascii()
            );
        }
    }
}

#[test]
fn split_agrees_with_a_serial_split() {
    let mut rng = Rng::with_seed(12);
    for _ in 0..500 {
        let text = sample(&mut rng).text;
        let size = rng.usize(..40);
        let chunks: Vec<&[u8]> = linefold::split(&text, size).collect();
        assert_eq!(chunks.concat(), text);
        assert!(
            chunks.iter().rev().skip(1).all(|chunk| chunk.len() >= size && chunk.ends_with(b"\n"))
        );
        let lines: Vec<&[u8]> = chunks.into_iter().flat_map(linefold::lines).collect();
        assert_eq!(
            lines,
            line_ranges(&text)
                .into_iter()
                .map(|(start, end)| &text[start..end])
                .collect::<Vec<_>>()
        );
    }
}

#[test]
fn impossible_framings_are_refused() {
    for framing in [Framing::terminator(""), Framing::csv(b'"'), Framing::fixed_lines(0)] {
        assert_eq!(
            Input::bytes("a").framing(framing).count().unwrap_err().kind(),
            linefold::ErrorKind::Settings
        );
    }
}

#[cfg(feature = "csv")]
mod csv_reader {
    use linefold::{Error, Framing, Input};

    use crate::harness::every_way;

    fn rows(input: Input<'_>) -> Result<Vec<Vec<(String, String)>>, Error> {
        let named_cells = |chunk: &linefold::Chunk<'_>| {
            let mut reader = chunk.csv_reader();
            let names = reader.headers()?.clone();
            let cells = |row: csv::StringRecord| {
                names.iter().map(String::from).zip(row.iter().map(String::from)).collect()
            };
            Ok(reader.records().map(|row| row.map(cells)).collect::<Result<Vec<_>, _>>()?)
        };
        input.map_reduce(named_cells, |a, b| [a, b].concat())
    }

    #[test]
    fn yields_every_row_with_the_files_header() {
        every_way(&["title\nk;v\n\"a\nb\";1\n\u{feff}c;2".as_bytes()], |way| {
            let rows = rows(way.input().framing(Framing::csv(b';')).header(2)).unwrap();
            assert_eq!(
                format!("{rows:?}"),
                r#"[[("k", "a\nb"), ("v", "1")], [("k", "\u{feff}c"), ("v", "2")]]"#,
                "{way:?}"
            );
        });
    }

    #[test]
    fn its_errors_name_the_files_line() {
        every_way(&[b"k,v\r\n\"a\nb\",1\r\n\r\nc\r\nd,2\r\n"], |way| {
            let error =
                rows(way.input().framing(Framing::csv(b',')).header(1).named("f")).unwrap_err();
            assert_eq!(
                format!("{error:#}"),
                "f:5: the row has 1 fields, but the header has 2",
                "{way:?}"
            );
        });
    }

    #[test]
    #[ignore = "needs the public test files"]
    fn the_csv_spectrum_reads_as_it_does_serially() {
        let public = std::env::var("LINEFOLD_PUBLIC").unwrap();
        let folders = ["csvs", "crlf-checkout"]
            .map(|folder| std::fs::read_dir(format!("{public}/csv/{folder}")).unwrap());
        let paths: Vec<_> =
            folders.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
        assert_eq!(paths.len(), 15);
        for path in paths {
            let expected: Vec<Vec<String>> =
                csv::Reader::from_path(&path).unwrap().deserialize().map(Result::unwrap).collect();
            every_way(&[&std::fs::read(&path).unwrap()], |way| {
                let rows = rows(way.input().framing(Framing::csv(b',')).header(1)).unwrap();
                let cells: Vec<Vec<String>> = rows
                    .into_iter()
                    .map(|row| row.into_iter().map(|cell| cell.1).collect())
                    .collect();
                assert_eq!(cells, expected, "{way:?}");
            });
        }
    }
}
