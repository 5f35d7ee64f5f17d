#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod bucket;
mod client;
mod failure;
mod listing;
mod object;
mod settings;
mod transport;
mod web;

pub use client::Client;
pub use failure::Error;
use linefold::Input;
pub use object::Object;

/// The objects that `urls` stand for, in that order, with the settings of the environment.
///
/// This lists them at once, and a run then holds each to the version that it has now.
///
/// # Errors
///
/// As for [`Client::list`].
pub fn input<'a>(urls: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Input<'a>, Error> {
    Client::from_env().input(urls)
}
