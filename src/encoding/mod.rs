//! Encodes Arrow input as the dense integer codes that the algorithms use, and decodes patterns
//! back to Arrow.
//!
//! Loading has two phases:
//!
//! 1. One [`PartitionLoader`] per input partition assigns partition-local codes to items and local
//!    indices to transactions (baskets, sequences or graphs).
//! 2. `BasketTable`, `SequenceTable` or `GraphTable` merges the loaders. It sorts the distinct
//!    items into one `Vocabulary`, orders the transactions by group, and remaps the local codes.

mod arrays;
pub mod baskets;
pub mod bin_labeler;
mod code_table;
pub mod column_name;
mod column_sample;
pub mod contrast;
mod dictionary_cache;
pub mod exact_sums;
pub mod graphs;
mod index_maps;
mod integer_interner;
mod interner;
pub mod item_attributes;
mod lists;
pub mod numbers;
mod partition_loader;
pub mod pattern_encoder;
pub mod pattern_group_join;
pub mod role_check;
pub mod sequences;
pub mod spill_manager;
pub mod target_loader;
mod text_interner;
pub mod text_list;
pub mod transactions;
mod types;
pub mod value_dictionary;
pub mod value_sizes;
pub mod vocabulary;

pub use arrays::{
    build_count_array, build_length_array, build_list_array, build_measure_array, cast_strict,
    format_literal,
};
pub use lists::{iter_list_ranges, to_list_array};
pub use partition_loader::PartitionLoader;
pub use types::{
    are_key_types_compatible, build_list_type, find_common_type, find_comparison_type,
    get_element_type, normalize_type,
};

/// The code of a NULL value, and the marker of a code that is not assigned yet.
pub const NO_CODE: u32 = u32::MAX;
