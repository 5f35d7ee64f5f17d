//! Work on every core that is not the reading of a file, such as a last pass over a result.

use std::sync::{Mutex, PoisonError};

use linefold::Input;

use crate::Result;

/// Calls `apply` with each of `items`, on `threads` threads, or on one for each core if that is 0.
pub fn in_parallel<T: Send>(
    items: &mut [T],
    threads: usize,
    apply: impl Fn(&mut T) + Sync,
) -> Result {
    // One blank line stands for each item. Only that line's worker takes the item's lock.
    let (lines, items) =
        (vec![b'\n'; items.len()], Vec::from_iter(items.iter_mut().map(Mutex::new)));
    Ok(Input::bytes(&lines).threads(threads).chunk_size(1).records().for_each(|line| {
        apply(&mut items[line.offset() as usize].lock().unwrap_or_else(PoisonError::into_inner));
        Ok(())
    })?)
}
