//! What rows are grouped by.

use std::any::TypeId;
use std::marker::PhantomData;

use super::encoding::Encoder;
use super::{AnyValue, Value};
use crate::collect::for_tuples;
use crate::table::{Cell, Field, Fields, Number, Row, Rows, Scalar, Time, TimeUnit, View};

/// What to group rows by. The [module](super) lists the choices; it can't be implemented elsewhere.
pub trait Key: Sync {
    /// The type of each group's key.
    type Value: Value;

    /// Returns a function that encodes the key of one of `rows`, given its number.
    #[doc(hidden)]
    fn encoder<'a>(&'a self, rows: &'a Rows<'a>) -> impl Fn(usize, &mut Encoder) + 'a;

    /// The encoded keys of `rows`, if they are simply the fields of one text column and so need no
    /// encoding.
    #[doc(hidden)]
    fn as_text<'a>(&self, _rows: &Rows<'a>) -> Option<Fields<'a>> {
        None
    }

    /// The index of the key's column, if the key is a single text column that is not optional.
    #[doc(hidden)]
    fn text_field(&self) -> Option<usize> {
        None
    }
}

#[inline(always)]
fn encode_cell<T: Scalar>(view: &View<'_, T>, row: usize, out: &mut Encoder) {
    match T::as_text(view.values) {
        _ if !view.is_present(row) => out.missing(),
        Some(fields) => out.field(fields, row),
        None => T::encode(T::at(view.values, row), out),
    }
}

#[inline(always)]
fn encode_period(view: &View<'_, Time>, unit: TimeUnit, row: usize, out: &mut Encoder) {
    Option::<Time>::encode(view.get(row).map(|time| time.floor(unit)), out);
}

impl<T: Cell> Key for Field<T> {
    type Value = T;

    #[inline]
    fn encoder<'a>(&'a self, rows: &'a Rows<'a>) -> impl Fn(usize, &mut Encoder) + 'a {
        let view = self.view(rows);
        #[inline(always)]
        move |row, out| encode_cell(&view, row, out)
    }

    fn as_text<'a>(&self, rows: &Rows<'a>) -> Option<Fields<'a>> {
        let view = self.view(rows);
        T::Present::as_text(view.values).filter(|_| view.present.is_empty())
    }

    fn text_field(&self) -> Option<usize> {
        (TypeId::of::<T>() == TypeId::of::<String>()).then_some(self.index)
    }
}

/// A column of times, rounded down, as a [`Key`].
#[derive(Debug)]
pub struct Period<T>(Field<T>, TimeUnit);

impl<T> Clone for Period<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Period<T> {}

macro_rules! periods {
    ($($name:ident $unit:ident),*) => {$(
        #[doc = concat!("Groups by the start of the ", stringify!($name), ".")]
        pub fn $name(self) -> Period<T> {
            self.floor(TimeUnit::$unit)
        }
    )*};
}

/// Keys from times.
impl<T: Cell<Present = Time>> Field<T> {
    periods!(minute Minute, hour Hour, day Day, month Month, year Year);

    /// Groups by the start of a `unit` that is chosen at run time.
    pub fn floor(self, unit: TimeUnit) -> Period<T> {
        Period(self, unit)
    }
}

impl<T: Cell<Present = Time>> Key for Period<T> {
    type Value = T;

    #[inline]
    fn encoder<'a>(&'a self, rows: &'a Rows<'a>) -> impl Fn(usize, &mut Encoder) + 'a {
        let (view, unit) = (self.0.view(rows), self.1);
        #[inline(always)]
        move |row, out| encode_period(&view, unit, row, out)
    }
}

