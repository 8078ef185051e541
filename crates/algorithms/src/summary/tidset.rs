//! Compressed tidsets for Pattern-Fusion: the indices of the baskets that contain an itemset.

use roaring::RoaringBitmap;

use crate::itemset::classic::{ClassicContext, ItemRank, RankedDatabase};
use crate::search::SearchResult;

/// A set of basket indices and their total weight.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tidset {
    pub rows: RoaringBitmap,
    pub count: u64,
}

impl Tidset {
    /// The tidset of each frequent item, rarest first.
    pub fn from_single_items(
        database: &RankedDatabase,
        context: &mut ClassicContext,
    ) -> SearchResult<Vec<(ItemRank, Self)>> {
        let create_empty = |&count| Self { rows: RoaringBitmap::new(), count };
        let mut members: Vec<_> =
            database.rank_range().zip(database.counts.iter().map(create_empty)).collect();
        context.reserve_scoped(
            database.lists.values.len() * size_of::<u32>() + size_of_val(&members[..]),
        )?;

        for (basket, row) in database.lists.iter().zip(0..) {
            context.record_work(16 * basket.len())?;
            for &item in basket {
                let (_, tidset) = &mut members[item as usize];
                tidset.rows.insert(row);
            }
        }
        Ok(members)
    }

    /// The total weight of the baskets that are in both tidsets.
    pub fn count_intersection(
        &self,
        other: &Self,
        database: &RankedDatabase,
        context: &mut ClassicContext,
    ) -> SearchResult<u64> {
        context.record_work(32 + (self.rows.len() + other.rows.len()) as usize / 4)?;
        Ok(match database.is_weighted {
            true => {
                (&self.rows & &other.rows).iter().map(|row| database.weights[row as usize]).sum()
            }
            false => self.rows.intersection_len(&other.rows),
        })
    }

    /// For each item, the total weight of the baskets in this tidset that contain it.
    pub fn count_items(
        &self,
        database: &RankedDatabase,
        context: &mut ClassicContext,
    ) -> SearchResult<Vec<u64>> {
        let mut counts = vec![0; database.item_count()];
        for row in &self.rows {
            let basket = &database.lists[row as usize];
            let weight = database.weights[row as usize];
            context.record_work(4 + basket.len())?;
            basket.iter().for_each(|&item| counts[item as usize] += weight);
        }
        Ok(counts)
    }

    /// Builds the intersection. `count` must be the result of [`Self::count_intersection`].
    pub fn intersect(&self, other: &Self, count: u64) -> Self {
        Self { rows: &self.rows & &other.rows, count }
    }

    /// A hash of the basket indices and the count.
    pub fn compute_hash(&self, context: &mut ClassicContext) -> SearchResult<u64> {
        context.record_work(2 * self.rows.len() as usize)?;
        let mix_hash =
            |hash: u64, row| (hash.rotate_left(26) ^ u64::from(row)).wrapping_mul(0x9E37_79B9);
        Ok(self.rows.iter().fold(self.count, mix_hash))
    }

    /// The approximate size in bytes.
    pub fn memory_size(&self) -> usize {
        2 * size_of::<Self>() + self.rows.serialized_size()
    }
}
