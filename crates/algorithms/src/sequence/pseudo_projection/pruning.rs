//! Cheap tests on occurrence lists that prove that no closed pattern starts with a prefix.
//!
//! Each test looks for an item that can be inserted into every match of the prefix, and therefore
//! into every match of its extensions.

use super::super::SequenceKind;
use super::super::database::{Occurrence, SequenceDatabase};
use super::super::emitter::SequenceEmitter;
use super::super::insertion::Insertion;
use super::super::node::{FrequentExtension, SequenceNode};
use super::super::prefix::{Code, SequenceExtension};
use super::super::suffixes::MIN_ROW_LENGTH;

/// The item directly before a matched item.
#[derive(Clone, Copy, PartialEq)]
struct Predecessor {
    code: Code,
    /// Whether the predecessor is in the same event as the matched item.
    is_same_event: bool,
}

impl Predecessor {
    /// Returns the insertion of the predecessor before the pattern's item at `index`.
    fn to_insertion(self, index: usize) -> Insertion {
        if self.is_same_event {
            Insertion::within_event(index, self.code)
        } else {
            Insertion::before_event(index, self.code)
        }
    }
}

impl SequenceDatabase {
    /// Returns an item that can be inserted directly before the last item of every match
    /// of `child`, which is the last extension of the emitter's prefix.
    pub(super) fn find_insertion_before_last_item(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
        emitter: &SequenceEmitter,
    ) -> Option<Insertion> {
        let occurrences = parent.get_child_occurrences(child);
        let predecessor =
            self.find_common_predecessor(occurrences, |occurrence| occurrence.position)?;
        let Predecessor { code, is_same_event } = predecessor;
        let is_insertable = match emitter.prefix.extensions[..] {
            // The predecessor is the previous item of the pattern itself.
            [.., previous, last]
                if is_same_event == last.is_itemset_extension() && previous.code() == code =>
            {
                false
            }
            [.., previous, _] if !is_same_event => {
                self.gap_constraints.min_gap.is_none()
                    && self.skips_event(occurrences, previous.code())
                    && (emitter.shared.kind == SequenceKind::Maximal
                        || self.insertion_preserves_matches(parent, child, code))
            }
            _ => is_same_event,
        };
        is_insertable.then(|| predecessor.to_insertion(emitter.prefix.len() - 1))
    }

    /// Returns an item that can be inserted directly before the first item of each of the
    /// `occurrences`.
    pub(super) fn find_insertion_before_first_item(
        &self,
        occurrences: &[Occurrence],
    ) -> Option<Insertion> {
        let predecessor =
            self.find_common_predecessor(occurrences, |occurrence| occurrence.start)?;
        let is_start_within_gap = |occurrence: &Occurrence| {
            let start = occurrence.start as usize;
            self.get_gap_range(occurrence.row, start - 1).contains(&start)
        };
        let is_insertable = predecessor.is_same_event
            || (self.gap_constraints.max_span.is_none()
                && occurrences.iter().all(is_start_within_gap));
        is_insertable.then(|| predecessor.to_insertion(0))
    }

    /// Returns the item of a sibling that matches in an earlier event in every row of `child`, the
    /// extension at `last_index`. It can be inserted into every pattern that starts with `child`.
    ///
    /// Slots are in order of first occurrence, so only the slots at power-of-two distances before
    /// `child.slot` are tested. The test runs only if the first row of `child` has at least
    /// `MIN_ROW_LENGTH` positions, which makes projecting `child` expensive.
    pub(super) fn find_preceding_sibling(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
        last_index: usize,
    ) -> Option<Insertion> {
        let occurrences = parent.get_child_occurrences(child);
        if self.get_row_length(occurrences[0].row) < MIN_ROW_LENGTH
            || !self.gap_constraints.is_unconstrained()
        {
            return None;
        }
        let mut slots = (0..u32::BITS).map_while(|exponent| child.slot.checked_sub(1 << exponent));
        let slot = slots.find(|&slot| {
            let sibling = &parent.occurrences[slot as usize];
            sibling.last().is_some_and(|last| last.row >= occurrences[occurrences.len() - 1].row)
                && occurrences.chunk_by(|a, b| a.row == b.row).all(|same_row| {
                    let Occurrence { row, position, .. } = same_row[0];
                    let first = sibling[sibling.partition_point(|other| other.row < row)];
                    self.get_event_end(first.position as usize) <= position as usize
                })
        })?;

        // The children are in slot order, unless a top-k search has sorted them.
        let mut siblings = parent.children.iter().skip(slot as usize).chain(&parent.children);
        let sibling = siblings.find(|sibling| sibling.slot == slot)?.extension;
        Some(if sibling.is_itemset_extension() && !child.extension.is_itemset_extension() {
            Insertion::within_event(last_index - 1, sibling.code())
        } else {
            Insertion::before_event(last_index, sibling.code())
        })
    }

