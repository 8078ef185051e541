//! Renumbers the items of one group, so that the loader can count them in an array.

use std::borrow::Cow;

use super::prefix::SequenceExtension;
use crate::Item;
use crate::search::{MemoryReservation, SearchResult};

/// Maps the items of a group to ids that can index an array. The mapping is the identity if every
/// item is less than `CODE_LIMIT` and less than 4 times the group's number of item occurrences.
pub struct DenseItemIds {
    /// Exclusive upper bound on the dense ids.
    pub len: usize,
    /// `None` if the mapping is the identity.
    renumbering: Option<Renumbering>,
}

/// An explicit mapping between items and dense ids.
struct Renumbering {
    /// The distinct items in ascending order. The dense id of an item is its index.
    distinct_items: Vec<Item>,
    /// The dense id of each input item.
    dense_ids: Vec<u32>,
}

impl DenseItemIds {
    /// Chooses the mapping for `items`, and charges its memory to `reservation`.
    pub fn from_items(items: &[Item], reservation: &mut MemoryReservation) -> SearchResult<Self> {
        let len = items.iter().copied().max().map_or(0, |max_item| max_item as usize + 1);
        if len <= (4 * items.len()).min(SequenceExtension::CODE_LIMIT) {
            return Ok(Self { len, renumbering: None });
        }

        reservation.try_grow(2 * size_of_val(items))?;
        let mut distinct_items = items.to_vec();
        distinct_items.sort_unstable();
        distinct_items.dedup();
        let find_dense_id = |item| distinct_items.partition_point(|other| other < item) as u32;
        let dense_ids = items.iter().map(find_dense_id).collect();
        Ok(Self {
            len: distinct_items.len(),
            renumbering: Some(Renumbering { distinct_items, dense_ids }),
        })
    }

    /// Returns the dense id of each of `items`, which must be the argument of [`Self::from_items`].
    pub fn get_dense_ids<'a>(&'a self, items: &'a [Item]) -> &'a [u32] {
        self.renumbering.as_ref().map_or(items, |renumbering| &renumbering.dense_ids)
    }

    /// As [`Self::get_dense_ids`], for a caller that outlives the mapping.
    pub fn into_dense_ids(self, items: &[Item]) -> Cow<'_, [u32]> {
        self.renumbering.map_or(items.into(), |renumbering| renumbering.dense_ids.into())
    }

    pub fn get_item(&self, dense_id: u32) -> Item {
        self.renumbering
            .as_ref()
            .map_or(dense_id, |renumbering| renumbering.distinct_items[dense_id as usize])
    }
}
