//! What can be set on an input before it runs.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::split::HeaderRule;
use crate::table::SharedPresence;
use crate::{Bookmark, Framing, Input, Progress, Table};

const MOST_THREADS: usize = 1024;
const LARGEST_CHUNK: usize = 1 << 30;

/// Settings.
impl<'a> Input<'a> {
    /// Decodes each file from the character encoding called `label`, such as `windows-1252`,
    /// `shift_jis` or `utf-16le`. Closures see UTF-8, and offsets count its bytes.
    ///
    /// The labels are those of the [Encoding Standard](https://encoding.spec.whatwg.org/#names-and-labels),
    /// in which `latin1` means `windows-1252`. A file that starts with a BOM is read as its BOM says.
    /// Nothing else is detected, and nothing is replaced: bytes that the encoding doesn't allow are an
    /// error with their line. A label that is unknown is an error when the run starts.
    ///
    /// ```
    /// let input = linefold::Input::bytes(b"Z\xfcrich\n").encoding("latin1");
    /// let city = input.records().find_first(|line| Ok(Some(line.text()?.to_owned())))?;
    /// assert_eq!(city.as_deref(), Some("Zürich"));
    /// # Ok::<(), linefold::Error>(())
    /// ```
    #[cfg(feature = "encoding")]
    pub fn encoding(mut self, label: &str) -> Self {
        self.rules.encoding = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        if self.rules.encoding.is_none() {
            let examples = "such as windows-1252, shift_jis or utf-16le";
            self.bad_setting =
                Some(format!("{label:?} is not the name of an encoding, {examples}"));
        }
        self
    }

    /// What counts as a record. The default is a line.
    pub fn framing(mut self, framing: Framing<'a>) -> Self {
        self.rules.framing = framing;
        self
    }

    /// Takes the first `records` of each file as its header.
    ///
    /// They are in no chunk, but every chunk of the file has them as its
    /// [`header`](crate::Chunk::header).
    pub fn header(mut self, records: usize) -> Self {
        self.rules.header = Some(HeaderRule::Records(records));
        self
    }

