//! A relation option that contains known patterns, and the conversion of its columns.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::{DFSchema, Result, internal_datafusion_err};
use datafusion::logical_expr::{Expr, ident};
use datafusion_mining_algorithms::search::{MemoryReservation, QueryContext};

use crate::binding::CallBinder;
use crate::common::error::IntoDataFusion;
use crate::common::expression::plan_physical_expr;
use crate::encoding::numbers::{cast_to_doubles, is_numeric};
use crate::encoding::pattern_group_join::{PatternGroupJoin, SharedGroupKey};
use crate::encoding::text_list::ListParser;
use crate::encoding::transactions::TransactionGroups;
use crate::encoding::{
    build_list_type, cast_strict, find_common_type, get_element_type, normalize_type,
};
use crate::execution::ExecutionContext;
use crate::signature::{ColumnSpec, OptionKey, Relation, Score};

/// The schema of a table of known patterns, and the group columns that it shares with the input.
#[derive(Debug)]
pub struct PatternTable {
    option: &'static OptionKey<Relation>,
    /// The schema after conversion. Its types differ from the stored types if the table comes from
    /// a text format, which stores lists and dates as text.
    schema: DFSchema,
    /// The group columns of the input.
    pub(super) group_fields: Vec<FieldRef>,
    /// The group columns that this table also has.
    pub(super) shared_keys: Vec<SharedGroupKey>,
}

/// A column of a [`PatternTable`] that contains items.
pub struct NestedItemColumn {
    pub index: usize,
    /// 1 for a list of items, and 2 for a list of events.
    pub depth: usize,
}

impl PatternTable {
    pub fn new(binder: &CallBinder, option: &'static OptionKey<Relation>) -> Result<Self> {
        let Some(schema) = binder.get_relation_schema(option) else {
            return Err(binder.plan_error(format!(
                "the option {} is required, and must be a table, a file name or a subquery",
                option.name
            )));
        };
        let schema = DFSchema::try_from(Schema::new(schema.fields().clone()))?;
        Ok(Self { option, schema, group_fields: Vec::new(), shared_keys: Vec::new() })
    }

    /// Matches the group columns of the input with the columns of this table by name. Must be
    /// called after the input options are bound.
    pub fn bind_group_keys(&mut self, binder: &mut CallBinder) -> Result<()> {
        for (group_key_index, group_column) in binder.take_group_columns().into_iter().enumerate() {
            if let Some(column) = self.find_column(group_column.name()) {
                self.restore_type(column, 0, &normalize_type(group_column.data_type()))?;
                let data_type = self.find_common_type(
                    binder,
                    group_column.data_type(),
                    column,
                    self.column_type(column),
                )?;
                self.shared_keys.push(SharedGroupKey {
                    group_key_index,
                    pattern_column_index: column,
                    data_type,
                });
            }
            self.group_fields.push(group_column.normalized_field());
        }
        Ok(())
    }

    /// Returns the index of the column called `name`, ignoring case.
    pub fn find_column(&self, name: &str) -> Option<usize> {
        self.schema.fields().iter().position(|field| field.name().eq_ignore_ascii_case(name))
    }

    pub fn column_name(&self, column: usize) -> &str {
        self.schema.field(column).name()
    }

    /// Returns the column names, separated by commas, for an error message.
    pub fn format_column_names(&self) -> String {
        let names: Vec<_> =
            self.schema.fields().iter().map(|field| field.name().as_str()).collect();
        names.join(", ")
    }

    pub fn column_type(&self, column: usize) -> &DataType {
        self.schema.field(column).data_type()
    }

