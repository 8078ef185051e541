//! Verifies inferred column roles against the first rows of each partition.
//!
//! The checks only reject an input and never change a role, so cluster tasks that sample different
//! rows cannot assign different roles.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, make_comparator};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, exec_err};

use super::cast_strict;
use super::column_sample::{ColumnSample, MAX_SAMPLE_ROWS};
use super::interner::Interner;
use super::text_list::{
    DelimiterEvidence, find_delimiter, find_list, format_example, starts_with_lists,
};
use super::transactions::InputColumn;

/// Unix times in seconds have exceeded this value since 1973.
const MIN_UNIX_TIME: f64 = 1e8;

/// The columns of an input with a row per item, of which `item` was inferred.
#[derive(Clone, Debug)]
pub struct InferredRoles {
    pub id: InputColumn,
    pub item: InputColumn,
    /// Set if the time column was inferred from its position only.
    pub uncertain_time: Option<InputColumn>,
    /// Whether the names and the positions of the columns suggest different id columns.
    pub is_id_uncertain: bool,
    pub is_sequence: bool,
}

/// Samples the inferred columns of one partition.
pub struct RoleCheck {
    roles: Arc<InferredRoles>,
    ids: ColumnSample,
    items: ColumnSample,
    times: ColumnSample,
}

impl RoleCheck {
    pub fn new(roles: &Arc<InferredRoles>) -> Self {
        Self {
            roles: Arc::clone(roles),
            ids: ColumnSample::default(),
            items: ColumnSample::default(),
            times: ColumnSample::default(),
        }
    }

    pub fn add_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        if let Some(time) = &self.roles.uncertain_time {
            self.times.add_values(time.get_array(batch))?;
        }
        self.ids.add_values(self.roles.id.get_array(batch))?;
        self.items.add_values(self.roles.item.get_array(batch))
    }

    pub fn memory_size(&self) -> usize {
        self.ids.memory_size() + self.items.memory_size() + self.times.memory_size()
    }

    /// Returns an error if the samples of all partitions contradict the inferred roles.
    pub fn verify_partitions<'c>(checks: impl Iterator<Item = &'c Self> + Clone) -> Result<()> {
        let profile_column = |get_sample: fn(&Self) -> &ColumnSample| {
            ColumnProfile::from_samples(checks.clone().map(get_sample))
        };
        let Some(Self { roles, .. }) = checks.clone().next() else { return Ok(()) };
        let (Some(ids), Some(items)) =
            (profile_column(|check| &check.ids)?, profile_column(|check| &check.items)?)
        else {
            return Ok(());
        };

        let are_items_lists = roles.verify_items(&ids, &items)?;
        if are_items_lists {
            return Ok(());
        }
        if let Some((time, times)) =
            roles.uncertain_time.as_ref().zip(profile_column(|check| &check.times)?)
        {
            roles.verify_time(time, &ids, &times, &items)?;
        }
        if roles.is_id_uncertain { roles.verify_id(&ids, &items) } else { Ok(()) }
    }
}

