//! The tests that `--where` applies to rows.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use common::{Result, Usage};
use linefold::table::{Number, Place, TimeFormat, TimeUnit};
use linefold::{ByRow, Field, Time};

use crate::columns::Columns;
use common::parse_place;

const OPERATORS: [(&str, &[Ordering]); 6] = [
    (" = ", &[Equal]),
    (" != ", &[Less, Greater]),
    (" < ", &[Less]),
    (" <= ", &[Less, Equal]),
    (" > ", &[Greater]),
    (" >= ", &[Greater, Equal]),
];

/// A test as it was typed.
#[derive(Clone)]
pub struct ConditionArg {
    pub text: String,
    place: Place,
    /// Whether a cell passes if it is less than the value, equal to it, or greater.
    passes: [bool; 3],
    value: String,
}

/// A test on a declared column.
pub struct Condition {
    passes: [bool; 3],
    operands: Operands,
}

enum Operands {
    Text(Field<Option<String>>, String),
    Number(Field<Option<Number>>, Number),
    Time(Field<Option<Time>>, Time),
    /// The time is a midnight, and stands for its whole day.
    Day(Field<Option<Time>>, Time),
}

impl ConditionArg {
    pub fn parse(text: &str) -> std::result::Result<Self, String> {
        let found =
            OPERATORS.into_iter().filter_map(|operator| Some((text.find(operator.0)?, operator)));
        let (at, (operator, orderings)) = found
            .min_by_key(|&(at, _)| at)
            .ok_or("expected COL OP VALUE, with a space on each side of =, !=, <, <=, > or >=")?;
        Ok(Self {
            text: text.into(),
            place: parse_place(text[..at].trim())?,
            passes: [Less, Equal, Greater].map(|ordering| orderings.contains(&ordering)),
            value: text[at + operator.len()..].trim().into(),
        })
    }

    /// Declares the column with the type of the value that it is compared with: a number or a time if
    /// the value reads as one and isn't quoted, and otherwise text.
    pub fn declare(&self, columns: &mut Columns) -> Result<Condition> {
        let Self { place, value, .. } = self;
        let unquoted = ['"', '\'']
            .into_iter()
            .find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        let as_time = |format: &TimeFormat| format.parse(value.as_bytes()).ok();
        let operands = if let Some(text) = unquoted {
            Operands::Text(columns.text(place), text.into())
        } else if let Ok(number) = value.parse() {
            Operands::Number(columns.number(place), number)
        } else if let Some(time) =
            as_time(&TimeFormat::Standard).or_else(|| as_time(&columns.time_format))
        {
            let has_clock = time != time.floor(TimeUnit::Day) || value.contains([':', 'T']);
            let operands = if has_clock { Operands::Time } else { Operands::Day };
            operands(columns.time(place), time)
        } else if looks_like_a_date(value) {
            let advice = "put the year first or give --time-format, or quote it to compare text";
            return Err(Usage(format!("--where: {value} is not a date or time; {advice}")).into());
        } else {
            Operands::Text(columns.text(place), value.clone())
        };
        Ok(Condition { passes: self.passes, operands })
    }
}

/// Whether `text` starts like `2024-02-30` or `01/03/2024`, and so was probably meant as a date.
fn looks_like_a_date(text: &str) -> bool {
    let date = text.split([' ', 'T']).next().unwrap_or_default();
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit()).then_some(part.len());
    let parts: Vec<_> = date.split(['-', '/', '.']).map(digits).collect();
    matches!(parts[..], [Some(4), Some(2), Some(2)] | [Some(1 | 2), Some(1 | 2), Some(4)])
}

impl Condition {
    pub fn apply(self, rows: ByRow<'_>) -> ByRow<'_> {
        let passes = move |ordering: Ordering| self.passes[(ordering as i8 + 1) as usize];
        match self.operands {
            Operands::Text(field, text) => rows.filter(move |row| {
                row.bytes(field).is_some_and(|cell| passes(cell.cmp(text.as_bytes())))
            }),
            Operands::Number(field, number) => {
                rows.filter(move |row| row.get(field).is_some_and(|cell| passes(cell.cmp(&number))))
            }
            Operands::Time(field, time) => {
                rows.filter(move |row| row.get(field).is_some_and(|cell| passes(cell.cmp(&time))))
            }
            Operands::Day(field, day) => rows.filter(move |row| {
                row.get(field).is_some_and(|cell| passes(cell.floor(TimeUnit::Day).cmp(&day)))
            }),
        }
    }
}
