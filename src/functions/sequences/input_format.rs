//! Determines how the columns of an input represent sequences, and binds the gap constraints.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion_mining_algorithms::sequence::GapConstraints;

use crate::binding::CallBinder;
use crate::encoding::column_name::NameHint;
use crate::encoding::role_check::InferredRoles;
use crate::encoding::sequences::{SequenceFormat, SequenceTextColumn, TimeScale};
use crate::encoding::transactions::InputColumn;
use crate::encoding::{format_literal, normalize_type};
use crate::functions::inference::{
    UnreferencedColumn, bind_separator, build_inference_error, describe_option, describe_type,
    infer_id_and_item, list_unreferenced_columns, note_inferred_options,
};
use crate::functions::options::{ID, ITEM, SEPARATOR, WEIGHT};
use crate::signature::{Constant, Flag, OptionKey, Parameter, SingleColumn};

pub const SEQUENCE_FORMAT_OPTIONS: &[Parameter] = &[
    SEQUENCE.parameter,
    SEQUENCE_SEPARATOR,
    ID.parameter.with_meaning(
        "Identifies the sequence. With `time` and `item`, the rows of a sequence may come in any \
         order.",
    ),
    TIME.parameter,
    ITEM.parameter.with_meaning(
        "For an input with one row per item: the column that contains the item. It requires `id` \
         and `time`.",
    ),
];

pub const SEQUENCE_SEPARATOR: Parameter = SEPARATOR.parameter.with_meaning(
    "With `sequence`: splits a text column at this delimiter. Each part is trimmed and becomes an \
     event.",
);

pub const GAP_OPTIONS: &[Parameter] =
    &[MIN_GAP.parameter, MAX_GAP.parameter, MAX_SPAN.parameter, CONTIGUOUS.parameter];

pub const SEQUENCE: OptionKey<SingleColumn> = OptionKey::column(
    "sequence",
    "For an input with one sequence per row: a column that contains a list of items, a list of \
     events (each a list of items), a string such as `['a', 'b']`, or a string in which each \
     character is an event.",
);

pub const TIME: OptionKey<SingleColumn> = OptionKey::column(
    "time",
    "For an input with one row per item: when the item occurred, as a number, date, time or \
     timestamp. Items with the same time form one event.",
);

pub const MIN_GAP: DistanceOption =
    declare_distance("min_gap", "The minimum time between two consecutive matched events.");

pub const MAX_GAP: DistanceOption =
    declare_distance("max_gap", "The maximum time between two consecutive matched events.");

pub const MAX_SPAN: DistanceOption =
    declare_distance("max_span", "The maximum time between the first and the last matched event.");

pub const CONTIGUOUS: OptionKey<Flag> = OptionKey::flag(
    "contiguous",
    "If true, a pattern matches only adjacent events, and cannot skip any.",
);

/// An option for a distance between events. Parsing is deferred until the time column is bound.
type DistanceOption = OptionKey<Constant<ScalarValue>>;

const fn declare_distance(name: &'static str, meaning: &'static str) -> DistanceOption {
    OptionKey::constant(name, "a number or an interval", |value| Some(value.clone()), meaning)
}

/// Returns the format of the input and its id columns.
pub fn bind_format(binder: &mut CallBinder) -> Result<(SequenceFormat, Vec<InputColumn>)> {
    bind_format_with(binder, true)
}

/// As [`bind_format`], for the streams of episodes: an event log needs no id, and none is inferred.
pub fn bind_stream_format(binder: &mut CallBinder) -> Result<(SequenceFormat, Vec<InputColumn>)> {
    let (format, id_columns) = bind_format_with(binder, false)?;
    let is_event_log = matches!(format, SequenceFormat::EventLog { .. });
    if is_event_log && id_columns.is_empty() && binder.has_option(&WEIGHT) {
        return Err(binder.plan_error(
            "weight requires id => <column>, because it is the number of times that a whole \
             stream counts, and not the weight of a row",
        ));
    }
    Ok((format, id_columns))
}

