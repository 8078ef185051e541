//! Reads the lines of a file during planning, for readers whose schema depends on the content.

use std::ops::ControlFlow;

use datafusion::common::Result;

use super::strings::{normalize_text, split_line};
use super::text_file::TextFile;
use crate::io::reader::call::ReaderCall;

/// Calls `visit` with the lines that a `LineParser` would receive, until it returns `Break`.
/// Returns the number of that line, or `None` at the end of the file.
pub fn visit_lines(
    file: &TextFile,
    call: &ReaderCall,
    mut visit: impl FnMut(&str) -> Result<ControlFlow<()>, String>,
) -> Result<Option<u64>> {
    for block in file.read_blocks(None)? {
        if call.is_interrupted() {
            return Err(file.create_error("interrupted"));
        }
        let block = block?;
        let mut remaining_text = block.text.as_str();
        let mut line_number = block.first_line;
        while !remaining_text.is_empty() {
            let (line, rest) = split_line(remaining_text);
            if !line.trim_start().is_empty() {
                let flow = visit(&normalize_text(line));
                if flow.map_err(|cause| file.create_line_error(line_number, cause))?.is_break() {
                    return Ok(Some(line_number));
                }
            }
            remaining_text = rest;
            line_number += 1;
        }
    }
    Ok(None)
}
