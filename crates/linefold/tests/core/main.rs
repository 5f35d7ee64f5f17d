//! The contracts of framings, sources and operations, through the public API.

mod batches;
mod cases;
mod changes;
#[cfg(feature = "encoding")]
mod encodings;
mod failures;
mod framings;
mod guesses;
mod harness;
mod operations;
mod pairs;
mod parts;
mod read_ahead;
mod reference;
mod sources;
