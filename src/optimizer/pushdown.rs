//! The rule that pushes `WHERE`, `ORDER BY ... LIMIT`, `QUALIFY` and `LIMIT` into a mining call.
//!
//! ```text
//! Sort: count DESC, fetch=10                  Sort: count DESC, fetch=10
//!   Filter: length > 2 AND region = 'N'   =>    Mining: constraints=[length > 2], top_k=10
//!     Mining                                      Filter: region = 'N'
//!       TableScan                                   TableScan
//! ```
//!
//! The mining node replaces the filter: it prunes the search by the conjuncts that are constraints,
//! and evaluates the residual predicate on each batch. A top-k therefore counts only the rows that
//! satisfy the filter.
//!
//! Pushing a top-k would be wrong in two cases:
//!
//! - A filter stays above the node, because it has a subquery or an unbound parameter. Rows that
//!   the filter later removes would raise the threshold.
//! - The threshold defines the result, as it does for maximal patterns.
//!
//! `mining.pushdown = false` disables the rule only for calls that have a threshold option. In
//! other calls, only the pushed clauses bound the search.
//!
//! `PREPARE` optimizes a plan both before and after its parameters are bound, so the rule adds to
//! the operators that a node already has.

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::filter_pushdown::{lift_unevaluable_filters, push_filter};
use super::limit_pushdown::{LimitPushdown, push_limit};
use super::rank_filter::match_rank_filter;
use crate::common::mining_options::MiningOptions;
use crate::logical_plan::mining_node::MiningNode;

/// The name of the rule in `EXPLAIN VERBOSE`.
pub const PUSHDOWN_RULE_NAME: &str = "mining_pushdown";

/// Pushes filters, top-k sorts and limits into mining nodes.
#[derive(Debug)]
pub struct MiningPushdown;

impl OptimizerRule for MiningPushdown {
    fn name(&self) -> &str {
        PUSHDOWN_RULE_NAME
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let config = config.options();
        if let Some(node) = MiningNode::from_plan(&plan)
            && let Some(filtered_node) = lift_unevaluable_filters(node)?
        {
            return Ok(Transformed::yes(filtered_node));
        }
        if let LogicalPlan::Filter(filter) = &plan
            && let Some(node) = match_pushdown_target(&filter.input, &config)
        {
            return push_filter(node.clone(), &filter.predicate, &config).map(Transformed::yes);
        }
        if let LogicalPlan::Filter(filter) = &plan
            && let Some(pushdown) = match_rank_filter(filter)
        {
            return plan.map_children(|window| {
                window.map_children(|input| push_limit(input, pushdown.clone(), &config))
            });
        }
        match LimitPushdown::from_plan(&plan)? {
            Some(pushdown) => {
                plan.map_children(|input| push_limit(input, pushdown.clone(), &config))
            }
            None => Ok(Transformed::no(plan)),
        }
    }
}

/// Returns `plan` as a mining node, if it is one and the rule is enabled for it.
pub(super) fn match_pushdown_target<'a>(
    plan: &'a LogicalPlan,
    config: &ConfigOptions,
) -> Option<&'a MiningNode> {
    MiningNode::from_plan(plan).filter(|node| {
        MiningOptions::from_config(config).pushdown || node.call.needs_bounding_clause()
    })
}
