//! Made-up input, for `generate`, the demos and the benchmarks.

mod stations;

use std::io::Write;

use fastrand::Rng;
use linefold::Input;
pub use stations::{Station, made_up_stations, stations};

use crate::Result;

/// Rows that share a random stream. Threads take whole batches, so their number changes nothing.
const BATCH: u64 = 4096;

type WriteRow = Box<dyn Fn(&mut Rng, u64, &mut Vec<u8>) + Sync>;

/// A number of rows of one kind.
pub struct Rows {
    /// How many.
    pub count: u64,
    /// What they are, in the plural.
    pub what: &'static str,
    /// The same seed gives the same bytes.
    pub seed: u64,
    write_row: WriteRow,
}

impl Rows {
    /// `write_row` appends the row with the given number, line end included.
    pub fn new(
        count: u64,
        what: &'static str,
        write_row: impl Fn(&mut Rng, u64, &mut Vec<u8>) + Sync + 'static,
    ) -> Self {
        Self { count, what, seed: 0, write_row: Box::new(write_row) }
    }

    /// Writes the rows in order, made on `threads` threads, or for 0 one a core.
    pub fn write(&self, out: impl Write, threads: usize) -> Result {
        // One blank line stands for each batch, which lets the library do the threading and ordering.
        let batches = vec![b'\n'; usize::try_from(self.count.div_ceil(BATCH))?];
        let first_seed = Rng::with_seed(self.seed).u64(..);
        Input::bytes(&batches).threads(threads).chunk_size(1).records().write_ordered(
            out,
            |batch, out| {
                let mut rng = Rng::with_seed(first_seed ^ batch.offset()).fork();
                let first = batch.offset() * BATCH;
                (first..self.count.min(first + BATCH))
                    .for_each(|row| (self.write_row)(&mut rng, row, out));
                Ok(())
            },
        )?;
        Ok(())
    }

    /// All of the rows, in memory.
    pub fn to_vec(&self) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        self.write(&mut text, 0).map(|()| text)
    }
}

fn push_number(out: &mut Vec<u8>, number: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}
