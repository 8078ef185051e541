//! Multilevel mining: options that add items to the baskets (ancestors in a taxonomy, and numeric
//! ranges), and options that set a threshold for each item.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, Int64Array};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion_mining_algorithms::hierarchy::{ItemThresholds, Taxonomy};
use datafusion_mining_algorithms::itemset::ItemConflicts;
use datafusion_mining_algorithms::quantitative::binning::{BinRanges, MAX_RANGE_BINS};

use super::{check_item_table, get_relation_fields};
use crate::binding::CallBinder;
use crate::encoding::baskets::{BasketFormat, BasketTable, split_record_item};
use crate::encoding::value_dictionary::ValueDictionary;
use crate::encoding::{are_key_types_compatible, cast_strict, to_list_array};
use crate::execution::ExecutionContext;
use crate::functions::options::{CONTRAST, has_threshold};
use crate::functions::rules::redundancy::TOLERANCE;
use crate::signature::{
    ColumnList, Constant, NumberRange, NumberWithDefault, OptionKey, Parameter, Relation,
};

pub const LEVEL_OPTIONS: &[Parameter] =
    &[TAXONOMY.parameter, RANGES.parameter, RANGE_BINS.parameter, MAX_RANGE_SUPPORT.parameter];

/// The level options of the functions that match known patterns.
pub const MATCHING_LEVEL_OPTIONS: &[Parameter] = &[
    TAXONOMY.parameter.with_meaning(
        "The taxonomy with which the patterns were mined. Each basket is extended with the \
         ancestors of its items.",
    ),
    RANGES.parameter.with_meaning(
        "The numeric columns whose intervals occur in the patterns. Each basket is extended with \
         the intervals that contain its values.",
    ),
];

pub const ITEM_THRESHOLD_OPTIONS: &[Parameter] = &[LEVEL_SUPPORT.parameter, ITEM_SUPPORT.parameter];

pub const TAXONOMY: OptionKey<Relation> = OptionKey::relation(
    "taxonomy",
    "A table whose first column is the item and whose other columns are its ancestors, from the \
     most specific to the most general. Items are converted to text, and an ancestor is written \
     `column=value`. Each list of items in the result gets a matching list `levels`. See \
     [hierarchies](hierarchies.md).",
);

pub const RANGES: OptionKey<ColumnList> = OptionKey::column_list(
    "ranges",
    "Numeric columns that are mined as intervals of varying width, such as `age=[30, 45)`. All \
     other items then have the form `column=value`, as with `columns`.",
);

const RANGE_BINS: OptionKey<Constant<usize>> = OptionKey::constant(
    "range_bins",
    "an integer from 1 to 100",
    parse_range_bins,
    "With `ranges`: the number of base intervals, each of which contains about the same number of \
     baskets. The default is 10.",
);

const DEFAULT_RANGE_BINS: usize = 10;

const MAX_RANGE_SUPPORT: OptionKey<NumberWithDefault> = OptionKey::number(
    "max_range_support",
    NumberRange::Fraction,
    "With `ranges`: adjacent base intervals are merged as long as their combined support does not \
     exceed this value. The default is 0.5.",
)
.with_default(0.5);

const LEVEL_SUPPORT: OptionKey<Constant<Vec<f64>>> = OptionKey::constant(
    "level_support",
    "a list of fractions above 0 and up to 1",
    parse_fractions,
    "With `taxonomy`: the minimum support at each level, starting with the level of the items. An \
     itemset must reach the lowest threshold among its items.",
);

pub const ITEM_SUPPORT: OptionKey<Relation> = OptionKey::relation(
    "item_support",
    "A table with two columns, an item and its minimum support. For the listed items, that support \
     replaces the threshold.",
);

/// The bound multilevel options of a call.
#[derive(Debug)]
pub struct LevelOptions {
    pub has_taxonomy: bool,
    /// Whether `level_support` or `item_support` sets per-item minimum supports.
    pub has_thresholds: bool,
    /// An estimate of the number of items that each loaded item expands to, for the memory estimate
    /// of the loader.
    pub expansion_factor: usize,
    level_supports: Vec<f64>,
    /// The names of the columns of `ranges`.
    ranges: Vec<String>,
    range_bins: usize,
    /// If items have the form `column=value`: the column whose values `taxonomy` and `item_support`
    /// list.
    item_column: Option<String>,
}

/// The result of applying the [`LevelOptions`] to a loaded table.
pub struct ItemLevels {
    pub taxonomy: Option<Taxonomy>,
    pub conflicts: Option<ItemConflicts>,
    pub thresholds: Option<ItemThresholds>,
}

