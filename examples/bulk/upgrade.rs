//! Resuming from a checkpoint of version 1.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;

use common::Result;
use linefold::Input;
use serde::de::IgnoredAny;

use crate::action::Action;
use crate::args::Args;
use crate::checkpoint::{Saved, Tally};
use crate::places::Place;
use crate::plan;

pub fn from_version_1(saved: &mut Saved, args: &Args) -> Result {
    cut_last_line(saved, args)?;
    // Its requests had no tags, so the server can't show that the unanswered ones are over.
    if args.actions || args.id_field.is_some() {
        saved.lines.late = saved.lines.in_doubt.clone();
        saved.before_late = saved.done;
    }
    Ok(())
}

/// Version 1 took a last line with no newline as finished. This makes what is added after it a new line.
fn cut_last_line(saved: &mut Saved, args: &Args) -> Result {
    let last_sent = saved.lines.last_sent().filter(|&place| place >= saved.done);
    let (file, offset) = last_sent.unwrap_or(saved.done).into();
    if file + 1 != args.input.files.len() || args.input.shard.is_some() {
        return Ok(());
    }
    if last_sent.is_none() {
        return reopen_last_line(saved, args);
    }
    let end = end_without_newline(&args.input.files[file], offset, args)?;
    saved.lines.cuts.extend(end.map(|end| Place::new(file, end)));
    Ok(())
}

/// Where the JSON value at `start` ends, unless it is all of a line that has a newline.
///
/// A load that stopped kept the starts of its lines past `done`, but not their ends.
fn end_without_newline(path: &Path, start: u64, args: &Args) -> Result<Option<u64>> {
    // A range that starts just after a BOM would skip the first line, so it starts at 0 instead.
    let from = if start > plan::BOM.len() as u64 { start } else { 0 };
    for chunk in lines_in(path, from..start + 1, args).chunks() {
        let chunk = chunk?;
        let Some(record) = chunk.records().find(|record| record.offset() == start) else {
            continue;
        };
        let text = record.strip_prefix(plan::BOM).unwrap_or(&record);
        let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
        let is_whole = matches!(values.next(), Some(Ok(_)));
        let rest = &text[values.byte_offset()..];
        let is_finished = rest.trim_ascii().is_empty() && !record.terminator().is_empty();
        return Ok((is_whole && !is_finished).then(|| start + (record.len() - rest.len()) as u64));
    }
    Ok(None)
}

fn lines_in(path: &Path, starts: Range<u64>, args: &Args) -> Input<'static> {
    let input = Input::file(path).range(starts);
    match args.input.max_record {
        Some(bytes) => input.max_record(bytes),
        None => input,
    }
}

/// If `saved.done` is at the end of a line with no newline, moves it to the line's start.
fn reopen_last_line(saved: &mut Saved, args: &Args) -> Result {
    let (file, end) = saved.done.into();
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
        let mut last = None;
        for chunk in lines_in(path, from..end, args).chunks() {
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
