//! Restricts a search to the heads that can start a match of an episode that the constraint
//! accepts.
//!
//! If every accepted episode contains one of some items, a head whose span has none of them adds to
//! no count in the result. If the item must be in the last event, as a fixed consequent is, the
//! span also ends at its last occurrence. A search for a rare item thus reads only the events that
//! shortly precede it.

use super::EventStream;
use crate::constraint::{ConstraintExpr, ItemValuesId, PatternMetric, PatternPart};
use crate::search::{MemoryReservation, SearchContext, SearchResult};

/// Returns the restricted span end of each event, or 0 for an event that must not be a head.
/// Returns `None` if the constraint of `search` requires no item.
pub fn restrict_spans(
    stream: &EventStream,
    search: &SearchContext,
    reservation: &mut MemoryReservation,
) -> SearchResult<Option<Vec<u32>>> {
    let is_in_last_event = |part| {
        matches!(part, PatternPart::LastItem | PatternPart::LastEvent | PatternPart::Consequent)
    };
    let mut restricted_span_ends = None;
    for conjunct in search.constraint.conjuncts() {
        let last_event_values = find_required_values(conjunct, is_in_last_event);
        let ends_match = last_event_values.is_some();
        // The first item and the first event need no restriction: the root prunes by them.
        let is_later_part =
            |part| !matches!(part, PatternPart::FirstItem | PatternPart::FirstEvent);
        let Some(values_ids) =
            last_event_values.or_else(|| find_required_values(conjunct, is_later_part))
        else {
            continue;
        };

        search.check_cancelled()?;
        if restricted_span_ends.is_none() {
            reservation.try_grow(size_of_val(&stream.span_ends[..]) + stream.items.len())?;
        }
        let span_ends = restricted_span_ends.get_or_insert_with(|| stream.span_ends.clone());
        let is_required = |&item: &u32| {
            values_ids.iter().any(|&id| search.constraint.item_values(id)[item as usize] > 0.0)
        };
        let is_code_required: Vec<bool> = stream.items.iter().map(is_required).collect();
        require_codes(stream, &is_code_required, ends_match, span_ends);
    }
    Ok(restricted_span_ends)
}

/// Returns vectors of item values such that `expr` is false unless a part that `is_relevant` has an
/// item with a positive value in one of them.
fn find_required_values(
    expr: &ConstraintExpr,
    is_relevant: impl Fn(PatternPart) -> bool,
) -> Option<Vec<ItemValuesId>> {
    let mut values_ids = Vec::new();
    let without_items = expr.map_leaves(&mut |metric, required| match metric {
        PatternMetric::Sum(part, values_id) if required.low > 0.0 && is_relevant(part) => {
            values_ids.push(values_id);
            ConstraintExpr::FALSE
        }
        _ => ConstraintExpr::TRUE,
    });
    (without_items == ConstraintExpr::FALSE).then_some(values_ids)
}

/// Sets each of `span_ends` whose span has no required code to 0. If `ends_match`, also shortens
/// the other spans to their last event with such a code.
fn require_codes(
    stream: &EventStream,
    is_code_required: &[bool],
    ends_match: bool,
    span_ends: &mut [u32],
) {
    let mut next_event = 0;
    // The successor of the last event before `next_event` that has a required code, or 0.
    let mut required_end = 0;
    for (head, span_end) in span_ends.iter_mut().enumerate() {
        while next_event < *span_end {
            let codes = stream.get_event_codes(next_event);
            next_event += 1;
            if codes.iter().any(|&code| is_code_required[code as usize]) {
                required_end = next_event;
            }
        }
        if *span_end == 0 || required_end as usize <= head {
            *span_end = 0;
        } else if ends_match {
            *span_end = required_end;
        }
    }
}
