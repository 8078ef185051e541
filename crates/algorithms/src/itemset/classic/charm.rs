//! CHARM (Zaki and Hsiao): Eclat for closed itemsets.
//!
//! When two members X and Y of an equivalence class are intersected, their tidsets t(X) and t(Y)
//! determine which branches can be skipped:
//!
//! | Tidsets | Y is merged into X | The branch of Y is removed |
//! |---|---|---|
//! | t(X) equals t(Y) | yes | yes |
//! | t(X) is a proper subset of t(Y) | yes | no |
//! | t(Y) is a proper subset of t(X) | no | yes |
//! | otherwise | no | no |
//!
//! After the merges, X is closed unless it is a subset of an earlier itemset with the same tidset.
//! A hash table keyed by tidset hash finds those itemsets.

use super::equivalence_class::{ClassJoiner, EquivalenceClass};
use super::itemset_repository::ItemsetRepository;
use super::{ClassicContext, ItemRank, RankedDatabase};
use crate::search::SearchResult;

/// Identifies a tidset, up to hash collisions.
#[derive(PartialEq, Eq, Hash)]
struct TidsetKey {
    count: u64,
    hash: u64,
}

/// The state of the search.
struct Charm<'a> {
    joiner: ClassJoiner<'a>,
    prefix: Vec<ItemRank>,
    /// A buffer for `prefix` in ascending order.
    sorted_prefix: Vec<ItemRank>,
    /// The closed itemsets found so far, each sorted.
    closed_itemsets: ItemsetRepository<TidsetKey>,
}

/// Emits the closed itemsets of `database`.
pub fn mine_itemsets(database: &RankedDatabase, context: &mut ClassicContext) -> SearchResult {
    let mut joiner = ClassJoiner::new(database, context);
    let mut root_class = joiner.build_root_class(context)?;
    let closed_itemsets = ItemsetRepository::new(context);
    let mut charm =
        Charm { joiner, prefix: Vec::new(), sorted_prefix: Vec::new(), closed_itemsets };
    charm.extend_prefix(&mut root_class, context)
}

impl Charm<'_> {
    /// Emits the closed supersets of the prefix, whose equivalence class is `class`.
    fn extend_prefix(
        &mut self,
        class: &mut EquivalenceClass,
        context: &mut ClassicContext,
    ) -> SearchResult {
        let mut child_class = self.joiner.take_class(context);
        let prefix_len = self.prefix.len();
        for index in 0..class.members.len() {
            let member = class.members[index];
            if member.count < context.min_count() {
                continue;
            }
            context.record_node(64)?;
            self.joiner.join_member(class, index, &mut child_class, context)?;
            self.prefix.truncate(prefix_len);
            self.prefix.push(member.item);
            child_class.members.retain(|other| {
                // A count of zero removes the branch.
                let parent_member = &mut class.members[other.parent_index as usize];
                if other.count == parent_member.count {
                    parent_member.count = 0;
                }
                if other.count == member.count {
                    self.prefix.push(other.item);
                }
                other.count < member.count
            });
            if !context.may_pass_with_candidates(&self.prefix, child_class.iter_items(0)) {
                continue;
            }

            let hash = self.joiner.hash_tidset(class, index);
            let key = TidsetKey { count: member.count, hash };
            let contains_prefix = |other: &[ItemRank]| {
                self.prefix.iter().all(|item| other.binary_search(item).is_ok())
            };
            if self.closed_itemsets.has_match(&key, contains_prefix) {
                continue;
            }
            self.sorted_prefix.clone_from(&self.prefix);
            self.sorted_prefix.sort_unstable();
            self.closed_itemsets.insert_with_key(key, &self.sorted_prefix)?;
            context.emit_itemset(&self.prefix, member.count)?;
            if !child_class.members.is_empty() {
                child_class.sort_members();
                context
                    .with_nested_scope(|context| self.extend_prefix(&mut child_class, context))?;
            }
        }
        self.joiner.recycle_class(child_class);
        Ok(())
    }
}
