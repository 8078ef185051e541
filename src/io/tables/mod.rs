//! `TableProvider`s that combine the files of a path into one table.
//!
//! `table_cache` provides the outer table, which lists the path at each scan and delegates to the
//! inner table that a reader opened for the listed files. The inner table is a `file_scan_table` if
//! DataFusion can scan the format, or a `concatenated_table` if the reader has its own scan.

pub mod concatenated_table;
pub mod file_scan_table;
pub mod schema_merge;
pub mod table_cache;
