//! Merges the schemas of a table's files by column name.
//!
//! `Schema::try_merge` requires equal types, and DataFusion's coercion for `UNION` may change
//! values (text to numbers, nanoseconds to seconds). That coercion is applied only to numbers.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::type_coercion::binary::binary_numeric_coercion;

/// The union of the columns of the added schemas. Every column is nullable, because a later file
/// may lack it.
#[derive(Default)]
pub struct SchemaMerger<'a> {
    columns: Vec<MergedColumn<'a>>,
    index_by_name: HashMap<String, usize>,
}

/// One column of the merged schema.
struct MergedColumn<'a> {
    field: Field,
    /// The file that last determined the type.
    file_name: &'a str,
}

impl<'a> SchemaMerger<'a> {
    /// Adds the columns of the file `file_name`, and returns the index of each in the merged
    /// schema.
    ///
    /// A name matches in any letter case, unless the file has several that differ only in case.
    pub fn add_schema(&mut self, schema: &Schema, file_name: &'a str) -> Result<Vec<usize>> {
        let mut spelling_counts: HashMap<String, usize> = HashMap::new();
        for field in schema.fields() {
            *spelling_counts.entry(field.name().to_lowercase()).or_default() += 1;
        }
        let mut indices = Vec::new();
        for field in schema.fields() {
            let lowercase_name = field.name().to_lowercase();
            let index = self.index_by_name.get(field.name()).copied();
            let index = index.filter(|&index| self.columns[index].field.name() == field.name());
            let index = index.or_else(|| {
                let is_unambiguous = spelling_counts[&lowercase_name] == 1;
                self.index_by_name.get(&lowercase_name).copied().filter(|_| is_unambiguous)
            });
            let index = index.unwrap_or_else(|| {
                let field = Field::new(field.name(), DataType::Null, true);
                self.index_by_name.insert(field.name().clone(), self.columns.len());
                self.index_by_name.entry(lowercase_name).or_insert(self.columns.len());
                self.columns.push(MergedColumn { field, file_name });
                self.columns.len() - 1
            });
            self.columns[index].widen_type(field.data_type(), file_name)?;
            indices.push(index);
        }
        if let Some(index) = find_duplicate(&indices) {
            let name = self.columns[index].field.name();
            return plan_err!("{file_name}: two columns have the name {name}");
        }
        Ok(indices)
    }

    pub fn into_schema(self) -> Schema {
        Schema::new(self.columns.into_iter().map(|column| column.field).collect::<Fields>())
    }
}

impl<'a> MergedColumn<'a> {
    fn widen_type(&mut self, data_type: &DataType, file_name: &'a str) -> Result<()> {
        let current = self.field.data_type();
        let data_type = &widen_dictionary_keys(data_type);
        let is_inexact = is_inexact_cast(current, data_type) || is_inexact_cast(data_type, current);
        let merged = merge_types(current, data_type).or(is_inexact.then_some(DataType::Float64));
        let Some(merged) = merged else {
            return plan_err!(
                "the column {} is {current} in {} but {data_type} in {file_name}; read the files \
                 separately, cast the column and combine them with UNION ALL BY NAME",
                self.field.name(),
                self.file_name
            );
        };
        if merged != *current {
            self.field.set_data_type(merged);
            self.file_name = file_name;
        }
        Ok(())
    }
}

fn find_duplicate(indices: &[usize]) -> Option<usize> {
    let mut sorted = indices.to_vec();
    sorted.sort_unstable();
    sorted.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

/// Whether a cast from `source` to `target` may round. The merger allows it, because pandas stores
/// integers as doubles in each file that has a NULL; the caller must check the values.
pub fn is_inexact_cast(source: &DataType, target: &DataType) -> bool {
    matches!(source, DataType::Int64 | DataType::UInt64) && target.is_floating()
}

/// Removes the metadata of `schema` and its fields, because it differs among the files of a table.
/// For example, pandas stores the row count in it.
pub fn remove_metadata(schema: &Schema) -> Schema {
    let fields = schema.fields().iter();
    let fields = fields.map(|field| field.as_ref().clone().with_metadata(HashMap::new()));
    Schema::new(fields.collect::<Fields>())
}

/// Widens dictionary keys to `Int32`. pandas uses the smallest key type for each dictionary, which
/// overflows when batches with different dictionaries are concatenated.
pub fn widen_dictionary_keys(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(key, value) if key.primitive_width() < Some(4) => {
            DataType::Dictionary(Box::new(DataType::Int32), value.clone())
        }
        _ => data_type.clone(),
    }
}

/// Returns a type to which `left` and `right` can both be cast losslessly, if one exists.
fn merge_types(left: &DataType, right: &DataType) -> Option<DataType> {
    use DataType::*;
    let is_exact_number = |data_type: &DataType| data_type.is_integer() || data_type.is_decimal();
    let fits_double = |data_type: &DataType| {
        data_type.is_floating() || (data_type.is_integer() && data_type.primitive_width() < Some(8))
    };
    Some(match (left, right) {
        _ if left == right => left.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Dictionary(_, value), other) | (other, Dictionary(_, value)) => merge_types(value, other)?,
        (Utf8 | LargeUtf8 | Utf8View, Utf8 | LargeUtf8 | Utf8View) => Utf8View,
        (Binary | LargeBinary | BinaryView, Binary | LargeBinary | BinaryView) => BinaryView,
        _ if is_exact_number(left) && is_exact_number(right) => {
            binary_numeric_coercion(left, right)?
        }
        _ if fits_double(left) && fits_double(right) => Float64,
        (Date32 | Date64, Date32 | Date64) => Date64,
        (Timestamp(left_unit, zone), Timestamp(right_unit, right_zone))
            if zone.is_some() == right_zone.is_some() =>
        {
            Timestamp(*left_unit.max(right_unit), zone.clone())
        }
        (Duration(left_unit), Duration(right_unit)) => Duration(*left_unit.max(right_unit)),
        (List(left), List(right)) => List(merge_fields(left, right)?),
        (List(left) | LargeList(left), List(right) | LargeList(right)) => {
            LargeList(merge_fields(left, right)?)
        }
        (Struct(left), Struct(right)) => Struct(merge_struct_fields(left, right)?),
        _ => return None,
    })
}

fn merge_fields(left: &Field, right: &Field) -> Option<FieldRef> {
    let data_type = merge_types(left.data_type(), right.data_type())?;
    Some(Arc::new(Field::new(left.name(), data_type, true)))
}

fn merge_struct_fields(left: &Fields, right: &Fields) -> Option<Fields> {
    let only_right = right.iter().filter(|field| left.find(field.name()).is_none());
    let merge_field = |field: &FieldRef| {
        merge_fields(field, right.find(field.name()).map_or(field, |(_, other)| other))
    };
    left.iter().chain(only_right).map(merge_field).collect()
}
