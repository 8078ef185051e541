//! Loads sequences: one `SequenceLoader` per input partition, merged into a `SequenceTable`.

pub mod decimal;
mod event_log;
mod float_times;
mod format;
mod implicit_id;
mod loader;
mod table;
mod text;
mod time_scale;

pub use format::SequenceFormat;
pub use loader::SequenceLoader;
pub use table::SequenceTable;
pub use text::SequenceTextColumn;
pub use time_scale::TimeScale;
