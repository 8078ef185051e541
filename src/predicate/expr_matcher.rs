//! Matches the operands of a condition: a pattern metric, a list of items, or a statistic of such a
//! list.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::{BinaryExpr, Cast};
use datafusion::logical_expr::{Expr, ExprSchemable, Operator};
use datafusion_mining_algorithms::constraint::{PatternMetric, PatternPart};

use super::{ItemExpr, ItemStatistic};
use crate::encoding::get_element_type;
use crate::signature::{ColumnRole, OutputColumn, build_schema};

/// Returns the output column that `expr` refers to, if `expr` is a column reference.
pub fn match_column<'a>(expr: &Expr, columns: &'a [OutputColumn]) -> Option<&'a OutputColumn> {
    let name = &expr.try_as_col()?.name;
    columns.iter().find(|column| column.field.name() == name)
}

/// Returns the count, support, length or rule measure that `expr` computes, if any.
pub fn match_metric(expr: &Expr, columns: &[OutputColumn]) -> Option<PatternMetric> {
    if let Expr::Cast(Cast { expr, field }) = expr {
        let is_lossless = |metric: &PatternMetric| match field.data_type() {
            DataType::Float64 => true,
            DataType::Int64 | DataType::UInt64 | DataType::Decimal128(20.., 0) => {
                is_integer_metric(*metric)
            }
            _ => false,
        };
        return match_metric(expr, columns).filter(is_lossless);
    }
    // For a list of lists, `cardinality` counts the items and `array_length` the inner lists.
    if let Some(("cardinality", [list])) = match_function_call(expr) {
        match match_column(list, columns).map(|column| column.role) {
            Some(ColumnRole::Events) => return Some(PatternMetric::Length(PatternPart::Whole)),
            Some(ColumnRole::Nested(part)) => return Some(PatternMetric::Length(part)),
            _ => {}
        }
    }
    if let Some(("cardinality" | "array_length", [list])) = match_function_call(expr) {
        let list = ExprMatcher { columns }.match_list(list).filter(|list| list.is_whole_column)?;
        return Some(PatternMetric::Length(list.part));
    }
    match match_column(expr, columns)?.role {
        ColumnRole::Count(_) => Some(PatternMetric::Count),
        ColumnRole::Support(_) => Some(PatternMetric::Support),
        ColumnRole::Length => Some(PatternMetric::Length(PatternPart::Whole)),
        ColumnRole::Measure(measure) => Some(PatternMetric::Measure(measure)),
        ColumnRole::Improvement => Some(PatternMetric::Improvement),
        _ => None,
    }
}

pub fn is_integer_metric(metric: PatternMetric) -> bool {
    matches!(metric, PatternMetric::Count | PatternMetric::Length(_))
}

/// Returns the name and the arguments of `expr`, if it calls a scalar function.
pub fn match_function_call(expr: &Expr) -> Option<(&str, &[Expr])> {
    match expr {
        Expr::ScalarFunction(call) => Some((call.name(), &call.args)),
        _ => None,
    }
}

/// A flat list with one value for each item of a pattern part.
#[derive(Clone, Copy)]
pub struct ItemList<'a> {
    pub column: &'a OutputColumn,
    pub part: PatternPart,
    /// Whether the list is the entire `column`, and not only its first or last element.
    pub is_whole_column: bool,
}

impl ItemList<'_> {
    pub fn to_item_expr(self, expr: Expr) -> ItemExpr {
        ItemExpr { column: self.column.clone(), part: self.part, expr }
    }
}

/// Matches expressions over the given output columns.
#[derive(Clone, Copy)]
pub struct ExprMatcher<'a> {
    pub columns: &'a [OutputColumn],
}

