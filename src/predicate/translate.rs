//! Translates a SQL condition into a [`Predicate`]. It matches the expression forms that
//! DataFusion's simplifier produces.

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::functions_nested::expr_fn::{array_has_all, array_has_any};
use datafusion::logical_expr::expr::{Between, BinaryExpr, Case, Cast, InList};
use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};
use datafusion_mining_algorithms::constraint::{Interval, PatternMetric, PatternPart};

use super::Predicate;
use super::accepted_values::AcceptedValues;
use super::expr_matcher::{
    ExprMatcher, ItemList, is_integer_metric, match_function_call, match_metric,
};
use super::objectives::match_objective_bound;
use crate::encoding::to_list_array;
use crate::signature::scalar_to_f64;
use crate::signature::{ColumnRole, OutputColumn};

/// The maximum number of items of an `array_has_all` that become constraints. Each constraint costs
/// a pass over all distinct items; the residual predicate checks the remaining items.
const MAX_REQUIRED_ITEMS: usize = 16;

/// Translates `condition`, which refers to `columns`. Parts that are not recognized become
/// [`Predicate::Unknown`].
pub fn translate_condition(condition: &Expr, columns: &[OutputColumn]) -> Predicate {
    Translator { matcher: ExprMatcher { columns } }
        .translate_or_unknown(condition, AcceptedValues::TRUE)
}

impl ItemList<'_> {
    /// Translates a `condition` that is true for the list if it is true for every item
    /// (`is_universal`), or otherwise for at least one item.
    fn quantify_items(
        self,
        condition: Expr,
        is_universal: bool,
        accepted: AcceptedValues,
    ) -> Predicate {
        Predicate::Quantified {
            item_expr: self.to_item_expr(condition),
            expected: accepted.value,
            is_universal: is_universal == accepted.value,
        }
    }
}

/// Translates each subexpression into a predicate that is true if its value is one of the
/// `accepted` values. A method returns `None` for an expression that it does not recognize.
struct Translator<'a> {
    matcher: ExprMatcher<'a>,
}

