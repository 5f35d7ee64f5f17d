//! The flags that make a program one step of a larger job.

use std::fs::File;

use linefold::{Input, Ledger, PartialWriter};

use crate::Result;

/// The flags of programs whose results can be merged.
#[derive(clap::Args)]
#[command(next_help_heading = "Partial results")]
pub struct PartialArgs {
    /// Print lines for --merge instead of the answer; flags about the answer are left to that merge
    #[arg(long)]
    pub partial: bool,
    /// Read the lines of partial results, in any order and grouping, instead of data
    #[arg(long, conflicts_with = "demo")]
    pub merge: bool,
    /// The input has every line of its keys, so what the answer won't need may be dropped
    #[arg(long, requires_all = ["merge", "partial"])]
    pub whole_keys: bool,
    /// Have a shard of CSV read from its file's top, instead of guessing where its rows start
    #[arg(long)]
    pub exact_shards: bool,
}

/// One step of a job that is spread over several runs: it reads either data or partial results, and
/// prints either a partial result or the answer.
pub struct Step<'a> {
    args: &'a PartialArgs,
    job: String,
    /// Which parts of the input this step covers. It is only set with `--partial`, once the input is
    /// known.
    ledger: Option<Ledger>,
}

impl PartialArgs {
    /// `job` is the program's name, with any flags that change what its lines mean.
    pub fn step(&self, job: impl Into<String>) -> Step<'_> {
        Step { args: self, job: job.into(), ledger: None }
    }
}

impl Step<'_> {
    /// Prepares a step that reads data from `input`, and with `--partial` records which part it covers.
    ///
    /// `settings` describes the program's own flags that all shards must agree on.
    pub fn over<'i>(&mut self, input: Input<'i>, settings: &str) -> Result<Input<'i>> {
        let mut input = input.guess_shard_starts(!self.args.exact_shards);
        self.ledger = self.args.partial.then(|| input.ledger(&self.job, settings)).transpose()?;
        Ok(input)
    }

    /// Folds the lines of partial results. The final merge, which has no `--partial`, fails unless they
    /// cover the whole input.
    pub fn merge<A: Send>(
        &mut self,
        input: Input<'_>,
        init: impl Fn() -> A + Sync,
        fold: impl Fn(&mut A, &[u8], &str) -> Result + Sync,
        merge: impl Fn(A, A) -> A + Sync,
    ) -> Result<A> {
        let (merged, ledger) = input.fold_partials(&self.job, init, fold, merge)?;
        match self.args.partial {
            true => self.ledger = Some(ledger),
            false => ledger.check()?,
        }
        Ok(merged)
    }

    /// As [`merge`](Self::merge), into state that the workers share.
    pub fn merge_each(
        &mut self,
        input: Input<'_>,
        add: impl Fn(&[u8], &str) -> Result + Sync,
    ) -> Result {
        self.merge(input, || (), |(), key, value| add(key, value), |(), ()| ())
    }

    /// Prints a partial result, whose lines `write` gives.
    pub fn print(self, write: impl FnOnce(&mut PartialWriter<File>) -> Result) -> Result {
        let ledger = self.ledger.ok_or("a partial result needs input")?;
        let mut writer = ledger.writer(crate::stdout()?)?;
        write(&mut writer)?;
        writer.finish()?;
        Ok(())
    }
}

/// Splits the value of a partial result's line into exactly `N` fields.
pub fn fields<const N: usize>(value: &str, separator: char) -> Result<[&str; N]> {
    let fields: Vec<&str> = value.split(separator).collect();
    let found = fields.len();
    Ok(fields
        .try_into()
        .map_err(|_| format!("expected {N} fields in the partial result, found {found}"))?)
}
