//! Text columns that contain a list in each cell, as a list literal or as delimited text.

mod delimiter;
mod detection;
mod list_parser;

pub use delimiter::{DelimiterEvidence, find_delimiter};
pub use detection::{find_list, format_example, is_missing_marker, starts_with_lists};
pub use list_parser::ListParser;
