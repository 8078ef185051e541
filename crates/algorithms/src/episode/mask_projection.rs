//! The projection for short windows, which represents them as bit masks, as SPAM does (Ayres et
//! al.).
//!
//! Each frequent item has a column with one mask for each head, in which bit `i` is set if the
//! `i`-th event of the head's window contains the item. A prefix has a mask of the events at which
//! its matches end. An item extends the match of a head if its last occurrence follows the earliest
//! end. Both offsets fit in a byte, so one SIMD comparison tests up to 64 heads.
//!
//! Without `max_gap`, removing an inner item from an episode keeps all its heads. The candidates of
//! a child are therefore the frequent extensions of its parent.

use std::sync::Arc;

use fearless_simd::{Simd, dispatch};

use super::extension::{EpisodeExtension, compute_mean_count};
use super::last_event_table::MAX_TABLE_SIZE;
use super::mask_matrix::{Mask, MaskMatrix, count_intersections, count_less, pad_length};
use super::matches::Matches;
use super::traversal::{EpisodeNode, EpisodeWorker, Projection};
use crate::primitives::simd::vectorized;
use crate::search::{QueryContext, SearchResult};
use crate::sequence::prefix::SequenceExtension;

// The cost model. Its unit is the time to test one candidate for one head.
/// The fixed cost of counting one candidate.
const CANDIDATE_COST: usize = 200;
/// The cost of computing the ends of a child, for each byte of its masks.
const CHILD_COST: usize = 6;
/// The cost of scanning a window without masks, for each head and for each event.
const WINDOW_HEAD_COST: usize = 1600;
const WINDOW_EVENT_COST: usize = 200;
/// The cost of copying one mask to a smaller matrix.
const COPY_COST: usize = 32;

/// The matches of a prefix as masks. Descendants share its matrix until they have far fewer heads.
struct MaskProjection<T> {
    matrix: Arc<MaskMatrix<T>>,
    /// For each head, the events at which its matches end.
    ends: Vec<T>,
    /// All frequent extensions of the prefix.
    candidates: Vec<Candidate>,
}

#[derive(Clone, Copy)]
struct Candidate {
    extension: SequenceExtension,
    column: u32,
}

/// Returns a projection of `matches` on masks, or `None` if masks cannot represent them or would be
/// slower. `extensions` are all frequent extensions, and `children` those that will be projected.
pub fn try_build_mask_projection(
    matches: &Matches,
    extensions: &[EpisodeExtension],
    children: &[EpisodeExtension],
    worker: &mut EpisodeWorker,
) -> SearchResult<Option<Box<dyn Projection>>> {
    let stream = worker.emitter.shared.stream;
    if !stream.has_only_span() || stream.event_weights().is_some() {
        return Ok(None);
    }
    let head_count = matches.heads.len() as usize;
    worker.reserve_memory(
        matches.memory_size() + head_count * (size_of::<u32>() + size_of::<u64>()),
    )?;

    // The window of a head starts at its earliest end.
    let mut window_starts = Vec::with_capacity(head_count);
    for end in &matches.ends {
        window_starts.resize(end.end_head as usize, end.event);
    }
    let lengths =
        window_starts.iter().zip(&matches.heads.span_ends).map(|(start, end)| end - start);
    let max_length = lengths.clone().max().unwrap_or(0);
    let (mask_size, build_projection): (usize, BuildProjection) = match max_length {
        0..=16 => (size_of::<u16>(), MaskProjection::<u16>::build),
        17..=32 => (size_of::<u32>(), MaskProjection::<u32>::build),
        33..=64 => (size_of::<u64>(), MaskProjection::<u64>::build),
        _ => return Ok(None),
    };

    let mean_length = lengths.map(|length| length as usize).sum::<usize>() / head_count;
    let mean_count = compute_mean_count(children) as usize;
    let window_cost = mean_count * (WINDOW_HEAD_COST + mean_length * WINDOW_EVENT_COST);
    let column_length = pad_length(head_count);
    let matrix_size = extensions.len() * column_length * (mask_size + 1);
    let mask_cost = extensions.len() * (column_length + CANDIDATE_COST)
        + column_length * mask_size * CHILD_COST;
    if mask_cost > window_cost || matrix_size > MAX_TABLE_SIZE {
        return Ok(None);
    }
    build_projection(matches, &window_starts, extensions, worker).map(Some)
}

