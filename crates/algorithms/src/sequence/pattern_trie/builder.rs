//! Builds the trie with PrefixSpan.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use super::super::buffer::try_reserve;
use super::super::constraint::SequenceConstraint;
use super::super::emitter::SequenceEmitter;
use super::super::insertion::Insertion;
use super::super::node::{FrequentExtension, SequenceNode};
use super::super::parallel::{TraversalWorker, for_each_child};
use super::super::prefix_span::{PrefixSpanWorker, ProjectedDatabase};
use super::super::sequence_search::SequenceSearch;
use super::storage::{PatternTrie, Subtree, TrieNode, TrieWriter};
use super::{MAX_DEPTH, create_limit_error};
use crate::search::{SearchContext, SearchResult, WorkerPool, ensure_stack};

/// BackScan costs as much as several projections, and on most inputs it fails on most nodes. Only a
/// node with at least this many children is always checked.
const MIN_BACK_SCAN_CHILD_COUNT: usize = 12;

/// The work units between a failed BackScan and the next one. The interval doubles with each
/// consecutive failure.
const MIN_BACK_SCAN_INTERVAL: u64 = 16;
const MAX_BACK_SCAN_INTERVAL: u64 = if cfg!(test) { 256 } else { 1 << 14 };

/// Returns the trie of the patterns whose count is at least `min_count`, ignoring the constraint.
pub fn build_trie(shared: &SequenceSearch, min_count: u64) -> SearchResult<PatternTrie> {
    let database = shared.database;
    let query_context = shared.search.query_context;
    // An error in this context does not stop the search that replaces the trie.
    let search = &SearchContext::new(query_context, shared.search.total_weight, min_count);
    let constraint =
        SequenceConstraint::new(search, &database.items, database.has_multi_item_events());
    let shared = &SequenceSearch { search, constraint, labels: None, ..*shared };

    let trie = Mutex::new(PatternTrie::new(query_context));
    let mut root = Subtree::EMPTY;
    let worker_pool = WorkerPool::new(search, || TrieBuilder {
        worker: PrefixSpanWorker::new(shared),
        writer: TrieWriter::new(&trie),
        next_back_scan_work: 0,
        back_scan_interval: 0,
    });
    worker_pool.run_root_task(
        |builder| builder.build_root(&worker_pool).map(|subtree| root = subtree),
        |mut builder| {
            builder.writer.flush();
            builder.worker.emitter.finish()
        },
    )?;
    drop(worker_pool);
    let mut trie = trie.into_inner().unwrap_or_else(PoisonError::into_inner);
    trie.finish(root)?;
    Ok(trie)
}

/// The state of one thread.
struct TrieBuilder<'a> {
    worker: PrefixSpanWorker<'a>,
    writer: TrieWriter<'a>,
    /// The value of the work counter at which the next BackScan is due.
    next_back_scan_work: u64,
    back_scan_interval: u64,
}

impl<'a> TraversalWorker<'a> for TrieBuilder<'a> {
    #[inline(always)]
    fn emitter_mut(&mut self) -> &mut SequenceEmitter<'a> {
        &mut self.worker.emitter
    }
}

