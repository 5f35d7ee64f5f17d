//! One user's days and streaks.

use jiff::civil::Date;

pub struct Calendar {
    pub user: u32,
    /// The days on which the user checked in, in ascending order.
    pub days: Vec<Date>,
}

impl Calendar {
    /// The longest run of consecutive days, and the latest run. If several are longest, the last
    /// counts.
    fn streaks(&self) -> [&[Date]; 2] {
        let runs = self.days.chunk_by(|day, next| day.tomorrow().is_ok_and(|day| day == *next));
        [runs.clone().max_by_key(|run| run.len()), runs.last()].map(Option::unwrap_or_default)
    }

    pub fn json(&self) -> String {
        let days: Vec<_> = self.days.iter().map(|day| format!("\"{day}\"")).collect();
        let (user, days) = (self.user, days.join(","));
        let [longest, latest] = self.streaks().map(<[Date]>::len);
        let streaks = format!(r#""longest_streak":{longest},"latest_streak":{latest}"#);
        format!("{{\"user\":{user},\"days\":[{days}],{streaks}}}\n")
    }

    /// A row for each month that has a check-in, with `#` on those days and `.` on the others.
    pub fn drawing(&self) -> String {
        let mut text = format!("User {}: {}\n", self.user, count_of(&self.days));
        if !self.days.is_empty() {
            text += "\n         1   5    10   15   20   25   30\n";
        }
        for days in self.days.chunk_by(|a, b| a.first_of_month() == b.first_of_month()) {
            let mut marks = vec!['.'; days[0].days_in_month() as usize];
            days.iter().for_each(|day| marks[day.day() as usize - 1] = '#');
            text += &format!("{}  {}\n", days[0].strftime("%Y-%m"), String::from_iter(marks));
        }
        text.push('\n');
        for (name, run) in ["Longest", "Latest"].into_iter().zip(self.streaks()) {
            let when = match run {
                [] => String::new(),
                [only] => format!(", {only}"),
                [first, .., last] => format!(", {first} to {last}"),
            };
            text += &format!("{name} streak: {}{when}\n", count_of(run));
        }
        text
    }
}

fn count_of(days: &[Date]) -> String {
    format!("{} day{}", days.len(), if days.len() == 1 { "" } else { "s" })
}
