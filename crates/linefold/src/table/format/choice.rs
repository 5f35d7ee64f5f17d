//! The formats that a table can have, and which of them a file is in.

use super::RowFormat;
use super::delimited::Layout;
use super::json::JsonLines;
use super::lines::Sample;
use super::log::AccessLog;
use crate::frame::Top;
use crate::table::{Column, Place, Presence, Table, TableError};
use crate::{Error, Framing};

/// How a file holds the rows of a [`Table`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TableFormat {
    /// Fields with a separator between them, as in CSV and TSV. [`Table`] has the rules.
    Delimited,
    /// Fields with runs of spaces and tabs between them, as `awk` reads them. Otherwise it is delimited.
    ///
    /// A field may still be quoted, but does not span lines.
    ///
    /// ```
    /// use linefold::table::{Table, TableFormat};
    ///
    /// let mut table = Table::delimited().format(TableFormat::Words).comment(b'#').missing("-99");
    /// let (city, rain) = (table.text(0), table.optional().float(1));
    /// let text = "Oslo     5.7\n# moved in May\n  \"La Paz\"  -99\n";
    /// linefold::Input::bytes(text).table(table).rows().for_each(|row| {
    ///     assert_eq!(row.get(rain).is_none(), &row[city] == "La Paz");
    ///     Ok(())
    /// })?;
    /// # Ok::<(), linefold::Error>(())
    /// ```
    Words,
    /// A JSON value on each line. A column is a path, such as `repo.name`, or a [list](Place::Path).
    ///
    /// - **Every line is checked in full** against RFC 8259, with its UTF-8, and a bad one's error names
    ///   the byte. A lone surrogate or `1e999` is bad only where it is read. Blank lines are skipped, and
    ///   nesting is limited to 1,000 levels. A file that is one array, or is pretty-printed, is refused.
    /// - **A dot** in a name stands for nesting, or for a dot in a key: `log.level` is found in
    ///   `{"log":{"level":1}}` and in `{"log.level":1}`. A line that has both is bad. A name has at
    ///   most 12 parts. A column that is given by position is that item of a line that is an array.
    /// - **Keys and strings** are unescaped. Of a repeated key, the last counts.
    /// - **A number** may be in quotes, but has no comma. **Text** may be a number, `true` or `false`, as it
    ///   is written. An object or an array is bad in any column.
    /// - **A value is missing** if it is `null`, if its path is absent, or if the path meets the wrong
    ///   kind of value, as `a.b` does in `{"a":1}`. Only an [optional](Table::optional) column allows
    ///   that.
    /// - **A column that no line has** fails the run at its end, with the keys that were seen, as it is
    ///   most likely misspelled. A run over only a part of the input leaves this check to
    ///   [`Ledger::check`], and [`Input::chunks`] doesn't make it.
    ///
    /// The table's separator, quoting, comments, decimal mark and trimming don't apply.
    ///
    /// [`Ledger::check`]: crate::Ledger::check
    /// [`Input::chunks`]: crate::Input::chunks
    JsonLines,
    /// The common and combined log formats of Apache and nginx.
    ///
    /// ```text
    /// client - user [time] "method path protocol" status bytes "referrer" "agent" extra1 extra2
    /// ```
    ///
    /// Those words name the columns. The line may end after `bytes`, and the extras are whatever a site
    /// appends, with or without quotes. As with JSON, a column that no line has fails the run.
    ///
    /// - `-` is a missing value, so most columns should be [optional](Table::optional).
    /// - A request that is empty or junk has no method, path or protocol. A path may have spaces.
    /// - Escapes such as `\"` and `\x22` are undone, unless the field would then not be UTF-8.
    AccessLog,
    /// Delimited, JSON Lines or an access log, chosen for each file by its first eight lines that
    /// aren't blank, up to 64 KiB.
    ///
    /// It is JSON Lines if at least half of them look like JSON objects or arrays, an access log if half
    /// are lines of one, and otherwise delimited. A table that has a separator is always delimited.
    Any,
}