impl TrieBuilder<'_> {
    /// Stores the subtree of the empty prefix.
    fn build_root(&mut self, worker_pool: &WorkerPool<Self>) -> SearchResult<Subtree> {
        let database = self.worker.emitter.shared.database;
        let mut node = self.worker.allocate_node();
        database.expand_node(None, &mut node, &mut self.worker)?;
        if node.children.is_empty() {
            return Ok(Subtree::EMPTY);
        }
        self.build_subtree(database, &mut node, worker_pool)
    }

    /// Stores the subtree of the prefix, whose `node` has children and was filled by `projection`.
    fn build_subtree<P: ProjectedDatabase>(
        &mut self,
        projection: &P,
        node: &mut SequenceNode,
        worker_pool: &WorkerPool<Self>,
    ) -> SearchResult<Subtree> {
        if !P::IS_BITMAP_PROJECTION
            && let Some(bitmap_projection) = self.worker.take_bitmap_projection(node)
        {
            let subtree = self.build_subtree(&*bitmap_projection, node, worker_pool);
            self.worker.bitmap_projection = Some(bitmap_projection);
            return subtree;
        }
        if self.worker.emitter.prefix.len() >= MAX_DEPTH {
            return Err(create_limit_error());
        }

        let child_count = node.children.len();
        if let Some(additional @ 1..) = child_count.checked_sub(node.child_subtrees.len()) {
            try_reserve(&mut node.child_subtrees, additional, &mut node.reservation)?;
            node.child_subtrees.resize_with(child_count, Default::default);
        }
        let node = &*node;
        for_each_child(
            self,
            worker_pool,
            child_count,
            #[inline(always)]
            |builder, index| {
                let subtree =
                    builder.build_child(projection, node, node.children[index], worker_pool)?;
                node.child_subtrees[index].store(subtree.0, Relaxed);
                Ok(())
            },
        )?;

        let children = node.children.iter().zip(&node.child_subtrees);
        self.writer.write_children(children.map(|(child, subtree)| TrieNode {
            extension: child.extension,
            count: child.count as u32,
            subtree: Subtree(subtree.load(Relaxed)),
        }))
    }

    /// Extends the prefix by `child`, and stores its subtree or an alias.
    #[inline(always)]
    fn build_child<P: ProjectedDatabase>(
        &mut self,
        projection: &P,
        parent: &SequenceNode,
        child: FrequentExtension,
        worker_pool: &WorkerPool<Self>,
    ) -> SearchResult<Subtree> {
        let worker = &mut self.worker;
        worker.emitter.push_extension(child.extension, child.count);
        worker.emitter.pattern_emitter.record_node(32)?;
        // A bitmap projection is about as fast as the test, which a leaf then does not need.
        if !P::IS_BITMAP_PROJECTION
            && let Some(insertion) = projection.find_common_insertion(parent, child, worker)
        {
            return self.writer.write_alias(&worker.emitter.prefix.extensions, insertion);
        }

        let mut node = worker.allocate_node();
        projection.project_child(parent, child, &mut node, worker)?;
        let subtree = if node.children.is_empty() {
            Subtree::EMPTY
        } else if let Some(insertion) = self.find_insertion(projection, parent, child, &node)? {
            self.writer.write_alias(&self.worker.emitter.prefix.extensions, insertion)?
        } else {
            ensure_stack(self.worker.emitter.prefix.len(), || {
                self.build_subtree(projection, &mut node, worker_pool)
            })?
        };
        self.worker.release_node(node);
        Ok(subtree)
    }

    /// Searches for an insertion that preserves the projected database of `child`, whose `node`
    /// has children. A missed insertion costs only time and memory.
    #[inline(always)]
    fn find_insertion<P: ProjectedDatabase>(
        &mut self,
        projection: &P,
        parent: &SequenceNode,
        child: FrequentExtension,
        node: &SequenceNode,
    ) -> SearchResult<Option<Insertion>> {
        let worker = &mut self.worker;
        // With a single child the subtree is a chain, which is cheaper to search than to check.
        if node.children.len() == 1 {
            return Ok(None);
        }
        if P::IS_BITMAP_PROJECTION
            && let Some(insertion) = projection.find_common_insertion(parent, child, worker)
        {
            return Ok(Some(insertion));
        }

        if node.children.len() < MIN_BACK_SCAN_CHILD_COUNT
            && worker.emitter.pattern_emitter.work < self.next_back_scan_work
        {
            return Ok(None);
        }
        worker.load_supporting_rows(projection, parent, child)?;
        if worker.emitter.prefix.len() + worker.measure_common_suffix(&node.children)? > MAX_DEPTH {
            return Err(create_limit_error());
        }
        let insertion = worker.find_back_scan_insertion()?;
        // BackScan succeeds on every node of a redundant subtree. After a success it stays due, so
        // the search leaves that subtree without descending again.
        self.back_scan_interval = match insertion {
            Some(_) => 0,
            None => {
                (2 * self.back_scan_interval).clamp(MIN_BACK_SCAN_INTERVAL, MAX_BACK_SCAN_INTERVAL)
            }
        };
        self.next_back_scan_work = worker.emitter.pattern_emitter.work + self.back_scan_interval;
        Ok(insertion)
    }
}
