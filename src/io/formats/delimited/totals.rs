//! Distinguishes a last row of totals from data, by comparing its numbers with the column sums.

use std::collections::HashMap;

use datafusion::common::Result;

use super::inference::visit_rows;
use super::layout::{DataRow, TableLayout, get_reader_name};
use super::options::TableOptions;
use super::profile::ColumnProfile;
use crate::io::reader::call::ReaderCall;
use crate::io::text::cell::notation::Notation;
use crate::io::text::cell::{CellValue, is_missing, is_typed, parse_value};
use crate::io::text::record_reader::TextField;

/// The labels of a totals row in common spreadsheet locales, in lower case.
const TOTAL_WORDS: &[&str] = &[
    "total",
    "totals",
    "sum",
    "all",
    "summe",
    "gesamt",
    "gesamtergebnis",
    "totale",
    "totaal",
    "итого",
    "合计",
    "合計",
];

/// A last row that has a label with a word such as Total, and otherwise only typed values.
pub struct TotalCandidate {
    fields: Vec<OwnedField>,
    pub line: u64,
    label_index: usize,
    /// Whether the label consists only of words such as Total, unlike a product name.
    is_bare_label: bool,
}

/// A [`TextField`] that outlives its block.
struct OwnedField {
    text: String,
    is_quoted: bool,
}

impl TotalCandidate {
    /// Returns a copy of `row` if it has the form of a totals row.
    pub fn from_row(row: &DataRow) -> Option<Self> {
        let label_index = row.fields.iter().position(|field| !field.is_empty())?;
        let label = row.fields[label_index].to_lowercase();
        let mut words = label.split([' ', ':']).filter(|word| !["", "grand"].contains(word));
        let is_total_word = |word: &str| TOTAL_WORDS.contains(&word);
        let is_value = |field: &TextField| is_missing(field) || is_typed(field);
        if !words.clone().any(is_total_word) || !row.fields[label_index + 1..].iter().all(is_value)
        {
            return None;
        }
        let to_owned_field = |field: &TextField| OwnedField {
            text: field.to_string(),
            is_quoted: field.is_quoted(),
        };
        let fields = row.fields.iter().map(to_owned_field).collect();
        Some(Self { fields, line: row.line, label_index, is_bare_label: words.all(is_total_word) })
    }

    pub fn to_fields(&self) -> Vec<TextField<'_>> {
        let fields = self.fields.iter().map(|field| match field.is_quoted {
            true => TextField::Quoted(&field.text),
            false => TextField::Plain(&field.text),
        });
        fields.collect()
    }

    /// Returns whether this is a totals row. `profiles` describe the other rows.
    ///
    /// # Errors
    ///
    /// If the evidence conflicts: the label is only Total and the row is incomplete, but no number
    /// is its column's sum; or the label may be a product name, but every number is such a sum.
    pub fn verify_total(
        &self,
        layout: &TableLayout,
        profiles: &[ColumnProfile],
        options: &TableOptions,
        call: &ReaderCall,
    ) -> Result<bool> {
        let label_profile = &profiles[self.label_index];
        let is_label_in_typed_column =
            label_profile.text_cell_count == 0 && label_profile.value_count > 1;
        if options.keep_total == Some(false)
            || (self.is_bare_label && is_label_in_typed_column && self.fields.len() > 1)
        {
            return Ok(true);
        }

        let is_unusual_blank = |(field, profile): (&OwnedField, &ColumnProfile)| {
            is_missing(&field.text) && profile.value_count + profile.text_cell_count > 0
        };
        let is_incomplete = self.fields.iter().zip(profiles).any(is_unusual_blank);
        let is_sum_by_index = self.compare_column_sums(layout, options, call)?;
        let has_sum = is_sum_by_index.values().any(|&is_sum| is_sum);
        let has_only_sums = has_sum && is_sum_by_index.values().all(|&is_sum| is_sum);

        let has_total_label = self.is_bare_label || is_label_in_typed_column;
        if (has_sum && has_total_label) || (has_only_sums && is_incomplete) {
            return Ok(true);
        }

        let conflict = if self.is_bare_label && is_incomplete {
            "does not have the sum of a column"
        } else if has_only_sums || (has_sum && is_incomplete) {
            "has the sum of a column"
        } else {
            return Ok(false);
        };
        let cause = format!(
            "the row is labelled '{}', and {conflict}. Use {}('{}', \
             keep_total => true) if it is data, or keep_total => false to skip it",
            self.fields[self.label_index].text,
            get_reader_name(layout.is_sheet),
            layout.data_section.name
        );
        Err(layout.data_section.create_line_error(self.line, cause))
    }

    /// Maps the index of each number in this row to whether it equals the sum of two or more
    /// numbers above it, in either notation and allowing for rounding.
    fn compare_column_sums(
        &self,
        layout: &TableLayout,
        options: &TableOptions,
        call: &ReaderCall,
    ) -> Result<HashMap<usize, bool>> {
        let mut sums = Vec::new();
        for (index, field) in self.fields.iter().enumerate() {
            for notation in options.get_notations().into_values() {
                let value = parse_value(&field.text, notation);
                let precision = match value {
                    Some(CellValue::Float { scale, .. }) => 0.1f64.powi(scale.into()),
                    _ => 0.0,
                };
                let total = value.and_then(CellValue::to_number).filter(|&total| total != 0.0);
                sums.extend(total.map(|total| ColumnSum {
                    index,
                    notation,
                    total,
                    precision,
                    sum: 0.0,
                    term_count: 0,
                }));
            }
        }

        visit_rows(layout, call, |row| {
            for sum in sums.iter_mut().filter(|_| row.line != self.line) {
                let field = &row.fields[sum.index];
                let value = parse_value(field, layout.get_notation(field, sum.notation));
                if let Some(term) =
                    value.and_then(CellValue::to_number).filter(|number| number.is_normal())
                {
                    sum.sum += term;
                    sum.term_count += 1;
                }
            }
        })?;

        let mut is_sum_by_index = HashMap::new();
        for sum in sums {
            let rounding = sum.precision * f64::from(sum.term_count).sqrt() / 2.0;
            let tolerance = rounding + sum.total.abs() * 1e-9;
            *is_sum_by_index.entry(sum.index).or_default() |=
                sum.term_count > 1 && (sum.sum - sum.total).abs() <= tolerance;
        }
        Ok(is_sum_by_index)
    }
}

/// The running sum of one column in one notation, and the total to compare it with.
struct ColumnSum {
    index: usize,
    notation: Notation,
    /// The number in the last row.
    total: f64,
    /// The value of the last decimal digit of `total`, or 0 for an integer.
    precision: f64,
    sum: f64,
    term_count: u32,
}