fn bind_format_with(
    binder: &mut CallBinder,
    requires_id: bool,
) -> Result<(SequenceFormat, Vec<InputColumn>)> {
    binder.check_dependency(&SEPARATOR, &SEQUENCE)?;
    let mut id_columns = binder.bind_columns(&ID)?;
    let format = match (
        binder.bind_column(&SEQUENCE)?,
        binder.bind_column(&TIME)?,
        binder.bind_column(&ITEM)?,
    ) {
        (Some(column), None, None) => bind_sequence_column(binder, column)?,
        (Some(_), ..) => {
            return Err(binder.plan_error(
                "sequence cannot be combined with time or item, because they select \
                     different input formats",
            ));
        }
        (None, Some(time), Some(item)) if !(requires_id && id_columns.is_empty()) => {
            bind_event_log(binder, time, item, None)?
        }
        (None, None, None) => infer_format(binder, &mut id_columns, requires_id)?,
        (None, time, item) => {
            let options = [
                (ID.name, requires_id && id_columns.is_empty()),
                (TIME.name, time.is_none()),
                (ITEM.name, item.is_none()),
            ];
            let missing_names: Vec<_> = options
                .iter()
                .filter(|(_, is_missing)| *is_missing)
                .map(|(name, _)| *name)
                .collect();
            let required = if requires_id { "all of id =>," } else { "both" };
            return Err(binder.plan_error(format!(
                "an input with one row per item requires {required} time => and item =>; \
                 missing: {}",
                missing_names.join(", ")
            )));
        }
    };
    binder.verifies_input = matches!(
        format,
        SequenceFormat::Text(_) | SequenceFormat::EventLog { inferred_roles: Some(_), .. }
    );
    Ok((format, id_columns))
}

/// Returns the format of an input whose `column` contains one sequence per row.
fn bind_sequence_column(binder: &CallBinder, column: InputColumn) -> Result<SequenceFormat> {
    let separator = bind_separator(binder, &column)?;
    if normalize_type(column.data_type()) == DataType::Utf8 {
        let allows_characters = binder.has_option(&SEQUENCE);
        return Ok(SequenceFormat::Text(SequenceTextColumn {
            column,
            separator,
            allows_characters,
        }));
    }
    let actual = describe_type(&column);
    SequenceFormat::from_list(column).ok_or_else(|| {
        binder.plan_error(format!(
            "sequence must be a string, a list of scalar values or a list of such lists, but \
             {actual}; for one row per item write id =>, time => and item =>"
        ))
    })
}

/// Returns the format of an event log, which has one row per item.
fn bind_event_log(
    binder: &CallBinder,
    time: InputColumn,
    item: InputColumn,
    inferred: Option<InferredRoles>,
) -> Result<SequenceFormat> {
    let Some(time_scale) = TimeScale::from_data_type(time.data_type()) else {
        return Err(binder.plan_error(format!(
            "time must be a number, date or timestamp, but {}; write time => CAST({} AS \
             TIMESTAMP), or AS TIME for a time of day",
            describe_type(&time),
            time.name()
        )));
    };
    if normalize_type(item.data_type()).is_nested() {
        let actual = describe_type(&item);
        return Err(binder
            .plan_error(format!("item must be a scalar value, but {actual}; unnest it first")));
    }
    Ok(SequenceFormat::EventLog { time, time_scale, item, inferred_roles: inferred.map(Arc::new) })
}

/// Infers the format of an input for a call that specifies none. An inferred id is appended to
/// `id_columns`.
fn infer_format(
    binder: &mut CallBinder,
    id_columns: &mut Vec<InputColumn>,
    requires_id: bool,
) -> Result<SequenceFormat> {
    let log_column_count = if requires_id && id_columns.is_empty() { 3 } else { 2 };
    let columns = list_unreferenced_columns(binder, 1);
    let mut candidates: Vec<_> = columns.iter().filter(|column| column.is_list()).collect();
    let format = if candidates.is_empty() && columns.len() == log_column_count {
        infer_event_log(binder, columns, id_columns)?
    } else {
        if candidates.is_empty() && columns.len() < log_column_count {
            let is_text = |column: &&UnreferencedColumn| column.data_type == DataType::Utf8;
            candidates.extend(columns.iter().filter(is_text));
        }
        match candidates[..] {
            [only] => Some(
                only.add_to_input(binder)
                    .and_then(|column| bind_sequence_column(binder, column))?,
            ),
            _ => None,
        }
    };
    let Some(format) = format else {
        let log_options = if requires_id { "id => user_id, " } else { "" }.to_owned()
            + "time => at, item => page";
        let choices = format!(
            "{log_options:<43}for a row per item\n  \
            sequence => pages                          for a list, nested list or string per row\n  \
            read_sequences(path) as the input          for a file in the SPMF format"
        );
        return Err(build_inference_error(binder, "sequences", &choices));
    };
    note_inferred_options(binder, &format_explain(&format, id_columns));
    Ok(format)
}

