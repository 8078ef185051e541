//! The itemsets of a level-wise search, as a trie with one array for each level.

use std::ops::Range;

/// An itemset: the itemset of its parent, and one more column.
#[derive(Clone, Copy)]
pub(super) struct TrieNode {
    pub count: u64,
    pub column: u32,
    /// The index of the parent in the previous level. It is 0 in the first level.
    pub parent: u32,
}

/// The nodes of each level, ordered by parent and then by column.
pub(super) struct ItemsetTrie {
    pub levels: Vec<Vec<TrieNode>>,
}

impl ItemsetTrie {
    pub fn node_count(&self) -> usize {
        self.levels.iter().map(Vec::len).sum()
    }

    /// Returns, for each node of the last level, the indices of its later siblings.
    pub fn iter_later_siblings(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        let nodes = self.levels.last().map_or(&[][..], Vec::as_slice);
        let mut end = 0;
        nodes.iter().enumerate().map(move |(index, node)| {
            if index == end {
                end += nodes[index..].partition_point(|other| other.parent == node.parent);
            }
            index + 1..end
        })
    }

    /// Sets `columns` to the ascending columns of the node at `index` in level `depth`.
    pub fn read_columns(&self, depth: usize, mut index: usize, columns: &mut Vec<u32>) {
        columns.clear();
        for level in self.levels[..=depth].iter().rev() {
            columns.push(level[index].column);
            index = level[index].parent as usize;
        }
        columns.reverse();
    }

    /// Returns the index, in its level, of the node with the ascending `columns`.
    pub fn find_node<'c>(&self, columns: impl Iterator<Item = &'c u32>) -> Option<usize> {
        columns.zip(&self.levels).try_fold(0, |parent, (&column, level)| {
            let key = (parent as u32, column);
            level.binary_search_by_key(&key, |node| (node.parent, node.column)).ok()
        })
    }
}
