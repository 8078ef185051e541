//! The cost model that chooses between [row enumeration](super::row_enumeration) and item
//! enumeration for a subtree.

use super::node::EclatNode;
use super::projected_baskets::ProjectedBaskets;
use super::word_weights::WordWeights;
use crate::itemset::ItemsetKind;

/// The minimum number of candidates for row enumeration. With fewer, the cost estimate takes longer
/// than row enumeration can save.
const MIN_CANDIDATE_COUNT: usize = if cfg!(test) { 4 } else { 64 };

/// Whether row enumeration is the cheaper search for `node`, which is in the `WordTidsets` layout.
#[inline(always)]
pub fn is_preferred_for_words(node: &EclatNode, kind: ItemsetKind, min_count: u64) -> bool {
    node.candidates().len() >= MIN_CANDIDATE_COUNT && {
        let basket_count = node.word_tidsets.tidsets[node.first_candidate..]
            .iter()
            .fold(0, |union, tidset| union | tidset)
            .count_ones();
        let shift = node.word_tidsets.word_weights.shift;
        is_cheaper_for_kind(kind, node, basket_count as usize, min_count, shift)
    }
}

/// Whether `projected` fits the `WordTidsets` layout, and row enumeration is then the cheaper
/// search.
pub fn is_preferred_for_lists(
    projected: &ProjectedBaskets,
    node: &EclatNode,
    kind: ItemsetKind,
    min_count: u64,
) -> bool {
    node.candidates().len() >= MIN_CANDIDATE_COUNT
        && projected.lists.len() <= u64::BITS as usize
        && WordWeights::find_shift(projected.weights.iter().copied()).is_some_and(|shift| {
            is_cheaper_for_kind(kind, node, projected.lists.len(), min_count, shift)
        })
}

/// Whether row enumeration is cheaper than item enumeration for a `node` with `basket_count`
/// baskets. `shift` is the shift of the baskets' [`WordWeights`].
fn is_cheaper_for_kind(
    kind: ItemsetKind,
    node: &EclatNode,
    basket_count: usize,
    min_count: u64,
    shift: u32,
) -> bool {
    match kind {
        ItemsetKind::Frequent => false,
        ItemsetKind::Closed => is_cheaper_for_closed(node, basket_count, min_count, shift),
        ItemsetKind::Maximal => {
            // The tree ends at sets of `min_count` baskets, so it has at most
            // C(basket_count + 1, min_count) nodes. Each takes about as long as four item branches.
            let binomial_factors = (1..=min_count.min(basket_count as u64))
                .map(|size| (basket_count as u64 + 2 - size) as f64 / size as f64);
            shift == 0 && 4.0 * binomial_factors.product::<f64>() <= node.candidates().len() as f64
        }
    }
}

/// Whether row enumeration takes fewer estimated CPU cycles than item enumeration, assuming that
/// items occur independently.
#[inline(never)]
pub fn is_cheaper_for_closed(
    node: &EclatNode,
    basket_count: usize,
    min_count: u64,
    shift: u32,
) -> bool {
    let min_count = (min_count >> shift).max(1);
    let candidate_count = node.candidates().len() as f64;
    let extension_count = node.extensions.len() as f64;
    let count_sum: u64 = node.candidates().iter().map(|extension| extension.count >> shift).sum();
    let basket_count = basket_count as f64;
    let mean_count = count_sum as f64 / candidate_count;
    let density = (mean_count / basket_count).min(1.0);

    // Each frequent pair of items adds the cost of a subtree.
    let mean_pair_count = mean_count * density;
    let frequent_pair_probability =
        (mean_pair_count / min_count as f64).min(1.0).powi(min_count as i32);
    let item_enumeration_cost =
        candidate_count * (300.0 + extension_count * (1.0 + 100.0 * frequent_pair_probability));

    let mut row_enumeration_cost = 0.0;
    let mut row_set_count = 1.0;
    let mut retained_fraction = 1.0;
    for row_set_size in (1..=basket_count as u32).map(f64::from) {
        // Below `min_count` rows, only the sets with enough remaining rows to reach it are visited.
        let min_row_count = min_count as f64;
        row_set_count *= if row_set_size <= min_row_count {
            basket_count - min_row_count + row_set_size
        } else {
            basket_count - row_set_size + 1.0
        } / row_set_size;
        row_enumeration_cost += row_set_count
            * (candidate_count * retained_fraction).min(1.0)
            * (60.0 + extension_count * retained_fraction / 2.0);
        retained_fraction *= density;
    }
    row_enumeration_cost < item_enumeration_cost
}
