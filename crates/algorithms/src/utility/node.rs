//! A node of the search tree, and the description of its children.

use super::bounds::ColumnTotals;
use super::dense::DenseDatabase;
use super::sparse::SparseDatabase;
use crate::Item;

/// The roles of the columns of a conditional database, which are ordered by role.
///
/// 1. *Optional* columns are perfect extensions. Any subset of them may be added to an itemset of
///    the subtree without changing its rows.
/// 2. *Candidates* are branched on. Together with the optional columns they are the *live* columns.
/// 3. *Excluded* columns are in no itemset of the subtree. Only a search for closed itemsets keeps
///    them: an itemset is not closed if one of them occurs in all its rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct ColumnLayout {
    pub first_candidate: usize,
    pub live_count: usize,
    pub column_count: usize,
}

impl ColumnLayout {
    #[inline(always)]
    pub fn candidate_count(self) -> usize {
        self.live_count - self.first_candidate
    }
}

/// A child of a node: the itemsets that add `column` and any of the first `live_count` columns.
///
/// The branch without a column is the *remainder*. It contains the node's own prefix, which is
/// therefore emitted by the first descendant that needs no branches.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    pub column: Option<usize>,
    pub live_count: usize,
}

/// How the database of a child is derived from that of its parent.
#[derive(Default)]
pub struct Projection<U> {
    /// The columns of the child.
    pub columns: Vec<ColumnTotals<U>>,
    pub layout: ColumnLayout,
    /// The parent's columns that join the prefix because they are in its closure.
    pub closure_columns: Vec<u32>,
}

/// A conditional database. It keeps the buffers of both layouts, because nodes are reused.
#[derive(Default)]
pub struct Node<U> {
    /// The item of each column.
    pub items: Vec<Item>,
    /// The local utility of each column. It prunes a branch if the threshold has risen since.
    pub local_utilities: Vec<U>,
    pub branches: Vec<Branch>,
    /// Whether an itemset of the subtree may violate the constraint.
    pub is_constrained: bool,
    /// Whether `dense` holds the rows. Otherwise `sparse` does.
    pub is_dense: bool,
    pub dense: DenseDatabase<U>,
    pub sparse: SparseDatabase<U>,
}
