//! Eclat (Zaki): depth-first search by tidset intersection.
//!
//! The itemsets that differ only in their last item form an *equivalence class*. The intersection
//! of the tidsets of two members is the tidset of their union, so joining a member with each later
//! one gives the class of the next level.

use super::equivalence_class::{ClassJoiner, EquivalenceClass};
use super::frequent_prefix::FrequentPrefix;
use super::{ClassicContext, RankedDatabase};
use crate::search::SearchResult;

/// Emits the frequent itemsets of `database`.
pub fn mine_itemsets(database: &RankedDatabase, context: &mut ClassicContext) -> SearchResult {
    let mut joiner = ClassJoiner::new(database, context);
    let root_class = joiner.build_root_class(context)?;
    extend_prefix(&mut FrequentPrefix::default(), &root_class, &mut joiner, context)
}

/// Emits the frequent supersets of `prefix`, whose equivalence class is `class`.
fn extend_prefix(
    prefix: &mut FrequentPrefix,
    class: &EquivalenceClass,
    joiner: &mut ClassJoiner,
    context: &mut ClassicContext,
) -> SearchResult {
    let mut child_class = joiner.take_class(context);
    let prefix_len = prefix.len();
    // Start with the most frequent item, so that a top-k raises the threshold early.
    for (index, member) in class.members.iter().enumerate().rev() {
        context.record_node(8)?;
        prefix.push_item(member.item, context);
        if member.count >= context.min_count()
            && context.may_pass_with_candidates(prefix.items(), class.iter_items(index + 1))
        {
            joiner.join_member(class, index, &mut child_class, context)?;
            child_class.members.retain(|other| {
                other.count < member.count || !prefix.try_absorb(other.item, context)
            });
            prefix.emit_itemsets(member.count, context)?;
            if !child_class.members.is_empty() {
                child_class.sort_members();
                context.with_nested_scope(|context| {
                    extend_prefix(prefix, &child_class, joiner, context)
                })?;
            }
        }
        prefix.truncate(prefix_len);
    }
    joiner.recycle_class(child_class);
    Ok(())
}
