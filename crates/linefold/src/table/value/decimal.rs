//! The plain parser of numbers, which alone defines what is valid and words the error.

use crate::table::column::Kind;
use crate::table::fields::trim;
use crate::table::{TableError, excerpt};

/// The character between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl DecimalMark {
    pub(in crate::table) fn byte(self) -> u8 {
        match self {
            Self::Point => b'.',
            Self::Comma => b',',
        }
    }
}

/// How a file writes its numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Notation {
    /// The mark that the user gave, or else the one at the top of the file.
    pub(in crate::table) mark: DecimalMark,
    pub(in crate::table) mark_is_given: bool,
    /// Whether the top of the file shows that a point before three digits is a decimal mark.
    pub(in crate::table) trusts_point: bool,
    /// Whether a number may have marks between its thousands.
    pub(in crate::table) groups_thousands: bool,
}

impl Notation {
    /// That of programs, which write no commas. One could stand for decimals or thousands.
    pub(in crate::table) const PLAIN: Self = Self { groups_thousands: false, ..Self::POINT };

    /// A decimal point, and perhaps commas between thousands.
    pub(in crate::table) const POINT: Self = Self {
        mark: DecimalMark::Point,
        mark_is_given: true,
        trusts_point: true,
        groups_thousands: true,
    };

    /// The notation that the first fields of each column of numbers show, unless a mark is `given`.
    pub(in crate::table) fn find<'a>(
        given: Option<DecimalMark>,
        is_parted_by_commas: bool,
        columns: impl Iterator<Item = impl Iterator<Item = &'a [u8]>>,
    ) -> Self {
        if let Some(mark) = given {
            return Self { mark, ..Self::POINT };
        }
        let (mut has_comma, mut has_point) = (false, false);
        // Whether some column has a point in every number, and whether some has one only in some.
        let (mut is_always, mut is_sometimes) = (false, false);
        for column in columns {
            let (mut with_point, mut without) = (false, false);
            for number in column.filter(|field| is_number(field)) {
                let shown = shown_mark(number);
                has_comma |= shown == Some(DecimalMark::Comma);
                has_point |= shown == Some(DecimalMark::Point);
                *if number.contains(&b'.') { &mut with_point } else { &mut without } = true;
            }
            is_always |= with_point && !without;
            is_sometimes |= with_point && without;
        }
        Self {
            mark: if has_comma { DecimalMark::Comma } else { DecimalMark::Point },
            mark_is_given: false,
            trusts_point: !has_comma
                && (is_parted_by_commas || has_point || is_always && !is_sometimes),
            groups_thousands: true,
        }
    }
}

/// How the numbers of a column are written.
#[derive(Clone, Copy, Debug)]
pub(in crate::table) struct Format {
    pub(in crate::table) decimals: u8,
    /// No sign, and at most `u32::MAX`.
    pub(in crate::table) unsigned: bool,
    pub(in crate::table) mark: DecimalMark,
    pub(in crate::table) mark_is_given: bool,
    pub(in crate::table) trusts_point: bool,
    pub(in crate::table) groups_thousands: bool,
}

/// A valid number, taken apart.
#[derive(Clone, Copy)]
pub(super) struct Parts<'a> {
    /// The whole field, without spaces around it.
    pub(super) text: &'a [u8],
    pub(super) negative: bool,
    /// Digits, perhaps with marks between their thousands.
    pub(super) whole: &'a [u8],
    pub(super) fraction: &'a [u8],
    pub(super) exponent: i16,
}

impl Format {
    pub(in crate::table) fn new(kind: Kind, notation: Notation) -> Self {
        let Notation { mark, mark_is_given, trusts_point, groups_thousands } = notation;
        let decimals = match kind {
            Kind::Decimal { decimals } => decimals,
            Kind::Float | Kind::Number => u8::MAX,
            _ => 0,
        };
        let unsigned = kind == Kind::Unsigned;
        Self { decimals, unsigned, mark, mark_is_given, trusts_point, groups_thousands }
    }

