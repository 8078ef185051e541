//! Special handling of the few very long baskets of a [horizontal
//! database](super::horizontal_database).
//!
//! A basket of n items is part of n branches, so copying all of it each time is quadratic. A branch
//! can instead *trim* its long baskets to the items that occur in its short baskets. Trimming only
//! affects itemsets that no short basket contains, and in two cases no such itemset is a result:
//!
//! - The total weight of the branch's long baskets is below `min_count`.
//! - The search is for closed or maximal itemsets, and the branch's item has a *witness*: an
//!   excluded item in the same long baskets and with the same conflicts. The witness extends each
//!   such itemset at the same count, and is retained in the trimmed baskets for the closure check.
//!
//! Among the items that occur in the same long baskets, only the first reads the baskets untrimmed.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::node::{Branch, EclatNode};
use super::projected_baskets::ProjectedBaskets;
use crate::itemset::item_conflicts::ConflictClass;
use crate::itemset::{ItemConflicts, ItemsetKind};
use crate::primitives::FlatLists;
use crate::search::{QueryContext, SearchResult};

/// The minimum number of extensions in a long basket.
pub const MIN_LENGTH: usize = if cfg!(test) { 6 } else { 256 };

/// Trimming is preferred to the bitmap layouts if it saves this fraction of the values read.
pub const DOMINANT_SAVING: f64 = if cfg!(test) { 0.5 } else { 15.0 / 16.0 };

/// A horizontal database builds the trimming indexes if they may save this fraction of the reads.
pub const MIN_SAVING: f64 = if cfg!(test) { 0.1 } else { 0.5 };

/// Trimming costs as much for each retained item as copying and counting this many items.
const TRIM_COST: usize = if cfg!(test) { 1 } else { 8 };

/// A branch that reads the longest basket in full costs about this many reads for each value.
const CLASS_COST: usize = if cfg!(test) { 1 } else { 8 };

/// A long basket among the parts of a projection.
#[derive(Clone, Copy, Debug)]
pub struct BasketLocation {
    part_index: usize,
    row_index: usize,
    length: usize,
}

impl BasketLocation {
    /// The items and the weight of the basket.
    fn get_basket(self, parts: &[ProjectedBaskets]) -> (&[u32], u64) {
        parts[self.part_index].as_baskets(0).get(self.row_index)
    }
}

/// Selects the baskets to trim, longest first. Each basket splits the classes of extensions that
/// occur in the same long baskets, and one branch of each class reads its baskets untrimmed. The
/// selection ends before the first basket whose classes may add more reads than trimming saves.
pub fn select_long_baskets(
    parts: &[ProjectedBaskets],
    node: &EclatNode,
    min_count: u64,
) -> Vec<BasketLocation> {
    let mut locations = Vec::new();
    if node.extensions.len() < MIN_LENGTH {
        return locations;
    }
    for (part_index, part) in parts.iter().enumerate() {
        let lengths = part.lists.iter().map(<[u32]>::len).enumerate();
        for (row_index, length) in lengths.filter(|&(_, length)| length >= MIN_LENGTH) {
            locations.push(BasketLocation { part_index, row_index, length });
        }
    }
    locations.sort_by_key(|location| Reverse(location.length));
    let Some(&BasketLocation { length: max_length, .. }) = locations.first() else {
        return locations;
    };

    let mut class_by_extension = vec![0; node.extensions.len()];
    // For each class, the class that was last split from it.
    let mut subclasses = vec![0];
    let mut total_weight = 0;
    let first_rejected = locations.iter().position(|location| {
        let (basket, weight) = location.get_basket(parts);
        let first_new_class = subclasses.len();
        for &position in basket {
            let class = &mut class_by_extension[position as usize];
            if subclasses[*class] < first_new_class {
                subclasses[*class] = subclasses.len();
                subclasses.push(0);
            }
            *class = subclasses[*class];
        }
        total_weight += weight;
        let class_count = subclasses.len() - first_new_class;
        total_weight >= min_count && CLASS_COST * class_count * max_length > basket.len().pow(2)
    });
    locations.truncate(first_rejected.unwrap_or(usize::MAX));
    locations
}