impl LevelOptions {
    /// Binds the multilevel options. `ranges` are the column names of the option `ranges`.
    pub fn bind(binder: &CallBinder, format: &BasketFormat, ranges: Vec<String>) -> Result<Self> {
        binder.check_dependency(&LEVEL_SUPPORT, &TAXONOMY)?;
        binder.check_dependency(&TOLERANCE, &TAXONOMY)?;
        binder.check_dependency(&RANGE_BINS, &RANGES)?;
        binder.check_dependency(&MAX_RANGE_SUPPORT, &RANGES)?;
        check_relations(binder, &format.item_type())?;

        let taxonomy = get_relation_fields(binder, &TAXONOMY);
        let level_count = taxonomy.as_ref().map_or(1, Vec::len);
        let level_supports = binder.get(&LEVEL_SUPPORT)?.unwrap_or_default();
        let has_thresholds = !level_supports.is_empty() || binder.has_option(&ITEM_SUPPORT);
        if has_thresholds {
            check_item_thresholds(binder, level_supports.len(), level_count)?;
        }

        let item_column = match format {
            BasketFormat::Records { items: Some(items), .. } => {
                Some(items.input_column().name().to_owned())
            }
            BasketFormat::Records { .. } => {
                taxonomy.as_ref().map(|fields| fields[0].name().clone())
            }
            _ => None,
        };
        let range_bins = binder.get(&RANGE_BINS)?.unwrap_or(DEFAULT_RANGE_BINS);
        let ranges_per_value = if ranges.is_empty() { 0 } else { range_bins * range_bins / 8 };
        Ok(Self {
            expansion_factor: level_count + ranges_per_value,
            has_taxonomy: taxonomy.is_some(),
            has_thresholds,
            level_supports,
            ranges,
            range_bins,
            item_column,
        })
    }

    pub fn has_ranges(&self) -> bool {
        !self.ranges.is_empty()
    }

    /// Whether some items cannot occur in one itemset: an item and its ancestor, or two ranges of
    /// one column.
    pub fn has_conflicts(&self) -> bool {
        self.has_taxonomy || self.has_ranges()
    }

    /// Extends the baskets of `table` with ranges and ancestors, and computes the threshold of each
    /// item.
    pub fn add_level_items(
        &self,
        table: &mut BasketTable,
        context: &ExecutionContext,
    ) -> Result<ItemLevels> {
        if self.has_ranges() {
            let max_support = context.get_number(&MAX_RANGE_SUPPORT);
            let total_weights = table.transactions.groups.total_weights.clone();
            table.add_ranges(&self.ranges, context.query_context, |group, _, values| {
                let is_within_max_support =
                    |weight: u64| weight as f64 / total_weights[group] as f64 <= max_support;
                BinRanges::new(values, self.range_bins, is_within_max_support)
            })?;
        }

        let column = self.item_column.as_deref();
        let taxonomy = self.add_ancestors(table, context)?;
        let conflicts = self
            .has_conflicts()
            .then(|| self.build_conflicts(table, taxonomy.as_ref()))
            .transpose()?;

        let mut thresholds = None;
        if self.has_thresholds {
            let listed_supports = context
                .get_relation(&ITEM_SUPPORT)
                .map(|rows| table.read_item_supports(rows, column));
            let mut supports =
                listed_supports.unwrap_or_else(|| Ok(vec![None; table.vocabulary.len()]))?;
            for (support, &level) in
                supports.iter_mut().zip(taxonomy.iter().flat_map(|taxonomy| &taxonomy.levels))
            {
                *support = support.or(self.level_supports.get(level as usize).copied());
            }
            thresholds = Some(ItemThresholds::new(supports));
        }
        Ok(ItemLevels { taxonomy, conflicts, thresholds })
    }

