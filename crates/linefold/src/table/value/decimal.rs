//! The plain parser of numbers. It alone defines what is valid, and makes the errors.
//!
//! The hard part is the *mark*: a point or a comma may come before a fraction, or between thousands.
//! If the user gave the decimal mark, that settles it. Otherwise each number's own shape does, as in
//! `1,5` or `1.234,5`. Only a number such as `1,234` could be either. It is an error, unless its mark
//! is a point and the top of the file gave reason to trust points.
//!
//! The functions at the end of the file tell numbers from headings, for the search for a header.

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
    /// Whether a point before exactly three digits, as in `1.234`, can be taken as a decimal mark.
    pub(in crate::table) trusts_point: bool,
    /// Whether a number may have marks between its thousands.
    pub(in crate::table) groups_thousands: bool,
}

impl Notation {
    /// The notation of text that programs write, such as JSON: a decimal point, and no commas. A
    /// comma is refused there, since it could stand for either decimals or thousands.
    pub(in crate::table) const PLAIN: Self = Self { groups_thousands: false, ..Self::POINT };

    /// A decimal point, and perhaps commas between thousands.
    pub(in crate::table) const POINT: Self = Self {
        mark: DecimalMark::Point,
        mark_is_given: true,
        trusts_point: true,
        groups_thousands: true,
    };

    /// Infers the notation from a sample of the fields of each column of numbers, unless the user has
    /// `given` a mark.
    ///
    /// Points are trusted if no number shows a decimal comma, and one of these holds: commas part the
    /// fields, some number shows a decimal point, or a column has a point in every number while none
    /// has it in only some. Points between thousands would be missing from the smaller numbers.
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

/// How the numbers of one column are read: the file's [`Notation`], and the limits of the column's
/// type.
#[derive(Clone, Copy, Debug)]
pub(in crate::table) struct Format {
    /// The most decimals that a number may have. It is `u8::MAX` for floats.
    pub(in crate::table) decimals: u8,
    /// Whether numbers must have no sign, and be at most `u32::MAX`.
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
    /// The digits before the decimal mark, perhaps with marks between their thousands.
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

    /// Whether a number with `mark` before exactly three digits is ambiguous, because the mark might
    /// just as well separate thousands.
    pub(super) fn doubts(self, mark: u8) -> bool {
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
            MarkPosition::At(at) if at + 1 == digits.len() => return Err(not_a_number()),
            MarkPosition::At(at) if digits[..at].contains(&digits[at]) => {
                return Err(not_a_number());
            }
            MarkPosition::At(at) => (&digits[..at], &digits[at + 1..]),
            MarkPosition::None => (digits, &[][..]),
            MarkPosition::Ambiguous => {
                return Err(TableError::AmbiguousMark { text: excerpt(text) });
            }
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

    /// Parses `field` as a whole number of units of the last decimal, so that with two decimals `1.5`
    /// is 150.
    pub(in crate::table) fn parse(self, field: &[u8]) -> Result<i64, TableError> {
        let Parts { text, negative, whole, fraction, exponent } = self.split(field)?;
        // The result is the digits, read as one whole number, times ten to this power. If it is
        // negative, that many digits are dropped from the end, and they must be zeros.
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
            .try_fold(0_u64, |magnitude, digit| magnitude.checked_mul(10)?.checked_add(digit))
            .filter(|&magnitude| !self.unsigned || magnitude <= u32::MAX.into())
            .and_then(|magnitude| {
                if negative {
                    0_i64.checked_sub_unsigned(magnitude)
                } else {
                    magnitude.try_into().ok()
                }
            })
            .ok_or_else(|| TableError::OutOfRange { text: excerpt(text) })
    }

    /// Finds the decimal mark of `digits`, a number without its sign and exponent.
    fn find_mark(self, digits: &[u8], has_exponent: bool) -> MarkPosition {
        let Some(at) = digits.iter().rposition(|byte| matches!(byte, b'.' | b',')) else {
            return MarkPosition::None;
        };
        if self.mark_is_given {
            return if digits[at] == self.mark.byte() {
                MarkPosition::At(at)
            } else {
                MarkPosition::None
            };
        }
        match is_grouped(digits) {
            // The last mark of a grouped number is this far in only if there are several, as in
            // `1,234,567`. They can then only separate thousands.
            true if at > 3 => MarkPosition::None,
            true if self.doubts(digits[at]) && !has_exponent => MarkPosition::Ambiguous,
            _ => MarkPosition::At(at),
        }
    }
}

enum MarkPosition {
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
    // The first test rejects most words cheaply, where `split` would allocate an error for each.
    field.last().is_some_and(|last| !last.is_ascii_alphabetic())
        && Format::new(Kind::Float, Notation { mark, ..Notation::POINT }).split(field).is_ok()
}

/// The decimal mark with which `number` is valid, if it is valid with only one of the two.
fn shown_mark(number: &[u8]) -> Option<DecimalMark> {
    let fits = |mark| is_number_with(mark, number);
    match (fits(DecimalMark::Point), fits(DecimalMark::Comma)) {
        (true, false) => Some(DecimalMark::Point),
        (false, true) => Some(DecimalMark::Comma),
        _ => None,
    }
}

/// Whether `field` starts with a digit after any signs and marks, or has only signs and marks.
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