    /// Whether `mark` before three digits might just as well separate thousands.
    pub(in crate::table) fn doubts(self, mark: u8) -> bool {
        let usual = mark == b'.' && self.trusts_point && self.decimals > 0;
        !self.mark_is_given && !usual
    }

    /// Takes `field` apart. This decides what a number looks like, for floats too.
    pub(super) fn split(self, field: &[u8]) -> Result<Parts<'_>, TableError> {
        let text = trim(field);
        let not_a_number = || match text {
            [] => TableError::MissingNumber,
            _ => TableError::NotANumber { text: excerpt(text) },
        };
        let (negative, unsigned) = split_sign(text);
        let (digits, exponent) =
            if self.unsigned { (unsigned, 0) } else { split_exponent(unsigned) };
        let (whole, fraction) = match self.find_mark(digits, digits.len() < unsigned.len()) {
            Mark::At(at) if at + 1 == digits.len() => return Err(not_a_number()),
            Mark::At(at) if digits[..at].contains(&digits[at]) => return Err(not_a_number()),
            Mark::At(at) => (&digits[..at], &digits[at + 1..]),
            Mark::None => (digits, &[][..]),
            Mark::Ambiguous => return Err(TableError::AmbiguousMark { text: excerpt(text) }),
        };
        let is_whole = all_digits(whole) || self.groups_thousands && is_grouped(whole);
        if digits.is_empty() || !is_whole || !all_digits(fraction) {
            return Err(not_a_number());
        }
        if self.unsigned && unsigned.len() < text.len() {
            return Err(TableError::Signed { text: excerpt(text) });
        }
        Ok(Parts { text, negative, whole, fraction, exponent })
    }

    /// Reads `field` in units of the last decimal.
    pub(in crate::table) fn parse(self, field: &[u8]) -> Result<i64, TableError> {
        let Parts { text, negative, whole, fraction, exponent } = self.split(field)?;
        // The power of ten by which the digits, read as a whole number, are too small.
        let scale = i64::from(self.decimals) + i64::from(exponent) - fraction.len() as i64;
        let all = whole.iter().chain(fraction).filter(|byte| byte.is_ascii_digit());
        let excess = usize::try_from(-scale).unwrap_or(0);
        if all.clone().rev().take(excess).any(|&digit| digit != b'0') {
            let (text, decimals) = (excerpt(text), self.decimals);
            return Err(TableError::TooManyDecimals { text, decimals });
        }
        let kept = all.clone().count().saturating_sub(excess);
        all.take(kept)
            .map(|digit| u64::from(digit - b'0'))
            .chain((0..scale.min(20)).map(|_| 0))
            .try_fold(0_u64, |size, digit| size.checked_mul(10)?.checked_add(digit))
            .filter(|&size| !self.unsigned || size <= u32::MAX.into())
            .and_then(|size| {
                if negative { 0_i64.checked_sub_unsigned(size) } else { size.try_into().ok() }
            })
            .ok_or_else(|| TableError::OutOfRange { text: excerpt(text) })
    }

    fn find_mark(self, digits: &[u8], has_exponent: bool) -> Mark {
        let Some(at) = digits.iter().rposition(|byte| matches!(byte, b'.' | b',')) else {
            return Mark::None;
        };
        if self.mark_is_given {
            return if digits[at] == self.mark.byte() { Mark::At(at) } else { Mark::None };
        }
        match is_grouped(digits) {
            true if at > 3 => Mark::None,
            true if self.doubts(digits[at]) && !has_exponent => Mark::Ambiguous,
            _ => Mark::At(at),
        }
    }
}

enum Mark {
    At(usize),
    None,
    Ambiguous,
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        // The second is U+2212, the typographer's minus.
        [b'-', rest @ ..] | [0xE2, 0x88, 0x92, rest @ ..] => (true, rest),
        [b'+', rest @ ..] | rest => (false, rest),
    }
}

