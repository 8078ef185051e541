//! The input formats of baskets.

use datafusion::arrow::datatypes::DataType;

use super::flags::FlagColumns;
use super::item_reader::ItemColumn;
use crate::encoding::normalize_type;
use crate::encoding::transactions::InputColumn;

/// How the input columns represent the items of a basket.
#[derive(Clone, Debug)]
pub enum BasketFormat {
    /// Items keep their type.
    Items(ItemColumn),
    /// Items are the texts `column=value`, for each of `columns` and each value of `items`. If
    /// `null_is_item`, a NULL in `columns` is the item `column=NULL`.
    Records { items: Option<ItemColumn>, columns: Vec<InputColumn>, null_is_item: bool },
    /// Items are the names of the columns that are true.
    Flags(FlagColumns),
}

impl BasketFormat {
    /// Returns the type that items have in results.
    pub fn item_type(&self) -> DataType {
        match self {
            Self::Items(column) => normalize_type(column.item_type()),
            Self::Records { .. } | Self::Flags(_) => DataType::Utf8,
        }
    }

    pub fn item_column(&self) -> Option<&ItemColumn> {
        match self {
            Self::Items(column) => Some(column),
            Self::Records { items, .. } => items.as_ref(),
            Self::Flags(_) => None,
        }
    }

    /// Returns the columns that items are read from. The item column, if any, is first.
    pub fn input_columns(&self) -> impl Iterator<Item = &InputColumn> {
        let other_columns = match self {
            Self::Items(_) => &[][..],
            Self::Records { columns, .. } | Self::Flags(FlagColumns { columns, .. }) => columns,
        };
        self.item_column().map(ItemColumn::input_column).into_iter().chain(other_columns)
    }
}
