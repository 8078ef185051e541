//! The options that override the inferred layout and types of a table.

use datafusion::common::Result;

use crate::io::reader::call::ReaderCall;
use crate::io::reader::option::ReaderOption;
use crate::io::text::cell::date::DateOrder;
use crate::io::text::cell::notation::{Notation, PerLocale};
use crate::io::text::dialect::DialectOptions;
use crate::io::text::options::{HEADER, NULL_TEXT, SKIP};

pub const HEADER_ROWS: ReaderOption<usize> = ReaderOption {
    name: "header_rows",
    description: "The number of rows in the header. The first row whose values are distinct names \
                  the columns. The default is 1.",
    expected: "a number from 1 to 100",
    parse: |text| text.parse().ok().filter(|row_count| (1..=100).contains(row_count)),
};

pub const DECIMAL: ReaderOption<u8> = ReaderOption {
    name: "decimal",
    description: "The decimal separator, '.' or ','. By default it is detected for each column.",
    expected: "'.' or ','",
    parse: |text| match text {
        "." => Some(b'.'),
        "," => Some(b','),
        _ => None,
    },
};

pub const DATE_ORDER: ReaderOption<DateOrder> = ReaderOption {
    name: "date_order",
    description: "The order of day, month and year in a date such as 01/02/03: 'dmy', 'mdy' or \
                  'ymd'. By default it is detected for each column.",
    expected: "'dmy', 'mdy' or 'ymd'",
    parse: |text| match text.to_lowercase().as_str() {
        "dmy" => Some(DateOrder::DayFirst),
        "mdy" => Some(DateOrder::MonthFirst),
        "ymd" => Some(DateOrder::YearFirst),
        _ => None,
    },
};

pub const TEXT: ReaderOption<Vec<String>> = ReaderOption {
    name: "text",
    description: "The columns to read as text without type inference, as a comma-separated list \
                  such as 'a, b', or '*' for all columns.",
    expected: "column names",
    parse: |text| Some(text.split(',').map(|name| name.trim().to_owned()).collect()),
};

pub const NULL_PADDING: ReaderOption<bool> = ReaderOption::new_boolean(
    "null_padding",
    "If true, a row with too few fields is padded with NULL. By default such a row is an error.",
);

pub const KEEP_TOTAL: ReaderOption<bool> = ReaderOption::new_boolean(
    "keep_total",
    "Whether a last row with a label such as Total is data. By default it is skipped if it \
     contains the sum of a column.",
);

pub const KEEP_EMPTY_ROWS: ReaderOption<bool> = ReaderOption::new_boolean(
    "keep_empty_rows",
    "Whether a row of empty fields is read as a row of NULLs. By default it is skipped if the \
     table has a key column, which is a column with a value in all other rows.",
);

/// The parsed options of `read_csv` and `read_xlsx`. `None` means that the value is detected.
#[derive(Clone)]
pub struct TableOptions {
    pub dialect: DialectOptions,
    pub skip: Option<u64>,
    pub header: Option<bool>,
    pub header_rows: Option<usize>,
    pub decimal_mark: Option<u8>,
    pub date_order: Option<DateOrder>,
    pub text_columns: Vec<String>,
    pub null_text: Option<String>,
    pub null_padding: bool,
    pub keep_total: Option<bool>,
    pub keep_empty_rows: Option<bool>,
}

impl TableOptions {
    pub fn from_call(call: &ReaderCall) -> Result<Self> {
        let header_rows = call.parse_option(&HEADER_ROWS)?;
        Ok(Self {
            dialect: DialectOptions::from_call(call)?,
            skip: call.parse_option(&SKIP)?,
            header: call.parse_option(&HEADER)?.or(header_rows.map(|_| true)),
            header_rows,
            decimal_mark: call.parse_option(&DECIMAL)?,
            date_order: call.parse_option(&DATE_ORDER)?,
            text_columns: call.parse_option(&TEXT)?.unwrap_or_default(),
            null_text: call.parse_option(&NULL_TEXT)?,
            null_padding: call.parse_option(&NULL_PADDING)?.unwrap_or(false),
            keep_total: call.parse_option(&KEEP_TOTAL)?,
            keep_empty_rows: call.parse_option(&KEEP_EMPTY_ROWS)?,
        })
    }

    /// Returns the notation of each locale. The options `decimal` and `date_order` override both.
    pub fn get_notations(&self) -> PerLocale<Notation> {
        let defaults = PerLocale { american: Notation::AMERICAN, european: Notation::EUROPEAN };
        defaults.map(|default| Notation {
            decimal_mark: self.decimal_mark.unwrap_or(default.decimal_mark),
            date_order: self.date_order.unwrap_or(default.date_order),
        })
    }
}
