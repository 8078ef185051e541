//! One group of the input, with its matcher and the known patterns that apply to it.

use std::ops::Range;

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::common::{Result, internal_datafusion_err};
use datafusion_mining_algorithms::itemset::TidsetWord;
use datafusion_mining_algorithms::matching::{PatternMatcher, iter_transactions};
use datafusion_mining_algorithms::search::SearchContext;

use super::SourceRows;
use crate::encoding::sequences::SequenceTable;
use crate::encoding::transactions::Transactions;
use crate::encoding::value_dictionary::ValueDictionary;

/// One group of the input, with the patterns that apply to it.
pub struct GroupMatcher<'a> {
    pub transactions: &'a Transactions,
    /// `None` unless the input contains sequences.
    pub sequence_table: Option<&'a SequenceTable>,
    /// `None` for the patterns whose group does not occur in the input.
    pub group: Option<usize>,
    /// The whole table of patterns.
    pub patterns: &'a RecordBatch,
    /// The rows of `patterns` that apply to this group.
    pub rows: &'a [u32],
    pub matcher: &'a dyn PatternMatcher,
    pub search: SearchContext<'a>,
}

impl GroupMatcher<'_> {
    /// Returns the indices of the group's transactions among all transactions.
    pub fn transaction_range(&self) -> Range<usize> {
        self.group.map_or(0..0, |group| self.transactions.groups.transaction_range(group))
    }

    /// Maps a set of the group's transactions to their indices among all transactions, omitting
    /// those of weight 0.
    pub fn iter_transaction_indices(&self, tidset: &[TidsetWord]) -> impl Iterator<Item = u32> {
        let first_transaction = self.transaction_range().start;
        let weights = self.transactions.weights.as_deref();
        iter_transactions(tidset)
            .map(move |transaction| first_transaction + transaction)
            .filter(move |&transaction| weights.is_none_or(|weights| weights[transaction] > 0))
            .map(|transaction| transaction as u32)
    }

    /// Returns the id of each transaction, or an error if the ids were not loaded.
    pub fn get_ids(&self) -> Result<&ValueDictionary> {
        self.transactions.ids.as_ref().ok_or_else(|| {
            internal_datafusion_err!("a column of ids is required, but no ids were loaded")
        })
    }

    /// Returns the source rows of a result that has one row for each of `rows`, which index
    /// `patterns`.
    pub fn get_source_rows(&self, rows: impl Iterator<Item = u32>) -> SourceRows<'_> {
        let rows = UInt32Array::from_iter_values(rows);
        let group_indices = match self.group {
            Some(group) => UInt32Array::from_value(group as u32, rows.len()),
            None => UInt32Array::new_null(rows.len()),
        };
        SourceRows {
            groups: &self.transactions.groups,
            group_indices,
            patterns: self.patterns,
            pattern_indices: rows,
        }
    }

    /// Divides `count` by the total weight of the group.
    pub fn compute_support(&self, count: u64) -> f64 {
        count as f64 / self.search.total_weight as f64
    }
}
