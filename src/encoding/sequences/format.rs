//! The input formats of sequences.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;

use super::text::SequenceTextColumn;
use super::time_scale::TimeScale;
use crate::encoding::role_check::InferredRoles;
use crate::encoding::transactions::InputColumn;
use crate::encoding::{get_element_type, normalize_type};

/// How the input columns represent sequences.
#[derive(Clone, Debug)]
pub enum SequenceFormat {
    /// One text value per row.
    Text(SequenceTextColumn),
    /// A list per row, with an item per event.
    Items(InputColumn),
    /// A list of lists per row.
    Events(InputColumn),
    /// A row per item. Rows of one sequence with equal times form an event. Without an id column,
    /// each group is one sequence.
    EventLog {
        time: InputColumn,
        time_scale: TimeScale,
        item: InputColumn,
        /// Set if the roles of the columns were inferred, and must be verified against the data.
        inferred_roles: Option<Arc<InferredRoles>>,
    },
}

impl SequenceFormat {
    /// Returns `None` unless `column` is a list of scalars or a list of such lists.
    pub fn from_list(column: InputColumn) -> Option<Self> {
        let format = match get_element_type(get_element_type(column.data_type())?) {
            None => Self::Items(column),
            Some(_) => Self::Events(column),
        };
        (!format.item_type().is_nested()).then_some(format)
    }

    /// The column that contains the items.
    pub fn item_column(&self) -> &InputColumn {
        match self {
            Self::Text(text) => &text.column,
            Self::Items(column) | Self::Events(column) | Self::EventLog { item: column, .. } => {
                column
            }
        }
    }

    pub fn time_scale(&self) -> TimeScale {
        if let Self::EventLog { time_scale, .. } = self {
            *time_scale
        } else {
            TimeScale::POSITIONS
        }
    }

    /// Returns the type that times have in results. Without a time column, they are positions.
    pub fn time_type(&self) -> DataType {
        match self {
            Self::EventLog { time, .. } => normalize_type(time.data_type()),
            _ => DataType::Int64,
        }
    }

    /// Builds an array of [`Self::time_type`] from results of `SequenceTable::get_encoded_time`.
    pub fn decode_times(&self, times: Vec<i64>) -> Result<ArrayRef> {
        self.time_scale().decode_times(times, &self.time_type())
    }

    /// Returns the type that items have in results.
    pub fn item_type(&self) -> DataType {
        normalize_type(self.key_type())
    }

    /// The type in which items are interned.
    pub(super) fn key_type(&self) -> &DataType {
        let get_element = |list| get_element_type(list).unwrap_or(&DataType::Null);
        match self {
            Self::Text(_) => &DataType::Utf8,
            Self::Items(column) => get_element(column.data_type()),
            Self::Events(column) => get_element(get_element(column.data_type())),
            Self::EventLog { item, .. } => item.data_type(),
        }
    }
}
