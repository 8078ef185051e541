//! Searches a sparse database of a few long rows by enumerating sets of rows, as Carpenter does.
//!
//! A row bound counts every item of the row, although few of them are in other rows too. With long
//! rows, it therefore prunes only after several items, and there are very many ways to choose them.
//! A few rows have far fewer subsets, and each row that is added removes many items from the bound.
//!
//! The itemsets whose tidset is a given row set consist of columns that all these rows share, and
//! have a column that is missing from each other row.

use std::cmp::Reverse;

use super::bounds::Thresholds;
use super::integer::UtilityInteger;
use super::node::{ColumnLayout, Node};
use super::writer::{ItemsetWriter, PendingItemset};
use crate::Item;
use crate::primitives::bits::WordBitIter;
use crate::search::{MemoryReservation, QueryContext, SearchResult};

/// A row set is a mask.
const MAX_ROW_COUNT: usize = u64::BITS as usize;

/// With fewer candidates for each row, there are fewer itemsets than row sets.
const MIN_CANDIDATES_PER_ROW: usize = 4;

/// If an itemset needs more rows than this to reach the thresholds, they prune branches on items
/// early, and the row sets of that size are too many.
const MAX_REQUIRED_ROWS: usize = 4;

/// This many rows have few subsets of any size.
const MAX_UNCONDITIONAL_ROWS: usize = 10;

/// A column of the database, and the rows that contain it.
#[derive(Clone, Copy)]
struct RowColumn {
    index: u32,
    rows: u64,
}

/// The row sets that consist of `included` and some of `remaining`.
#[derive(Clone, Copy)]
struct RowBranch<U> {
    included: u64,
    remaining: u64,
    /// The sum of the row bounds, over the columns of the parent.
    bound: U,
}

/// A row set, with the columns that its rows share and the branches that extend it.
pub struct RowNode<U> {
    columns: Vec<RowColumn>,
    branches: Vec<RowBranch<U>>,
}

impl<U> RowNode<U> {
    pub fn branch_count(&self) -> usize {
        self.branches.len()
    }
}

/// A shared column of a row set, with its utility in these rows.
#[derive(Clone, Copy)]
struct SharedItem<U> {
    item: Item,
    rows: u64,
    utility: U,
}

/// The enumeration of the row sets of one sparse node.
pub struct RowEnumeration<'a, U> {
    node: &'a Node<U>,
    layout: ColumnLayout,
    is_closed: bool,
    all_rows: u64,
    _reservation: MemoryReservation,
}

impl<'a, U: UtilityInteger> RowEnumeration<'a, U> {
    /// Whether enumerating the rows of the sparse `node` is expected to be faster than branching.
    pub fn is_profitable(node: &Node<U>, layout: ColumnLayout, thresholds: Thresholds<U>) -> bool {
        let database = &node.sparse;
        let row_count = database.row_count();
        if row_count > MAX_ROW_COUNT
            || layout.candidate_count() < MIN_CANDIDATES_PER_ROW * row_count
        {
            return false;
        }
        if row_count <= MAX_UNCONDITIONAL_ROWS {
            return true;
        }
        let sum_greatest = |mut values: [U; MAX_ROW_COUNT]| {
            values.sort_unstable_by_key(|&value| Reverse(value));
            values[..MAX_REQUIRED_ROWS].iter().fold(U::ZERO, |sum, &value| sum + value)
        };
        let mut weights = [U::ZERO; MAX_ROW_COUNT];
        (0..row_count).for_each(|row| weights[row] = database.get_weight(row));
        let row_bounds = compute_row_bounds(node, 0..layout.live_count);
        thresholds.accept(sum_greatest(row_bounds), sum_greatest(weights))
    }

    pub fn try_new(
        node: &'a Node<U>,
        layout: ColumnLayout,
        is_closed: bool,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        // Each level of the recursion lists at most the columns of one more row.
        let max_column_count = node.sparse.entry_count() + layout.column_count;
        let reservation =
            query_context.try_reserve(max_column_count * size_of::<SharedItem<U>>())?;
        let all_rows = u64::MAX >> (MAX_ROW_COUNT - node.sparse.row_count());
        Ok(Self { node, layout, is_closed, all_rows, _reservation: reservation })
    }

