//! Rejects a statement whose syntax tree could overflow the stack.
//!
//! The parser limits nesting, but it builds chains such as `a + b + ...`, `INT[][]...` and
//! `... UNION ...` in a loop, and later passes recurse over them. So the depth is bounded from the
//! tokens, before parsing. Lists are flat, and may have any length.
// UPSTREAM(sqlparser): the recursion limit does not count the depth of such chains.

use datafusion::common::{Result, plan_err};

use crate::session::sql_text::{Token, TokenKind, tokenize_sql};

const MAX_EXPRESSION_TOKENS: usize = 20_000;
const MAX_RELATIONS: usize = 2_000;
const MAX_TYPE_DEPTH: usize = 64;

/// Each of these operators adds one level to the logical plan.
const RELATION_OPERATORS: &[&str] = &["union", "intersect", "except", "minus", "join", "|>"];
/// After these keywords, a comma does not separate relations.
const LIST_KEYWORDS: &[&str] = &["select", "values", "where", "by"];

/// Upper bounds on the depth of the syntax tree.
#[derive(Clone, Copy, Default)]
struct TreeDepth {
    expression_tokens: usize,
    relation_count: usize,
}

/// The text between a pair of brackets, or between `CASE` and `END`.
#[derive(Default)]
struct BracketScope {
    is_case: bool,
    has_relation_list: bool,
    relation_count: usize,
    /// The tokens of the current list element, without those in nested scopes.
    element_tokens: usize,
    /// The maximum `expression_tokens` of the scopes nested in the current list element.
    nested_tokens: usize,
    /// The maximum over the completed list elements and nested scopes.
    max_depth: TreeDepth,
}

impl BracketScope {
    fn finish_element(&mut self) {
        let token_count = self.element_tokens + self.nested_tokens;
        self.max_depth.expression_tokens = self.max_depth.expression_tokens.max(token_count);
        self.element_tokens = 0;
        self.nested_tokens = 0;
    }

    fn add_nested(&mut self, nested: Self) {
        let depth = nested.into_depth();
        self.nested_tokens = self.nested_tokens.max(depth.expression_tokens);
        self.max_depth.relation_count = self.max_depth.relation_count.max(depth.relation_count);
    }

    fn into_depth(mut self) -> TreeDepth {
        self.finish_element();
        self.max_depth.relation_count += self.relation_count;
        self.max_depth
    }
}

/// Returns an error if `sql` exceeds `MAX_TYPE_DEPTH`, `MAX_RELATIONS` or `MAX_EXPRESSION_TOKENS`.
/// Within these limits, planning fits in a stack of `STACK_BYTES`.
pub fn check_depth(sql: &str) -> Result<()> {
    let tokens: Vec<_> =
        tokenize_sql(sql).filter(|token| !token.is_whitespace_or_comment()).collect();
    let TreeDepth { expression_tokens, relation_count } = compute_depth(&tokens);
    let type_depth = compute_type_depth(&tokens);
    if type_depth > MAX_TYPE_DEPTH {
        plan_err!(
            "a type or a chain of subscripts has {type_depth} levels, more than the limit of \
             {MAX_TYPE_DEPTH}"
        )
    } else if relation_count > MAX_RELATIONS {
        plan_err!(
            "a query chains {relation_count} set operations, joins or WITH queries, more than the \
             limit of {MAX_RELATIONS}; store a subquery in a table, or use a VALUES list"
        )
    } else if expression_tokens > MAX_EXPRESSION_TOKENS {
        plan_err!(
            "an expression chains {expression_tokens} tokens, more than the limit of \
             {MAX_EXPRESSION_TOKENS}; group its terms in parentheses, or use a list, as in \
             x IN (1, 2, 3)"
        )
    } else {
        Ok(())
    }
}

fn compute_depth(tokens: &[Token]) -> TreeDepth {
    let mut scope = BracketScope::default();
    let mut outer_scopes = Vec::new();
    for token in tokens {
        scope.element_tokens += 1;
        if token.is_any_of(&["(", "[", "{", "case"]) {
            let nested =
                BracketScope { is_case: token.is_any_of(&["case"]), ..BracketScope::default() };
            outer_scopes.push(std::mem::replace(&mut scope, nested));
        } else if token.is_any_of(&[")", "]", "}"]) || (scope.is_case && token.is_any_of(&["end"]))
        {
            let nested = std::mem::replace(&mut scope, outer_scopes.pop().unwrap_or_default());
            scope.add_nested(nested);
        } else if token.text == "," || (scope.is_case && token.is_any_of(&["when"])) {
            scope.relation_count += usize::from(scope.has_relation_list);
            scope.finish_element();
        } else if token.is_any_of(RELATION_OPERATORS) {
            scope.relation_count += 1;
            scope.finish_element();
        } else if token.is_any_of(&["from", "with"]) {
            scope.has_relation_list = true;
        } else if token.is_any_of(LIST_KEYWORDS) {
            scope.has_relation_list = false;
        }
    }
    while let Some(outer) = outer_scopes.pop() {
        let nested = std::mem::replace(&mut scope, outer);
        scope.add_nested(nested);
    }
    scope.into_depth()
}

/// Returns the maximum nesting depth of a type in any syntax: `INT[][]`, `ARRAY<ARRAY<INT>>` or
/// `'List(List(Int32))'`.
fn compute_type_depth(tokens: &[Token]) -> usize {
    let mut max_depth = 0;
    let mut suffix_count = 0;
    let mut angle_depth = 0_usize;
    let has_arrow_cast =
        tokens.iter().any(|token| token.is_any_of(&["arrow_cast", "arrow_try_cast"]));
    for (previous, token) in tokens.iter().zip(tokens.iter().skip(1)) {
        match token.text {
            "[" if previous.text == "]" => suffix_count += 1,
            "[" => suffix_count = 1,
            "<" if previous.is_any_of(&["array", "struct"]) => angle_depth += 1,
            ">" | ">>" => angle_depth = angle_depth.saturating_sub(token.text.len()),
            text if has_arrow_cast && token.kind == TokenKind::StringLiteral => {
                max_depth = max_depth.max(compute_parenthesis_depth(text));
            }
            _ => {}
        }
        max_depth = max_depth.max(suffix_count).max(angle_depth);
    }
    max_depth
}

fn compute_parenthesis_depth(text: &str) -> usize {
    let depths = text.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(byte == b'(')).saturating_sub(usize::from(byte == b')'));
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}
