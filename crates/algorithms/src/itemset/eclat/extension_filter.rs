//! Anti-monotone conditions that remove extensions from the nodes of a frequent search.

use super::generator_filter::GeneratorFilter;
use super::node::{Branch, EclatNode};
use super::sorted_prefix::PathItem;
use crate::Item;
use crate::itemset::ItemsetBatch;
use crate::search::{PatternEmitter, SearchResult};

/// The units of work recorded for each item that is passed to an [`ItemsetPredicate`].
const PREDICATE_WORK_PER_ITEM: usize = 256;

/// An anti-monotone condition on itemsets of two or more items. It receives the items in any order,
/// and may reorder them. Each thread has its own instance.
pub type ItemsetPredicate<'a> = Box<dyn FnMut(&mut [Item]) -> SearchResult<bool> + Send + 'a>;

/// A condition that every superset of a rejected itemset also fails.
pub enum ExtensionFilter<'a> {
    Generators(GeneratorFilter<'a>),
    Predicate(ItemsetPredicate<'a>),
}

impl ExtensionFilter<'_> {
    /// Removes the extensions of `child` with which `path`, the prefix of `branch`, fails the
    /// condition.
    #[inline(never)]
    pub fn filter_extensions(
        &mut self,
        path: &[PathItem],
        branch: Branch,
        child: &mut EclatNode,
        emitter: &mut PatternEmitter<ItemsetBatch>,
    ) -> SearchResult {
        let predicate = match self {
            Self::Generators(filter) => {
                return emitter.record_work(filter.retain_generators(path, branch, child)?);
            }
            Self::Predicate(predicate) => predicate,
        };
        let mut items = Vec::new();
        let mut retained_count = 0;
        for position in 0..child.extensions.len() {
            let extension = child.extensions[position];
            items.clear();
            items.extend(path.iter().map(|path_item| path_item.item).chain([extension.item]));
            emitter.record_work(PREDICATE_WORK_PER_ITEM * items.len())?;
            child.extensions[retained_count] = extension;
            retained_count += usize::from(predicate(&mut items)?);
        }
        child.extensions.truncate(retained_count);
        Ok(())
    }
}