    /// Extends the baskets of `table` with ancestors, and with the ranges that occur in known
    /// patterns. `get_pattern_items` returns the items of the patterns of a group.
    pub fn add_level_items_of_patterns<'i>(
        &self,
        table: &mut BasketTable,
        get_pattern_items: impl Fn(usize) -> &'i [&'i str],
        context: &ExecutionContext,
    ) -> Result<()> {
        if self.has_ranges() {
            table.add_ranges(&self.ranges, context.query_context, |group, column, _| {
                let labels = get_pattern_items(group)
                    .iter()
                    .filter_map(|item| split_record_item(item, &self.ranges));
                BinRanges::from_labels(
                    labels
                        .filter(|&(label_column, _)| label_column == column)
                        .map(|(_, label)| label),
                )
            })?;
        }
        self.add_ancestors(table, context).map(drop)
    }

    fn add_ancestors(
        &self,
        table: &mut BasketTable,
        context: &ExecutionContext,
    ) -> Result<Option<Taxonomy>> {
        let rows = context.get_relation(&TAXONOMY);
        let column = self.item_column.as_deref();
        rows.map(|rows| table.add_ancestors(rows, column, context.query_context)).transpose()
    }

    /// Assigns an interval to each item, such that two items conflict if their intervals overlap.
    fn build_conflicts(
        &self,
        table: &BasketTable,
        taxonomy: Option<&Taxonomy>,
    ) -> Result<ItemConflicts> {
        let item_count = table.vocabulary.len() as u32;
        let to_interval = |position| position..position + 1;
        let mut intervals = taxonomy.map_or_else(
            || (0..item_count).map(to_interval).collect(),
            Taxonomy::compute_nested_sets,
        );

        // All ranges of one column share an interval, which starts at or after `item_count` and so
        // overlaps no other item's interval.
        for (interval, item) in intervals.iter_mut().zip(table.format_items()?.iter().flatten()) {
            if let Some((column, _)) = split_record_item(item, &self.ranges) {
                *interval = to_interval(item_count + column as u32);
            }
        }
        Ok(ItemConflicts { intervals })
    }
}

impl ItemLevels {
    /// Returns the level of each item, if there is a taxonomy.
    pub fn level_attribute(&self) -> Option<ValueDictionary> {
        let levels = self.taxonomy.as_ref()?.levels.iter().map(|&level| i64::from(level));
        Some(ValueDictionary::new(Arc::new(Int64Array::from_iter_values(levels))))
    }
}

/// Checks the columns of `taxonomy` and `item_support` against the type of the input's items.
fn check_relations(binder: &CallBinder, item_type: &DataType) -> Result<()> {
    if let Some(fields) = get_relation_fields(binder, &TAXONOMY) {
        check_item_table(binder, &TAXONOMY, &fields, item_type)?;
    }
    for option in [&TAXONOMY, &ITEM_SUPPORT] {
        // Items are compared as text, where `1` and `1.0` differ.
        if let Some([key, ..]) = get_relation_fields(binder, option).as_deref()
            && !are_key_types_compatible(key.data_type(), &DataType::Utf8)
            && !are_key_types_compatible(key.data_type(), item_type)
        {
            return Err(binder.plan_error(format!(
                "{} in {} is {}, but the items are {item_type}; cast both to a type that \
                 represents all their values, such as TEXT",
                key.name(),
                option.name,
                key.data_type()
            )));
        }
    }
    if let Some(fields) = get_relation_fields(binder, &ITEM_SUPPORT)
        && !matches!(&fields[..], [_, support] if support.data_type().is_numeric())
    {
        let columns: Vec<_> =
            fields.iter().map(|field| format!("{} {}", field.name(), field.data_type())).collect();
        return Err(binder.plan_error(format!(
            "item_support must have exactly two columns: the item and its numeric support, but \
             has ({})",
            columns.join(", ")
        )));
    }
    Ok(())
}

/// Checks a call that has per-item thresholds. `threshold_count` is the length of `level_support`.
fn check_item_thresholds(
    binder: &CallBinder,
    threshold_count: usize,
    level_count: usize,
) -> Result<()> {
    if threshold_count > level_count {
        return Err(binder.plan_error(format!(
            "level_support has {threshold_count} thresholds, but taxonomy has only {level_count} \
             levels"
        )));
    }
    if threshold_count < level_count && !has_threshold(binder) {
        return Err(binder.plan_error(
            "min_support or min_count is required as the threshold of the items that \
             level_support and item_support do not cover",
        ));
    }
    if binder.has_option(&CONTRAST) {
        return Err(binder.plan_error(
            "contrast cannot be combined with level_support or item_support; pass the lowest \
             threshold as min_support, and apply the others in WHERE",
        ));
    }
    Ok(())
}

fn parse_range_bins(value: &ScalarValue) -> Option<usize> {
    let bin_count = NumberRange::Integer(1).parse_value(value)? as usize;
    (bin_count <= MAX_RANGE_BINS).then_some(bin_count)
}

fn parse_fractions(list: &ScalarValue) -> Option<Vec<f64>> {
    let values = to_list_array(&list.to_array().ok()?).ok()?.value(0);
    let values =
        Some(values).filter(|values| values.data_type().is_numeric() && !values.is_empty())?;
    let values = cast_strict(&values, &DataType::Float64).ok()?;
    let values = values.as_primitive::<Float64Type>().iter();
    values.map(|value| value.filter(|&value| value > 0.0 && value <= 1.0)).collect()
}
