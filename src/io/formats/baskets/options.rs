//! The options that override the detected layout of a basket file.

use datafusion::common::Result;

use crate::io::reader::call::ReaderCall;
use crate::io::reader::option::ReaderOption;
use crate::io::text::dialect::DialectOptions;
use crate::io::text::options::{HEADER, NULL_TEXT, SEPARATOR, SKIP};

pub const ITEM_SEPARATOR: ReaderOption<u8> =
    SEPARATOR.with_description("The character that separates items. By default it is detected.");

pub const BASKET_SKIP: ReaderOption<u64> = SKIP.with_description(
    "The number of lines to skip before the baskets. By default, title lines are detected and \
     skipped.",
);

pub const BASKET_HEADER: ReaderOption<bool> = HEADER.with_description(
    "Whether the first line is a header instead of a basket. By default this is detected.",
);

pub const SKIP_COLUMNS: ReaderOption<usize> = ReaderOption {
    name: "skip_columns",
    description: "The number of fields at the start of each line that are not items, such as a \
                  basket id.",
    expected: "a number",
    parse: |text| text.parse().ok(),
};

/// The parsed options of `read_baskets`. `None` means that the value is detected.
pub struct BasketOptions {
    pub dialect: DialectOptions,
    pub skip_columns: Option<usize>,
    pub header: Option<bool>,
    pub skip: Option<u64>,
    pub null_text: Option<String>,
}

impl BasketOptions {
    pub fn from_call(call: &ReaderCall) -> Result<Self> {
        Ok(Self {
            dialect: DialectOptions::from_call(call)?,
            skip_columns: call.parse_option(&SKIP_COLUMNS)?,
            header: call.parse_option(&BASKET_HEADER)?,
            skip: call.parse_option(&BASKET_SKIP)?,
            null_text: call.parse_option(&NULL_TEXT)?,
        })
    }
}
