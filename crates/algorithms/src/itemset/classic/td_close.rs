//! TD-Close (Liu, Han, Xin and Shao): closed itemsets by top-down row enumeration.
//!
//! The search starts with all rows and *excludes* them from last to first, so counts only decrease
//! and the threshold can prune. Its state is an *excluded transposed table*: for each item that
//! occurs in all rows kept so far, a tuple of its *open* (undecided) rows. Each row splits the
//! table in two: one that excludes the row, and one with the tuples that contain it.
//!
//! A tuple also has a *skip-rowset*: the excluded rows that it contains. Tuples with the same open
//! rows are merged, and their skip-rowsets are intersected. An itemset is closed if and only if its
//! skip-rowset is empty, so results are neither stored nor looked up.

use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::{ClassicContext, ItemRank, RankedDatabase};
use crate::search::SearchResult;

/// Items that have the same open rows.
struct TdCloseTuple {
    items: Rc<Vec<ItemRank>>,
    /// The total weight of the kept rows and the tuple's open rows: an upper bound on its count.
    max_count: u64,
    /// The offset of the tuple's first word in the table's `bits`.
    word_offset: usize,
}

/// The state of one node of the search. See the module documentation.
struct ExcludedTransposedTable {
    tuples: Vec<TdCloseTuple>,
    /// One bit for each tuple and row. The bits below `open_row_count` are the tuple's open rows
    /// and the others are its skip-rowset, so excluding a row only decreases `open_row_count`.
    bits: Vec<u64>,
    words_per_tuple: usize,
    open_row_count: usize,
}

/// A hash table entry for the tuple at `tuple_index`.
struct HashedTuple {
    hash: u64,
    tuple_index: usize,
}

/// The leading bits of a bitmap.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct BitPrefix<'a> {
    full_words: &'a [u64],
    /// The word after `full_words`, with the bits beyond the prefix cleared.
    partial_word: u64,
}

/// Emits the closed itemsets of `database`.
pub fn mine_itemsets(database: &RankedDatabase, context: &mut ClassicContext) -> SearchResult {
    let open_row_count = database.lists.len();
    let words_per_tuple = database.lists.len().div_ceil(64);
    context.reserve_scoped(ExcludedTransposedTable::estimate_memory_size(
        database.item_count(),
        words_per_tuple,
    ))?;

    let mut bits = vec![0; database.item_count() * words_per_tuple];
    for (row, items) in database.lists.iter().enumerate() {
        context.record_work(4 * items.len())?;
        items
            .iter()
            .for_each(|&item| bits[item as usize * words_per_tuple + row / 64] |= 1 << (row % 64));
    }

    let create_tuple = |(item, &max_count)| TdCloseTuple {
        items: Rc::new(vec![item]),
        max_count,
        word_offset: item as usize * words_per_tuple,
    };
    let tuples = database.rank_range().zip(&database.counts).map(create_tuple).collect();
    let table = ExcludedTransposedTable { tuples, bits, words_per_tuple, open_row_count };
    search_table(table, database, context)
}

/// Emits the closed itemsets of `table`. Recurses for each kept row, and iterates for each excluded
/// row.
fn search_table(
    mut table: ExcludedTransposedTable,
    database: &RankedDatabase,
    context: &mut ClassicContext,
) -> SearchResult {
    let mut common_rows = vec![0; table.words_per_tuple];
    let mut union_rows = vec![0; table.words_per_tuple];
    while !table.tuples.is_empty() {
        context.record_node(4 * table.tuples.len() * table.words_per_tuple)?;
        common_rows.fill(u64::MAX);
        union_rows.fill(0);
        for tuple in &table.tuples {
            for ((common_word, union_word), word) in
                common_rows.iter_mut().zip(&mut union_rows).zip(table.get_bits(tuple))
            {
                *common_word &= word;
                *union_word |= word;
            }
        }

        let items = table.tuples.iter().flat_map(|tuple| tuple.items.iter().copied());
        // A row that is in every skip-rowset survives all merges, so no itemset of the subtree is
        // closed.
        let has_common_skipped_row = find_last_row(&common_rows, 64 * table.words_per_tuple)
            .is_some_and(|row| row >= table.open_row_count);
        if has_common_skipped_row || !context.may_pass_with_candidates(&[], items.clone()) {
            break;
        }

        // If all tuples have the same open rows, their items form one closed itemset.
        let is_one_tuple = get_bits_below(&common_rows, table.open_row_count)
            == get_bits_below(&union_rows, table.open_row_count);
        let Some(row) = find_last_row(&union_rows, table.open_row_count).filter(|_| !is_one_tuple)
        else {
            return context.emit_itemset(&items.collect::<Vec<_>>(), table.tuples[0].max_count);
        };
        context.with_nested_scope(|context| {
            search_table(table.build_table_with_row(row, context)?, database, context)
        })?;
        table.exclude_row(row, database.weights[row], context.min_count());
    }
    Ok(())
}

