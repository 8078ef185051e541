//! CARPENTER (Pan, Cong, Tung, Yang and Zaki): closed itemsets by bottom-up row enumeration.
//!
//! A closed itemset is the intersection of some rows, and a wide table has far fewer row sets than
//! itemsets. The table is transposed into a *tuple* of rows for each item. Each branch adds a row
//! and keeps the tuples that contain it. There are three pruning rules:
//!
//! 1. A tuple is removed once its remaining rows cannot bring it to the threshold.
//! 2. A row that is in every tuple is counted without a branch of its own.
//! 3. If the itemset of a branch was found before, so was its whole subtree.

use super::itemset_repository::ItemsetRepository;
use super::{ClassicContext, ItemRank, RankedDatabase};
use crate::search::SearchResult;

/// One row of the transposed table: an item and the baskets that contain it.
#[derive(Clone, Copy)]
struct CarpenterTuple<'a> {
    item: ItemRank,
    /// The row that was enumerated last, which identifies the branch that the tuple belongs to.
    branch_row: u32,
    /// The rows that contain `item` and have not been enumerated yet, in ascending order.
    rows: &'a [u32],
    /// The total weight of `rows`.
    remaining_weight: u64,
}

/// The state of the search.
struct Carpenter<'a> {
    database: &'a RankedDatabase,
    /// The closed itemsets found so far.
    closed_itemsets: ItemsetRepository,
    /// A buffer for the items of the current node.
    items: Vec<ItemRank>,
}

/// Emits the closed itemsets of `database`.
pub fn mine_itemsets(database: &RankedDatabase, context: &mut ClassicContext) -> SearchResult {
    let transposed = database.transpose(context)?;
    context.reserve_scoped(database.item_count() * size_of::<CarpenterTuple>())?;
    let create_tuple = |item| CarpenterTuple {
        item,
        branch_row: 0,
        rows: &transposed[item as usize],
        remaining_weight: database.counts[item as usize],
    };
    let tuples: Vec<_> = database.rank_range().map(create_tuple).collect();
    let closed_itemsets = ItemsetRepository::new(context);
    Carpenter { database, closed_itemsets, items: Vec::new() }.enumerate_rows(&tuples, 0, context)
}

impl Carpenter<'_> {
    /// Searches the subtree of a row set with the total weight `included_weight`, whose common
    /// items are those of `tuples`.
    fn enumerate_rows(
        &mut self,
        tuples: &[CarpenterTuple],
        mut included_weight: u64,
        context: &mut ClassicContext,
    ) -> SearchResult {
        let Some(first_tuple) = tuples.first() else { return Ok(()) };
        context.record_node(32 + 8 * tuples.len())?;

        // Pruning rule 3.
        self.items.clear();
        self.items.extend(tuples.iter().map(|tuple| tuple.item));
        if self.closed_itemsets.contains(&self.items)
            || !context.may_pass_with_candidates(&[], self.items.iter().copied())
        {
            return Ok(());
        }

        context.reserve_scoped(size_of_val(first_tuple.rows))?;
        let mut common_rows = first_tuple.rows.to_vec();
        for tuple in &tuples[1..] {
            if common_rows.is_empty() {
                break;
            }
            context.record_work(16 * common_rows.len())?;
            common_rows.retain(|row| tuple.rows.binary_search(row).is_ok());
        }
        let count = included_weight + self.database.sum_weights(&common_rows);
        if count >= context.min_count() {
            context.emit_itemset(&self.items, count)?;
            self.closed_itemsets.insert(&self.items)?;
        }

        let child_tuples =
            self.distribute_tuples(tuples, &common_rows, included_weight, context)?;
        let mut common_rows = common_rows.into_iter().peekable();
        for branch in child_tuples.chunk_by(|left, right| left.branch_row == right.branch_row) {
            // Pruning rule 2.
            let branch_row = branch[0].branch_row;
            while let Some(row) = common_rows.next_if(|&row| row < branch_row) {
                included_weight += self.database.weights[row as usize];
            }
            let branch_weight = included_weight + self.database.weights[branch_row as usize];
            if let [tuple] = branch {
                self.emit_single_item(tuple, branch_weight, context)?;
            } else {
                context.with_nested_scope(|context| {
                    self.enumerate_rows(branch, branch_weight, context)
                })?;
            }
        }
        Ok(())
    }

    /// Handles a branch with one tuple, which most are, without a lookup: the item was found before
    /// if and only if the branch has skipped one of its rows.
    fn emit_single_item(
        &self,
        tuple: &CarpenterTuple,
        included_weight: u64,
        context: &mut ClassicContext,
    ) -> SearchResult {
        context.record_node(4)?;
        let count = included_weight + tuple.remaining_weight;
        let is_new = count == self.database.counts[tuple.item as usize];
        if is_new { context.emit_itemset(&[tuple.item], count) } else { Ok(()) }
    }

    /// Returns the tuples of all branches, grouped by `branch_row` in ascending order. A tuple is
    /// in the branch of each of its rows that is not in `common_rows`, until rule 1 prunes it.
    fn distribute_tuples<'a>(
        &self,
        tuples: &[CarpenterTuple<'a>],
        common_rows: &[u32],
        included_weight: u64,
        context: &mut ClassicContext,
    ) -> SearchResult<Vec<CarpenterTuple<'a>>> {
        let min_count = context.min_count();
        let weights = &self.database.weights[..];
        // The sort makes a copy of the tuples.
        let max_tuple_count: usize = tuples.iter().map(|tuple| tuple.rows.len()).sum();
        context.reserve_scoped(2 * max_tuple_count * size_of::<CarpenterTuple>())?;
        context.record_work(16 * max_tuple_count)?;
        let mut child_tuples = Vec::with_capacity(max_tuple_count);
        for &CarpenterTuple { item, mut rows, mut remaining_weight, .. } in tuples {
            let mut max_count = included_weight + remaining_weight;
            let mut common_rows = common_rows;
            while max_count >= min_count
                && let Some(&branch_row) = rows.split_off_first()
            {
                let weight = weights[branch_row as usize];
                remaining_weight -= weight;
                if common_rows.first() == Some(&branch_row) {
                    common_rows = &common_rows[1..];
                } else {
                    child_tuples.push(CarpenterTuple { item, branch_row, rows, remaining_weight });
                    max_count -= weight;
                }
            }
        }
        child_tuples.sort_by_key(|tuple| tuple.branch_row);
        Ok(child_tuples)
    }
}
