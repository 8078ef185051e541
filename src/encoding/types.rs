//! Normalization and comparison of Arrow data types.

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::logical_expr::binary::comparison_coercion;

/// Returns the type that values of `data_type` have in results. Dictionaries and views are
/// unpacked, because otherwise every output batch would reference the whole vocabulary.
pub fn normalize_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => normalize_type(values),
        DataType::RunEndEncoded(_, values) => normalize_type(values.data_type()),
        DataType::Utf8View | DataType::LargeUtf8 | DataType::Null => DataType::Utf8,
        DataType::BinaryView | DataType::LargeBinary => DataType::Binary,
        other => other.clone(),
    }
}

/// Whether keys of the types `left` and `right` can be matched without rounding either.
pub fn are_key_types_compatible(left: &DataType, right: &DataType) -> bool {
    let left = normalize_type(left);
    let right = normalize_type(right);
    left == right || (left.is_integer() && right.is_integer())
}

/// Returns the type in which values of two normalized types are compared, if there is one. Text is
/// not compared with numbers, because `'007'` and `'7'` would both equal 7.
pub fn find_comparison_type(left: &DataType, right: &DataType) -> Option<DataType> {
    comparison_coercion(left, right)
        .filter(|_| (*left == DataType::Utf8) == (*right == DataType::Utf8))
}

/// Returns the type in which the values of all `fields` are compared, or an error message. Returns
/// `Utf8` if there is no typed field.
pub fn find_common_type<'f>(
    fields: impl IntoIterator<Item = &'f FieldRef>,
) -> Result<DataType, String> {
    let mut common: Option<(&str, DataType)> = None;
    for field in fields.into_iter().filter(|field| !field.data_type().is_null()) {
        let name = field.name();
        let field_type = normalize_type(field.data_type());
        if field_type.is_nested() {
            return Err(format!("{name} must have a scalar type, not {field_type}"));
        }
        let (first_name, common_type) = common.get_or_insert((name, field_type.clone()));
        *common_type = find_comparison_type(common_type, &field_type).ok_or_else(|| {
            format!(
                "{first_name} is {common_type} but {name} is {field_type}; cast both to a type \
                 that represents all their values, such as TEXT"
            )
        })?;
    }
    Ok(common.map_or(DataType::Utf8, |(_, data_type)| data_type))
}

/// Returns the element type if `data_type` is any list type.
pub fn get_element_type(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::ListView(element)
        | DataType::LargeListView(element)
        | DataType::FixedSizeList(element, _) => Some(element.data_type()),
        _ => None,
    }
}

/// Returns the list type with nullable elements of `element_type`.
pub fn build_list_type(element_type: DataType) -> DataType {
    DataType::new_list(element_type, true)
}