    /// Takes each file's records as its [header](Self::header) until `is_header` refuses one.
    ///
    /// ```
    /// let vcf = "##format=4.2\n#CHROM\tPOS\n1\t10177\n#1\t10352\n";
    /// let input = linefold::Input::bytes(vcf).header_while(|line| line.starts_with(b"#"));
    /// assert_eq!(input.count()?, 2);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn header_while(mut self, is_header: impl Fn(&[u8]) -> bool + Send + Sync + 'a) -> Self {
        self.rules.header = Some(HeaderRule::While(Arc::new(is_header)));
        self
    }

    /// Reads each file as `table`, whose rows [`Chunk::for_each_batch`](crate::Chunk::for_each_batch) gives.
    ///
    /// The table finds each file's header, unless it or the input is [told](Self::header). The
    /// framing must be lines, or else [CSV](Framing::csv), which also sets the separator.
    pub fn table(mut self, mut table: Table) -> Self {
        table.presence = SharedPresence::default();
        self.rules.table = Some(Arc::new(table));
        self
    }

    /// How many threads map chunks, the caller's included; at most 1024.
    ///
    /// The default, or 0, is [`available_parallelism`](std::thread::available_parallelism), which
    /// follows a container's CPU quota. An input of one chunk starts none.
    ///
    /// More threads than cores help when reads or closures block. On Linux those beyond the cores start
    /// within milliseconds of a core's going idle, and not at all if none does.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads.min(MOST_THREADS);
        self
    }

    /// About how many bytes are in a chunk, kept between 1 and 1 GiB.
    ///
    /// The default, 512 KiB, stays in a core's own cache from the read to the end of the closure. Raise
    /// it when each result is costly.
    pub fn chunk_size(mut self, bytes: usize) -> Self {
        self.rules.chunk_size = bytes.clamp(1, LARGEST_CHUNK);
        self
    }

    /// The longest record to accept, in bytes without its terminator. The default is 256 MiB.
    ///
    /// It is also the budget that all threads share for records much longer than a chunk, so a file
    /// with no line ends can't use up the machine's memory.
    pub fn max_record(mut self, bytes: usize) -> Self {
        self.rules.max_record = bytes;
        self
    }

    /// Reads only shard `index` of `count`, counted from 0.
    ///
    /// The shards of the same inputs hold every record exactly once, with no coordination, and are
    /// balanced by stored bytes. Each sees its files' headers, and its errors name the true line. A
    /// pipe can't be sharded.
    ///
    /// A shard reads only its own part of a plain, BGZF, indexed gzip or xz file, and of zstd frames
    /// that state their lengths. It reads from the file's start in other compressed files, and for CSV,
    /// fixed lines, a self-overlapping terminator or pairs; such a file stays whole if it about fits a
    /// shard. The entries of a zip or plain tar archive are shared out as files are. A compressed tar
    /// archive, a single zstd frame and text that must be converted to UTF-8 always stay whole.
    ///
    /// ```
    /// let shard = |index| linefold::Input::bytes("a\nb\nc\nd\ne\n").shard(index, 2).count();
    /// assert_eq!((shard(0)?, shard(1)?), (3, 2));
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn shard(mut self, index: usize, count: usize) -> Self {
        self.selection.shard = Some((index, count));
        self
    }

    /// Lets a [shard](Self::shard) of a plain CSV file guess where its rows start, instead of reading from
    /// the file's top. This has no effect without a [`ledger`](Self::ledger), which checks the guess.
    ///
    /// A guess is only likely to be wrong inside a quoted field of more than 128 KiB. Then the shard or
    /// [`Ledger::check`](crate::Ledger::check) fails, and says which shard to run again without this.
    ///
    /// ```
    /// use linefold::{Framing, Input};
    ///
    /// let (csv, mut partials) = ("1,\"two\nlines\"\n".repeat(50_000), Vec::new());
    /// for index in 0..2 {
    ///     let input = Input::bytes(&csv).framing(Framing::csv(b',')).shard(index, 2);
    ///     let mut input = input.guess_shard_starts(true);
    ///     let mut partial = input.ledger("rows", "")?.writer(&mut partials)?;
    ///     partial.line("", input.count()?)?;
    ///     partial.finish()?;
    /// }
    /// let add = |rows: &mut u64, _: &[u8], more: &str| Ok(*rows += more.parse::<u64>()?);
    /// let (rows, ledger) = Input::bytes(&partials).fold_partials("rows", || 0, add, |a, b| a + b)?;
    /// ledger.check()?;
    /// assert_eq!(rows, 50_000);
    /// # Ok::<(), linefold::BoxError>(())
    /// ```
    pub fn guess_shard_starts(mut self, may_guess: bool) -> Self {
        self.rules.may_guess = may_guess;
        self
    }

    /// Reads only the records that start in `offsets` of the one input's text.
    ///
    /// Adjacent ranges hold every record exactly once, wherever they meet. See [`plan`](Self::plan).
    pub fn range(mut self, offsets: Range<u64>) -> Self {
        self.selection.range = Some(offsets);
        self
    }

    /// Skips everything before a bookmark from an earlier ordered run over the same inputs.
    ///
    /// Headers and line numbers are as in a whole run. A bookmark that is past its file's end, or that
    /// is seen to be inside a record, is an error. Whether it is still the same file is yours to check.
    ///
    /// ```
    /// use linefold::Input;
    ///
    /// let mut output = Vec::new();
    /// let mut copy = |log, bookmark| {
    ///     let input = Input::bytes(log).resume(bookmark).hold_back_unterminated(true);
    ///     input.write_ordered(&mut output, |chunk, out| Ok(out.extend_from_slice(chunk)))
    /// };
    /// let bookmark = copy("one\ntw", Default::default())?;
    /// copy("one\ntwo\nthree\n", bookmark)?;
    /// assert_eq!(output, b"one\ntwo\nthree\n");
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn resume(mut self, bookmark: Bookmark) -> Self {
        self.selection.resume = bookmark;
        self
    }

    /// Leaves out a last record that may not be complete yet, for a file that is still being written.
    ///
    /// With [`Framing::starts_at`] that is always the last record.
    pub fn hold_back_unterminated(mut self, hold_back: bool) -> Self {
        self.rules.hold_back = hold_back;
        self
    }

    /// Ends the run with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled) once `flag` is set, from
    /// any thread or a signal handler. Chunks that are being mapped finish first.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicBool, Ordering};
    ///
    /// let enough = AtomicBool::new(false);
    /// let result = linefold::Input::reader(std::io::repeat(b'\n'))
    ///     .cancel_on(&enough)
    ///     .for_each(|_| Ok(enough.store(true, Ordering::Relaxed)));
    /// assert_eq!(result.unwrap_err().kind(), linefold::ErrorKind::Cancelled);
    /// ```
    pub fn cancel_on(mut self, flag: &'a AtomicBool) -> Self {
        self.cancel = Some(flag);
        self
    }

    /// Calls `callback` after each chunk, from one worker at a time. Keep it quick.
    ///
    /// ```
    /// let mut last = None;
    /// linefold::Input::bytes("a\nb\n").on_progress(|at| last = Some((at.done, at.total))).count()?;
    /// assert_eq!(last, Some((4, Some(4))));
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn on_progress(mut self, callback: impl FnMut(Progress) + Send + 'a) -> Self {
        self.on_progress = Some(Box::new(callback));
        self
    }
}