/// An upper bound on the fraction of all values read that trimming the `locations` saves.
pub fn estimate_saving(locations: &[BasketLocation], parts: &[ProjectedBaskets]) -> f64 {
    let max_saved_reads: usize = locations.iter().map(|location| location.length.pow(2)).sum();
    max_saved_reads as f64 / count_reads(parts).max(1) as f64
}

/// Long baskets, as positions in a node's extensions, with the indexes that trimming requires.
#[derive(Debug)]
pub struct LongBaskets {
    locations: Vec<BasketLocation>,
    baskets: ProjectedBaskets,
    /// For each extension, the ascending indices of the long baskets that contain it.
    tidsets: FlatLists,
    /// For each extension, the position of its witness.
    witnesses: Vec<Option<u32>>,
    /// Whether trimming saves at least `DOMINANT_SAVING` of all reads, in which case the other
    /// layouts are not evaluated.
    pub is_dominant: bool,
}

/// One thread's buffers for [`LongBaskets::append_to`].
#[derive(Debug, Default)]
pub struct TrimBuffers {
    /// Indexed by extension position. All false between calls.
    is_retained: Vec<bool>,
    retained_positions: Vec<u32>,
}

impl LongBaskets {
    /// An upper bound on the memory for the baskets at `locations`.
    pub fn estimate_memory_size(locations: &[BasketLocation], node: &EclatNode) -> usize {
        const BYTES_PER_EXTENSION: usize = 96;
        let value_count: usize = locations.iter().map(|location| location.length).sum();
        2 * value_count * size_of::<u32>() + node.extensions.len() * BYTES_PER_EXTENSION
    }

    pub fn new(
        locations: &[BasketLocation],
        parts: &[ProjectedBaskets],
        node: &EclatNode,
        kind: ItemsetKind,
        item_conflicts: Option<&ItemConflicts>,
        min_count: u64,
    ) -> Self {
        let mut copied_baskets = ProjectedBaskets::default();
        for location in locations {
            let (basket, weight) = location.get_basket(parts);
            copied_baskets.lists.push(basket.iter().copied());
            copied_baskets
                .weights
                .extend(parts[location.part_index].weights.first().map(|_| weight));
        }

        let occurrences =
            copied_baskets.lists.iter().zip(0..).flat_map(|(basket, basket_index)| {
                basket.iter().map(move |&position| (position as usize, basket_index))
            });
        let tidsets = FlatLists::from_pairs(node.extensions.len(), occurrences);
        let witnesses = match kind {
            ItemsetKind::Frequent => vec![None; node.extensions.len()],
            ItemsetKind::Closed | ItemsetKind::Maximal => {
                find_witnesses(&tidsets, node, item_conflicts)
            }
        };

        let mut baskets = Self {
            locations: locations.to_vec(),
            baskets: copied_baskets,
            tidsets,
            witnesses,
            is_dominant: false,
        };

        // Include the reads of the excluded items, because every node of the subtree counts those
        // items.
        let excluded_reads: usize =
            (0..node.first_candidate).map(|position| baskets.count_values(position)).sum();
        let saved_reads: usize = (0..node.extensions.len())
            .filter(|&position| baskets.can_trim(position, min_count))
            .map(|position| baskets.count_values(position))
            .sum();
        let all_reads = count_reads(parts) + excluded_reads;
        baskets.is_dominant = saved_reads as f64 >= DOMINANT_SAVING * all_reads as f64;
        baskets
    }

    /// Removes the long baskets from the `parts` that they were copied from.
    pub fn remove_from(
        &self,
        parts: &mut [ProjectedBaskets],
        query_context: &QueryContext,
    ) -> SearchResult {
        query_context.for_each_parallel(parts, |part_index, part| {
            let mut is_long = vec![false; part.lists.len()];
            for location in
                self.locations.iter().filter(|location| location.part_index == part_index)
            {
                is_long[location.row_index] = true;
            }
            let short_baskets = part.lists.iter().zip(&is_long).filter(|(_, is_long)| !**is_long);
            part.lists = short_baskets.map(|(basket, _)| basket.iter().copied()).collect();
            let mut is_long = is_long.into_iter();
            part.weights.retain(|_| is_long.next() == Some(false));
            Ok(())
        })
    }

