//! Replaces a numeric item such as `age=37` by an item for every candidate range that contains its
//! value.

use datafusion::arrow::array::StringArray;
use datafusion::common::{Result, exec_err};
use datafusion_mining_algorithms::Item;
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::quantitative::binning::BinRanges;
use datafusion_mining_algorithms::search::QueryContext;
use hashbrown::HashMap;

use super::table::BasketTable;
use crate::common::error::IntoDataFusion;
use crate::encoding::numbers::exceeds_integer_precision;

/// Splits an item `column=value` into the index of the column in `columns` and the value.
pub fn split_record_item<'a>(item: &'a str, columns: &[String]) -> Option<(usize, &'a str)> {
    let strip_column_name = |column: &String| item.strip_prefix(column.as_str())?.strip_prefix('=');
    columns
        .iter()
        .enumerate()
        .find_map(|(column_index, column)| Some((column_index, strip_column_name(column)?)))
}

/// A parsed item `column=value` with a numeric value.
#[derive(Clone, Copy)]
struct NumericItem {
    column_index: usize,
    value: f64,
}

/// Returns `None` unless `item` belongs to one of `columns` and its value is a number.
fn parse_numeric_item(item: &str, columns: &[String]) -> Option<NumericItem> {
    let (column_index, text) = split_record_item(item, columns)?;
    let value = text.parse::<f64>().ok().filter(|value| !value.is_nan())?;
    Some(NumericItem { column_index, value })
}

/// Rejects integers of one column that convert to the same double, because no range could separate
/// them.
fn check_values_stay_distinct(
    items: &StringArray,
    numeric_items: &[Option<NumericItem>],
) -> Result<()> {
    let mut items_by_value = HashMap::new();
    for (item, numeric_item) in items.iter().zip(numeric_items) {
        if let (Some(item), Some(NumericItem { column_index, value })) = (item, *numeric_item)
            && exceeds_integer_precision(value)
            && let Some(other) = items_by_value.insert((column_index, value.to_bits()), item)
        {
            return exec_err!(
                "ranges compares doubles, which cannot distinguish {other} from {item}; subtract \
                 a constant from the column in a subquery, or use discretize, which is exact"
            );
        }
    }
    Ok(())
}

impl BasketTable {
    /// Replaces the numeric items of `columns` by range items. `select_ranges` is called for each
    /// group index and column index, with the distinct values and their weights.
    pub fn add_ranges(
        &mut self,
        columns: &[String],
        query_context: &QueryContext,
        select_ranges: impl Fn(usize, usize, Vec<(f64, u64)>) -> BinRanges,
    ) -> Result<()> {
        let texts = self.format_items()?;
        let numeric_items: Vec<_> =
            texts.iter().map(|item| parse_numeric_item(item?, columns)).collect();
        check_values_stay_distinct(&texts, &numeric_items)?;
        let get_value =
            |item: Item| numeric_items[item as usize].map_or(0.0, |numeric| numeric.value);

        // Non-numeric items keep their indices. Numeric items get a NULL label, which removes them
        // from the vocabulary.
        let mut labels: Vec<Option<String>> = texts
            .iter()
            .zip(&numeric_items)
            .map(|(text, numeric)| text.filter(|_| numeric.is_none()).map(str::to_owned))
            .collect();
        // Lists of label indices: one list per original item, followed by one per bin.
        let mut replacements: FlatLists = (0..labels.len() as Item).map(|item| [item]).collect();
        // The index in `replacements` for each pair of a group and a numeric item.
        let mut replacement_indices = HashMap::new();
        let mut reservation = query_context.new_reservation();

        for group in 0..self.transactions.groups.len() {
            let column_weights =
                self.sum_item_weights(group, &numeric_items, columns.len(), query_context)?;
            for (column_index, (name, weights)) in columns.iter().zip(column_weights).enumerate() {
                query_context.check_cancelled().into_datafusion()?;
                let values =
                    weights.iter().map(|(&item, &weight)| (get_value(item), weight)).collect();
                let BinRanges { bins, spans, labels: range_labels } =
                    select_ranges(group, column_index, values);

                let first_label = labels.len() as u32;
                labels.extend(range_labels.iter().map(|label| Some(format!("{name}={label}"))));

                let first_replacement = replacements.len();
                for bin in 0..bins.labels().count() {
                    let containing_ranges = spans.iter().zip(first_label..);
                    let containing_ranges =
                        containing_ranges.filter(|(span, _)| (span.0..=span.1).contains(&bin));
                    replacements.push(containing_ranges.map(|(_, label)| label));
                }
                for &item in weights.keys() {
                    let bin = bins.find_bin(get_value(item)).unwrap_or(0);
                    replacement_indices.insert((group, item), first_replacement + bin);
                }

                let replacements_size =
                    replacements.memory_size() + replacement_indices.allocation_size();
                let labels_size = labels.len() * 4 * size_of::<String>();
                reservation.try_grow_to(replacements_size + labels_size).into_datafusion()?;
            }
        }

        let get_replacement = |group, item: Item| match numeric_items[item as usize] {
            Some(_) => &replacements[replacement_indices[&(group, item)]],
            None => &replacements[item as usize],
        };
        self.replace_items(StringArray::from(labels), get_replacement, query_context).map(drop)
    }

    /// Returns, for each column, the weighted count in `group` of each of its numeric items.
    fn sum_item_weights(
        &self,
        group: usize,
        numeric_items: &[Option<NumericItem>],
        column_count: usize,
        query_context: &QueryContext,
    ) -> Result<Vec<HashMap<Item, u64>>> {
        let mut column_weights = vec![HashMap::new(); column_count];
        self.scan_group(group, query_context, &mut |baskets| {
            for (items, weight) in baskets.iter() {
                for &item in items {
                    if let Some(numeric) = numeric_items[item as usize] {
                        *column_weights[numeric.column_index].entry(item).or_default() += weight;
                    }
                }
            }
            Ok(())
        })
        .into_datafusion()?;
        Ok(column_weights)
    }
}
