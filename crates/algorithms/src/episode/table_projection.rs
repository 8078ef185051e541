//! The projection for long windows, which counts in a [`LastEventTable`].

use std::sync::Arc;

use super::extension::{EpisodeExtension, compute_mean_count};
use super::last_event_table::{LastEventTable, MAX_TABLE_SIZE, TableMatches};
use super::matches::{Matches, ScanScope};
use super::traversal::{EpisodeNode, EpisodeWorker, Projection};
use super::window_projection::build_node;
use crate::search::SearchResult;
use crate::sequence::prefix::{Code, SequenceExtension};

// The cost model. Its unit is the time to test one candidate for one head.
/// The cost of one unit of the work that a window scan records.
const SCAN_COST: usize = 12;
/// The cost of finding the matches of a child, for each of its heads. Tests ignore it, so that
/// small inputs use this projection too.
const HEAD_COST: usize = if cfg!(test) { 0 } else { 100 };
/// The cost of computing one element of the table.
const BUILD_COST: usize = 24;

/// The matches of a prefix. Descendants share its table until they have far fewer heads.
pub struct TableProjection {
    table: Arc<LastEventTable>,
    matches: TableMatches,
    /// The codes of the frequent sequence extensions of the prefix.
    candidates: Vec<Code>,
    /// The work of scanning the window of one head.
    scan_work_per_head: usize,
}

/// The frequent extensions of a prefix, and the work of the scan that has counted them.
#[derive(Clone, Copy)]
pub struct ScanResult<'a> {
    pub extensions: &'a [EpisodeExtension],
    /// The extensions that will be projected.
    pub children: &'a [EpisodeExtension],
    pub work: usize,
}

impl TableProjection {
    /// Returns whether a table for `matches` would be faster than scanning the windows of each
    /// child. Gaps must be unbounded.
    pub fn is_cheaper(matches: &Matches, scan: ScanResult) -> bool {
        let head_count = matches.heads.len() as usize;
        let element_count = head_count * scan.extensions.len();
        let child_head_count = compute_mean_count(scan.children) * head_count as f64
            / matches.heads.total_weight() as f64;
        let table_cost = element_count + element_count * BUILD_COST / scan.children.len();
        let saved_cost_per_head = (scan.work / head_count * SCAN_COST).saturating_sub(HEAD_COST);
        element_count * size_of::<u32>() <= MAX_TABLE_SIZE
            && (table_cost as f64) < child_head_count * saved_cost_per_head as f64
    }

    pub fn try_new(
        matches: Matches,
        scan: ScanResult,
        worker: &mut EpisodeWorker,
    ) -> SearchResult<Self> {
        let shared = worker.emitter.shared;
        let mut table = LastEventTable::try_new(&matches.heads, shared.search.query_context)?;
        let candidates = collect_candidates(scan.extensions);
        for &code in &candidates {
            table.add_column(shared.stream, code, &mut worker.emitter.pattern_emitter)?;
        }
        Ok(Self {
            scan_work_per_head: scan.work / table.row_count(),
            table: Arc::new(table),
            matches: TableMatches::new(matches),
            candidates,
        })
    }
}

fn collect_candidates(extensions: &[EpisodeExtension]) -> Vec<Code> {
    let extensions = extensions.iter().map(|frequent| frequent.extension);
    extensions
        .filter(|extension| !extension.is_itemset_extension())
        .map(|extension| extension.code())
        .collect()
}

impl Projection for TableProjection {
    fn project_child(
        &self,
        child: EpisodeExtension,
        worker: &mut EpisodeWorker,
    ) -> SearchResult<Option<EpisodeNode>> {
        let stream = worker.emitter.shared.stream;
        let row_count = self.table.row_count();
        let child_size = self.matches.estimate_child_size(stream, child.extension.code());
        worker.reserve_memory(child_size + row_count * size_of::<u32>())?;
        let emitter = &mut worker.emitter.pattern_emitter;
        let matches = self.matches.append_extension(stream, child.extension, emitter)?;
        let scan_work = matches.matches.heads.len() as usize * self.scan_work_per_head;
        if scan_work * SCAN_COST < self.candidates.len() * row_count {
            return build_node(matches.matches, worker);
        }

        let mut extensions =
            worker.emitter.count_extensions(&matches.matches, ScanScope::LastEvent)?;
        let window_starts = matches.compute_window_starts(stream, &self.table);
        let emitter = &mut worker.emitter.pattern_emitter;
        for &code in &self.candidates {
            let count = self.table.count_extension(code, &window_starts, emitter)?;
            if count >= emitter.min_count {
                extensions.push(EpisodeExtension::new(SequenceExtension::new(code, false), count));
            }
        }
        let children = worker.emitter.emit_extensions(&extensions)?;
        if children.is_empty() {
            return Ok(None);
        }
        let candidates = collect_candidates(&extensions);
        let projection = Self { table: Arc::clone(&self.table), matches, candidates, ..*self };
        Ok(Some(EpisodeNode { children, projection: Box::new(projection) }))
    }

    fn memory_size(&self) -> usize {
        self.matches.memory_size() + self.candidates.capacity() * size_of::<Code>()
    }
}
