//! The types of columns, and the rule that selects one from the kinds of value in a column.

use crate::io::text::cell::CellValue;

/// The largest magnitude up to which an `f64` represents every integer.
const MAX_EXACT_INTEGER: u64 = 1 << 53;
/// The maximum distance from 1970, in days, of an `i64` timestamp in nanoseconds (about 292 years).
const MAX_NANOSECOND_DAYS: u64 = 106_750;
pub const MICROSECONDS_PER_DAY: i64 = 86_400_000_000;

/// The inferred type of a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ColumnType {
    Boolean,
    Integer,
    Float,
    Date,
    Time,
    Timestamp { has_nanoseconds: bool, is_utc: bool },
    Text,
}

/// The kinds of value that a column contains, as a bit set.
#[derive(Clone, Copy, Default)]
pub struct ValueKinds(u16);

impl ValueKinds {
    pub const TEXT: u16 = 1 << 0;
    const BOOLEAN: u16 = 1 << 1;
    pub const INTEGER: u16 = 1 << 2;
    /// An integer that a float cannot represent exactly.
    const LONG_INTEGER: u16 = 1 << 3;
    pub const FLOAT: u16 = 1 << 4;
    /// NaN, which is a float in a numeric column, and a missing value in a column of booleans or
    /// dates.
    const NAN: u16 = 1 << 5;
    const DATE: u16 = 1 << 6;
    const TIME: u16 = 1 << 7;
    const LOCAL_TIMESTAMP: u16 = 1 << 8;
    const UTC_TIMESTAMP: u16 = 1 << 9;
    const NANOSECONDS: u16 = 1 << 10;
    /// A date or timestamp that is out of range in nanoseconds.
    const OUT_OF_NANOSECOND_RANGE: u16 = 1 << 11;

    /// Adds the kind of `value`, which is `None` for a text cell.
    #[inline]
    pub fn add_value(&mut self, value: Option<CellValue>) {
        let get_flag = |condition, flag| if condition { flag } else { 0 };
        self.0 |= match value {
            None => Self::TEXT,
            Some(CellValue::Missing) => 0,
            Some(CellValue::Boolean(_)) => Self::BOOLEAN,
            Some(CellValue::Integer(integer)) if integer.unsigned_abs() > MAX_EXACT_INTEGER => {
                Self::LONG_INTEGER
            }
            Some(CellValue::Integer(_)) => Self::INTEGER,
            Some(CellValue::Float { value, .. }) if value.is_nan() => Self::NAN,
            Some(CellValue::Float { .. }) => Self::FLOAT,
            Some(CellValue::Time(_)) => Self::TIME,
            Some(CellValue::Date(days)) => {
                let is_out_of_range = u64::from(days.unsigned_abs()) > MAX_NANOSECOND_DAYS;
                Self::DATE | get_flag(is_out_of_range, Self::OUT_OF_NANOSECOND_RANGE)
            }
            Some(CellValue::Timestamp { microseconds, nanoseconds, is_utc }) => {
                let limit = MAX_NANOSECOND_DAYS * MICROSECONDS_PER_DAY as u64;
                (if is_utc { Self::UTC_TIMESTAMP } else { Self::LOCAL_TIMESTAMP })
                    | get_flag(nanoseconds > 0, Self::NANOSECONDS)
                    | get_flag(microseconds.unsigned_abs() > limit, Self::OUT_OF_NANOSECOND_RANGE)
            }
        };
    }

    /// Adds the flags `kinds`.
    #[inline]
    pub fn insert(&mut self, kinds: u16) {
        self.0 |= kinds;
    }

    pub fn merge(&mut self, other: Self) {
        self.insert(other.0);
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether all the flags `kinds` are set.
    #[inline]
    pub fn contains(self, kinds: u16) -> bool {
        self.0 & kinds == kinds
    }

    /// Returns the narrowest type that represents every value exactly.
    pub fn to_type(self) -> ColumnType {
        let is_within = |kinds: u16| self.0 & !kinds == 0;
        let is_within_or_missing =
            |kinds: u16| is_within(kinds | Self::NAN | Self::OUT_OF_NANOSECOND_RANGE);
        let has_nanoseconds = self.contains(Self::NANOSECONDS);
        if self.is_empty() || self.contains(Self::NANOSECONDS | Self::OUT_OF_NANOSECOND_RANGE) {
            ColumnType::Text
        } else if is_within(Self::INTEGER | Self::LONG_INTEGER) {
            ColumnType::Integer
        } else if is_within(Self::INTEGER | Self::FLOAT | Self::NAN) {
            ColumnType::Float
        } else if is_within_or_missing(Self::BOOLEAN) {
            ColumnType::Boolean
        } else if is_within_or_missing(Self::DATE) {
            ColumnType::Date
        } else if is_within_or_missing(Self::TIME) {
            ColumnType::Time
        } else if is_within_or_missing(Self::DATE | Self::LOCAL_TIMESTAMP | Self::NANOSECONDS) {
            ColumnType::Timestamp { has_nanoseconds, is_utc: false }
        } else if is_within_or_missing(Self::UTC_TIMESTAMP | Self::NANOSECONDS) {
            ColumnType::Timestamp { has_nanoseconds, is_utc: true }
        } else {
            ColumnType::Text
        }
    }
}
