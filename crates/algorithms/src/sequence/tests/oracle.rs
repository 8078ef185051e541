//! A brute-force reference implementation that follows the definitions directly.

use std::collections::{BTreeMap, BTreeSet};

use super::super::{GapConstraints, SequenceKind};
use crate::Item;
use crate::constraint::{Constraint, Interval, PatternMetric, PatternPart};
use crate::statistics::ContingencyTable;

/// A sequence or a pattern: the items of each event.
pub type EventList = Vec<Vec<Item>>;

/// An input sequence with one timestamp per event.
#[derive(Clone, Debug)]
pub struct TestSequence {
    pub events: EventList,
    pub times: Vec<i64>,
    pub weight: u64,
}

impl TestSequence {
    pub fn new(events: EventList) -> Self {
        Self { times: (0..events.len() as i64).collect(), events, weight: 1 }
    }

    /// Returns every pattern with at most `max_length` items that occurs in the sequence.
    pub fn enumerate_patterns(
        &self,
        gap_constraints: GapConstraints,
        max_length: usize,
    ) -> BTreeSet<EventList> {
        let mut patterns = BTreeSet::new();
        self.for_each_match(gap_constraints, max_length, |pattern, _| {
            patterns.insert(pattern.clone());
        });
        patterns
    }

    /// Calls `visit` with the pattern and the matched events of every match of at most `max_length`
    /// items.
    pub fn for_each_match(
        &self,
        gap_constraints: GapConstraints,
        max_length: usize,
        mut visit: impl FnMut(&EventList, &[usize]),
    ) {
        let GapConstraints { min_gap, max_gap, max_span, is_contiguous } = gap_constraints;
        let mut stack: Vec<(EventList, Vec<usize>)> = vec![(vec![], vec![])];
        while let Some((pattern, matched_events)) = stack.pop() {
            let remaining_length = max_length - pattern.iter().map(Vec::len).sum::<usize>();
            let later_events = matched_events.last().map_or(0, |last| last + 1)..self.events.len();
            for event in later_events.take_while(|_| remaining_length > 0) {
                if let (Some(&first), Some(&last)) = (matched_events.first(), matched_events.last())
                {
                    let get_time_since =
                        |earlier: usize| (self.times[event] - self.times[earlier]) as u64;
                    let is_allowed = min_gap.is_none_or(|gap| get_time_since(last) >= gap)
                        && max_gap.is_none_or(|gap| get_time_since(last) <= gap)
                        && max_span.is_none_or(|span| get_time_since(first) <= span)
                        && (!is_contiguous || event == last + 1);
                    if !is_allowed {
                        continue;
                    }
                }
                let items = Vec::from_iter(BTreeSet::from_iter(self.events[event].clone()));
                for subset_mask in (1..1u32 << items.len())
                    .filter(|mask| mask.count_ones() as usize <= remaining_length)
                {
                    let subset = (0..items.len()).filter(|index| subset_mask >> index & 1 == 1);
                    let mut extended_pattern = pattern.clone();
                    extended_pattern.push(subset.map(|index| items[index]).collect());
                    let extended_events = [&matched_events[..], &[event]].concat();
                    visit(&extended_pattern, &extended_events);
                    stack.push((extended_pattern, extended_events));
                }
            }
        }
    }
}

/// The support counts of the two sides of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SideCounts {
    pub antecedent_count: u64,
    pub consequent_count: u64,
}

/// A pattern or a rule. The consequent of a rule is the last event of `pattern`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ResultRow {
    pub pattern: EventList,
    pub count: u64,
    pub ids: Vec<u32>,
    /// Present for rules.
    pub side_counts: Option<SideCounts>,
}

/// The total weight and the indices of the sequences that contain a pattern.
#[derive(Default)]
struct PatternSupport {
    count: u64,
    ids: Vec<u32>,
}

/// The input and the parameters of one search.
#[derive(Clone, Debug)]
pub struct SequenceCase {
    pub sequences: Vec<TestSequence>,
    pub gap_constraints: GapConstraints,
    pub min_count: u64,
    pub constraint: Constraint,
}

