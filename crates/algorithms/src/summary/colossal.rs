//! Pattern-Fusion (Zhu, Yan, Han, Yu and Cheng): finds very long itemsets without enumerating the
//! mid-sized ones.
//!
//! A *core pattern* of an itemset is a subset with nearly the same tidset. A colossal itemset has
//! far more core patterns than other itemsets, so a random short itemset is likely to be a core
//! pattern. The other core patterns are within Jaccard distance `BALL_RADIUS` of that itemset (its
//! *ball*). Merging the ball skips all intermediate lengths.
//!
//! Itemsets are represented by their tidsets during the search. Their items are derived at the end.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use fastrand::Rng;
use hashbrown::HashSet;

use super::tidset::Tidset;
use super::{collect_itemsets, run_summary};
use crate::constraint::{Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart};
use crate::itemset::classic::{ClassicContext, ItemRank, RankedDatabase};
use crate::itemset::{Baskets, ItemOutputMap, ItemsetBatch, ItemsetKind};
use crate::search::{PatternSink, SearchContext, SearchError, SearchResult};

/// The minimum ratio of the count of an itemset to the count of each of its core patterns.
const CORE_RATIO: f64 = 0.5;

/// The maximum Jaccard distance between two core patterns of one itemset.
const BALL_RADIUS: f64 = 1.0 - 1.0 / (2.0 / CORE_RATIO - 1.0);

/// The maximum length of the frequent itemsets in the initial pool. The length is reduced if the
/// pool would exceed `MAX_POOL_SIZE` or `MAX_POOL_BITS`.
const MAX_POOL_ITEMSET_LENGTH: usize = 3;
/// The maximum number of itemsets in the initial pool.
const MAX_POOL_SIZE: usize = 5_000;
/// The maximum total size of the initial pool's tidsets, at one bit per basket.
const MAX_POOL_BITS: usize = 1 << 31;

/// Number of seeds drawn per requested itemset. At least `MIN_DRAWS` are drawn, up to 8 per pool
/// entry, so that a search with `k` = 1 is also likely to find the longest itemset.
const DRAWS_PER_RESULT: usize = 4;
const MIN_DRAWS: usize = 100;

/// An itemset in the pool.
#[derive(PartialEq)]
struct PoolEntry {
    tidset: Tidset,
    /// Any item of the itemset. Its count within another tidset is an upper bound on the overlap
    /// with that tidset.
    sample_item: ItemRank,
}

/// A maximal itemset, ordered by descending length, then by descending count, then by items.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RankedItemset {
    length: Reverse<usize>,
    count: Reverse<u64>,
    items: Vec<ItemRank>,
}

/// An item that may be added to a fused itemset.
struct CandidateItem<'a> {
    item: ItemRank,
    /// The count of the item in the baskets of the fused itemset.
    count: u64,
    tidset: &'a Tidset,
}

/// Sends at most `k` very long maximal itemsets to `sink`. The result is deterministic for a given
/// `seed`.
pub fn mine_colossal_itemsets(
    baskets: Baskets,
    output_map: ItemOutputMap,
    k: usize,
    seed: u64,
    search: &SearchContext,
    sink: PatternSink<ItemsetBatch>,
) -> SearchResult {
    run_summary(baskets, output_map, search, sink, |database, context| {
        let rng = &mut Rng::with_seed(seed);
        let item_tidsets = Tidset::from_single_items(database, context)?;
        let mut pool = build_initial_pool(&item_tidsets, database, context)?;
        let draw_count = (k.min(pool.len()) * DRAWS_PER_RESULT).max(MIN_DRAWS.min(8 * pool.len()));
        let mut seeds: Vec<usize> = (0..draw_count).map(|_| rng.usize(..pool.len())).collect();
        loop {
            let fused = fuse_pool(&seeds, &pool, rng, database, context)?;
            if fused == pool {
                break;
            }
            seeds = (0..fused.len()).collect();
            pool = fused;
        }

        let mut longest = BTreeSet::new();
        for PoolEntry { tidset, .. } in pool {
            let itemset = extend_to_maximal(&tidset, &item_tidsets, database, context)?;
            context.reserve_retained(size_of_val(&itemset.items[..]))?;
            longest.insert(itemset);
        }
        for RankedItemset { items, count: Reverse(count), .. } in longest.iter().take(k) {
            context.emit_itemset(items, *count)?;
        }
        Ok(())
    })
}

