//! Resuming from a checkpoint of version 1, which took a last line with no newline as finished.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use common::Result;
use linefold::Input;

use crate::action::Action;
use crate::args::Args;
use crate::checkpoint::{Saved, Tally};
use crate::plan;
use crate::spans::Place;

/// If `saved.done` is at the end of such a line, moves it to the line's start.
pub fn from_version_1(saved: &mut Saved, args: &Args) -> Result {
    let (file, end) = saved.done.into();
    if file + 1 != args.input.files.len() || args.input.shard.is_some() {
        return Ok(());
    }
    let Some((start, text)) = unterminated_line(&args.input.files[file], end, args)? else {
        return Ok(());
    };
    saved.done = Place::new(file, start);
    let line = plan::trim(&text);
    if line.is_empty() {
        return Ok(());
    }
    if saved.tally.failed > 0 && Action::read(line, args).is_err() {
        return forget_last_failure(&mut saved.tally);
    }
    saved.lines.settled.insert(saved.done, saved.done);
    saved.lines.cuts.insert(Place::new(file, end));
    Ok(())
}

/// The start and text of the last line before `end`, unless its newline is before `end` too.
fn unterminated_line(path: &Path, end: u64, args: &Args) -> Result<Option<(u64, Vec<u8>)>> {
    let (mut from, mut step) = (end, 1 << 16);
    while from > 0 {
        (from, step) = (from.saturating_sub(step), step * 16);
        let mut input = Input::file(path).range(from..end);
        if let Some(bytes) = args.input.max_record {
            input = input.max_record(bytes);
        }
        let mut last = None;
        for chunk in input.chunks() {
            if let Some(record) = chunk?.records().last() {
                let is_finished =
                    record.bookmark().offset == end && !record.terminator().is_empty();
                let len = record.len().min((end - record.offset()) as usize);
                last = Some((!is_finished).then(|| (record.offset(), record[..len].to_vec())));
            }
        }
        if let Some(line) = last {
            return Ok(line);
        }
    }
    Ok(None)
}

fn forget_last_failure(tally: &mut Tally) -> Result {
    tally.failed -= 1;
    if let Some((path, len)) = &mut tally.failures
        && let Ok(file) = File::open(path)
        && let Some(entry) = BufReader::new(file.take(*len)).split(b'\n').last()
    {
        *len = len.saturating_sub(entry?.len() as u64 + 1);
    }
    Ok(())
}