/// [`MaskProjection::build`] for one type of mask.
type BuildProjection = fn(
    &Matches,
    &[u32],
    &[EpisodeExtension],
    &mut EpisodeWorker,
) -> SearchResult<Box<dyn Projection>>;

impl<T: Mask> MaskProjection<T> {
    fn build(
        matches: &Matches,
        window_starts: &[u32],
        extensions: &[EpisodeExtension],
        worker: &mut EpisodeWorker,
    ) -> SearchResult<Box<dyn Projection>> {
        let stream = worker.emitter.shared.stream;
        let query_context = worker.emitter.shared.search.query_context;
        let mut matrix =
            MaskMatrix::<T>::try_new(1 + extensions.len(), window_starts.len(), query_context)?;
        let column_length = matrix.column_length;
        let (counter, emitter) = worker.emitter.get_counter_and_emitter()?;

        // The slot of a frequent code holds its column. All other codes write to the unused column
        // 0, which avoids an unpredictable branch.
        let slots = counter.get_slots_mut(false);
        for (frequent, column) in extensions.iter().zip(1..) {
            slots[frequent.extension.code() as usize].occurrence_count = column;
        }
        let windows = window_starts.iter().zip(&matches.heads.span_ends);
        for (head, (&start, &end)) in windows.enumerate() {
            stream.prefetch_windows(head, window_starts, |&start| start);
            let masks = &mut matrix.masks[head..];
            stream.for_each_code(start, stream.get_positions(start..end), |event, code| {
                let mask =
                    &mut masks[slots[code as usize].occurrence_count as usize * column_length];
                *mask = *mask | T::from(true) << (event - start);
            });
            emitter.record_work(8 + (end - start) as usize)?;
        }
        let to_candidate = |&EpisodeExtension { extension, .. }: &EpisodeExtension| Candidate {
            extension,
            column: slots[extension.code() as usize].occurrence_count,
        };
        let candidates = extensions.iter().map(to_candidate).collect();
        for frequent in extensions {
            slots[frequent.extension.code() as usize].occurrence_count = 0;
        }

        let mut ends = vec![T::default(); column_length];
        for end in &matches.ends {
            for head in end.first_head as usize..end.end_head as usize {
                ends[head] = ends[head] | T::from(true) << (end.event - window_starts[head]);
            }
        }
        Ok(Box::new(Self { matrix: matrix.finish(query_context), ends, candidates }))
    }

