//! A node of the search tree.

use std::cmp::Reverse;

use super::bit_block::BitBlock;
use super::word_tidsets::WordTidsets;
use crate::Item;
use crate::constraint::TruthValue;
use crate::itemset::item_conflicts::ConflictClass;
use crate::itemset::{ItemConflicts, ItemsetKind};

/// The maximum number of candidates that are sorted by insertion sort.
const MAX_INSERTION_SORT_LEN: usize = 24;

/// An item that is frequent together with the prefix of a node.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExtensionItem {
    /// The count of the prefix extended by `item`.
    pub count: u64,
    pub item: Item,
    /// The index of `item` in the database from which `count` was computed.
    pub column: u32,
}

/// The result of evaluating the constraint on an itemset and its subtree.
#[derive(Clone, Copy, Debug)]
pub struct BranchEvaluation {
    /// Whether the itemset itself satisfies the constraint.
    pub itemset_passes: bool,
    /// The value of the constraint on the proper supersets in the subtree.
    pub superset_truth: TruthValue,
}

/// The extensions of one prefix. The prefix itself is in the worker's `SearchFrame`.
#[derive(Debug, Default)]
pub struct EclatNode {
    /// The excluded items, followed by the candidates.
    pub extensions: Vec<ExtensionItem>,
    /// The position of the first candidate in `extensions`.
    pub first_candidate: usize,
    /// In the `VerticalBitmap` layout, the baskets that contain the prefix.
    pub prefix_tidset: Vec<BitBlock>,
    /// In the `WordTidsets` layout, the tidset of each extension.
    pub word_tidsets: WordTidsets,
    /// One element for each extension. Valid only while the subtree requires constraint checks.
    pub branch_evaluations: Vec<BranchEvaluation>,
    /// The output values of the candidates in ascending order, if a top-k has tie-breaking keys.
    pub sorted_output_values: Vec<u32>,
    /// Whether the database was repacked for this node, in which case it is not repacked again.
    pub is_repacked: bool,
    /// The candidates, while the excluded items are being counted.
    stashed_candidates: Vec<ExtensionItem>,
}

/// A branch to count: the prefix of `node` extended by the item at `position`.
#[derive(Clone, Copy)]
pub struct Branch<'a> {
    pub node: &'a EclatNode,
    pub position: usize,
    pub kind: ItemsetKind,
    pub min_count: u64,
    /// Whether an excluded item with the count of the branch prunes it. False if there are item
    /// conflicts, in which case all extensions are counted.
    pub can_prune_subsumed: bool,
}

impl Branch<'_> {
    /// Whether the branch has no subtree, given the frequent candidates in `child`. The excluded
    /// items of such a child do not have to be stored.
    #[inline(always)]
    pub fn is_leaf(self, child: &EclatNode) -> bool {
        let count = self.node.extensions[self.position].count;
        self.can_prune_subsumed && child.extensions.iter().all(|extension| extension.count == count)
    }
}

/// Whether a counted branch must be searched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BranchStatus {
    /// The subtree may contain results.
    Open,
    /// An excluded item proves that no itemset in the subtree is closed (or maximal).
    Subsumed,
}

/// The result of counting a [`Branch`], apart from the extensions of the child.
#[derive(Clone, Copy)]
pub struct CountedBranch {
    pub status: BranchStatus,
    /// The units of work that counting took.
    pub work: usize,
}

/// The frequent itemset that the look-ahead found: the prefix of the node and its last
/// `candidate_count` candidates.
#[derive(Clone, Copy)]
pub struct LookAhead {
    pub candidate_count: usize,
    pub count: u64,
    /// Whether no excluded item is frequent together with the itemset.
    pub is_maximal: bool,
}

impl EclatNode {
    #[inline(always)]
    pub fn candidates(&self) -> &[ExtensionItem] {
        &self.extensions[self.first_candidate..]
    }

    #[inline(always)]
    pub fn has_candidates(&self) -> bool {
        self.extensions.len() > self.first_candidate
    }

    /// Whether the last candidate conflicts with another, so that it cannot extend every itemset of
    /// the subtree.
    pub fn last_candidate_has_conflict(&self, item_conflicts: &ItemConflicts) -> bool {
        self.candidates().split_last().is_some_and(|(last, others)| {
            others.iter().any(|other| item_conflicts.has_conflict(last.item, other.item))
        })
    }

    /// Removes the extensions that conflict with `item`.
    pub fn remove_conflicting(&mut self, item: Item, item_conflicts: &ItemConflicts) {
        let is_retained =
            |extension: &ExtensionItem| !item_conflicts.has_conflict(item, extension.item);
        self.first_candidate = self.extensions[..self.first_candidate]
            .iter()
            .filter(|extension| is_retained(extension))
            .count();
        self.extensions.retain(is_retained);
    }

    /// Classifies the conflicts of each extension with the candidates.
    pub fn classify_conflicts(&self, item_conflicts: &ItemConflicts) -> Vec<ConflictClass> {
        item_conflicts.classify_conflicts(
            self.extensions.iter().map(|extension| extension.item),
            self.first_candidate,
        )
    }

