//! Loads baskets: one `BasketLoader` per input partition, merged into a `BasketTable`.

mod buckets;
mod deduplicate;
mod flags;
mod format;
mod gather;
mod item_encoder;
mod item_reader;
mod loader;
mod ranges;
mod rewrite;
mod runs;
mod spill;
mod table;
mod taxonomy;
mod utilities;
mod utility_reader;
mod utility_runs;

pub use flags::FlagColumns;
pub use format::BasketFormat;
pub use item_reader::ItemColumn;
pub use loader::BasketLoader;
pub use ranges::split_record_item;
pub use spill::{SpillingLoader, TableRequirements, exchange};
pub use table::BasketTable;
pub use utility_reader::UtilityColumn;
