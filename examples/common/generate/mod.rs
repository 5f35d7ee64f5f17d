//! Made-up input, for `generate`, the demos and the benchmarks.

mod checkins;
mod comments;
mod documents;
mod events;
mod numbers;
mod requests;
mod stations;
mod trips;

use std::io::Write;

pub use checkins::{Site, checkins};
pub use comments::{MARKER, comments};
pub use documents::documents;
pub use events::events;
use fastrand::Rng;
pub use numbers::numbers;
pub use requests::requests;
pub use stations::{Station, demo_stations, made_up_stations, stations};
pub use trips::trips;

use crate::Result;

/// How many rows share a random number generator. Threads take whole batches, so the output doesn't
/// depend on the number of threads.
const BATCH: u64 = 4096;

type WriteRow = Box<dyn Fn(&mut Rng, u64, &mut Vec<u8>) + Sync>;

/// A number of rows of one kind.
pub struct Rows {
    /// The number of rows.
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

    /// Writes the rows in order. They are made on `threads` threads, or on one for each core if that is
    /// 0.
    pub fn write(&self, out: impl Write, threads: usize) -> Result {
        let first_seed = Rng::with_seed(self.seed).u64(..);
        let batches = usize::try_from(self.count.div_ceil(BATCH))?;
        crate::write_pieces(out, batches, threads, |batch, out| {
            let mut rng = Rng::with_seed(first_seed ^ batch as u64).fork();
            let first = batch as u64 * BATCH;
            (first..self.count.min(first + BATCH))
                .for_each(|row| (self.write_row)(&mut rng, row, out));
        })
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

fn push_two_digits(out: &mut Vec<u8>, number: u64) {
    out.extend([number / 10, number % 10].map(|digit| b'0' + digit as u8));
}

/// The day of February, the hour, the minute and the second, for a log of ten rows a second.
fn time_of_row(row: u64) -> [u64; 4] {
    let second = row / 10 % (28 * 86_400);
    [1 + second / 86_400, second / 3600 % 24, second / 60 % 60, second % 60]
}
