//! Stores prepared statements unoptimized, so that `EXECUTE` runs the plan of the plain statement.
// UPSTREAM(datafusion): `PREPARE` optimizes before it coerces types, which changes results:
// `SELECT 1 UNION ALL SELECT 2.5` returns 1 and 2.

use std::sync::OnceLock;

use datafusion::common::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;

#[derive(Default)]
pub(super) struct PreparedStatements {
    /// A second context, without optimizer rules. It is created on first use.
    storage_ctx: OnceLock<SessionContext>,
}

impl PreparedStatements {
    /// Runs `PREPARE`, `EXECUTE` or `DEALLOCATE`. For `EXECUTE`, it returns the prepared plan with
    /// its parameters replaced, and does not run that plan.
    pub async fn execute_plan(
        &self,
        ctx: &SessionContext,
        plan: LogicalPlan,
    ) -> Result<LogicalPlan> {
        let storage_ctx = self.storage_ctx.get_or_init(|| {
            SessionStateBuilder::new().with_optimizer_rules(Vec::new()).build().into()
        });
        // `EXECUTE` evaluates its arguments with these options, such as the time zone.
        let options = ctx.copied_config().options().as_ref().clone();
        *storage_ctx.state_ref().write().config_mut().options_mut() = options;
        Ok(storage_ctx.execute_logical_plan(plan).await?.into_unoptimized_plan())
    }
}
