//! The locale conventions for numbers and dates.
//!
//! A file does not declare its locale, so type inference parses each cell for both locales, and
//! selects one per column afterwards.

use super::date::DateOrder;

/// The conventions that determine the values of `1,234` and `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Notation {
    pub decimal_mark: u8,
    pub date_order: DateOrder,
}

impl Notation {
    pub const AMERICAN: Self = Self { decimal_mark: b'.', date_order: DateOrder::MonthFirst };
    pub const EUROPEAN: Self = Self { decimal_mark: b',', date_order: DateOrder::DayFirst };
}

/// One of the two candidates for the notation of a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Locale {
    American,
    European,
}

/// One value for each [`Locale`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PerLocale<T> {
    pub american: T,
    pub european: T,
}

impl<T> PerLocale<T> {
    /// Returns the value for `locale`.
    pub fn get(self, locale: Locale) -> T {
        match locale {
            Locale::American => self.american,
            Locale::European => self.european,
        }
    }

    /// Applies `transform` to both values.
    #[inline]
    pub fn map<U>(self, transform: impl Fn(T) -> U) -> PerLocale<U> {
        PerLocale { american: transform(self.american), european: transform(self.european) }
    }

    /// Iterates over both values.
    pub fn into_values(self) -> impl Iterator<Item = T> {
        [self.american, self.european].into_iter()
    }
}