/// Groups by a [`Value`] that `compute` works out from the row.
///
/// ```
/// use linefold::{Input, Table, group};
///
/// let mut people = Table::delimited();
/// let age = people.integer("age");
/// let decade = group::key(|row| row[age] / 10 * 10);
/// let counts = Input::bytes("age\n31\n8\n39\n").table(people).group_by(decade, group::count())?;
/// assert_eq!(counts.sorted(), [(0, &1), (30, &2)]);
/// # Ok::<(), linefold::Error>(())
/// ```
pub fn key<T: Value>(compute: impl Fn(&Row<'_>) -> T + Sync) -> impl Key<Value = T> {
    Computed(
        move |row: &Row<'_>, out: &mut Encoder| T::encode(compute(row).as_ref(), out),
        PhantomData,
    )
}

/// Groups by a part of the row's text, with no copy.
///
/// ```
/// use linefold::{Input, Table, group};
///
/// let mut users = Table::delimited();
/// let email = users.text("email");
/// let domain = group::text_key(|row| row[email].rsplit('@').next().unwrap_or_default());
/// let input = Input::bytes("email\nada@a.example\ngrace@a.example\n").table(users);
/// assert_eq!(input.group_by(domain, group::count())?.get("a.example"), Some(&2));
/// # Ok::<(), linefold::Error>(())
/// ```
pub fn text_key(
    compute: impl for<'r> Fn(&'r Row<'_>) -> &'r str + Sync,
) -> impl Key<Value = String> {
    Computed(move |row: &Row<'_>, out: &mut Encoder| out.text(compute(row)), PhantomData)
}

/// The key of [`key`] and [`text_key`]: a function that encodes a row's key, whose type is `T`.
struct Computed<F, T>(F, PhantomData<fn() -> T>);

impl<F: Fn(&Row<'_>, &mut Encoder) + Sync, T: Value> Key for Computed<F, T> {
    type Value = T;

    #[inline]
    fn encoder<'a>(&'a self, rows: &'a Rows<'a>) -> impl Fn(usize, &mut Encoder) + 'a {
        move |index, out| (self.0)(&Row { rows, index }, out)
    }
}

impl Key for () {
    type Value = ();

    #[inline]
    fn encoder<'a>(&'a self, _: &'a Rows<'a>) -> impl Fn(usize, &mut Encoder) + 'a {
        |_, out| out.no_parts()
    }
}

macro_rules! key_tuple {
    ($($type:ident $at:tt),*) => {
        impl<$($type: Key),*> Key for ($($type,)*) {
            type Value = ($($type::Value,)*);

            #[inline]
            fn encoder<'a>(&'a self, rows: &'a Rows<'a>) -> impl Fn(usize, &mut Encoder) + 'a {
                let encoders = ($(self.$at.encoder(rows),)*);
                #[inline(always)]
                move |row, out| {
                    $(
                        if $at != 0 {
                            out.between();
                        }
                        (encoders.$at)(row, out);
                    )*
                }
            }
        }
    };
}

for_tuples!(key_tuple);

/// One part of a key whose columns are chosen at run time. A `Vec` of them is a [`Key`].
///
/// ```
/// use linefold::group::{self, AnyKey, AnyValue};
/// use linefold::{Input, Table};
///
/// let mut table = Table::delimited();
/// let keys = Vec::from(["b", "a"].map(|name| AnyKey::Text(table.optional().text(name))));
/// let counts = Input::bytes("a,b\nx,y\nx,y\n").table(table).group_by(keys, group::count())?;
/// assert_eq!(counts.sorted(), [(vec![AnyValue::Text("y"), AnyValue::Text("x")], &2)]);
/// # Ok::<(), linefold::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum AnyKey {
    Text(Field<Option<String>>),
    Number(Field<Option<Number>>),
    Time(Period<Option<Time>>),
}

/// The column of an [`AnyKey`] in one batch.
enum AnyView<'a> {
    Text(View<'a, String>),
    Number(View<'a, Number>),
    Time(View<'a, Time>, TimeUnit),
}

impl Key for Vec<AnyKey> {
    type Value = Vec<AnyValue<'static>>;

    #[inline]
    fn encoder<'a>(&'a self, rows: &'a Rows<'a>) -> impl Fn(usize, &mut Encoder) + 'a {
        let view = |key: &AnyKey| match *key {
            AnyKey::Text(field) => AnyView::Text(field.view(rows)),
            AnyKey::Number(field) => AnyView::Number(field.view(rows)),
            AnyKey::Time(Period(field, unit)) => AnyView::Time(field.view(rows), unit),
        };
        let views: Vec<_> = self.iter().map(view).collect();
        #[inline(always)]
        move |row, out| {
            if views.is_empty() {
                out.no_parts();
            }
            for (at, view) in views.iter().enumerate() {
                if at != 0 {
                    out.between();
                }
                match view {
                    AnyView::Text(view) => encode_cell(view, row, out),
                    AnyView::Number(view) => encode_cell(view, row, out),
                    AnyView::Time(view, unit) => encode_period(view, *unit, row, out),
                }
            }
        }
    }

    fn as_text<'a>(&self, rows: &Rows<'a>) -> Option<Fields<'a>> {
        if let [AnyKey::Text(field)] = self[..] { field.as_text(rows) } else { None }
    }
}
