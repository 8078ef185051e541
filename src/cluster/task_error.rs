//! Recovers the error of a failed task.
//!
//! UPSTREAM(ballista-core): a task's error reaches the client only as its `Debug` text.

use datafusion::arrow::error::ArrowError;
use datafusion::common::DataFusionError;
use rustc_literal_escaper::unescape_str;

const TASK_FAILED: &str = "Task failed due to runtime execution error: ";

/// Returns the error that the statement would have raised locally, or `error` itself if it contains
/// no task error.
pub fn decode_task_error(error: DataFusionError) -> DataFusionError {
    let text = error.to_string();
    text.split_once(TASK_FAILED)
        .and_then(|(_, debug_text)| parse_debug_text(debug_text))
        .unwrap_or(error)
}

/// Parses the `Debug` text of a `DataFusionError`. The message is the last string literal in
/// `debug_text`, and the variant is the identifier before that literal.
fn parse_debug_text(debug_text: &str) -> Option<DataFusionError> {
    if debug_text.contains("(DivideByZero") {
        return Some(ArrowError::DivideByZero.into());
    }
    let is_unescaped = |&index: &usize| {
        let backslashes = debug_text[..index].bytes().rev().take_while(|&byte| byte == b'\\');
        backslashes.count().is_multiple_of(2)
    };
    let mut quotes = debug_text.rmatch_indices('"').map(|(index, _)| index).filter(is_unescaped);
    let end = quotes.next()?;
    let start = quotes.next()?;
    let variant = debug_text[..start].strip_suffix('(')?;
    let mut message = String::new();
    unescape_str(&debug_text[start + 1..end], |_, character| message.extend(character));
    Some(match variant.rsplit(['(', ' ']).next() {
        Some("ResourcesExhausted") => DataFusionError::ResourcesExhausted(message),
        Some("Plan") => DataFusionError::Plan(message),
        _ => DataFusionError::Execution(message),
    })
}

#[cfg(test)]
mod tests {
    use ballista_core::error::BallistaError;
    use ballista_core::serde::protobuf::FailedTask;

    use super::*;

    #[test]
    fn task_error_round_trips_through_debug_text() {
        let message = "a \"b\" of 'c'\n\u{7f}é\\";
        for create_error in [DataFusionError::Execution, DataFusionError::ResourcesExhausted] {
            let task_error = create_error(message.into()).context("while \"reading\"");
            let reported = FailedTask::from(BallistaError::from(task_error)).error;
            let actual =
                decode_task_error(DataFusionError::Execution(format!("Job failed: {reported}\n")));
            assert_eq!(actual.to_string(), create_error(message.into()).to_string());
        }
    }
}
