//! Computes the matches and windows of a node. The kernels are generic over the number of bytes per
//! window, so that copying a window is a single load and store.

use std::hint::select_unpredictable;

use super::super::node::{FrequentExtension, SequenceNode};
use super::{BLOCK_LEN, ByteProjection, MAX_DISTANCE, PADDING_CODE};

/// The bit of each code, or 0 for `PADDING_CODE`.
static CODE_MASKS: [u64; 256] = {
    let mut masks = [0; 256];
    let mut code = 0;
    while code < 64 {
        masks[code] = 1 << code;
        code += 1;
    }
    masks
};

/// Returns `window` with all bytes after the first `len` replaced by padding.
#[inline(always)]
fn truncate_window<const STRIDE: usize>(mut window: [u8; STRIDE], len: usize) -> [u8; STRIDE] {
    static PADDING_MASKS: [[u8; MAX_DISTANCE]; 2] =
        [[0; MAX_DISTANCE], [PADDING_CODE; MAX_DISTANCE]];
    let padding_mask = &PADDING_MASKS.as_flattened()[MAX_DISTANCE - len.min(STRIDE)..][..STRIDE];
    let load_word = |bytes: &[u8]| {
        let mut word = [0; 8];
        word[..bytes.len()].copy_from_slice(bytes);
        u64::from_le_bytes(word)
    };
    let word_len = STRIDE.min(8);
    for (codes, padding) in
        window.chunks_exact_mut(word_len).zip(padding_mask.chunks_exact(word_len))
    {
        let word = load_word(codes) | load_word(padding);
        codes.copy_from_slice(&word.to_le_bytes()[..word_len]);
    }
    window
}

/// The kernels for one number of bytes per window.
pub(super) struct WindowKernels {
    pub load_matches: fn(&ByteProjection, &SequenceNode, &mut SequenceNode),
    pub remove_overlaps: fn(&mut SequenceNode),
}

impl WindowKernels {
    /// `stride` must be a power of two, and at most `MAX_DISTANCE`.
    pub fn select(stride: usize) -> Self {
        match stride {
            1 => Self::new::<1>(),
            2 => Self::new::<2>(),
            4 => Self::new::<4>(),
            8 => Self::new::<8>(),
            16 => Self::new::<16>(),
            _ => Self::new::<MAX_DISTANCE>(),
        }
    }

    fn new<const STRIDE: usize>() -> Self {
        Self { load_matches: load_matches::<STRIDE>, remove_overlaps: remove_overlaps::<STRIDE> }
    }
}

/// Converts `node.positions` from indices into the blocks of `parent` to the positions of the
/// matches, and computes their rows, windows and masks.
fn load_matches<const STRIDE: usize>(
    projection: &ByteProjection,
    parent: &SequenceNode,
    node: &mut SequenceNode,
) {
    let match_count = node.row_count;
    let positions = &mut node.positions[..match_count];
    let rows = &mut node.database_rows[..match_count];
    let min_distance = projection.distances.start;
    if parent.row_count == 0 {
        let mut current_row = 0;
        for (row, &position) in rows.iter_mut().zip(&*positions) {
            projection.advance_row(&mut current_row, position as usize);
            *row = current_row;
        }
    } else {
        let parent_positions = &parent.positions[..parent.row_count];
        let parent_rows = &parent.database_rows[..parent.row_count];
        for (row, position) in rows.iter_mut().zip(&mut *positions) {
            let index = *position as usize / STRIDE;
            *position = parent_positions[index] + min_distance as u32 + *position % STRIDE as u32;
            *row = parent_rows[index];
        }
    }

    let (windows, padding) = node.windows.split_at_mut(match_count * STRIDE);
    padding[..BLOCK_LEN].fill(PADDING_CODE);
    let windows = windows.as_chunks_mut::<STRIDE>().0;
    let codes = &projection.codes[min_distance..];
    let window_len = projection.distances.len();
    for (window, &position) in windows.iter_mut().zip(&*positions) {
        let mut untruncated = [0; STRIDE];
        untruncated.copy_from_slice(&codes[position as usize..position as usize + STRIDE]);
        *window = truncate_window(untruncated, window_len);
    }

    // A row counts once per item, so a mask has only the bits that are new in its row.
    let mut previous_row = u32::MAX;
    let mut row_mask = 0;
    for ((mask, window), &row) in node.masks.iter_mut().zip(&*windows).zip(&*rows) {
        let window_mask = window.iter().fold(0, |mask, &code| mask | CODE_MASKS[usize::from(code)]);
        row_mask = select_unpredictable(row == previous_row, row_mask, 0);
        *mask = window_mask & !row_mask;
        row_mask |= window_mask;
        previous_row = row;
    }
}

/// Ends each window of `node` where the next one starts, so that no position occurs twice.
fn remove_overlaps<const STRIDE: usize>(node: &mut SequenceNode) {
    let windows = node.windows.as_chunks_mut::<STRIDE>().0;
    for (window, pair) in windows.iter_mut().zip(node.positions[..node.row_count].windows(2)) {
        *window = truncate_window(*window, (pair[1] - pair[0]) as usize);
    }
}

impl ByteProjection<'_> {
    /// Returns the code that follows `child` in every match, if windows have one item and `child`
    /// extends every match of `parent`. Most nodes in a repeated substring are of this kind.
    #[inline(always)]
    pub(super) fn find_common_successor(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
    ) -> Option<u8> {
        if self.stride > 1 || parent.row_count == 0 || parent.children.len() > 1 {
            return None;
        }
        let get_successor =
            |position: u32| self.codes[position as usize + 2 * self.distances.start];
        let positions = &parent.positions[..parent.row_count];
        let successor = get_successor(positions[0]);
        let is_common = positions.iter().zip(&parent.windows).all(|(&position, &code)| {
            code == child.slot as u8 && get_successor(position) == successor
        });
        (is_common && successor != PADDING_CODE).then_some(successor)
    }

    /// Fills the matches of `node` from the result of [`Self::find_common_successor`].
    #[inline(always)]
    pub(super) fn shift_matches(
        &self,
        parent: &SequenceNode,
        successor: u8,
        node: &mut SequenceNode,
    ) {
        for index in 0..node.row_count {
            node.positions[index] = parent.positions[index] + self.distances.start as u32;
            node.database_rows[index] = parent.database_rows[index];
            node.windows[index] = successor;
        }
        node.windows[node.row_count..][..BLOCK_LEN].fill(PADDING_CODE);
    }
}
