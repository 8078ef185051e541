//! Emits the closed or maximal patterns of a trie.
//!
//! The traversal maintains the *superpatterns* of the current pattern `P`: the trie nodes that
//! result from inserting one item before the last item of `P`. The superpatterns of the child `P c`
//! are the children `c` of the superpatterns of `P`, and the children `c` of the children of `P`.
//! One scan of those nodes therefore serves all children of `P`, and needs no lookup in the trie.

use std::hint::select_unpredictable;

use super::super::SequenceKind;
use super::super::buffer::try_ensure_len;
use super::super::emitter::SequenceEmitter;
use super::super::parallel::{TraversalWorker, for_each_child};
use super::super::prefix::SequenceExtension;
use super::super::sequence_search::SequenceSearch;
use super::storage::{PatternTrie, Subtree, TrieNode};
use crate::search::{SearchResult, WorkerPool, ensure_stack};

/// Emits the patterns of `trie` that are closed or maximal, and satisfy the constraint.
pub fn emit_condensed_patterns<'a>(
    trie: &'a PatternTrie,
    shared: &'a SequenceSearch<'a>,
) -> SearchResult {
    let worker_pool = WorkerPool::new(shared.search, || TrieFilter {
        trie,
        emitter: SequenceEmitter::new(shared),
        child_indices: Vec::new(),
        free_tables: Vec::new(),
    });
    worker_pool.run_root_task(
        |filter| {
            filter.visit_children(trie.get_children(trie.root), std::iter::empty(), &worker_pool)
        },
        |filter| filter.emitter.finish(),
    )
}

/// The superpatterns of all children of one node.
#[derive(Default)]
struct SuperpatternTable {
    /// One list for each child.
    lists: Vec<SuperpatternList>,
    /// The elements of all lists. Index 0 terminates a list.
    links: Vec<SuperpatternLink>,
    link_count: usize,
}

/// The superpatterns of one pattern.
#[derive(Clone, Copy, Default)]
struct SuperpatternList {
    /// The greatest count of a superpattern, or 0 if there is none.
    max_count: u32,
    /// The first element of the linked list of the superpatterns that have children.
    head: u32,
}

#[derive(Clone, Copy, Default)]
struct SuperpatternLink {
    subtree: Subtree,
    next: u32,
}

impl SuperpatternTable {
    /// Iterates over the subtrees of the superpatterns in `list`.
    #[inline(always)]
    fn iter_subtrees(&self, list: SuperpatternList) -> SubtreeIter<'_> {
        SubtreeIter { links: &self.links, index: list.head }
    }
}

struct SubtreeIter<'a> {
    links: &'a [SuperpatternLink],
    index: u32,
}

impl Iterator for SubtreeIter<'_> {
    type Item = Subtree;

    #[inline(always)]
    fn next(&mut self) -> Option<Subtree> {
        let link = (self.index != 0).then(|| self.links[self.index as usize])?;
        self.index = link.next;
        Some(link.subtree)
    }
}

/// The state of one thread.
struct TrieFilter<'a> {
    trie: &'a PatternTrie,
    emitter: SequenceEmitter<'a>,
    /// For each extension of the current node, the index of its child. See [`to_index`].
    child_indices: Vec<u32>,
    /// Tables whose buffers can be reused.
    free_tables: Vec<SuperpatternTable>,
}

impl<'a> TraversalWorker<'a> for TrieFilter<'a> {
    #[inline(always)]
    fn emitter_mut(&mut self) -> &mut SequenceEmitter<'a> {
        &mut self.emitter
    }
}

/// Returns twice the code of `extension`, plus 1 for an itemset extension.
#[inline(always)]
fn to_index(extension: SequenceExtension) -> usize {
    extension.0.rotate_left(1) as usize
}

