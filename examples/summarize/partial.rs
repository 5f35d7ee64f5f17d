//! Partial results. The same rows give the same lines, so a task that Spark repeats changes nothing.
//!
//! A line's key has a part for each `--by`: a letter for its type, and then its value. The parts are
//! separated by the byte 0xFF, which UTF-8 never has. The line's value is a list of entries `N:STATE`,
//! where N is an aggregate's index, or `-` if there are none. A large state continues in further lines
//! with the same key.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD_NO_PAD as BASE64, Engine};
use common::{Result, Step, fields};
use linefold::group::{Aggregate, AnyValue};
use linefold::{Input, bail};

use crate::Summaries;
use crate::state::State;

const KEY_SEPARATOR: u8 = 0xFF;
/// How many hashes of distinct texts one line holds.
const HASHES_PER_LINE: usize = 4096;

pub fn print<S: AsRef<[State]>>(step: Step<'_>, groups: &Summaries<S>) -> Result {
    step.print(|out| {
        let mut line = String::new();
        for (key, states) in groups.iter() {
            let key = Vec::from_iter(key.into_iter().map(encode_key)).join(&KEY_SEPARATOR);
            line.clear();
            for (at, state) in states.as_ref().iter().enumerate() {
                for (piece, entry) in entries(state).into_iter().enumerate() {
                    match piece {
                        0 => write!(line, "{at}:{entry} ")?,
                        _ => out.line(&key, format_args!("{at}:{entry}"))?,
                    }
                }
            }
            out.line(&key, if line.is_empty() { "-" } else { line.trim_end() })?;
        }
        Ok(())
    })
}

pub fn merge<A: Aggregate<State: AsMut<[State]>>>(
    step: &mut Step<'_>,
    input: Input<'_>,
    keys: usize,
    aggregates: &A,
) -> Result<Summaries<A::State>> {
    let add = |groups: &mut Summaries<A::State>, key: &[u8], value: &str| {
        let mut states = aggregates.start();
        for entry in value.split(' ').filter(|&entry| entry != "-") {
            let [at, entry] = fields(entry, ':')?;
            restore(
                states
                    .as_mut()
                    .get_mut(at.parse::<usize>()?)
                    .ok_or("there is no such aggregate")?,
                entry,
            )?;
        }
        let parts = key.split(|&byte| byte == KEY_SEPARATOR).filter(|_| keys > 0);
        let key = parts.map(decode_key).collect::<Result<Vec<_>>>()?;
        if key.len() != keys {
            bail!("expected {keys} keys in the partial result, found {}", key.len());
        }
        groups.add(key, states);
        Ok(())
    };
    step.merge(input, Summaries::new, add, Summaries::merge)
}

fn encode_key(value: AnyValue<'_>) -> Vec<u8> {
    match value {
        AnyValue::Text(text) => format!("s{text}"),
        AnyValue::Number(number) => format!("n{number}"),
        AnyValue::Time(time) => format!("t{time}"),
        AnyValue::Missing => "m".into(),
    }
    .into()
}

fn decode_key(bytes: &[u8]) -> Result<AnyValue<'_>> {
    Ok(match str::from_utf8(bytes)?.split_at_checked(1) {
        Some(("s", text)) => AnyValue::Text(text),
        Some(("n", number)) => AnyValue::Number(number.parse()?),
        Some(("t", time)) => AnyValue::Time(time.parse()?),
        Some(("m", "")) => AnyValue::Missing,
        _ => bail!("the key of the partial result is damaged"),
    })
}

/// Encodes a state as entries. An empty state has none, and only a large set of hashes has several.
fn entries(state: &State) -> Vec<String> {
    match state {
        State::Count(count) => vec![count.to_string()],
        State::Sum(sum) | State::Mean(sum, _) if sum.is_empty() => Vec::new(),
        State::Sum(sum) => vec![sum.exact().to_string()],
        State::Mean(sum, count) => vec![format!("{}/{count}", sum.exact())],
        State::Min(extreme) | State::Max(extreme) => {
            extreme.iter().map(ToString::to_string).collect()
        }
        State::Distinct(hashes) => {
            let mut hashes = Vec::from_iter(hashes.iter().map(|hash| hash.to_le_bytes()));
            hashes.sort_unstable();
            hashes
                .chunks(HASHES_PER_LINE)
                .map(|hashes| BASE64.encode(hashes.as_flattened()))
                .collect()
        }
        State::Quantile(quantile) if quantile.counts.is_empty() => Vec::new(),
        State::Quantile(quantile) => {
            let mut counts = Vec::from_iter(&quantile.counts);
            counts.sort_unstable();
            let counts =
                Vec::from_iter(counts.iter().map(|(bucket, count)| format!("{bucket}={count}")));
            // Adding zero turns -0 into 0, so the text doesn't depend on which of the two was seen
            // first.
            vec![format!("{:e}/{:e}/{}", quantile.min + 0.0, quantile.max + 0.0, counts.join(","))]
        }
    }
}

/// Decodes one of the [`entries`] into a `state` that is still empty.
fn restore(state: &mut State, entry: &str) -> Result {
    match state {
        State::Count(count) => *count = entry.parse()?,
        State::Sum(sum) => *sum = entry.parse()?,
        State::Mean(sum, count) => {
            let [exact, values] = fields(entry, '/')?;
            (*sum, *count) = (exact.parse()?, values.parse()?);
        }
        State::Min(extreme) | State::Max(extreme) => *extreme = Some(entry.parse()?),
        State::Distinct(hashes) => {
            hashes.extend(
                BASE64.decode(entry)?.as_chunks().0.iter().map(|&bytes| u128::from_le_bytes(bytes)),
            );
        }
        State::Quantile(quantile) => {
            let [min, max, counts] = fields(entry, '/')?;
            (quantile.min, quantile.max) = (min.parse()?, max.parse()?);
            for pair in counts.split(',') {
                let [bucket, count] = fields(pair, '=')?;
                quantile.counts.insert(bucket.parse()?, count.parse()?);
            }
        }
    }
    Ok(())
}
