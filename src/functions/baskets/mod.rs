//! The input of the functions that mine baskets: its options, and how it is loaded.

pub mod input_format;
pub mod levels;
pub mod loaded_baskets;
pub mod utility;

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::Result;
use datafusion_mining_algorithms::constraint::PatternPart;
use datafusion_mining_algorithms::itemset::{ALGORITHMS, AUTO, ItemsetAlgorithm, ItemsetKind};

use self::levels::{LevelOptions, RANGES};
use self::loaded_baskets::LoadedBaskets;
use self::utility::{UTILITY, bind_utility};
use super::inference::describe_option;
use super::options::{EXPECTED_ALGORITHM, bind_ids_column, bind_transaction_columns};
use crate::binding::CallBinder;
use crate::encoding::baskets::{
    BasketFormat, BasketLoader, BasketTable, SpillingLoader, TableRequirements, UtilityColumn,
};
use crate::encoding::transactions::TransactionColumns;
use crate::encoding::{build_list_type, find_comparison_type, normalize_type};
use crate::execution::{ExecutionContext, PartitionedPlanSpec};
use crate::signature::columns::IDS;
use crate::signature::{
    Choice, ColumnRole, ColumnSpec, OptionKey, OutputColumn, Parameter, Relation,
};

pub const ATTRIBUTES: OptionKey<Relation> = OptionKey::relation(
    "attributes",
    "A table of item attributes, such as prices, whose first column is the item. Each other column \
     becomes a list column of the result, with one value for each item of the pattern. Every item \
     of the input must have exactly one value in each column.",
);

pub const ITEMSET_ALGORITHM: OptionKey<Choice<ItemsetAlgorithm>> = OptionKey::choice(
    "algorithm",
    EXPECTED_ALGORITHM,
    &ALGORITHM_CHOICES,
    "The default, `'auto'`, is the optimized algorithm. The others are the textbook algorithms \
     listed in [algorithms](algorithms.md). All return the same rows.",
);

const ALGORITHM_CHOICES: [(&str, ItemsetAlgorithm); ALGORITHMS.len()] = {
    let mut choices = [(AUTO.name, AUTO); ALGORITHMS.len()];
    let mut index = 0;
    while index < choices.len() {
        choices[index] = (ALGORITHMS[index].name, ALGORITHMS[index]);
        index += 1;
    }
    choices
};

/// An output column that contains a list of items. Each attribute adds a parallel list column, with
/// one value per item.
#[derive(Clone, Copy, Debug)]
pub struct ItemListColumn {
    pub spec: ColumnSpec,
    pub part: PatternPart,
    /// The prefix of the names of the attribute columns.
    pub attribute_prefix: &'static str,
}

/// The name of the attribute that a taxonomy adds: each item's distance from the leaves.
const LEVEL_ATTRIBUTE: &str = "levels";

/// The bound input options of a function that mines baskets.
#[derive(Debug)]
pub struct BasketInput {
    pub format: Arc<BasketFormat>,
    pub transaction_columns: TransactionColumns,
    /// The type of the items in the result.
    pub item_type: DataType,
    /// The level, if there is a taxonomy, and then the value columns of `attributes`.
    attributes: Vec<Field>,
    pub ids_column: Option<OutputColumn>,
    pub levels: LevelOptions,
    pub utility: Option<UtilityColumn>,
}

impl BasketInput {
    pub fn bind(binder: &mut CallBinder) -> Result<Self> {
        let ranges = binder.bind_columns(&RANGES)?;
        let range_names = ranges.iter().map(|range| range.name().to_owned()).collect();
        let (format, id_columns) = input_format::bind_format(binder, ranges)?;
        let levels = LevelOptions::bind(binder, &format, range_names)?;
        let item_type = if levels.has_taxonomy { DataType::Utf8 } else { format.item_type() };
        let transaction_columns = bind_transaction_columns(binder, id_columns)?;
        let ids_column = bind_ids_column(binder, &transaction_columns)?;
        let utility = bind_utility(binder, &format)?;

        let mut attributes = Vec::new();
        if levels.has_taxonomy {
            attributes.push(Field::new(LEVEL_ATTRIBUTE, DataType::Int64, false));
        }
        if let Some(fields) = get_relation_fields(binder, &ATTRIBUTES) {
            check_item_table(binder, &ATTRIBUTES, &fields, &item_type)?;
            attributes.extend(fields.into_iter().skip(1));
        }
        Ok(Self {
            format: Arc::new(format),
            transaction_columns,
            item_type,
            attributes,
            ids_column,
            levels,
            utility,
        })
    }

