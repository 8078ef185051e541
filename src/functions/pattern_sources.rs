//! Upper bounds on the decoded size of each kind of pattern, used to split output batches.

use std::ops::Range;

use datafusion_mining_algorithms::graph::SubgraphBatch;
use datafusion_mining_algorithms::itemset::ItemsetBatch;
use datafusion_mining_algorithms::rule::RuleBatch;
use datafusion_mining_algorithms::sequence::SequenceBatch;
use datafusion_mining_algorithms::utility::UtilityBatch;

use super::baskets::loaded_baskets::LoadedBaskets;
use super::graphs::{DFS_CODE, EDGES_COLUMN, VERTICES_COLUMN};
use super::sequences::output::{PATTERN, SEQUENCE_ANTECEDENT, SEQUENCE_CONSEQUENT, SEQUENCE_ITEMS};
use crate::encoding::graphs::GraphTable;
use crate::encoding::sequences::SequenceTable;
use crate::encoding::transactions::Transactions;
use crate::execution::{PatternFilter, PatternSource, SliceRows, get_list_values};

/// The size in bytes of the vertex numbers and punctuation of one edge in a DFS code.
const DFS_EDGE_SIZE: usize = 16;

impl PatternSource<ItemsetBatch> for LoadedBaskets {
    fn get_transactions(&self) -> &Transactions {
        &self.table.transactions
    }

    fn estimate_size(
        &self,
        itemsets: &ItemsetBatch,
        rows: Range<usize>,
        filter: &PatternFilter,
    ) -> usize {
        self.estimate_items_size(&[get_list_values(&itemsets.items, &rows)], filter)
    }
}

impl PatternSource<UtilityBatch> for LoadedBaskets {
    fn get_transactions(&self) -> &Transactions {
        &self.table.transactions
    }

    fn estimate_size(
        &self,
        batch: &UtilityBatch,
        rows: Range<usize>,
        filter: &PatternFilter,
    ) -> usize {
        size_of_val(&batch.utilities[rows.clone()])
            + self.estimate_size(&batch.itemsets, rows, filter)
    }
}

impl SliceRows for UtilityBatch {
    fn slice_rows(&self, rows: Range<usize>) -> Self {
        Self {
            itemsets: self.itemsets.slice_rows(rows.clone()),
            utilities: self.utilities[rows].to_vec(),
            scale: self.scale,
        }
    }
}

impl PatternSource<RuleBatch> for LoadedBaskets {
    fn get_transactions(&self) -> &Transactions {
        &self.table.transactions
    }

    fn estimate_size(
        &self,
        rules: &RuleBatch,
        rows: Range<usize>,
        filter: &PatternFilter,
    ) -> usize {
        let sides = [&rules.antecedents, &rules.consequents];
        self.estimate_items_size(&sides.map(|side| get_list_values(side, &rows)), filter)
    }
}

impl PatternSource<SequenceBatch> for SequenceTable {
    fn get_transactions(&self) -> &Transactions {
        &self.transactions
    }

    fn estimate_size(
        &self,
        patterns: &SequenceBatch,
        rows: Range<usize>,
        filter: &PatternFilter,
    ) -> usize {
        let columns = [
            (SEQUENCE_ITEMS, &patterns.items),
            (PATTERN, &patterns.items),
            (SEQUENCE_ANTECEDENT, &patterns.items),
            (SEQUENCE_CONSEQUENT, &patterns.consequents),
        ];
        let sizes =
            columns.into_iter().filter(|(column, _)| filter.is_column_required(column)).map(
                |(_, items)| self.vocabulary.values.sizes.sum_sizes(get_list_values(items, &rows)),
            );
        sizes.sum::<usize>() + size_of_val(get_list_values(&patterns.events, &rows))
    }
}

impl PatternSource<SubgraphBatch> for GraphTable {
    fn get_transactions(&self) -> &Transactions {
        &self.transactions
    }

    fn estimate_size(
        &self,
        patterns: &SubgraphBatch,
        rows: Range<usize>,
        filter: &PatternFilter,
    ) -> usize {
        let vertex_sizes = &self.vertex_labels.dictionary().sizes;
        let edge_labels = get_list_values(&patterns.edge_labels, &rows);
        let edge_label_size = self.edge_labels.dictionary().sizes.sum_sizes(edge_labels);
        let mut size = 0;
        if filter.is_column_required(&VERTICES_COLUMN) {
            size += vertex_sizes.sum_sizes(get_list_values(&patterns.vertex_labels, &rows));
        }
        if filter.is_column_required(&EDGES_COLUMN) {
            size += edge_label_size + edge_labels.len() * 2 * size_of::<u32>();
        }
        if filter.is_column_required(&DFS_CODE) {
            let end_labels = rows.flat_map(|row| {
                let edges = patterns.edge_labels.get_range(row);
                let ends = patterns.sources[edges.clone()].iter().chain(&patterns.targets[edges]);
                ends.map(move |&vertex| patterns.vertex_labels[row][vertex as usize])
            });
            let end_label_size = vertex_sizes.sum_sizes_lazily(2 * edge_labels.len(), end_labels);
            // Quoting, or formatting a label that is not text, can double its size.
            size += 2 * (end_label_size + edge_label_size) + edge_labels.len() * DFS_EDGE_SIZE;
        }
        size
    }
}
