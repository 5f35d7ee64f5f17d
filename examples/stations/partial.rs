//! Partial results: for each name, `MIN MAX SUM COUNT` in units of the last decimal.

use common::{Result, Step, fields};
use linefold::{Input, KeyMap};

use crate::summary::Summary;

pub fn print(step: Step<'_>, stations: &KeyMap<Summary>) -> Result {
    step.print(|out| {
        for (name, summary @ Summary { min, max, count, .. }) in stations {
            out.line(name, format_args!("{min} {max} {} {count}", summary.sum()))?;
        }
        Ok(())
    })
}

pub fn merge(step: &mut Step<'_>, input: Input<'_>) -> Result<KeyMap<Summary>> {
    let add = |stations: &mut KeyMap<Summary>, name: &[u8], value: &str| {
        let [min, max, sum, count] = fields(value, ' ')?;
        *stations.get_or_default(name) +=
            Summary::new(min.parse()?, max.parse()?, sum.parse()?, count.parse()?);
        Ok(())
    };
    step.merge(input, KeyMap::new, add, KeyMap::merge)
}
