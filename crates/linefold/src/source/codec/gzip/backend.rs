//! Raw DEFLATE, from the sirocco crate or else from flate2. Both are given the same interface here,
//! so that the rest of the reader names neither.

pub(super) use chosen::{Deflater, Inflater};

/// How far back in the text a match can reach.
pub(super) const WINDOW: usize = 32 << 10;

/// What one call of [`Inflater::inflate`] did.
#[derive(Clone, Copy, Default)]
pub(crate) struct Inflated {
    pub(super) read: usize,
    pub(super) wrote: usize,
    /// The stream's final block has ended.
    pub(super) done: bool,
}

/// The input is not DEFLATE data, or refers to text from before its start.
pub(crate) struct InvalidDeflate;

#[cfg(feature = "sirocco")]
mod chosen {
    use sirocco::deflate::{Encoder, Flush, Level};
    use sirocco::{Format, inflate};

    use super::{Inflated, InvalidDeflate, WINDOW};

    /// Inflates into the caller's buffer, which also holds the text that matches copy from.
    pub(crate) struct Inflater {
        decoder: Box<inflate::Decoder>,
        /// How many bytes of earlier text the decoder expects to find in the buffer, just before
        /// where it writes next.
        held: usize,
        /// Where the text ended in the last call's buffer.
        end: usize,
    }

    impl Inflater {
        /// Whether [`fork`](Self::fork) ever succeeds.
        pub(crate) const CAN_FORK: bool = true;

        pub(crate) fn new() -> Self {
            let decoder = Box::new(inflate::Decoder::new(Format::Deflate));
            Self { decoder, held: 0, end: 0 }
        }

        pub(crate) fn reset(&mut self) {
            self.decoder.reset();
            self.held = 0;
        }

        /// A copy that carries on from the same state.
        pub(crate) fn fork(&self) -> Option<Self> {
            Some(Self { decoder: self.decoder.clone(), ..*self })
        }

        /// Makes the decoder forget all but the last 32 KiB of its text, so that the next call can be
        /// given a new buffer that starts with only those.
        ///
        /// `out` must be the last call's buffer. Its contents are the same afterwards.
        pub(crate) fn keep_only_window(&mut self, out: &mut [u8]) {
            if self.held <= WINDOW {
                return;
            }
            // sirocco's `make_room` works only on the last call's buffer, and only if that was full.
            // So the decoder first gets a call with no input and no free space. `make_room` then
            // moves the window to the front, over text that the caller still needs, which is saved
            // and put back.
            let full = &mut out[self.end - self.held..self.end];
            let _ = self.decoder.decompress(&[], full, false);
            let front: [u8; WINDOW] = *full.first_chunk().expect("it holds over a window");
            self.held -= self.decoder.make_room(full);
            full[..WINDOW].copy_from_slice(&front);
        }

        /// Inflates to `out[at..]`, where `out[..at]` ends with the text so far.
        ///
        /// All the text before a fault is returned before the fault is.
        pub(crate) fn inflate(
            &mut self,
            mut input: &[u8],
            out: &mut [u8],
            at: usize,
        ) -> Result<Inflated, InvalidDeflate> {
            // When sirocco meets a fault, the text that the same call wrote is lost. So the decoder
            // is copied first, and a failed call is repeated from the copy with less input, and then
            // with less room, until it stops short of the fault.
            let before = (self.decoder.total_in() > 0).then(|| (*self.decoder).clone());
            let (mut room, mut is_last_try) = (out.len() - at, false);
            loop {
                if let Ok(inflated) = self.inflate_or_discard(input, &mut out[..at + room], at) {
                    return Some(inflated)
                        .filter(|_| !is_last_try || inflated.wrote > 0)
                        .ok_or(InvalidDeflate);
                }
                match &before {
                    Some(before) => (*self.decoder).clone_from(before),
                    None => self.decoder.reset(),
                }
                match (input.len(), room) {
                    (2.., _) => input = &input[..input.len() / 2],
                    (_, 2..) => room /= 2,
                    // The decoder may hold text that the last buffer had no room for.
                    (1, _) => (input, is_last_try) = (&[], true),
                    _ => return Err(InvalidDeflate),
                }
            }
        }

