//! Partitions the search space among cluster tasks that do not communicate.
//!
//! A pattern belongs to the partition that its prefix, its first few extensions, hashes to. Every
//! task traverses the top levels of the search tree, and descends only into the subtrees of its own
//! partitions. The prefix must depend only on the pattern, not on the row order or the traversal
//! order, or on a top-k threshold. Otherwise tasks would assign a pattern to different partitions.

/// The minimum effective number of frequent items at which the root's branches balance the load.
const MIN_BALANCED_FAN_OUT: f64 = 100.0;

/// The number of subtrees required to balance the load below `MIN_BALANCED_FAN_OUT`, where subtree
/// sizes grow exponentially.
const TARGET_SUBTREE_COUNT: f64 = 5000.0;

const MAX_PREFIX_LENGTH: usize = 6;

/// The prefix length if the tasks can disagree on which items are frequent.
const FIXED_PREFIX_LENGTH: usize = 2;

/// The fractional parts of √2 and of the golden ratio, in units of 2^-64.
const SQRT_2_FRACTION: u64 = 0x6A09_E667_F3BC_C909;
const GOLDEN_FRACTION: u64 = 0x9E37_79B9_7F4A_7C15;

/// The hash partitions of the search space that one task searches. `EXPLAIN` calls them slices.
#[derive(Clone, Debug)]
pub struct SearchPartitions {
    /// For each partition, whether it is assigned to this task.
    pub is_assigned: Vec<bool>,
    /// Whether the tasks can have different thresholds, as they do in a top-k.
    pub has_varying_threshold: bool,
}

impl SearchPartitions {
    /// Whether the patterns that start with `prefix` are in a partition of this task.
    pub fn contains_prefix(&self, prefix: impl IntoIterator<Item = u64>) -> bool {
        // Adjacent ranks have subtrees of similar size. A hash that is linear in the first two
        // extensions, with irrational factors, spreads those more evenly than a random one.
        let combine_hash = |hash: u64, (index, extension): (usize, u64)| {
            let mixed = (hash ^ (hash >> 32)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
            let factor = if index == 0 { SQRT_2_FRACTION } else { GOLDEN_FRACTION };
            let term = extension.wrapping_add(1).wrapping_mul(factor);
            term.wrapping_add(if index < 2 { hash } else { mixed })
        };
        let hash = prefix.into_iter().enumerate().fold(0, combine_hash) >> 32;
        self.is_assigned[((hash * self.is_assigned.len() as u64) >> 32) as usize]
    }

    /// Returns these partitions with a short prefix, whose length does not depend on the data.
    pub fn with_fixed_prefix_length(self) -> Self {
        Self { has_varying_threshold: true, ..self }
    }

    /// Computes the length of the prefix that determines a pattern's partition, from the count of
    /// each frequent item. All tasks repeat the work above that depth, so it is the minimum that
    /// balances the load.
    pub fn compute_prefix_length(&self, item_counts: impl Iterator<Item = u64>) -> usize {
        if self.has_varying_threshold {
            return FIXED_PREFIX_LENGTH;
        }
        let mut sum = 0.0;
        let mut square_sum = 0.0;
        for count in item_counts {
            sum += count as f64;
            square_sum += count as f64 * count as f64;
        }
        // The effective number of items (inverse Simpson index).
        let fan_out = sum * sum / square_sum;
        let subtree_counts =
            std::iter::successors(Some(fan_out), |node_count| Some(node_count * fan_out));
        let target_count = if fan_out >= MIN_BALANCED_FAN_OUT { 0.0 } else { TARGET_SUBTREE_COUNT };
        1 + subtree_counts
            .take(MAX_PREFIX_LENGTH - 1)
            .take_while(|&node_count| node_count < target_count)
            .count()
    }

    /// Returns `partition_count` assignments, each of one partition.
    #[cfg(test)]
    pub fn iter_singletons(partition_count: usize) -> impl Iterator<Item = Self> {
        (0..partition_count).map(move |assigned_index| Self {
            is_assigned: (0..partition_count).map(|index| index == assigned_index).collect(),
            has_varying_threshold: false,
        })
    }
}
