//! The option `utility`, and the output column that it adds.

use datafusion::common::Result;
use datafusion_mining_algorithms::Item;
use datafusion_mining_algorithms::search::{Objective, SearchResult};
use datafusion_mining_algorithms::utility::{UtilityBaskets, UtilityIndex};

use super::BasketInput;
use super::loaded_baskets::{LoadedBaskets, for_each_pattern};
use crate::binding::CallBinder;
use crate::common::error::IntoDataFusion;
use crate::encoding::baskets::{BasketFormat, ItemColumn, UtilityColumn};
use crate::encoding::exact_sums::SumType;
use crate::encoding::get_element_type;
use crate::execution::{ExecutionContext, OutputBatchBuilder};
use crate::functions::inference::describe_type;
use crate::signature::{ColumnRole, ColumnSpec, ColumnType, OptionKey, OutputColumn, SingleColumn};

pub const UTILITY: OptionKey<SingleColumn> = OptionKey::column(
    "utility",
    "The value of an item in a basket, such as `quantity * price`: a number with `item`, or a list \
     of the same length with `items`. The values of a repeated item add up, and `weight` \
     multiplies them. They may be negative. See [utility](utility.md).",
);

pub const UTILITY_COLUMN: ColumnSpec = ColumnSpec::new(
    "utility",
    ColumnType::Value,
    "With `utility`: the sum of the values of the pattern's items, over the baskets that contain \
     all of them. It is a `BIGINT`, a `DECIMAL` or a `DOUBLE`, like the values.",
);

/// Binds the option `utility`, if it is given, and checks that it matches `format`.
pub(super) fn bind_utility(
    binder: &mut CallBinder,
    format: &BasketFormat,
) -> Result<Option<UtilityColumn>> {
    let Some(column) = binder.bind_column(&UTILITY)? else { return Ok(None) };
    let element_type = get_element_type(column.data_type());
    let actual = describe_type(&column);
    let Some(sum_type) = SumType::from_input_type(element_type.unwrap_or(column.data_type()))
    else {
        let advice = match (format.item_column(), element_type) {
            (Some(ItemColumn::Text { .. }), None) => format!(
                "for a text such as [1, 2] write utility => string_to_array(btrim({}, '[]'), \
                 ',')::DOUBLE[]",
                column.sql_name()
            ),
            _ => "cast it to a numeric type".to_owned(),
        };
        return Err(binder.plan_error(format!(
            "utility must be a number or a list of numbers, but {actual}; {advice}"
        )));
    };
    let message = match (format.item_column(), element_type) {
        (None | Some(ItemColumn::Multiple { .. }), _) => {
            "utility requires a row per item (id and item) or a list per row (items with one \
             column); convert the input to one of these formats in a subquery"
                .to_owned()
        }
        (Some(ItemColumn::List(_) | ItemColumn::Text { .. }), None) => format!(
            "with a list of items in each row, utility must be a list with a number for each \
             item, but {actual}"
        ),
        (Some(ItemColumn::Single(_)), Some(_)) => {
            format!("with a row per item, utility must be a number, but {actual}")
        }
        _ => return Ok(Some(UtilityColumn { column, sum_type })),
    };
    Err(binder.plan_error(message))
}

impl BasketInput {
    /// Returns the column `utility`, or `None` without the option. Unless `bounds_search` is true,
    /// a filter or a sort on the column applies only to the results of the search.
    pub fn build_utility_column(&self, bounds_search: bool) -> Option<OutputColumn> {
        let data_type = self.utility.as_ref()?.sum_type.data_type();
        let role = match bounds_search {
            true => ColumnRole::Objective(Objective::Utility),
            false => ColumnRole::Other,
        };
        Some(UTILITY_COLUMN.with_role(role).to_column_of(data_type))
    }
}

impl LoadedBaskets {
    /// Calls `search` with the baskets of `group` and their utilities, if the call has the option
    /// `utility`.
    pub fn with_utility_baskets(
        &self,
        group: usize,
        search: impl FnOnce(UtilityBaskets) -> SearchResult,
    ) -> SearchResult {
        let Some(input) = self.table.group_utility_baskets(group) else { return Ok(()) };
        self.with_baskets(group, |baskets| search(UtilityBaskets { baskets, ..input }))
    }

    /// Computes the column `utility` from the integer that a search returned for each row.
    pub fn compute_utility_column(
        &self,
        columns: &mut OutputBatchBuilder,
        utilities: &[i128],
    ) -> Result<()> {
        let Some(table) = &self.table.utilities else { return Ok(()) };
        columns.compute_column(&UTILITY_COLUMN, |columns| {
            let rows = utilities.iter().zip(columns.iter_row_groups());
            let values =
                rows.map(|(&utility, group)| table.scales[group].to_objective_value(utility));
            Ok(table.sum_type.build_array(values))
        })
    }

    /// Computes the column `utility` for a search that does not return it. `append_items` appends
    /// the item codes of a row to a buffer.
    pub fn look_up_utility_column(
        &self,
        columns: &mut OutputBatchBuilder,
        context: &ExecutionContext,
        append_items: impl Fn(usize, &mut Vec<Item>),
    ) -> Result<()> {
        if self.table.utilities.is_none() || !columns.is_column_required(&UTILITY_COLUMN) {
            return Ok(());
        }
        let mut utilities = Vec::new();
        for_each_pattern(columns, append_items, |group, items, cache| {
            context.query_context.check_cancelled().into_datafusion()?;
            let index = self.get_utility_index(group, context).into_datafusion()?;
            utilities.extend(index.map(|index| index.compute_utility(items, cache)));
            Ok(())
        })?;
        self.compute_utility_column(columns, &utilities)
    }

    /// Returns the index of the items that can occur in the patterns of `group`, or `None` without
    /// the option `utility`.
    fn get_utility_index(
        &self,
        group: usize,
        context: &ExecutionContext,
    ) -> SearchResult<Option<&UtilityIndex>> {
        let Some(baskets) = self.table.group_utility_baskets(group) else { return Ok(None) };
        let index = self.utility_indexes[group].get_or_init(|| {
            let min_count = self.compute_min_item_count(group, context);
            UtilityIndex::new(baskets, min_count, context.query_context)
        });
        index.as_ref().map(Some).map_err(Clone::clone)
    }
}
