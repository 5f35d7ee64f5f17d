//! The answers, from the users of each day.

use std::fmt::Write as _;
use std::io::Write;

use common::{Result, sets};
use jiff::ToSpan;
use jiff::civil::Date;

use crate::args::Args;
use crate::calendar::Calendar;
use crate::store::{Day, History};

pub fn print(history: History, args: &Args) -> Result {
    let text = if let Some(day) = args.day {
        return print_users_of_all(history, &[day], args.input.threads());
    } else if let Some(first) = args.perfect {
        let month: Vec<Date> = first.series(1.day()).take(first.days_in_month() as usize).collect();
        return print_users_of_all(history, &month, args.input.threads());
    } else if let Some(user) = args.user {
        let calendar = calendar(&history, user, args.year)?;
        if args.json { calendar.json() } else { calendar.drawing() }
    } else {
        counts(history)?
    };
    Ok(common::stdout()?.write_all(text.as_bytes())?)
}

/// Prints the users who checked in on every one of `dates`.
fn print_users_of_all(mut history: History, dates: &[Date], threads: usize) -> Result {
    let days: Option<Vec<Day>> = dates.iter().map(|date| history.days.remove(date)).collect();
    let days = days.into_iter().flatten().map(Day::into_users).collect::<Result<Vec<_>>>()?;
    let Some((first, others)) = days.split_first() else { return Ok(()) };
    sets::print(first, threads, |user| others.iter().all(|day| day.contains(user)))
}

fn calendar(history: &History, user: u32, year: Option<i16>) -> Result<Calendar> {
    let mut days = Vec::new();
    for (&date, day) in &history.days {
        if year.is_none_or(|year| year == date.year()) && day.contains(user)? {
            days.push(date);
        }
    }
    Ok(Calendar { user, days })
}

fn counts(history: History) -> Result<String> {
    let mut text = String::new();
    for (date, day) in history.days {
        match day.into_count()? {
            0 => {}
            users => writeln!(text, "{date}\t{users}")?,
        }
    }
    Ok(text)
}
