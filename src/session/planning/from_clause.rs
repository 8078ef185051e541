//! Rewrites `USING` and `NATURAL` joins to `ON`, and tracks the columns that a `FROM` clause
//! exposes.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::common::{Column, Result, internal_datafusion_err, plan_err};
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgumentList, FunctionArguments, Ident,
    JoinConstraint, JoinOperator, ObjectName, Query, SelectItem, TableFactor, TableWithJoins,
    VisitMut, VisitorMut,
};

use crate::session::sql_text::quote_identifier_if_needed;

/// A column of a `FROM` clause, and the expression that selects it after the rewrite.
#[derive(Clone)]
pub struct FromColumn {
    pub name: String,
    pub expr: Expr,
    /// Whether the column replaces the key columns of both sides of a `USING` or `NATURAL` join.
    pub is_key: bool,
}

impl From<&Column> for FromColumn {
    fn from(column: &Column) -> Self {
        let qualifiers = column.relation.iter().flat_map(|relation| relation.to_vec());
        let parts =
            qualifiers.chain([column.name.clone()]).map(|part| Ident::with_quote('"', part));
        let mut parts: Vec<_> = parts.collect();
        let expr = match parts.len() {
            1 => Expr::Identifier(parts.remove(0)),
            _ => Expr::CompoundIdentifier(parts),
        };
        Self { name: column.name.clone(), expr, is_key: false }
    }
}

impl FromColumn {
    pub fn to_select_item(&self) -> SelectItem {
        let has_name = match &self.expr {
            Expr::Identifier(name) => name.value == self.name,
            Expr::CompoundIdentifier(parts) => {
                parts.last().is_some_and(|part| part.value == self.name)
            }
            _ => false,
        };
        let expr = self.expr.clone();
        if has_name {
            return SelectItem::UnnamedExpr(expr);
        }
        SelectItem::ExprWithAlias { expr, alias: Ident::with_quote('"', &self.name) }
    }
}

/// The columns that `*` expands to, in order.
#[derive(Clone, Default)]
pub struct FromColumns(pub Vec<FromColumn>);

type RelationColumns<'a> = std::slice::Iter<'a, Vec<Column>>;

impl FromColumns {
    /// Rewrites the joins in `from`, and returns its output columns. `relations` has the columns of
    /// each relation in `from`, from left to right.
    pub fn rewrite_joins(from: &mut [TableWithJoins], relations: &[Vec<Column>]) -> Result<Self> {
        let mut relations = relations.iter();
        let mut columns = Vec::new();
        for table in from {
            columns.extend(Self::rewrite_table(table, &mut relations)?.0);
        }
        Ok(Self(columns))
    }

    fn rewrite_table(table: &mut TableWithJoins, relations: &mut RelationColumns) -> Result<Self> {
        let mut left = Self::rewrite_relation(&mut table.relation, relations)?;
        for join in &mut table.joins {
            left.replace_keys(&mut join.relation);
            let right = Self::rewrite_relation(&mut join.relation, relations)?;
            left = left.rewrite_join(right, &mut join.join_operator)?;
        }
        Ok(left)
    }

    fn rewrite_relation(
        relation: &mut TableFactor,
        relations: &mut RelationColumns,
    ) -> Result<Self> {
        if let TableFactor::NestedJoin { table_with_joins, alias: None } = relation {
            return Self::rewrite_table(table_with_joins, relations);
        }
        let columns = relations.next().ok_or_else(|| {
            internal_datafusion_err!(
                "ProbeResult::relations has no entry for the relation {relation}"
            )
        })?;
        Ok(Self(columns.iter().map(FromColumn::from).collect()))
    }

    /// Rewrites the constraint of `operator`, and returns the columns of the join of `self` and
    /// `right`.
    fn rewrite_join(mut self, mut right: Self, operator: &mut JoinOperator) -> Result<Self> {
        use JoinOperator::{
            FullOuter, LeftAnti, LeftSemi, Right, RightAnti, RightOuter, RightSemi,
        };
        let key_names = match get_constraint(operator) {
            Some(JoinConstraint::Using(names)) => names
                .iter()
                .map(|name| get_identifier(name).map(fold_case))
                .collect::<Result<_>>()?,
            Some(JoinConstraint::Natural) => self.find_common_names(&right)?,
            Some(JoinConstraint::On(condition)) => {
                Self([&self.0[..], &right.0].concat()).replace_keys(condition);
                Vec::new()
            }
            _ => Vec::new(),
        };
        let right_columns = right.clone();
        let mut equalities = Vec::new();
        for name in &key_names {
            let left_index = self.find_column(name, "the left side of the join")?;
            let right_key = right.0.remove(right.find_column(name, "the right side of the join")?);
            let key = &mut self.0[left_index];
            equalities.push(make_binary(
                key.expr.clone(),
                BinaryOperator::Eq,
                right_key.expr.clone(),
            ));
            key.is_key = true;
            match operator {
                Right(_) | RightOuter(_) => key.expr = right_key.expr,
                FullOuter(_) => key.expr = make_coalesce(key.expr.clone(), right_key.expr),
                _ => {}
            }
        }
        let condition = equalities
            .into_iter()
            .reduce(|left, right| make_binary(left, BinaryOperator::And, right));
        if let (Some(constraint), Some(condition)) = (get_constraint(operator), condition) {
            *constraint = JoinConstraint::On(condition);
        }
        match operator {
            LeftSemi(_) | LeftAnti(_) => Ok(self),
            RightSemi(_) | RightAnti(_) => Ok(right_columns),
            _ => Ok(Self([self.0, right.0].concat())),
        }
    }

