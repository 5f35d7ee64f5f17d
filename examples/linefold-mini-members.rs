//! Whether each of some numbers is in a file that has one number a line, up to 4294967295.
//!
//! `cargo run --release --example linefold-mini-members -- numbers.txt 7 42`

use linefold::{Bitmap, BoxError, Column, Input, Table};

fn main() -> Result<(), BoxError> {
    let mut args = std::env::args().skip(1);
    let path = args.next().ok_or("give a file, and then the numbers to look for")?;

    // All threads fill the one bitmap, which never takes much over 512 MiB.
    let members = Bitmap::new();
    Input::file(path).table(Table::new([Column::u32()])).for_each(|chunk| {
        chunk.for_each_batch(|rows| {
            members.insert_all(rows.u32s(0));
            Ok(())
        })
    })?;

    println!("{} distinct", members.len());
    for number in args {
        println!("{number}: {}", if members.contains(number.parse()?) { "yes" } else { "no" });
    }
    Ok(())
}
