//! Parses numbers. Text that could be a code, such as `007`, `+4912` or `12E3`, is not a number.

use super::CellValue;
use crate::io::text::strings::is_digits;

/// The number of decimal digits that an `f64` represents exactly. Up to this length, dividing by a
/// power of ten gives the same result as `str::parse`.
const EXACT_DIGITS: usize = 15;
/// The shortest representation of a double has at most this many significant digits.
const MAX_SIGNIFICANT_DIGITS: usize = 17;
const POWERS_OF_TEN: [f64; EXACT_DIGITS + 1] =
    [1., 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// Parses `cell` as an integer or a float whose decimal separator is `decimal_mark`.
#[inline]
pub fn parse_number(cell: &str, decimal_mark: u8) -> Option<CellValue> {
    parse_short_number(cell.as_bytes(), decimal_mark)
        .or_else(|| parse_general_number(cell, decimal_mark.into()))
}

/// Parses at most `EXACT_DIGITS` characters: digits and an optional decimal mark. This is the fast
/// path.
#[inline]
pub fn parse_short_number(cell: &[u8], decimal_mark: u8) -> Option<CellValue> {
    let (sign, cell) = cell.strip_prefix(b"-").map_or((1, cell), |rest| (-1, rest));
    if cell.len() > EXACT_DIGITS || matches!(cell, [] | [b'0', b'0'..=b'9', ..]) {
        return None;
    }
    let mut digits = 0;
    let mut scale = 0;
    for (index, &byte) in cell.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            _ if byte == decimal_mark && scale == 0 && index > 0 && index + 1 < cell.len() => {
                scale = cell.len() - index - 1;
            }
            _ => return None,
        }
    }
    Some(match scale {
        0 => CellValue::Integer(sign * digits),
        _ => CellValue::Float {
            value: (sign * digits) as f64 / POWERS_OF_TEN[scale],
            scale: scale as u8,
            is_lossy: cell.ends_with(b"0"),
        },
    })
}

/// Parses a number that may have a currency symbol, thousands separators or an exponent.
fn parse_general_number(cell: &str, decimal_mark: char) -> Option<CellValue> {
    let has_fraction = cell.contains(decimal_mark);
    let (sign, amount) = split_sign(cell, has_fraction);
    let number = match find_currency(amount) {
        Some(symbol) => amount.strip_prefix(symbol).or(amount.strip_suffix(symbol))?.trim(),
        None => amount,
    };
    // The sign may precede or follow the currency symbol: `-$2` or `$-2`.
    let (sign, unsigned) =
        if sign.is_empty() { split_sign(number, has_fraction) } else { (sign, number) };
    if !unsigned.starts_with(|character: char| character.is_ascii_digit() || character == '.') {
        return None;
    }

    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((_, exponent)) if !has_fraction && !exponent.starts_with(['+', '-']) => return None,
        Some((mantissa, exponent)) => (mantissa, Some(exponent.parse::<i16>().ok()?)),
        None => (unsigned, None),
    };
    let (integer_part, fraction) = mantissa.split_once(decimal_mark).unwrap_or((mantissa, "0"));
    let grouping_mark = if decimal_mark == '.' { ',' } else { '.' };
    // Integers with plain spaces between them are more likely a list.
    let is_grouping = |character| {
        [grouping_mark, '\u{a0}', '\u{202f}', '\''].contains(&character)
            || (character == ' ' && has_fraction)
    };
    let integer_part = match integer_part {
        "" if decimal_mark == '.' => String::new(),
        _ => remove_grouping(integer_part, is_grouping)?,
    };
    if !is_digits(fraction) {
        return None;
    }

    if !has_fraction && exponent.is_none() {
        return format!("{sign}{integer_part}").parse().ok().map(CellValue::Integer);
    }
    let value: f64 =
        format!("{sign}{integer_part}.{fraction}e{}", exponent.unwrap_or(0)).parse().ok()?;
    let digit_count = match integer_part.as_str() {
        "" | "0" => fraction.trim_start_matches('0').len(),
        _ => integer_part.len() + fraction.len(),
    };
    let is_lossy =
        exponent.is_none() && (fraction.ends_with('0') || digit_count > MAX_SIGNIFICANT_DIGITS);
    let scale = u8::try_from(fraction.len()).ok().filter(|_| exponent.is_none()).unwrap_or(u8::MAX);
    value.is_finite().then_some(CellValue::Float { value, scale, is_lossy })
}

/// Returns the currency symbol in an amount such as `$2.50` or `2,50 €`.
#[inline]
pub fn find_currency(cell: &str) -> Option<char> {
    match cell.as_bytes() {
        [b'0'..=b'9'] | [b'0'..=b'9', .., b'0'..=b'9'] => None,
        _ => cell.chars().find(|character| ['$', '€', '£', '¥', '₹'].contains(character)),
    }
}

/// Splits `cell` into its sign and the remaining text. The accounting forms `(1.20)` and `1.20-`
/// are negative only if `has_fraction`, because `(1)` may be a label.
fn split_sign(cell: &str, has_fraction: bool) -> (&str, &str) {
    let bracketed = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let accounting_negative = bracketed.or(cell.strip_suffix('-')).filter(|_| has_fraction);
    match cell.strip_prefix(['-', '−']).or(accounting_negative) {
        Some(unsigned) => ("-", unsigned),
        None => ("", cell.strip_prefix('+').filter(|_| has_fraction).unwrap_or(cell)),
    }
}

/// Returns the digits of `integer_part` without its thousands separators, or `None` if the groups
/// are irregular or there is a leading zero.
fn remove_grouping(integer_part: &str, is_grouping: impl Fn(char) -> bool) -> Option<String> {
    let mut groups = integer_part.split(is_grouping);
    let first = groups.next().filter(|first| is_digits(first))?;
    let is_code = first.starts_with('0') && integer_part.len() > 1;
    let is_regular = groups.all(|group| first.len() <= 3 && group.len() == 3 && is_digits(group));
    (is_regular && !is_code)
        .then(|| integer_part.matches(|character: char| character.is_ascii_digit()).collect())
}
