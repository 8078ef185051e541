//! Simplifies, classifies and plans the expressions that a mining operator evaluates itself.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{FieldRef, Schema};
use datafusion::catalog::Session;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, ExprSchemable, Volatility, lit};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

/// Coerces the types in `expr` and folds its constants. `now()` is left to the optimizer, because a
/// view or a prepared statement is executed later than it is planned.
pub fn simplify_expr(expr: Expr, schema: &DFSchema, config: &Arc<ConfigOptions>) -> Result<Expr> {
    if let Expr::Literal(..) | Expr::Column(_) = expr {
        return Ok(expr);
    }
    let simplifier = create_simplifier(schema, config);
    simplifier.simplify(simplifier.coerce(expr, schema)?)
}

/// Creates the physical expression for `expr`. It must satisfy [`can_evaluate_on_batch`], so that
/// planning needs only `config` and no session.
pub fn plan_physical_expr(
    expr: &Expr,
    schema: &DFSchema,
    config: &Arc<ConfigOptions>,
) -> Result<Arc<dyn PhysicalExpr>> {
    let expr = create_simplifier(schema, config).coerce(expr.clone(), schema)?;
    let properties =
        ExecutionProps { config_options: Some(Arc::clone(config)), ..ExecutionProps::new() };
    create_physical_expr(&expr, schema, &properties, &Default::default())
}

/// Evaluates a [deferred constant](is_deferred_constant) to a literal, unless a parameter is
/// unbound.
pub fn evaluate_constant(expr: Expr, session: &dyn Session) -> Result<Expr> {
    let schema = DFSchema::empty();
    let expr = simplify_expr(expr, &schema, session.config().options())?;
    if expr.as_literal().is_some() || is_parameterized(&expr) {
        return Ok(expr);
    }
    let batch_options = RecordBatchOptions::new().with_row_count(Some(1));
    let batch =
        RecordBatch::try_new_with_options(Arc::new(Schema::empty()), vec![], &batch_options)?;
    let value = session.create_physical_expr(expr, &schema)?.evaluate(&batch)?.into_array(1)?;
    Ok(lit(ScalarValue::try_from_array(&value, 0)?))
}

/// Returns the field that `expr` produces on `schema`. The field's name appears in items and group
/// columns, so it omits table qualifiers: patterns from different tables must be comparable.
pub fn compute_expr_field(
    expr: &Expr,
    schema: &DFSchema,
    config: &Arc<ConfigOptions>,
) -> Result<FieldRef> {
    let field = simplify_expr(expr.clone(), schema, config)?.to_field(schema)?.1;
    let name = match expr {
        Expr::Alias(alias) => alias.name.clone(),
        _ => unnormalize_col(expr.clone()).human_display().to_string(),
    };
    Ok(Arc::new(field.as_ref().clone().with_name(name)))
}

/// Applies `config`, such as the time zone, to the functions of a deserialized expression.
// UPSTREAM(datafusion-proto): functions are looked up by name, and keep the registry's settings.
#[cfg(feature = "cluster")]
pub fn configure_functions(expr: Expr, config: &ConfigOptions) -> Result<Expr> {
    use datafusion::common::tree_node::{Transformed, TransformedResult};
    let configure_function = |mut expr| {
        if let Expr::ScalarFunction(call) = &mut expr
            && let Some(function) = call.func.inner().with_updated_config(config)
        {
            call.func = Arc::new(function);
        }
        Ok(Transformed::yes(expr))
    };
    expr.transform_up(configure_function).data()
}

fn create_simplifier(schema: &DFSchema, config: &Arc<ConfigOptions>) -> ExprSimplifier {
    let context = SimplifyContext::builder().with_schema(schema.clone().into());
    ExprSimplifier::new(context.with_config_options(Arc::clone(config)).build())
}

/// Whether `expr` depends only on its input batch: it has no subquery, parameter, variable, async
/// function or stable function such as `now()`.
pub fn can_evaluate_on_batch(expr: &Expr) -> bool {
    !contains_node(expr, |node| match node {
        Expr::ScalarFunction(call) => {
            call.func.signature().volatility == Volatility::Stable || call.func.as_async().is_some()
        }
        Expr::HigherOrderFunction(call) => call.func.signature().volatility == Volatility::Stable,
        Expr::Placeholder(_) | Expr::ScalarVariable(..) | Expr::OuterReferenceColumn(..) => true,
        _ => is_subquery(node),
    })
}

/// Whether `expr` has parameters, and becomes a constant once they are bound.
pub fn is_parameterized(expr: &Expr) -> bool {
    contains_node(expr, |node| matches!(node, Expr::Placeholder(_))) && is_deferred_constant(expr)
}

/// Whether `expr` is a constant whose value is known only when the statement is executed, because
/// it contains a parameter, a variable or a stable function such as `now()`.
pub fn is_deferred_constant(expr: &Expr) -> bool {
    let depends_on_rows = |node: &Expr| {
        matches!(node, Expr::Column(_) | Expr::OuterReferenceColumn(..)) || is_subquery(node)
    };
    !can_evaluate_on_batch(expr) && !expr.is_volatile() && !contains_node(expr, depends_on_rows)
}

fn is_subquery(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_) | Expr::SetComparison(_)
    )
}

fn contains_node(expr: &Expr, predicate: impl Fn(&Expr) -> bool) -> bool {
    expr.exists(|node| Ok(predicate(node))).unwrap_or(true)
}