        /// Like [`inflate`](Self::inflate), but quick to fail: text before a fault may be lost.
        pub(crate) fn inflate_or_discard(
            &mut self,
            input: &[u8],
            out: &mut [u8],
            at: usize,
        ) -> Result<Inflated, InvalidDeflate> {
            let progress = self.decoder.decompress(input, &mut out[at - self.held..], false);
            let progress = progress.map_err(|_| InvalidDeflate)?;
            let (read, wrote) = (progress.consumed, progress.output.len());
            self.held = if progress.done { 0 } else { self.held + wrote };
            self.end = at + wrote;
            Ok(Inflated { read, wrote, done: progress.done })
        }
    }

    pub(crate) struct Deflater(Encoder);

    impl Deflater {
        pub(crate) fn new(level: u8) -> Self {
            Self(Encoder::new(Format::Deflate, Level::new(level)))
        }

        /// Writes `text` as a whole stream, and returns its length if it fits.
        pub(crate) fn deflate(&mut self, text: &[u8], out: &mut [u8]) -> Option<usize> {
            self.0.reset();
            let progress = self.0.compress(text, out, Flush::Finish);
            progress.done.then_some(progress.output.len())
        }
    }
}

#[cfg(not(feature = "sirocco"))]
mod chosen {
    use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};

    use super::{Inflated, InvalidDeflate};

    pub(crate) struct Inflater {
        decoder: Decompress,
        /// Set once a fault has been met. If that call also did some work, the next one reports the
        /// fault.
        failed: bool,
    }

    impl Inflater {
        pub(crate) const CAN_FORK: bool = false;

        pub(crate) fn new() -> Self {
            Self { decoder: Decompress::new(false), failed: false }
        }

        pub(crate) fn reset(&mut self) {
            self.decoder.reset(false);
            self.failed = false;
        }

        pub(crate) fn fork(&self) -> Option<Self> {
            None
        }

        /// There is nothing to do, since flate2 keeps its own copy of the window.
        pub(crate) fn keep_only_window(&mut self, _: &mut [u8]) {}

        pub(crate) fn inflate(
            &mut self,
            input: &[u8],
            out: &mut [u8],
            at: usize,
        ) -> Result<Inflated, InvalidDeflate> {
            if self.failed {
                return Err(InvalidDeflate);
            }
            let before = (self.decoder.total_in(), self.decoder.total_out());
            let status = self.decoder.decompress(input, &mut out[at..], FlushDecompress::None);
            let read = (self.decoder.total_in() - before.0) as usize;
            let wrote = (self.decoder.total_out() - before.1) as usize;
            self.failed = status.is_err();
            if self.failed && read + wrote == 0 {
                return Err(InvalidDeflate);
            }
            Ok(Inflated { read, wrote, done: matches!(status, Ok(Status::StreamEnd)) })
        }

        pub(crate) fn inflate_or_discard(
            &mut self,
            input: &[u8],
            out: &mut [u8],
            at: usize,
        ) -> Result<Inflated, InvalidDeflate> {
            self.inflate(input, out, at).ok().filter(|_| !self.failed).ok_or(InvalidDeflate)
        }
    }

    pub(crate) struct Deflater(Compress);

    impl Deflater {
        pub(crate) fn new(level: u8) -> Self {
            Self(Compress::new(Compression::new(level.into()), false))
        }

        pub(crate) fn deflate(&mut self, text: &[u8], out: &mut [u8]) -> Option<usize> {
            self.0.reset();
            let status = self.0.compress(text, out, FlushCompress::Finish);
            matches!(status, Ok(Status::StreamEnd)).then(|| self.0.total_out() as usize)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text before the end or the fault, inflated at most `room` bytes at a time.
    fn text_of(mut input: &[u8], room: usize) -> Vec<u8> {
        let (mut inflater, mut text) = (Inflater::new(), Vec::new());
        loop {
            let at = text.len();
            text.resize(at + room, 0);
            let step = inflater.inflate(input, &mut text, at).unwrap_or_default();
            text.truncate(at + step.wrote);
            input = &input[step.read..];
            if step.done || step.read + step.wrote == 0 {
                return text;
            }
        }
    }

    #[test]
    fn the_text_before_a_fault_does_not_depend_on_where_buffers_end() {
        let text: String = (0..200).map(|n| format!("{}\n", n * n % 97)).collect();
        let mut intact = [0; 900];
        let len = Deflater::new(6).deflate(text.as_bytes(), &mut intact).unwrap();
        for bit in 0..200 {
            let mut stream = intact[..len].to_vec();
            stream[bit / 8] ^= 1 << (bit % 8);
            let expected = text_of(&stream, 4096);
            for room in [1, 7] {
                assert_eq!(text_of(&stream, room), expected, "bit {bit}, room {room}");
            }
        }
    }
}
