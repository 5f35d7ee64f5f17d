//! The command line.

use std::path::PathBuf;

use common::{InputArgs, MissingArgs, PartialArgs, TableArgs, parse_place};
use jiff::civil::Date;
use linefold::table::Place;

use crate::format::DateFormat;

/// Keep the users of each day from rows such as `42,2026-02-03`, and print how many each day has.
#[derive(clap::Parser)]
#[command(name = "checkins", version)]
pub struct Args {
    /// Print the users of this day
    #[arg(long, value_name = "DATE", group = "question", value_parser = parse_day)]
    pub day: Option<Date>,
    /// Print the users who missed no day of this month, such as 2026-02
    #[arg(long, value_name = "MONTH", group = "question", value_parser = parse_month)]
    pub perfect: Option<Date>,
    /// Draw this user's calendar, with the longest and the latest streak
    #[arg(long, value_name = "ID", group = "question")]
    pub user: Option<u32>,
    /// Keep the calendar and its streaks to this year
    #[arg(long, value_name = "Y", requires = "user", conflicts_with_all = ["day", "perfect"], value_parser = clap::value_parser!(i16).range(0..=9999))]
    pub year: Option<i16>,
    /// Print the user's days and streaks as JSON
    #[arg(long, requires = "user", conflicts_with_all = ["day", "perfect"])]
    pub json: bool,
    /// The column of users in a wider file: a heading, or @N for field N [default: @1]
    #[arg(long, value_name = "COL", value_parser = parse_place)]
    pub user_column: Option<Place>,
    /// The column of dates in a wider file [default: @2]
    #[arg(long, value_name = "COL", value_parser = parse_place)]
    pub date_column: Option<Place>,
    /// How the rows write a date, such as %d/%m/%Y [default: year, month, day]
    #[arg(long, value_name = "FORMAT", value_parser = DateFormat::new)]
    pub date_format: Option<DateFormat>,
    /// Add the check-ins to those in DIR, which has a portable Roaring file for each day
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    /// Answer from the days in DIR as well; may be repeated
    #[arg(long, value_name = "DIR")]
    pub load: Vec<PathBuf>,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub table: TableArgs,
    #[command(flatten)]
    pub missing: MissingArgs,
    #[command(flatten)]
    pub partial: PartialArgs,
}

fn parse_day(text: &str) -> Result<Date, &'static str> {
    crate::format::parse_date(text.as_bytes())
        .ok_or("expected a day of the calendar, such as 2026-02-03")
}

/// The month's first day.
fn parse_month(text: &str) -> Result<Date, &'static str> {
    let first =
        ["-1", "/1", ".1", "01"].iter().find_map(|day| parse_day(&[text, day].concat()).ok());
    first.filter(|first| first.day() == 1).ok_or("expected a month, such as 2026-02")
}
