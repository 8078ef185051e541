//! Finds the columns of the relations in a `FROM` clause.
//!
//! Only the planner can resolve them, because they depend on the `WITH` queries and outer queries
//! in scope. So a copy of the statement is planned, in which a marker replaces the `FROM` clause. A
//! relation planner records the columns at the first marker, and aborts the planning with an error.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use datafusion::common::{Column, Result, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::planner::{
    RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    Ident, Join, JoinConstraint, JoinOperator, Select, TableAlias, TableFactor, TableWithJoins,
    VisitorMut,
};

use super::visit_statement;

/// The default dialect quotes no identifier with this character.
const MARKER_QUOTE: char = '[';

/// The `FROM` clause of one `SELECT`.
#[derive(Clone, Debug)]
pub struct ProbeResult {
    /// The result of `get_select_id`.
    pub select_id: String,
    /// The columns of each relation, from left to right. Joins in parentheses without an alias are
    /// flattened.
    pub relations: Vec<Vec<Column>>,
}

/// Identifies `select` within its statement by its position in the text.
pub fn get_select_id(select: &Select) -> String {
    select.select_token.0.span.start.to_string()
}

/// Returns the relations of the first `SELECT`, in planning order, for which `is_selected` returns
/// true.
pub async fn probe_relations(
    state: &SessionState,
    statement: &Statement,
    is_selected: fn(&Select) -> bool,
) -> Result<Option<ProbeResult>> {
    let mut statement = statement.clone();
    let mut marker = MarkerInserter { is_selected, has_marker: false };
    let ControlFlow::Continue(()) = visit_statement(&mut statement, &mut marker);
    if !marker.has_marker {
        return Ok(None);
    }
    let planner = Arc::new(MarkerPlanner::default());
    let mut state = state.clone();
    state.register_relation_planner(planner.clone())?;
    let result = state.statement_to_plan(statement).await;
    match planner.probe.get() {
        Some(result) => Ok(Some(result.clone())),
        None => result.map(|_| None),
    }
}

/// Replaces the `FROM` clause of each selected `SELECT` with a marker.
struct MarkerInserter {
    is_selected: fn(&Select) -> bool,
    has_marker: bool,
}

impl VisitorMut for MarkerInserter {
    type Break = Infallible;

    /// The marker is the cross join of all relations, with the id of `select` as its alias.
    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Infallible> {
        if !(self.is_selected)(select) {
            return ControlFlow::Continue(());
        }
        let mut relations = std::mem::take(&mut select.from).into_iter().flat_map(flatten_joins);
        if let Some(relation) = relations.next() {
            let joins = relations.map(|relation| Join {
                relation,
                global: false,
                join_operator: JoinOperator::CrossJoin(JoinConstraint::None),
            });
            let name = Ident::with_quote(MARKER_QUOTE, get_select_id(select));
            let marker = TableFactor::NestedJoin {
                table_with_joins: Box::new(TableWithJoins { relation, joins: joins.collect() }),
                alias: Some(TableAlias { explicit: true, name, columns: Vec::new(), at: None }),
            };
            select.from = vec![TableWithJoins { relation: marker, joins: Vec::new() }];
            self.has_marker = true;
        }
        ControlFlow::Continue(())
    }
}

fn flatten_joins(table: TableWithJoins) -> Vec<TableFactor> {
    let joined_relations = table.joins.into_iter().map(|join| join.relation);
    let flatten_relation = |relation| match relation {
        TableFactor::NestedJoin { table_with_joins, alias: None } => {
            flatten_joins(*table_with_joins)
        }
        relation => vec![relation],
    };
    std::iter::once(table.relation).chain(joined_relations).flat_map(flatten_relation).collect()
}

/// Records the columns of the first marker that is planned.
#[derive(Debug, Default)]
struct MarkerPlanner {
    probe: OnceLock<ProbeResult>,
}

impl RelationPlanner for MarkerPlanner {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let TableFactor::NestedJoin { table_with_joins, alias: Some(alias) } = &relation else {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        };
        if alias.name.quote_style != Some(MARKER_QUOTE) {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        }
        let mut relations = Vec::new();
        let mut column_count = 0;
        // A lateral relation can be planned only together with those before it.
        for join_count in 0..=table_with_joins.joins.len() {
            let mut prefix = table_with_joins.clone();
            prefix.joins.truncate(join_count);
            let plan =
                context.plan(TableFactor::NestedJoin { table_with_joins: prefix, alias: None })?;
            relations.push(plan.schema().columns().split_off(column_count));
            column_count = plan.schema().fields().len();
        }
        self.probe.get_or_init(|| ProbeResult { select_id: alias.name.value.clone(), relations });
        plan_err!("MarkerPlanner aborted planning after recording the columns of the FROM clause")
    }
}