impl InferredRoles {
    /// Rejects items that are delimited text. Returns whether the items are list literals, which
    /// the basket loader parses.
    fn verify_items(&self, ids: &ColumnProfile, items: &ColumnProfile) -> Result<bool> {
        let Some(texts) = items.values.as_string_opt::<i32>() else { return Ok(false) };
        let name = self.item.sql_name();
        let has_unique_ids = ids.distinct_count == ids.codes.len();
        let has_lists = starts_with_lists(&items.values)? == Some(true);
        if has_lists && has_unique_ids && !self.is_sequence {
            return Ok(true);
        }

        let create_error = |example: &str, separator: String| {
            let option = if self.is_sequence { "sequence" } else { "items" };
            exec_err!(
                "cannot determine whether {} in {name} is one item or several; for several write \
                 {option} => {name}{separator}, and for one write {}",
                format_example(example),
                self.format_options(&self.id, &self.item)
            )
        };
        let first_list = texts.iter().flatten().next().filter(|_| has_lists);
        if let Some(list) = find_list(texts).or(first_list) {
            return create_error(list, String::new());
        }

        // Item names can contain spaces and commas, so more evidence is required if several rows
        // share an id. In a full sample of an unsorted table, ids can be unique by chance.
        let is_row_per_id = has_unique_ids
            && (ids.codes.len() < MAX_SAMPLE_ROWS
                || (ids.is_mostly_sorted()? && !items.is_clustered));
        let is_plural = self.item.name().ends_with(['s', 'S']);
        let is_sufficient = |evidence: &DelimiterEvidence| match (is_row_per_id, evidence.delimiter)
        {
            (_, "-") | (false, " ") => false,
            (true, " ") => evidence.has_standalone_part || (evidence.has_shared_part && is_plural),
            (true, ",") => evidence.has_shared_part,
            (true, _) => true,
            (false, _) => evidence.is_common && evidence.has_standalone_part,
        };
        match find_delimiter(texts, is_sufficient) {
            Some(evidence) => {
                create_error(evidence.example, format!(", separator => '{}'", evidence.delimiter))
            }
            None => Ok(false),
        }
    }

    /// Returns an error if `ids` appears to contain items. An id column is expected to have equal
    /// values in adjacent rows, or more distinct values than `items`.
    fn verify_id(&self, ids: &ColumnProfile, items: &ColumnProfile) -> Result<()> {
        let id = self.id.name();
        let item = self.item.name();
        if let Some((id_texts, item_texts)) =
            ids.values.as_string_opt::<i32>().zip(items.values.as_string_opt::<i32>())
        {
            let distinct_ids: HashSet<_> = id_texts.iter().flatten().collect();
            let shared: HashSet<_> =
                item_texts.iter().flatten().filter(|text| distinct_ids.contains(text)).collect();
            if !self.is_sequence && 2 * shared.len() >= items.distinct_count.max(2) {
                return exec_err!(
                    "{id} and {item} have values in common, so {id} may not be an id; if both are \
                     items write items => '*', and otherwise {}",
                    self.format_options(&self.id, &self.item)
                );
            }
        }

        if !self.is_sequence && ids.is_binary()? && items.is_binary()? {
            return exec_err!(
                "{id} and {item} contain only 0 and 1; for one-hot columns write flags => '*', and \
                 otherwise {}",
                self.format_options(&self.id, &self.item)
            );
        }

        let has_repeated_ids = ids.distinct_count < ids.codes.len();
        let has_more_items = items.distinct_count > ids.distinct_count;
        // Numeric ids with fewer distinct text items are plausible even if sorted by item.
        let has_typical_types =
            ids.values.data_type().is_numeric() && items.values.data_type().is_string();
        let is_item_like_id = has_more_items || (items.is_clustered && !has_typical_types);
        // Words in the id column and integers in the item column suggest swapped roles, even if the
        // table is sorted by the id column.
        let is_word = |text: &str| !text.contains(|character: char| character.is_ascii_digit());
        let has_reversed_types = items.values.data_type().is_integer()
            && ids
                .values
                .as_string_opt::<i32>()
                .is_some_and(|texts| texts.iter().flatten().all(is_word));
        if has_repeated_ids && is_item_like_id && (!ids.is_clustered || has_reversed_types) {
            return exec_err!(
                "cannot determine whether {id} or {item} is the id; write {}, or {}",
                self.format_options(&self.item, &self.id),
                self.format_options(&self.id, &self.item)
            );
        }
        Ok(())
    }