    /// Returns the indices of the columns that are not group columns.
    pub fn non_key_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.schema.fields().len())
            .filter(|&index| self.shared_keys.iter().all(|key| key.pattern_column_index != index))
    }

    /// Returns the type in which input values of `input_type` are compared with the values of
    /// `pattern_type` in `column`.
    pub fn find_common_type(
        &self,
        binder: &CallBinder,
        input_type: &DataType,
        column: usize,
        pattern_type: &DataType,
    ) -> Result<DataType> {
        let create_field =
            |name, data_type: &DataType| Arc::new(Field::new(name, data_type.clone(), true));
        let name = format!("a value in {} of {}", self.column_name(column), self.option.name);
        find_common_type([
            &create_field("a value in the input".into(), input_type),
            &create_field(name, pattern_type),
        ])
        .map_err(|message| binder.plan_error(message))
    }

    pub fn is_text(&self, column: usize) -> bool {
        normalize_type(self.column_type(column)) == DataType::Utf8
    }

    /// Sets the type to which [`Self::read_rows`] converts `column`.
    pub fn set_type(&mut self, column: usize, data_type: DataType) -> Result<()> {
        let mut fields = self.schema.fields().to_vec();
        fields[column] = Arc::new(Field::new(self.column_name(column), data_type, true));
        self.schema = DFSchema::try_from(Schema::new(fields))?;
        Ok(())
    }

    /// Sets the type of `column` to `value_type` nested in `depth` lists, if a text format has
    /// changed it: CSV stores lists as text, and JSON stores dates as text.
    pub fn restore_type(
        &mut self,
        column: usize,
        depth: usize,
        value_type: &DataType,
    ) -> Result<()> {
        let stored_type =
            (0..depth).try_fold(self.column_type(column), |list, _| get_element_type(list));
        let is_converted = match stored_type {
            Some(stored_type) => is_stored_as(value_type, stored_type),
            None => self.is_text(column),
        };
        let data_type = (0..depth).fold(value_type.clone(), |element, _| build_list_type(element));
        if is_converted { self.set_type(column, data_type) } else { Ok(()) }
    }

    /// Returns the common type of the input's items, of `input_type`, and the items in `columns`.
    pub fn bind_item_type(
        &mut self,
        binder: &CallBinder,
        input_type: &DataType,
        columns: impl IntoIterator<Item = NestedItemColumn>,
    ) -> Result<DataType> {
        let mut item_type = input_type.clone();
        for NestedItemColumn { index, depth } in columns {
            self.restore_type(index, depth, &item_type)?;
            let actual = self.column_type(index);
            let Some(pattern_type) = (0..depth).try_fold(actual, |list, _| get_element_type(list))
            else {
                return Err(binder.plan_error(format!(
                    "{} in {} must be a list{}, not {actual}",
                    self.column_name(index),
                    self.option.name,
                    " of lists".repeat(depth - 1)
                )));
            };
            item_type = self.find_common_type(binder, &item_type, index, pattern_type)?;
        }
        Ok(item_type)
    }

    /// Returns a reference to the column `spec`, or `None` if that column is absent or not numeric.
    pub fn find_numeric_column(&self, spec: &ColumnSpec) -> Option<Expr> {
        let column =
            self.find_column(spec.name).filter(|&column| is_numeric(self.column_type(column)))?;
        Some(ident(self.column_name(column)))
    }

    /// Returns the expression of `score_option`, or else a reference to `default_column`.
    pub fn bind_score(
        &self,
        binder: &mut CallBinder,
        score_option: &OptionKey<Score>,
        default_column: &ColumnSpec,
    ) -> Result<Expr> {
        let score = binder.bind_score(score_option, &self.schema)?;
        score.or_else(|| self.find_numeric_column(default_column)).ok_or_else(|| {
            binder.plan_error(format!(
                "{} has no numeric column {}; specify the score with {} => <expression>",
                self.option.name, default_column.name, score_option.name
            ))
        })
    }

    /// Returns the rows of the table, with the types of [`Self::column_type`].
    pub fn read_rows(&self, context: &ExecutionContext) -> Result<RecordBatch> {
        self.convert_columns(context, |_| true)
    }

    /// Reserves memory for the columns of `rows` that [`Self::read_rows`] has converted.
    pub fn reserve_converted(
        &self,
        rows: &RecordBatch,
        context: &ExecutionContext,
    ) -> Result<MemoryReservation> {
        let stored = context.get_relation(self.option).map_or(&[][..], RecordBatch::columns);
        let converted =
            rows.columns().iter().zip(stored).filter(|(new, old)| !Arc::ptr_eq(new, old));
        context
            .query_context
            .try_reserve(converted.map(|(new, _)| new.get_array_memory_size()).sum())
            .into_datafusion()
    }

    /// Returns the rows of the table. Only the columns whose index satisfies `is_required` are
    /// converted.
    fn convert_columns(
        &self,
        context: &ExecutionContext,
        is_required: impl Fn(usize) -> bool,
    ) -> Result<RecordBatch> {
        let stored = context.get_relation(self.option);
        let stored = stored.ok_or_else(|| {
            internal_datafusion_err!("the rows of the option {} were not loaded", self.option.name)
        })?;
        let mut columns = Vec::new();
        for (index, column) in stored.columns().iter().enumerate() {
            let data_type = self.column_type(index);
            let column = match get_element_type(data_type) {
                _ if !is_required(index) => Arc::clone(column),
                Some(element) if get_element_type(column.data_type()).is_none() => {
                    let name = format!("{} in {}", self.column_name(index), self.option.name);
                    parse_lists(&name, column, element, context.query_context)?
                }
                _ => cast_strict(column, data_type)?,
            };
            columns.push((self.column_name(index), column, true));
        }
        Ok(RecordBatch::try_from_iter_with_nullable(columns)?)
    }

    /// Evaluates `expr` on each row of the table. NULL becomes NaN.
    pub fn evaluate_scores(&self, expr: &Expr, context: &ExecutionContext) -> Result<Vec<f64>> {
        let names = expr.column_refs();
        let rows = &self.convert_columns(context, |index| {
            names.iter().any(|column| column.name == self.column_name(index))
        })?;
        let scores = plan_physical_expr(expr, &self.schema, context.config())?
            .evaluate(rows)?
            .into_array(rows.num_rows())?;
        Ok(cast_to_doubles(&scores)?.iter().map(|score| score.unwrap_or(f64::NAN)).collect())
    }

    /// Determines which patterns apply to each of the input's `groups`.
    pub fn pair_with_groups(
        &self,
        groups: &TransactionGroups,
        context: &ExecutionContext,
    ) -> Result<PatternGroupJoin> {
        let is_key = |index| self.shared_keys.iter().any(|key| key.pattern_column_index == index);
        PatternGroupJoin::new(groups, &self.convert_columns(context, is_key)?, &self.shared_keys)
    }
}

