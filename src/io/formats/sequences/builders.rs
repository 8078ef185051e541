//! Builds the output columns of `read_sequences`, in either of its two schemas.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayBuilder, ArrayRef, Int64Builder, ListBuilder, StringBuilder};

/// Receives the tokens of each sequence in order. `id` is the number of the sequence, from 1.
pub trait SequenceBuilder: Default + Send + 'static {
    /// Sets the timestamp of the event that starts next.
    fn set_time(&mut self, time: i64) -> Result<(), String>;
    fn append_item(&mut self, id: i64, item: &str) -> Result<(), String>;
    fn finish_event(&mut self, id: i64);
    fn finish_sequence(&mut self, id: i64);
    fn row_count(&self) -> usize;
    /// Returns the finished rows as columns, and clears them.
    fn take_columns(&mut self) -> Vec<ArrayRef>;
}

/// Appends to `cause` the option that avoids an error about timestamps.
fn format_time_error(cause: &str) -> String {
    format!("{cause}; ignore_times => true reads the events in file order, without their times")
}

/// Builds `id` and `sequence`: one row per sequence.
#[derive(Default)]
pub struct SequenceRowBuilder {
    ignores_times: bool,
    ids: Int64Builder,
    sequences: ListBuilder<ListBuilder<StringBuilder>>,
}

impl SequenceRowBuilder {
    /// If `ignores_times` is false, a timestamp is an error.
    pub fn new(ignores_times: bool) -> Self {
        Self { ignores_times, ..Self::default() }
    }
}

impl SequenceBuilder for SequenceRowBuilder {
    fn set_time(&mut self, time: i64) -> Result<(), String> {
        if self.ignores_times {
            return Ok(());
        }
        Err(format_time_error(&format!("<{time}> is a timestamp, but the first event has none")))
    }

    fn append_item(&mut self, _id: i64, item: &str) -> Result<(), String> {
        self.sequences.values().values().append_value(item);
        Ok(())
    }

    fn finish_event(&mut self, _id: i64) {
        self.sequences.values().append(true);
    }

    fn finish_sequence(&mut self, id: i64) {
        self.ids.append_value(id);
        self.sequences.append(true);
    }

    fn row_count(&self) -> usize {
        self.ids.len()
    }

    fn take_columns(&mut self) -> Vec<ArrayRef> {
        vec![Arc::new(self.ids.finish()), Arc::new(self.sequences.finish())]
    }
}

/// Builds `id`, `time` and `item`: one row per item, so that gaps and spans are measured in time.
/// An empty event or sequence is preserved as a row with a NULL item.
#[derive(Default)]
pub struct ItemRowBuilder {
    event_time: Option<i64>,
    previous_time: Option<i64>,
    event_has_items: bool,
    ids: Int64Builder,
    times: Int64Builder,
    items: StringBuilder,
}

impl ItemRowBuilder {
    fn append_row(&mut self, id: i64, time: i64, item: Option<&str>) {
        self.ids.append_value(id);
        self.times.append_value(time);
        self.items.append_option(item);
    }
}

impl SequenceBuilder for ItemRowBuilder {
    fn set_time(&mut self, time: i64) -> Result<(), String> {
        // The miners sort events by time, and merge events with equal times.
        if let Some(previous_time) = self.previous_time.filter(|&previous| previous >= time) {
            let cause = format!("timestamps must increase, but <{time}> follows <{previous_time}>");
            return Err(format_time_error(&cause));
        }
        self.event_time = Some(time);
        self.previous_time = Some(time);
        Ok(())
    }

    fn append_item(&mut self, id: i64, item: &str) -> Result<(), String> {
        let Some(time) = self.event_time else {
            return Err(format_time_error(&format!("the event of item {item} has no timestamp")));
        };
        self.append_row(id, time, Some(item));
        self.event_has_items = true;
        Ok(())
    }

    fn finish_event(&mut self, id: i64) {
        if let Some(time) = self.event_time.take().filter(|_| !self.event_has_items) {
            self.append_row(id, time, None);
        }
        self.event_has_items = false;
    }

    fn finish_sequence(&mut self, id: i64) {
        if self.previous_time.take().is_none() {
            self.append_row(id, 0, None);
        }
    }

    fn row_count(&self) -> usize {
        self.ids.len()
    }

    fn take_columns(&mut self) -> Vec<ArrayRef> {
        vec![
            Arc::new(self.ids.finish()),
            Arc::new(self.times.finish()),
            Arc::new(self.items.finish()),
        ]
    }
}
