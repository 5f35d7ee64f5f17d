//! The types that a key can have.

use std::iter::Peekable;

use super::encoding::{Encoder, KeyPart, KeyParts};
use crate::collect::for_tuples;
use crate::table::{Number, Time};

/// The type of a key or a column: `String`, an integer, `bool`, `f64`, [`Number`], [`Time`], an
/// `Option` of one, or a tuple of those. It can't be implemented outside this crate.
///
/// Keys are in the order of their values, with text by its bytes and `None` last.
pub trait Value: 'static {
    /// The form in which a value is handed out: the same, but with `&str` for `String`.
    type Ref<'a>;

    /// Whether a value is always encoded as exactly one part, which is never the missing part. Only such
    /// a type can go in an `Option`, or `None` could not be told from a value.
    #[doc(hidden)]
    const IS_ONE_PART: bool = true;

    #[doc(hidden)]
    fn as_ref(&self) -> Self::Ref<'_>;

    #[doc(hidden)]
    fn encode(value: Self::Ref<'_>, out: &mut Encoder);

    #[doc(hidden)]
    fn decode<'a>(parts: &mut Peekable<KeyParts<'a>>) -> Self::Ref<'a>;
}

/// One part of a key whose columns were [chosen at run time](super::AnyKey).
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum AnyValue<'a> {
    Text(&'a str),
    Number(Number),
    Time(Time),
    Missing,
}

const MISMATCH: &str = "a key is decoded as the type that encoded it";

macro_rules! copied_values {
    ($($type:ty: |$value:ident, $out:ident| $encode:expr, $part:pat => $decode:expr;)*) => {$(
        impl Value for $type {
            type Ref<'a> = $type;

            #[inline]
            fn as_ref(&self) -> Self {
                *self
            }

            #[inline(always)]
            fn encode($value: Self, $out: &mut Encoder) {
                $encode;
            }

            #[inline]
            fn decode(parts: &mut Peekable<KeyParts<'_>>) -> Self {
                let Some($part) = parts.next() else { unreachable!("{MISMATCH}") };
                $decode
            }
        }
    )*};
}

copied_values! {
    f64: |value, out| out.float(value), KeyPart::Number(number) => number.nearest;
    Number: |value, out| out.number(value), KeyPart::Number(number) => number;
    Time: |value, out| out.time(value), KeyPart::Time(time) => time;
    bool: |value, out| out.integer(value.into()), KeyPart::Number(number) => number.nearest != 0.0;
}

macro_rules! integer_values {
    ($($type:ty)*) => {
        copied_values! {$(
            $type: |value, out| match i64::try_from(value as i128) {
                Ok(integer) => out.integer(integer),
                Err(_) => out.number(Number::from_i128(value as i128)),
            }, KeyPart::Number(number) => number.to_i128().expect(MISMATCH) as $type;
        )*}
    };
}

integer_values!(u8 u16 u32 u64 usize i8 i16 i32 i64);

impl Value for String {
    type Ref<'a> = &'a str;

    #[inline]
    fn as_ref(&self) -> &str {
        self
    }

    #[inline]
    fn encode(value: &str, out: &mut Encoder) {
        out.text(value);
    }

    #[inline]
    fn decode<'a>(parts: &mut Peekable<KeyParts<'a>>) -> &'a str {
        let Some(KeyPart::Text(text)) = parts.next() else { unreachable!("{MISMATCH}") };
        str::from_utf8(text).expect("a key's text was checked")
    }
}

impl<T: Value> Value for Option<T> {
    type Ref<'a> = Option<T::Ref<'a>>;

    #[inline]
    fn as_ref(&self) -> Self::Ref<'_> {
        Option::as_ref(self).map(T::as_ref)
    }

    #[inline(always)]
    fn encode(value: Self::Ref<'_>, out: &mut Encoder) {
        const { assert!(T::IS_ONE_PART, "an optional key is one plain value") };
        match value {
            Some(value) => T::encode(value, out),
            None => out.missing(),
        }
    }

    #[inline]
    fn decode<'a>(parts: &mut Peekable<KeyParts<'a>>) -> Self::Ref<'a> {
        parts.next_if_eq(&KeyPart::Missing).is_none().then(|| T::decode(parts))
    }

    const IS_ONE_PART: bool = false;
}

impl Value for () {
    type Ref<'a> = ();
    const IS_ONE_PART: bool = false;

    fn as_ref(&self) {}

    #[inline]
    fn encode((): (), out: &mut Encoder) {
        out.no_parts();
    }

    fn decode(_: &mut Peekable<KeyParts<'_>>) {}
}

macro_rules! value_tuple {
    ($($type:ident $at:tt),*) => {
        impl<$($type: Value),*> Value for ($($type,)*) {
            type Ref<'a> = ($($type::Ref<'a>,)*);
            const IS_ONE_PART: bool = false;

            #[inline]
            fn as_ref(&self) -> Self::Ref<'_> {
                ($(self.$at.as_ref(),)*)
            }

            #[inline]
            fn encode(value: Self::Ref<'_>, out: &mut Encoder) {
                $(
                    if $at != 0 {
                        out.between();
                    }
                    $type::encode(value.$at, out);
                )*
            }

            #[inline]
            fn decode<'a>(parts: &mut Peekable<KeyParts<'a>>) -> Self::Ref<'a> {
                ($($type::decode(parts),)*)
            }
        }
    };
}

for_tuples!(value_tuple);

/// The key of a `Vec` of [`AnyKey`](super::AnyKey). In a tuple it must come last.
impl Value for Vec<AnyValue<'static>> {
    type Ref<'a> = Vec<AnyValue<'a>>;
    const IS_ONE_PART: bool = false;

    fn as_ref(&self) -> Self::Ref<'_> {
        self.clone()
    }

    fn encode(values: Self::Ref<'_>, out: &mut Encoder) {
        if values.is_empty() {
            out.no_parts();
        }
        for (at, value) in values.into_iter().enumerate() {
            if at != 0 {
                out.between();
            }
            match value {
                AnyValue::Text(text) => out.text(text),
                AnyValue::Number(number) => out.number(number),
                AnyValue::Time(time) => out.time(time),
                AnyValue::Missing => out.missing(),
            }
        }
    }

    fn decode<'a>(parts: &mut Peekable<KeyParts<'a>>) -> Self::Ref<'a> {
        let mut values = Vec::with_capacity(1);
        while let Some(part) = parts.peek() {
            values.push(match part {
                KeyPart::Text(_) => AnyValue::Text(String::decode(parts)),
                KeyPart::Number(_) => AnyValue::Number(Number::decode(parts)),
                KeyPart::Time(_) => AnyValue::Time(Time::decode(parts)),
                KeyPart::Missing => {
                    parts.next();
                    AnyValue::Missing
                }
            });
        }
        values
    }
}
