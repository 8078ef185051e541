//! The first level of a depth-first search on sparse data, where neither a bitmap nor a prefix tree
//! compresses the baskets.
//!
//! The *projected database* of an item has the baskets that contain it, without that item and the
//! rarer ones. Counting it finds the frequent pairs of the item.

use super::{ClassicContext, ItemRank, RankedDatabase};
use crate::itemset::Baskets;
use crate::primitives::FlatLists;
use crate::search::SearchResult;

/// The projected database of one item at a time.
pub struct ProjectedDatabase<'a> {
    database: &'a RankedDatabase,
    /// The occurrences of each item, in ascending order of row.
    occurrences: FlatLists<Occurrence>,
    pub lists: FlatLists<ItemRank>,
    /// The index in `database` of each of `lists`.
    pub rows: Vec<u32>,
    /// The items that are frequent in `lists`, in ascending order.
    pub frequent_items: Vec<CountedItem>,
    /// The weight of each of `lists`. Empty if `database` has no weights.
    weights: Vec<u64>,
    /// Indexed by item. All zero between calls.
    counts: Vec<u64>,
}

#[derive(Clone, Copy, Default)]
struct Occurrence {
    row: u32,
    /// The index of the next item in the values of the database.
    suffix_start: u32,
}

#[derive(Clone, Copy)]
pub struct CountedItem {
    pub item: ItemRank,
    pub count: u64,
}

impl<'a> ProjectedDatabase<'a> {
    pub fn new(database: &'a RankedDatabase, context: &mut ClassicContext) -> SearchResult<Self> {
        let FlatLists { values, offsets } = &database.lists;
        context.reserve_scoped(
            values.len() * (size_of::<Occurrence>() + size_of::<ItemRank>())
                + offsets.len() * 2 * size_of::<u64>()
                + database.item_count() * 2 * size_of::<CountedItem>(),
        )?;
        let occurrences = offsets.array_windows().zip(0..).flat_map(|(&[start, end], row)| {
            (start..end).map(move |index| {
                (values[index as usize] as usize, Occurrence { row, suffix_start: index + 1 })
            })
        });
        Ok(Self {
            database,
            occurrences: FlatLists::from_pairs(database.item_count(), occurrences),
            lists: FlatLists::default(),
            rows: Vec::new(),
            frequent_items: Vec::new(),
            weights: Vec::new(),
            counts: vec![0; database.item_count()],
        })
    }

    /// Replaces the baskets by those of `item`, and finds their frequent items.
    pub fn select_item(&mut self, item: ItemRank, context: &mut ClassicContext) -> SearchResult {
        let Self { database, lists, rows, weights, counts, frequent_items, .. } = self;
        let occurrences = &self.occurrences[item as usize];
        let FlatLists { values, offsets } = &database.lists;
        // Prefetch: reading the last item of each basket first lets the cache misses overlap.
        std::hint::black_box(occurrences.iter().fold(0, |checksum, occurrence| {
            let end = offsets[occurrence.row as usize + 1];
            checksum | values[occurrence.suffix_start as usize - 1] | values[end as usize - 1]
        }));

        lists.clear();
        for &Occurrence { row, suffix_start } in occurrences {
            let suffix = &values[suffix_start as usize..offsets[row as usize + 1] as usize];
            context.record_work(8 + 2 * suffix.len())?;
            lists.values.extend_from_slice(suffix);
            lists.finish_list();
        }
        rows.clear();
        rows.extend(occurrences.iter().map(|occurrence| occurrence.row));
        weights.clear();
        if database.is_weighted {
            weights.extend(rows.iter().map(|&row| database.weights[row as usize]));
        }
        let weights = database.is_weighted.then_some(&weights[..]);
        Baskets::new(lists, weights, counts.len()).add_item_counts(counts);

        // Iterate over the later items or over their occurrences, whichever is cheaper.
        let min_count = context.min_count();
        frequent_items.clear();
        let mut take_count = |item: ItemRank| {
            let count = std::mem::take(&mut counts[item as usize]);
            if count >= min_count {
                frequent_items.push(CountedItem { item, count });
            }
        };
        let later_items = item + 1..database.rank_range().end;
        if later_items.len() <= lists.values.len() {
            later_items.for_each(take_count);
        } else {
            lists.values.iter().for_each(|&item| take_count(item));
            frequent_items.sort_unstable_by_key(|frequent| frequent.item);
        }
        Ok(())
    }
}
