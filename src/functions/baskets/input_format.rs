//! Determines how the columns of an input represent baskets, from the options or by inference.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::Result;

use super::levels::RANGES;
use crate::binding::CallBinder;
use crate::encoding::baskets::{BasketFormat, FlagColumns, ItemColumn};
use crate::encoding::column_name::{NameHint, split_words};
use crate::encoding::transactions::InputColumn;
use crate::encoding::{find_common_type, get_element_type, normalize_type};
use crate::functions::inference::{
    bind_data_columns, bind_separator, build_inference_error, describe_option, describe_type,
    infer_id_and_item, list_unreferenced_columns, note_inferred_options,
};
use crate::functions::options::{ID, ITEM, SEPARATOR};
use crate::signature::{Choice, ColumnList, OptionKey, Parameter};

pub const BASKET_FORMAT_OPTIONS: &[Parameter] = &[
    ITEMS.parameter,
    SEPARATOR.parameter,
    ID.parameter,
    ITEM.parameter,
    COLUMNS.parameter,
    NULLS.parameter,
    FLAGS.parameter,
];

pub const ITEMS: OptionKey<ColumnList> = OptionKey::column_list_or_wildcard(
    "items",
    "For an input with one basket per row: either one column that contains a list (or a string \
     such as `['a', 'b']`), or several columns that contain one item each.",
);

pub const COLUMNS: OptionKey<ColumnList> = OptionKey::column_list_or_wildcard(
    "columns",
    "For an input with one record per row: each of these columns contributes the item \
     `column=value`. `'*'` selects every column that no other option uses, except the index of a \
     data frame. If `items` or `item` is also given, its items have the form `column=value` too.",
);

/// The value is true if a NULL becomes an item.
const NULLS: OptionKey<Choice<bool>> = OptionKey::choice(
    "nulls",
    "'skip' or 'item'",
    &[("skip", false), ("item", true)],
    "With `columns`: the default, `'skip'`, ignores NULL values, and `'item'` turns them into the \
     item `column=NULL`.",
);

pub const FLAGS: OptionKey<ColumnList> = OptionKey::column_list_or_wildcard(
    "flags",
    "For one-hot encoded input: the name of each of these columns is an item of the rows in which \
     its value is true, yes or greater than zero.",
);

/// Returns the format of the input and its id columns. The numeric columns `ranges` are loaded as
/// additional `columns`.
pub fn bind_format(
    binder: &mut CallBinder,
    ranges: Vec<InputColumn>,
) -> Result<(BasketFormat, Vec<InputColumn>)> {
    check_format_options(binder)?;
    let mut id_columns = binder.bind_columns(&ID)?;
    let items = match binder.bind_column(&ITEM)? {
        Some(item) => Some(ItemColumn::Single(item)),
        None => bind_items(binder)?,
    };

    let mut format = if binder.has_option(&FLAGS) {
        let columns = bind_data_columns(binder, &FLAGS)?;
        BasketFormat::Flags(FlagColumns { columns, is_wildcard: binder.is_wildcard(&FLAGS) })
    } else if binder.has_option(&COLUMNS) || !ranges.is_empty() {
        let null_is_item = binder.get(&NULLS)?;
        let mut columns = bind_data_columns(binder, &COLUMNS)?;
        columns.retain(|column| ranges.iter().all(|range| range.name() != column.name()));
        BasketFormat::Records { items, columns, null_is_item }
    } else if let Some(items) = items {
        BasketFormat::Items(items)
    } else {
        let format = match infer_flag_columns(binder)? {
            Some(flags) => BasketFormat::Flags(flags),
            None => BasketFormat::Items(infer_item_column(binder, &mut id_columns)?),
        };
        note_inferred_options(binder, &format_explain(&format, &id_columns));
        format
    };

    check_types(&format).map_err(|message| binder.plan_error(message))?;
    if let Some(range) = ranges.iter().find(|range| !normalize_type(range.data_type()).is_numeric())
    {
        let actual = describe_type(range);
        return Err(binder.plan_error(format!(
            "ranges must be numeric, but {actual}; cast it to a numeric type"
        )));
    }
    if let BasketFormat::Records { columns, .. } = &mut format {
        columns.extend(ranges);
    }

    let has_wildcard_flags = matches!(&format, BasketFormat::Flags(flags) if flags.is_wildcard);
    let has_ambiguous_items = format
        .item_column()
        .is_some_and(|column| !matches!(column, ItemColumn::List(_) | ItemColumn::Single(_)));
    binder.verifies_input = has_wildcard_flags || has_ambiguous_items;
    Ok((format, id_columns))
}