    /// The ascending positions of the extensions that have the node's `count` and conflict with no
    /// candidate. Each can be added to any itemset of the subtree without changing its count.
    pub fn find_perfect_extensions(
        &self,
        count: u64,
        item_conflicts: &ItemConflicts,
    ) -> Vec<usize> {
        if self.extensions.iter().all(|extension| extension.count != count) {
            return Vec::new();
        }
        let conflicts = self.classify_conflicts(item_conflicts);
        let is_perfect = |&position: &usize| {
            self.extensions[position].count == count && conflicts[position] == ConflictClass::None
        };
        (0..self.extensions.len()).filter(is_perfect).collect()
    }

    /// Removes the candidates at the ascending `positions`, and the excluded items that conflict
    /// with any of them.
    pub fn remove_candidates(&mut self, positions: &[usize], item_conflicts: &ItemConflicts) {
        let compared_positions = (0..self.first_candidate).chain(positions.iter().copied());
        let items = compared_positions.map(|position| self.extensions[position].item);
        let conflicts =
            &item_conflicts.classify_conflicts(items, self.first_candidate)[..self.first_candidate];

        let mut is_retained: Vec<bool> =
            conflicts.iter().map(|&class| class == ConflictClass::None).collect();
        self.first_candidate = is_retained.iter().filter(|&&is_retained| is_retained).count();
        is_retained.resize(self.extensions.len(), true);
        positions.iter().for_each(|&position| is_retained[position] = false);
        let mut is_retained = is_retained.into_iter();
        self.extensions.retain(|_| is_retained.next() == Some(true));
    }

    /// Calls `count_extension` with each index below `len`, and appends the results that reach
    /// `min_count`. Branchless, to avoid mispredictions.
    #[inline(always)]
    pub fn push_frequent(
        &mut self,
        len: usize,
        min_count: u64,
        mut count_extension: impl FnMut(usize) -> ExtensionItem,
    ) {
        self.extensions.reserve(len);
        let output = self.extensions.spare_capacity_mut();
        let mut frequent_count = 0;
        if min_count == 0 {
            // Faster, because no address depends on a count.
            for (index, extension) in output[..len].iter_mut().enumerate() {
                extension.write(count_extension(index));
            }
            frequent_count = len;
        } else {
            for index in 0..len {
                let extension = output[frequent_count].write(count_extension(index));
                frequent_count += usize::from(extension.count >= min_count);
            }
        }
        // SAFETY: `frequent_count` advances only past elements that have been written.
        unsafe { self.extensions.set_len(self.extensions.len() + frequent_count) };
    }

    /// Makes the current extensions the candidates. The extensions that are appended until
    /// [`Self::finish_excluded_items`] is called become the excluded items.
    #[inline(always)]
    pub fn start_excluded_items(&mut self) {
        std::mem::swap(&mut self.extensions, &mut self.stashed_candidates);
        self.extensions.clear();
    }

    #[inline(always)]
    pub fn finish_excluded_items(&mut self) {
        self.first_candidate = self.extensions.len();
        self.extensions.extend_from_slice(&self.stashed_candidates);
    }

    /// Sorts the candidates by ascending count, which keeps subtrees small.
    #[inline(always)]
    pub fn sort_candidates(&mut self) {
        let candidates = &mut self.extensions[self.first_candidate..];
        if candidates.len() > MAX_INSERTION_SORT_LEN {
            return candidates
                .sort_unstable_by_key(|extension| (extension.count, Reverse(extension.item)));
        }

        // Insertion sort: the candidates are in the parent's order, which is nearly sorted.
        for end in 1..candidates.len() {
            let extension = candidates[end];
            let mut position = end;
            while position > 0 && candidates[position - 1].count > extension.count {
                candidates[position] = candidates[position - 1];
                position -= 1;
            }
            candidates[position] = extension;
        }
    }

    /// Turns the candidates that fail `is_retained` into excluded items, or removes them in a
    /// frequent search, which uses no excluded items. Returns the number of such candidates.
    pub fn exclude_candidates(
        &mut self,
        kind: ItemsetKind,
        is_retained: impl Fn(&ExtensionItem) -> bool,
    ) -> usize {
        let mut excluded_end = self.first_candidate;
        for position in self.first_candidate..self.extensions.len() {
            if !is_retained(&self.extensions[position]) {
                self.extensions.swap(excluded_end, position);
                excluded_end += 1;
            }
        }

        let excluded_count = excluded_end - self.first_candidate;
        if kind == ItemsetKind::Frequent {
            self.extensions.drain(self.first_candidate..excluded_end);
        } else {
            self.first_candidate = excluded_end;
        }
        if excluded_count > 0 {
            self.sort_candidates();
        }
        excluded_count
    }

    #[inline(always)]
    pub fn memory_size(&self) -> usize {
        const BYTES_PER_EXTENSION: usize = size_of::<ExtensionItem>()
            + size_of::<u64>()
            + size_of::<BranchEvaluation>()
            + size_of::<u32>();
        self.extensions.capacity() * BYTES_PER_EXTENSION
            + self.stashed_candidates.capacity() * size_of::<ExtensionItem>()
            + self.prefix_tidset.capacity() * size_of::<BitBlock>()
    }
}