    pub fn format_explain(&self) -> String {
        let format = input_format::format_explain(&self.format, &self.transaction_columns.id);
        let utility = self
            .utility
            .as_ref()
            .and_then(|utility| describe_option(&UTILITY, std::slice::from_ref(&utility.column)));
        [Some(format), utility].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// Creates a loader for [`Self::load_baskets`], which keeps all baskets in memory.
    pub fn create_loader(&self) -> Result<BasketLoader> {
        BasketLoader::new(&self.format, &self.transaction_columns, self.utility.as_ref())
    }

    /// Creates a loader for [`Self::for_each_table`], which can spill baskets to disk.
    pub fn create_spilling_loader(&self, algorithm: ItemsetAlgorithm) -> Result<SpillingLoader> {
        let expansion_factor = self.levels.expansion_factor * algorithm.memory_factor();
        Ok(SpillingLoader::new(self.create_loader()?, expansion_factor))
    }

    /// Returns the specification of the staged cluster plan, or `None` if the call has groups, a
    /// contrast, ids, utilities or levels. A staged task loads only a range of the items and sums
    /// unpacked weights, so it supports none of these options.
    pub fn staged_partitioning(
        &self,
        kind: ItemsetKind,
        has_rules: bool,
    ) -> Option<PartitionedPlanSpec> {
        let Self { transaction_columns, levels, .. } = self;
        let has_plain_counts = transaction_columns.groups.is_empty()
            && transaction_columns.contrast.is_none()
            && self.ids_column.is_none()
            && self.utility.is_none();
        let id_indices = transaction_columns.id.iter().map(|column| column.index).collect();
        let partitioning =
            PartitionedPlanSpec { id_indices, item_type: self.item_type.clone(), kind, has_rules };
        (has_plain_counts && !levels.has_conflicts() && !levels.has_thresholds)
            .then_some(partitioning)
    }

    /// Returns the output columns of `specs`, whose lists contain items.
    pub fn build_columns(&self, specs: &[ColumnSpec]) -> Vec<OutputColumn> {
        specs.iter().map(|spec| spec.to_column_of(self.item_type.clone())).collect()
    }

    /// Returns one output column for each attribute of the items in `list`.
    pub fn build_attribute_columns(
        &self,
        list: ItemListColumn,
    ) -> impl Iterator<Item = OutputColumn> {
        self.attributes.iter().map(move |attribute| {
            OutputColumn::new(
                format!("{}{}", list.attribute_prefix, attribute.name()),
                build_list_type(attribute.data_type().clone()),
                ColumnRole::List(list.part),
            )
        })
    }

    /// Merges the partitions into one table in memory, for a result that has the columns `lists`.
    pub fn load_baskets(
        &self,
        loaders: Vec<BasketLoader>,
        context: &ExecutionContext,
        lists: &'static [ItemListColumn],
    ) -> Result<LoadedBaskets> {
        let table = Self::merge_loaders(loaders, self.needs_ids(context), context)?;
        self.prepare_table(table, context, lists)
    }

    /// Merges the partitions into one table, without adding ancestors, ranges or attributes.
    pub fn merge_loaders(
        loaders: Vec<BasketLoader>,
        with_ids: bool,
        context: &ExecutionContext,
    ) -> Result<BasketTable> {
        let _timer = context.start_load_timer();
        BasketTable::new(loaders, with_ids, context.query_context)
    }

    /// Like [`Self::load_baskets`], for an input that may not fit in memory. After a spill,
    /// `search_table` is called once for each subset of the groups that is read back. If
    /// `needs_whole_groups` is true, each group must fit in memory.
    pub fn for_each_table(
        &self,
        loaders: Vec<SpillingLoader>,
        context: &ExecutionContext,
        lists: &'static [ItemListColumn],
        needs_whole_groups: bool,
        search_table: impl Fn(&LoadedBaskets) -> Result<()>,
    ) -> Result<()> {
        let mut timer = context.start_load_timer();
        let process_table = &mut |table: BasketTable, is_only_table: bool| {
            timer.stop();
            let input = self.prepare_table(table, context, lists)?;
            search_table(&input)?;
            if is_only_table && input.table.is_in_memory() {
                input.add_empty_result_note(context);
            }
            timer.restart();
            Ok(())
        };
        if let Some(table) = context.load_received_table()? {
            return process_table(table, false);
        }

        let needs_ids = self.needs_ids(context);
        let requirements = TableRequirements {
            needs_ids,
            needs_groups_in_memory: needs_ids || needs_whole_groups,
        };
        SpillingLoader::for_each_table(
            loaders,
            requirements,
            context.spill_manager(),
            context.query_context,
            process_table,
        )
    }

    /// Whether the query selects or filters the column `ids`.
    pub fn needs_ids(&self, context: &ExecutionContext) -> bool {
        self.ids_column.is_some() && context.is_column_referenced(&IDS)
    }
}

/// Returns the columns of a relation option with their normalized types, if the option is given.
fn get_relation_fields(binder: &CallBinder, option: &OptionKey<Relation>) -> Option<Vec<Field>> {
    let fields = binder.get_relation_schema(option)?.fields().iter();
    Some(
        fields
            .map(|field| Field::new(field.name(), normalize_type(field.data_type()), true))
            .collect(),
    )
}

/// Checks that `fields` are an item column comparable with `item_type`, followed by one or more
/// scalar columns.
fn check_item_table(
    binder: &CallBinder,
    option: &Parameter,
    fields: &[Field],
    item_type: &DataType,
) -> Result<()> {
    let option = option.name;
    let [key, _, ..] = fields else {
        return Err(binder.plan_error(format!(
            "{option} must have the item as its first column and at least one more column, but its \
             column count is {}",
            fields.len()
        )));
    };
    if find_comparison_type(item_type, key.data_type()).is_none() {
        return Err(binder.plan_error(format!(
            "the first column of {option} must be the item, but {} is {} and the items are \
             {item_type}; reorder its columns, or cast both to a type that represents all their \
             values, such as TEXT",
            key.name(),
            key.data_type()
        )));
    }
    if let Some(field) = fields.iter().find(|field| field.data_type().is_nested()) {
        return Err(binder.plan_error(format!(
            "the columns of {option} must have scalar types, but {} is {}",
            field.name(),
            field.data_type()
        )));
    }
    Ok(())
}

/// Reads the option `algorithm`, and accepts only the algorithms that can mine `kind`.
pub fn bind_algorithm(binder: &CallBinder, kind: ItemsetKind) -> Result<ItemsetAlgorithm> {
    binder.get_choice_where(&ITEMSET_ALGORITHM, |algorithm| algorithm.kinds.contains(&kind))
}
