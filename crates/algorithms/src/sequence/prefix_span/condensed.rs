//! The steps of the traversal that apply only to closed and maximal patterns.

use super::super::SequenceKind;
use super::super::buffer::try_reserve;
use super::super::database::Occurrence;
use super::super::emitter::SequenceEmitter;
use super::super::insertion::Insertion;
use super::super::node::{FrequentExtension, SequenceNode};
use super::super::suffixes::{MIN_ROW_LENGTH, SuffixRelation, compare_suffixes};
use super::{PrefixSpanWorker, PrefixSpanWorkerPool, VisitDecision};
use crate::search::{SearchResult, ensure_stack};

impl<'a> PrefixSpanWorker<'a> {
    /// Restricts `decision` by the closure or maximality check of the prefix, whose frequent
    /// extensions are `children`.
    pub(super) fn check_closure(
        &mut self,
        children: &[FrequentExtension],
        decision: VisitDecision,
    ) -> SearchResult<VisitDecision> {
        let shared = self.emitter.shared;
        let count = self.emitter.prefix.support_count();
        // A superpattern with at least this count disqualifies the pattern.
        let min_superpattern_count =
            if shared.kind == SequenceKind::Closed { count } else { shared.search.min_count };
        // If the top-k threshold now exceeds `count`, `children` may lack such superpatterns.
        let mut should_emit = decision.should_emit
            && count >= self.emitter.pattern_emitter.min_count
            && children.iter().all(|child| child.count < min_superpattern_count);
        if should_emit && !shared.is_collecting_candidates() {
            should_emit = !self
                .closure_checker
                .has_backward_extension(&mut self.emitter, min_superpattern_count)?;
        }

        // With a single child the subtree is a chain, which is cheaper to search than to check.
        if !shared.uses_closure_check() || children.len() == 1 {
            return Ok(VisitDecision { should_emit, ..decision });
        }
        let should_extend =
            decision.should_extend && (should_emit || self.find_back_scan_insertion()?.is_none());
        Ok(VisitDecision { should_emit, should_extend })
    }

    /// Runs BackScan on the supporting rows of the prefix.
    pub fn find_back_scan_insertion(&mut self) -> SearchResult<Option<Insertion>> {
        self.closure_checker.find_back_scan_insertion(&mut self.emitter)
    }

    /// Returns a number of items by which the prefix can be extended without losing a supporting
    /// row, or 0 unless its suffixes have a [`SuffixRelation`].
    pub fn measure_common_suffix(&mut self, children: &[FrequentExtension]) -> SearchResult<usize> {
        if !self.may_have_related_suffixes(children) {
            return Ok(0);
        }
        Ok(match compare_suffixes(&mut self.emitter, &mut self.suffixes)? {
            Some(SuffixRelation::Nested) => self.suffixes[0].positions.len(),
            Some(SuffixRelation::CommonPrefix { length }) => length,
            None => 0,
        })
    }

    /// Tests the preconditions of [`Self::try_search_by_suffixes`] without reading any suffix. Rows
    /// are sorted by length, so `supporting_rows[0]` is the shortest.
    #[inline(always)]
    pub(super) fn may_have_related_suffixes(&self, children: &[FrequentExtension]) -> bool {
        let SequenceEmitter { shared, prefix, supporting_rows, .. } = &self.emitter;
        shared.uses_closure_check()
            && shared.database.get_row_length(supporting_rows[0]) >= MIN_ROW_LENGTH
            && prefix.len() >= shared.partition_depth
            && children.iter().any(|child| child.count == prefix.support_count())
    }

    /// Searches all extensions of the prefix if its suffixes have a [`SuffixRelation`], and returns
    /// `false` otherwise. The caller must truncate the prefix afterwards.
    #[cold]
    pub(super) fn try_search_by_suffixes(
        &mut self,
        worker_pool: &PrefixSpanWorkerPool<'a>,
    ) -> SearchResult<bool> {
        match compare_suffixes(&mut self.emitter, &mut self.suffixes)? {
            Some(SuffixRelation::Nested) => self.emit_nested_suffixes()?,
            Some(SuffixRelation::CommonPrefix { length }) => {
                let node = self.skip_common_prefix(length)?;
                ensure_stack(0, || {
                    self.visit_children(self.emitter.shared.database, node, worker_pool)
                })?;
            }
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Checks and emits the extension of the prefix by each distinct suffix.
    fn emit_nested_suffixes(&mut self) -> SearchResult {
        let shared = self.emitter.shared;
        let depth = self.emitter.prefix.len();
        let suffixes = std::mem::take(&mut self.suffixes);
        let mut remaining = suffixes.as_slice();
        let mut count = self.emitter.prefix.support_count();
        for equal_suffixes in suffixes.chunk_by(|a, b| a.positions.len() == b.positions.len()) {
            if count < self.emitter.pattern_emitter.min_count {
                break;
            }
            let weight: u64 =
                equal_suffixes.iter().map(|suffix| shared.database.get_weight(suffix.row)).sum();
            // Each suffix is contained in the next, so only the last frequent suffix can be
            // maximal.
            if shared.kind == SequenceKind::Closed || count - weight < shared.search.min_count {
                self.emitter.prefix.truncate(depth);
                for extension in equal_suffixes[0].iter_extensions(shared.database) {
                    self.emitter.push_extension(extension, count);
                }
                self.emitter.supporting_rows.clear();
                self.emitter.supporting_rows.extend(remaining.iter().map(|suffix| suffix.row));
                self.emitter
                    .pattern_emitter
                    .record_node(remaining.len() + self.emitter.prefix.len())?;

                let decision = VisitDecision {
                    should_emit: self.emitter.satisfies_constraint(),
                    should_extend: false,
                };
                if self.check_closure(&[], decision)?.should_emit {
                    self.emitter.emit_prefix()?;
                }
            }
            count -= weight;
            remaining = &remaining[equal_suffixes.len()..];
        }
        self.suffixes = suffixes;
        Ok(())
    }

    /// Extends the prefix by the first `length - 1` items of the suffixes. Returns a
    /// pseudo-projection node whose only child is the next item.
    fn skip_common_prefix(&mut self, length: usize) -> SearchResult<Box<SequenceNode>> {
        let database = self.emitter.shared.database;
        let count = self.emitter.prefix.support_count();
        let mut node = self.allocate_node();
        self.suffixes.sort_unstable_by_key(|suffix| suffix.row);
        let mut extensions = self.suffixes[0].iter_extensions(database);
        for extension in extensions.by_ref().take(length - 1) {
            self.emitter.push_extension(extension, count);
        }

        let child =
            extensions.next().map(|extension| FrequentExtension { extension, count, slot: 0 });
        node.children.extend(child);
        node.common_itemset_extension = None;
        node.occurrences.clear();
        try_reserve(&mut node.occurrences.values, self.suffixes.len(), &mut node.reservation)?;
        // Later matches of the last event add no closed pattern. Without a span constraint, `start`
        // is read only to find an item before the match, and the start of the row has none.
        node.occurrences.push(self.suffixes.iter().map(|suffix| Occurrence {
            row: suffix.row,
            position: (suffix.positions.start + length - 1) as u32,
            start: database.get_row_range(suffix.row).start as u32,
        }));
        Ok(node)
    }
}