impl ExcludedTransposedTable {
    fn estimate_memory_size(tuple_count: usize, words_per_tuple: usize) -> usize {
        tuple_count * (4 * size_of::<TdCloseTuple>() + words_per_tuple * size_of::<u64>())
    }

    fn get_bits(&self, tuple: &TdCloseTuple) -> &[u64] {
        &self.bits[tuple.word_offset..][..self.words_per_tuple]
    }

    /// Excludes `row`, which must be the last open row, and removes the tuples that fall below
    /// `min_count`.
    fn exclude_row(&mut self, row: usize, weight: u64, min_count: u64) {
        self.open_row_count = row;
        self.tuples.retain_mut(|tuple| {
            tuple.max_count -= weight * (self.bits[tuple.word_offset + row / 64] >> (row % 64) & 1);
            tuple.max_count >= min_count
        });
    }

    /// Builds the table of the tuples that contain `row`, which must be the last open row. Merges
    /// tuples with equal open rows.
    fn build_table_with_row(&self, row: usize, context: &mut ClassicContext) -> SearchResult<Self> {
        let mut child_table = Self {
            tuples: Vec::new(),
            bits: Vec::new(),
            words_per_tuple: self.words_per_tuple,
            open_row_count: row,
        };
        let mut tuple_index_table = HashTable::<HashedTuple>::new();
        for tuple in
            self.tuples.iter().filter(|tuple| self.get_bits(tuple)[row / 64] >> (row % 64) & 1 == 1)
        {
            context.record_work(32 + self.words_per_tuple + tuple.items.len())?;
            context.reserve_scoped(
                Self::estimate_memory_size(1, self.words_per_tuple) + size_of_val(&tuple.items[..]),
            )?;

            let bits = self.get_bits(tuple);
            let open_bits = get_bits_below(bits, row);
            let hash = FixedState::default().hash_one(open_bits);
            let is_duplicate = |entry: &HashedTuple| {
                let other_bits = child_table.get_bits(&child_table.tuples[entry.tuple_index]);
                get_bits_below(other_bits, row) == open_bits
            };
            if let Some(entry) = tuple_index_table.find(hash, is_duplicate) {
                let duplicate = &mut child_table.tuples[entry.tuple_index];
                Rc::make_mut(&mut duplicate.items).extend(tuple.items.iter());
                child_table.bits[duplicate.word_offset..]
                    .iter_mut()
                    .zip(bits)
                    .for_each(|(word, other_word)| *word &= other_word);
            } else {
                let word_offset = child_table.bits.len();
                let entry = HashedTuple { hash, tuple_index: child_table.tuples.len() };
                tuple_index_table.insert_unique(hash, entry, |entry| entry.hash);
                child_table.tuples.push(TdCloseTuple {
                    items: Rc::clone(&tuple.items),
                    word_offset,
                    ..*tuple
                });
                child_table.bits.extend(bits);
                child_table.bits[word_offset + row / 64] &= !(1 << (row % 64));
            }
        }
        Ok(child_table)
    }
}

/// The bits below `end`.
fn get_bits_below(bits: &[u64], end: usize) -> BitPrefix<'_> {
    BitPrefix {
        full_words: &bits[..end / 64],
        partial_word: bits.get(end / 64).map_or(0, |word| word & ((1 << (end % 64)) - 1)),
    }
}

/// The index of the highest set bit below `end`.
fn find_last_row(bits: &[u64], end: usize) -> Option<usize> {
    let BitPrefix { full_words, partial_word } = get_bits_below(bits, end);
    let mut words = full_words.iter().copied().enumerate().chain([(end / 64, partial_word)]);
    words.rfind(|&(_, word)| word != 0).map(|(index, word)| 64 * index + word.ilog2() as usize)
}
