//! The options that several text readers share.

use encoding_rs::Encoding;

use super::record_reader::NO_QUOTE;
use crate::io::reader::option::ReaderOption;

pub const ENCODING: ReaderOption<&'static Encoding> = ReaderOption {
    name: "encoding",
    description: "The character encoding of the file, such as 'windows-1252'. The default is \
                  UTF-8. A byte-order mark takes precedence.",
    expected: "a name such as 'windows-1252'",
    parse: |label| Encoding::for_label_no_replacement(label.replace("latin-", "latin").as_bytes()),
};

pub const SEPARATOR: ReaderOption<u8> = ReaderOption {
    name: "separator",
    description: "The character that separates fields. By default it is detected among comma, \
                  semicolon, vertical bar and tab.",
    expected: r"one character such as ';' or '\t'",
    parse: |text| match text.as_bytes() {
        br"\t" => Some(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Some(byte),
        _ => None,
    },
};

pub const QUOTE: ReaderOption<u8> = ReaderOption {
    name: "quote",
    description: "The character that encloses a quoted field, or '' to disable quoting. The \
                  default is the double quote.",
    expected: "one punctuation character other than the separator, or ''",
    parse: |text| match *text.as_bytes() {
        [] => Some(NO_QUOTE),
        [byte] if byte.is_ascii_punctuation() && byte != b'\\' => Some(byte),
        _ => None,
    },
};

/// The value is true for backslash escapes, and false for doubled quotes.
pub const ESCAPE: ReaderOption<bool> = ReaderOption {
    name: "escape",
    description: "The escape character in a quoted field: '\\' if a backslash escapes a quote, or \
                  '' if quotes are only doubled. By default it is detected.",
    expected: r"'\' or ''",
    parse: |text| match text {
        r"\" => Some(true),
        "" | "\"" => Some(false),
        _ => None,
    },
};

pub const SKIP: ReaderOption<u64> = ReaderOption {
    name: "skip",
    description: "The number of lines to skip before the table. By default, title lines are \
                  detected and skipped.",
    expected: "a number of lines",
    parse: |text| text.parse().ok(),
};

pub const HEADER: ReaderOption<bool> = ReaderOption::new_boolean(
    "header",
    "Whether the first row contains the column names. By default this is detected.",
);

pub const NULL_TEXT: ReaderOption<String> = ReaderOption {
    name: "null_text",
    description: "The unquoted text that represents a missing text value, such as 'NA', or '' if \
                  there is none. By default it is detected.",
    expected: "text",
    parse: |text| Some(text.to_owned()),
};

/// The value is in lower case, because sheet names are matched case-insensitively.
pub const SHEET: ReaderOption<String> = ReaderOption {
    name: "sheet",
    description: "The name of the worksheet to read from a workbook. The default is the first \
                  visible worksheet that contains a table.",
    expected: "a name",
    parse: |name| Some(name.to_lowercase()),
};
