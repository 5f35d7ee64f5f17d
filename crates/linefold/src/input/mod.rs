//! The builder from which every run starts.

mod by_batch;
mod by_chunk;
mod by_record;
mod by_row;
mod identity;
mod plan;
mod prepare;
mod settings;

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use by_batch::ByBatch;
pub use by_record::ByRecord;
pub use by_row::ByRow;

use crate::run::OnProgress;
use crate::source::{Origin, STDIN, Source};
use crate::split::{Rules, Selection};
use crate::{Framing, ReadAt};

/// Text to process: where it comes from, how it divides into records, and how to run over it.
///
/// Start with a source such as [`file`](Self::file), add settings, and finish with an operation such
/// as [`map_reduce`](Self::map_reduce), or with [`records`](Self::records) for one record at a time.
/// Nothing is opened before the operation.
///
/// ```
/// use linefold::Input;
///
/// # let dir = tempfile::tempdir()?;
/// # let path = dir.path().join("app.log");
/// std::fs::write(&path, "E disk full\nI started\nE timeout\n")?;
/// let errors = Input::file(&path).threads(4).map_reduce(
///     |chunk| Ok(chunk.lines().filter(|line| line.starts_with(b"E")).count()),
///     |a, b| a + b,
/// )?;
/// assert_eq!(errors, 2);
/// # Ok::<(), linefold::BoxError>(())
/// ```
///
/// The [guarantees](crate#guarantees-and-limits) hold for every operation.
#[must_use = "an input does nothing until an operation runs on it"]
pub struct Input<'a> {
    sources: Vec<Source<'a>>,
    /// The sources given to [`paired_with`](Self::paired_with), one for each of `sources`.
    mates: Option<Vec<Source<'a>>>,
    rules: Rules<'a>,
    selection: Selection,
    /// 0 stands for the number of cores, which is filled in when the run starts.
    threads: usize,
    cancel: Option<&'a AtomicBool>,
    on_progress: Option<OnProgress<'a>>,
    /// Why a setting was refused. The builder's methods return no `Result`, so the run reports this.
    bad_setting: Option<String>,
}

/// Sources.
impl<'a> Input<'a> {
    fn new(sources: Vec<Source<'a>>) -> Self {
        let rules = Rules {
            encoding: None,
            entries: Vec::new(),
            framing: Framing::lines(),
            header: None,
            table: None,
            chunk_size: 512 << 10,
            max_record: 256 << 20,
            hold_back: false,
            seams: None,
            may_guess: false,
        };
        Self {
            sources,
            mates: None,
            rules,
            selection: Selection::default(),
            threads: 0,
            cancel: None,
            on_progress: None,
            bad_setting: None,
        }
    }

    fn unnamed(origin: Origin<'a>) -> Self {
        Self::new(vec![Source::new(origin, None)])
    }