    /// Returns whether the event before each of the `occurrences` lacks `previous_code`, the
    /// parent's last item, and therefore lies between the parent's match and the occurrence. For
    /// single-item events, the caller has already compared the codes.
    fn skips_event(&self, occurrences: &[Occurrence], previous_code: Code) -> bool {
        !self.has_multi_item_events()
            || occurrences.iter().all(|occurrence| {
                let preceding_event = self.get_event_range(occurrence.position as usize - 1);
                self.codes[preceding_event].binary_search(&previous_code).is_err()
            })
    }

    /// Returns whether `child` gains no match when an event with `code`, which is insertable in all
    /// its matches, is inserted before its last item. Under `max_gap` that event can split a gap
    /// that was too long. The longer pattern then has a higher count, and the shorter one may be
    /// closed.
    fn insertion_preserves_matches(
        &self,
        parent: &SequenceNode,
        child: FrequentExtension,
        code: Code,
    ) -> bool {
        let occurrences = parent.get_child_occurrences(child);
        let matches_everywhere = self.gap_constraints.max_span.is_none()
            && occurrences.len() == self.position_counts[child.extension.code() as usize] as usize;
        if self.gap_constraints.max_gap.is_none() || matches_everywhere {
            return true;
        }

        // Each match of the longer pattern must be an existing match of `child`.
        let extension = SequenceExtension::new(code, false);
        let Some(&sibling) = parent.children.iter().find(|sibling| sibling.extension == extension)
        else {
            return false;
        };
        let mut expected = occurrences.iter();
        let comparison =
            self.for_each_window(Some(parent.get_child_occurrences(sibling)), |window| {
                let is_match = |&position: &usize| {
                    SequenceExtension::new(self.codes[position], window.is_itemset_extension)
                        == child.extension
                };
                let mut matching_positions = window.positions.clone().filter(is_match);
                let is_equal = matching_positions
                    .all(|position| expected.next() == Some(&window.create_occurrence(position)));
                is_equal.then_some(()).ok_or(())
            });
        comparison.is_ok()
    }

    /// Returns the item that follows each of the `occurrences` within its event.
    #[inline]
    pub(super) fn find_common_itemset_extension(&self, occurrences: &[Occurrence]) -> Option<Code> {
        let get_next_code = |occurrence: &Occurrence| {
            let position = occurrence.position as usize;
            (position + 1 < self.get_event_end(position)).then(|| self.codes[position + 1])
        };
        let mut codes = occurrences.iter().map(get_next_code);
        codes.next().flatten().filter(|&first| codes.all(|code| code == Some(first)))
    }

    /// Returns the predecessor of `get_position(occurrence)`, if it is the same for all
    /// `occurrences`.
    fn find_common_predecessor(
        &self,
        occurrences: &[Occurrence],
        get_position: impl Fn(&Occurrence) -> u32,
    ) -> Option<Predecessor> {
        let get_predecessor = |occurrence: &Occurrence| {
            let position = get_position(occurrence) as usize;
            let previous_position =
                (position > self.get_row_range(occurrence.row).start).then(|| position - 1)?;
            Some(Predecessor {
                code: self.codes[previous_position],
                is_same_event: self.get_event_end(previous_position) > position,
            })
        };
        let first = get_predecessor(&occurrences[0])?;
        occurrences[1..]
            .iter()
            .all(|occurrence| get_predecessor(occurrence) == Some(first))
            .then_some(first)
    }
}