    /// Whether any long basket contains the extension at `position`.
    pub fn contains(&self, position: usize) -> bool {
        !self.tidsets[position].is_empty()
    }

    /// The total length of the long baskets that contain the extension at `position`.
    fn count_values(&self, position: usize) -> usize {
        self.tidsets[position].iter().map(|&index| self.baskets.lists[index as usize].len()).sum()
    }

    /// Whether trimming is exact for the branch at `position`. See the module documentation.
    fn can_trim(&self, position: usize, min_count: u64) -> bool {
        let get_weight = |&index: &u32| {
            let (_, weight) = self.baskets.as_baskets(0).get(index as usize);
            weight
        };
        self.witnesses[position].is_some()
            || self.tidsets[position].iter().map(get_weight).sum::<u64>() < min_count
    }

    /// Appends the long baskets of `branch` to its short baskets in `output`, trimmed if that is
    /// exact and saves work.
    #[inline(never)]
    pub fn append_to(
        &self,
        branch: Branch,
        output: &mut ProjectedBaskets,
        buffers: &mut TrimBuffers,
    ) {
        let lists = &mut output.lists;
        // Gathering leaves padding after the last basket.
        lists.values.truncate(lists.offsets[lists.len()] as usize);
        let can_trim = self.can_trim(branch.position, branch.min_count);
        if can_trim {
            let positions = lists.values.iter().copied().chain(self.witnesses[branch.position]);
            buffers.collect_distinct(positions, branch.node.extensions.len());
        }

        for basket_index in &self.tidsets[branch.position] {
            let basket = &self.baskets.lists[*basket_index as usize];
            // Trimming a subset of the baskets is still exact, so copy `basket` untrimmed if that
            // is cheaper.
            if can_trim && TRIM_COST * buffers.retained_positions.len() < basket.len() {
                let is_in_basket = |&position: &u32| {
                    self.tidsets[position as usize].binary_search(basket_index).is_ok()
                };
                lists.push(buffers.retained_positions.iter().copied().filter(is_in_basket));
            } else {
                lists.push(basket.iter().copied());
            }
            output.weights.extend(self.baskets.weights.get(*basket_index as usize));
        }
    }
}

impl TrimBuffers {
    /// Sets `retained_positions` to the distinct `positions`, all of which are below
    /// `extension_count`.
    fn collect_distinct(&mut self, positions: impl Iterator<Item = u32>, extension_count: usize) {
        let Self { is_retained, retained_positions } = self;
        is_retained.resize(is_retained.len().max(extension_count), false);
        retained_positions.clear();
        let is_new =
            |&position: &u32| !std::mem::replace(&mut is_retained[position as usize], true);
        retained_positions.extend(positions.filter(is_new));
        retained_positions.iter().for_each(|&position| is_retained[position as usize] = false);
    }
}

/// The number of values that all branches read from `parts` without trimming.
fn count_reads(parts: &[ProjectedBaskets]) -> usize {
    parts.iter().map(|part| part.read_count).sum()
}

/// For each extension, the position of the first earlier extension with an equal tidset and equal
/// conflicts.
fn find_witnesses(
    tidsets: &FlatLists,
    node: &EclatNode,
    item_conflicts: Option<&ItemConflicts>,
) -> Vec<Option<u32>> {
    let conflicts = match item_conflicts {
        Some(item_conflicts) => node.classify_conflicts(item_conflicts),
        None => vec![ConflictClass::None; node.extensions.len()],
    };
    let mut first_positions = HashMap::new();
    let find_witness = |((tidset, conflicts), position)| {
        let first_position = *first_positions.entry((tidset, conflicts)).or_insert(position);
        (first_position < position && conflicts != ConflictClass::Other).then_some(first_position)
    };
    tidsets.iter().zip(conflicts).zip(0..).map(find_witness).collect()
}