    /// A file, plain or compressed. A FIFO or a device is read as a pipe.
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self::files([path])
    }

    /// Many files, in this order, in any mix of formats.
    ///
    /// Small files are read side by side, and a large one by all threads. At most 16 are open at once.
    ///
    /// ```
    /// # let dir = tempfile::tempdir()?;
    /// let paths = [dir.path().join("a.log"), dir.path().join("b.log")];
    /// std::fs::write(&paths[0], "one\ntwo")?;
    /// std::fs::write(&paths[1], "three\n")?;
    /// assert_eq!(linefold::Input::files(&paths).count()?, 3);
    /// # Ok::<(), linefold::BoxError>(())
    /// ```
    pub fn files(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let source = |path: Arc<Path>| Source::new(Origin::Path(Arc::clone(&path)), Some(path));
        Self::new(paths.into_iter().map(|path| source(path.as_ref().into())).collect())
    }

    /// Bytes or a string in memory. Chunks of plain text are views of it, not copies.
    ///
    /// ```
    /// assert_eq!(linefold::Input::bytes("a\nb\n").count()?, 2);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn bytes(bytes: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self::unnamed(Origin::Slice(bytes.as_ref()))
    }

    /// Any reader, such as a socket or a child's output. It needs no buffering.
    ///
    /// One thread reads while the others map. The reader must be `'static` so that a failed run can
    /// return while a read is still blocked.
    ///
    /// ```
    /// let reader = std::io::Cursor::new("a\nb\n");
    /// assert_eq!(linefold::Input::reader(reader).count()?, 2);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn reader(reader: impl Read + Send + 'static) -> Self {
        Self::unnamed(Origin::Reader(Box::new(reader)))
    }

    /// Standard input, named `<stdin>` in errors.
    pub fn stdin() -> Self {
        Self::unnamed(Origin::Stdin).named(STDIN)
    }

    /// A source of your own that every worker reads at its own offset. See [`ReadAt`].
    pub fn read_at(source: impl ReadAt + 'a) -> Self {
        Self::unnamed(Origin::ReadAt(Arc::new(source)))
    }

    /// A source of your own whose every read takes milliseconds, as one over a network does.
    ///
    /// Up to 40 more threads fetch it in parts of 6 MiB, ahead of the workers and in any format. All such
    /// sources of a run share about 150 MiB, and later ones are fetched while earlier ones are read. A
    /// shard fetches little but its own part. The source must be `'static` so that a failed or cancelled
    /// run can return while a read is still blocked.
    ///
    /// The `linefold-remote` crate has such sources for S3, Google Cloud Storage and HTTP.
    ///
    /// ```
    /// # let dir = tempfile::tempdir()?;
    /// # let path_on_a_network_drive = dir.path().join("app.log");
    /// # std::fs::write(&path_on_a_network_drive, "a\nb\n")?;
    /// let file = std::fs::File::open(path_on_a_network_drive)?;
    /// assert_eq!(linefold::Input::read_ahead(file).count()?, 2);
    /// # Ok::<(), linefold::BoxError>(())
    /// ```
    pub fn read_ahead(source: impl ReadAt + 'static) -> Self {
        Self::unnamed(Origin::Slow(Arc::new(source)))
    }

    /// A file that is mapped into memory instead of read.
    ///
    /// Whether that beats [`file`](Self::file) depends on the system, and is seldom by much.
    ///
    /// # Safety
    ///
    /// Nothing may change or truncate the file while the run or any of its chunks lasts.
    ///
    /// ```
    /// # let dir = tempfile::tempdir()?;
    /// # let path = dir.path().join("app.log");
    /// std::fs::write(&path, "a\nb\n")?;
    /// // SAFETY: the file is ours, and we are done writing it.
    /// assert_eq!(unsafe { linefold::Input::mmap(&path) }.count()?, 2);
    /// # Ok::<(), linefold::BoxError>(())
    /// ```
    #[cfg(feature = "mmap")]
    #[allow(unsafe_code)]
    pub unsafe fn mmap(path: impl AsRef<Path>) -> Self {
        Self::unnamed(Origin::Mapped(path.as_ref().into())).named(path)
    }

    /// Appends the sources of `next`. Its settings are ignored.
    ///
    /// ```
    /// use linefold::Input;
    ///
    /// assert_eq!(Input::bytes("a\nb").chain(Input::bytes("c\n")).count()?, 3);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn chain(mut self, next: Input<'a>) -> Self {
        self.sources.extend(next.sources);
        self
    }

    /// Reads only the entries of zip and tar archives that match `glob`, or that of an earlier call.
    ///
    /// A pattern is tried on an entry's whole path and on its file name, and may have `*`, `?` and
    /// `[...]`. Inputs that are not archives are read all the same. Without a pattern every file in an
    /// archive is read, and it is an error if they differ in kind, as a README does from CSV files.
    ///
    /// Each entry is an input of its own, with its own header, and a path such as `all.zip/a.csv`.
    ///
    /// ```
    /// # let mut archive = tar::Builder::new(Vec::new());
    /// # for (name, text) in [("README", "Two years.\n"), ("2023.csv", "n\n1\n"), ("2024.csv", "n\n2\n")] {
    /// #     let mut header = tar::Header::new_gnu();
    /// #     header.set_size(text.len() as u64);
    /// #     archive.append_data(&mut header, name, text.as_bytes())?;
    /// # }
    /// # let dir = tempfile::tempdir()?;
    /// # let path = dir.path().join("years.tar");
    /// # std::fs::write(&path, archive.into_inner()?)?;
    /// # if cfg!(feature = "tar") {
    /// let rows = linefold::Input::file(&path).entry("*.csv").header(1).count()?;
    /// assert_eq!(rows, 2);
    /// # }
    /// # Ok::<(), linefold::BoxError>(())
    /// ```
    #[cfg(any(feature = "zip", feature = "tar"))]
    pub fn entry(mut self, glob: &str) -> Self {
        if let Err(error) = glob::Pattern::new(glob) {
            self.bad_setting = Some(format!("{glob:?} is not a glob: {}", error.msg));
        }
        self.rules.entries.push(glob.into());
        self
    }

    /// Names the last source, for errors and [`Chunk::path`](crate::Chunk::path).
    pub fn named(mut self, name: impl AsRef<Path>) -> Self {
        if let Some(source) = self.sources.last_mut() {
            source.name = Some(name.as_ref().into());
        }
        self
    }

    /// Reads `mates` in lockstep, record by record, as paired FASTQ files are.
    ///
    /// Each file goes with the file at the same place in `mates`, and is cut by this input's settings.
    /// Every chunk then has [`pairs`](crate::Chunk::pairs). A record with no mate is an error.
    ///
    /// ```
    /// use linefold::Input;
    ///
    /// let same = Input::bytes("a\nb\nc\n").paired_with(Input::bytes("a\nlonger\nc\n")).map_reduce(
    ///     |chunk| Ok(chunk.pairs().filter(|(left, right)| **left == **right).count()),
    ///     |a, b| a + b,
    /// )?;
    /// assert_eq!(same, 2);
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn paired_with(mut self, mates: Input<'a>) -> Self {
        self.mates = Some(mates.sources);
        self
    }
}

impl fmt::Debug for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.sources.iter().map(|source| &source.name).collect();
        let mut input = f.debug_struct("Input");
        input.field("sources", &names).field("framing", &self.rules.framing);
        input.field("chunk_size", &self.rules.chunk_size).field("threads", &self.threads);
        input.finish_non_exhaustive()
    }
}
