//! Reads one-hot columns, and verifies that they are one-hot.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion_mining_algorithms::primitives::FlatLists;

use crate::encoding::column_name::NameHint;
use crate::encoding::text_list::format_example;
use crate::encoding::transactions::InputColumn;
use crate::encoding::{cast_strict, normalize_type};

/// The spellings of true and of false in a text column, compared without regard to case.
const TRUE_WORDS: [&str; 9] = ["t", "true", "y", "yes", "x", "on", "present", "✓", "✔"];
const FALSE_WORDS: [&str; 15] = [
    "", "f", "false", "n", "no", "off", "absent", "?", "-", "na", "n/a", "<na>", "none", "null",
    "\\n",
];

/// The row count from which a quantity column that is positive in every row is assumed not to be an
/// item.
const MIN_CONCLUSIVE_ROWS: usize = 30;

/// One-hot columns: each column is an item, which a row contains if its value is true or positive.
#[derive(Clone, Debug)]
pub struct FlagColumns {
    pub columns: Vec<InputColumn>,
    /// Whether the columns were selected by `'*'`, in which case they may include an id column.
    pub is_wildcard: bool,
}

/// Reads the flags of one partition.
pub struct FlagReader {
    flags: FlagColumns,
    /// The statistics of each of `flags.columns`.
    profiles: Vec<NumberProfile>,
    row_count: usize,
    has_set_flag: bool,
    /// The index of a column with a negative value. Tracked until a flag is set.
    negative_column: Option<usize>,
}

/// Statistics of a numeric column. Updates stop once the column is known to be a flag.
#[derive(Clone, Copy, Default)]
struct NumberProfile {
    /// The number of values that are zero, negative, NaN or NULL.
    unset_count: usize,
    /// The number of values that equal 1.
    one_count: usize,
    max_value: f64,
    last_value: Option<f64>,
    /// Whether some value is less than or equal to its predecessor.
    is_unsorted: bool,
}

impl FlagReader {
    pub fn new(flags: &FlagColumns) -> Self {
        Self {
            flags: flags.clone(),
            profiles: vec![NumberProfile::default(); flags.columns.len()],
            row_count: 0,
            has_set_flag: false,
            negative_column: None,
        }
    }

    /// Returns, for each row, the indices of the columns that are set.
    pub fn read_batch(&mut self, batch: &RecordBatch) -> Result<FlatLists> {
        let mut cells = Vec::new();
        for index in 0..self.profiles.len() {
            let input_column = &self.flags.columns[index];
            let column = input_column.get_array(batch);
            let values = match normalize_type(column.data_type()) {
                DataType::Boolean => {
                    cast_strict(column, &DataType::Boolean)?.as_boolean().values().clone()
                }
                DataType::Utf8 => read_text_flags(input_column.name(), column)?,
                _ => self.read_numeric_flags(index, column)?,
            };
            let values = match column.logical_nulls() {
                Some(validity) => validity.inner() & &values,
                None => values,
            };
            cells.extend(values.set_indices().map(|row| (row, index as u32)));
        }
        self.row_count += batch.num_rows();
        self.has_set_flag |= !cells.is_empty();
        Ok(FlatLists::from_pairs(batch.num_rows(), cells.iter().copied()))
    }

    /// Returns which values of `column` are positive, and updates the profile at `index`.
    fn read_numeric_flags(&mut self, index: usize, column: &ArrayRef) -> Result<BooleanBuffer> {
        let numbers = cast_strict(column, &DataType::Float64)?;
        let numbers = numbers.as_primitive::<Float64Type>();
        if !self.has_set_flag && numbers.iter().flatten().any(|number| number < 0.0) {
            self.negative_column = Some(index);
        }

        let profile = &mut self.profiles[index];
        for (row, number) in (self.row_count..).zip(numbers) {
            if !self.flags.is_wildcard || (profile.unset_count > 1 && row >= MIN_CONCLUSIVE_ROWS) {
                break;
            }
            profile.add_value(number.filter(|number| !number.is_nan()).unwrap_or(0.0));
        }

        let values = numbers.values();
        Ok(BooleanBuffer::collect_bool(values.len(), |row| values[row] > 0.0))
    }

