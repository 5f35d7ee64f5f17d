//! Writes made-up input for the other programs.

#![forbid(unsafe_code)]

mod args;
mod names;

use std::process::ExitCode;

use args::{Args, Kind};
use common::generate::{self, Site};

fn main() -> ExitCode {
    common::main(|args: Args| {
        let count = args.rows.unwrap_or(10);
        let mut rows = match args.kind.unwrap_or(Kind::Stations) {
            Kind::Stations => generate::stations(count, names::stations(&args)?),
            Kind::Comments => generate::comments(count, args.keys.unwrap_or(107), args.busiest),
            Kind::Numbers => generate::numbers(count, args.keys.map_or(u32::MAX, |keys| keys - 1)),
            Kind::Checkins => {
                let Args { days, shuffled, scattered, .. } = args;
                let users = args.keys.unwrap_or(1_000_000);
                generate::checkins(count, Site { users, scattered, days, shuffled })
            }
            Kind::Trips => generate::trips(count),
            Kind::Documents => generate::documents(count, args.keys),
            Kind::Events => generate::events(count, args.keys.unwrap_or(1000)),
            Kind::Requests => generate::requests(count, args.keys.unwrap_or(50_000)),
        };
        rows.seed = args.seed;
        if args.demo {
            common::note(format!("demo: {count} made-up {}", rows.what));
        }
        let threads = args.threads.unwrap_or(0).into();
        match args.output.as_deref().filter(|&path| path != "-") {
            Some(path) => {
                common::write_whole(path, args.names.as_slice(), |out| rows.write(out, threads))
            }
            None => rows.write(common::stdout()?, threads),
        }
    })
}
