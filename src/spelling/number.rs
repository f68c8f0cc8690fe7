//! Numbers with signs, currencies, thousands separators and either decimal mark.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::evidence::Clue;
use super::{is_digits, plain};
use crate::model::Cause;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DecimalMark {
    Point,
    Comma,
}

fn not_a_number() -> Cause {
    Cause::bad_value("is not a number").remedy("write it like 1234.5")
}

/// Longer spellings come before those that they contain.
const CURRENCIES: &[&str] = &[
    "US$", "CA$", "AU$", "NZ$", "HK$", "MX$", "A$", "C$", "R$", "S$", "$", "€", "£", "¥", "￥", "₹", "₩", "₪", "₺",
    "₽", "₱", "₦", "₫", "฿", "USD", "EUR", "GBP", "CAD", "AUD", "NZD", "CHF", "JPY", "CNY", "INR", "MXN", "BRL", "ZAR",
    "SEK", "NOK", "DKK", "PLN", "CZK", "SGD", "HKD", "AED", "kr.", "kr", "zł", "Kč",
];

/// Reads a number exactly. Without a `mark`, one that reads two ways (`1,234`) is refused.
pub fn read_number(text: &str, mark: Option<DecimalMark>) -> Result<Decimal, Cause> {
    let text = plain(text);
    if text.ends_with('%') {
        return Err(Cause::bad_value("is a percentage, which could mean 50 or 0.5 for a half")
            .remedy("write the number without %"));
    }
    let number = Bare::of(&text).ok_or_else(not_a_number)?;
    let digits =
        match (number.digits(DecimalMark::Point), number.digits(DecimalMark::Comma), mark) {
            (None, None, _) => return Err(not_a_number()),
            (Some(point), Some(comma), None) if point != comma => {
                return Err(Cause::bad_value("reads two ways, as thousands or as decimals")
                    .remedy("write it without a thousands separator, or with another number of decimals"));
            }
            (Some(digits), _, None | Some(DecimalMark::Point)) | (_, Some(digits), None | Some(DecimalMark::Comma)) => {
                digits
            }
            (None, _, Some(DecimalMark::Point)) => {
                return Err(Cause::bad_value("does not fit this column, which has decimal points")
                    .remedy("write it like 1234.5"));
            }
            (_, None, Some(DecimalMark::Comma)) => {
                return Err(Cause::bad_value("does not fit this column, which has decimal commas")
                    .remedy("write it like 1234,5"));
            }
        };
    number.value(digits).ok_or_else(|| Cause::bad_value("has more than the 28 digits that a number can hold"))
}

/// Whether it reads as a number with either decimal mark.
pub fn resembles_number(text: &str) -> bool {
    let text = plain(text);
    Bare::of(&text)
        .is_some_and(|number| number.digits(DecimalMark::Point).or(number.digits(DecimalMark::Comma)).is_some())
}

fn without_currency(text: &str) -> Option<&str> {
    // Most texts have none, which their first and last bytes show quickly.
    let (first, last) = (text.as_bytes().first(), text.as_bytes().last());
    let mut likely =
        CURRENCIES.iter().filter(|name| name.as_bytes().first() == first || name.as_bytes().last() == last);
    likely.find_map(|name| text.strip_prefix(name).or(text.strip_suffix(name)))
}

pub(super) fn clue(text: &str) -> Option<Clue<DecimalMark>> {
    let text = plain(text);
    if !text.contains(['.', ',']) {
        return None;
    }
    let number = Bare::of(&text)?;
    match (number.digits(DecimalMark::Point), number.digits(DecimalMark::Comma)) {
        (Some(point), Some(comma)) => (point != comma).then_some(Clue::ReadsTwoWays),
        (Some(_), None) => Some(Clue::Proves(DecimalMark::Point)),
        (None, Some(_)) => Some(Clue::Proves(DecimalMark::Comma)),
        (None, None) => None,
    }
}

/// A number without its sign and currency.
struct Bare<'a> {
    negative: bool,
    mantissa: &'a str,
    exponent: Option<i16>,
}

#[derive(Clone, Copy, PartialEq)]
struct Digits<'a> {
    /// May hold thousands separators.
    whole: &'a str,
    fraction: &'a str,
}

impl<'a> Bare<'a> {
    fn of(mut text: &'a str) -> Option<Self> {
        let (mut sign, mut has_currency) = (None, false);
        let starts_bare = |text: &str| text.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',');
        while !(starts_bare(text) && text.ends_with(|c: char| c.is_ascii_digit())) {
            if let (None, Some((rest, negative))) = (sign, without_sign(text)) {
                (text, sign) = (rest.trim(), Some(negative));
            } else if !has_currency {
                (text, has_currency) = (without_currency(text)?.trim(), true);
            } else {
                return None;
            }
        }
        let (mantissa, exponent) = match text.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, Some(exponent.parse().ok()?)),
            None => (text, None),
        };
        Some(Self { negative: sign == Some(true), mantissa, exponent })
    }

    /// The digits on either side of `mark`, if the number can be read with it.
    fn digits(&self, mark: DecimalMark) -> Option<Digits<'a>> {
        let (decimal, thousands) = match mark {
            DecimalMark::Point => ('.', ','),
            DecimalMark::Comma => (',', '.'),
        };
        let (whole, fraction) = match self.mantissa.split_once(decimal) {
            Some((whole, fraction)) => (whole, is_digits(fraction).then_some(fraction)?),
            None => (self.mantissa, ""),
        };
        let is_valid = is_digits(whole)
            || (whole.is_empty() && !fraction.is_empty())
            || (self.exponent.is_none() && [thousands, ' ', '\''].into_iter().any(|mark| is_grouped(whole, mark)));
        is_valid.then_some(Digits { whole, fraction })
    }

    fn value(&self, digits: Digits) -> Option<Decimal> {
        let mut units = (digits.whole.bytes().chain(digits.fraction.bytes()).filter(u8::is_ascii_digit))
            .try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add(i128::from(digit - b'0')))?;
        let scale = digits.fraction.len() as i64 - i64::from(self.exponent.unwrap_or(0));
        if scale < 0 {
            units = units.checked_mul(10_i128.checked_pow(u32::try_from(-scale).ok()?)?)?;
        }
        let units = if self.negative { -units } else { units };
        Decimal::try_from_i128_with_scale(units, u32::try_from(scale.max(0)).ok()?).ok()
    }
}

/// Takes off `-5`, `5-`, `(5)` or `+5`, and tells whether the sign was negative.
fn without_sign(text: &str) -> Option<(&str, bool)> {
    let in_brackets = || text.strip_prefix('(')?.strip_suffix(')');
    let negative = text.strip_prefix('-').or(text.strip_suffix('-')).or_else(in_brackets);
    negative.map(|rest| (rest, true)).or(text.strip_prefix('+').map(|rest| (rest, false)))
}

/// Groups of three, or India's groups of two before the last three.
fn is_grouped(whole: &str, separator: char) -> bool {
    let Some((head, last)) = whole.rsplit_once(separator) else { return false };
    let in_groups_of = |size: usize| {
        let mut groups = head.split(separator);
        groups.next().is_some_and(|first| is_digits(first) && first.len() <= size && !first.starts_with('0'))
            && groups.all(|group| is_digits(group) && group.len() == size)
    };
    is_digits(last) && last.len() == 3 && (in_groups_of(3) || (separator == ',' && in_groups_of(2)))
}
