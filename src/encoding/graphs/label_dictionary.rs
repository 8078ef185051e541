//! The distinct labels of vertices or of edges. Unlike an item, a label may be NULL, which sorts
//! last.

use datafusion::arrow::array::{ArrayRef, new_null_array};
use datafusion::arrow::compute::concat;
use datafusion::common::Result;
use datafusion_mining_algorithms::Item;
use datafusion_mining_algorithms::search::QueryContext;

use crate::encoding::NO_CODE;
use crate::encoding::index_maps::IndexMaps;
use crate::encoding::value_dictionary::ValueDictionary;
use crate::encoding::vocabulary::Vocabulary;

/// Maps label codes to their values.
pub struct LabelDictionary {
    vocabulary: Vocabulary,
    /// The values of `vocabulary` followed by NULL. `None` if no label is NULL.
    values_with_null: Option<ValueDictionary>,
}

impl LabelDictionary {
    /// As [`Vocabulary::merge_partitions`], except that NULL gets the highest code instead of
    /// `NO_CODE`.
    pub fn merge_partitions(
        partitions: &[ArrayRef],
        query_context: &QueryContext,
    ) -> Result<(Self, IndexMaps)> {
        let (vocabulary, mut codes) = Vocabulary::merge_partitions(partitions, query_context)?;
        let mut values_with_null = None;
        if codes.iter().any(|codes| codes.contains(&NO_CODE)) {
            let null_code = vocabulary.len() as Item;
            codes.iter_mut().flatten().for_each(|code| *code = null_code.min(*code));

            let labels = &vocabulary.values.array;
            let null_label = new_null_array(labels.data_type(), 1);
            values_with_null = Some(ValueDictionary::new(concat(&[labels, &null_label])?));
        }
        Ok((Self { vocabulary, values_with_null }, codes))
    }

    /// Returns the label of each code.
    pub fn dictionary(&self) -> &ValueDictionary {
        self.values_with_null.as_ref().unwrap_or(&self.vocabulary.values)
    }

    /// Builds an array with the label of each of `codes`.
    pub fn decode_codes(&self, mut codes: Vec<Item>) -> Result<ArrayRef> {
        match self.vocabulary.integer_values().filter(|_| self.values_with_null.is_none()) {
            Some(integers) => {
                codes.iter_mut().for_each(|code| *code = integers[*code as usize]);
                self.vocabulary.decode_items(codes, true)
            }
            None => self.dictionary().decode_codes(&codes),
        }
    }

    pub fn memory_size(&self) -> usize {
        self.vocabulary.memory_size()
            + self.values_with_null.as_ref().map_or(0, ValueDictionary::memory_size)
    }
}