    /// Returns the keys of a natural join: the column names common to `self` and `right`, ignoring
    /// letter case.
    fn find_common_names(&self, right: &Self) -> Result<Vec<Ident>> {
        let names = right.0.iter().map(|column| Ident::new(&column.name));
        let names: Vec<_> = names.filter(|name| !self.find_matches(name).is_empty()).collect();
        if names.is_empty() {
            return plan_err!(
                "NATURAL JOIN has no common column between ({}) and ({}); specify the condition \
                 with ON, or use CROSS JOIN",
                self.format_column_names(),
                right.format_column_names()
            );
        }
        Ok(names)
    }

    fn format_column_names(&self) -> String {
        let names: Vec<_> =
            self.0.iter().map(|column| quote_identifier_if_needed(&column.name)).collect();
        names.join(", ")
    }

    /// Returns the indices of the columns named exactly `name`. If there are none and `name` is
    /// unquoted, returns the indices of the case-insensitive matches.
    fn find_matches(&self, name: &Ident) -> Vec<usize> {
        let find_indices = |is_match: &dyn Fn(&str) -> bool| -> Vec<_> {
            (0..self.0.len()).filter(|&index| is_match(&self.0[index].name)).collect()
        };
        let exact_matches = find_indices(&|column| column == name.value);
        if !exact_matches.is_empty() || name.quote_style.is_some() {
            return exact_matches;
        }
        let lowercase_name = name.value.to_lowercase();
        find_indices(&|column| column.to_lowercase() == lowercase_name)
    }

    /// Returns the index of the only column that matches `name`. `source` describes the columns in
    /// errors.
    pub fn find_column(&self, name: &Ident, source: &str) -> Result<usize> {
        match self.find_matches(name)[..] {
            [index] => Ok(index),
            [] => {
                let names = self.format_column_names();
                plan_err!("there is no column {name} in {source}, which has: {names}")
            }
            _ => plan_err!("{name} is ambiguous: more than one column in {source} has that name"),
        }
    }

    /// Returns the join key if `expr` is its unqualified name.
    pub fn find_key(&self, expr: &Expr) -> Option<&FromColumn> {
        let Expr::Identifier(name) = expr else { return None };
        let [index] = self.find_matches(&fold_case(name))[..] else { return None };
        Some(&self.0[index]).filter(|column| column.is_key)
    }

    /// Replaces unqualified names of join keys in `node`, except in its subqueries.
    pub fn replace_keys(&self, node: &mut impl VisitMut) {
        if self.0.iter().any(|column| column.is_key) {
            let ControlFlow::Continue(()) =
                node.visit(&mut KeyReplacer { columns: self, subquery_depth: 0 });
        }
    }
}

/// The visitor of `FromColumns::replace_keys`.
struct KeyReplacer<'a> {
    columns: &'a FromColumns,
    subquery_depth: usize,
}

impl VisitorMut for KeyReplacer<'_> {
    type Break = Infallible;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.subquery_depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.subquery_depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        if let Some(key) = self.columns.find_key(expr).filter(|_| self.subquery_depth == 0) {
            *expr = key.expr.clone();
        }
        ControlFlow::Continue(())
    }
}

/// Whether `table` has a `USING` or `NATURAL` join that `FromColumns::rewrite_joins` rewrites.
pub fn has_named_join(table: &TableWithJoins) -> bool {
    let has_nested_join = |relation: &TableFactor| match relation {
        TableFactor::NestedJoin { table_with_joins, alias: None } => {
            has_named_join(table_with_joins)
        }
        _ => false,
    };
    has_nested_join(&table.relation)
        || table.joins.iter().any(|join| {
            let mut operator = join.join_operator.clone();
            let constraint = get_constraint(&mut operator);
            matches!(constraint, Some(JoinConstraint::Using(_) | JoinConstraint::Natural))
                || has_nested_join(&join.relation)
        })
}

/// Returns `None` for a cross join, and for the operators that DataFusion rejects.
fn get_constraint(operator: &mut JoinOperator) -> Option<&mut JoinConstraint> {
    match operator {
        JoinOperator::Join(constraint)
        | JoinOperator::Inner(constraint)
        | JoinOperator::Left(constraint)
        | JoinOperator::LeftOuter(constraint)
        | JoinOperator::Right(constraint)
        | JoinOperator::RightOuter(constraint)
        | JoinOperator::FullOuter(constraint)
        | JoinOperator::LeftSemi(constraint)
        | JoinOperator::RightSemi(constraint)
        | JoinOperator::LeftAnti(constraint)
        | JoinOperator::RightAnti(constraint) => Some(constraint),
        _ => None,
    }
}

/// Returns the only part of `name`, or an error if it is qualified.
pub fn get_identifier(name: &ObjectName) -> Result<&Ident> {
    match name.0.first().and_then(|part| part.as_ident()) {
        Some(identifier) if name.0.len() == 1 => Ok(identifier),
        _ => plan_err!("expected a column name without a qualifier, but found {name}"),
    }
}

/// The name that DataFusion gives `identifier`: in lower case, unless it is quoted.
pub fn normalize_identifier(identifier: &Ident) -> String {
    match identifier.quote_style {
        Some(_) => identifier.value.clone(),
        None => identifier.value.to_ascii_lowercase(),
    }
}

fn fold_case(identifier: &Ident) -> Ident {
    Ident { value: normalize_identifier(identifier), ..*identifier }
}

fn make_binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) }
}

fn make_coalesce(left: Expr, right: Expr) -> Expr {
    let args = [left, right].map(|expr| FunctionArg::Unnamed(expr.into())).into();
    let args = FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() };
    Expr::Function(Function {
        name: Ident::new("coalesce").into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(args),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}