impl Translator<'_> {
    fn translate_or_unknown(&self, expr: &Expr, accepted: AcceptedValues) -> Predicate {
        self.try_translate(expr, accepted).unwrap_or(Predicate::Unknown)
    }

    fn try_translate(&self, expr: &Expr, accepted: AcceptedValues) -> Option<Predicate> {
        use Operator::*;
        let translate_operands = |left, right| {
            vec![
                self.translate_or_unknown(left, accepted),
                self.translate_or_unknown(right, accepted),
            ]
        };
        Some(match expr {
            Expr::Alias(alias) => self.translate_or_unknown(&alias.expr, accepted),
            Expr::Literal(ScalarValue::Boolean(value), _) => accepted.translate_constant(*value),
            Expr::Not(inner) => self.translate_or_unknown(inner, accepted.through_not()),
            Expr::IsTrue(inner) => self.translate_or_unknown(inner, accepted.through_is(true)),
            Expr::IsFalse(inner) => self.translate_or_unknown(inner, accepted.through_is(false)),
            Expr::IsNotTrue(inner) => {
                self.translate_or_unknown(inner, accepted.through_not().through_is(true))
            }
            Expr::IsNotFalse(inner) => {
                self.translate_or_unknown(inner, accepted.through_not().through_is(false))
            }
            Expr::IsNull(inner) => self.translate_is_not_null(inner, accepted.through_not())?,
            Expr::IsNotNull(inner) => self.translate_is_not_null(inner, accepted)?,
            Expr::Case(case) => self.translate_case(case, accepted)?,
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => match (op, right.as_literal()) {
                (And, _) => accepted.translate_and(translate_operands(left, right)),
                (Or, _) => accepted.translate_or(translate_operands(left, right)),
                (IsNotDistinctFrom, Some(&ScalarValue::Boolean(Some(value)))) => {
                    self.translate_or_unknown(left, accepted.through_is(value))
                }
                (IsDistinctFrom, Some(&ScalarValue::Boolean(Some(value)))) => {
                    self.translate_or_unknown(left, accepted.through_not().through_is(value))
                }
                (_, Some(value)) => self.translate_comparison(left, *op, value, accepted)?,
                (_, None) => {
                    self.translate_comparison(right, op.swap()?, left.as_literal()?, accepted)?
                }
            },
            Expr::Between(Between { expr, negated, low, high }) => {
                let accepted = if *negated { accepted.through_not() } else { accepted };
                let translate_endpoint = |op, endpoint: &Expr| {
                    self.translate_comparison(expr, op, endpoint.as_literal()?, accepted)
                };
                accepted.translate_and(vec![
                    translate_endpoint(GtEq, low)?,
                    translate_endpoint(LtEq, high)?,
                ])
            }
            Expr::InList(InList { expr: inner, list, negated }) => {
                if let Some(item) = self
                    .matcher
                    .match_end_item(inner)
                    .filter(|_| list.iter().all(|value| value.as_literal().is_some()))
                {
                    return Some(item.quantify_items(expr.clone(), false, accepted));
                }
                let accepted = if *negated { accepted.through_not() } else { accepted };
                let translate_equality = |value: &Expr| {
                    self.translate_comparison(inner, Eq, value.as_literal()?, accepted)
                };
                accepted.translate_or(list.iter().map(translate_equality).collect::<Option<_>>()?)
            }
            Expr::Like(like) if like.pattern.as_literal().is_some() => self
                .matcher
                .match_end_item(&like.expr)?
                .quantify_items(expr.clone(), false, accepted),
            _ => self.translate_membership(expr, accepted)?,
        })
    }

    /// Translates a searched `CASE`. DataFusion plans `x <> ALL(list)` and similar forms as one.
    fn translate_case(&self, case: &Case, accepted: AcceptedValues) -> Option<Predicate> {
        if case.expr.is_some() {
            return None;
        }
        let else_predicate = case.else_expr.as_ref().map_or_else(
            || accepted.translate_constant(None),
            |value| self.translate_or_unknown(value, accepted),
        );
        Some(case.when_then_expr.iter().rev().fold(else_predicate, |otherwise, (when, then)| {
            let when_matches = vec![
                self.translate_or_unknown(when, AcceptedValues::TRUE),
                self.translate_or_unknown(then, accepted),
            ];
            let when_fails =
                vec![self.translate_or_unknown(when, AcceptedValues::NOT_TRUE), otherwise];
            Predicate::Or(vec![Predicate::And(when_matches), Predicate::And(when_fails)])
        }))
    }

    fn translate_is_not_null(&self, expr: &Expr, accepted: AcceptedValues) -> Option<Predicate> {
        let list = match match_function_call(expr) {
            Some(("array_position", [list, Expr::Literal(value, _), start @ ..])) => {
                let list = self.matcher.match_list(list)?;
                let is_from_start = start.iter().all(|start| *start == lit(1i64));
                return match value.is_null() {
                    true => (list.part != PatternPart::Vertices)
                        .then(|| accepted.translate_constant(Some(false))),
                    false => is_from_start
                        .then(|| list.quantify_items(expr.clone().is_not_null(), false, accepted)),
                };
            }
            Some(("array_min" | "array_max", [list])) => list,
            _ => expr,
        };
        // A vertex label can be NULL.
        let list = self.matcher.match_list(list).filter(|list| list.part != PatternPart::Vertices);
        list.map(|_| accepted.translate_constant(Some(true)))
    }

    /// Translates `array_has`, `array_has_any` or `array_has_all` of a list column and a literal.
    fn translate_membership(&self, expr: &Expr, accepted: AcceptedValues) -> Option<Predicate> {
        match match_function_call(expr)? {
            ("array_has" | "array_has_any", [list, Expr::Literal(..)])
            | ("array_has_any", [Expr::Literal(..), list]) => {
                Some(self.matcher.match_list(list)?.quantify_items(expr.clone(), false, accepted))
            }
            ("array_has_all", [list, Expr::Literal(items, _)]) => {
                self.translate_contains_all(list, &get_list_elements(items)?, accepted)
            }
            ("array_has_all", [Expr::Literal(items, _), list_expr]) => {
                let list = self.matcher.match_list(list_expr)?;
                let mut operands = vec![list.quantify_items(expr.clone(), true, accepted)];
                if accepted.value
                    && list_expr.try_as_col().is_some()
                    && matches!(list.column.role, ColumnRole::Set(_))
                {
                    let length_interval = Interval::at_most(get_list_elements(items)?.len() as f64);
                    operands.push(Predicate::InRange(
                        PatternMetric::Length(list.part),
                        length_interval,
                    ));
                }
                Some(Predicate::And(operands))
            }
            _ => None,
        }
    }

    /// Translates the condition that `list_expr` contains all of `items`.
    fn translate_contains_all(
        &self,
        list_expr: &Expr,
        items: &ArrayRef,
        accepted: AcceptedValues,
    ) -> Option<Predicate> {
        let list = self.matcher.match_list(list_expr)?;
        let contains_item = |index| {
            let item = SingleRowListArrayBuilder::new(items.slice(index, 1)).build_list_scalar();
            list.quantify_items(array_has_any(list_expr.clone(), lit(item)), false, accepted)
        };
        let unchecked_items = (items.len() > MAX_REQUIRED_ITEMS).then_some(Predicate::Unknown);
        let checked_items = (0..items.len().min(MAX_REQUIRED_ITEMS)).map(contains_item);
        Some(accepted.translate_and(checked_items.chain(unchecked_items).collect()))
    }

    /// Translates `expr op value`.
    fn translate_comparison(
        &self,
        expr: &Expr,
        op: Operator,
        value: &ScalarValue,
        accepted: AcceptedValues,
    ) -> Option<Predicate> {
        use Operator::*;
        if !matches!(op, Eq | NotEq | Lt | LtEq | Gt | GtEq) {
            return None;
        }
        if value.is_null() {
            return Some(accepted.translate_constant(None));
        }
        // Only a nullable column can make a comparison below NULL, and the translation assumes that
        // NULL is not accepted.
        if accepted.includes_null && self.matcher.has_nullable_column(expr) {
            return None;
        }
        let op = if accepted.value { op } else { op.negate()? };
        if let Some(item) = self.matcher.match_end_item(expr) {
            let comparison = binary_expr(expr.clone(), op, lit(value.clone()));
            return Some(item.quantify_items(comparison, false, AcceptedValues::TRUE));
        }
        if let Some(list) = self.matcher.match_list(expr).filter(|_| op == Eq) {
            return self.translate_list_equality(expr, list, value);
        }

        let translate_inequalities = |ops: [Operator; 2]| {
            let translate = |op| self.translate_inequality(expr, op, value);
            ops.map(|op| translate(op).unwrap_or(Predicate::Unknown)).to_vec()
        };
        match op {
            Eq => Some(Predicate::And(translate_inequalities([GtEq, LtEq]))),
            NotEq => Some(Predicate::Or(translate_inequalities([Lt, Gt]))),
            _ => self.translate_inequality(expr, op, value),
        }
    }

    /// Translates `expr = value`, where `expr` is `list`.
    fn translate_list_equality(
        &self,
        expr: &Expr,
        list: ItemList,
        value: &ScalarValue,
    ) -> Option<Predicate> {
        let items = get_list_elements(value)?;
        let contains_all_items = self.translate_contains_all(expr, &items, AcceptedValues::TRUE)?;
        let is_subset = array_has_all(lit(value.clone()), expr.clone());
        let contains_no_other_item = list.quantify_items(is_subset, true, AcceptedValues::TRUE);
        let length_predicate = if list.is_whole_column {
            let length = Interval::from_point(items.len() as f64);
            Predicate::InRange(PatternMetric::Length(list.part), length)
        } else {
            Predicate::Unknown
        };
        // The residual predicate checks the order of the elements.
        let order_predicate = Predicate::Unknown;
        Some(Predicate::And(vec![
            contains_all_items,
            contains_no_other_item,
            length_predicate,
            order_predicate,
        ]))
    }

    /// Translates `expr op value`, where `op` is `<`, `<=`, `>` or `>=` and only true is accepted.
    fn translate_inequality(
        &self,
        expr: &Expr,
        op: Operator,
        value: &ScalarValue,
    ) -> Option<Predicate> {
        use Operator::{Gt, GtEq, Lt};
        let is_lower_bound = matches!(op, Gt | GtEq);
        let operand = strip_float_cast(expr);
        if let Some((name @ ("array_min" | "array_max"), [list])) = match_function_call(operand) {
            let list = self.matcher.match_list(list)?;
            let is_universal = is_lower_bound == (name == "array_min");
            // Casting strings to numbers does not preserve their order.
            let is_order_preserving = operand == expr || self.matcher.is_numeric(operand);
            let comparison = binary_expr(expr.clone(), op, lit(value.clone()));
            return is_order_preserving
                .then(|| list.quantify_items(comparison, is_universal, AcceptedValues::TRUE));
        }

        if let Some(bound) = match_objective_bound(expr, op, value, self.matcher.columns) {
            return Some(Predicate::Reaches(bound));
        }
        let number = to_exact_f64(value)?;
        if let Some(metric) = match_metric(expr, self.matcher.columns) {
            let round_endpoint = |round_to_integer: fn(f64) -> f64, endpoint: f64| {
                if is_integer_metric(metric) { round_to_integer(endpoint) } else { endpoint }
            };
            let interval = match op {
                Gt => Interval::at_least(round_endpoint(f64::ceil, number.next_up())),
                GtEq => Interval::at_least(round_endpoint(f64::ceil, number)),
                Lt => Interval::at_most(round_endpoint(f64::floor, number.next_down())),
                _ => Interval::at_most(round_endpoint(f64::floor, number)),
            };
            return Some(Predicate::InRange(metric, interval));
        }
        if !is_lower_bound && self.matcher.is_rule_length(expr) {
            // The antecedent and the consequent each have at least one item, so each is shorter
            // than the rule.
            let max_side_length = if op == Lt { number.ceil() - 2.0 } else { number.floor() - 1.0 };
            let bound_side_length = |part| {
                Predicate::InRange(PatternMetric::Length(part), Interval::at_most(max_side_length))
            };
            let side_bounds = vec![
                bound_side_length(PatternPart::Antecedent),
                bound_side_length(PatternPart::Consequent),
                Predicate::Unknown,
            ];
            return Some(Predicate::And(side_bounds));
        }
        let interval =
            if is_lower_bound { Interval::at_least(number) } else { Interval::at_most(number) };
        let (item_expr, statistic) = self.matcher.match_statistic(operand)?;
        Some(Predicate::StatisticInRange { item_expr, statistic, interval })
    }
}

/// Returns the operand of a cast to `Float64`, which preserves numeric order, or else `expr`.
fn strip_float_cast(expr: &Expr) -> &Expr {
    match expr {
        Expr::Cast(Cast { expr, field }) if *field.data_type() == DataType::Float64 => expr,
        _ => expr,
    }
}

/// Converts `value` to a finite `f64`, if casting that back gives the same value.
fn to_exact_f64(value: &ScalarValue) -> Option<f64> {
    let number = scalar_to_f64(value).filter(|number| number.is_finite())?;
    (ScalarValue::from(number).cast_to(&value.data_type()).ok()? == *value).then_some(number)
}

/// Returns the elements of `list`, unless the list or an element is NULL.
fn get_list_elements(list: &ScalarValue) -> Option<ArrayRef> {
    let list = to_list_array(&list.to_array().ok()?).ok().filter(|list| list.is_valid(0))?;
    Some(list.value(0)).filter(|elements| elements.logical_null_count() == 0)
}
