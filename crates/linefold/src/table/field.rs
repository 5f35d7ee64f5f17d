//! Typed columns: declaring one, and reading it from a row.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Index;

use super::column::Kind;
use super::{Column, Fields, Number, Place, Rows, Table, Time, TimeFormat};
use crate::group::Value;

/// A column of a [`Table`] whose values are `T`s: `String`, `i64`, `f64`, [`Number`], [`Time`], or an
/// `Option` of one.
///
/// It reads a [`Row`], is a [`Key`](crate::group::Key), and makes
/// [aggregates](crate::group::Aggregate). To use it with another table than its own, or a clone of
/// that, is a bug, and panics.
pub struct Field<T> {
    pub(crate) index: usize,
    /// The column's unique id, by which use with another table is detected.
    id: u64,
    value: PhantomData<fn() -> T>,
}

impl<T> Clone for Field<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Field<T> {}

impl<T> fmt::Debug for Field<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Field").field(&self.index).finish()
    }
}

/// Declares a column whose values may be missing. It comes from [`Table::optional`].
#[derive(Debug)]
pub struct OptionalColumn<'a>(&'a mut Table);

macro_rules! declare_columns {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) -> $value:ty = $column:expr;)*) => {
        /// Typed columns. Each is at a [`Place`]: a heading such as `"fare"`, or a position from 0.
        impl Table {$(
            $(#[$doc])*
            pub fn $name(&mut self, place: impl Into<Place> $(, $argument: $type)*) -> Field<$value> {
                self.add($column, place.into())
            }
        )*}

        impl OptionalColumn<'_> {$(
            #[doc = concat!("As [`Table::", stringify!($name), "`].")]
            pub fn $name(self, place: impl Into<Place> $(, $argument: $type)*) -> Field<Option<$value>> {
                self.0.add($column.optional(), place.into())
            }
        )*}
    };
}

declare_columns! {
    /// Declares a column of UTF-8 text.
    fn text() -> String = Column::text();
    /// Declares a column of whole numbers.
    fn integer() -> i64 = Column::integer();
    /// Declares a column of exact numbers, in units of their last decimal, as [`Column::decimal`] does.
    fn decimal(decimals: u8) -> i64 = Column::decimal(decimals);
    /// Declares a column of floats. They are written as [decimals](Self::decimal) are, and rounded as by
    /// [`str::parse`]. An infinity or a NaN is a bad row.
    fn float() -> f64 = Column::new(Kind::Float);
    /// Declares a column of floats in which large whole numbers stay exact.
    fn number() -> Number = Column::new(Kind::Number);
    /// Declares a column of dates or times in a [standard](TimeFormat::Standard) form.
    fn time() -> Time = Column::time(TimeFormat::Standard);
    /// Declares a column of times in `format`, such as `"%d/%m/%Y"` or `"unix"`.
    fn time_in(format: impl Into<TimeFormat>) -> Time = Column::time(format.into());
}

impl Table {
    /// Lets the values of the column that is declared next be [missing](Column::optional).
    ///
    /// Its field then gives an `Option`, so a missing value can't be forgotten:
    ///
    /// ```compile_fail
    /// let mut trips = linefold::Table::delimited();
    /// let tip = trips.optional().float("tip");
    /// linefold::Input::bytes("tip\nNA\n").table(trips).filter(|row| row[tip] > 0.0);
    /// ```
    pub fn optional(&mut self) -> OptionalColumn<'_> {
        OptionalColumn(self)
    }

    /// Turns the text column at `index` into a key column. The reader then doesn't check it for
    /// UTF-8, so the caller must group by it, which checks each distinct key.
    pub(crate) fn leave_unchecked(&mut self, index: usize) {
        if let Some(column) = self.columns.get_mut(index).filter(|column| column.kind == Kind::Text)
        {
            column.kind = Kind::Key;
        }
    }

    fn add<T>(&mut self, column: Column, place: Place) -> Field<T> {
        let index = self.push(Column { place, ..column });
        Field { index, id: self.ids[index], value: PhantomData }
    }
}

