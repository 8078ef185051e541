//! Formats errors for users.

use datafusion::common::{Column, DataFusionError, SchemaError};

use super::sql_text::{quote_identifier_if_needed, sort_by_similarity};
use crate::functions::FUNCTIONS;

const MAX_LISTED_COLUMNS: usize = 30;

/// Returns the root cause of `error`, without prefixes such as `Error during planning:`. For an
/// unknown column, the message lists the valid columns by similarity.
pub fn describe_error(error: &DataFusionError) -> String {
    match error.find_root() {
        DataFusionError::SQL(cause, _) => cause.to_string().replace("sql parser", "syntax"),
        DataFusionError::ResourcesExhausted(cause) if !cause.contains("--memory-limit") => {
            format!(
                "out of memory; --memory-limit, or memory_limit in Python, sets the limit. {cause}"
            )
        }
        DataFusionError::SchemaError(cause, _)
            if let SchemaError::FieldNotFound { field, valid_fields } = cause.as_ref() =>
        {
            let prefix = find_function_context(error).map(|context| format!("{context}: "));
            prefix.unwrap_or_default() + &describe_missing_column(field, valid_fields)
        }
        root => root.message().into_owned(),
    }
}

/// Returns the innermost context of `error` that names a mining function and its option.
fn find_function_context(error: &DataFusionError) -> Option<&str> {
    match error {
        DataFusionError::Context(context, inner) => find_function_context(inner).or_else(|| {
            FUNCTIONS.iter().any(|function| context.starts_with(function.name)).then_some(context)
        }),
        DataFusionError::Diagnostic(_, inner) => find_function_context(inner),
        _ => None,
    }
}

/// Lists `valid_columns` without qualifiers. DataFusion's message qualifies each column, which
/// repeats the whole path of a file.
fn describe_missing_column(missing_column: &Column, valid_columns: &[Column]) -> String {
    let missing_name = missing_column.flat_name();
    if valid_columns.is_empty() {
        return format!(
            "there is no column {missing_name}; a string literal requires single quotes"
        );
    }
    let names = valid_columns.iter().map(|column| column.name.as_str());
    let names = sort_by_similarity(&missing_column.name, names);
    let listed_names = names.iter().take(MAX_LISTED_COLUMNS);
    let list: Vec<_> = listed_names.map(|name| quote_identifier_if_needed(name)).collect();
    let list = list.join(", ");
    let ellipsis = if names.len() > MAX_LISTED_COLUMNS { ", ..." } else { "" };
    format!(
        "there is no column {missing_name}; the columns, most similar first, are: {list}{ellipsis}"
    )
}
