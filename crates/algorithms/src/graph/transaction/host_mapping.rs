//! Finds the host graphs of a pattern that also contain another extension of its parent.

use super::embedding_stack::{HostGraph, Occurrence};
use crate::graph::NONE;
use crate::graph::resource_tracker::ResourceTracker;
use crate::graph::support_counter::Extension;
use crate::search::SearchResult;

/// The result of [`HostMapping::intersect_hosts`].
pub struct SharedHosts<'r> {
    /// The indices of the graphs among the host graphs of the child.
    pub host_indices: &'r [u32],
    /// The total weight of the graphs.
    pub count: u64,
}

/// Maps the host graphs of a pattern to those of one child.
#[derive(Default)]
pub struct HostMapping {
    /// For each host graph of the parent, its index in the child or [`NONE`]. Computed on first
    /// use, and empty before.
    child_indices: Vec<u32>,
    /// The integers from 0 on.
    all_indices: Vec<u32>,
    /// The buffer of [`SharedHosts::host_indices`].
    shared_indices: Vec<u32>,
}

impl HostMapping {
    /// Prepares the mapping for another child.
    pub fn invalidate(&mut self) {
        self.child_indices.clear();
    }

    /// Selects the `parent_hosts` that contain both of the extensions `child` and `sibling`.
    #[inline]
    pub fn intersect_hosts(
        &mut self,
        parent_hosts: &[HostGraph],
        child: &Extension<Vec<Occurrence>>,
        sibling: &Extension<Vec<Occurrence>>,
        resources: &mut ResourceTracker,
    ) -> SearchResult<SharedHosts<'_>> {
        if std::ptr::eq(child, sibling) || sibling.occurrences.len() == parent_hosts.len() {
            let host_count = child.occurrences.len();
            for host_index in self.all_indices.len()..host_count {
                resources.try_push(&mut self.all_indices, host_index as u32)?;
            }
            return Ok(SharedHosts {
                host_indices: &self.all_indices[..host_count],
                count: child.count,
            });
        }

        if self.child_indices.is_empty() {
            resources.try_ensure_len(&mut self.child_indices, parent_hosts.len(), NONE)?;
            resources.try_ensure_len(&mut self.shared_indices, parent_hosts.len(), NONE)?;
            for (child_index, occurrence) in (0..).zip(&child.occurrences) {
                self.child_indices[occurrence.host_index as usize] = child_index;
            }
        }
        resources.record_work(4 + sibling.occurrences.len())?;

        let child_indices = &self.child_indices[..parent_hosts.len()];
        let shared_indices = self.shared_indices.as_mut_slice();
        let mut count = 0;
        let mut shared_count = 0;
        for occurrence in &sibling.occurrences {
            let child_index = child_indices[occurrence.host_index as usize];
            let is_shared = child_index != NONE;
            shared_indices[shared_count] = child_index;
            shared_count += usize::from(is_shared);
            count += parent_hosts[occurrence.host_index as usize].weight * u64::from(is_shared);
        }
        Ok(SharedHosts { host_indices: &shared_indices[..shared_count], count })
    }
}
