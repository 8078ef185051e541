//! Makes `FROM t` without a `SELECT` return all columns of `t`, as in DuckDB.
// UPSTREAM(datafusion-sql): such a query returns no columns, and cannot have a `WHERE` clause.

use std::mem;

use crate::session::sql_text::{Token, tokenize_sql};

const SET_OPERATORS: &[&str] = &["union", "intersect", "except"];

/// A scope can contain a query without `SELECT` only if it starts with one of these keywords.
const QUERY_START_KEYWORDS: &[&str] = &[
    "from", "with", "create", "insert", "explain", "describe", "prepare", "all", "distinct", "by",
];

/// A `FROM` directly after one of these keywords does not start a query.
const NON_QUERY_FROM_KEYWORDS: &[&str] = &["delete", "trim"];

/// The tokens at one level of parentheses, up to a set operator or a pipe operator.
#[derive(Default)]
struct QueryScope {
    /// `None` before the first token.
    can_be_query: Option<bool>,
    has_select: bool,
    /// The byte offset of the first `FROM` that can start a query.
    from_offset: Option<usize>,
}

/// Inserts `SELECT *` before the `FROM` of each query or subquery that has no `SELECT`.
pub(super) fn insert_missing_selects(sql: &str) -> String {
    let mut scope = QueryScope::default();
    let mut outer_scopes = Vec::new();
    let mut finished_scopes = Vec::new();
    let mut previous_token: Option<Token> = None;
    // Whether a `FROM` at the current token would be part of another construct.
    let mut is_non_query_from = false;

    for token in tokenize_sql(sql).filter(|token| !token.is_whitespace_or_comment()) {
        let follows_any_of = |words| previous_token.is_some_and(|token| token.is_any_of(words));
        let can_be_query = *scope.can_be_query.get_or_insert(token.is_any_of(QUERY_START_KEYWORDS));
        scope.has_select |= token.is_any_of(&["select"]);
        if can_be_query && !is_non_query_from && token.is_any_of(&["from"]) {
            scope.from_offset.get_or_insert(token.start);
        }

        let is_set_operator = token.is_any_of(SET_OPERATORS) && !follows_any_of(&["as", "."]);
        if token.text == "(" {
            outer_scopes.push(mem::take(&mut scope));
        } else if token.text == ")" {
            finished_scopes.push(mem::replace(&mut scope, outer_scopes.pop().unwrap_or_default()));
        } else if token.text == "|>" || is_set_operator {
            finished_scopes.push(mem::take(&mut scope));
        }

        // The cases are `IS [NOT] DISTINCT FROM`, `DELETE FROM` and `trim(FROM`.
        is_non_query_from = follows_any_of(&["is", "not"])
            || token.is_any_of(NON_QUERY_FROM_KEYWORDS)
            || (is_non_query_from && token.text == "(");
        previous_token = Some(token);
    }
    finished_scopes.push(scope);

    let mut split_offsets = vec![0, sql.len()];
    let scopes_without_select = finished_scopes.iter().filter(|scope| !scope.has_select);
    split_offsets.extend(scopes_without_select.filter_map(|scope| scope.from_offset));
    split_offsets.sort_unstable();
    let fragments: Vec<_> =
        split_offsets.array_windows().map(|&[start, end]| &sql[start..end]).collect();
    fragments.join("SELECT * ")
}

#[cfg(test)]
mod tests {
    use super::insert_missing_selects;

    #[test]
    fn inserts_select_only_into_queries_that_lack_it() {
        // `@` marks each position at which `SELECT *` is expected.
        for marked_sql in [
            "@FROM t WHERE a IS DISTINCT FROM b",
            "COPY (@from t) TO 'FROM'",
            "CREATE TABLE u AS @FROM f((@FROM t), 1)",
            "INSERT INTO u (a) @FROM t",
            "EXPLAIN WITH u AS (@FROM t) @FROM u UNION ALL @FROM t EXCEPT @FROM v",
            "FROM t SELECT a",
            "@FROM t |> SELECT a",
            "DESCRIBE @FROM t",
            "SELECT count(DISTINCT a IS DISTINCT FROM 3), count(ALL a IS NOT DISTINCT FROM 3) FROM t",
            "SELECT * EXCEPT (a) FROM t",
            "SELECT extract(year FROM a), trim(FROM b), (a IS DISTINCT FROM b) FROM t",
            "SELECT 1 AS intersect, t.union FROM t",
            "EXPLAIN DELETE FROM t",
            "SHOW COLUMNS FROM t",
        ] {
            let actual = insert_missing_selects(&marked_sql.replace('@', ""));
            assert_eq!(actual, marked_sql.replace('@', "SELECT * "));
        }
    }
}
