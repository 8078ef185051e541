//! The columns that a loader reads.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{DataType, FieldRef, Fields};
use datafusion::common::utils::quote_identifier;
use datafusion_mining_algorithms::statistics::Alternative;

use crate::encoding::normalize_type;

/// The index and field of a column in the batches that a loader receives.
#[derive(Clone, Debug)]
pub struct InputColumn {
    pub index: usize,
    pub field: FieldRef,
}

impl InputColumn {
    pub fn get_array<'a>(&self, batch: &'a RecordBatch) -> &'a ArrayRef {
        batch.column(self.index)
    }

    pub fn name(&self) -> &str {
        self.field.name()
    }

    /// Returns the name as it is written in an option, in double quotes if SQL requires them.
    pub fn sql_name(&self) -> Cow<'_, str> {
        let name = self.name();
        let is_identifier =
            name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
        if is_identifier && !name.starts_with(|character: char| character.is_ascii_digit()) {
            name.into()
        } else {
            quote_identifier(name)
        }
    }

    pub fn data_type(&self) -> &DataType {
        self.field.data_type()
    }

    /// Returns the field as it appears in results: nullable, and with a normalized type.
    pub fn normalized_field(&self) -> FieldRef {
        let field = self.field.as_ref().clone().with_data_type(normalize_type(self.data_type()));
        Arc::new(field.with_nullable(true))
    }
}

/// The columns that identify the transaction of a row, and give its group, weight and contrast.
#[derive(Clone, Debug, Default)]
pub struct TransactionColumns {
    /// If empty, each row is one transaction.
    pub id: Vec<InputColumn>,
    pub groups: Vec<InputColumn>,
    pub weight: Option<InputColumn>,
    pub contrast: Option<InputColumn>,
    /// The test that compares the sides of `contrast`.
    pub alternative: Alternative,
}

impl TransactionColumns {
    /// Returns the type of a transaction id, which is a struct if the id has several columns.
    pub fn id_type(&self) -> DataType {
        match &self.id[..] {
            [column] => normalize_type(column.data_type()),
            _ => DataType::Struct(self.id_fields()),
        }
    }

    pub(super) fn id_fields(&self) -> Fields {
        self.id.iter().map(InputColumn::normalized_field).collect()
    }

    /// Returns the columns that together identify a transaction.
    pub(super) fn key_columns(&self) -> impl Iterator<Item = &InputColumn> {
        self.groups.iter().chain(&self.id)
    }

    /// Returns all columns, in the order that they have in a spill file.
    pub fn iter_columns(&self) -> impl Iterator<Item = &InputColumn> {
        self.key_columns().chain(&self.weight).chain(&self.contrast)
    }

    /// Returns these columns with the indices and types that they have in a spill file, which are
    /// those of [`drain_columns`](super::TransactionLoader::drain_columns).
    pub fn to_spill_layout(&self) -> Self {
        let mut indices = 0..;
        let mut map_column = |column: &InputColumn, data_type: Option<DataType>| {
            let field = column.normalized_field();
            let data_type = data_type.unwrap_or_else(|| field.data_type().clone());
            let field = Arc::new(field.as_ref().clone().with_data_type(data_type));
            InputColumn { index: indices.next().unwrap_or_default(), field }
        };
        Self {
            groups: self.groups.iter().map(|group| map_column(group, None)).collect(),
            id: self.id.iter().map(|id| map_column(id, None)).collect(),
            weight: self.weight.as_ref().map(|weight| map_column(weight, Some(DataType::Int64))),
            contrast: self.contrast.as_ref().map(|contrast| map_column(contrast, None)),
            alternative: self.alternative,
        }
    }
}
