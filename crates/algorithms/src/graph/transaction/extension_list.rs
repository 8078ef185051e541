//! The extensions of a pattern, each with one occurrence in every graph that contains it.

use super::embedding_stack::Occurrence;
use crate::graph::child_bounds::ChildBounds;
use crate::graph::dfs_code::DfsEdge;
use crate::graph::resource_tracker::ResourceTracker;
use crate::graph::support_counter::Extension;
use crate::search::SearchResult;

/// The extensions of one search node. Entries beyond `len` are kept to reuse their buffers.
#[derive(Default)]
pub struct ExtensionList {
    pub entries: Vec<Extension<Vec<Occurrence>>>,
    pub len: usize,
    /// The count of the node's own pattern.
    pub pattern_count: u64,
    /// The index of the parent's extension that produced this node.
    pub parent_extension_index: usize,
}

impl ExtensionList {
    pub fn as_slice(&self) -> &[Extension<Vec<Occurrence>>] {
        &self.entries[..self.len]
    }

    pub fn as_mut_slice(&mut self) -> &mut [Extension<Vec<Occurrence>>] {
        &mut self.entries[..self.len]
    }

    /// Appends an extension with a count of 0 and no occurrences.
    #[inline(always)]
    pub fn add_extension(
        &mut self,
        dfs_edge: DfsEdge,
        resources: &mut ResourceTracker,
    ) -> SearchResult<&mut Extension<Vec<Occurrence>>> {
        if self.len == self.entries.len() {
            resources.try_push(&mut self.entries, Extension::default())?;
        }
        let extension = &mut self.entries[self.len];
        self.len += 1;
        extension.dfs_edge = dfs_edge;
        extension.count = 0;
        extension.bounds = ChildBounds::default();
        extension.occurrences.clear();
        Ok(extension)
    }

    /// Retains the extensions that satisfy `predicate`, and sorts them in DFS order.
    pub fn retain_and_sort(&mut self, predicate: impl Fn(&Extension<Vec<Occurrence>>) -> bool) {
        let mut retained_count = 0;
        for index in 0..self.len {
            if predicate(&self.entries[index]) {
                if retained_count != index {
                    self.entries.swap(retained_count, index);
                }
                retained_count += 1;
            }
        }
        self.len = retained_count;
        self.entries[..retained_count]
            .sort_unstable_by_key(|extension| extension.dfs_edge.sort_key());
    }
}
