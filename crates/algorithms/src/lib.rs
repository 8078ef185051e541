//! The pattern mining algorithms of `datafusion-mining`. They work on dense integer codes and do
//! not depend on DataFusion, Arrow or an async runtime.
//!
//! This crate is an implementation detail: its interface may change in any release.
//!
//! A miner takes the transactions of one group, a [`search::SearchContext`] with the threshold and
//! the constraint, and a [`search::PatternSink`] that receives the patterns in columnar batches.
//! The *count* of a pattern is the total weight of the transactions that contain it. Start with
//! [`search`], then [`itemset`].
//!
//! # Miners
//!
//! | Module | Patterns |
//! |---|---|
//! | [`itemset`] | Frequent, closed and maximal itemsets, in memory or from spill files |
//! | [`rule`] | Association rules, generated from frequent itemsets |
//! | [`utility`] | High-utility itemsets |
//! | [`contribution`] | The segments that explain the change of a metric |
//! | [`infrequent`] | Minimal rare itemsets and negative patterns |
//! | [`summary`] | Representative and colossal itemsets |
//! | [`sequence`] | Sequential patterns and rules |
//! | [`episode`] | Episodes and their rules, in long streams of events |
//! | [`graph`] | Connected subgraphs of a graph database or of one large graph |
//!
//! # Related algorithms
//!
//! | Module | Contents |
//! |---|---|
//! | [`hierarchy`] | Item taxonomies, per-item thresholds and predictions from ancestor rules |
//! | [`quantitative`] | Binning of numeric values, and Welch's t-test |
//! | [`significance`] | Corrections for multiple testing |
//! | [`matching`] | Matching of known patterns, diverse top-k selection and recommendation |
//!
//! # Shared modules
//!
//! | Module | Contents |
//! |---|---|
//! | [`search`] | Cancellation, memory reservations, threads, top-k and batched output |
//! | [`constraint`] | The pushed-down predicates with which a miner prunes its search |
//! | [`statistics`] | Rule measures, Fisher's exact test and support thresholds |
//! | [`primitives`] | Flat lists, bit iterators and SIMD dispatch |

pub mod constraint;
pub mod contribution;
pub mod episode;
pub mod graph;
pub mod hierarchy;
pub mod infrequent;
pub mod itemset;
pub mod matching;
pub mod primitives;
pub mod quantitative;
pub mod rule;
pub mod search;
pub mod sequence;
pub mod significance;
pub mod statistics;
pub mod summary;
pub mod utility;

/// The dictionary code of an item or label. Codes are dense, and have the same order as the values
/// that they represent.
pub type Item = u32;

/// The maximum total weight of an input. Every count up to it is exactly representable as an `f64`.
pub const MAX_TOTAL_WEIGHT: u64 = 1 << 53;
