//! Expands `*` with `ILIKE`, `EXCLUDE`, `EXCEPT`, `REPLACE` and `RENAME`.

use datafusion::arrow::array::StringArray;
use datafusion::arrow::compute::ilike;
use datafusion::common::{Column, Result, plan_err};
use datafusion::sql::sqlparser::ast::{
    ExcludeSelectItem, RenameSelectItem, SelectItem,
    SelectItemQualifiedWildcardKind as WildcardQualifier, WildcardAdditionalOptions,
};

use super::from_clause::{FromColumn, FromColumns, get_identifier, normalize_identifier};

pub fn has_wildcard_options(item: &SelectItem) -> bool {
    match item {
        SelectItem::Wildcard(options)
        | SelectItem::QualifiedWildcard(WildcardQualifier::ObjectName(_), options) => {
            *options != WildcardAdditionalOptions::default()
        }
        _ => false,
    }
}

/// Replaces each wildcard in `projection` with its columns: `*` expands to `columns`, and `name.*`
/// to the columns in `relations` that have the qualifier `name`.
pub fn expand_wildcards(
    projection: &mut Vec<SelectItem>,
    columns: &FromColumns,
    relations: &[Vec<Column>],
) -> Result<()> {
    for item in std::mem::take(projection) {
        let expanded = match item {
            SelectItem::Wildcard(options) => apply_options(columns.clone(), options, "*")?,
            SelectItem::QualifiedWildcard(WildcardQualifier::ObjectName(name), options) => {
                let qualifier: Vec<_> = name
                    .0
                    .iter()
                    .filter_map(|part| part.as_ident())
                    .map(normalize_identifier)
                    .collect();
                let has_qualifier = |column: &&Column| {
                    column.relation.as_ref().map(|relation| relation.to_vec()).is_some_and(
                        |parts| parts.ends_with(&qualifier) || qualifier.ends_with(&parts),
                    )
                };
                let columns = relations.iter().flatten().filter(has_qualifier);
                let columns = FromColumns(columns.map(FromColumn::from).collect());
                apply_options(columns, options, &format!("{name}.*"))?
            }
            item => {
                projection.push(item);
                continue;
            }
        };
        projection.extend(expanded.0.iter().map(FromColumn::to_select_item));
    }
    Ok(())
}

/// Applies `options` to `columns`. `wildcard` is the SQL text, such as `t.*`, for error messages.
fn apply_options(
    mut columns: FromColumns,
    options: WildcardAdditionalOptions,
    wildcard: &str,
) -> Result<FromColumns> {
    if let Some(alias) = options.opt_alias {
        return plan_err!("{wildcard} cannot have the alias {alias}; use RENAME to rename columns");
    }
    if let Some(filter) = options.opt_ilike {
        let names = StringArray::from_iter_values(columns.0.iter().map(|column| &column.name));
        let matches = ilike(&names, &StringArray::new_scalar(filter.pattern))?;
        let mut matches = matches.values().iter();
        columns.0.retain(|_| matches.next() == Some(true));
    }
    let excluded = match options.opt_exclude {
        Some(ExcludeSelectItem::Single(name)) => vec![name],
        Some(ExcludeSelectItem::Multiple(names)) => names,
        None => Vec::new(),
    };
    let mut excluded = excluded.iter().map(get_identifier).collect::<Result<Vec<_>>>()?;
    if let Some(except) = &options.opt_except {
        excluded.push(&except.first_element);
        excluded.extend(&except.additional_elements);
    }
    for name in excluded {
        columns.0.remove(columns.find_column(name, wildcard)?);
    }
    for item in options.opt_replace.into_iter().flat_map(|replace| replace.items) {
        let index = columns.find_column(&item.column_name, wildcard)?;
        columns.0[index].expr = item.expr;
    }
    let renames = match options.opt_rename {
        Some(RenameSelectItem::Single(rename)) => vec![rename],
        Some(RenameSelectItem::Multiple(renames)) => renames,
        None => Vec::new(),
    };
    // All indices are resolved before any rename, so that two columns can swap names.
    let indices = renames.iter().map(|rename| columns.find_column(&rename.ident, wildcard));
    for (index, rename) in indices.collect::<Result<Vec<_>>>()?.into_iter().zip(&renames) {
        columns.0[index].name = normalize_identifier(&rename.alias);
    }
    if columns.0.is_empty() {
        return plan_err!("{wildcard} selects no column; expected at least one");
    }
    Ok(columns)
}
