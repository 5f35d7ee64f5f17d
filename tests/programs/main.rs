//! The example programs, run as a user runs them.

mod count;
mod filter;
mod generate;
mod gzip;
mod plan;
mod stations;
mod support;