/// Whether a JSON file returns values of `value_type` as `stored_type`, so that they must be
/// converted before they are compared.
fn is_stored_as(value_type: &DataType, stored_type: &DataType) -> bool {
    match normalize_type(stored_type) {
        DataType::Utf8 => value_type.is_temporal(),
        DataType::Float64 => *value_type == DataType::Float32,
        _ => false,
    }
}

/// Parses the text `column` into lists of `element_type`, checking for cancellation per chunk.
fn parse_lists(
    name: &str,
    column: &ArrayRef,
    element_type: &DataType,
    query_context: &QueryContext,
) -> Result<ArrayRef> {
    const CHUNK_SIZE: usize = 1 << 13;
    let mut parser = ListParser::new(name, None);
    let mut chunks = Vec::new();
    let mut reservation = query_context.new_reservation();
    for start in (0..column.len().max(1)).step_by(CHUNK_SIZE) {
        query_context.check_cancelled().into_datafusion()?;
        let cells = column.slice(start, CHUNK_SIZE.min(column.len() - start));
        let chunk = parser.parse_column(&cells, element_type)?;
        reservation.try_grow(2 * chunk.get_array_memory_size()).into_datafusion()?;
        chunks.push(chunk);
    }
    let hint = "split delimited text in a subquery, with string_to_array(<column>, ',')";
    ListParser::verify_partitions(std::iter::once(&parser), hint)?;
    Ok(concat(&chunks.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}