impl<'a> ExprMatcher<'a> {
    /// Whether `expr` is the sum of the lengths of a rule's antecedent and consequent.
    pub fn is_rule_length(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Cast(Cast { expr, field }) => {
                field.data_type().is_numeric() && self.is_rule_length(expr)
            }
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus, right }) => {
                let sides = [match_metric(left, self.columns), match_metric(right, self.columns)];
                let has_length_of = |part| sides.contains(&Some(PatternMetric::Length(part)));
                has_length_of(PatternPart::Antecedent) && has_length_of(PatternPart::Consequent)
            }
            _ => false,
        }
    }

    /// Whether `expr` refers to a column that can be NULL.
    pub fn has_nullable_column(&self, expr: &Expr) -> bool {
        let references = expr.column_refs();
        self.columns.iter().any(|column| {
            column.field.is_nullable()
                && references.iter().any(|reference| reference.name == *column.field.name())
        })
    }

    pub fn is_numeric(&self, expr: &Expr) -> bool {
        let data_type = build_schema(self.columns.iter()).and_then(|schema| expr.get_type(&schema));
        data_type.is_ok_and(|data_type| data_type.is_numeric())
    }

    /// Matches `array_sum(list)`, `array_avg(list)` or `array_max(list) - array_min(list)`.
    pub fn match_statistic(&self, expr: &Expr) -> Option<(ItemExpr, ItemStatistic)> {
        if let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Minus, right }) = expr {
            let (Some(("array_max", [list])), Some(("array_min", [min_list]))) =
                (match_function_call(left), match_function_call(right))
            else {
                return None;
            };
            return (list == min_list).then_some((
                self.match_list(list)?.to_item_expr((**left).clone()),
                ItemStatistic::Range,
            ));
        }
        match match_function_call(expr)? {
            ("array_sum", [list]) => {
                Some((self.match_list(list)?.to_item_expr(expr.clone()), ItemStatistic::Sum))
            }
            ("array_avg", [list]) => {
                Some((self.match_list(list)?.to_item_expr(expr.clone()), ItemStatistic::Average))
            }
            _ => None,
        }
    }

    /// Matches a flat list column, the first or last event of a sequence, a flattened list of
    /// events, or a cast of any of these to another flat list.
    pub fn match_list(&self, expr: &Expr) -> Option<ItemList<'a>> {
        if let Expr::Cast(Cast { expr, field }) = expr {
            let is_flat = |element| get_element_type(element).is_none();
            let is_list = matches!(field.data_type(), DataType::List(_) | DataType::LargeList(_));
            return self
                .match_list(expr)
                .filter(|_| is_list && get_element_type(field.data_type()).is_some_and(is_flat));
        }
        if let Some(end_event) = self.match_end_element(
            expr,
            ColumnRole::Events,
            PatternPart::FirstEvent,
            PatternPart::LastEvent,
        ) {
            return Some(end_event);
        }
        if let Some(("flatten", [nested])) = match_function_call(expr) {
            let column = match_column(nested, self.columns)?;
            let part = match column.role {
                ColumnRole::Nested(part) => part,
                ColumnRole::Events => PatternPart::Whole,
                _ => return None,
            };
            return Some(ItemList { column, part, is_whole_column: true });
        }
        let column = match_column(expr, self.columns)?;
        let part = match column.role {
            ColumnRole::Set(part) | ColumnRole::List(part) => part,
            ColumnRole::Sequence => PatternPart::Whole,
            _ => return None,
        };
        Some(ItemList { column, part, is_whole_column: true })
    }

    /// Matches the first or last item of a sequence.
    pub fn match_end_item(&self, expr: &Expr) -> Option<ItemList<'a>> {
        match expr {
            Expr::Cast(Cast { expr, .. }) => self.match_end_item(expr),
            _ => self.match_end_element(
                expr,
                ColumnRole::Sequence,
                PatternPart::FirstItem,
                PatternPart::LastItem,
            ),
        }
    }

    /// Matches `column[1]` or `column[-1]` for a column with `role`.
    fn match_end_element(
        &self,
        expr: &Expr,
        role: ColumnRole,
        first_part: PatternPart,
        last_part: PatternPart,
    ) -> Option<ItemList<'a>> {
        let ("array_element", [list, Expr::Literal(ScalarValue::Int64(Some(index @ (1 | -1))), _)]) =
            match_function_call(expr)?
        else {
            return None;
        };
        let column = match_column(list, self.columns).filter(|column| column.role == role)?;
        Some(ItemList {
            column,
            part: if *index == 1 { first_part } else { last_part },
            is_whole_column: false,
        })
    }
}
