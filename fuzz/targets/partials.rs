//! Partial results: a merge passes its check when it has just the lines that were written.

#![no_main]

use linefold::{Error, Input, Ledger};

type Pairs = Vec<(Vec<u8>, String)>;

fn write<'p>(
    ledger: Ledger,
    pairs: impl Iterator<Item = &'p (Vec<u8>, String)>,
    out: &mut Vec<u8>,
) {
    let mut writer = ledger.writer(out).unwrap();
    pairs.for_each(|(key, value)| writer.line(key, value).unwrap());
    writer.finish().unwrap();
}

fn merge(text: &[u8], chunk_size: usize) -> Result<(Pairs, Ledger), Error> {
    let add = |pairs: &mut Pairs, key: &[u8], value: &str| {
        pairs.push((key.into(), value.into()));
        Ok(())
    };
    let input = Input::bytes(text).chunk_size(chunk_size).threads(1);
    let (mut pairs, ledger) = input.fold_partials("job", Vec::new, add, |a, b| [a, b].concat())?;
    pairs.sort();
    Ok((pairs, ledger))
}

fn sorted_lines(text: &[u8]) -> Vec<&[u8]> {
    let mut lines: Vec<_> = linefold::lines(text).filter(|line| !line.is_empty()).collect();
    lines.sort();
    lines
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let (mut rng, rest) = linefold_fuzz::settings(input);
    let (edits, keys) = rest.split_at(rest.len().min(3 * rng.usize(..3)));
    let keys = keys.split(|&byte| byte == b',');
    let mut pairs: Pairs = keys.map(|key| (key.into(), key.escape_ascii().to_string())).collect();
    let (count, mut written) = (rng.usize(1..5), Vec::new());
    for index in 0..count {
        let ledger = Input::bytes("text").shard(index, count).ledger("job", "").unwrap();
        write(ledger, pairs.iter().skip(index).step_by(count), &mut written);
    }
    if rng.bool() {
        let (pairs, ledger) = merge(&std::mem::take(&mut written), 64).unwrap();
        write(ledger, pairs.iter(), &mut written);
    }
    let mut lines: Vec<Vec<u8>> = linefold::lines(&written).map(Vec::from).collect();
    rng.shuffle(&mut lines);
    for &[row, column, byte] in edits.as_chunks().0 {
        let row = usize::from(row) % lines.len();
        let column = usize::from(column) % (lines[row].len() + 1);
        match rng.u8(..5) {
            0 => lines.push(lines[row].clone()),
            1 => lines[row].clear(),
            2 => lines[row].truncate(column),
            3 => lines[row].insert(column, byte),
            _ => lines[row].iter_mut().skip(column).take(1).for_each(|old| *old = byte),
        }
    }
    let text = [b"\n", &lines.join(&b'\n')[..], b"\n"].concat();
    let merged = merge(&text, rng.usize(16..500));
    let checked = merged.and_then(|(pairs, ledger)| ledger.check().map(|()| pairs));
    pairs.sort();
    let expected = (sorted_lines(&text) == sorted_lines(&written)).then_some(pairs);
    assert_eq!(checked.ok(), expected, "{}", text.escape_ascii());
}
