//! Loads graphs: one `GraphLoader` per input partition, merged into a `GraphTable`.

mod builder;
mod dfs_code_formatter;
mod edge_array;
mod format;
mod label_dictionary;
mod loader;
mod merged_edges;
mod table;
mod vertices;

pub use dfs_code_formatter::DfsCodeFormatter;
pub use edge_array::{build_edges_array, build_edges_type};
pub use format::GraphFormat;
pub use loader::GraphLoader;
pub use table::GraphTable;
pub use vertices::VertexColumns;
