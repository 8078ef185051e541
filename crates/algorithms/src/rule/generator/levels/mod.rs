//! Generates the rules of many itemsets together, one consequent length at a time.
//!
//! This is the path of the most common queries, whose only conditions are on measures and lengths.
//! As in Apriori's rule generation, a *level* has the splits whose consequents have one length, and
//! each candidate of the next level joins two of them that differ only in their last item. Every
//! step is a short loop over a chunk of splits, so that the cache misses of the lookups overlap.
//! The chunks are processed depth first, which bounds their memory.

mod output;
mod splits;
mod subset_counts;

pub use self::output::PADDED_LEN;
use self::splits::{Chunk, MAX_ITEMSET_LENGTH, Siblings, Split, SplitIter, get_itemset_mask};
use self::subset_counts::SubsetCounts;
use super::super::support_table::SupportTable;
use super::RuleGenerator;
use crate::constraint::Interval;
use crate::itemset::ItemsetBatch;
use crate::search::{MemoryReservation, SearchResult};
use crate::statistics::{ContingencyTable, RuleMeasure};

/// The number of candidates at which a chunk is processed. The chunk then fits in the L1 cache.
const CHUNK_LEN: usize = if cfg!(test) { 40 } else { 512 };

/// The units of work recorded for each candidate.
const CANDIDATE_WORK: usize = 16;

/// The values that a query allows for a measure.
pub struct MeasureCondition {
    pub measure: RuleMeasure,
    pub interval: Interval,
}

/// Generates the rules of one batch of itemsets.
struct LevelGenerator<'g, 'a> {
    generator: &'g mut RuleGenerator<'a>,
    table: &'a SupportTable,
    itemsets: &'g ItemsetBatch,
    itemset_keys: Vec<u64>,
    /// The result of [`RuleGenerator::collect_labels`] for the items of `itemsets`.
    labels: Vec<u32>,
    max_itemset_length: usize,
    subset_counts: SubsetCounts,
    /// Accounts for one chunk of each level.
    reservation: MemoryReservation,
}

impl<'a> RuleGenerator<'a> {
    /// Whether [`Self::generate_levels`] checks all conditions on the rules of `itemsets`.
    pub(super) fn can_generate_levels(&self, itemsets: &ItemsetBatch) -> bool {
        let max_length = find_max_length(itemsets);
        self.measure_conditions.is_some()
            && !self.selection.is_active
            && self.scope.search.top_k.is_none()
            && self.scope.fixed_consequent.is_none()
            && self.consequent_lengths.contains(1.0)
            && self.antecedent_lengths.high + 1.0 >= max_length as f64
            && max_length <= MAX_ITEMSET_LENGTH
    }

    /// Emits the rules of `itemsets`, all of whose subsets must be in `table`.
    pub(super) fn generate_levels(
        &mut self,
        table: &'a SupportTable,
        itemsets: &ItemsetBatch,
    ) -> SearchResult {
        let query_context = self.scope.search.query_context;
        LevelGenerator {
            table,
            itemsets,
            itemset_keys: table.item_keys.compute_keys(&itemsets.items),
            labels: self.collect_labels(&itemsets.items.values),
            max_itemset_length: find_max_length(itemsets),
            subset_counts: SubsetCounts::new(query_context),
            reservation: query_context.new_reservation(),
            generator: self,
        }
        .generate_first_level()
    }
}

fn find_max_length(itemsets: &ItemsetBatch) -> usize {
    let offsets = &itemsets.items.offsets;
    offsets.iter().zip(&offsets[1..]).fold(0, |length, (start, end)| length.max(end - start))
        as usize
}

impl LevelGenerator<'_, '_> {
    fn generate_first_level(&mut self) -> SearchResult {
        let Self { table, itemsets, .. } = *self;
        let min_length = self.get_min_antecedent_length() + 1;
        let mut chunk = Chunk::default();
        for (row, (items, joint_count)) in itemsets.iter().enumerate() {
            if items.len() < min_length {
                continue;
            }
            let siblings = Siblings {
                row: row as u32,
                start: itemsets.items.offsets[row],
                itemset_length: items.len() as u32,
                joint_count,
                unshared_key: self.itemset_keys[row],
                candidate_mask: get_itemset_mask(items.len() as u32),
                ..Siblings::default()
            };
            chunk.push(siblings, |index| table.item_keys.get_key(items[index]));
            if chunk.antecedent_counts.len() >= CHUNK_LEN {
                self.process_chunk(&mut chunk, 1)?;
                self.subset_counts.clear();
            }
        }
        self.process_chunk(&mut chunk, 1)
    }

