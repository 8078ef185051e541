//! Parses dates and times in their common formats.

use std::ops::RangeInclusive;

use chrono::{NaiveDate, NaiveTime, Timelike};

use super::CellValue;

/// The order of the parts of `01/02/03`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(clippy::enum_variant_names)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    YearFirst,
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// Whether a date starts with its year, and so does not depend on the [`DateOrder`].
#[inline]
pub fn is_iso_date(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', _, ..])
}

/// Parses a date or timestamp that starts as in `2024-01-31`. This is the fast path.
#[inline]
pub fn parse_iso_date(cell: &str) -> Option<CellValue> {
    let [y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1, rest @ ..] = cell.as_bytes() else {
        return None;
    };
    let digits = [y0, y1, y2, y3, m0, m1, d0, d1].map(|byte| u32::from(byte.wrapping_sub(b'0')));
    if digits.iter().any(|&digit| digit > 9) {
        return None;
    }
    let fold_digits = |digits: &[u32]| digits.iter().fold(0, |number, digit| number * 10 + digit);
    let date = create_date(
        fold_digits(&digits[..4]),
        fold_digits(&digits[4..6]),
        fold_digits(&digits[6..]),
    )?;
    DateScanner { remaining: rest }.read_timestamp(date)
}

/// Parses a time, or a date with an optional time. `order` applies to dates such as `01/02/2024`.
pub fn parse_date_or_time(cell: &str, order: DateOrder) -> Option<CellValue> {
    let mut scanner = DateScanner { remaining: cell.as_bytes() };
    if let [_, b':', ..] | [_, _, b':', ..] = scanner.remaining {
        let time = scanner.read_time().filter(|_| scanner.remaining.is_empty())?;
        return (time - NaiveTime::MIN).num_nanoseconds().map(CellValue::Time);
    }
    let date = scanner.read_date(order)?;
    scanner.read_timestamp(date)
}

/// The first and last numbers of a date such as `24/01/31`. Either number may be the year.
pub struct ShortDate {
    pub first_number: u32,
    pub last_number: u32,
}

/// Parses a date such as `24/01/31`. Returns `None` unless it is valid as year/month/day.
pub fn parse_short_date(cell: &str) -> Option<ShortDate> {
    let mut scanner = DateScanner { remaining: cell.as_bytes() };
    let first_number = scanner.read_number(2..=2)?;
    let month = scanner.expect_text("/")?.read_number(2..=2)?;
    let last_number = scanner.expect_text("/")?.read_number(2..=2)?;
    create_date(2000 + first_number, month, last_number)
        .map(|_| ShortDate { first_number, last_number })
}

/// Returns the date if it is valid and its year has four digits.
#[inline]
fn create_date(year: u32, month: u32, day: u32) -> Option<NaiveDate> {
    NaiveDate::from_ymd_opt(year as i32, month, day).filter(|_| year >= 1000)
}

/// A cursor over the text of a cell. Its methods return `None` if the text does not match.
#[derive(Clone, Copy)]
struct DateScanner<'a> {
    remaining: &'a [u8],
}

