//! The rows that a worker holds back, so that each day's set gets many users at a time.

use common::Result;
use jiff::civil::Date;
use linefold::{KeyMap, Rows};

use crate::days::Days;
use crate::format::{DATE_LEN, DateFormat, without_time};

const MAX_ROWS: usize = 128 << 10;

/// One worker's users, grouped by the text of their date, so that each text is parsed only once.
#[derive(Default)]
pub struct Gathered {
    /// For each text, its date and its users. The date is `None` until a row with that text has been
    /// accepted.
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
        // If the first row has no time, the others seldom have one, and it is faster to use whole
        // fields as keys.
        if dates[0].len() <= DATE_LEN {
            self.days.update_rows(dates, |day, _, row| add(day, row));
        } else {
            self.days.update_from(dates.iter().map(without_time).zip(0..), add);
        }
        self.rows += rows.len();
        bad.into_iter().try_for_each(|(row, cause)| rows.reject(row, cause))
    }

    pub fn is_full(&self) -> bool {
        self.rows >= MAX_ROWS
    }

    pub fn flush(self, days: &Days) {
        for (date, users) in self.days.values() {
            if let Some(date) = date {
                days.add(*date, users);
            }
        }
    }
}
