//! The patterns of Java's `SimpleDateFormat`, in which ARFF declares its dates.

use chrono::format::{Parsed, StrftimeItems};
use datafusion::arrow::datatypes::{DataType, TimeUnit};

pub const DEFAULT_PATTERN: &str = "yyyy-MM-dd'T'HH:mm:ss";

/// The format of a date attribute.
#[derive(Debug)]
pub struct DateFormat {
    pub pattern: String,
    /// The equivalent format in chrono's syntax.
    strftime_format: String,
    pub data_type: DataType,
}

impl DateFormat {
    /// Translates `pattern`. Returns an error if it has an unsupported field.
    pub fn try_new(pattern: &str) -> Result<Self, String> {
        let mut strftime_format = String::new();
        let mut has_time = false;
        let mut has_zone = false;
        let mut is_quoted = false;
        let characters: Vec<_> = pattern.chars().collect();
        for run in characters.chunk_by(|left, right| left == right) {
            match run[0] {
                // `''` denotes a literal quote, both inside and outside quoted text.
                '\'' => {
                    strftime_format += &"'".repeat(run.len() / 2);
                    is_quoted ^= run.len() % 2 == 1;
                }
                '%' => strftime_format += &"%%".repeat(run.len()),
                letter if letter.is_ascii_alphabetic() && !is_quoted => {
                    strftime_format += translate_field(letter, run.len()).ok_or_else(|| {
                        let field = String::from_iter(run);
                        format!(
                            "{field} in the date format \"{pattern}\" is not supported; \
                             declare the attribute as string"
                        )
                    })?;
                    has_time |= "HhmsS".contains(letter);
                    has_zone |= "ZX".contains(letter);
                }
                _ => strftime_format.extend(run),
            }
        }
        let data_type = match has_time || has_zone {
            true => DataType::Timestamp(TimeUnit::Microsecond, has_zone.then(|| "UTC".into())),
            false => DataType::Date32,
        };
        Ok(Self { pattern: pattern.to_owned(), strftime_format, data_type })
    }

    /// Parses `text` as microseconds since 1970. Fields that the pattern lacks default to
    /// 1970-01-01T00:00:00.
    pub fn parse_microseconds(&self, text: &str) -> Option<i64> {
        let mut fields = Parsed::new();
        chrono::format::parse(&mut fields, text, StrftimeItems::new(&self.strftime_format)).ok()?;
        // A setter fails without effect if `text` already set its field to a different value.
        if fields.year_mod_100().is_none() {
            fields.set_year(1970).ok();
        }
        fields.set_month(1).ok();
        fields.set_day(1).ok();
        fields.set_ampm(false).ok();
        fields.set_hour12(12).ok();
        fields.set_minute(0).ok();
        fields.set_second(0).ok();
        fields.set_offset(0).ok();
        Some(fields.to_datetime().ok()?.timestamp_micros())
    }
}

/// Returns the strftime specifier for a run of `length` copies of the pattern `letter`.
fn translate_field(letter: char, length: usize) -> Option<&'static str> {
    Some(match (letter, length) {
        ('y', 2) => "%y",
        ('y', _) => "%Y",
        ('M', 1 | 2) => "%m",
        ('M', _) => "%B",
        ('d', _) => "%d",
        ('E', _) => "%A",
        ('H', _) => "%H",
        ('h', _) => "%I",
        ('a', _) => "%p",
        ('m', _) => "%M",
        ('s', _) => "%S",
        ('S', 3) => "%3f",
        ('Z' | 'X', _) => "%#z",
        _ => return None,
    })
}
