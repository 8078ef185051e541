//! Baskets that do not fit in memory.
//!
//! [`SpillingLoader`] writes input rows to spill files when the memory pool is exhausted.
//! `SpillReloader` reads them back, as many groups at a time as fit. A group that does not fit by
//! itself is mined from disk, through `basket_file`. The stages of a cluster plan use the same
//! files for the data of [`exchange`].

mod basket_file;
mod batch_file;
mod codes_column;
pub mod exchange;
mod loader;
mod parallel;
mod partition;
mod reloader;

pub(super) use basket_file::SpilledBaskets;
pub use loader::{SpillingLoader, TableRequirements};
