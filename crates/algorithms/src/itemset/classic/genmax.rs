//! GenMax (Gouda and Zaki): backtracking search for maximal itemsets.
//!
//! An itemset without frequent extensions is maximal unless an earlier maximal itemset contains it.
//! A branch is pruned if an earlier maximal itemset contains its prefix and all its candidates.
//!
//! *Progressive focusing* speeds up those tests: each level considers only the maximal itemsets
//! that contain its prefix.

use super::equivalence_class::{ClassJoiner, EquivalenceClass};
use super::{ClassicContext, ItemRank, RankedDatabase};
use crate::search::SearchResult;

/// The state of the backtracking search.
struct GenMax<'a> {
    joiner: ClassJoiner<'a>,
    prefix: Vec<ItemRank>,
    /// The maximal itemsets found so far, each sorted.
    maximal_itemsets: Vec<Vec<ItemRank>>,
    /// For each item, the indices of the `maximal_itemsets` that contain it.
    maximal_indices_by_item: Vec<Vec<usize>>,
}

/// Emits the maximal itemsets of `database`.
pub fn mine_itemsets(database: &RankedDatabase, context: &mut ClassicContext) -> SearchResult {
    let mut joiner = ClassJoiner::new(database, context);
    let root_class = joiner.build_root_class(context)?;
    context.reserve_scoped(database.item_count() * size_of::<Vec<usize>>())?;
    let mut genmax = GenMax {
        joiner,
        prefix: Vec::new(),
        maximal_itemsets: Vec::new(),
        maximal_indices_by_item: vec![Vec::new(); database.item_count()],
    };
    genmax.extend_prefix(&root_class, Vec::new(), context)
}

impl GenMax<'_> {
    /// Searches the supersets of the prefix, whose equivalence class is `class`.
    /// `local_maximal_indices` has the indices of the `maximal_itemsets` that contain the prefix.
    fn extend_prefix(
        &mut self,
        class: &EquivalenceClass,
        mut local_maximal_indices: Vec<usize>,
        context: &mut ClassicContext,
    ) -> SearchResult {
        context.reserve_scoped(size_of_val(&local_maximal_indices[..]))?;
        let mut child_class = self.joiner.take_class(context);
        'members: for (index, member) in class.members.iter().enumerate() {
            // All maximal itemsets contain the empty prefix, so the root uses an index instead.
            if self.prefix.is_empty() {
                let indices = &mut self.maximal_indices_by_item[member.item as usize];
                local_maximal_indices = std::mem::take(indices);
            }
            context.record_node(8 + 16 * local_maximal_indices.len())?;

            // Progressive focusing: keep the maximal itemsets that also contain `member`.
            let mut child_maximal_indices = Vec::new();
            for &maximal_index in &local_maximal_indices {
                let maximal_itemset = &self.maximal_itemsets[maximal_index];
                let contains_item = |item| maximal_itemset.binary_search(&item).is_ok();
                if contains_item(member.item) {
                    if class.iter_items(index + 1).all(contains_item) {
                        break 'members;
                    }
                    child_maximal_indices.push(maximal_index);
                }
            }

            let previous_count = self.maximal_itemsets.len();
            self.prefix.push(member.item);
            if context.may_pass_with_candidates(&self.prefix, class.iter_items(index + 1)) {
                self.joiner.join_member(class, index, &mut child_class, context)?;
                if !child_class.members.is_empty() {
                    child_class.sort_members();
                    context.with_nested_scope(|context| {
                        self.extend_prefix(&child_class, child_maximal_indices, context)
                    })?;
                } else if child_maximal_indices.is_empty() {
                    self.record_maximal(member.count, context)?;
                }
            }
            self.prefix.pop();
            local_maximal_indices.extend(previous_count..self.maximal_itemsets.len());
        }
        self.joiner.recycle_class(child_class);
        Ok(())
    }

    /// Stores and emits the prefix, which is maximal and has the given `count`.
    fn record_maximal(&mut self, count: u64, context: &mut ClassicContext) -> SearchResult {
        let mut items = self.prefix.clone();
        items.sort_unstable();
        let item_size = size_of::<ItemRank>() + 2 * size_of::<usize>();
        context.reserve_retained(items.len() * item_size + 3 * size_of::<Vec<ItemRank>>())?;
        for &item in &items {
            self.maximal_indices_by_item[item as usize].push(self.maximal_itemsets.len());
        }
        self.maximal_itemsets.push(items);
        context.emit_itemset(&self.prefix, count)
    }
}
