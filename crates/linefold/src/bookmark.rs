//! Where a run can resume.

/// A place between two records, where a later run over the same inputs can
/// [`resume`](crate::Input::resume).
///
/// It is two plain numbers: store them however you like. Later bookmarks compare greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bookmark {
    /// Which of the inputs, counted from 0.
    pub file: usize,
    /// The offset in that input's text, after any decompression.
    pub offset: u64,
}