impl TableFormat {
    /// The format's name in the settings of a partial result, which must never change.
    pub(in crate::table) fn stored_name(self) -> &'static str {
        match self {
            Self::Delimited => "delimited",
            Self::Words => "words",
            Self::JsonLines => "json",
            Self::AccessLog => "log",
            Self::Any => "any",
        }
    }
}

/// Other formats than delimited rows.
impl Table {
    /// A table of [JSON Lines](TableFormat::JsonLines), with no columns yet. A column is a path.
    ///
    /// ```
    /// use linefold::{Input, Table};
    ///
    /// let text = r#"{"repo": {"name": "a/b"}, "size": 3, "tags": ["x"]}
    /// {"size": "4", "repo": {"name": "a\/b"}}
    /// {"repo": {"name": "c/d"}, "size": null}
    /// "#;
    /// let mut events = Table::json_lines();
    /// let (repo, size) = (events.text("repo.name"), events.optional().integer("size"));
    /// let sizes = Input::bytes(text).table(events).group_by(repo, size.sum())?;
    /// assert_eq!((sizes.len(), sizes.get("a/b")), (2, Some(&7)));
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn json_lines() -> Self {
        Self::delimited().format(TableFormat::JsonLines)
    }

    /// A table of the lines of an [access log](TableFormat::AccessLog), with no columns yet.
    ///
    /// ```
    /// use linefold::{Input, Table, group};
    ///
    /// let text = r#"::1 - - [10/Oct/2026:13:55:36 -0700] "GET /a HTTP/1.1" 200 512 "-" "curl/8.11"
    /// ::1 - - [10/Oct/2026:13:55:37 -0700] "-" 408 - "-" "-"
    /// "#;
    /// let mut log = Table::access_log();
    /// let path = log.optional().text("path");
    /// let hits = Input::bytes(text).table(log).group_by(path, group::count())?;
    /// assert_eq!((hits.get(Some("/a")), hits.get(None)), (Some(&1), Some(&1)));
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn access_log() -> Self {
        Self::delimited().format(TableFormat::AccessLog)
    }

    /// A table with no columns yet, that [tells each file's format](TableFormat::Any) by its content.
    pub fn any_format() -> Self {
        Self::delimited().format(TableFormat::Any)
    }

    /// Sets the format of the rows.
    #[must_use]
    pub fn format(mut self, format: TableFormat) -> Self {
        self.format = format;
        self
    }
}

/// Chooses one file's format from its `top`, before the file is cut into chunks. Returns `None` if that
/// needs more of the file.
///
/// `framing` is the one that was set on the input. If it is CSV, a delimited table follows its
/// settings.
pub(crate) fn detect(
    table: &Table,
    top: Top<'_>,
    framing: &Framing<'_>,
) -> Option<Result<Box<dyn RowFormat>, Error>> {
    use TableFormat::{AccessLog as Log, Any, JsonLines as Json};
    let is_undecided = table.format == Any && table.separator.is_none();
    if is_undecided || matches!(table.format, Json | Log) {
        let sample = Sample::take(top, table.header.unwrap_or(0))?;
        // A blank file is taken for JSON, because that format accepts columns of every kind.
        if table.format == Json
            || is_undecided && (sample.is_blank() || JsonLines::recognizes(&sample))
        {
            return Some(boxed(JsonLines::new(table, &sample)));
        }
        if table.format == Log || AccessLog::recognizes(&sample) {
            return Some(boxed(AccessLog::new(table, &sample)));
        }
    }
    let is_path = |column: &Column| matches!(column.place, Place::Path(_));
    if let Some(index) = table.columns.iter().position(is_path) {
        let (name, reason) = (table.name(index), "only JSON has paths, and this file is delimited");
        return Some(Err(Error::of_table(TableError::UnfitColumn { name, reason })));
    }
    // The rows of a delimited file have every column, so none can be reported as absent from the whole
    // run.
    table.presence.add(Presence::COMPLETE);
    Some(Layout::detect(table, top, framing)?.map(|layout| Box::new(layout) as _))
}

fn boxed(
    format: Result<impl RowFormat + 'static, TableError>,
) -> Result<Box<dyn RowFormat>, Error> {
    Ok(Box::new(format.map_err(Error::of_table)?))
}
