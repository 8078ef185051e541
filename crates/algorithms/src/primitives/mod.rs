//! Data structures and SIMD dispatch that all algorithms share.

pub(crate) mod bit_extraction;
pub(crate) mod bits;
mod flat_lists;
mod lock;
pub mod simd;

pub use flat_lists::{FlatLists, copy_padded};
pub use lock::lock_ignoring_poison;
