//! The stages that all text formats share, from bytes to typed values.
//!
//! ```text
//! text_file, sheet -> block_reader -+-> record_reader -> cell    (tables)
//!                                   +-> line_table, prescan      (one parser call per line)
//! ```
//!
//! A format is detected from a `sample` of the first rows, which also determines the `dialect`.

pub mod block_reader;
pub mod cell;
pub mod dialect;
pub mod line_table;
pub mod options;
pub mod prescan;
pub mod record_reader;
pub mod sample;
mod sheet;
pub mod strings;
pub mod text_file;
pub mod text_source;
