//! Determines a file's separator and quoting from the reader's options and the first lines.

use datafusion::common::Result;

use super::options::{ESCAPE, QUOTE, SEPARATOR};
use super::record_reader::{Dialect, QuoteError, RecordReader};
use super::sample::{SampleRow, find_mode, read_sample};
use super::strings::split_line;
use crate::io::reader::call::ReaderCall;

/// The candidate separators, in ascending order of prior probability. A tie selects the later one.
pub const SEPARATORS: [u8; 4] = *b",|;\t";

/// The parts of a [`Dialect`] that the user or the file has declared.
#[derive(Clone, Copy)]
pub struct DialectOptions {
    pub separator: Option<u8>,
    pub quote: Option<u8>,
    pub has_backslash_escapes: Option<bool>,
}

impl DialectOptions {
    /// Parses the options `separator`, `quote` and `escape`.
    pub fn from_call(call: &ReaderCall) -> Result<Self> {
        let separator = call.parse_option(&SEPARATOR)?;
        let quote = call.parse_option_with_check(&QUOTE, |&quote| Some(quote) != separator)?;
        let has_backslash_escapes = call.parse_option(&ESCAPE)?;
        Ok(Self { separator, quote, has_backslash_escapes })
    }

    /// If `head` starts with Excel's declaration, such as `sep=;`, uses it as the default separator
    /// and returns the following lines.
    pub fn read_declaration<'a>(&mut self, head: &'a str) -> Option<&'a str> {
        let (line, remainder) = split_line(head);
        let &[separator] = line.strip_prefix("sep=")?.as_bytes() else { return None };
        self.separator.get_or_insert(separator);
        Some(remainder)
    }

    /// Returns the dialect of `head`, given its `separator`. Backslash escapes are assumed only if
    /// `head` is malformed without them.
    pub fn resolve_dialect(&self, head: &str, separator: u8) -> Dialect {
        let quote = self.quote.unwrap_or(b'"');
        let standard = Dialect { quote, ..Dialect::new(separator) };
        let has_backslash_escapes = self.has_backslash_escapes.unwrap_or_else(|| {
            head.contains('\\')
                && find_quote_error(head, standard) == Some(QuoteError::BackslashEscape)
        });
        Dialect { has_backslash_escapes, ..standard }
    }

    /// Returns the declared separator, if any. Otherwise returns the candidate that splits the most
    /// records of `head` into equal numbers of fields, provided that it splits at least a third of
    /// them.
    pub fn detect_separator(&self, head: &str) -> Option<u8> {
        let compute_score = |separator: u8| {
            let rows = read_sample(head, self.resolve_dialect(head, separator), 1).ok()?;
            let get_width = |row: &SampleRow| row.fields.len();
            let widths = rows.iter().map(get_width).filter(|&width| width > 1);
            let split_count = widths.clone().count();
            let mode = find_mode(widths)?;
            (split_count * 3 >= rows.len()).then_some((split_count + mode.count, separator))
        };
        self.separator.or_else(|| {
            let candidates = SEPARATORS.into_iter().filter(|byte| head.as_bytes().contains(byte));
            let best = candidates.filter_map(compute_score).max_by_key(|&(score, _)| score);
            best.map(|(_, separator)| separator)
        })
    }
}

fn find_quote_error(head: &str, dialect: Dialect) -> Option<QuoteError> {
    let mut records = RecordReader::new(head, dialect, 1);
    let mut fields = Vec::new();
    loop {
        match records.read_record(&mut fields) {
            Ok(true) => {}
            result => return result.err(),
        }
    }
}