/// Takes off an ending such as `E+03`, which spreadsheets give to large and small numbers.
fn split_exponent(text: &[u8]) -> (&[u8], i16) {
    let split = text
        .iter()
        .position(|byte| matches!(byte, b'e' | b'E'))
        .and_then(|at| Some((&text[..at], str::from_utf8(&text[at + 1..]).ok()?.parse().ok()?)));
    split.unwrap_or((text, 0))
}

fn all_digits(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_digit)
}

/// Whether `text` is a whole number with one kind of mark between its thousands.
fn is_grouped(text: &[u8]) -> bool {
    let (first, groups) = text.as_rchunks::<4>();
    let Some(&[mark @ (b'.' | b','), ..]) = groups.first() else { return false };
    matches!(first, [b'1'..=b'9', ..])
        && all_digits(first)
        && groups.iter().all(|group| group[0] == mark && all_digits(&group[1..]))
}

/// Whether `field` is one of the usual ways to write that there is no value.
#[inline]
pub(in crate::table) fn is_missing(field: &[u8]) -> bool {
    let is = |field: &[u8], word: &str| field.eq_ignore_ascii_case(word.as_bytes());
    match trim(field) {
        b"" | b"-" | b"." | b"?" | b"--" | b"**" | br"\N" => true,
        field @ [_, _] => is(field, "NA"),
        field @ [_, _, _] => is(field, "N/A") || is(field, "NaN"),
        field @ [_, _, _, _] => is(field, "null") || is(field, "None") || is(field, "#N/A"),
        _ => false,
    }
}

/// Whether `field` is a number with one decimal mark or the other.
pub(in crate::table) fn is_number(field: &[u8]) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].into_iter().any(|mark| is_number_with(mark, field))
}

fn is_number_with(mark: DecimalMark, field: &[u8]) -> bool {
    // This spares most words the making of an error.
    field.last().is_some_and(|last| !last.is_ascii_alphabetic())
        && Format::new(Kind::Float, Notation { mark, ..Notation::POINT }).split(field).is_ok()
}

/// The decimal mark that the writer of `number` must have had, if only one could give it.
fn shown_mark(number: &[u8]) -> Option<DecimalMark> {
    let fits = |mark| is_number_with(mark, number);
    match (fits(DecimalMark::Point), fits(DecimalMark::Comma)) {
        (true, false) => Some(DecimalMark::Point),
        (false, true) => Some(DecimalMark::Comma),
        _ => None,
    }
}

/// Whether `field` starts with a digit, or is nothing but signs and marks.
fn begins_like_a_number(field: &[u8]) -> bool {
    let rest = after_signs(field);
    let first = rest.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
    !field.is_empty() && (rest.is_empty() || first.is_some_and(char::is_numeric))
}

/// Whether `field` is a number, a damaged one or a stand-in for one, as opposed to a heading.
pub(in crate::table) fn stands_for_a_number(field: &[u8]) -> bool {
    const STAND_INS: [&str; 9] =
        ["inf", "infinity", "nan", "none", "nil", "n.a.", "<NA>", r"\N", "?"];
    let is_stand_in = |word: &&str| after_signs(field).eq_ignore_ascii_case(word.as_bytes());
    match field {
        _ if begins_like_a_number(field) || STAND_INS.iter().any(is_stand_in) => true,
        // A failed formula, such as `#DIV/0!` or `#NAME?`.
        [b'#', .., b'!' | b'?'] | b"#N/A" => true,
        // A comment.
        [b'#', ..] => false,
        // As in `$5`, `(5.0)` and `<0.1`.
        _ => {
            let text = String::from_utf8_lossy(field);
            text.contains(char::is_numeric) && !text.contains(char::is_alphabetic)
        }
    }
}

fn after_signs(field: &[u8]) -> &[u8] {
    let unsigned = split_sign(field).1;
    &unsigned[unsigned.iter().take_while(|byte| b"+-.,".contains(byte)).count()..]
}
