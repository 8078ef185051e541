//! The distinct baskets of a group, with the sums of each.

use super::bound_weights::apply_direction;
use super::{ContributionInput, SegmentSums, SideSums};
use crate::Item;
use crate::itemset::{BasketDeduplicator, Baskets, DistinctBaskets, ItemConflicts};
use crate::search::{Direction, MemoryReservation, QueryContext, SearchResult};

/// Baskets are merged again only if that is estimated to remove this fraction of them.
const MIN_MERGED_FRACTION: f64 = 0.4;

/// The distinct baskets of a group, without the baskets and items that are in no segment.
pub(super) struct SegmentTable<'a> {
    distinct_baskets: DistinctBaskets,
    code_count: usize,
    item_conflicts: Option<&'a ItemConflicts>,
    /// The sums of the metric in each distinct basket.
    metric_sums: Vec<SideSums>,
    /// Set if the metric is a ratio.
    per_sums: Option<Vec<SideSums>>,
    /// The sum of the positive net changes of the distinct baskets.
    total_increase: i128,
    /// The magnitude of the sum of their negative net changes.
    total_decrease: i128,
    _reservation: MemoryReservation,
}

/// The count and the sums of a set of baskets.
pub(super) struct MeasuredSegment {
    pub count: u64,
    pub sums: SegmentSums,
}

/// The input of [`SegmentTable::merge_baskets`].
struct MergeInput<'a, 'b> {
    /// The baskets before renumbering.
    original: Baskets<'b>,
    renumbered: Baskets<'b>,
    item_conflicts: Option<&'a ItemConflicts>,
    /// Indexed by the codes of `renumbered`.
    is_retained: Vec<bool>,
    has_per: bool,
}

impl<'a> SegmentTable<'a> {
    /// Removes the items of `input` whose count is below `min_count`, and merges equal baskets.
    pub fn new(
        input: &ContributionInput<'a>,
        min_count: u64,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        let ContributionInput { baskets, is_target, metric_values, per_values, .. } = *input;
        baskets.with_dense_codes(|renumbered, _| {
            let _reservation =
                query_context.try_reserve(renumbered.code_count * size_of::<u64>())?;
            let merge_input = MergeInput {
                original: baskets,
                renumbered,
                item_conflicts: baskets.item_conflicts,
                is_retained: renumbered
                    .count_items()
                    .iter()
                    .map(|&count| count >= min_count)
                    .collect(),
                has_per: per_values.is_some(),
            };
            Self::merge_baskets(merge_input, query_context, |row| SegmentSums {
                metric: SideSums::from_value(metric_values[row], is_target[row]),
                per: SideSums::from_value(
                    per_values.map_or(0, |values| values[row]),
                    is_target[row],
                ),
            })
        })
    }

    /// Removes the items that are in no segment with a change of `min_change` in `direction`, and
    /// merges equal baskets. Returns `None` if that would merge too few baskets.
    ///
    /// The segments that reach `min_change` stay the same: the closure of such a segment has only
    /// items whose baskets include all of its own, and these items are retained.
    pub fn try_reduce(
        &self,
        direction: Direction,
        min_change: i128,
        query_context: &QueryContext,
    ) -> SearchResult<Option<Self>> {
        let original = self.as_baskets();
        original.with_dense_codes(|renumbered, _| {
            let gains =
                self.iter_net_changes().map(|change| apply_direction(change, direction).max(0));
            let item_gains = sum_by_item(renumbered, gains, query_context)?;
            let is_retained: Vec<_> =
                item_gains.into_iter().map(|gain| gain >= min_change).collect();
            if !is_retained.contains(&false) {
                return Ok(None);
            }
            let merged_fraction =
                estimate_merged_fraction(renumbered, &is_retained, query_context)?;
            if merged_fraction < MIN_MERGED_FRACTION {
                return Ok(None);
            }
            let merge_input = MergeInput {
                original,
                renumbered,
                item_conflicts: self.item_conflicts,
                is_retained,
                has_per: self.per_sums.is_some(),
            };
            let reduced =
                Self::merge_baskets(merge_input, query_context, |row| self.get_sums(row))?;
            // The estimate can be wrong, and the caller repeats this method until it returns
            // `None`.
            Ok((reduced.metric_sums.len() < self.metric_sums.len()).then_some(reduced))
        })
    }