/// Builds the initial pool: all frequent itemsets with at most `MAX_POOL_ITEMSET_LENGTH` items, or
/// fewer items if the pool would exceed its size limits.
fn build_initial_pool(
    item_tidsets: &[(ItemRank, Tidset)],
    database: &RankedDatabase,
    context: &mut ClassicContext,
) -> SearchResult<Vec<PoolEntry>> {
    let max_pool_size = MAX_POOL_SIZE.min(MAX_POOL_BITS / database.lists.len().max(1));
    let mut itemsets: Vec<Vec<ItemRank>> = database.rank_range().map(|item| vec![item]).collect();
    for length in 2..=MAX_POOL_ITEMSET_LENGTH {
        let length_bound = ConstraintExpr::InRange(
            PatternMetric::Length(PatternPart::Whole),
            Interval::at_most(length as f64),
        );
        let constraint = Constraint::unconstrained().with_expr(length_bound);
        let kind = ItemsetKind::Frequent;
        match collect_itemsets(kind, &constraint, max_pool_size, database, context) {
            Ok(collected) => {
                let collected_items = collected.batches.iter().flat_map(|batch| batch.items.iter());
                itemsets = collected_items.map(<[ItemRank]>::to_vec).collect();
            }
            Err(SearchError::LimitExceeded(_)) => break,
            Err(error) => return Err(error),
        }
    }

    // The order depends on thread scheduling, and the result must be deterministic.
    itemsets.sort_unstable();
    let get_tidset = |item: ItemRank| {
        let (_, tidset) = &item_tidsets[item as usize];
        tidset
    };
    let mut pool = Vec::new();
    for itemset in itemsets {
        let mut tidset = get_tidset(itemset[0]).clone();
        for other in itemset[1..].iter().copied().map(get_tidset) {
            let count = tidset.count_intersection(other, database, context)?;
            tidset = tidset.intersect(other, count);
        }
        context.reserve_retained(tidset.memory_size())?;
        pool.push(PoolEntry { tidset, sample_item: itemset[0] });
    }
    Ok(pool)
}

/// Builds the next pool by fusing each of `seeds`, and removes duplicates.
fn fuse_pool(
    seeds: &[usize],
    pool: &[PoolEntry],
    rng: &mut Rng,
    database: &RankedDatabase,
    context: &mut ClassicContext,
) -> SearchResult<Vec<PoolEntry>> {
    let mut next_pool = Vec::new();
    let mut seen = HashSet::new();
    for &seed in seeds {
        let fused = fuse_seed(&pool[seed].tidset, pool, rng, database, context)?;
        if seen.insert(fused.compute_hash(context)?) {
            context.reserve_retained(fused.memory_size())?;
            next_pool.push(PoolEntry { tidset: fused, sample_item: pool[seed].sample_item });
        }
    }
    Ok(next_pool)
}

/// Merges into `seed`, in random order, each itemset of its ball for which the result stays
/// frequent and all merged itemsets remain its core patterns.
fn fuse_seed(
    seed: &Tidset,
    pool: &[PoolEntry],
    rng: &mut Rng,
    database: &RankedDatabase,
    context: &mut ClassicContext,
) -> SearchResult<Tidset> {
    context.record_node(pool.len())?;
    let counts = seed.count_items(database, context)?;
    let min_count = context.min_count();
    let mut ball = Vec::new();
    let can_overlap = |other: &&PoolEntry| counts[other.sample_item as usize] >= min_count;
    for PoolEntry { tidset: other, .. } in pool.iter().filter(can_overlap) {
        let overlap = seed.count_intersection(other, database, context)?;
        let distance = 1.0 - overlap as f64 / (seed.count + other.count - overlap) as f64;
        if overlap >= min_count && distance <= BALL_RADIUS {
            ball.push(other);
        }
    }

    rng.shuffle(&mut ball);
    let mut fused = seed.clone();
    let mut max_core_count = seed.count;
    for other in ball {
        let count = fused.count_intersection(other, database, context)?;
        let new_max_count = max_core_count.max(other.count);
        if count >= context.min_count() && count as f64 >= CORE_RATIO * new_max_count as f64 {
            max_core_count = new_max_count;
            if count < fused.count {
                fused = fused.intersect(other, count);
            }
        }
    }
    Ok(fused)
}

/// Returns the items that all baskets of `fused` contain, greedily extended with further items,
/// most frequent first, while the itemset stays frequent. Of conflicting items only the first is
/// added, so the count may exceed that of `fused`.
fn extend_to_maximal(
    fused: &Tidset,
    item_tidsets: &[(ItemRank, Tidset)],
    database: &RankedDatabase,
    context: &mut ClassicContext,
) -> SearchResult<RankedItemset> {
    let item_counts = fused.count_items(database, context)?;
    let mut candidates = Vec::new();
    for ((item, tidset), count) in item_tidsets.iter().zip(item_counts) {
        if count >= context.min_count() || database.item_conflicts.is_some() {
            candidates.push(CandidateItem { item: *item, count, tidset });
        }
    }

    // For equal counts, an ancestor sorts last, because it conflicts with several items.
    let count_descendants = |item: ItemRank| {
        database.item_conflicts.as_ref().map(|conflicts| conflicts.intervals[item as usize].len())
    };
    candidates
        .sort_by_key(|candidate| (Reverse(candidate.count), count_descendants(candidate.item)));

    let mut itemset = vec![candidates[0].item];
    let mut tidset = candidates[0].tidset.clone();
    for &CandidateItem { item, tidset: item_tidset, .. } in &candidates[1..] {
        if itemset.iter().any(|&other| database.as_baskets().has_conflict(item, other)) {
            continue;
        }
        let count = tidset.count_intersection(item_tidset, database, context)?;
        if count >= context.min_count() {
            tidset = tidset.intersect(item_tidset, count);
            itemset.push(item);
        }
    }
    itemset.sort_unstable();
    let length = Reverse(itemset.len());
    Ok(RankedItemset { length, count: Reverse(tidset.count), items: itemset })
}