    /// Returns an error if `items` and `times` appear swapped: `items` ascends within each id or
    /// contains Unix times, and `times` is a less likely time column.
    fn verify_time(
        &self,
        time: &InputColumn,
        ids: &ColumnProfile,
        times: &ColumnProfile,
        items: &ColumnProfile,
    ) -> Result<()> {
        let (Some(time_values), Some(item_values)) = (times.to_numbers()?, items.to_numbers()?)
        else {
            return Ok(());
        };
        let is_ascending = |values: &[f64]| {
            let mut last_by_id = HashMap::new();
            let mut rows = ids.codes.iter().zip(values);
            rows.all(|(id, value)| last_by_id.insert(id, value).is_none_or(|last| last <= value))
        };
        let is_unix_time = |values: &[f64]| values.iter().all(|&value| value >= MIN_UNIX_TIME);
        let has_more_items = items.distinct_count > times.distinct_count;
        if (is_ascending(&item_values) && (has_more_items || !is_ascending(&time_values)))
            || (is_unix_time(&item_values) && !is_unix_time(&time_values))
        {
            let id = self.id.sql_name();
            let time = time.sql_name();
            let item = self.item.sql_name();
            return exec_err!(
                "cannot determine whether {time} or {item} is the time; write id => {id}, time => \
                 {item}, item => {time}, or id => {id}, time => {time}, item => {item}"
            );
        }
        Ok(())
    }

    /// Formats the options that assign the roles explicitly, for an error message.
    fn format_options(&self, id: &InputColumn, item: &InputColumn) -> String {
        let time = if self.is_sequence { ", time => <column>" } else { "" };
        format!("id => {}{time}, item => {}", id.sql_name(), item.sql_name())
    }
}

/// The sampled values of a column in all partitions.
struct ColumnProfile {
    values: ArrayRef,
    /// The code of each value. Equal values have equal codes.
    codes: Vec<u32>,
    distinct_count: usize,
    /// Whether values repeat, and at least 90% of the repeats directly follow an equal value.
    is_clustered: bool,
}

impl ColumnProfile {
    fn from_samples<'s>(
        samples: impl Iterator<Item = &'s ColumnSample> + Clone,
    ) -> Result<Option<Self>> {
        let Some(values) = ColumnSample::concat_partitions(samples.clone())? else {
            return Ok(None);
        };
        let mut interner = Interner::new([values.data_type()])?;
        let codes = interner.intern_columns(std::slice::from_ref(&values))?;

        let mut remaining = &codes[..];
        let mut repeat_count = 0;
        let mut adjacent_count = 0;
        for partition in samples.filter_map(|sample| remaining.split_off(..sample.row_count)) {
            repeat_count += partition.len() - partition.iter().collect::<HashSet<_>>().len();
            adjacent_count += partition.windows(2).filter(|pair| pair[0] == pair[1]).count();
        }
        let is_clustered = repeat_count > 0 && 10 * adjacent_count >= 9 * repeat_count;
        Ok(Some(Self { values, codes, distinct_count: interner.len(), is_clustered }))
    }

    /// Returns the values of a numeric column, with NaN for NULL.
    fn to_numbers(&self) -> Result<Option<Vec<f64>>> {
        if !self.values.data_type().is_numeric() {
            return Ok(None);
        }
        let numbers = cast_strict(&self.values, &DataType::Float64)?;
        let numbers = numbers.as_primitive::<Float64Type>().iter();
        Ok(Some(numbers.map(|number| number.unwrap_or(f64::NAN)).collect()))
    }

    /// Whether fewer than 20% of the values are below their predecessor. Some descents are allowed
    /// because `values` concatenates the samples of several partitions.
    fn is_mostly_sorted(&self) -> Result<bool> {
        let compare = make_comparator(&self.values, &self.values, SortOptions::default())?;
        let descent_count =
            (1..self.values.len()).filter(|&row| compare(row - 1, row).is_gt()).count();
        Ok(5 * descent_count < self.values.len())
    }

    /// Whether the distinct values are exactly 0 and 1.
    fn is_binary(&self) -> Result<bool> {
        let has_only_bits =
            |numbers: Vec<f64>| numbers.iter().all(|&number| number == 0.0 || number == 1.0);
        Ok(self.distinct_count == 2 && self.to_numbers()?.is_some_and(has_only_bits))
    }
}
