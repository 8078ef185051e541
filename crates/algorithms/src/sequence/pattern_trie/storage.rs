//! The memory layout of the trie.
//!
//! The children of a node are contiguous. Each thread appends them to its own segment, so nodes are
//! never moved, and threads synchronize only to start a segment.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::super::insertion::Insertion;
use super::super::prefix::SequenceExtension;
use super::create_limit_error;
use crate::primitives::{FlatLists, lock_ignoring_poison};
use crate::search::{MemoryReservation, QueryContext, SearchResult, ensure_stack};

/// The maximum size of a trie in bytes.
const MAX_MEMORY_SIZE: usize = 512 << 20;

/// The capacity of a thread's segments doubles from the first of these to the second.
const MIN_SEGMENT_CAPACITY: usize = if cfg!(test) { 4 } else { 1 << 8 };
const MAX_SEGMENT_CAPACITY: usize = 1 << 16;

/// A longer list of children is sorted by extension, for binary search.
const MAX_UNSORTED_CHILD_COUNT: usize = if cfg!(test) { 2 } else { 16 };

/// A frequent pattern.
#[derive(Clone, Copy)]
pub struct TrieNode {
    /// The last extension of the pattern.
    pub extension: SequenceExtension,
    pub count: u32,
    pub subtree: Subtree,
}

/// The location of a node's children, or of an alias. From the lowest bit: 16 bits for the offset
/// in the segment, 16 for the segment, and 32 for the number of children.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Subtree(pub u64);

impl Subtree {
    /// The subtree of a leaf.
    pub const EMPTY: Self = Self(0);

    /// The number of children that marks an alias.
    const ALIAS_MARKER: usize = u32::MAX as usize;

    fn new(segment_index: u16, offset: usize, child_count: usize) -> Self {
        Self(offset as u64 | u64::from(segment_index) << 16 | (child_count as u64) << 32)
    }

    fn offset(self) -> usize {
        usize::from(self.0 as u16)
    }

    fn segment_index(self) -> usize {
        usize::from((self.0 >> 16) as u16)
    }

    fn child_count(self) -> usize {
        (self.0 >> 32) as usize
    }

    pub fn is_alias(self) -> bool {
        self.child_count() == Self::ALIAS_MARKER
    }
}

/// A part of a trie that one thread wrote.
#[derive(Default)]
struct Segment {
    nodes: Vec<TrieNode>,
    /// For each alias, the superpattern whose subtree it refers to.
    alias_patterns: FlatLists<SequenceExtension>,
    /// For each alias, the [`Subtree`] of that superpattern, or the alias itself until it is used.
    alias_targets: Vec<AtomicU64>,
}

/// The frequent patterns of a database.
pub struct PatternTrie {
    /// The subtree of the empty pattern.
    pub root: Subtree,
    segments: Vec<Segment>,
    memory_size: usize,
    reservation: MemoryReservation,
}

impl PatternTrie {
    pub fn new(query_context: &QueryContext) -> Self {
        Self {
            root: Subtree::EMPTY,
            // `Subtree::EMPTY` refers to this segment.
            segments: vec![Segment::default()],
            memory_size: 0,
            reservation: query_context.new_reservation(),
        }
    }

    /// Sets the root, and releases the memory that was reserved for the rest of the query.
    pub fn finish(&mut self, root: Subtree) -> SearchResult {
        self.root = root;
        self.reservation.try_resize(self.memory_size)
    }

    /// Reserves twice `size` bytes, so that a complete trie leaves memory for the output.
    fn try_grow(&mut self, size: usize) -> SearchResult {
        self.memory_size += size;
        if self.memory_size > MAX_MEMORY_SIZE {
            return Err(create_limit_error());
        }
        self.reservation.try_grow(2 * size)
    }

    /// Returns the top level of `subtree`, which may be an alias.
    #[inline(always)]
    pub fn get_children(&self, subtree: Subtree) -> &[TrieNode] {
        self.get_stored_children(self.resolve_alias(subtree, 0))
    }

    #[inline(always)]
    fn get_stored_children(&self, subtree: Subtree) -> &[TrieNode] {
        &self.segments[subtree.segment_index()].nodes[subtree.offset()..][..subtree.child_count()]
    }

    /// Returns the target of `subtree` if it is an alias, and `subtree` otherwise.
    #[inline(always)]
    fn resolve_alias(&self, subtree: Subtree, recursion_depth: usize) -> Subtree {
        if !subtree.is_alias() {
            return subtree;
        }
        let segment = &self.segments[subtree.segment_index()];
        let cached_target = &segment.alias_targets[subtree.offset()];
        let mut target = Subtree(cached_target.load(Relaxed));
        if target.is_alias() {
            target = self.find_subtree(&segment.alias_patterns[subtree.offset()], recursion_depth);
            cached_target.store(target.0, Relaxed);
        }
        target
    }

