//! Grouping a table's rows: what to group by, and what to work out for each group.
//!
//! [`Input::group_by`](crate::Input::group_by) takes a [`Key`] and an [`Aggregate`], each of which may
//! be a tuple, and gives [`Groups`].
//!
//! ```
//! use linefold::{Input, Table, group};
//!
//! let csv = "zone,pickup,fare,tip
//! Harlem,2024-03-01 15:02:11,12.5,2
//! Harlem,2024-03-01 15:47:00,7.25,NA
//! SoHo,2024-03-01 16:10:35,-3,
//! ";
//! let mut trips = Table::delimited();
//! let (zone, start) = (trips.text("zone"), trips.time("pickup"));
//! let (fare, tip) = (trips.float("fare"), trips.optional().float("tip"));
//! let by_hour = Input::bytes(csv)
//!     .table(trips)
//!     .filter(|row| row[fare] > 0.0)
//!     .group_by((zone, start.hour()), (group::count(), fare.sum(), tip.summary()))?;
//!
//! for ((zone, hour), (count, fares, tips)) in by_hour.top(10, |(count, _, _)| *count) {
//!     assert_eq!(format!("{zone} {hour} {count} {fares}"), "Harlem 2024-03-01T15:00:00 2 19.75");
//!     assert_eq!(tips.mean(), Some(2.0));
//! }
//! # assert_eq!(by_hour.len(), 1);
//! # Ok::<(), linefold::Error>(())
//! ```
//!
//! | To group by | Use |
//! |---|---|
//! | A column's value | Its [`Field`](crate::Field). Missing values are one group |
//! | A time, rounded down | [`Field::hour`](crate::Field::hour) and the like |
//! | Something worked out from the row | [`key`] or [`text_key`] |
//! | Several of those, or nothing | A tuple, or `()` |
//! | Columns that are chosen at run time | A `Vec` of [`AnyKey`] |
//!
//! | To work out | Use |
//! |---|---|
//! | The number of rows | [`count`] |
//! | A column's sum, or its minimum, mean and maximum too | [`Field::sum`](crate::Field::sum), [`Field::summary`](crate::Field::summary) |
//! | Anything else, from a column or from the row | [`Field::fold`](crate::Field::fold), [`fold`] |
//! | Several of those | A tuple, an array or a `Vec` |

mod aggregate;
mod encoding;
mod groups;
mod key;
mod partition;
#[cfg(test)]
mod tests;
mod value;
mod worker;

pub use aggregate::{Aggregate, Numeric, Updates, count, fold};
pub use groups::Groups;
pub use key::{AnyKey, Key, Period, key, text_key};
pub use value::{AnyValue, Value};
pub(crate) use worker::{Grouping, RowSelection};
