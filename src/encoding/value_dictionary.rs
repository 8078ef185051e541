//! Decodes codes to Arrow values.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringArray, UInt32Array};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::compute::take;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion_mining_algorithms::primitives::{FlatLists, copy_padded};

use super::build_list_array;
use super::value_sizes::ValueSizes;

/// Long strings are copied in blocks of this many bytes.
const COPY_BLOCK_SIZE: usize = 64;

/// If all strings are shorter than this, each is stored in a slot of this size, with its length in
/// the last byte.
const SHORT_SLOT_SIZE: usize = 16;

/// The value of each code, stored for fast copying into output arrays.
#[derive(Clone, Debug)]
pub struct ValueDictionary {
    pub array: ArrayRef,
    pub sizes: ValueSizes,
    /// The bytes of string values, either in slots of [`SHORT_SLOT_SIZE`] or followed by
    /// [`COPY_BLOCK_SIZE`] bytes of padding. Empty if values are copied with `take`.
    padded_text: Vec<u8>,
    max_text_length: usize,
}

impl ValueDictionary {
    pub fn new(array: ArrayRef) -> Self {
        let text = array.as_string_opt::<i32>().filter(|text| text.null_count() == 0);
        // Padding doubles the memory, and speeds up only the copying of short values.
        let text = text.filter(|text| text.value_data().len() <= 2 * COPY_BLOCK_SIZE * text.len());
        let max_text_length = text.and_then(|text| text.offsets().lengths().max()).unwrap_or(0);

        let build_slot = |value: &str| {
            let mut slot = [value.len() as u8; SHORT_SLOT_SIZE];
            slot[..value.len()].copy_from_slice(value.as_bytes());
            slot
        };
        let padded_text = text.map(|text| match max_text_length < SHORT_SLOT_SIZE {
            true => text.iter().flatten().flat_map(build_slot).collect(),
            false => [text.value_data(), &[0; COPY_BLOCK_SIZE]].concat(),
        });
        Self {
            padded_text: padded_text.unwrap_or_default(),
            max_text_length,
            sizes: ValueSizes::new(&array),
            array,
        }
    }

    pub fn memory_size(&self) -> usize {
        self.array.get_array_memory_size() + self.padded_text.len() + self.sizes.memory_size()
    }

    /// Builds an array with the value of each of `codes`.
    pub fn decode_codes(&self, codes: &[u32]) -> Result<ArrayRef> {
        if self.padded_text.is_empty() {
            return Ok(take(&self.array, &UInt32Array::from(codes.to_vec()), None)?);
        }
        let StringBuffers { offsets, bytes } = match self.max_text_length < SHORT_SLOT_SIZE {
            true if codes.len() > i32::MAX as usize / SHORT_SLOT_SIZE => {
                return Err(create_text_overflow_error());
            }
            true => self.copy_short_strings(codes),
            false => self.copy_long_strings(codes)?,
        };
        // SAFETY: the offsets ascend from zero to `bytes.len()`, and each adjacent pair delimits a
        // complete value of a valid string array.
        Ok(Arc::new(unsafe {
            StringArray::new_unchecked(
                OffsetBuffer::new_unchecked(offsets.into()),
                bytes.into(),
                None,
            )
        }))
    }

    /// Copies a whole slot for each of `codes`. The next value overwrites the padding.
    fn copy_short_strings(&self, codes: &[u32]) -> StringBuffers {
        let slots = self.padded_text.as_chunks::<SHORT_SLOT_SIZE>().0;
        let mut end = 0;
        let mut bytes = vec![0; codes.len() * self.max_text_length + SHORT_SLOT_SIZE];
        let mut offsets = vec![0; codes.len() + 1];
        for (&code, offset) in codes.iter().zip(&mut offsets[1..]) {
            let slot = &slots[code as usize];
            bytes[end..end + SHORT_SLOT_SIZE].copy_from_slice(slot);
            end += usize::from(slot[SHORT_SLOT_SIZE - 1]);
            *offset = end as i32;
        }
        bytes.truncate(end);
        StringBuffers { offsets, bytes }
    }

    /// Copies the value of each of `codes` in blocks of [`COPY_BLOCK_SIZE`] bytes.
    fn copy_long_strings(&self, codes: &[u32]) -> Result<StringBuffers> {
        let starts = self.array.as_string::<i32>().value_offsets();
        let mut total_length = 0;
        let ends = codes.iter().map(|&code| {
            total_length += (starts[code as usize + 1] - starts[code as usize]) as usize;
            total_length as i32
        });
        let offsets: Vec<i32> = std::iter::once(0).chain(ends).collect();
        if total_length > i32::MAX as usize {
            return Err(create_text_overflow_error());
        }

        let mut bytes = vec![0; total_length + COPY_BLOCK_SIZE];
        for (&code, (&start, &end)) in codes.iter().zip(offsets.iter().zip(&offsets[1..])) {
            let source = &self.padded_text[starts[code as usize] as usize..];
            let destination = &mut bytes[start as usize..];
            copy_padded::<_, COPY_BLOCK_SIZE>(source, destination, (end - start) as usize);
        }
        bytes.truncate(total_length);
        Ok(StringBuffers { offsets, bytes })
    }

    /// Builds a list array with the values of the codes in `lists`.
    pub fn decode_lists(&self, lists: &FlatLists) -> Result<ArrayRef> {
        build_list_array(lists.offsets.clone(), self.decode_codes(&lists.values)?)
    }
}

/// The buffers of a string array without NULLs.
struct StringBuffers {
    offsets: Vec<i32>,
    bytes: Vec<u8>,
}

fn create_text_overflow_error() -> DataFusionError {
    exec_datafusion_err!(
        "text column exceeds {} bytes per batch; reduce datafusion.execution.batch_size",
        i32::MAX
    )
}