/// One good row of a [`Table`]. Index it by a [`Field`], or [`get`](Self::get) one that is optional.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub(crate) rows: &'a Rows<'a>,
    pub(crate) index: usize,
}

impl<'a> Row<'a> {
    /// The value of `field`. Text comes as a `&str`.
    #[inline]
    #[track_caller]
    pub fn get<T: Cell>(&self, field: Field<T>) -> T::Ref<'a> {
        T::from_present(field.view(self.rows).get(self.index))
    }

    /// The text of any `field`, as it is written but for its quotes and escapes. `None` if it is missing.
    #[inline]
    #[track_caller]
    pub fn bytes<T: Cell>(&self, field: Field<T>) -> Option<&'a [u8]> {
        let is_present = field.view(self.rows).is_present(self.index);
        self.rows.text(field.index).get(self.index).filter(|_| is_present)
    }

    /// The whole row as it is in the input, without its line end.
    pub fn record(&self) -> &'a [u8] {
        self.rows.record(self.index)
    }
}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Row").field(&String::from_utf8_lossy(self.record())).finish()
    }
}

impl Index<Field<String>> for Row<'_> {
    type Output = str;

    #[inline]
    fn index(&self, field: Field<String>) -> &str {
        self.get(field)
    }
}

/// The type of a [`Field`]. It can't be implemented outside this crate.
pub trait Cell: Value {
    /// The type without its `Option`.
    type Present: Scalar;

    #[doc(hidden)]
    fn from_present<'a>(value: Option<<Self::Present as Value>::Ref<'a>>) -> Self::Ref<'a>;

    #[doc(hidden)]
    const IS_OPTIONAL: bool;
}

/// A [`Cell`] that is not an `Option`.
pub trait Scalar: Value {
    /// A batch's values of one column.
    #[doc(hidden)]
    type Values<'a>: Copy;

    #[doc(hidden)]
    fn values<'a>(rows: &Rows<'a>, column: usize) -> Self::Values<'a>;

    #[doc(hidden)]
    fn at<'a>(values: Self::Values<'a>, row: usize) -> Self::Ref<'a>;

    /// The element type of the slice that `as_slice` returns.
    #[doc(hidden)]
    type Stored: Copy + 'static;

    /// The values as a plain slice, if they are stored as one.
    #[doc(hidden)]
    fn as_slice<'a>(values: Self::Values<'a>) -> Option<&'a [Self::Stored]>;

    #[doc(hidden)]
    fn from_stored<'a>(stored: Self::Stored) -> Self::Ref<'a>;

    #[doc(hidden)]
    #[inline(always)]
    fn as_text<'a>(_values: Self::Values<'a>) -> Option<Fields<'a>> {
        None
    }
}

impl<T: Scalar> Cell for T {
    type Present = T;
    const IS_OPTIONAL: bool = false;

    #[inline]
    fn from_present<'a>(value: Option<T::Ref<'a>>) -> T::Ref<'a> {
        value.expect("a row with a missing value is bad")
    }
}

impl<T: Scalar> Cell for Option<T> {
    type Present = T;
    const IS_OPTIONAL: bool = true;

    #[inline]
    fn from_present<'a>(value: Option<T::Ref<'a>>) -> Option<T::Ref<'a>> {
        value
    }
}

macro_rules! stored_as_is {
    ($($type:ty: $buffer:ident),*) => {$(
        impl Scalar for $type {
            type Values<'a> = &'a [$type];
            type Stored = $type;

            #[inline]
            fn as_slice<'a>(values: Self::Values<'a>) -> Option<&'a [$type]> {
                Some(values)
            }

            #[inline]
            fn from_stored<'a>(stored: $type) -> Self::Ref<'a> {
                stored
            }

            #[inline]
            fn values<'a>(rows: &Rows<'a>, column: usize) -> &'a [$type] {
                &rows.values[column].$buffer[rows.rows.clone()]
            }

            #[inline]
            fn at<'a>(values: Self::Values<'a>, row: usize) -> Self::Ref<'a> {
                values[row]
            }
        }

        impl Index<Field<$type>> for Row<'_> {
            type Output = $type;

            #[inline]
            fn index(&self, field: Field<$type>) -> &$type {
                &field.view(self.rows).values[self.index]
            }
        }
    )*};
}

