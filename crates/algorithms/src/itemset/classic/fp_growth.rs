//! FP-growth (Han, Pei and Yin): pattern growth without candidate generation.
//!
//! The baskets are compressed into a prefix tree. The paths from the root to the nodes of an item
//! are the baskets that contain it, without the rarer items. They form a smaller conditional tree,
//! which is mined recursively for the itemsets in which that item is the rarest.

use super::fp_tree::FpTree;
use super::frequent_prefix::FrequentPrefix;
use super::tree_projector::TreeProjector;
use super::{ClassicContext, RankedDatabase};
use crate::search::SearchResult;

/// Emits the frequent itemsets of `database`.
pub fn mine_itemsets(database: &RankedDatabase, context: &mut ClassicContext) -> SearchResult {
    let mut projector = TreeProjector::new(database, context)?;
    let tree = projector.build_root_tree(context)?;
    grow_prefix(&mut FrequentPrefix::default(), &tree, &mut projector, context)
}

/// Emits the frequent supersets of `prefix`, whose conditional FP-tree is `tree`.
fn grow_prefix(
    prefix: &mut FrequentPrefix,
    tree: &FpTree,
    projector: &mut TreeProjector,
    context: &mut ClassicContext,
) -> SearchResult {
    let mut conditional_tree = projector.take_tree(context);
    let prefix_len = prefix.len();
    // Start with the most frequent item, so that a top-k raises the threshold early.
    for (header_index, header) in tree.headers.iter().enumerate() {
        prefix.push_item(header.item, context);
        if header.count >= context.min_count() && context.may_pass_with_any_items(prefix.items()) {
            projector.count_extensions(tree, header_index, context)?;
            projector.extensions.retain(|extension| {
                extension.count < header.count || !prefix.try_absorb(extension.item, context)
            });
            prefix.emit_itemsets(header.count, context)?;
            if !projector.extensions.is_empty()
                && context.may_pass_with_candidates(prefix.items(), projector.iter_items())
            {
                projector.build_conditional_tree(&mut conditional_tree, context)?;
                context.with_nested_scope(|context| {
                    grow_prefix(prefix, &conditional_tree, projector, context)
                })?;
            }
        }
        prefix.truncate(prefix_len);
    }
    projector.recycle_tree(conditional_tree);
    Ok(())
}
