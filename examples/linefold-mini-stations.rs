//! The minimum, mean and maximum for each station, from rows such as `Oslo;5.7`.
//!
//! `cargo run --release --example linefold-mini-stations -- measurements.txt.gz`

use linefold::{Input, Table};

fn main() -> Result<(), linefold::Error> {
    let mut weather = Table::delimited();
    let (station, degrees) = (weather.text(0), weather.float(1));
    let input = Input::files(std::env::args_os().skip(1)).table(weather);

    for (name, seen) in input.group_by(station, degrees.summary())?.sorted() {
        if let (Some(min), Some(mean), Some(max)) = (seen.min(), seen.mean(), seen.max()) {
            println!("{name}={min:.1}/{mean:.1}/{max:.1}");
        }
    }
    Ok(())
}