    /// Returns the subtree of the frequent `pattern`. The recursion terminates, because each alias
    /// on the path belongs to a pattern whose matches end earlier, or to a longer pattern.
    #[inline(never)]
    fn find_subtree(&self, pattern: &[SequenceExtension], recursion_depth: usize) -> Subtree {
        ensure_stack(recursion_depth + 1, || {
            pattern.iter().fold(self.root, |subtree, &extension| {
                let children = self.get_stored_children(subtree);
                let index = if children.len() > MAX_UNSORTED_CHILD_COUNT {
                    children.binary_search_by_key(&extension, |child| child.extension).ok()
                } else {
                    children.iter().position(|child| child.extension == extension)
                };
                debug_assert!(index.is_some(), "{pattern:?} is not in the trie");
                index.map_or(Subtree::EMPTY, |index| {
                    self.resolve_alias(children[index].subtree, recursion_depth + 1)
                })
            })
        })
    }
}

/// Appends the nodes of one thread to a trie.
pub struct TrieWriter<'a> {
    trie: &'a Mutex<PatternTrie>,
    segment: Segment,
    /// The index of `segment` in the trie. 0 before the first segment is started.
    segment_index: u16,
    /// The reserved numbers of nodes, and of extensions of alias patterns, in `segment`.
    node_capacity: usize,
    alias_capacity: usize,
}

impl<'a> TrieWriter<'a> {
    pub fn new(trie: &'a Mutex<PatternTrie>) -> Self {
        let segment = Segment::default();
        Self { trie, segment, segment_index: 0, node_capacity: 0, alias_capacity: 0 }
    }

    /// Stores the `children` of one node.
    #[inline(always)]
    pub fn write_children(
        &mut self,
        children: impl ExactSizeIterator<Item = TrieNode>,
    ) -> SearchResult<Subtree> {
        let child_count = children.len();
        if self.segment.nodes.len() + child_count > self.node_capacity {
            self.start_segment(child_count)?;
        }
        let nodes = &mut self.segment.nodes;
        let offset = nodes.len();
        nodes.extend(children);
        if child_count > MAX_UNSORTED_CHILD_COUNT {
            nodes[offset..].sort_unstable_by_key(|node| node.extension);
        }
        Ok(Subtree::new(self.segment_index, offset, child_count))
    }

    /// Stores an alias of the subtree of `pattern` with `insertion` applied.
    pub fn write_alias(
        &mut self,
        pattern: &[SequenceExtension],
        insertion: Insertion,
    ) -> SearchResult<Subtree> {
        if self.segment_index == 0 || self.segment.alias_targets.len() == MAX_SEGMENT_CAPACITY {
            self.start_segment(0)?;
        }
        let Segment { alias_patterns, alias_targets, .. } = &mut self.segment;
        let required_capacity = alias_patterns.values.len() + pattern.len() + 1;
        if required_capacity > self.alias_capacity {
            // An alias has 12 more bytes and at least two extensions, and a `Vec` may double.
            const BYTES_PER_EXTENSION: usize = 2 * (size_of::<SequenceExtension>() + 6);
            let additional = required_capacity / 4 + pattern.len() + 1;
            lock_ignoring_poison(self.trie).try_grow(additional * BYTES_PER_EXTENSION)?;
            self.alias_capacity += additional;
        }
        let alias = Subtree::new(self.segment_index, alias_targets.len(), Subtree::ALIAS_MARKER);
        insertion.append_superpattern(pattern, &mut alias_patterns.values);
        alias_patterns.finish_list();
        alias_targets.push(AtomicU64::new(alias.0));
        Ok(alias)
    }

    /// Moves the current segment to the trie.
    pub fn flush(&mut self) {
        let segment = std::mem::take(&mut self.segment);
        lock_ignoring_poison(self.trie).segments[usize::from(self.segment_index)] = segment;
    }

    /// Starts a segment with capacity for at least `node_count` nodes. A segment that exceeds
    /// `MAX_SEGMENT_CAPACITY` has exactly that capacity, so its only offset is 0.
    #[cold]
    fn start_segment(&mut self, node_count: usize) -> SearchResult {
        self.flush();
        let capacity = (2 * self.node_capacity).clamp(MIN_SEGMENT_CAPACITY, MAX_SEGMENT_CAPACITY);
        self.node_capacity = capacity.max(node_count);
        self.alias_capacity = 0;

        let mut trie = lock_ignoring_poison(self.trie);
        trie.try_grow(self.node_capacity * size_of::<TrieNode>())?;
        self.segment_index = trie.segments.len().try_into().map_err(|_| create_limit_error())?;
        trie.segments.push(Segment::default());
        self.segment.nodes.reserve_exact(self.node_capacity);
        Ok(())
    }
}
