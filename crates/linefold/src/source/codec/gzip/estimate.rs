//! Estimates the length of a file's text without inflating all of it, so that shards can divide it
//! evenly.
//!
//! The last trailer states a length, but only that of the last member, and only modulo 4 GiB. So the
//! compression ratio is measured in a few short samples, which shows whether the stated length is
//! that of the whole text.

use std::io;

use memchr::memmem;

use super::bgzf;
use super::decoder::{AccessPoint, GzipDecoder, WINDOW};
use super::input::{array_at, bytes_at};
use super::markers::PLACEHOLDERS;
use super::member::MEMBER_MAGIC;
use super::search::{self, BLOCK_SEARCH_LEN, SearchLimits};
use crate::source::read_at::Stored;

/// A sample ends at whichever of these it reaches first.
const SAMPLE_INPUT: usize = 32 << 10;
const SAMPLE_TEXT: usize = 1 << 20;
const SAMPLES: u64 = 12;

/// The highest compression ratio that DEFLATE allows, which is 258 bytes of text from two bits.
const MAX_RATIO: u64 = 1032;

/// Returns the length that the last trailer gives, if the samples bear it out, or else their
/// estimate.
///
/// The result depends on the file's bytes and nothing else, since the parts of one plan may be worked
/// out on different machines.
pub(super) fn estimate_len(stored: &Stored) -> io::Result<u64> {
    let Some(trailer) = array_at(stored, stored.len.saturating_sub(4))? else { return Ok(0) };
    let stated = u64::from(u32::from_le_bytes(trailer));
    let is_bgzf = bgzf::is_bgzf(stored)?;
    let mut text = Vec::new();
    let mut ratios = Vec::new();
    let mut estimate = 0;
    for from in (0..SAMPLES).map(|sample| stored.len / SAMPLES * sample) {
        let in_bgzf = if is_bgzf && stored.len > SAMPLE_INPUT as u64 {
            bgzf_sample(stored, from)?
        } else {
            None
        };
        let sample = match in_bgzf {
            Some(sample) => Some(sample),
            None => inflate_sample(stored, from, &mut text)?,
        };
        let Some((wrote, read)) = sample else { continue };
        if read == stored.len {
            return Ok(wrote);
        }
        ratios.push(wrote as f64 / read as f64);
        estimate = (ratios.iter().sum::<f64>() / ratios.len() as f64 * stored.len as f64) as u64;
        // Most files are one member of one kind of text, and their start is enough to show it.
        if from == 0 && !is_bgzf && stated.abs_diff(estimate) <= estimate / 5 {
            return Ok(stated);
        }
    }
    // Add the multiple of 4 GiB that brings the stated length nearest to the estimate.
    let wraps = (estimate + (1 << 31)).saturating_sub(stated) >> 32;
    let unwrapped = stated + (wraps << 32);
    // No member is longer than the whole text, so a stated length above the estimate is believed if
    // it is possible at all. One far below it is probably that of the last of several members.
    let plausible = estimate - estimate / 4..=stored.len.saturating_mul(MAX_RATIO);
    Ok(if stated > 0 && plausible.contains(&unwrapped) { unwrapped } else { estimate })
}

/// Inflates a short sample from the first access point at or after position `from`. Returns the
/// lengths of its text and of its input. `text` is a buffer that the samples share.
fn inflate_sample(
    stored: &Stored,
    from: u64,
    text: &mut Vec<u8>,
) -> io::Result<Option<(u64, u64)>> {
    let limits = SearchLimits { member: 1, block: BLOCK_SEARCH_LEN / 2 };
    let mut point = Some(AccessPoint::Member(0));
    if from > 0 {
        point = search::find(stored, from, limits)?;
    }
    let Some(point) = point else { return Ok(None) };
    let input = bytes_at(stored, point.byte(), SAMPLE_INPUT)?;
    if text.is_empty() {
        *text = vec![0; WINDOW + SAMPLE_TEXT];
    }
    let mut decoder = GzipDecoder::new();
    decoder.start(point, &PLACEHOLDERS[0], text);
    let (mut read, mut at) = (0, WINDOW);
    // Inflaters differ in how far they read ahead of their output. So the input is given in short
    // pieces, each sure to fit in the buffer, and only pieces that were wholly decoded count. The
    // result is then the same with either inflater.
    'sample: for input in input.chunks(SAMPLE_TEXT / MAX_RATIO as usize / 2) {
        if at > SAMPLE_TEXT / 2 {
            break;
        }
        let (mut input, mut end, len) = (input, at, input.len());
        loop {
            match decoder.step_or_discard(input, text, end) {
                Some(step) if step.needs_input() => break,
                Some(step) => (input, end) = (&input[step.read..], end + step.wrote),
                None => break 'sample,
            }
        }
        (read, at) = (read + len, end);
    }
    Ok((read > 0).then_some(((at - WINDOW) as u64, read as u64)))
}

/// Like [`inflate_sample`], but for BGZF, where a member's header and trailer give both lengths.
fn bgzf_sample(stored: &Stored, from: u64) -> io::Result<Option<(u64, u64)>> {
    let bytes = bytes_at(stored, from, bgzf::MAX_BLOCK)?;
    for at in memmem::find_iter(&bytes, &MEMBER_MAGIC) {
        if let Some(len) = bgzf::member_len(&bytes[at..])
            && let Some(text_len) = array_at(stored, from + (at + len - 4) as u64)?
            && let text_len = u32::from_le_bytes(text_len)
            && (1..=bgzf::MAX_BLOCK as u32).contains(&text_len)
        {
            return Ok(Some((text_len.into(), len as u64)));
        }
    }
    Ok(None)
}