impl TrieFilter<'_> {
    /// Visits the `children` of the prefix, given the subtrees of its superpatterns.
    fn visit_children(
        &mut self,
        children: &[TrieNode],
        superpattern_subtrees: impl Iterator<Item = Subtree>,
        worker_pool: &WorkerPool<Self>,
    ) -> SearchResult {
        let mut table = self.free_tables.pop().unwrap_or_default();
        self.fill_table(children, superpattern_subtrees, &mut table)?;
        for_each_child(
            self,
            worker_pool,
            children.len(),
            #[inline(always)]
            |filter, index| {
                filter.visit_child(children[index], table.lists[index], &table, worker_pool)
            },
        )?;
        self.free_tables.push(table);
        Ok(())
    }

    /// Extends the prefix by `node`, emits it unless it is disqualified, and visits its subtree.
    #[inline(always)]
    fn visit_child(
        &mut self,
        node: TrieNode,
        superpatterns: SuperpatternList,
        table: &SuperpatternTable,
        worker_pool: &WorkerPool<Self>,
    ) -> SearchResult {
        if node.subtree.is_alias() {
            return Ok(());
        }
        // A longer pattern with at least this count disqualifies the pattern.
        let min_count =
            if self.emitter.shared.kind == SequenceKind::Closed { node.count } else { 1 };
        let children = self.trie.get_children(node.subtree);
        self.emitter.push_extension(node.extension, node.count.into());
        if superpatterns.max_count < min_count
            && children.iter().all(|child| child.count < min_count)
            && self.emitter.satisfies_constraint()
        {
            self.emitter.emit_prefix()?;
        }
        if children.is_empty() {
            return Ok(());
        }
        ensure_stack(self.emitter.prefix.len(), || {
            self.visit_children(children, table.iter_subtrees(superpatterns), worker_pool)
        })
    }

    /// Fills `table` with the superpatterns of each of `children`.
    #[inline(always)]
    fn fill_table(
        &mut self,
        children: &[TrieNode],
        superpattern_subtrees: impl Iterator<Item = Subtree>,
        table: &mut SuperpatternTable,
    ) -> SearchResult {
        let extension_count = 2 * self.emitter.shared.database.items.len();
        try_ensure_len(&mut self.child_indices, extension_count, &mut self.emitter.reservation)?;
        try_ensure_len(&mut table.lists, children.len(), &mut self.emitter.reservation)?;
        for ((child, list), index) in children.iter().zip(&mut table.lists).zip(0..) {
            self.child_indices[to_index(child.extension)] = index;
            *list = SuperpatternList::default();
        }
        table.link_count = 1;

        for subtree in superpattern_subtrees {
            self.add_superpatterns(subtree, true, table)?;
        }
        for child in children {
            // Without the first item of an event, its second item is a sequence extension.
            if child.subtree != Subtree::EMPTY {
                let keeps_event = child.extension.is_itemset_extension();
                self.add_superpatterns(child.subtree, keeps_event, table)?;
            }
        }
        self.emitter.record_work(16 * children.len())
    }

    /// Adds each top-level node of `subtree` to the list of the child that has the same extension,
    /// or the sequence extension by the same item if `keeps_event` is false. That child exists,
    /// because a subpattern of a frequent pattern is frequent.
    #[inline(always)]
    fn add_superpatterns(
        &mut self,
        subtree: Subtree,
        keeps_event: bool,
        table: &mut SuperpatternTable,
    ) -> SearchResult {
        let nodes = self.trie.get_children(subtree);
        let mut link_count = table.link_count;
        try_ensure_len(&mut table.links, link_count + nodes.len(), &mut self.emitter.reservation)?;
        let index_mask = !usize::from(!keeps_event);
        let child_indices = self.child_indices.as_slice();
        let lists = table.lists.as_mut_slice();
        let links = table.links.as_mut_slice();
        for node in nodes {
            let list = &mut lists[child_indices[to_index(node.extension) & index_mask] as usize];
            let has_children = node.subtree != Subtree::EMPTY;
            links[link_count] = SuperpatternLink { subtree: node.subtree, next: list.head };
            list.max_count = list.max_count.max(node.count);
            list.head = select_unpredictable(has_children, link_count as u32, list.head);
            link_count += usize::from(has_children);
        }
        table.link_count = link_count;
        self.emitter.record_work(16 + 4 * nodes.len())
    }
}
