//! Finds the measure by which the rows of a result are sorted.
//!
//! The values decide, so an order is also recognized in a saved result, in each group of a result,
//! and in the selection of `diverse_patterns`. That function starts with the best pattern and
//! demotes redundant ones, so its rows are only approximately sorted. A few rows are often sorted
//! by several measures, and then the query's `ORDER BY` breaks the tie.

use std::cmp::Ordering;

use super::measure::Measure;
use super::result_columns::{ResultColumns, is_known_measure};
use crate::render::cell_value::CellRow;

/// All pairs among this number of rows are compared.
const MAX_COMPARED_ROWS: usize = 60;
/// The concordance from which an order counts as approximate. A random order has about 1/2.
const MIN_CONCORDANCE: f64 = 2.0 / 3.0;

/// The evidence that rows are sorted by a measure. The fields are compared in this order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct OrderEvidence {
    pub is_exact: bool,
    is_sort_key: bool,
    /// Whether the order is a usual one for the measure, such as descending for `lift`.
    pub is_best_first: bool,
    /// Whether a query must request the measure explicitly, as with `utility =>`.
    is_requested: bool,
    /// The fraction of the pairs of unequal values that are in order.
    concordance: f64,
}

pub(super) struct RowOrder<'a> {
    pub measure: &'a Measure,
    pub evidence: OrderEvidence,
}

/// Returns the order of all `rows` if it is exact, and otherwise the order within their groups.
pub(super) fn detect_row_order<'a>(
    columns: &'a ResultColumns,
    rows: &[&CellRow],
) -> Option<RowOrder<'a>> {
    let rows = &rows[..rows.len().min(MAX_COMPARED_ROWS)];
    let mut pairs: Vec<_> = (0..rows.len())
        .flat_map(|later_index| {
            (0..later_index).map(move |earlier_index| RowPair { earlier_index, later_index })
        })
        .collect();
    let overall_order = find_best_order(columns, rows, &pairs);
    if overall_order.as_ref().is_some_and(|order| order.evidence.is_exact) {
        return overall_order;
    }

    let format_group = |row: &&CellRow| -> Vec<_> {
        columns.group_indices.iter().map(|&column_index| row[column_index].to_text()).collect()
    };
    let groups: Vec<_> = rows.iter().map(format_group).collect();
    pairs.retain(|pair| groups[pair.earlier_index] == groups[pair.later_index]);
    find_best_order(columns, rows, &pairs).or(overall_order)
}

/// Returns the measure with the strongest evidence, and of equals the first in `columns.measures`.
fn find_best_order<'a>(
    columns: &'a ResultColumns,
    rows: &[&CellRow],
    pairs: &[RowPair],
) -> Option<RowOrder<'a>> {
    let orders = columns.measures.iter().flat_map(|measure| {
        let values: Vec<_> = rows.iter().map(|row| measure.get_value(row)).collect();
        [Direction::Descending, Direction::DescendingMagnitude, Direction::Ascending]
            .into_iter()
            .filter_map(move |direction| evaluate_order(measure, direction, &values, pairs))
            .map(move |evidence| RowOrder { measure, evidence })
    });
    orders.reduce(|best, order| if order.evidence > best.evidence { order } else { best })
}

/// A sort direction along the axis of `Measure::compute_coordinate`.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Descending,
    DescendingMagnitude,
    Ascending,
}

struct RowPair {
    earlier_index: usize,
    later_index: usize,
}

/// Returns `None` unless `values` are at least approximately sorted in `direction`.
fn evaluate_order(
    measure: &Measure,
    direction: Direction,
    values: &[Option<f64>],
    pairs: &[RowPair],
) -> Option<OrderEvidence> {
    let compute_key = |row_index: usize| {
        let coordinate = measure.compute_coordinate(values[row_index]?);
        Some(match direction {
            Direction::Descending => coordinate,
            Direction::DescendingMagnitude => coordinate.abs(),
            Direction::Ascending => -coordinate,
        })
    };
    let compare_pair = |pair: &RowPair| {
        compute_key(pair.earlier_index)?.partial_cmp(&compute_key(pair.later_index)?)
    };
    let mut concordant_count = 0;
    let mut discordant_count = 0;
    for pair in pairs {
        match compare_pair(pair) {
            Some(Ordering::Greater) => concordant_count += 1,
            Some(Ordering::Less) if pair.earlier_index == 0 => return None,
            Some(Ordering::Less) => discordant_count += 1,
            Some(Ordering::Equal) | None => {}
        }
    }

    let evidence = OrderEvidence {
        is_exact: discordant_count == 0,
        is_sort_key: measure.is_sort_key,
        is_best_first: direction != Direction::Ascending || measure.is_change(),
        is_requested: ["utility", "contribution"].contains(&measure.name.as_str()),
        concordance: f64::from(concordant_count)
            / f64::from((concordant_count + discordant_count).max(1)),
    };
    // Ascending integers in a column that the query named are more likely ids than a measure.
    let may_be_id = measure.is_integer && !is_known_measure(&measure.name);
    let is_plausible = evidence.is_best_first || (evidence.is_exact && !may_be_id);
    (is_plausible && evidence.concordance >= MIN_CONCORDANCE).then_some(evidence)
}
