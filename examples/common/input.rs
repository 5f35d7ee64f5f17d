//! The flags that say what to read and how.

pub(crate) mod remote;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use linefold::Input;

use self::remote::Object;
use crate::generate::Rows;
use crate::meter::Meter;
use crate::{Result, Usage, escape_controls, in_file, note};

/// The flags of every program that reads input.
#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub struct InputArgs {
    /// Plain or compressed files, archives or URLs; `-` is standard input, as is none
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Run on input generated in memory
    #[arg(long, conflicts_with = "files")]
    pub demo: bool,
    /// How many threads to use [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// About how many bytes a thread takes at a time [default: 512K]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub chunk_size: Option<usize>,
    /// The longest record to accept [default: 256M]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub max_record: Option<usize>,
    /// The encoding of files with no BOM, such as windows-1252, shift_jis or utf-16le
    #[arg(long, value_name = "LABEL")]
    pub encoding: Option<String>,
    /// Read only the files in zip and tar archives that match; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub entry: Vec<String>,
    /// Read only shard I of N, counted from 0
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    pub shard: Option<(usize, usize)>,
    /// Only print the size and name of each file, and of each object that a URL stands for
    #[arg(long, requires = "files")]
    pub list: bool,
    /// Print bytes, seconds and throughput on standard error
    #[arg(long)]
    pub stats: bool,
    /// Whether the program prints while it reads, which a bar on the same terminal would garble.
    #[arg(skip)]
    pub prints_as_it_goes: bool,
    /// The result of [`Self::objects()`], once it has been asked for.
    #[arg(skip)]
    objects: OnceLock<Vec<Vec<Object>>>,
}

impl InputArgs {
    /// Whether there is something to read: a file, the demo, or standard input that is no terminal.
    pub fn is_given(&self) -> bool {
        self.demo || !self.files.is_empty() || !io::stdin().is_terminal()
    }

    /// How many threads to use, or 0 for one a core.
    pub fn threads(&self) -> usize {
        self.threads.unwrap_or(0).into()
    }

    /// Whether any of the files is a URL.
    pub fn has_urls(&self) -> bool {
        self.files.iter().any(remote::is_url)
    }

    /// For each of the files, the remote objects that it names. A URL may name many, and a local file
    /// has none.
    ///
    /// They are listed only once, so the run reads the same versions that the caller has seen.
    pub fn objects(&self) -> Result<&[Vec<Object>]> {
        if self.objects.get().is_none() {
            let _ = self.objects.set(remote::list(&self.files)?);
        }
        Ok(self.objects.get().expect("they have just been listed"))
    }

    /// The number of inputs. Once the URLs have been listed, each counts for as many as it has objects.
    pub fn count(&self) -> usize {
        let listed = |all: &Vec<Vec<Object>>| all.iter().map(|objects| objects.len().max(1)).sum();
        self.objects.get().map_or(self.files.len(), listed)
    }

    fn print_list(&self) -> Result {
        let mut out = BufWriter::new(io::stdout());
        let mut print = |size: Option<u64>, name: &str| {
            let size = size.map_or("-".to_owned(), |size| size.to_string());
            writeln!(out, "{size}\t{}", escape_controls(name))
        };
        for (path, objects) in self.files.iter().zip(self.objects()?) {
            objects.iter().try_for_each(|object| print(object.size(), object.name()))?;
            if objects.is_empty() {
                let file =
                    (path != "-").then(|| path.metadata()).transpose().map_err(in_file(path))?;
                print(file.filter(|it| it.is_file()).map(|it| it.len()), &path.to_string_lossy())?;
            }
        }
        Ok(out.flush()?)
    }

    /// The input that the flags describe. `demo` is only called for `--demo`.
    pub fn open<'a>(&self, demo: impl FnOnce() -> Rows) -> Result<Input<'a>> {
        if self.list {
            self.print_list()?;
            std::process::exit(0);
        }
        let mut input = if self.demo {
            let rows = demo();
            let text = rows.to_vec()?;
            note(format!(
                "demo: {} made-up {} in {:.1} MB of memory",
                rows.count,
                rows.what,
                text.len() as f64 / 1e6
            ));
            Input::bytes(&*text.leak()).named("demo")
        } else if !self.is_given() {
            return Err(Usage("no input: give a FILE, a pipe or --demo (see --help)".into()).into());
        } else {
            let inputs = self
                .files
                .iter()
                .zip(self.objects()?)
                .map(|(path, objects)| input_of(path, objects));
            inputs.reduce(Input::chain).unwrap_or_else(Input::stdin)
        };
        input = input.threads(self.threads());
        if let Some(bytes) = self.chunk_size {
            input = input.chunk_size(bytes);
        }
        if let Some(bytes) = self.max_record {
            input = input.max_record(bytes);
        }
        if let Some(label) = &self.encoding {
            input = input.encoding(label);
        }
        input = self.entry.iter().fold(input, |input, glob| input.entry(glob));
        if let Some((index, count)) = self.shard {
            input = input.shard(index, count);
        }
        let shows_bar =
            io::stderr().is_terminal() && !(self.prints_as_it_goes && io::stdout().is_terminal());
        if shows_bar || self.stats {
            let mut meter = Meter::new(shows_bar, self.stats);
            input = input.on_progress(move |progress| meter.update(progress));
        }
        Ok(input)
    }
}

/// The input that `path` names: a local file, the objects of a URL, or standard input for `-`.
pub fn source<'a>(path: &Path) -> Result<Input<'a>> {
    Ok(input_of(path, &remote::list(&[path])?[0]))
}

fn input_of<'a>(path: &Path, objects: &[Object]) -> Input<'a> {
    let local = || if path == "-" { Input::stdin() } else { Input::file(path) };
    objects.iter().cloned().map(Input::from).reduce(Input::chain).unwrap_or_else(local)
}

/// Reads `64`, `256K`, `4M` or `1G`, in powers of 1024.
pub fn parse_size(text: &str) -> std::result::Result<usize, &'static str> {
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.to_ascii_uppercase().as_str() {
        "" | "B" => Some(0),
        "K" | "KB" | "KIB" => Some(10),
        "M" | "MB" | "MIB" => Some(20),
        "G" | "GB" | "GIB" => Some(30),
        _ => None,
    };
    let size = digits
        .parse::<usize>()
        .ok()
        .zip(shift)
        .and_then(|(count, shift)| count.checked_mul(1 << shift));
    size.filter(|&size| size > 0).ok_or("expected a size above zero, such as 64, 256K or 4M")
}

fn parse_shard(text: &str) -> std::result::Result<(usize, usize), &'static str> {
    let shard = text
        .split_once('/')
        .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    shard
        .filter(|(index, count)| index < count)
        .ok_or("expected I/N with I from 0 to N - 1, such as 0/4")
}