    /// Returns a node whose only branch has all row sets.
    pub fn create_root(&self) -> RowNode<U> {
        let create_column = |index: usize| {
            let rows = self.node.sparse.iter_column(index).map(|entry| 1u64 << entry.row).sum();
            RowColumn { index: index as u32, rows }
        };
        RowNode {
            columns: (0..self.layout.column_count).map(create_column).collect(),
            branches: vec![RowBranch { included: 0, remaining: self.all_rows, bound: U::MAX }],
        }
    }

    /// Emits the itemsets of the least row set in a branch of `parent`, with `prefix`. Returns the
    /// node of that row set, unless the branch is pruned.
    pub fn visit_branch(
        &self,
        parent: &RowNode<U>,
        branch_index: usize,
        prefix: &mut Vec<Item>,
        writer: &mut ItemsetWriter<U>,
    ) -> SearchResult<Option<RowNode<U>>> {
        let RowBranch { included, remaining, bound } = parent.branches[branch_index];
        let thresholds = writer.thresholds();
        let allowed = included | remaining;
        if !thresholds.accept(bound, self.sum_weights(allowed)) {
            return Ok(None);
        }
        let mut columns = parent.columns.clone();
        columns.retain(|column| column.rows & included == included);
        writer.emitter.metrics.nodes_visited += 1;
        writer.record_work(100 + parent.columns.len() + 16 * columns.len())?;

        let live_indices = self.iter_live(&columns).map(|column| column.index as usize);
        let row_bounds = compute_row_bounds(self.node, live_indices);
        let sum_bounds =
            |rows| WordBitIter(rows).fold(U::ZERO, |sum, row| sum + row_bounds[row].max(U::ZERO));
        let included_bound = WordBitIter(included).fold(U::ZERO, |sum, row| sum + row_bounds[row]);
        if included_bound + sum_bounds(remaining) < thresholds.min_utility {
            return Ok(None);
        }
        if !thresholds.accept(included_bound, self.sum_weights(included)) {
            columns.retain(|column| {
                let local_utility = included_bound + sum_bounds(column.rows & remaining);
                thresholds.accept(local_utility, self.sum_weights(column.rows & allowed))
            });
        }

        // The rows with all columns are in every tidset of the branch.
        let closure =
            self.iter_live(&columns).fold(self.all_rows, |rows, column| rows & column.rows);
        if closure & !allowed != 0 || self.has_excluded_column(&columns, allowed) {
            return Ok(None);
        }
        let mut bound = WordBitIter(closure).fold(U::ZERO, |sum, row| sum + row_bounds[row]);
        if closure != 0
            && bound >= thresholds.min_utility
            && !self.has_excluded_column(&columns, closure)
        {
            self.emit_row_set(closure, &columns, prefix, writer)?;
        }

        // As with items, each branch may add only the rows with higher bounds than its own.
        let mut rows: Vec<usize> = WordBitIter(remaining & !closure).collect();
        rows.sort_unstable_by_key(|&row| Reverse(row_bounds[row]));
        let mut remaining = 0;
        let mut branches = Vec::with_capacity(rows.len());
        for row in rows {
            let included = closure | (1 << row);
            branches.push(RowBranch { included, remaining, bound: bound + row_bounds[row] });
            remaining |= 1 << row;
            bound += row_bounds[row].max(U::ZERO);
        }
        Ok(Some(RowNode { columns, branches }))
    }

    fn iter_live(&self, columns: &[RowColumn]) -> impl Iterator<Item = RowColumn> {
        columns
            .iter()
            .copied()
            .take_while(|column| (column.index as usize) < self.layout.live_count)
    }

    /// Whether all `rows` contain one of the excluded `columns`.
    fn has_excluded_column(&self, columns: &[RowColumn], rows: u64) -> bool {
        let is_excluded = |column: &&RowColumn| column.index as usize >= self.layout.live_count;
        columns.iter().rev().take_while(is_excluded).any(|column| column.rows & rows == rows)
    }

