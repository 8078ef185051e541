//! The projection that scans windows in the stream itself. It supports every input.

use super::extension::EpisodeExtension;
use super::mask_projection::try_build_mask_projection;
use super::matches::{Heads, MatchEnd, Matches, ScanScope};
use super::table_projection::{ScanResult, TableProjection};
use super::traversal::{EpisodeNode, EpisodeWorker, Projection};
use crate::primitives::FlatLists;
use crate::search::SearchResult;

/// The projection of the empty prefix: the occurrence index of the stream.
pub struct RootProjection;

/// The heads of a prefix, and the ends of each of its children.
struct WindowProjection {
    heads: Heads,
    child_ends: FlatLists<MatchEnd>,
}

impl Projection for RootProjection {
    fn project_child(
        &self,
        child: EpisodeExtension,
        worker: &mut EpisodeWorker,
    ) -> SearchResult<Option<EpisodeNode>> {
        let stream = worker.emitter.shared.stream;
        let head_count = child.end_count as usize;
        worker.reserve_memory(Matches::estimate_size(stream, head_count, head_count))?;
        let code = child.extension.code();
        let span_ends =
            worker.emitter.shared.restricted_span_ends.as_ref().unwrap_or(&stream.span_ends);
        build_node(Matches::from_code(stream, span_ends, code, head_count), worker)
    }

    fn memory_size(&self) -> usize {
        0
    }
}

impl Projection for WindowProjection {
    fn project_child(
        &self,
        child: EpisodeExtension,
        worker: &mut EpisodeWorker,
    ) -> SearchResult<Option<EpisodeNode>> {
        let stream = worker.emitter.shared.stream;
        let ends = &self.child_ends[child.index as usize];
        let head_count = child.count.min(self.heads.len().into()) as usize;
        worker.reserve_memory(Matches::estimate_size(stream, head_count, ends.len()))?;
        build_node(
            Matches::from_ends(stream, &self.heads, child.extension.code(), ends, head_count),
            worker,
        )
    }

    fn memory_size(&self) -> usize {
        self.heads.memory_size() + self.child_ends.memory_size()
    }
}

/// Counts and emits the extensions of the worker's prefix, which has these `matches`. Returns the
/// node of the prefix if any extension must be extended further.
pub fn build_node(
    matches: Matches,
    worker: &mut EpisodeWorker,
) -> SearchResult<Option<EpisodeNode>> {
    let shared = worker.emitter.shared;
    let initial_work = worker.emitter.pattern_emitter.work;
    let extensions = worker.emitter.count_extensions(&matches, ScanScope::Window)?;
    let work = (worker.emitter.pattern_emitter.work - initial_work) as usize;
    let mut children = worker.emitter.emit_extensions(&extensions)?;
    if children.is_empty() {
        return Ok(None);
    }
    if let Some(projection) = try_build_mask_projection(&matches, &extensions, &children, worker)? {
        return Ok(Some(EpisodeNode { children, projection }));
    }
    let scan = ScanResult { extensions: &extensions, children: &children, work };
    if shared.stream.gap_constraints.allows_unbounded_gaps()
        && TableProjection::is_cheaper(&matches, scan)
    {
        let projection = Box::new(TableProjection::try_new(matches, scan, worker)?);
        return Ok(Some(EpisodeNode { children, projection }));
    }

    worker.reserve_memory(matches.memory_size() + Matches::estimate_ends_size(&children))?;
    let (counter, emitter) = worker.emitter.get_counter_and_emitter()?;
    let child_ends = matches.collect_ends(shared.stream, &children, counter, emitter)?;
    children.iter_mut().zip(0..).for_each(|(child, index)| child.index = index);
    let projection = Box::new(WindowProjection { heads: matches.heads, child_ends });
    Ok(Some(EpisodeNode { children, projection }))
}