    /// Rejects a numeric column that would be an item of every basket because it is an id or an
    /// attribute, and a table that represents true as -1.
    pub fn verify_partitions(readers: &[&Self]) -> Result<()> {
        let Some(Self { flags, .. }) = readers.first() else { return Ok(()) };
        if !readers.iter().any(|reader| reader.has_set_flag)
            && let Some(index) = readers.iter().find_map(|reader| reader.negative_column)
        {
            let name = flags.columns[index].name();
            return exec_err!(
                "flags has negative values, such as in {name}, and no positive value; if -1 means \
                 true, write conditions as in (SELECT {name} <> 0 AS {name}, ... FROM ...)"
            );
        }

        let row_count: usize = readers.iter().map(|reader| reader.row_count).sum();
        let merge_profiles = |index: usize| {
            let profiles = readers.iter().map(|reader| reader.profiles[index]);
            profiles.fold(NumberProfile::default(), NumberProfile::merge)
        };
        let profiles: Vec<_> = (0..flags.columns.len()).map(merge_profiles).collect();
        let has_quantities =
            profiles.iter().any(|profile| profile.max_value > 1.0 && profile.unset_count > 0);
        let is_always_set =
            profiles.iter().all(|profile| profile.max_value > 0.0 && profile.unset_count == 0);

        for (column, profile) in flags.columns.iter().zip(&profiles) {
            // A zero-based row number column has `unset_count` 1.
            if profile.max_value <= 1.0 || profile.unset_count > 1 {
                continue;
            }
            let has_item_name =
                matches!(NameHint::from_name(column.name()), NameHint::Item | NameHint::Unknown);
            let is_never_unset = profile.unset_count == 0;
            let has_identifier_values = match row_count {
                ..3 => false,
                3..MIN_CONCLUSIVE_ROWS => {
                    let is_only_number =
                        !has_quantities && (profile.one_count <= 1 || is_always_set);
                    !profile.is_unsorted || (is_never_unset && is_only_number)
                }
                _ => is_never_unset || profile.max_value >= (row_count - 1) as f64,
            };
            if !has_item_name || has_identifier_values {
                let name = column.sql_name();
                return exec_err!(
                    "flags => '*' includes {name}, which has values up to {} and would be an item \
                     of nearly every basket; if it identifies the basket write id => {name}, and \
                     otherwise list the item columns, as in flags => [a, b]",
                    profile.max_value
                );
            }
        }
        Ok(())
    }
}

impl NumberProfile {
    fn add_value(&mut self, number: f64) {
        self.unset_count += usize::from(number <= 0.0);
        self.one_count += usize::from(number == 1.0);
        self.max_value = self.max_value.max(number);
        self.is_unsorted |=
            self.last_value.replace(number).is_some_and(|last_value| last_value >= number);
    }

    fn merge(self, other: Self) -> Self {
        Self {
            unset_count: self.unset_count + other.unset_count,
            one_count: self.one_count + other.one_count,
            max_value: self.max_value.max(other.max_value),
            last_value: None,
            is_unsorted: self.is_unsorted || other.is_unsorted,
        }
    }
}

/// Parses a text column of flags. NULL is false.
fn read_text_flags(column_name: &str, column: &ArrayRef) -> Result<BooleanBuffer> {
    let words = cast_strict(column, &DataType::Utf8)?;
    // A cache of the last spelling of false (index 0) and of true (index 1). Most columns have no
    // other spellings.
    let mut spellings = [None; 2];
    let parse_cell = |word| {
        let Some(word) = word else { return Ok(false) };
        if let Some(index) = spellings.iter().position(|&known| known == Some(word)) {
            return Ok(index == 1);
        }
        let is_set = parse_flag(word, column_name).ok_or_else(|| {
            exec_datafusion_err!(
                "flags must be true or false, yes or no, or numbers, and {column_name} has the \
                 value {}; if it identifies the basket write id => {column_name}, for categories \
                 use columns =>, and otherwise list the item columns, as in flags => [a, b]",
                format_example(word)
            )
        })?;
        spellings[usize::from(is_set)] = Some(word);
        Ok(is_set)
    };
    words.as_string::<i32>().iter().map(parse_cell).collect()
}

/// Returns `None` if `word` is not a recognized spelling of true or false.
fn parse_flag(word: &str, column_name: &str) -> Option<bool> {
    let word = word.trim();
    let matches_any = |known: &[&str]| known.iter().any(|known| known.eq_ignore_ascii_case(word));
    match word.parse::<f64>() {
        // Other numbers in a text column are codes, such as the id 0042.
        Ok(number) if number == 0.0 || number == 1.0 || number.is_nan() => Some(number == 1.0),
        _ if matches_any(&FALSE_WORDS) => Some(false),
        // Some tables mark an item by repeating the name of its column.
        _ => (matches_any(&TRUE_WORDS) || matches_any(&[column_name])).then_some(true),
    }
}