stored_as_is!(i64: integers, f64: floats, Time: times);

impl Scalar for String {
    type Values<'a> = Fields<'a>;
    type Stored = std::convert::Infallible;

    #[inline]
    fn as_slice<'a>(_: Self::Values<'a>) -> Option<&'a [std::convert::Infallible]> {
        None
    }

    #[inline]
    fn from_stored<'a>(never: std::convert::Infallible) -> Self::Ref<'a> {
        match never {}
    }

    #[inline]
    fn values<'a>(rows: &Rows<'a>, column: usize) -> Fields<'a> {
        rows.text(column)
    }

    #[inline]
    fn at<'a>(values: Self::Values<'a>, row: usize) -> Self::Ref<'a> {
        let text = values.get(row).and_then(|text| str::from_utf8(text).ok());
        text.expect("a row whose text is not UTF-8 is bad")
    }

    #[inline(always)]
    fn as_text<'a>(values: Self::Values<'a>) -> Option<Fields<'a>> {
        Some(values)
    }
}

impl Scalar for Number {
    type Values<'a> = (&'a [f64], &'a [f64]);
    type Stored = f64;

    #[inline]
    fn as_slice<'a>((nearest, rests): Self::Values<'a>) -> Option<&'a [f64]> {
        rests.is_empty().then_some(nearest)
    }

    #[inline]
    fn from_stored<'a>(nearest: f64) -> Self::Ref<'a> {
        Number { nearest, rest: 0.0 }
    }

    #[inline]
    fn values<'a>(rows: &Rows<'a>, column: usize) -> Self::Values<'a> {
        let rests = rows.values[column].rests.get(rows.rows.clone());
        (f64::values(rows, column), rests.unwrap_or_default())
    }

    #[inline]
    fn at<'a>((nearest, rests): Self::Values<'a>, row: usize) -> Self::Ref<'a> {
        Number { nearest: nearest[row], rest: rests.get(row).copied().unwrap_or(0.0) }
    }
}

/// One column of a batch, looked up once for all its rows.
pub(crate) struct View<'a, T: Scalar> {
    pub(crate) values: T::Values<'a>,
    /// Whether each row has a value. It may be empty, which means that all rows have one.
    pub(crate) present: &'a [bool],
}

impl<'a, T: Scalar> View<'a, T> {
    #[inline]
    pub(crate) fn is_present(&self, row: usize) -> bool {
        self.present.get(row) != Some(&false)
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> Option<T::Ref<'a>> {
        self.is_present(row).then(|| T::at(self.values, row))
    }
}

impl<T: Cell> Field<T> {
    /// This column's values in `rows`. Panics if those are rows of another table.
    #[inline]
    #[track_caller]
    pub(crate) fn view<'a>(self, rows: &Rows<'a>) -> View<'a, T::Present> {
        assert!(self.is_of(rows.table), "the field is of another table");
        let present = rows.values[self.index].present.get(rows.rows.clone());
        let present = present.filter(|_| T::IS_OPTIONAL).unwrap_or_default();
        View { values: T::Present::values(rows, self.index), present }
    }

    /// The same column as another type, which the caller knows it to have.
    pub(crate) fn retyped<U>(self) -> Field<U> {
        Field { index: self.index, id: self.id, value: PhantomData }
    }

    #[inline]
    fn is_of(self, table: &Table) -> bool {
        table.ids.get(self.index) == Some(&self.id)
    }
}
