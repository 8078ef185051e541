//! Adds the mining functions, and the planners and rules that they need, to a session.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::FunctionRegistry;
use datafusion::prelude::SessionContext;

use crate::common::mining_options::MiningOptions;
use crate::common::{session_state, to_timestamp};
use crate::functions::significance::adjust_p_value;
use crate::functions::{FUNCTIONS, demo_shop};
use crate::logical_plan::itemset_comparisons::CheckItemsetComparisons;
use crate::logical_plan::{aggregate, relation_planner, table_lookup};
use crate::optimizer::{prune_columns, pushdown};
use crate::physical_plan::planner;

/// Adds the mining functions and aggregates to a session.
///
/// The session keeps its own query planner, catalogs, memory pool and runtime. No mining function
/// opens a file; [`register_readers`](crate::register_readers) adds the file readers. Calling
/// `register` again has no effect.
pub fn register(context: &SessionContext) -> Result<()> {
    demo_shop::register_demo_shop(context)?;
    to_timestamp::register_zoned_to_timestamp(context);
    let state = context.state_ref();
    let mut state = state.write();
    let mut rules = state.optimizers().to_vec();
    if rules.iter().any(|rule| rule.name() == pushdown::PUSHDOWN_RULE_NAME) {
        return Ok(());
    }

    // The pushdown must run before common subexpression elimination, which would move parts of a
    // predicate into a projection.
    let filter_rule_index = rules.iter().rposition(|rule| rule.name() == "push_down_filter");
    rules.insert(
        filter_rule_index.map_or(rules.len(), |index| index + 1),
        Arc::new(pushdown::MiningPushdown),
    );
    rules.push(Arc::new(prune_columns::PruneColumns));

    if state.config_options().extensions.get::<MiningOptions>().is_none() {
        state.config_mut().options_mut().extensions.insert(MiningOptions::default());
    }
    state.register_relation_planner(Arc::new(relation_planner::MiningRelationPlanner {
        functions: FUNCTIONS,
    }))?;
    for &function in FUNCTIONS {
        state.register_udtf(function.name, Arc::new(table_lookup::TableLookup(function.name)));
        if let Some(aggregate) = aggregate::create_aggregate_udf(function) {
            state.register_udaf(Arc::new(aggregate))?;
        }
    }
    state.register_udwf(Arc::new(adjust_p_value::create_window_udf()))?;

    let planner = planner::MiningQueryPlanner { host_planner: Arc::clone(state.query_planner()) };
    session_state::prepend_analyzer_rule(&mut state, Arc::new(CheckItemsetComparisons))?;
    session_state::set_optimizer_rules(&mut state, rules)?;
    session_state::set_query_planner(&mut state, Arc::new(planner))
}
