//! FPclose (Grahne and Zhu): FP-growth for closed itemsets.
//!
//! Items that occur in every basket of a branch are merged into its prefix. The result is closed
//! unless it is a subset of an earlier itemset with the same count. For that test, each conditional
//! FP-tree has a [`CfiTree`] of the closed itemsets found so far that contain its prefix.

use super::cfi_tree::CfiTree;
use super::fp_tree::FpTree;
use super::tree_projector::TreeProjector;
use super::{ClassicContext, ItemRank, RankedDatabase};
use crate::search::SearchResult;

/// The state of the search.
struct FpClose<'a> {
    projector: TreeProjector<'a>,
    prefix: Vec<ItemRank>,
    /// The levels of the recursion, starting at the root. Those after the current one are unused.
    levels: Vec<SearchLevel>,
    /// A buffer for the last items of `prefix`, in descending order.
    suffix: Vec<ItemRank>,
}

struct SearchLevel {
    /// The length of the prefix that all itemsets of `cfi_tree` share and omit.
    prefix_len: usize,
    cfi_tree: CfiTree,
}

/// Emits the closed itemsets of `database`.
pub fn mine_itemsets(database: &RankedDatabase, context: &mut ClassicContext) -> SearchResult {
    let mut projector = TreeProjector::new(database, context)?;
    let tree = projector.build_root_tree(context)?;
    let mut cfi_tree = CfiTree::new(context);
    cfi_tree.reset(database.rank_range())?;
    let mut fp_close = FpClose {
        projector,
        prefix: Vec::new(),
        levels: vec![SearchLevel { prefix_len: 0, cfi_tree }],
        suffix: Vec::new(),
    };
    fp_close.grow_prefix(&tree, 0, context)
}

impl FpClose<'_> {
    /// Emits the closed supersets of the prefix, whose conditional FP-tree is `tree`.
    fn grow_prefix(
        &mut self,
        tree: &FpTree,
        depth: usize,
        context: &mut ClassicContext,
    ) -> SearchResult {
        let mut conditional_tree = self.projector.take_tree(context);
        let prefix_len = self.prefix.len();
        self.levels[depth].prefix_len = prefix_len;
        if self.levels.len() == depth + 1 {
            self.levels.push(SearchLevel { prefix_len, cfi_tree: CfiTree::new(context) });
        }

        // Start with the rarest item, so that the supersets of an itemset are found before it.
        for (header_index, header) in tree.headers.iter().enumerate().rev() {
            let max_count = self.levels[depth].cfi_tree.advance_to_next_item(context)?;
            if max_count == header.count || header.count < context.min_count() {
                continue;
            }

            self.projector.count_extensions(tree, header_index, context)?;
            self.prefix.truncate(prefix_len);
            self.prefix.push(header.item);
            self.projector.extensions.retain(|extension| {
                if extension.count == header.count {
                    self.prefix.push(extension.item);
                }
                extension.count < header.count
            });
            if !context.may_pass_with_candidates(&self.prefix, self.projector.iter_items()) {
                continue;
            }
            context.emit_itemset(&self.prefix, header.count)?;
            self.store_prefix(header.count, depth, context)?;

            if !self.projector.extensions.is_empty() {
                let (parents, children) = self.levels.split_at_mut(depth + 1);
                children[0].cfi_tree.reset(self.projector.iter_items())?;
                children[0].cfi_tree.insert_projection(&parents[depth].cfi_tree, context)?;
                self.projector.build_conditional_tree(&mut conditional_tree, context)?;
                context.with_nested_scope(|context| {
                    self.grow_prefix(&conditional_tree, depth + 1, context)
                })?;
            }
        }
        self.projector.recycle_tree(conditional_tree);
        Ok(())
    }

    /// Inserts the prefix, which is closed, into the CFI-trees of the levels up to `depth`. Each
    /// receives only the items after its current item, because no later branch has the others.
    fn store_prefix(
        &mut self,
        count: u64,
        depth: usize,
        context: &mut ClassicContext,
    ) -> SearchResult {
        self.suffix.clear();
        for level in self.levels[..=depth].iter_mut().rev() {
            let end = self.prefix.len() - self.suffix.len();
            for &item in self.prefix[level.prefix_len + 1..end].iter().rev() {
                let index = self.suffix.iter().rposition(|&other| other > item);
                self.suffix.insert(index.map_or(0, |index| index + 1), item);
            }
            context.record_work(8 * self.suffix.len())?;
            level.cfi_tree.insert(self.suffix.iter().rev().copied(), count)?;
        }
        Ok(())
    }
}
