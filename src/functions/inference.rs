//! Infers the roles of input columns from their names and types, and describes columns in messages.

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, DataFusionError, Result};
use datafusion::logical_expr::Expr;

use super::options::SEPARATOR;
use crate::binding::CallBinder;
use crate::common::ROW_INDEX_KEY;
use crate::encoding::column_name::{NameHint, is_index_name};
use crate::encoding::role_check::InferredRoles;
use crate::encoding::transactions::InputColumn;
use crate::encoding::{get_element_type, normalize_type};
use crate::signature::{ColumnList, OptionKey, Parameter};

/// The maximum number of column names in an error message or in `EXPLAIN`.
const MAX_LISTED_COLUMNS: usize = 12;

/// A column of the input that no option refers to.
#[derive(Clone, Debug)]
pub struct UnreferencedColumn {
    pub column: Column,
    pub data_type: DataType,
    /// Whether the column is the exported index of a data frame.
    is_index: bool,
}

impl UnreferencedColumn {
    /// Returns the role that the name of the column suggests.
    pub fn name_hint(&self) -> NameHint {
        if self.is_index { NameHint::Transaction } else { NameHint::from_name(&self.column.name) }
    }

    pub fn is_list(&self) -> bool {
        get_element_type(&self.data_type).is_some()
    }

    pub fn add_to_input(&self, binder: &mut CallBinder) -> Result<InputColumn> {
        binder.add_input_expr(Expr::Column(self.column.clone()))
    }
}

/// Returns the columns that no option refers to. Index columns are omitted, unless fewer than
/// `min_column_count` columns would remain: the index of a pandas `Series` is its id.
pub fn list_unreferenced_columns(
    binder: &CallBinder,
    min_column_count: usize,
) -> Vec<UnreferencedColumn> {
    let is_index =
        |field: &Field| is_index_name(field.name()) || field.metadata().contains_key(ROW_INDEX_KEY);
    let index_columns = binder.input.schema().iter().filter(|(_, field)| is_index(field));
    let index_columns: Vec<_> = index_columns.map(Column::from).collect();
    let to_unreferenced_column = |(column, data_type): (Column, DataType)| UnreferencedColumn {
        is_index: index_columns.contains(&column),
        column,
        data_type: normalize_type(&data_type),
    };
    let mut columns: Vec<_> =
        binder.unreferenced_columns().into_iter().map(to_unreferenced_column).collect();
    if columns.iter().filter(|column| !column.is_index).count() >= min_column_count {
        columns.retain(|column| !column.is_index);
    }
    columns
}

/// Binds the columns of `option`. Unlike [`CallBinder::bind_columns`], it excludes index columns
/// from `'*'`.
pub fn bind_data_columns(
    binder: &mut CallBinder,
    option: &OptionKey<ColumnList>,
) -> Result<Vec<InputColumn>> {
    let columns =
        if binder.is_wildcard(option) { list_unreferenced_columns(binder, 1) } else { Vec::new() };
    if columns.is_empty() {
        return binder.bind_columns(option);
    }
    columns.iter().map(|column| column.add_to_input(binder)).collect()
}

/// Infers which of `columns` are the id and the item, or only the item if `id_columns` is not
/// empty. An inferred id is appended to `id_columns`. Returns `None` if the number, names or types
/// of the columns rule out these roles.
pub fn infer_id_and_item(
    binder: &mut CallBinder,
    columns: &[UnreferencedColumn],
    id_columns: &mut Vec<InputColumn>,
) -> Result<Option<InferredRoles>> {
    use NameHint::{Item, Key, Measure, Owner, Time, Transaction, Unknown};
    let mut is_id_uncertain = false;
    let item = match (columns, id_columns.is_empty()) {
        ([item], false) => item,
        ([first, second], true) => {
            let is_reversed = match (first.name_hint(), second.name_hint()) {
                (Measure, _) => return Ok(None),
                (Transaction, Transaction) | (Owner | Key, Transaction) => {
                    is_id_uncertain = true;
                    false
                }
                // A name such as `ticket_type` yields a wrong `NameHint`, so the loader always
                // verifies a reversed column order against the data.
                (_, Transaction) | (Item, Owner | Time) => {
                    is_id_uncertain = true;
                    true
                }
                (Transaction, _) | (Owner, Unknown) => false,
                (first_hint, second_hint) => {
                    is_id_uncertain = first_hint == Item || second_hint != Item;
                    false
                }
            };
            let [id_column, item] = if is_reversed { [second, first] } else { [first, second] };
            if id_column.data_type == DataType::Boolean {
                return Ok(None);
            }
            id_columns.push(id_column.add_to_input(binder)?);
            item
        }
        _ => return Ok(None),
    };
    if item.name_hint() == Measure {
        return Ok(None);
    }
    Ok(Some(InferredRoles {
        id: id_columns[0].clone(),
        item: item.add_to_input(binder)?,
        uncertain_time: None,
        is_id_uncertain,
        is_sequence: false,
    }))
}

/// Returns the error for an input whose format cannot be inferred. `choices` has one line for each
/// format.
pub fn build_inference_error(
    binder: &CallBinder,
    transaction_noun: &str,
    choices: &str,
) -> DataFusionError {
    let columns = binder.unreferenced_columns();
    let names = columns.iter().take(MAX_LISTED_COLUMNS).map(|(column, _)| column.name.as_str());
    let names = names.collect::<Vec<_>>().join(", ");
    let ellipsis = if columns.len() > MAX_LISTED_COLUMNS { ", ..." } else { "" };
    binder.plan_error(format!(
        "cannot infer how the columns ({names}{ellipsis}) represent {transaction_noun}. Specify \
         one of:\n  {choices}"
    ))
}

/// Adds a note that lists the inferred `options`, which are in the format of `EXPLAIN`.
pub fn note_inferred_options(binder: &mut CallBinder, options: &str) {
    binder.notes.push(format!(
        "{} inferred {}",
        binder.function.name,
        options.replace('=', " => ")
    ));
}

/// Formats `option` with its `columns` for `EXPLAIN`. Returns `None` if there are no columns.
pub fn describe_option(option: &Parameter, columns: &[InputColumn]) -> Option<String> {
    let option = option.name;
    let names: Vec<_> = columns.iter().map(InputColumn::name).collect();
    match names[..] {
        [] => None,
        [only] => Some(format!("{option}={only}")),
        _ if names.len() > MAX_LISTED_COLUMNS => {
            Some(format!("{option}=[{} columns]", names.len()))
        }
        _ => Some(format!("{option}=[{}]", names.join(", "))),
    }
}

/// Returns "`name` is `type`", for an error message.
pub fn describe_type(column: &InputColumn) -> String {
    format!("{} is {}", column.name(), column.data_type())
}

/// Returns the option `separator`, and checks that `column`, which it splits, is text.
pub fn bind_separator(binder: &CallBinder, column: &InputColumn) -> Result<Option<String>> {
    let separator = binder.get(&SEPARATOR)?;
    if separator.is_some() && normalize_type(column.data_type()) != DataType::Utf8 {
        return Err(binder.plan_error(format!(
            "separator requires a text column, but {}; if it is a list in a text file, read it \
             with read_csv(path, text => '{}')",
            describe_type(column),
            column.name()
        )));
    }
    Ok(separator)
}
