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
    /// Adds `rows`. If the column of users `is_optional`, the rows that have no user are left out.
    pub fn add(&mut self, rows: &Rows<'_>, format: &DateFormat, is_optional: bool) -> Result {
        if is_optional {
            let users = rows.optional_numbers(0);
            self.add_users(rows, format, |row| users[row].map(|user| user as u32))
        } else {
            let users = rows.u32s(0);
            self.add_users(rows, format, |row| Some(users[row]))
        }
    }

    fn add_users(
        &mut self,
        rows: &Rows<'_>,
        format: &DateFormat,
        user_in: impl Fn(usize) -> Option<u32>,
    ) -> Result {
        let (dates, mut bad) = (rows.text(1), Vec::new());
        let mut add = |(date, gathered): &mut (Option<Date>, Vec<u32>), row: usize| {
            let Some(user) = user_in(row) else { return };
            if date.is_none() {
                match format.parse(without_time(&dates[row])) {
                    Ok(parsed) => *date = Some(parsed),
                    Err(cause) => return bad.push((row, cause)),
                }
            }
            gathered.push(user);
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
