//! The optimizations and cluster partitionings that are valid for a bound function.

/// The properties of a bound function that determine how a call is planned. Construct it from
/// [`Self::SEARCH`] or [`Self::TRANSFORM`], overriding the fields that differ.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// The call is rejected unless a threshold option or one of `bounding_clauses` bounds its
    /// search.
    pub needs_bound: bool,
    pub bounding_clauses: BoundingClauses,
    /// If an option disables the function's usual bound, a clause that says so in an error message.
    pub missing_bound_cause: Option<&'static str>,
    /// A higher threshold only removes rows from the result, so a top-k search may raise it.
    pub can_raise_threshold: bool,
    /// The result consists of patterns whose count is below the threshold.
    pub finds_rare: bool,
    /// The search can be limited to some hash partitions of the search space, so cluster tasks can
    /// divide it among themselves.
    pub can_partition_search: bool,
    /// Whether the search partitions duplicate much of each other's work, so that a cluster should
    /// create only one partition per core.
    pub search_partitions_overlap: bool,
    /// The result for one group does not depend on the input rows of other groups. A filter on the
    /// group columns can then be applied to the input, and groups can be mined by separate tasks.
    pub can_partition_by_group: bool,
}

impl Capabilities {
    /// The default for a pattern search: it needs a bound, and can be partitioned only by group.
    pub const SEARCH: Self = Self {
        needs_bound: true,
        bounding_clauses: BoundingClauses::All,
        missing_bound_cause: None,
        can_raise_threshold: false,
        finds_rare: false,
        can_partition_search: false,
        search_partitions_overlap: false,
        can_partition_by_group: true,
    };

    /// A function whose result size is bounded by the size of its inputs.
    pub const TRANSFORM: Self = Self { needs_bound: false, ..Self::SEARCH };
}

/// The clauses of a query that can bound a search in place of a threshold option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoundingClauses {
    /// `WHERE`, `ORDER BY ... LIMIT k`, and `LIMIT` without a sort.
    All,
    /// `WHERE` and `ORDER BY ... LIMIT k`. A plain `LIMIT` does not stop the search, because the
    /// algorithm collects candidates before it returns its first row.
    FilterAndTopK,
    /// No clause bounds the search: `WHERE` and `LIMIT` apply only to the complete result.
    None,
}

impl BoundingClauses {
    /// Returns `All` if `is_streaming` (the algorithm emits each pattern when it is found), and
    /// `FilterAndTopK` otherwise.
    pub fn from_streaming(is_streaming: bool) -> Self {
        if is_streaming { Self::All } else { Self::FilterAndTopK }
    }
}
