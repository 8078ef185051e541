//! The column `utilities`, from lines in SPMF's format `items:total:utilities`.
//!
//! The total is neither returned nor checked: it is redundant, and in files with negative utilities
//! it may be the sum of the positive ones only.

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Builder, Int64Builder, ListBuilder};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;

use crate::io::formats::spmf::is_metadata;
use crate::io::reader::call::ReaderCall;
use crate::io::text::prescan::visit_lines;
use crate::io::text::text_file::TextFile;

/// Returns the utilities of `line`, as text.
pub fn split_utilities(line: &str) -> impl Iterator<Item = &str> {
    line.rsplit_once(':').map_or("", |(_, utilities)| utilities).split_ascii_whitespace()
}

/// Returns `Int64` if all utilities in `file` are written as integers, and otherwise `Float64`.
pub fn infer_utility_type(file: &TextFile, call: &ReaderCall) -> Result<DataType> {
    let first_float_line = visit_lines(file, call, |line| {
        let has_integers = split_utilities(line).all(|word| word.parse::<i64>().is_ok());
        Ok(match has_integers || is_metadata(line) {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        })
    })?;
    Ok(if first_float_line.is_some() { DataType::Float64 } else { DataType::Int64 })
}

/// Builds the column `utilities`.
pub enum UtilityListBuilder {
    Integers(ListBuilder<Int64Builder>),
    Floats(ListBuilder<Float64Builder>),
}

impl UtilityListBuilder {
    /// `utility_type` is the result of [`infer_utility_type`].
    pub fn new(utility_type: &DataType) -> Self {
        match utility_type {
            DataType::Int64 => Self::Integers(ListBuilder::default()),
            _ => Self::Floats(ListBuilder::default()),
        }
    }

    /// Appends the list `words`, which must have one number for each of `item_count` items.
    pub fn append_list<'a>(
        &mut self,
        words: impl Iterator<Item = &'a str>,
        item_count: usize,
    ) -> Result<(), String> {
        let mut utility_count = 0;
        for word in words {
            let result = match self {
                Self::Integers(lists) => {
                    word.parse().map(|value| lists.values().append_value(value)).ok()
                }
                Self::Floats(lists) => {
                    word.parse().map(|value| lists.values().append_value(value)).ok()
                }
            };
            result.ok_or_else(|| {
                format!("the utility '{word:.60}' does not have the column's type")
            })?;
            utility_count += 1;
        }
        if utility_count != item_count {
            return Err(format!(
                "the line has {utility_count} utilities, but {item_count} items with these \
                 options; omit separator and null_text"
            ));
        }
        match self {
            Self::Integers(lists) => lists.append(true),
            Self::Floats(lists) => lists.append(true),
        }
        Ok(())
    }

    pub fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Integers(lists) => Arc::new(lists.finish()),
            Self::Floats(lists) => Arc::new(lists.finish()),
        }
    }
}
