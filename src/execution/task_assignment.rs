//! The part of a call that one cluster task executes. Without a cluster, one task executes the
//! whole call.

use std::fmt;

use datafusion::arrow::datatypes::DataType;
use datafusion_mining_algorithms::itemset::ItemsetKind;
use datafusion_mining_algorithms::search::SearchPartitions;

/// The work of one task. The default is the whole call.
#[derive(Clone, Debug, Default)]
pub struct TaskAssignment {
    /// The number of search threads. `None` means the session's `target_partitions`.
    pub thread_count: Option<usize>,
    /// The partitions of the search space that the task searches. `None` means all.
    pub partitions: Option<SearchPartitions>,
    pub stage: Stage,
    /// The approximate number of item ranges in the partitioned plan.
    pub range_count: usize,
}

/// A stage of the partitioned plan, which a cluster uses if the baskets are too large to broadcast
/// to every task. The stages after `CountItems` receive its output as their last relation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    /// The call does not use the partitioned plan. The task computes the result from the input.
    #[default]
    Unpartitioned,
    /// Counts the items in a subset of the baskets.
    CountItems,
    /// Projects a subset of the baskets onto each item range.
    ProjectBaskets,
    /// Mines the projected databases of some item ranges.
    MineItemsets,
    /// Generates rules from all frequent itemsets.
    GenerateRules,
}

/// The names that `EXPLAIN` prints.
impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Unpartitioned => "Whole",
            Self::CountItems => "Count",
            Self::ProjectBaskets => "Project",
            Self::MineItemsets => "Mine",
            Self::GenerateRules => "Split",
        })
    }
}

/// The properties of a bound function that the partitioned plan depends on.
#[derive(Clone, Debug)]
pub struct PartitionedPlanSpec {
    /// The indices of the basket id columns among the function's input columns.
    pub id_indices: Vec<usize>,
    pub item_type: DataType,
    pub kind: ItemsetKind,
    /// Whether the plan ends with [`Stage::GenerateRules`].
    pub has_rules: bool,
}
