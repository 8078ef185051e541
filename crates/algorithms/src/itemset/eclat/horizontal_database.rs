//! The layout for sparse data: an item list for each basket, and an occurrence list for each
//! candidate (the *occurrence deliver* technique of LCM).

use fearless_simd::Simd;

use super::long_baskets::{LongBaskets, TrimBuffers};
use super::node::{Branch, EclatNode};
use super::projected_baskets::ProjectedBaskets;
use super::word_tidsets::WordTidsets;
use super::word_weights::WordWeights;
use crate::itemset::Baskets;
use crate::primitives::simd::vectorized;
use crate::primitives::{FlatLists, copy_padded};
use crate::search::{QueryContext, SearchResult};

/// The number of items in one fixed-size copy.
const STRIDE: usize = 16;

/// A node's baskets as item lists, with an index from each candidate to its baskets.
#[derive(Debug)]
pub struct HorizontalDatabase {
    parts: Vec<HorizontalPart>,
    /// The long baskets, which have been removed from `parts`.
    long_baskets: Option<Box<LongBaskets>>,
}

/// One part of the projected baskets, with its occurrence lists.
#[derive(Debug)]
struct HorizontalPart {
    baskets: ProjectedBaskets,
    /// For each candidate, the rows that contain it.
    occurrence_lists: FlatLists,
}

impl HorizontalDatabase {
    /// Takes the baskets out of `parts`, and indexes them by the candidates of `node`.
    pub fn new(
        parts: &mut [ProjectedBaskets],
        long_baskets: Option<LongBaskets>,
        node: &EclatNode,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        if let Some(long_baskets) = &long_baskets {
            long_baskets.remove_from(parts, query_context)?;
        }
        let take_part = |baskets| HorizontalPart {
            baskets: std::mem::take(baskets),
            occurrence_lists: FlatLists::default(),
        };
        let mut parts: Vec<_> = parts.iter_mut().map(take_part).collect();
        query_context.for_each_parallel(&mut parts, |_, part| {
            part.build_occurrence_lists(node);
            Ok(())
        })?;
        Ok(Self { parts, long_baskets: long_baskets.map(Box::new) })
    }

    /// The long baskets, if `branch` has any.
    #[inline(always)]
    fn get_long_baskets(&self, branch: Branch) -> Option<&LongBaskets> {
        self.long_baskets.as_deref().filter(|baskets| baskets.contains(branch.position))
    }

    /// Copies the baskets of `branch` contiguously into `output`.
    #[inline(never)]
    pub fn gather_branch_baskets<'a, S: Simd>(
        &self,
        simd: S,
        branch: Branch,
        output: &'a mut ProjectedBaskets,
        trim_buffers: &mut TrimBuffers,
        query_context: &QueryContext,
    ) -> SearchResult<Baskets<'a>> {
        output.lists.offsets.truncate(1);
        output.weights.clear();
        for part in &self.parts {
            query_context.check_cancelled()?;
            part.append_rows(simd, part.get_occurrences(branch), output);
        }
        if let Some(long_baskets) = self.get_long_baskets(branch) {
            long_baskets.append_to(branch, output, trim_buffers);
        }
        Ok(output.as_baskets(branch.node.extensions.len()))
    }

    /// Converts the baskets of `branch` to `word_tidsets` if that is cheaper than counting them as
    /// lists. Otherwise leaves `word_tidsets` empty and returns false.
    #[inline(never)]
    pub fn try_build_word_tidsets(&self, branch: Branch, word_tidsets: &mut WordTidsets) -> bool {
        let basket_count: usize =
            self.parts.iter().map(|part| part.get_occurrences(branch).len()).sum();
        let extension_count = branch.node.extensions.len();
        word_tidsets.tidsets.clear();
        if basket_count > 64
            || extension_count > 96 * basket_count
            || self.get_long_baskets(branch).is_some()
        {
            return false;
        }

        let baskets = self.parts.iter().flat_map(|part| {
            part.get_occurrences(branch).iter().map(move |&row| (&part.baskets, row as usize))
        });
        let word_weights = match self.parts.iter().all(|part| part.baskets.weights.is_empty()) {
            true => Some(WordWeights::default()),
            false => WordWeights::try_from_weights(
                baskets.clone().map(|(projected, row)| projected.weights[row]),
            ),
        };
        let Some(word_weights) = word_weights else { return false };

        // Prefetch: reading the first item of each basket lets the cache misses overlap.
        std::hint::black_box(
            baskets
                .clone()
                .fold(0, |checksum, (projected, row)| checksum | projected.lists[row][0]),
        );
        word_tidsets.reset(extension_count, word_weights);
        baskets.enumerate().for_each(|(bit, (projected, row))| {
            word_tidsets.add_basket(bit, &projected.lists[row])
        });
        true
    }
}

