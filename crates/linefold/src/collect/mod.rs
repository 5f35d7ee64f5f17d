//! What results go into.

pub mod key_map;

pub use key_map::KeyMap;