impl SequenceCase {
    pub fn total_weight(&self) -> u64 {
        self.sequences.iter().map(|sequence| sequence.weight).sum()
    }

    /// Returns the expected result, sorted by pattern.
    pub fn compute_expected_rows(&self, kind: SequenceKind) -> Vec<ResultRow> {
        let length_bound =
            self.constraint.compute_bounds(PatternMetric::Length(PatternPart::Whole)).high;
        let max_length = if kind.is_condensed() { usize::MAX } else { length_bound as usize };
        let mut supports = BTreeMap::<EventList, PatternSupport>::new();
        for (sequence, id) in
            self.sequences.iter().zip(0..).filter(|(sequence, _)| sequence.weight > 0)
        {
            for pattern in sequence.enumerate_patterns(self.gap_constraints, max_length) {
                let support = supports.entry(pattern).or_default();
                support.count += sequence.weight;
                support.ids.push(id);
            }
        }
        supports.retain(|_, support| support.count >= self.min_count);

        let containment = GapConstraints {
            is_contiguous: self.gap_constraints.is_contiguous,
            ..GapConstraints::default()
        };
        let mut subsumed = BTreeSet::new();
        for (pattern, support) in supports.iter().filter(|_| kind.is_condensed()) {
            let mut subpatterns =
                TestSequence::new(pattern.clone()).enumerate_patterns(containment, usize::MAX);
            subpatterns.remove(pattern);
            let has_equal_count = |subpattern: &EventList| {
                supports.get(subpattern).is_some_and(|other| other.count == support.count)
            };
            subsumed.extend(
                subpatterns.into_iter().filter(|subpattern| {
                    kind == SequenceKind::Maximal || has_equal_count(subpattern)
                }),
            );
        }

        let rows = supports.iter().filter_map(|(pattern, PatternSupport { count, ids })| {
            let (antecedent, consequent) = pattern.split_at(pattern.len() - 1);
            let side_counts = match kind {
                SequenceKind::Rules => Some(SideCounts {
                    antecedent_count: supports.get(antecedent)?.count,
                    consequent_count: supports[consequent].count,
                }),
                _ => None,
            };
            Some(ResultRow {
                pattern: pattern.clone(),
                count: *count,
                ids: ids.clone(),
                side_counts,
            })
        });
        rows.filter(|row| {
            !subsumed.contains(&row.pattern) && self.satisfies_constraint(row, self.total_weight())
        })
        .collect()
    }

    pub fn satisfies_constraint(&self, row: &ResultRow, total_weight: u64) -> bool {
        let events = &row.pattern;
        let last = row.pattern.len() - 1;
        let get_part_items = |part| match part {
            PatternPart::FirstItem => events[0][..1].to_vec(),
            PatternPart::LastItem => events[last][events[last].len() - 1..].to_vec(),
            PatternPart::FirstEvent => events[0].clone(),
            PatternPart::LastEvent | PatternPart::Consequent => events[last].clone(),
            PatternPart::Antecedent => events[..last].concat(),
            _ => events.concat(),
        };
        let evaluate_metric = |metric| match metric {
            PatternMetric::Count => row.count as f64,
            PatternMetric::Support => row.count as f64 / total_weight as f64,
            PatternMetric::Length(part) => get_part_items(part).len() as f64,
            PatternMetric::Sum(part, values_id) => get_part_items(part)
                .iter()
                .map(|&item| self.constraint.item_values(values_id)[item as usize])
                .sum(),
            PatternMetric::Measure(measure) => {
                let SideCounts { antecedent_count, consequent_count } = row.side_counts.unwrap();
                measure.compute_value(ContingencyTable {
                    joint_count: row.count,
                    antecedent_count,
                    consequent_count,
                    total_weight,
                })
            }
            PatternMetric::Range(..) | PatternMetric::Improvement => {
                unreachable!("test cases do not generate {metric:?}")
            }
        };
        self.constraint
            .evaluate_bounds(|metric| Interval::from_point(evaluate_metric(metric)))
            .is_possible()
    }
}
