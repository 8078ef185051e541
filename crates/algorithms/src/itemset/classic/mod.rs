//! Textbook algorithms, single-threaded and optimized for readability, with one file for each.
//!
//! Each is a function of a [`RankedDatabase`] and a [`ClassicContext`], which emits its itemsets,
//! evaluates the constraint, reserves memory and checks for cancellation.
//!
//! | Family | Shared structure | Algorithms |
//! |---|---|---|
//! | Level-wise | [`candidate_trie`] | [`apriori`], [`apriori_hash`], [`partition`], [`sampling`], [`dic`] |
//! | Pattern growth | [`fp_tree`] | [`fp_growth`], [`fp_close`] |
//! | Vertical | [`equivalence_class`] | [`eclat`], [`charm`], [`genmax`] |
//! | Row enumeration | | [`carpenter`], [`td_close`] |

mod apriori;
mod apriori_hash;
mod brute_force;
mod candidate_trie;
mod carpenter;
mod cfi_tree;
mod charm;
mod context;
mod dic;
mod eclat;
mod equivalence_class;
mod fp_close;
mod fp_growth;
mod fp_tree;
mod frequent_prefix;
mod genmax;
mod implied_items;
mod itemset_repository;
mod negative_border;
mod pair_counts;
mod partition;
mod projected_database;
mod ranked_database;
mod sampling;
mod subset_filter;
mod td_close;
#[cfg(test)]
mod tests;
mod tidset_layout;
mod tree_projector;

pub(crate) use context::ClassicContext;
pub(crate) use ranked_database::{ItemRank, RankedDatabase};

use super::{ItemsetAlgorithm, ItemsetKind};

/// Builds the `ItemsetAlgorithm` that the module `$name` implements.
macro_rules! algorithm {
    ($name:ident, $kind:ident) => {
        ItemsetAlgorithm {
            name: stringify!($name),
            kinds: &[ItemsetKind::$kind],
            is_streaming: true,
            mine: |task, search, sink| {
                ClassicContext::run_algorithm(task, search, sink, $name::mine_itemsets)
            },
        }
    };
}

/// All classic algorithms. Each supports one kind of itemset.
pub const ALGORITHMS: [ItemsetAlgorithm; 13] = [
    algorithm!(brute_force, Frequent),
    algorithm!(apriori, Frequent),
    algorithm!(apriori_hash, Frequent),
    ItemsetAlgorithm { is_streaming: false, ..algorithm!(partition, Frequent) },
    ItemsetAlgorithm { is_streaming: false, ..algorithm!(sampling, Frequent) },
    ItemsetAlgorithm { is_streaming: false, ..algorithm!(dic, Frequent) },
    algorithm!(fp_growth, Frequent),
    algorithm!(eclat, Frequent),
    algorithm!(charm, Closed),
    algorithm!(fp_close, Closed),
    algorithm!(carpenter, Closed),
    algorithm!(td_close, Closed),
    algorithm!(genmax, Maximal),
];
