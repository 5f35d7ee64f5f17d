//! Turning text in another character encoding into UTF-8.

use std::io;

use super::decode::Reader;

/// The character encoding that text with no BOM is said to have.
#[cfg(feature = "utf16")]
pub(crate) type Encoding = &'static encoding_rs::Encoding;

/// No encoding can be named in this build.
#[cfg(not(feature = "utf16"))]
#[derive(Clone, Copy)]
pub(crate) enum Encoding {}

#[cfg(not(feature = "utf16"))]
impl Encoding {
    pub(crate) fn name(self) -> &'static str {
        match self {}
    }
}

/// The cause of the I/O error for text that is invalid in its encoding. Unlike a failed read, it
/// belongs to one line, which the error can name.
#[derive(Debug, thiserror::Error)]
#[error("the text is not valid {0}")]
pub(crate) struct Malformed(&'static str);

impl Malformed {
    pub(crate) fn is_cause_of(error: &crate::Error) -> bool {
        error.downcast_ref().and_then(io::Error::get_ref).is_some_and(|cause| cause.is::<Self>())
    }
}

/// Converts `text` to UTF-8. A byte order mark overrules `encoding`, and is dropped. If `encoding` is
/// `None`, the text must start with such a mark.
#[cfg(feature = "utf16")]
pub(super) fn to_utf8(text: Reader<'_>, encoding: Option<Encoding>) -> io::Result<Reader<'_>> {
    let decoder = encoding.unwrap_or(encoding_rs::UTF_16LE).new_decoder();
    let transcoder = strict::Transcoder { decoder, has_failed: false, has_ended: false };
    let utf8 = super::codec::decoder::DecodingReader::new(text, transcoder);
    // A decoder needs room for a whole character, which a very short read would not give it. Longer
    // reads bypass this buffer.
    Ok(Box::new(io::BufReader::with_capacity(16, utf8)))
}

#[cfg(not(feature = "utf16"))]
pub(super) fn to_utf8(_: Reader<'_>, _: Option<Encoding>) -> io::Result<Reader<'_>> {
    Err(super::format::needs_feature("UTF-16 text", "utf16"))
}

#[cfg(feature = "utf16")]
mod strict {
    use std::io::{self, ErrorKind};

    use encoding_rs::DecoderResult;

    use super::Malformed;
    use crate::source::codec::decoder::{Decoder, Step};

    /// Gives all the text before a malformed sequence, and then an error.
    pub(super) struct Transcoder {
        pub(super) decoder: encoding_rs::Decoder,
        pub(super) has_failed: bool,
        /// The decoder must not be called again once it has finished.
        pub(super) has_ended: bool,
    }

    impl Decoder for Transcoder {
        fn decode(&mut self, input: &[u8], is_last: bool, out: &mut [u8]) -> io::Result<Step> {
            let mut step = Step::default();
            if !self.has_failed && !self.has_ended {
                let result;
                (result, step.read, step.wrote) =
                    self.decoder.decode_to_utf8_without_replacement(input, out, is_last);
                self.has_failed = matches!(result, DecoderResult::Malformed(..));
                self.has_ended = is_last && result == DecoderResult::InputEmpty;
            }
            if self.has_failed && step.wrote == 0 {
                let cause = Malformed(self.decoder.encoding().name());
                return Err(io::Error::new(ErrorKind::InvalidData, cause));
            }
            Ok(step)
        }
    }
}
