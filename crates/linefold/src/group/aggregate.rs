//! What is worked out for each group.

use std::marker::PhantomData;

use super::Value;
use crate::collect::{for_tuples, key_map::AddTotals};
use crate::table::{Cell, Field, Number, Row, Scalar};
use crate::{FloatSum, FloatSummary, Merge, Summary};

/// The type of a [`Cell`]'s value when it is not missing.
type Present<'a, T> = <<T as Cell>::Present as Value>::Ref<'a>;

/// A column of whole numbers, and the function that adds the totals of some of its values to a state.
type OfTotals<S> = (Field<Option<i64>>, AddTotals<S>);

/// What to work out for each group. The [module](super) lists the usual choices.
///
/// Implement it to choose among aggregates at run time:
///
/// ```
/// use linefold::group::{Aggregate, Updates};
/// use linefold::{Field, Input, Table};
///
/// enum Total {
///     Rows,
///     Of(Field<i64>),
/// }
///
/// impl Aggregate for Total {
///     type State = i64;
///
///     fn start(&self) -> i64 {
///         0
///     }
///
///     fn update(&self, groups: &mut impl Updates<i64>) {
///         match *self {
///             Self::Rows => groups.each_row(|total, _| *total += 1),
///             Self::Of(field) => groups.each_value(field, |total, value| *total += value),
///         }
///     }
/// }
///
/// let mut table = Table::delimited();
/// let totals = [Total::Rows, Total::Of(table.integer("n"))];
/// assert_eq!(Input::bytes("n\n5\n7\n").table(table).rows().aggregate(totals)?, [2, 12]);
/// # Ok::<(), linefold::Error>(())
/// ```
pub trait Aggregate: Sync {
    /// What each group keeps, and has in the end.
    type State: Merge + Send;

    /// The state of a group that has had no row.
    fn start(&self) -> Self::State;

    /// Takes in a batch of rows. Batches come in any order.
    fn update(&self, groups: &mut impl Updates<Self::State>);

    /// Whether `update` may look at the column at this index. If it doesn't read the key's column, that
    /// text need only be checked once for each group.
    #[doc(hidden)]
    fn may_read(&self, _column: usize) -> bool {
        true
    }

    /// Returns `Some` if the state depends only on the count, sum, minimum and maximum of one column of
    /// whole numbers. The map may then total some rows by a faster path, and `update` is not given those.
    #[doc(hidden)]
    fn of_totals(&self) -> Option<OfTotals<Self::State>> {
        None
    }
}

