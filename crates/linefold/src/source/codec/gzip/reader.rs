//! gzip from a pipe, or any other stream that can only be read in order.

use std::io::{self, Read};
use std::mem;
use std::ops::Range;

use super::decoder::{Decoder, WINDOW};
use super::fault::Fault;
use super::member::Checksum;

const INPUT_LEN: usize = 128 << 10;
const TEXT_LEN: usize = 256 << 10;

/// The text of every member of a gzip stream. It reads input only when it has no text to give.
pub(crate) struct Reader<R> {
    source: R,
    input: Vec<u8>,
    undecoded: Range<usize>,
    decoder: Decoder,
    text: Vec<u8>,
    unread: Range<usize>,
    /// Covers the current member's text so far.
    sum: Checksum,
    fault: Option<Fault>,
}

impl<R: Read> Reader<R> {
    pub(crate) fn new(source: R) -> Self {
        Self::with_capacity(source, INPUT_LEN, TEXT_LEN)
    }

    /// `text_len` is at least a window.
    pub(super) fn with_capacity(source: R, input_len: usize, text_len: usize) -> Self {
        Self {
            source,
            input: vec![0; input_len],
            undecoded: 0..0,
            decoder: Decoder::new(),
            text: vec![0; WINDOW + text_len],
            unread: 0..0,
            sum: Checksum::default(),
            fault: None,
        }
    }

    /// Decodes what input there is, and returns whether that achieved anything.
    fn step(&mut self) -> Result<bool, Fault> {
        let mut at = self.unread.end;
        if at == self.text.len() {
            self.decoder.keep_only_window(&mut self.text);
            self.text.copy_within(at - WINDOW.., 0);
            at = WINDOW;
        }
        let step = self.decoder.step(&self.input[self.undecoded.clone()], &mut self.text, at)?;
        self.undecoded.start += step.read;
        self.unread = at..at + step.wrote;
        self.sum.add(&self.text[self.unread.clone()]);
        if let Some(trailer) = step.trailer {
            trailer.check(mem::take(&mut self.sum))?;
        }
        Ok(!step.is_starved())
    }
}

impl<R: Read> Read for Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() && !buffer.is_empty() {
            if let Some(fault) = self.fault {
                return Err(fault.into());
            }
            match self.step() {
                Ok(true) => {}
                Ok(false) => {
                    self.undecoded = 0..self.source.read(&mut self.input)?;
                    if self.undecoded.is_empty() {
                        self.decoder.finish()?;
                        break;
                    }
                }
                Err(fault) => self.fault = Some(fault),
            }
        }
        let len = (&self.text[self.unread.clone()]).read(buffer)?;
        self.unread.start += len;
        Ok(len)
    }
}