impl HorizontalPart {
    /// Fills `occurrence_lists` with a counting sort.
    fn build_occurrence_lists(&mut self, node: &EclatNode) {
        let lists = &mut self.baskets.lists;
        let first_candidate = node.first_candidate as u32;
        let mut cursors = vec![0u32; node.extensions.len()];
        lists.values.iter().for_each(|&position| cursors[position as usize] += 1);
        let mut offsets = Vec::with_capacity(node.candidates().len() + 1);
        // The cursors of the excluded items stay at an unused value, which is faster than a branch.
        cursors[..node.first_candidate].fill(0);
        let mut start = 1;
        for cursor in &mut cursors[node.first_candidate..] {
            offsets.push(start);
            start += std::mem::replace(cursor, start);
        }
        offsets.push(start);

        let mut values = vec![0; start as usize];
        for (items, row) in lists.iter().zip(0..) {
            for &position in items {
                let cursor = &mut cursors[position as usize];
                values[*cursor as usize] = row;
                *cursor += u32::from(position >= first_candidate);
            }
        }

        // Padding for the fixed-size copies of `append_rows`.
        lists.values.extend([0; STRIDE]);
        self.occurrence_lists = FlatLists { values, offsets };
    }

    /// The rows of this part that contain the item of `branch`.
    #[inline(always)]
    fn get_occurrences(&self, branch: Branch) -> &[u32] {
        &self.occurrence_lists[branch.position - branch.node.first_candidate]
    }

    /// Appends the rows at `occurrences` to `output`. The rows are far apart in memory, so the
    /// loops are branchless to let their cache misses overlap.
    #[inline(always)]
    fn append_rows<S: Simd>(&self, simd: S, occurrences: &[u32], output: &mut ProjectedBaskets) {
        let source = &self.baskets.lists;
        let FlatLists { values, offsets } = &mut output.lists;
        let first_row = offsets.len() - 1;
        let mut end = offsets[offsets.len() - 1];
        offsets.extend(occurrences.iter().map(|&row| {
            end += source.get_range(row as usize).len() as u32;
            end
        }));

        if values.len() < end as usize + STRIDE {
            values.resize(end as usize + STRIDE, 0);
        }
        vectorized!(simd, {
            // Slices stay in registers, and the lengths come from the sequential `offsets`, so that
            // only the copied values wait for a cache miss.
            let source_values = &source.values[..];
            let source_offsets = &source.offsets[..];
            let values = &mut values[..];
            for (&row, &[start, end]) in
                occurrences.iter().zip(offsets[first_row..].array_windows())
            {
                let items = &source_values[source_offsets[row as usize] as usize..];
                copy_padded::<_, STRIDE>(
                    items,
                    &mut values[start as usize..],
                    (end - start) as usize,
                );
            }
        });
        if !self.baskets.weights.is_empty() {
            output
                .weights
                .extend(occurrences.iter().map(|&row| self.baskets.weights[row as usize]));
        }
    }
}