    /// Merges the baskets that have the same retained items. Skips those that have no such item or
    /// no weight.
    fn merge_baskets(
        input: MergeInput<'a, '_>,
        query_context: &QueryContext,
        get_sums: impl Fn(usize) -> SegmentSums,
    ) -> SearchResult<Self> {
        let MergeInput { original, renumbered, item_conflicts, is_retained, has_per } = input;
        let mut reservation = query_context.new_reservation();
        let mut deduplicator = BasketDeduplicator::new(query_context, usize::MAX, 1);
        let mut metric_sums = Vec::new();
        let mut per_sums = has_per.then(Vec::new);
        let mut retained_items: Vec<Item> = Vec::new();
        for (row, ((items, weight), (codes, _))) in
            original.iter().zip(renumbered.iter()).enumerate()
        {
            query_context.check_cancelled()?;
            // Branchless: every item is written, but `len` advances only for a retained one.
            retained_items.resize(retained_items.len().max(items.len()), 0);
            let mut len = 0;
            for (&item, &code) in items.iter().zip(codes) {
                retained_items[len] = item;
                len += usize::from(is_retained[code as usize]);
            }
            if weight == 0 || len == 0 {
                continue;
            }

            retained_items[..len].sort_unstable();
            let distinct_row = deduplicator.add_basket(&retained_items[..len], weight)?;
            let add_sums = |column: &mut Vec<SideSums>, sums| match column.get_mut(distinct_row) {
                Some(basket_sums) => *basket_sums += sums,
                None => column.push(sums),
            };
            let SegmentSums { metric, per } = get_sums(row);
            add_sums(&mut metric_sums, metric);
            if let Some(per_sums) = &mut per_sums {
                add_sums(per_sums, per);
            }
            let column_count = 1 + usize::from(has_per);
            reservation
                .try_grow_to(column_count * metric_sums.capacity() * size_of::<SideSums>())?;
        }

        let net_changes = metric_sums.iter().map(|sums| sums.net_change());
        Ok(Self {
            total_increase: net_changes.clone().map(|change| change.max(0)).sum(),
            total_decrease: net_changes.map(|change| (-change).max(0)).sum(),
            distinct_baskets: deduplicator.finish()?,
            code_count: original.code_count,
            item_conflicts,
            metric_sums,
            per_sums,
            _reservation: reservation,
        })
    }

    /// The distinct baskets, with their counts as weights.
    pub fn as_baskets(&self) -> Baskets<'_> {
        let DistinctBaskets { lists, weights, .. } = &self.distinct_baskets;
        let mut baskets = Baskets::new(lists, weights.as_deref(), self.code_count);
        baskets.item_conflicts = self.item_conflicts;
        baskets
    }

    /// Iterates over the net change of each distinct basket.
    pub fn iter_net_changes(&self) -> impl ExactSizeIterator<Item = i128> + Clone {
        self.metric_sums.iter().map(|sums| sums.net_change())
    }

    /// Returns the magnitude of the sum of all net changes in `direction`. No segment exceeds it.
    pub fn get_total_change(&self, direction: Direction) -> i128 {
        match direction {
            Direction::Maximize => self.total_increase,
            Direction::Minimize => self.total_decrease,
        }
    }

    /// Returns the net change of each item, in any order.
    pub fn compute_item_changes(&self, query_context: &QueryContext) -> SearchResult<Vec<i128>> {
        self.as_baskets().with_dense_codes(|baskets, _| {
            sum_by_item(baskets, self.iter_net_changes(), query_context)
        })
    }

    /// Adds up the distinct baskets at `rows`.
    #[inline]
    pub fn measure_rows(&self, rows: impl Iterator<Item = usize>) -> MeasuredSegment {
        let weights = self.distinct_baskets.weights.as_deref();
        let mut count = 0;
        let mut sums = SegmentSums::default();
        rows.for_each(|row| {
            count += weights.map_or(1, |weights| weights[row]);
            sums.metric += self.metric_sums[row];
            if let Some(per_sums) = &self.per_sums {
                sums.per += per_sums[row];
            }
        });
        MeasuredSegment { count, sums }
    }

    #[inline]
    fn get_sums(&self, row: usize) -> SegmentSums {
        let per = self.per_sums.as_ref().map_or_else(SideSums::default, |per_sums| per_sums[row]);
        SegmentSums { metric: self.metric_sums[row], per }
    }
}

/// For each item code, adds up the `values` of the baskets that contain the item.
fn sum_by_item(
    baskets: Baskets,
    values: impl Iterator<Item = i128>,
    query_context: &QueryContext,
) -> SearchResult<Vec<i128>> {
    let _reservation = query_context.try_reserve(baskets.code_count * size_of::<i128>())?;
    let mut sums = vec![0; baskets.code_count];
    for ((items, _), value) in baskets.iter().zip(values).filter(|&(_, value)| value != 0) {
        query_context.check_cancelled()?;
        items.iter().for_each(|&item| sums[item as usize] += value);
    }
    Ok(sums)
}

/// Estimates the fraction of `baskets` that equal an earlier one in their retained items. Counts
/// the collisions of their hashes in a bitmap, which is several times faster than merging them.
fn estimate_merged_fraction(
    baskets: Baskets,
    is_retained: &[bool],
    query_context: &QueryContext,
) -> SearchResult<f64> {
    // With 16 bits for each basket, about 3% of the baskets collide by chance.
    let word_count = (baskets.len() / 4).next_power_of_two();
    let _reservation =
        query_context.try_reserve((word_count + is_retained.len()) * size_of::<u64>())?;
    let mut bitmap = vec![0u64; word_count];
    let mut rng = fastrand::Rng::with_seed(0);
    let item_hashes: Vec<_> =
        is_retained.iter().map(|&is_retained| rng.u64(..) * u64::from(is_retained)).collect();
    let mut collision_count = 0;
    for (items, _) in baskets.iter() {
        query_context.check_cancelled()?;
        let hash = items.iter().fold(0, |hash, &item| hash ^ item_hashes[item as usize]);
        let word = &mut bitmap[(hash / 64) as usize & (word_count - 1)];
        collision_count += *word >> (hash % 64) & 1;
        *word |= 1 << (hash % 64);
    }
    Ok(collision_count as f64 / baskets.len().max(1) as f64)
}
