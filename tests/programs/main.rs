//! The example programs, run as a user runs them.

mod bulk;
mod checkins;
mod commenters;
mod count;
mod filter;
mod formats;
mod generate;
mod gzip;
mod members;
mod mini;
mod partial;
mod plan;
mod row_formats;
mod saving;
#[cfg(target_os = "linux")]
mod shortages;
mod stations;
mod summarize;
mod support;
