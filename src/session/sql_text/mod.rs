//! Splits, tokenizes and quotes SQL text without parsing it, so the text may be incomplete.
//!
//! ```
//! use datafusion_mining::session::sql_text::split_script;
//!
//! let texts: Vec<_> = split_script("SELECT ';'; SELECT 2").map(|entry| entry.text).collect();
//! assert_eq!(texts, ["SELECT ';'", "SELECT 2"]);
//! ```

mod identifiers;
mod script;
mod tokens;

pub use identifiers::{quote_identifier, quote_identifier_if_needed, sort_by_similarity};
pub use script::{ScriptEntry, split_script};
pub use tokens::{Token, TokenKind, tokenize_sql};
