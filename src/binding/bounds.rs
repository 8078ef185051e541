//! Rejects an unbounded search, which would enumerate every pattern that occurs in the input.

use datafusion::common::Result;
use datafusion_mining_algorithms::search::{
    ContrastMeasure, ContrastSide, Direction, Objective, ObjectiveBound,
};

use super::mining_call::{BoundCall, MiningCall};
use crate::predicate::Predicate;
use crate::signature::{BoundingClauses, OutputColumn};

impl MiningCall {
    /// Whether the search needs a bound and has no threshold option, so `WHERE` or `LIMIT` must
    /// provide the bound.
    pub(crate) fn needs_bounding_clause(&self) -> bool {
        self.bound_call.capabilities.needs_bound
            && !self.numeric_options.iter().any(|(parameter, _)| parameter.is_threshold)
    }

    /// Returns an error unless an option or a pushed operator bounds the search.
    pub(crate) fn check_bounded(&self) -> Result<()> {
        let clauses = self.bound_call.capabilities.bounding_clauses;
        let predicate =
            Predicate::from_conjuncts(self.pushed.filters.iter(), &self.bound_call.columns);
        let objectives = self.list_objectives();
        let is_pruned = || {
            predicate.is_search_bounded()
                || objectives.iter().any(|&objective| predicate.allows_objective(objective))
        };
        let is_bounded = !self.needs_bounding_clause()
            || match clauses {
                BoundingClauses::All => self.pushed.limit.is_some() || is_pruned(),
                BoundingClauses::FilterAndTopK => is_pruned(),
                BoundingClauses::None => false,
            };
        if is_bounded {
            return Ok(());
        }
        let message = self.describe_missing_bound(!objectives.is_empty());
        Err(self.bound_call.function.plan_error(format!("the search is unbounded, {message}")))
    }

    /// Returns the objective of the top-k, and those on which a filter has a threshold that prunes.
    pub(crate) fn list_objectives(&self) -> Vec<Objective> {
        if !self.bound_call.capabilities.can_raise_threshold {
            return Vec::new();
        }
        let predicate =
            Predicate::from_conjuncts(self.pushed.filters.iter(), &self.bound_call.columns);
        let mut objectives =
            Vec::from_iter(self.pushed.top_k.as_ref().map(|top_k| top_k.objective));
        for ObjectiveBound { objective, number } in predicate.collect_objective_bounds() {
            let accepts_rare_patterns =
                objective.direction().reaches_threshold(objective.get_neutral_value(), number);
            if !accepts_rare_patterns && !objectives.contains(&objective) {
                objectives.push(objective);
            }
        }
        objectives
    }

    /// Explains why the query does not bound the search, and suggests clauses that would.
    fn describe_missing_bound(&self, has_rejected_objective: bool) -> String {
        const THRESHOLDS: &str = "Add min_support => 0.01 or min_count => 10";
        let capabilities = self.bound_call.capabilities;
        let cause = match has_rejected_objective {
            true => Some(
                "chi_square has a bound only with a fixed consequent, as in \
                 WHERE consequent = ['item']",
            ),
            false => capabilities.missing_bound_cause.or(self.pushed.ranking_rejection.as_deref()),
        };
        let measure = self.find_nearest_objective().map_or(String::new(), |objective| {
            format!(", or sort by a measure that has a bound, as in ORDER BY {objective} LIMIT 100")
        });
        match cause {
            Some(cause) if capabilities.bounding_clauses != BoundingClauses::None => {
                format!("because {cause}. {THRESHOLDS}{measure}")
            }
            _ => format!(
                "so it would enumerate every pattern in the input. {THRESHOLDS}{measure}{}. To \
                 request every pattern that occurs, write min_count => 1",
                describe_bounding_clauses(capabilities.bounding_clauses)
            ),
        }
    }

    /// Returns the objective of the call that best replaces a measure without a bound.
    fn find_nearest_objective(&self) -> Option<Objective> {
        let BoundCall { columns, capabilities, .. } = &*self.bound_call;
        let mut objectives = columns.iter().filter_map(|column| column.role.to_objective());
        let support_difference = Objective::Contrast(ContrastMeasure::SupportDifference {
            minuend: ContrastSide::Target,
            direction: Direction::Maximize,
        });
        let has_contrast = columns.iter().any(OutputColumn::is_of_target);
        objectives
            .find(|objective| objective.to_count_measure().is_none())
            .or(has_contrast.then_some(support_difference))
            .filter(|_| capabilities.can_raise_threshold)
    }
}

/// Returns the part of the error message that lists the alternatives to a threshold option.
fn describe_bounding_clauses(clauses: BoundingClauses) -> &'static str {
    match clauses {
        BoundingClauses::All => {
            ". WHERE count >= 10, a maximum length and ORDER BY count DESC LIMIT 100 also bound \
             it. A LIMIT does not stop the search if the rows are \
             first sorted by another column, aggregated, joined or passed to a window function"
        }
        BoundingClauses::FilterAndTopK => {
            ". WHERE count >= 10 and ORDER BY count DESC LIMIT 100 also bound it. With these \
             options no other LIMIT stops the search"
        }
        BoundingClauses::None => ". With among, WHERE and LIMIT apply only to the finished result",
    }
}
