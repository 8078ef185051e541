//! The state of one level of the depth-first search.

use std::sync::atomic::AtomicU64;

use super::database::Occurrence;
use super::prefix::{Code, SequenceExtension};
use crate::primitives::FlatLists;
use crate::search::MemoryReservation;

/// A frequent extension of a pattern.
#[derive(Clone, Copy, Debug)]
pub struct FrequentExtension {
    pub extension: SequenceExtension,
    pub count: u64,
    /// Index of the extension's list in `SequenceNode::occurrences`, or of its bit in
    /// `SequenceNode::masks`.
    pub slot: u32,
}

impl FrequentExtension {
    /// Creates the sequence extension by `code`, with the code as its slot.
    #[inline(always)]
    pub fn from_code(code: Code, count: u64) -> Self {
        Self { extension: SequenceExtension::new(code, false), count, slot: code }
    }

    /// Returns the plane of `SequenceNode::masks` that has this extension's bit.
    #[inline(always)]
    pub fn plane_index(self) -> usize {
        self.slot as usize / 64
    }

    /// Returns this extension's bit within its plane.
    #[inline(always)]
    pub fn bit_index(self) -> u32 {
        self.slot % 64
    }
}

/// The frequent extensions (children) of a pattern, and the data needed to project each one.
///
/// Nodes are reused, so a buffer may be longer than its valid contents.
pub struct SequenceNode {
    pub children: Vec<FrequentExtension>,
    /// Pseudo-projection and SPADE only: the occurrences of each child.
    pub occurrences: FlatLists<Occurrence>,
    /// Pseudo-projection only: the item that follows every match within its last event, if any.
    pub common_itemset_extension: Option<Code>,
    /// Pattern trie only: the subtree of each child, stored by the thread that searched it.
    pub child_subtrees: Vec<AtomicU64>,
    /// Whether the node is the root of a bitmap projection.
    pub is_bitmap_root: bool,
    /// Number of valid elements of `positions`, and of each plane of `masks`. This field and the
    /// following ones belong to the bitmap and byte projections.
    pub row_count: usize,
    /// For each row of the node, the position at which the pattern's first match ends.
    pub positions: Vec<u32>,
    /// Byte projection only, where each match is one row of the node: the database row of each
    /// match.
    pub database_rows: Vec<u32>,
    /// Byte projection only: the items within the gap range of each match.
    pub windows: Vec<u8>,
    /// For each plane (a group of 64 extensions) and each row, the mask of extensions that the row
    /// supports.
    pub masks: Vec<u64>,
    /// Number of planes up to the last one that has a child.
    pub plane_count: usize,
    /// The item bits of the pattern's last event.
    pub last_event_mask: u64,
    pub reservation: MemoryReservation,
}

impl SequenceNode {
    pub fn new(reservation: MemoryReservation) -> Box<Self> {
        Box::new(Self {
            children: Vec::new(),
            occurrences: FlatLists::default(),
            common_itemset_extension: None,
            child_subtrees: Vec::new(),
            is_bitmap_root: false,
            row_count: 0,
            positions: Vec::new(),
            database_rows: Vec::new(),
            windows: Vec::new(),
            masks: Vec::new(),
            plane_count: 0,
            last_event_mask: 0,
            reservation,
        })
    }

    #[inline(always)]
    pub fn get_child_occurrences(&self, child: FrequentExtension) -> &[Occurrence] {
        &self.occurrences[child.slot as usize]
    }
}
