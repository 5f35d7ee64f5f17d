//! A serial reference for each framing, and random text to try it on. The fuzzer uses it too.

use fastrand::Rng;
use linefold::Framing;

pub struct Sample {
    pub text: Vec<u8>,
    pub framing: Framing<'static>,
    /// Each one's text and line.
    pub records: Vec<(Vec<u8>, u64)>,
    /// The line of the error that follows the records.
    pub error: Option<u64>,
}

/// Records as ranges of the text, and the offset of a bad last one.
type Reference = (Vec<(usize, usize)>, Option<usize>);

pub fn line_ranges(text: &[u8]) -> Vec<(usize, usize)> {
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
    if let Some(bad) =
        records.iter().position(|&(start, end)| swallows(&text[start..end], separator))
    {
        return (records[..bad].to_vec(), Some(records[bad].0));
    }
    (records, (last < text.len()).then_some(last))
}

/// Whether text follows the closing quote of a cell of `row` that spans lines.
fn swallows(row: &[u8], separator: u8) -> bool {
    let (mut inside, mut may_open, mut spans_lines) = (false, true, false);
    row.iter().any(|&byte| {
        let toggles = byte == b'"' && (inside || may_open);
        let is_text_after = !inside && !toggles && spans_lines && byte != separator;
        inside ^= toggles;
        may_open = toggles || byte == separator;
        spans_lines = (inside || toggles) && (spans_lines || b"\r\n".contains(&byte));
        is_text_after
    })
}

/// What ends the lines of CSV: CR if that alone ends the first two rows, blank ones included.
fn csv_newline(text: &[u8], separator: u8) -> u8 {
    let (mut inside, mut may_open, mut returns) = (false, true, 0);
    for (at, &byte) in text.iter().enumerate() {
        let toggles = byte == b'"' && (inside || may_open);
        inside ^= toggles;
        may_open = toggles || byte == separator || b"\r\n".contains(&byte);
        if !inside && b"\r\n".contains(&byte) {
            if text[at..].iter().take(5).find(|&&byte| byte != b'\r') == Some(&b'\n') {
                return b'\n';
            }
            returns += 1;
        }
        if returns == 2 {
            break;
        }
    }
    if returns > 0 { b'\r' } else { b'\n' }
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
    let text = (0..len).map(|_| *rng.choice(alphabet).unwrap()).collect();
    framed(rng, kind, text)
}

/// Reads `text` serially, with a framing of one of five kinds.
pub fn framed(rng: &mut Rng, kind: u8, mut text: Vec<u8>) -> Sample {
    let mut newline = b'\n';
    let (framing, (ranges, error)) = match kind {
        0 => (Framing::lines(), (line_ranges(&text), None)),
        1 => {
            let terminator = *rng.choice(&["a", "aa", "ab", "aba", "aab", "b\n"]).unwrap();
            (Framing::terminator(terminator), by_terminator(&text, terminator.as_bytes()))
        }
        2 => {
            let separator = *rng.choice(b",;").unwrap();
            newline = csv_newline(&text, separator);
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
    let newlines: Vec<usize> = (0..text.len()).filter(|&at| text[at] == newline).collect();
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
