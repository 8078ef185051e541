//! The columns of a result that combines group columns, columns of the known patterns, and computed
//! columns.

use std::sync::Arc;

use super::PatternTable;
use crate::signature::{ColumnRole, ColumnSpec, OutputColumn};

/// The source of the values of an output column.
#[derive(Debug)]
pub(super) enum ColumnOrigin<T> {
    /// The group column of the input with this index.
    Group(usize),
    /// The column of the [`PatternTable`] with this index.
    Pattern(usize),
    Computed(T),
}

#[derive(Debug)]
pub(super) struct LayoutColumn<T> {
    output: OutputColumn,
    pub origin: ColumnOrigin<T>,
}

/// The output columns of a function that applies known patterns. `T` identifies a computed column.
///
/// All columns have [`ColumnRole::Other`], because no predicate can be pushed into these functions.
#[derive(Debug)]
pub struct OutputLayout<T> {
    pub(super) columns: Vec<LayoutColumn<T>>,
}

impl<T: Copy> OutputLayout<T> {
    /// Creates a layout of the group columns, for a result whose rows each have an input group.
    pub fn from_input_groups(table: &PatternTable) -> Self {
        let columns = table.group_fields.iter().enumerate().map(|(index, field)| LayoutColumn {
            output: OutputColumn { field: Arc::clone(field), role: ColumnRole::Other },
            origin: ColumnOrigin::Group(index),
        });
        Self { columns: columns.collect() }
    }

    /// Creates a layout of the group columns, for a result whose rows each have a pattern. A group
    /// column that `table` also has is copied from `table`, because the input may lack that group.
    pub fn from_pattern_groups(table: &PatternTable) -> Self {
        let mut layout = Self::from_input_groups(table);
        for key in &table.shared_keys {
            layout.add_pattern_column(table, key.pattern_column_index, "");
            layout.columns.swap_remove(key.group_key_index);
        }
        layout
    }

    /// Appends the column of `table` at `index`, with `prefix` before its name.
    pub fn add_pattern_column(&mut self, table: &PatternTable, index: usize, prefix: &str) {
        let name = format!("{prefix}{}", table.column_name(index));
        let output = OutputColumn::new(name, table.column_type(index).clone(), ColumnRole::Other);
        self.columns.push(LayoutColumn {
            output: output.into_nullable(),
            origin: ColumnOrigin::Pattern(index),
        });
    }

    /// Appends all columns of `table` except its group columns. One that has the name of a column
    /// in `computed_columns` gets the prefix `pattern_`.
    pub fn add_non_key_columns(&mut self, table: &PatternTable, computed_columns: &[ColumnSpec]) {
        for index in table.non_key_columns() {
            let name = table.column_name(index);
            let has_conflict =
                computed_columns.iter().any(|spec| spec.name.eq_ignore_ascii_case(name));
            self.add_pattern_column(table, index, if has_conflict { "pattern_" } else { "" });
        }
    }

    /// Appends `column` as a nullable computed column, identified by `column_id`.
    pub fn add_computed_column(&mut self, column: OutputColumn, column_id: T) {
        let output = OutputColumn { role: ColumnRole::Other, ..column.into_nullable() };
        self.columns.push(LayoutColumn { output, origin: ColumnOrigin::Computed(column_id) });
    }

    pub fn output_columns(&self) -> Vec<OutputColumn> {
        self.columns.iter().map(|column| column.output.clone()).collect()
    }
}