/// Infers the roles of the `columns` of an event log. The time is the only column with a temporal
/// type, or else the only one whose name suggests a time, or else the second to last column.
fn infer_event_log(
    binder: &mut CallBinder,
    mut columns: Vec<UnreferencedColumn>,
    id_columns: &mut Vec<InputColumn>,
) -> Result<Option<SequenceFormat>> {
    let find_indices = |predicate: fn(&UnreferencedColumn) -> bool| -> Vec<usize> {
        (0..columns.len()).filter(|&index| predicate(&columns[index])).collect()
    };
    let mut indices = find_indices(|column| column.data_type.is_temporal());
    if indices.is_empty() {
        indices = find_indices(|column| column.name_hint() == NameHint::Time);
    }

    // A stream without an id. With two columns, their order alone does not identify the time.
    if id_columns.is_empty() && columns.len() == 2 {
        let [index] = indices[..] else { return Ok(None) };
        let time = columns[index].add_to_input(binder)?;
        let item = columns[1 - index].add_to_input(binder)?;
        return bind_event_log(binder, time, item, None).map(Some);
    }

    let default_index = columns.len() - 2;
    let default_hint = columns[default_index].name_hint();
    let last_hint = columns[default_index + 1].name_hint();
    let time = match indices[..] {
        [index] => columns.remove(index),
        [] if matches!(default_hint, NameHint::Owner | NameHint::Measure) => return Ok(None),
        // In `sequence_id, event_id, item`, the event id is the time.
        [] if default_hint == NameHint::Item && last_hint != NameHint::Item => return Ok(None),
        _ if indices.is_empty() || indices == [0, default_index] => columns.remove(default_index),
        _ => return Ok(None),
    };
    if TimeScale::from_data_type(&time.data_type).is_none() {
        return Ok(None);
    }

    let Some(mut roles) = infer_id_and_item(binder, &columns, id_columns)? else { return Ok(None) };
    let time = time.add_to_input(binder)?;
    let is_item_named = NameHint::from_name(roles.item.name()) == NameHint::Item;
    roles.uncertain_time = (indices.is_empty() && !is_item_named).then(|| time.clone());
    roles.is_sequence = true;
    bind_event_log(binder, time, roles.item.clone(), Some(roles)).map(Some)
}

/// Formats `format` as the options that select it, for `EXPLAIN`.
pub fn format_explain(format: &SequenceFormat, id_columns: &[InputColumn]) -> String {
    let id = describe_option(&ID, id_columns).map_or_else(String::new, |id| id + ", ");
    match format {
        SequenceFormat::EventLog { time, item, .. } => {
            format!("{id}{}={}, {}={}", TIME.name, time.name(), ITEM.name, item.name())
        }
        _ => format!("{id}{}={}", SEQUENCE.name, format.item_column().name()),
    }
}

/// Returns the gap constraints, and their `EXPLAIN` text to append to that of `format`.
pub fn bind_gap_constraints(
    binder: &CallBinder,
    format: &SequenceFormat,
) -> Result<(GapConstraints, String)> {
    let mut description = String::new();
    let mut bind_distance = |option: &DistanceOption| -> Result<Option<u64>> {
        let Some(value) = binder.get(option)? else { return Ok(None) };
        let name = option.name;
        let actual = format_literal(&value.to_array()?, 0);
        description += &format!(", {name}={actual}");

        let is_lower_bound = name == MIN_GAP.name;
        format.time_scale().encode_time_bound(&value, is_lower_bound).map(Some).map_err(
            |expected| {
                let reason = match format {
                    SequenceFormat::EventLog { time, .. } => {
                        format!("the time column {}", describe_type(time))
                    }
                    _ => "distances are positions if there is no time column".into(),
                };
                binder.plan_error(format!("{name} must be {expected}, not {actual}: {reason}"))
            },
        )
    };
    let constraints = GapConstraints {
        min_gap: bind_distance(&MIN_GAP)?,
        max_gap: bind_distance(&MAX_GAP)?,
        max_span: bind_distance(&MAX_SPAN)?,
        is_contiguous: binder.get(&CONTIGUOUS)?,
    };
    if constraints.is_contiguous {
        description += &format!(", {}", CONTIGUOUS.name);
    }
    Ok((constraints, description))
}