/// Rejects mutually exclusive format options, and options given without their prerequisite.
fn check_format_options(binder: &CallBinder) -> Result<()> {
    let exclusive_pairs: [[&Parameter; 2]; 5] =
        [[&ITEMS, &ITEM], [&FLAGS, &ITEMS], [&FLAGS, &ITEM], [&FLAGS, &COLUMNS], [&FLAGS, &RANGES]];
    for [first, second] in exclusive_pairs {
        if binder.has_option(first) && binder.has_option(second) {
            return Err(binder.plan_error(format!(
                "{} and {} cannot be combined, because they select different input formats",
                first.name, second.name
            )));
        }
    }
    if binder.is_wildcard(&ITEMS) && binder.is_wildcard(&COLUMNS) {
        return Err(binder
            .plan_error("items and columns cannot both be '*'; list the columns of one of them"));
    }
    binder.check_dependency(&SEPARATOR, &ITEMS)?;
    binder.check_dependency(&ITEM, &ID)?;
    binder.check_dependency(&NULLS, &COLUMNS)
}

/// Binds the option `items`, if it is given.
fn bind_items(binder: &mut CallBinder) -> Result<Option<ItemColumn>> {
    let columns = bind_data_columns(binder, &ITEMS)?;
    let column = match &columns[..] {
        [] => return Ok(None),
        [only] => only.clone(),
        _ if binder.has_option(&SEPARATOR) => {
            return Err(binder.plan_error(format!(
                "separator requires a single column in items, but items has {}",
                columns.len()
            )));
        }
        _ => {
            let item_type = find_item_type(&columns, binder.is_wildcard(&ITEMS));
            let field = Field::new(
                ITEMS.name,
                item_type.map_err(|message| binder.plan_error(message))?,
                true,
            );
            let combined = InputColumn { index: columns[0].index, field: Arc::new(field) };
            return Ok(Some(ItemColumn::Multiple { combined, columns }));
        }
    };
    let separator = bind_separator(binder, &column)?;
    Ok(Some(match normalize_type(column.data_type()) {
        DataType::Utf8 => ItemColumn::Text { column, separator },
        _ => ItemColumn::List(column),
    }))
}

/// Returns the type of the items in `columns`, which contain one item each.
fn find_item_type(columns: &[InputColumn], is_wildcard: bool) -> Result<DataType, String> {
    let types: Vec<_> = columns.iter().map(|column| normalize_type(column.data_type())).collect();
    if is_wildcard && let Some(outlier) = find_outlier(columns, &types) {
        let name = outlier.sql_name();
        return Err(format!(
            "items => '*' includes {name}, which differs from the other columns in name or type; \
             if it identifies the basket write id => {name}, and otherwise list the item columns, \
             as in items => [a, b]"
        ));
    }
    if is_wildcard && types.iter().all(|data_type| *data_type == DataType::Boolean) {
        return Err(
            "items => '*' selects only Boolean columns; for one-hot columns write flags => '*'"
                .into(),
        );
    }
    let is_number = |data_type: &DataType| data_type.is_integer() || data_type.is_floating();
    if types.contains(&DataType::Utf8) && !types.iter().any(DataType::is_nested) {
        Ok(DataType::Utf8)
    } else if types[0].is_integer() && types[1..].iter().any(DataType::is_floating) {
        // pandas converts the padded columns of integer items to floats.
        Ok(if types.iter().all(is_number) { DataType::Int64 } else { DataType::Utf8 })
    } else {
        find_common_type(columns.iter().map(|column| &column.field))
    }
}

/// Returns the first of `columns` whose name or type indicates an id, a count or another non-item
/// attribute of the basket. `types` are the normalized types of `columns`.
fn find_outlier<'c>(columns: &'c [InputColumn], types: &[DataType]) -> Option<&'c InputColumn> {
    let stems: Vec<_> = columns.iter().map(|column| split_words(column.name())).collect();
    let count_stem = |stem: &Vec<String>| stems.iter().filter(|other| *other == stem).count();
    // Item columns are usually numbered: `Item 1`, `Item 2`.
    let numbered_stem = stems.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| &pair[0]);
    let is_outlier = |&index: &usize| {
        let hint = NameHint::from_name(columns[index].name());
        match numbered_stem {
            Some(stem) if *stem != stems[index] && count_stem(&stems[index]) == 1 => true,
            None if !matches!(hint, NameHint::Item | NameHint::Unknown) => true,
            _ => index == 0 && types[0] != DataType::Utf8 && types[1] == DataType::Utf8,
        }
    };
    (0..columns.len()).find(is_outlier).map(|index| &columns[index])
}

/// Returns the columns that no option refers to, if there are several and all are Boolean.
fn infer_flag_columns(binder: &mut CallBinder) -> Result<Option<FlagColumns>> {
    let columns = list_unreferenced_columns(binder, 1);
    if columns.len() < 2 || columns.iter().any(|column| column.data_type != DataType::Boolean) {
        return Ok(None);
    }
    let columns = columns.iter().map(|column| column.add_to_input(binder));
    Ok(Some(FlagColumns { columns: columns.collect::<Result<_>>()?, is_wildcard: false }))
}