/// A batch of rows, each with the state `S` of its group.
pub trait Updates<S> {
    /// Calls `add` for each row.
    fn each_row(&mut self, add: impl FnMut(&mut S, &Row<'_>));

    /// Calls `add` for each value of `field` that is not missing. This is quicker.
    fn each_value<T: Cell>(&mut self, field: Field<T>, add: impl FnMut(&mut S, Present<'_, T>));
}

/// Lets one aggregate of a tuple, array or `Vec` update its own part of the combined state. The fields
/// are the updates of the whole state, and a function that picks out the part.
struct PartOf<'u, U, F, S>(&'u mut U, F, PhantomData<S>);

impl<'u, U, F, S> PartOf<'u, U, F, S> {
    #[inline(always)]
    fn new<P>(whole: &'u mut U, part: F) -> Self
    where
        F: Fn(&mut S) -> &mut P + Copy,
    {
        Self(whole, part, PhantomData)
    }
}

impl<U: Updates<S>, F: Fn(&mut S) -> &mut P + Copy, S, P> Updates<P> for PartOf<'_, U, F, S> {
    #[inline]
    fn each_row(&mut self, mut add: impl FnMut(&mut P, &Row<'_>)) {
        let part = self.1;
        self.0.each_row(move |state, row| add(part(state), row));
    }

    #[inline]
    fn each_value<T: Cell>(
        &mut self,
        field: Field<T>,
        mut add: impl FnMut(&mut P, Present<'_, T>),
    ) {
        let part = self.1;
        self.0.each_value(
            field,
            #[inline(always)]
            move |state, value| add(part(state), value),
        );
    }
}

macro_rules! aggregate_tuple {
    ($($type:ident $at:tt),*) => {
        impl<$($type: Aggregate),*> Aggregate for ($($type,)*) {
            type State = ($($type::State,)*);

            fn start(&self) -> Self::State {
                ($(self.$at.start(),)*)
            }

            #[inline]
            fn update(&self, groups: &mut impl Updates<Self::State>) {
                $(self.$at.update(&mut PartOf::new(groups, |state: &mut Self::State| &mut state.$at));)*
            }

            fn may_read(&self, column: usize) -> bool {
                $(self.$at.may_read(column))||*
            }
        }
    };
}

for_tuples!(aggregate_tuple);

/// Works out nothing, which leaves the distinct keys.
impl Aggregate for () {
    type State = ();

    fn start(&self) {}

    fn update(&self, _: &mut impl Updates<()>) {}
}

#[inline]
fn update_each<A: Aggregate, S: AsMut<[A::State]>>(all: &[A], groups: &mut impl Updates<S>) {
    for (at, aggregate) in all.iter().enumerate() {
        aggregate.update(&mut PartOf::new(groups, move |state: &mut S| &mut state.as_mut()[at]));
    }
}

impl<A: Aggregate, const N: usize> Aggregate for [A; N] {
    type State = [A::State; N];

    fn start(&self) -> Self::State {
        self.each_ref().map(A::start)
    }

    fn update(&self, groups: &mut impl Updates<Self::State>) {
        update_each(self, groups);
    }
}

impl<A: Aggregate> Aggregate for Vec<A> {
    type State = Box<[A::State]>;

    fn start(&self) -> Self::State {
        self.iter().map(A::start).collect()
    }

    fn update(&self, groups: &mut impl Updates<Self::State>) {
        update_each(self, groups);
    }
}

/// Counts the rows.
pub fn count() -> impl Aggregate<State = u64> + Copy {
    Count
}

#[derive(Clone, Copy)]
struct Count;

impl Aggregate for Count {
    type State = u64;

    fn start(&self) -> u64 {
        0
    }

    #[inline]
    fn update(&self, groups: &mut impl Updates<u64>) {
        groups.each_row(|count, _| *count += 1);
    }

    fn may_read(&self, _: usize) -> bool {
        false
    }
}

/// Starts each group with `start`, and gives `add` each of its rows, in any order.
///
/// ```
/// use linefold::{FloatSum, Input, Table, group};
///
/// let mut orders = Table::delimited();
/// let (price, amount) = (orders.float("price"), orders.float("amount"));
/// let revenue = group::fold(FloatSum::new, |sum, row| sum.add(row[price] * row[amount]));
/// let input = Input::bytes("price,amount\n2.5,4\n1,3\n").table(orders);
/// assert_eq!(input.rows().aggregate(revenue)?.value(), 13.0);
/// # Ok::<(), linefold::Error>(())
/// ```
pub fn fold<S: Merge + Send>(
    start: impl Fn() -> S + Sync,
    add: impl Fn(&mut S, &Row<'_>) + Sync,
) -> impl Aggregate<State = S> {
    RowFold(start, add)
}

/// The aggregate of [`fold`]: its `start` and `add` functions.
struct RowFold<I, F>(I, F);

impl<S: Merge + Send, I: Fn() -> S + Sync, F: Fn(&mut S, &Row<'_>) + Sync> Aggregate
    for RowFold<I, F>
{
    type State = S;

    fn start(&self) -> S {
        (self.0)()
    }

    #[inline]
    fn update(&self, groups: &mut impl Updates<S>) {
        groups.each_row(&self.1);
    }
}

/// An aggregate of the values of one column.
struct ValueFold<T, S, I, F> {
    field: Field<T>,
    start: I,
    add: F,
    /// Set only for the sum or summary of a column of whole numbers. See [`Aggregate::of_totals`].
    add_totals: Option<AddTotals<S>>,
}

impl<T: Cell, S: Merge + Send, I, F> Aggregate for ValueFold<T, S, I, F>
where
    I: Fn() -> S + Sync,
    F: Fn(&mut S, Present<'_, T>) + Sync,
{
    type State = S;

    fn start(&self) -> S {
        (self.start)()
    }

    #[inline]
    fn update(&self, groups: &mut impl Updates<S>) {
        groups.each_value(self.field, &self.add);
    }

    fn may_read(&self, column: usize) -> bool {
        column == self.field.index
    }

    fn of_totals(&self) -> Option<OfTotals<S>> {
        self.add_totals.map(|add_totals| (self.field.retyped(), add_totals))
    }
}

/// Aggregates of a column. All leave missing values out.
impl<T: Cell> Field<T> {
    /// The exact sum: an `i128` of integers or decimals, and a [`FloatSum`] of floats or numbers.
    pub fn sum(self) -> impl Aggregate<State = <T::Present as Numeric>::Sum>
    where
        T::Present: Numeric,
    {
        let (add, add_totals) = (T::Present::add_to_sum, T::Present::ADD_TOTALS_TO_SUM);
        ValueFold { field: self, start: Default::default, add, add_totals }
    }

    /// The count, minimum, mean, maximum and sum: a [`Summary`] of integers or decimals, and a
    /// [`FloatSummary`] of floats or numbers.
    pub fn summary(self) -> impl Aggregate<State = <T::Present as Numeric>::Summary>
    where
        T::Present: Numeric,
    {
        let (add, add_totals) = (T::Present::add_to_summary, T::Present::ADD_TOTALS_TO_SUMMARY);
        ValueFold { field: self, start: Default::default, add, add_totals }
    }

    /// Starts each group with `start`, and gives `add` each of its values, in any order.
    ///
    /// ```
    /// use std::collections::HashSet;
    /// use linefold::{Input, Table};
    ///
    /// let mut visits = Table::delimited();
    /// let (page, user) = (visits.text("page"), visits.integer("user"));
    /// let users = user.fold(HashSet::new, |users, user| _ = users.insert(user));
    /// let by_page = Input::bytes("page,user\n/,7\n/,8\n/,7\n").table(visits).group_by(page, users)?;
    /// assert_eq!(by_page.get("/").map(HashSet::len), Some(2));
    /// # Ok::<(), linefold::Error>(())
    /// ```
    pub fn fold<S: Merge + Send>(
        self,
        start: impl Fn() -> S + Sync,
        add: impl Fn(&mut S, Present<'_, T>) + Sync,
    ) -> impl Aggregate<State = S> {
        ValueFold { field: self, start, add, add_totals: None }
    }
}

/// A type of column that can be added up.
pub trait Numeric: Scalar {
    /// The result of [`Field::sum`].
    type Sum: Merge + Default + Send;
    /// The result of [`Field::summary`].
    type Summary: Merge + Default + Send;

    #[doc(hidden)]
    const ADD_TOTALS_TO_SUM: Option<AddTotals<Self::Sum>> = None;

    #[doc(hidden)]
    const ADD_TOTALS_TO_SUMMARY: Option<AddTotals<Self::Summary>> = None;

    #[doc(hidden)]
    fn add_to_sum(sum: &mut Self::Sum, value: Self::Ref<'_>);

    #[doc(hidden)]
    fn add_to_summary(summary: &mut Self::Summary, value: Self::Ref<'_>);
}

impl Numeric for i64 {
    type Sum = i128;
    type Summary = Summary;

    const ADD_TOTALS_TO_SUM: Option<AddTotals<i128>> = Some(|sum, totals| *sum += totals.sum());
    const ADD_TOTALS_TO_SUMMARY: Option<AddTotals<Summary>> = Some(Summary::merge_from);

    #[inline(always)]
    fn add_to_sum(sum: &mut i128, value: Self::Ref<'_>) {
        *sum += i128::from(value);
    }

    #[inline(always)]
    fn add_to_summary(summary: &mut Summary, value: Self::Ref<'_>) {
        summary.add(value);
    }
}

macro_rules! numeric_as_floats {
    ($($type:ty: $add_to_sum:path, $to_float:path;)*) => {$(
        impl Numeric for $type {
            type Sum = FloatSum;
            type Summary = FloatSummary;

            #[inline(always)]
            fn add_to_sum(sum: &mut FloatSum, value: Self::Ref<'_>) {
                $add_to_sum(sum, value);
            }

            #[inline(always)]
            fn add_to_summary(summary: &mut FloatSummary, value: Self::Ref<'_>) {
                summary.add($to_float(value));
            }
        }
    )*};
}

numeric_as_floats! {
    f64: FloatSum::add, f64::from;
    Number: FloatSum::add_number, Number::to_f64;
}
