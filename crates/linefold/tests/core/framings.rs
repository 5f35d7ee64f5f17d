//! Each framing against a serial reference, on random text that is dense in what matters to it.

use fastrand::Rng;
use linefold::{Framing, Input};

use crate::harness::{each_source, read};
use crate::reference::{Sample, line_ranges, sample, settings};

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
    fn a_cell_that_spans_plain_lines_is_an_error() {
        every_way(&[b"k,v\n\"a\",1\n\"b\nc\",2\n"], |way| {
            let error = rows(way.input().header(1)).unwrap_err();
            let names_it = error.to_string().contains("Framing::csv");
            assert!(names_it && error.line() == Some(3), "{error} on {way:?}");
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
