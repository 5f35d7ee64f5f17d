//! The rows that a worker holds back, so that each day's set gets many users at a time.

use common::Result;
use jiff::civil::Date;
use linefold::{KeyMap, Rows};

use crate::days::Days;
use crate::format::{DateFormat, SHORT, without_time};

const MOST_ROWS: usize = 128 << 10;

/// Users, by the text of their date. Each text is parsed once.
#[derive(Default)]
pub struct Gathered {
    days: KeyMap<(Option<Date>, Vec<u32>)>,
    rows: usize,
}

impl Gathered {
    pub fn add(&mut self, rows: &Rows<'_>, format: &DateFormat) -> Result {
        let (users, dates, mut bad) = (rows.u32s(0), rows.text(1), Vec::new());
        let mut add = |(date, gathered): &mut (Option<Date>, Vec<u32>), row: usize| {
            if date.is_none() {
                match format.parse(without_time(&dates[row])) {
                    Ok(parsed) => *date = Some(parsed),
                    Err(cause) => return bad.push((row, cause)),
                }
            }
            gathered.push(users[row]);
        };
        // Where the first row has no time the others seldom do, and whole fields are faster keys.
        if dates[0].len() <= SHORT {
            self.days.update_rows(dates, |day, _, row| add(day, row));
        } else {
            self.days.update_from(dates.iter().map(without_time).zip(0..), add);
        }
        self.rows += rows.len();
        bad.into_iter().try_for_each(|(row, cause)| rows.reject(row, cause))
    }

    pub fn is_full(&self) -> bool {
        self.rows >= MOST_ROWS
    }

    pub fn flush(self, days: &Days) {
        for (date, users) in self.days.values() {
            if let Some(date) = date {
                days.add(*date, users);
            }
        }
    }
}
