//! Copies a range of rows from a batch of patterns, so that a batch whose decoded size exceeds the
//! limit can be split.

use std::ops::Range;

use datafusion_mining_algorithms::graph::SubgraphBatch;
use datafusion_mining_algorithms::itemset::ItemsetBatch;
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::rule::RuleBatch;
use datafusion_mining_algorithms::search::PatternBatch;
use datafusion_mining_algorithms::sequence::SequenceBatch;

/// A batch of patterns that can be split by rows.
pub trait SliceRows: PatternBatch {
    /// Copies `rows` into a new batch. A column that the algorithm did not fill stays empty.
    fn slice_rows(&self, rows: Range<usize>) -> Self;
}

impl SliceRows for ItemsetBatch {
    fn slice_rows(&self, rows: Range<usize>) -> Self {
        Self { items: slice_lists(&self.items, &rows), counts: slice_values(&self.counts, &rows) }
    }
}

impl SliceRows for RuleBatch {
    fn slice_rows(&self, rows: Range<usize>) -> Self {
        Self {
            antecedents: slice_lists(&self.antecedents, &rows),
            consequents: slice_lists(&self.consequents, &rows),
            counts: slice_values(&self.counts, &rows),
            antecedent_counts: slice_values(&self.antecedent_counts, &rows),
            consequent_counts: slice_values(&self.consequent_counts, &rows),
            improvements: slice_values(&self.improvements, &rows),
            utilities: slice_values(&self.utilities, &rows),
            utility_scale: self.utility_scale,
        }
    }
}

impl SliceRows for SequenceBatch {
    fn slice_rows(&self, rows: Range<usize>) -> Self {
        let first_item = get_value_range(&self.items, &rows).start as u32;
        let mut events = slice_lists(&self.events, &rows);
        events.values.iter_mut().for_each(|start| *start -= first_item);
        Self {
            items: slice_lists(&self.items, &rows),
            events,
            counts: slice_values(&self.counts, &rows),
            ids: slice_lists(&self.ids, &rows),
            consequents: slice_lists(&self.consequents, &rows),
            antecedent_counts: slice_values(&self.antecedent_counts, &rows),
            consequent_counts: slice_values(&self.consequent_counts, &rows),
        }
    }
}

impl SliceRows for SubgraphBatch {
    fn slice_rows(&self, rows: Range<usize>) -> Self {
        let edges = get_value_range(&self.edge_labels, &rows);
        Self {
            counts: slice_values(&self.counts, &rows),
            lengths: slice_values(&self.lengths, &rows),
            vertex_labels: slice_lists(&self.vertex_labels, &rows),
            edge_labels: slice_lists(&self.edge_labels, &rows),
            sources: slice_values(&self.sources, &edges),
            targets: slice_values(&self.targets, &edges),
            graph_ids: slice_lists(&self.graph_ids, &rows),
        }
    }
}

/// Returns the elements of the lists in `rows`, or an empty slice if the column was not filled.
pub fn get_list_values<'a>(lists: &'a FlatLists, rows: &Range<usize>) -> &'a [u32] {
    &lists.values[get_value_range(lists, rows)]
}

fn get_value_range(lists: &FlatLists, rows: &Range<usize>) -> Range<usize> {
    match lists.offsets.get(rows.end) {
        Some(&end) => lists.offsets[rows.start] as usize..end as usize,
        None => 0..0,
    }
}

fn slice_lists(lists: &FlatLists, rows: &Range<usize>) -> FlatLists {
    let Some(offsets) = lists.offsets.get(rows.start..=rows.end) else {
        return FlatLists::default();
    };
    FlatLists {
        values: get_list_values(lists, rows).to_vec(),
        offsets: offsets.iter().map(|offset| offset - offsets[0]).collect(),
    }
}

fn slice_values<T: Copy>(values: &[T], rows: &Range<usize>) -> Vec<T> {
    values.get(rows.clone()).unwrap_or_default().to_vec()
}