/// Infers the item column, and the id column if `id_columns` is empty, for a call that specifies no
/// format.
fn infer_item_column(
    binder: &mut CallBinder,
    id_columns: &mut Vec<InputColumn>,
) -> Result<ItemColumn> {
    let columns = list_unreferenced_columns(binder, if id_columns.is_empty() { 2 } else { 1 });
    let mut lists: Vec<_> = columns.iter().filter(|column| column.is_list()).collect();
    if lists.len() > 1 {
        // `read_baskets` returns this list beside the items.
        lists.retain(|list| list.column.name != "utilities");
    }
    let items = match (&lists[..], &columns[..]) {
        ([list], _) => Some(ItemColumn::List(list.add_to_input(binder)?)),
        ([], [text]) if id_columns.is_empty() && text.data_type == DataType::Utf8 => {
            Some(ItemColumn::Text { column: text.add_to_input(binder)?, separator: None })
        }
        ([], _) => {
            infer_id_and_item(binder, &columns, id_columns)?.map(Arc::new).map(ItemColumn::Inferred)
        }
        _ => None,
    };
    items.ok_or_else(|| {
        let choices = "id => order_id, item => product    for a row per item\n  \
            items => products                  for a list per row (add separator => ',' for delimited text)\n  \
            items => [a, b] or '*'             for one item in each column\n  \
            columns => [a, b] or '*'           for a row per record\n  \
            flags => [a, b] or '*'             for one-hot columns\n  \
            read_baskets(path) as the input    for a file with a basket on each line";
        build_inference_error(binder, "baskets", choices)
    })
}

/// Checks that the type of each column is valid for its role in `format`.
fn check_types(format: &BasketFormat) -> Result<(), String> {
    match format.item_column() {
        Some(ItemColumn::List(list)) => match get_element_type(list.data_type()) {
            Some(element) if !normalize_type(element).is_nested() => {}
            Some(_) => {
                return Err(format!(
                    "items must be a list of scalar values, but {}",
                    describe_type(list)
                ));
            }
            None => {
                return Err(format!(
                    "items must be a list, but {}; for a row per item write id => <column>, item \
                     => {1}, and for delimited numbers in a text file use read_csv(path, text => \
                     '{1}') with separator =>",
                    describe_type(list),
                    list.name()
                ));
            }
        },
        Some(item @ (ItemColumn::Single(_) | ItemColumn::Inferred(_)))
            if normalize_type(item.input_column().data_type()).is_nested() =>
        {
            return Err(format!(
                "item must be a scalar value, but {}; for a list write items =>",
                describe_type(item.input_column())
            ));
        }
        _ => {}
    }

    let check_column = |column: &InputColumn| match (format, normalize_type(column.data_type())) {
        (BasketFormat::Records { .. }, data_type) if data_type.is_floating() => Err(format!(
            "{}, so nearly every value would be a distinct item; bin it with discretize, omit it \
             from columns, or cast it to TEXT if its values are codes",
            describe_type(column)
        )),
        (BasketFormat::Records { .. }, data_type) if data_type.is_nested() => Err(format!(
            "columns must have scalar types, but {}; for a list write items =>",
            describe_type(column)
        )),
        (BasketFormat::Flags(_), data_type)
            if !data_type.is_numeric()
                && !matches!(data_type, DataType::Boolean | DataType::Utf8) =>
        {
            Err(format!(
                "flags must be Boolean, numeric or text, but {}; omit it, or write id => {}",
                describe_type(column),
                column.sql_name()
            ))
        }
        _ => Ok(()),
    };
    match format {
        BasketFormat::Items(_) => Ok(()),
        BasketFormat::Records { columns, .. }
        | BasketFormat::Flags(FlagColumns { columns, .. }) => {
            columns.iter().try_for_each(check_column)
        }
    }
}

/// Formats `format` as the options that select it, for `EXPLAIN`.
pub fn format_explain(format: &BasketFormat, id_columns: &[InputColumn]) -> String {
    let items = format.item_column().and_then(|column| match column {
        ItemColumn::Multiple { columns, .. } => describe_option(&ITEMS, columns),
        ItemColumn::Single(_) | ItemColumn::Inferred(_) => {
            describe_option(&ITEM, std::slice::from_ref(column.input_column()))
        }
        _ => describe_option(&ITEMS, std::slice::from_ref(column.input_column())),
    });
    let other_columns = match format {
        BasketFormat::Items(_) => None,
        BasketFormat::Records { columns, .. } => describe_option(&COLUMNS, columns),
        BasketFormat::Flags(flags) => describe_option(&FLAGS, &flags.columns),
    };
    let options = [describe_option(&ID, id_columns), items, other_columns];
    options.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
