//! Partial results: for each name, `MIN MAX SUM COUNT` in units of the last decimal.

use common::{Result, Step, fields};
use linefold::{Input, Summary};

use crate::Stations;

pub fn print(step: Step<'_>, stations: &Stations) -> Result {
    step.print(|out| {
        for (name, summary) in stations.iter() {
            let (Some(min), Some(max)) = (summary.min(), summary.max()) else { continue };
            out.line(name, format_args!("{min} {max} {} {}", summary.sum(), summary.count()))?;
        }
        Ok(())
    })
}

pub fn merge(step: &mut Step<'_>, input: Input<'_>) -> Result<Stations> {
    let add = |stations: &mut Stations, name: &[u8], value: &str| {
        let [min, max, sum, count] = fields(value, ' ')?;
        let summary = Summary::from_parts(count.parse()?, min.parse()?, max.parse()?, sum.parse()?);
        stations.add(
            str::from_utf8(name)?,
            summary.ok_or("the line is damaged: its figures disagree")?,
        );
        Ok(())
    };
    step.merge(input, Stations::new, add, Stations::merge)
}
