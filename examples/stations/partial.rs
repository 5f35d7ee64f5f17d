//! Partial results: for each name, `MIN MAX SUM COUNT` in units of the last decimal.

use common::{Result, Step, fields};
use linefold::{Input, KeyMap, Summary};

pub fn print(step: Step<'_>, stations: &KeyMap<Summary>) -> Result {
    step.print(|out| {
        for (name, summary) in stations {
            let (Some(min), Some(max)) = (summary.min(), summary.max()) else { continue };
            out.line(name, format_args!("{min} {max} {} {}", summary.sum(), summary.count()))?;
        }
        Ok(())
    })
}

pub fn merge(step: &mut Step<'_>, input: Input<'_>) -> Result<KeyMap<Summary>> {
    let add = |stations: &mut KeyMap<Summary>, name: &[u8], value: &str| {
        let [min, max, sum, count] = fields(value, ' ')?;
        let summary = Summary::from_parts(count.parse()?, min.parse()?, max.parse()?, sum.parse()?);
        *stations.get_or_default(name) +=
            summary.ok_or("the line is damaged: its figures disagree")?;
        Ok(())
    };
    step.merge(input, KeyMap::new, add, KeyMap::merge)
}
