//! Time constraints on the matches of a sequential pattern.

/// Bounds on the time between the events that match a pattern. All bounds are inclusive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GapConstraints {
    /// Minimum time between the matches of consecutive pattern events.
    pub min_gap: Option<u64>,
    /// Maximum time between the matches of consecutive pattern events.
    pub max_gap: Option<u64>,
    /// Maximum time between the matches of the first and the last pattern event.
    pub max_span: Option<u64>,
    /// If true, consecutive pattern events must match adjacent events of the sequence.
    pub is_contiguous: bool,
}

impl GapConstraints {
    /// Returns whether no bound is set and matches need not be contiguous.
    pub fn is_unconstrained(self) -> bool {
        self == Self::default()
    }

    /// Returns whether matched events may be arbitrarily far apart. If so, removing an inner event
    /// from a pattern preserves all its matches.
    pub(crate) fn allows_unbounded_gaps(self) -> bool {
        self.max_gap.is_none() && !self.is_contiguous
    }
}