    fn sum_weights(&self, rows: u64) -> U {
        WordBitIter(rows).fold(U::ZERO, |sum, row| sum + self.node.sparse.get_weight(row))
    }

    /// Emits the itemsets whose tidset is `rows`, which share all live `columns`.
    fn emit_row_set(
        &self,
        rows: u64,
        columns: &[RowColumn],
        prefix: &mut Vec<Item>,
        writer: &mut ItemsetWriter<U>,
    ) -> SearchResult {
        let database = &self.node.sparse;

        let count = self.sum_weights(rows);
        let mut utility =
            WordBitIter(rows).fold(U::ZERO, |sum, row| sum + database.get_prefix_utility(row));
        let mut items = Vec::new();
        for column in self.iter_live(columns) {
            let index = column.index as usize;
            let entries = database.iter_column(index).filter(|entry| (rows >> entry.row) & 1 == 1);
            let item_utility = entries.fold(U::ZERO, |sum, entry| sum + entry.value);
            utility += if self.is_closed { item_utility } else { item_utility.max(U::ZERO) };
            items.push(SharedItem {
                item: self.node.items[index],
                rows: column.rows,
                utility: item_utility,
            });
        }
        if !writer.thresholds().accept(utility, count) {
            return Ok(());
        }
        if self.is_closed {
            let itemset: Vec<Item> =
                items.iter().map(|shared| shared.item).chain(prefix.iter().copied()).collect();
            return writer.emit_prefix(&itemset, utility, count);
        }
        items.sort_unstable_by_key(|shared| Reverse(shared.utility));
        let best = PendingItemset { first_word: 0, utility, count };
        emit_itemsets_outside(self.all_rows & !rows, &items, best, prefix, writer)
    }
}

/// Returns the bound of each row of `node` if only `columns` are live.
fn compute_row_bounds<U: UtilityInteger>(
    node: &Node<U>,
    columns: impl Iterator<Item = usize>,
) -> [U; MAX_ROW_COUNT] {
    let database = &node.sparse;
    let mut bounds = [U::ZERO; MAX_ROW_COUNT];
    (0..database.row_count()).for_each(|row| bounds[row] = database.get_prefix_utility(row));
    for column in columns {
        database
            .iter_column(column)
            .for_each(|entry| bounds[entry.row] += entry.value.max(U::ZERO));
    }
    bounds
}

/// Emits `prefix` with the subsets of `items` that none of `other_rows` contains. `items` are in
/// descending order of utility, and `best.utility` includes the positive ones.
fn emit_itemsets_outside<U: UtilityInteger>(
    other_rows: u64,
    items: &[SharedItem<U>],
    mut best: PendingItemset<U>,
    prefix: &mut Vec<Item>,
    writer: &mut ItemsetWriter<U>,
) -> SearchResult {
    writer.record_work(8 * items.len())?;
    let Some(row) = WordBitIter(other_rows).next() else {
        writer.set_items(prefix, &items.iter().map(|shared| shared.item).collect::<Vec<_>>());
        writer.emit_subsets(best, items.iter().map(|shared| shared.utility))?;
        return writer.write_pending();
    };

    // Branch on the first item of the subset that `row` lacks.
    let is_in_row = |shared: &SharedItem<U>| (shared.rows >> row) & 1 == 1;
    for (index, first) in items.iter().enumerate().filter(|(_, shared)| !is_in_row(shared)) {
        let utility = best.utility + first.utility.min(U::ZERO);
        if !writer.thresholds().accept(utility, best.count) {
            break;
        }
        let earlier_items = items[..index].iter().copied().filter(is_in_row);
        let other_items: Vec<_> = earlier_items.chain(items[index + 1..].iter().copied()).collect();
        prefix.push(first.item);
        let first_best = PendingItemset { utility, ..best };
        emit_itemsets_outside(other_rows & first.rows, &other_items, first_best, prefix, writer)?;
        prefix.pop();
        best.utility -= first.utility.max(U::ZERO);
    }
    Ok(())
}
