//! Maps from partition-local indices and codes to final ones.

/// For each partition, the final index of each of its local indices. Item codes are indices into a
/// vocabulary, so they are mapped in the same way.
pub type IndexMaps = Vec<Vec<u32>>;

/// Replaces each of `indices` by its entry in `index_map`.
pub fn remap_indices(indices: &mut [u32], index_map: &[u32]) {
    indices.iter_mut().for_each(|index| *index = index_map[*index as usize]);
}