    /// Emits the rules among the candidates of `chunk` and their extensions, and clears `chunk`.
    fn process_chunk(&mut self, chunk: &mut Chunk, consequent_length: usize) -> SearchResult {
        if chunk.siblings.is_empty() {
            return Ok(());
        }
        self.reservation.try_grow_to(consequent_length * chunk.memory_size())?;
        self.generator.emitter.record_work(CANDIDATE_WORK * chunk.antecedent_counts.len())?;
        self.table.replace_by_counts(&mut chunk.antecedent_counts);
        // A larger consequent has a smaller antecedent, so its confidence cannot be higher.
        chunk.accept_confident(self.generator.min_confidence);
        match self.generator.measure_conditions.as_deref() {
            None | Some([]) => self.emit_rules(chunk.iter_accepted(), consequent_length)?,
            Some(conditions) => {
                let rules = self.apply_conditions(conditions, chunk);
                self.emit_rules(rules.iter_accepted(), consequent_length)?;
            }
        }
        if (consequent_length + 1) as f64 <= self.generator.consequent_lengths.high {
            self.generate_next_level(chunk, consequent_length + 1)?;
        }
        chunk.clear();
        Ok(())
    }

    /// Joins the accepted siblings of `parents`, which gives consequents of `consequent_length`.
    fn generate_next_level(&mut self, parents: &Chunk, consequent_length: usize) -> SearchResult {
        let Self { table, itemsets, .. } = *self;
        let min_length = self.get_min_antecedent_length() + consequent_length;
        let mut chunk = Chunk::default();
        for &parent in &parents.siblings {
            let items = &itemsets.items.values[parent.start as usize..];
            let get_item_key = |index: usize| table.item_keys.get_key(items[index]);
            let mut later_mask = parent.accepted_mask;
            // The last accepted sibling has no later one to be joined with.
            while later_mask & later_mask.wrapping_sub(1) != 0
                && parent.itemset_length as usize >= min_length
            {
                let index = later_mask.trailing_zeros() as usize;
                later_mask &= later_mask - 1;
                let siblings = Siblings {
                    shared_mask: parent.shared_mask | (1 << index),
                    unshared_key: parent.unshared_key.wrapping_sub(get_item_key(index)),
                    candidate_mask: later_mask,
                    ..parent
                };
                chunk.push(siblings, get_item_key);
            }
            if chunk.antecedent_counts.len() >= CHUNK_LEN {
                self.process_chunk(&mut chunk, consequent_length)?;
            }
        }
        self.process_chunk(&mut chunk, consequent_length)
    }

    /// Returns a copy of `chunk` that accepts only the splits that satisfy `conditions`. Rejects
    /// those in `chunk` that fail even if their consequent is as rare as their itemset, because all
    /// their extensions then fail too.
    fn apply_conditions(&self, conditions: &[MeasureCondition], chunk: &mut Chunk) -> Chunk {
        let total_weight = self.generator.scope.search.total_weight;
        let build_table = |split: Split, consequent_count| ContingencyTable {
            joint_count: split.siblings.joint_count,
            antecedent_count: split.antecedent_count,
            consequent_count,
            total_weight,
        };
        chunk.retain_accepted(|split| {
            let best_case = build_table(split, split.siblings.joint_count);
            conditions.iter().all(|condition| {
                condition.measure.compute_value(best_case) >= condition.interval.low
            })
        });

        let splits = chunk.iter_accepted();
        let mut consequent_counts =
            self.count_consequents(splits.clone(), splits.remaining_count).into_iter();
        let mut rules = chunk.clone();
        rules.retain_accepted(|split| {
            let table = build_table(split, consequent_counts.next().unwrap_or_default());
            conditions.iter().all(|condition| {
                condition.interval.contains(condition.measure.compute_value(table))
            })
        });
        rules
    }

    /// Returns the consequent counts of the first `split_count` of `splits`.
    fn count_consequents(&self, mut splits: SplitIter, split_count: usize) -> Vec<u64> {
        let compute_key = move |_| {
            let Split { siblings, last_index, .. } = splits.take_split();
            let last_item = self.itemsets.items.values[siblings.start as usize + last_index];
            let shared_key =
                self.itemset_keys[siblings.row as usize].wrapping_sub(siblings.unshared_key);
            shared_key.wrapping_add(self.table.item_keys.get_key(last_item))
        };
        let mut counts: Vec<u64> = (0..split_count).map(compute_key).collect();
        self.table.replace_by_counts(&mut counts);
        counts
    }

    fn get_min_antecedent_length(&self) -> usize {
        self.generator.antecedent_lengths.low.clamp(1.0, MAX_ITEMSET_LENGTH as f64).ceil() as usize
    }
}
