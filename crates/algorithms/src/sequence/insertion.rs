//! The insertion of one item into a pattern, which proves that the pattern is not closed.

use super::prefix::{Code, SequenceExtension};

/// An item, and the location in a pattern at which it is inserted.
#[derive(Clone, Copy)]
pub struct Insertion {
    code: Code,
    /// Index of any extension of the event at which the item is inserted.
    index: usize,
    /// Whether the item becomes a new event before that event, instead of a part of it.
    is_new_event: bool,
}

impl Insertion {
    /// Inserts `code` as a new event, before the event that has the extension at `index`.
    pub fn before_event(index: usize, code: Code) -> Self {
        Self { code, index, is_new_event: true }
    }

    /// Inserts `code` into the event that has the extension at `index`.
    pub fn within_event(index: usize, code: Code) -> Self {
        Self { code, index, is_new_event: false }
    }

    /// Appends `pattern`, with the item inserted, to `output`.
    pub fn append_superpattern(
        self,
        pattern: &[SequenceExtension],
        output: &mut Vec<SequenceExtension>,
    ) {
        let starts_event = |extension: &SequenceExtension| !extension.is_itemset_extension();
        let event_start = pattern[..=self.index].iter().rposition(starts_event).unwrap_or(0);
        let mut index = event_start;
        while !self.is_new_event
            && pattern.get(index).is_some_and(|extension| {
                (index == event_start || !starts_event(extension)) && extension.code() < self.code
            })
        {
            index += 1;
        }

        output.extend_from_slice(&pattern[..index]);
        output.push(SequenceExtension::new(self.code, index > event_start));
        if !self.is_new_event && index == event_start {
            // The item replaces the first item of the event as its sequence extension.
            output.push(SequenceExtension::new(pattern[index].code(), true));
            index += 1;
        }
        output.extend_from_slice(&pattern[index..]);
    }
}
