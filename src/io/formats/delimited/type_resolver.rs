//! Resolves the type and notation of each column from its profile. If the notation is ambiguous,
//! the result is an error message that names the option to set.

use std::net::Ipv4Addr;

use super::column_type::ColumnType;
use super::layout::{TableLayout, get_reader_name};
use super::options::TableOptions;
use super::profile::{ColumnProfile, ExampleCell};
use super::scan::TableColumn;
use crate::io::text::cell::notation::{Locale, Notation, PerLocale};

/// Resolves each column of a table, using the other columns as evidence for the locale.
pub struct TypeResolver<'a> {
    options: &'a TableOptions,
    layout: &'a TableLayout,
    /// The locale of the unambiguous numeric columns, or `None` unless there is exactly one.
    number_locale: Option<Locale>,
    /// The locale of the unambiguous date columns, or `None` unless there is exactly one.
    date_locale: Option<Locale>,
}

impl<'a> TypeResolver<'a> {
    pub fn new(
        options: &'a TableOptions,
        layout: &'a TableLayout,
        profiles: &[ColumnProfile],
    ) -> Self {
        let find_common_locale = |is_temporal| {
            let columns = profiles.iter().filter(|profile| has_dates(profile) == is_temporal);
            let columns = columns.filter(|profile| !has_only_dotted_integers(profile));
            let mut locales = columns.filter_map(find_only_locale);
            locales.next().filter(|first| locales.all(|other| other == *first))
        };
        let number_locale = find_common_locale(false);
        let date_locale = find_common_locale(true);
        Self { options, layout, number_locale, date_locale }
    }

    /// Returns the column `name` with the type and notation that `profile` implies.
    pub fn resolve_column(&self, name: String, profile: &ColumnProfile) -> TableColumn {
        let locale = match has_dates(profile) {
            true => self.resolve_date_locale(&name, profile),
            false => self.resolve_number_locale(&name, profile),
        };
        // An ambiguous column needs a type too, so that the other columns can be queried.
        let default_locale = find_only_locale(profile).unwrap_or(Locale::American);
        let type_locale = *locale.as_ref().unwrap_or(&default_locale);
        let column_type = match profile.get_types().get(type_locale) {
            ColumnType::Float if self.has_numbers_stored_as_text(profile) => ColumnType::Text,
            column_type => column_type,
        };
        let notation = match column_type {
            ColumnType::Text => Ok(Notation::AMERICAN),
            _ => locale.map(|locale| self.options.get_notations().get(locale)),
        };
        TableColumn { name, column_type, notation, is_row_index: false }
    }

    /// Whether a sheet's column has a cell such as `1.10`. Numeric cells are converted without
    /// trailing zeros, so that cell is stored as text.
    fn has_numbers_stored_as_text(&self, profile: &ColumnProfile) -> bool {
        self.layout.is_sheet
            && self.options.decimal_mark.is_none()
            && profile.currency.is_none()
            && profile.has_lossy_float()
            && profile.get_types().american == ColumnType::Float
    }

    /// Returns the locale of a date column, or the error message if it is ambiguous.
    fn resolve_date_locale(&self, name: &str, profile: &ColumnProfile) -> Result<Locale, String> {
        let describe_ambiguity = |cell, problem| {
            let ambiguity = Ambiguity {
                column_name: name,
                cell,
                problem,
                suggested_option: "date_order => 'dmy'",
                alternatives: "'mdy' or 'ymd'",
            };
            ambiguity.format_message(self.layout)
        };
        if let (None, Some(cell)) = (self.options.date_order, profile.find_year_first_cell()) {
            return Err(describe_ambiguity(cell, "may have the year first or last"));
        }

        match (find_only_locale(profile), &profile.first_ambiguous_cell) {
            (Some(locale), _) => Ok(locale),
            (None, None) => Ok(Locale::American),
            // No locale writes the month first with dots.
            (None, Some(cell)) if cell.text.bytes().take(3).any(|byte| byte == b'.') => {
                Ok(Locale::European)
            }
            (None, Some(cell)) => self
                .date_locale
                .ok_or_else(|| describe_ambiguity(cell, "may have the day or the month first")),
        }
    }

    /// Returns the locale of a numeric column, or the error message if it is ambiguous.
    ///
    /// The locale of the other columns is used only if it is consistent with the separator: files
    /// with decimal commas are separated by semicolons.
    fn resolve_number_locale(&self, name: &str, profile: &ColumnProfile) -> Result<Locale, String> {
        let has_semicolons = self.layout.dialect.separator == b';';
        if has_only_dotted_integers(profile) {
            // `192.168.100.200` and `555.123.456` are codes, and text in the American notation.
            let is_address = |cell: &ExampleCell| cell.text.parse::<Ipv4Addr>().is_ok();
            let is_number = (has_semicolons || self.number_locale == Some(Locale::European))
                && !profile.first_european_cell.as_ref().is_some_and(is_address);
            return Ok(if is_number { Locale::European } else { Locale::American });
        }
        if let Some(locale) = find_only_locale(profile) {
            return Ok(locale);
        }
        let Some(cell) = &profile.first_ambiguous_cell else { return Ok(Locale::American) };

        match (self.number_locale, has_semicolons) {
            (Some(Locale::European), true) => Ok(Locale::European),
            (Some(Locale::American), false) => Ok(Locale::American),
            (Some(Locale::American), true) | (None, false) if cell.text.contains('.') => {
                Ok(Locale::American)
            }
            _ => {
                let ambiguity = Ambiguity {
                    column_name: name,
                    cell,
                    problem: "may have a decimal or a thousands mark",
                    suggested_option: "decimal => ','",
                    alternatives: &format!(
                        "decimal => '.', or text => '{name}' if it is a code or a list"
                    ),
                };
                Err(ambiguity.format_message(self.layout))
            }
        }
    }
}

fn has_dates(profile: &ColumnProfile) -> bool {
    let is_date =
        |column_type| matches!(column_type, ColumnType::Date | ColumnType::Timestamp { .. });
    profile.get_types().into_values().any(is_date)
}

/// Whether the column is numeric only if dots are thousands marks, and has no decimal comma.
fn has_only_dotted_integers(profile: &ColumnProfile) -> bool {
    profile.get_types() == PerLocale { american: ColumnType::Text, european: ColumnType::Integer }
        && profile.currency.is_none()
}

/// Returns the locale in which the column is not text, if there is exactly one.
fn find_only_locale(profile: &ColumnProfile) -> Option<Locale> {
    match profile.get_types().map(|column_type| column_type == ColumnType::Text) {
        PerLocale { american: false, european: true } => Some(Locale::American),
        PerLocale { american: true, european: false } => Some(Locale::European),
        _ => None,
    }
}

/// A cell with several interpretations, and the options that select among them.
pub struct Ambiguity<'a> {
    pub column_name: &'a str,
    pub cell: &'a ExampleCell,
    /// The description of the ambiguity, which follows the cell's text in the message.
    pub problem: &'a str,
    /// The option that is shown in a complete call.
    pub suggested_option: &'a str,
    pub alternatives: &'a str,
}

impl Ambiguity<'_> {
    /// Returns the error message for a query that reads the column.
    pub fn format_message(&self, layout: &TableLayout) -> String {
        let Self { column_name, cell, problem, suggested_option, alternatives } = self;
        let ExampleCell { file, line, text } = cell;
        let reader_name = get_reader_name(layout.is_sheet);
        format!(
            "{file}, line {line}: {text} in the column {column_name} {problem}. \
             Use {reader_name}('{file}', {suggested_option}), or {alternatives}"
        )
    }
}
