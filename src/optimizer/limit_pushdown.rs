//! Records a `LIMIT` or an `ORDER BY ... LIMIT` in the mining nodes below it. The limit and the
//! sort stay in the plan.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, FetchType, LogicalPlan, SkipType};

use super::pushdown::match_pushdown_target;
use super::ranking::Ranking;
use crate::binding::MiningCall;
use crate::execution::PushedOperators;

/// A limit on the rows that the parent operators read from a plan.
#[derive(Clone)]
pub(super) struct LimitPushdown {
    row_count: usize,
    kind: LimitKind,
}

#[derive(Clone)]
enum LimitKind {
    /// Only the first `row_count` rows of the ranking are read.
    TopK(Ranking),
    /// Only the first `row_count` rows are read.
    FirstRows,
    /// Reading stops early, but after an unknown number of rows. Since a limit makes batches small,
    /// this is pushed only into a search that has no threshold option.
    EarlyStop,
}

impl LimitPushdown {
    /// Creates a limit to the first `row_count` rows of `ranking`.
    pub fn from_ranking(ranking: Ranking, row_count: usize) -> Self {
        Self { row_count, kind: LimitKind::TopK(ranking) }
    }

    /// Returns the limit that `plan` puts on its input, if `plan` is a limit or a sort with a
    /// constant, positive row count.
    pub fn from_plan(plan: &LogicalPlan) -> Result<Option<Self>> {
        let pushdown = match plan {
            LogicalPlan::Sort(sort) => sort.fetch.map(|row_count| Self {
                row_count,
                kind: LimitKind::TopK(Ranking::from_sort_keys(sort.expr.clone())),
            }),
            LogicalPlan::Limit(limit) => match (limit.get_skip_type()?, limit.get_fetch_type()?) {
                (SkipType::Literal(skip), FetchType::Literal(Some(fetch))) => {
                    Some(Self { row_count: fetch.saturating_add(skip), kind: LimitKind::FirstRows })
                }
                _ => None,
            },
            _ => None,
        };
        Ok(pushdown.filter(|pushdown| pushdown.row_count > 0))
    }

    /// Returns the pushed operators of `call`, with this limit added if the call can use it.
    fn add_to_call(self, call: &MiningCall) -> PushedOperators {
        let mut pushed = call.pushed.clone();
        match self.kind {
            LimitKind::TopK(ranking) => match ranking.to_top_k(&call.bound_call, self.row_count) {
                Some(top_k) => pushed.top_k = Some(top_k),
                None if call.needs_bounding_clause() => {
                    pushed.ranking_rejection = ranking.describe_rejection(&call.bound_call);
                }
                None => {}
            },
            LimitKind::EarlyStop if !call.needs_bounding_clause() => {}
            LimitKind::FirstRows | LimitKind::EarlyStop => pushed.limit = Some(self.row_count),
        }
        pushed
    }
}

/// Pushes `pushdown` through the operators that stream their input, into the mining nodes below
/// `plan`. Any other operator is returned unchanged.
pub(super) fn push_limit(
    plan: LogicalPlan,
    pushdown: LimitPushdown,
    config: &ConfigOptions,
) -> Result<Transformed<LogicalPlan>> {
    use LimitKind::{EarlyStop, FirstRows, TopK};
    use LogicalPlan::{Filter, Projection, SubqueryAlias, Union, Unnest};

    if let Some(node) = match_pushdown_target(&plan, config) {
        let pushed = pushdown.add_to_call(&node.call);
        if pushed == node.call.pushed {
            return Ok(Transformed::no(plan));
        }
        let mut node = node.clone();
        node.call.pushed = pushed;
        return Ok(Transformed::yes(node.into()));
    }

    let LimitPushdown { row_count, kind } = pushdown;
    let push_into_input =
        |input, kind| push_limit(input, LimitPushdown { row_count, kind }, config);
    let input_kind = match (&plan, kind) {
        (Projection(projection), TopK(ranking)) => {
            let get_source = |index: usize| projection.expr[index].clone().unalias();
            TopK(ranking.replace_columns(&projection.schema, get_source)?)
        }
        (SubqueryAlias(_) | Union(_), TopK(ranking)) => {
            // Each input has the columns of `schema` at the same indices, but the names can differ.
            let schema = Arc::clone(plan.schema());
            return plan.map_children(|input| {
                let get_source = |index| Expr::Column(input.schema().qualified_field(index).into());
                let ranking = ranking.clone().replace_columns(&schema, get_source)?;
                push_into_input(input, TopK(ranking))
            });
        }
        (Projection(_) | SubqueryAlias(_) | Union(_), kind) => kind,
        (Filter(_) | Unnest(_), FirstRows | EarlyStop) => EarlyStop,
        _ => return Ok(Transformed::no(plan)),
    };
    plan.map_children(|input| push_into_input(input, input_kind.clone()))
}