    /// Returns the projection of `child`, and the extensions of `child` that reach `min_count`.
    #[inline(always)]
    fn count_child<S: Simd>(
        &self,
        simd: S,
        child: EpisodeExtension,
        min_count: u64,
        has_multi_item_events: bool,
    ) -> (Self, Vec<EpisodeExtension>) {
        vectorized!(simd, {
            let Candidate { extension: child, column } = self.candidates[child.index as usize];
            let pairs = self.ends.iter().zip(self.matrix.get_column(column));
            let ends: Vec<T> = if child.is_itemset_extension() {
                pairs.map(|(&ends, &events)| ends & events).collect()
            } else {
                pairs.map(|(&ends, &events)| ends.select_later_events() & events).collect()
            };
            let mut end_offsets = vec![0; ends.len()];
            for (offset, ends) in end_offsets.iter_mut().zip(&ends) {
                *offset = ends.count_bits_after_first();
            }

            let mut candidates = Vec::new();
            let mut extensions = Vec::new();
            let mut add_if_frequent = |extension, column, count| {
                if count >= min_count {
                    let index = candidates.len() as u32;
                    candidates.push(Candidate { extension, column });
                    extensions.push(EpisodeExtension {
                        index,
                        ..EpisodeExtension::new(extension, count)
                    });
                }
            };
            for &Candidate { extension, column } in &self.candidates {
                if !extension.is_itemset_extension() {
                    let last_offsets = self.matrix.get_last_offsets(column);
                    add_if_frequent(
                        extension,
                        column,
                        count_less(simd, last_offsets, &end_offsets),
                    );
                }
                if has_multi_item_events
                    && extension.is_itemset_extension() == child.is_itemset_extension()
                    && extension.code() > child.code()
                {
                    let count = count_intersections(&ends, self.matrix.get_column(column));
                    add_if_frequent(SequenceExtension::new(extension.code(), true), column, count);
                }
            }
            (Self { matrix: Arc::clone(&self.matrix), ends, candidates }, extensions)
        })
    }

    /// Copies the columns of the candidates, for only the `head_count` heads that have a match.
    fn compact_matrix(&mut self, head_count: usize, query_context: &QueryContext) -> SearchResult {
        let mut heads = vec![0; head_count + 1];
        let mut next_index = 0;
        for (head, &ends) in self.ends.iter().enumerate() {
            heads[next_index] = head as u32;
            next_index += usize::from(ends != T::default());
        }
        let copy_masks = |source: &[T], destination: &mut [T]| {
            for (mask, &head) in destination.iter_mut().zip(&heads[..head_count]) {
                *mask = source[head as usize];
            }
        };

        let mut matrix = MaskMatrix::try_new(self.candidates.len(), head_count, query_context)?;
        let columns = matrix.masks.chunks_exact_mut(matrix.column_length);
        for ((candidate, masks), column) in self.candidates.iter_mut().zip(columns).zip(0..) {
            copy_masks(self.matrix.get_column(candidate.column), masks);
            candidate.column = column;
        }
        let mut ends = vec![T::default(); matrix.column_length];
        copy_masks(&self.ends, &mut ends);
        self.ends = ends;
        self.matrix = matrix.finish(query_context);
        Ok(())
    }
}

impl<T: Mask> Projection for MaskProjection<T> {
    fn project_child(
        &self,
        child: EpisodeExtension,
        worker: &mut EpisodeWorker,
    ) -> SearchResult<Option<EpisodeNode>> {
        let shared = worker.emitter.shared;
        let query_context = shared.search.query_context;
        let column_size = size_of_val(&self.ends[..]);
        let head_count = child.count as usize;
        worker.reserve_memory(2 * column_size + head_count * size_of::<u32>())?;
        let emitter = &mut worker.emitter.pattern_emitter;
        emitter.record_work(self.candidates.len() * (self.ends.len() + CANDIDATE_COST) / 64)?;
        let has_multi_item_events = shared.stream.has_multi_item_events;
        let (mut projection, extensions) = dispatch!(query_context.simd_level, simd => {
            self.count_child(simd, child, emitter.min_count, has_multi_item_events)
        });
        let children = worker.emitter.emit_extensions(&extensions)?;
        if children.is_empty() {
            return Ok(None);
        }

        // Each child scans the column of each candidate at least once.
        let saved_length = self.ends.len() - pad_length(head_count);
        let saved_cost =
            children.len() * (extensions.len() + size_of::<T>() * CHILD_COST) * saved_length;
        if saved_cost > COPY_COST * (extensions.len() * head_count + self.ends.len()) {
            projection.compact_matrix(head_count, query_context)?;
        }
        Ok(Some(EpisodeNode { children, projection: Box::new(projection) }))
    }

    fn memory_size(&self) -> usize {
        size_of_val(&self.ends[..]) + self.candidates.capacity() * size_of::<Candidate>()
    }
}
