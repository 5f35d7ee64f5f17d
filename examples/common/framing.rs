//! The flags that say what a record is.

use std::cell::OnceCell;

use linefold::{Framing, Input};
use regex::bytes::Regex;

thread_local! {
    /// This thread's clone of the `--record-start` regex. Each clone has its own scratch space, so
    /// threads don't contend for it.
    static RECORD_START: OnceCell<Regex> = const { OnceCell::new() };
}

/// The flags of programs that take any kind of record.
#[derive(clap::Args)]
#[command(next_help_heading = "Records (lines by default)")]
#[command(group = clap::ArgGroup::new("quoting").args(["quote", "escape", "comment"]).multiple(true).requires("csv"))]
pub struct FramingArgs {
    /// Records end in this text, where \n, \r, \t, \0 and \\ are escapes
    #[arg(long, value_name = "TEXT", group = "framing", allow_hyphen_values = true, value_parser = unescape)]
    terminator: Option<String>,
    /// Records are CSV rows, whose quoted cells may hold line breaks
    #[arg(long, group = "framing")]
    csv: bool,
    /// What is between the cells of --csv [default: found from each file's start]
    #[arg(long, value_name = "CHAR", requires = "csv", value_parser = parse_separator)]
    separator: Option<u8>,
    #[command(flatten)]
    quoting: QuotingArgs,
    /// Each record is this many lines
    #[arg(long, value_name = "N", group = "framing", value_parser = clap::value_parser!(u32).range(1..))]
    lines_per_record: Option<u32>,
    /// A record begins at each line that matches
    #[arg(long, value_name = "REGEX", group = "framing", allow_hyphen_values = true, value_parser = Regex::new)]
    record_start: Option<Regex>,
    /// How many records at the top of each file are not data
    #[arg(long, value_name = "N", default_value_t = 0)]
    header: usize,
}

/// The flags for quotes and comments, in CSV records and in tables.
#[derive(clap::Args)]
pub(crate) struct QuotingArgs {
    /// What encloses a field, or `none` if nothing does [default: "]
    #[arg(long, value_name = "CHAR", value_parser = parse_quote)]
    quote: Option<Quote>,
    /// What makes a quote or a separator plain text, such as '\'
    #[arg(long, value_name = "CHAR", value_parser = parse_visible)]
    escape: Option<u8>,
    /// Leave out the lines that start with this, such as '#'
    #[arg(long, value_name = "CHAR", value_parser = parse_visible)]
    comment: Option<u8>,
}

#[derive(Clone, Copy)]
struct Quote(Option<u8>);

impl QuotingArgs {
    /// Applies the flags to a framing or a table. Those share no trait, so the caller passes their
    /// setters.
    pub(crate) fn apply<T>(
        &self,
        mut target: T,
        quote: fn(T, Option<u8>) -> T,
        escape: fn(T, u8) -> T,
        comment: fn(T, u8) -> T,
    ) -> T {
        target = self.quote.into_iter().fold(target, |target, given| quote(target, given.0));
        target = self.escape.into_iter().fold(target, escape);
        self.comment.into_iter().fold(target, comment)
    }
}

impl FramingArgs {
    /// Sets the framing and the header of `input` from these flags.
    pub fn apply<'a>(&self, input: Input<'a>) -> Input<'a> {
        let framing = if let Some(terminator) = &self.terminator {
            Framing::terminator(terminator)
        } else if self.csv {
            let csv = self.separator.map_or_else(Framing::any_csv, Framing::csv);
            self.quoting.apply(csv, Framing::quote, Framing::escape, Framing::comment)
        } else if let Some(lines) = self.lines_per_record {
            Framing::fixed_lines(lines as usize)
        } else if let Some(start) = self.record_start.clone() {
            Framing::starts_at(move |line| {
                RECORD_START.with(|own| own.get_or_init(|| start.clone()).is_match(line))
            })
        } else {
            Framing::lines()
        };
        input.framing(framing).header(self.header)
    }

    /// The terminator to print after a record that has none, as the last of a file may not.
    pub fn terminator(&self) -> &[u8] {
        self.terminator.as_deref().unwrap_or("\n").as_bytes()
    }
}

fn unescape(text: &str) -> Result<String, &'static str> {
    let (mut plain, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        if character != '\\' {
            plain.push(character);
            continue;
        }
        plain.push(match characters.next() {
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('0') => '\0',
            Some('\\') => '\\',
            _ => return Err(r"the escapes are \n, \r, \t, \0 and \\"),
        });
    }
    if plain.is_empty() { Err("expected at least one character") } else { Ok(plain) }
}

fn parse_quote(text: &str) -> Result<Quote, &'static str> {
    match text {
        "none" | "" => Ok(Quote(None)),
        _ => Ok(Quote(Some(parse_visible(text).or(Err("expected one ASCII character, or none"))?))),
    }
}

fn parse_visible(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        br"\\" => Ok(b'\\'),
        &[byte] if byte.is_ascii_graphic() => Ok(byte),
        _ => Err("expected one visible ASCII character"),
    }
}

/// Reads one ASCII character, or a tab as `\t` or `tab`.
pub(crate) fn parse_separator(text: &str) -> Result<u8, &'static str> {
    match unescape(text)?.as_bytes() {
        b"tab" => Ok(b'\t'),
        &[separator] if !b"\"\r\n".contains(&separator) => Ok(separator),
        _ => Err(r"expected one ASCII character, such as ';' or '\t', but no quote or line break"),
    }
}
