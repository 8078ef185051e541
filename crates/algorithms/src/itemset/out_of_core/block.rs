//! The binary format of a basket file: a sequence of blocks, each with a batch of baskets.
//!
//! A block is its size in bytes, followed by three columns: the length of each basket, the items,
//! and the weights. The weights are empty if all are 1. A column is its number of values, their
//! width in bytes, and the values at the smallest width that can represent all of them. All numbers
//! are little-endian.

use std::io::{self, BufRead};

use crate::Item;
use crate::itemset::Baskets;
use crate::primitives::FlatLists;

/// The owned baskets of one block.
#[derive(Debug, Default)]
pub(super) struct BasketBlock {
    pub lists: FlatLists,
    /// Empty if every weight is 1.
    pub weights: Vec<u64>,
}

impl BasketBlock {
    pub fn as_baskets(&self) -> Baskets<'_> {
        Baskets::new(&self.lists, (!self.weights.is_empty()).then_some(&self.weights), 0)
    }

    /// Appends a basket and its weight, even if that is 1.
    #[inline]
    pub fn push(&mut self, items: &[Item], weight: u64) {
        self.lists.values.extend_from_slice(items);
        self.lists.finish_list();
        self.weights.push(weight);
    }

    pub fn clear(&mut self) {
        self.lists.clear();
        self.weights.clear();
    }

    /// Replaces the baskets by those of `bytes`, a result of [`read_block`]. Returns `None` if
    /// `bytes` is truncated.
    pub fn decode(&mut self, mut bytes: &[u8]) -> Option<()> {
        self.clear();
        let mut end = 0;
        decode_column(&mut bytes, &mut self.lists.offsets, |length| {
            end += length as u32;
            end
        })?;
        decode_column(&mut bytes, &mut self.lists.values, |item| item as Item)?;
        decode_column(&mut bytes, &mut self.weights, |weight| weight)
    }
}

/// A block in its stored form.
pub struct EncodedBlock {
    pub bytes: Vec<u8>,
    pub basket_count: usize,
}

impl EncodedBlock {
    pub fn new(baskets: Baskets) -> Self {
        const HEADER_SIZE: usize = size_of::<u64>();
        let weights = baskets.weights().filter(|weights| weights.iter().any(|&weight| weight != 1));
        let mut bytes = vec![0; HEADER_SIZE];
        encode_column(baskets.iter().map(|(items, _)| items.len() as u64), &mut bytes);
        encode_column(baskets.values().iter().map(|&item| u64::from(item)), &mut bytes);
        encode_column(weights.unwrap_or_default().iter().copied(), &mut bytes);
        let size = (bytes.len() - HEADER_SIZE) as u64;
        bytes[..HEADER_SIZE].copy_from_slice(&size.to_le_bytes());
        Self { bytes, basket_count: baskets.len() }
    }
}

/// Reads the columns of the next block into `bytes`. Returns `false` at the end of the file.
pub(super) fn read_block(file: &mut dyn BufRead, bytes: &mut Vec<u8>) -> io::Result<bool> {
    if file.fill_buf()?.is_empty() {
        return Ok(false);
    }
    let mut size = [0; size_of::<u64>()];
    file.read_exact(&mut size)?;
    bytes.resize(u64::from_le_bytes(size) as usize, 0);
    file.read_exact(bytes).map(|()| true)
}

fn encode_column(values: impl ExactSizeIterator<Item = u64> + Clone, bytes: &mut Vec<u8>) {
    fn append_values<const WIDTH: usize>(
        values: impl ExactSizeIterator<Item = u64>,
        bytes: &mut Vec<u8>,
    ) {
        bytes.push(WIDTH as u8);
        let start = bytes.len();
        bytes.resize(start + WIDTH * values.len(), 0);
        for (chunk, value) in bytes[start..].as_chunks_mut::<WIDTH>().0.iter_mut().zip(values) {
            chunk.copy_from_slice(&value.to_le_bytes()[..WIDTH]);
        }
    }

    bytes.extend((values.len() as u32).to_le_bytes());
    match values.clone().fold(0, |bits, value| bits | value) {
        ..=0xff => append_values::<1>(values, bytes),
        0x100..=0xffff => append_values::<2>(values, bytes),
        0x1_0000..=0xffff_ffff => append_values::<4>(values, bytes),
        _ => append_values::<8>(values, bytes),
    }
}

/// Removes one column from the start of `bytes`, and appends its converted values to `output`.
fn decode_column<T>(
    bytes: &mut &[u8],
    output: &mut Vec<T>,
    convert: impl FnMut(u64) -> T,
) -> Option<()> {
    fn iter_values<const WIDTH: usize>(bytes: &[u8]) -> impl Iterator<Item = u64> {
        bytes.as_chunks::<WIDTH>().0.iter().map(|chunk| {
            let mut value = [0; size_of::<u64>()];
            value[..WIDTH].copy_from_slice(chunk);
            u64::from_le_bytes(value)
        })
    }

    let value_count = u32::from_le_bytes(bytes.split_off(..size_of::<u32>())?.try_into().ok()?);
    let width = usize::from(*bytes.split_off_first()?);
    let values = bytes.split_off(..width * value_count as usize)?;
    match width {
        1 => output.extend(iter_values::<1>(values).map(convert)),
        2 => output.extend(iter_values::<2>(values).map(convert)),
        4 => output.extend(iter_values::<4>(values).map(convert)),
        _ => output.extend(iter_values::<8>(values).map(convert)),
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn block_round_trips_at_every_width() {
        for value in [1, 0xff, 0x100, 0xffff, 0x1_0000, 0xffff_ffff, 0x1_0000_0000, u64::MAX] {
            let mut expected = BasketBlock::default();
            expected.push(&[], 1);
            expected.push(&vec![value as Item; value.min(0x1_0000) as usize], value);
            let file = &mut &EncodedBlock::new(expected.as_baskets()).bytes[..];
            let mut bytes = Vec::new();
            assert!(read_block(file, &mut bytes).unwrap());
            assert!(!read_block(file, &mut bytes).unwrap());

            let mut actual = BasketBlock::default();
            assert_eq!(actual.decode(&bytes[..bytes.len() - 1]), None);
            assert_eq!(actual.decode(&bytes), Some(()));
            assert!(actual.as_baskets().iter().eq(expected.as_baskets().iter()), "value {value}");
        }
    }
}