impl DateScanner<'_> {
    fn read_date(&mut self, order: DateOrder) -> Option<NaiveDate> {
        if let Some(month) = self.read_month_name() {
            let day = self.expect_text(" ")?.read_number(1..=2)?;
            self.consume_text(",");
            return create_date(self.expect_text(" ")?.read_number(4..=4)?, month, day);
        }
        let year = self.read_year(order == DateOrder::YearFirst);
        let first = year.or_else(|| self.read_number(1..=2))?;
        let delimiter =
            ["/", "-", ".", " "].into_iter().find(|delimiter| self.consume_text(delimiter))?;
        if let (None, Some(month)) = (year, self.read_month_name()) {
            return create_date(self.expect_text(delimiter)?.read_year(true)?, month, first);
        }
        let second = self.read_number(1..=2).filter(|_| delimiter != " ")?;
        self.expect_text(delimiter)?;
        if let Some(year) = year {
            return create_date(year, second, self.read_number(1..=2)?);
        }
        // `1.2.10` and `10-11-12` are more likely a version and a code.
        let year = self.read_year(delimiter == "/")?;
        match order {
            DateOrder::DayFirst => create_date(year, second, first),
            DateOrder::MonthFirst => create_date(year, first, second),
            DateOrder::YearFirst => None,
        }
    }

    /// Combines `date` with the time and zone, if any, in the rest of the text.
    #[inline]
    fn read_timestamp(mut self, date: NaiveDate) -> Option<CellValue> {
        if self.remaining.is_empty() {
            return Some(CellValue::Date(date.to_epoch_days()));
        }
        let time = (self.consume_text("T") || self.consume_text(" ") || self.consume_text(", "))
            .then(|| self.read_time())??;
        let is_utc = !self.remaining.is_empty();
        let offset = if is_utc {
            self.read_offset_minutes().filter(|_| self.remaining.is_empty())?
        } else {
            0
        };
        let microseconds = date.and_time(time).and_utc().timestamp_micros() - offset * 60_000_000;
        let nanoseconds = (time.nanosecond() % 1000) as u16;
        Some(CellValue::Timestamp { microseconds, nanoseconds, is_utc })
    }

    fn read_time(&mut self) -> Option<NaiveTime> {
        let mut hour = self.read_number(1..=2)?;
        let minute = self.expect_text(":")?.read_number(2..=2)?;
        let second = if self.consume_text(":") { self.read_number(2..=2)? } else { 0 };
        let mut nanoseconds = 0;
        if self.consume_text(".") {
            let length_before = self.remaining.len();
            nanoseconds = self.read_number(1..=9)?
                * 10u32.pow(9 - (length_before - self.remaining.len()) as u32);
        }
        self.consume_text(" ");
        if let Some(meridiem) = ["am", "pm"].iter().position(|meridiem| self.consume_text(meridiem))
        {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * meridiem as u32)?;
            self.consume_text(" ");
        }
        NaiveTime::from_hms_nano_opt(hour, minute, second, nanoseconds)
    }

    /// Reads a UTC offset: `Z`, `UTC`, `+01`, `+0100` or `+01:00`.
    fn read_offset_minutes(&mut self) -> Option<i64> {
        if self.consume_text("Z") || self.consume_text("UTC") {
            return Some(0);
        }
        let sign = if self.consume_text("-") { -1 } else { self.consume_text("+").then_some(1)? };
        let minutes = match self.read_number(4..=4) {
            Some(hhmm) => hhmm / 100 * 60 + hhmm % 100,
            None => {
                let hours = self.read_number(2..=2)?;
                hours * 60 + if self.consume_text(":") { self.read_number(2..=2)? } else { 0 }
            }
        };
        Some(sign * i64::from(minutes))
    }

    /// Reads a year of four digits or, if `may_be_short`, of two. Two digits denote 1969 to 2068,
    /// as in POSIX.
    fn read_year(&mut self, may_be_short: bool) -> Option<u32> {
        self.read_number(4..=4).or_else(|| {
            let short = may_be_short.then(|| self.read_number(2..=2))??;
            Some(short + if short < 69 { 2000 } else { 1900 })
        })
    }

    fn read_month_name(&mut self) -> Option<u32> {
        let month = MONTHS
            .iter()
            .position(|name| self.consume_text(name) || self.consume_text(&name[..3]))?;
        Some(month as u32 + 1)
    }

    /// Consumes a run of digits, if its length is within `lengths`.
    #[inline]
    fn read_number(&mut self, lengths: RangeInclusive<usize>) -> Option<u32> {
        let length = self.remaining.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, rest) = lengths.contains(&length).then(|| self.remaining.split_at(length))?;
        self.remaining = rest;
        Some(digits.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0')))
    }

    /// As [`Self::consume_text`], for use in a method chain.
    #[inline]
    fn expect_text(&mut self, text: &str) -> Option<&mut Self> {
        self.consume_text(text).then_some(self)
    }

    /// Consumes `text`, in any letter case, and returns whether it was next.
    #[inline]
    fn consume_text(&mut self, text: &str) -> bool {
        match self.remaining.split_at_checked(text.len()) {
            Some((start, rest)) if start.eq_ignore_ascii_case(text.as_bytes()) => {
                self.remaining = rest
            }
            _ => return false,
        }
        true
    }
}
