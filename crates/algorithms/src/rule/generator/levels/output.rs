//! Appends the rules of a chunk to the output batch.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, mask32x8, u32x8};

use super::super::super::RuleBatch;
use super::super::VECTOR_WIDTH;
use super::splits::{MAX_ITEMSET_LENGTH, Split, SplitIter};
use super::{LevelGenerator, subset_counts};
use crate::primitives::bits::WordBitIter;
use crate::primitives::copy_padded;
use crate::search::{PatternBatch, SearchResult};

/// The number of labels that are compressed at a time.
const LANES: usize = 8;

/// The number of labels that may be read or written from the start of an itemset.
pub const PADDED_LEN: usize = MAX_ITEMSET_LENGTH + VECTOR_WIDTH;

impl LevelGenerator<'_, '_> {
    /// Emits `rules`, whose consequents all have `consequent_length` items.
    pub(super) fn emit_rules(
        &mut self,
        mut rules: SplitIter,
        consequent_length: usize,
    ) -> SearchResult {
        let search = self.generator.scope.search;
        let columns = self.generator.scope.task.columns;
        let max_itemset_length = self.max_itemset_length;
        while rules.remaining_count > 0 {
            let batch = &self.generator.emitter.patterns;
            let free_row_count = usize::min(
                search.batch_limits.max_patterns.saturating_sub(batch.counts.len()),
                search.batch_limits.max_values.saturating_sub(batch.value_count())
                    / max_itemset_length,
            );
            let rule_count = free_row_count.clamp(1, rules.remaining_count);
            if columns.has_consequent_counts {
                let counts = self.count_consequents(rules.clone(), rule_count);
                self.generator.emitter.patterns.consequent_counts.extend(counts);
            }
            if columns.has_improvements {
                self.append_improvements(rules.clone(), rule_count)?;
            }

            let batch = &mut self.generator.emitter.patterns;
            let labels = &self.labels;
            let writer =
                RuleWriter { rules, rule_count, labels, max_itemset_length, consequent_length };
            let simd_level = search.query_context.simd_level;
            rules = match consequent_length {
                _ if !columns.has_sides => dispatch!(simd_level, _ => writer.append_counts(batch)),
                1 => dispatch!(simd_level, _ => writer.append_single_item_rules(batch)),
                _ => dispatch!(simd_level, simd => writer.append_masked_rules(simd, batch)),
            };
            self.generator.emitter.flush_if_full()?;
        }
        Ok(())
    }

    /// Appends the improvements of the first `rule_count` of `rules`.
    fn append_improvements(&mut self, mut rules: SplitIter, rule_count: usize) -> SearchResult {
        for _ in 0..rule_count {
            let rule = rules.take_split();
            let confidence = rule.siblings.joint_count as f64 / rule.antecedent_count as f64;
            let improvement = confidence - self.find_best_subrule_confidence(rule)?;
            self.generator.emitter.patterns.improvements.push(improvement);
        }
        Ok(())
    }

    fn find_best_subrule_confidence(&mut self, rule: Split) -> SearchResult<f64> {
        let row = rule.siblings.row;
        let items = &self.itemsets.items[row as usize];
        if items.len() > subset_counts::MAX_ITEMSET_LENGTH {
            let indices = Vec::from_iter(WordBitIter(rule.get_consequent_mask().into()));
            return self.generator.find_best_subrule_confidence(items, &indices);
        }
        let total_weight = self.generator.scope.search.total_weight;
        let counts = self.subset_counts.get_counts(row, items, self.table, total_weight)?;
        Ok(subset_counts::find_best_subrule_confidence(counts, rule))
    }
}

/// Appends the first `rule_count` of `rules` to a batch. Each method returns the remaining rules.
struct RuleWriter<'a, 'r> {
    rules: SplitIter<'r>,
    rule_count: usize,
    labels: &'a [u32],
    max_itemset_length: usize,
    consequent_length: usize,
}

/// The input and the output for the sides of one rule. All slices have [`PADDED_LEN`] elements.
struct SideBuffers<'a> {
    labels: &'a [u32],
    antecedent: &'a mut [u32],
    consequent: &'a mut [u32],
}

impl<'r> RuleWriter<'_, 'r> {
    #[inline(always)]
    fn append_counts(self, batch: &mut RuleBatch) -> SplitIter<'r> {
        self.append_counts_and_visit(&mut batch.counts, &mut batch.antecedent_counts, |_, _| {})
    }

    #[inline(always)]
    fn append_single_item_rules(self, batch: &mut RuleBatch) -> SplitIter<'r> {
        self.append_rules(
            batch,
            1,
            #[inline(always)]
            |rule, SideBuffers { labels, antecedent, consequent }| {
                let index = rule.last_index;
                let later_count = rule.siblings.itemset_length as usize - index - 1;
                consequent[0] = labels[index];
                copy_padded::<_, VECTOR_WIDTH>(labels, antecedent, index);
                copy_padded::<_, VECTOR_WIDTH>(
                    &labels[index + 1..],
                    &mut antecedent[index..],
                    later_count,
                );
            },
        )
    }

    #[inline(always)]
    fn append_masked_rules<S: Simd>(self, simd: S, batch: &mut RuleBatch) -> SplitIter<'r> {
        let block_count = self.max_itemset_length.div_ceil(LANES);
        let consequent_length = self.consequent_length;
        self.append_rules(
            batch,
            consequent_length,
            #[inline(always)]
            |rule, SideBuffers { labels, antecedent, consequent }| {
                let blocks = &labels.as_chunks().0[..block_count];
                compress_labels(simd, blocks, rule.get_antecedent_mask(), antecedent);
                compress_labels(simd, blocks, rule.get_consequent_mask(), consequent);
            },
        )
    }

    /// Appends the counts of each rule, and the sides that `write_sides` writes.
    /// `consequent_length` is a parameter so that it can be a constant.
    #[inline(always)]
    fn append_rules(
        self,
        batch: &mut RuleBatch,
        consequent_length: usize,
        write_sides: impl Fn(Split, SideBuffers),
    ) -> SplitIter<'r> {
        let Self { rule_count, labels, max_itemset_length, .. } = self;
        let RuleBatch { antecedents, consequents, counts, antecedent_counts, .. } = batch;
        let mut end = antecedents.values.len();
        let consequent_start = consequents.values.len();
        let get_consequent_offset = |row: usize| consequent_start + row * consequent_length;
        consequents
            .offsets
            .extend((1..rule_count + 1).map(|row| get_consequent_offset(row) as u32));

        let max_value_count = rule_count * (max_itemset_length - consequent_length);
        antecedents.values.resize(end + max_value_count + PADDED_LEN, 0);
        let antecedent_values = &mut antecedents.values[..];
        let antecedent_ends = append_zeros(&mut antecedents.offsets, rule_count);
        let consequent_values =
            append_zeros(&mut consequents.values, rule_count * consequent_length + PADDED_LEN);
        let rules = self.append_counts_and_visit(
            counts,
            antecedent_counts,
            #[inline(always)]
            |row, rule| {
                let buffers = SideBuffers {
                    labels: &labels[rule.siblings.start as usize..][..PADDED_LEN],
                    antecedent: &mut antecedent_values[end..][..PADDED_LEN],
                    consequent: &mut consequent_values[row * consequent_length..][..PADDED_LEN],
                };
                write_sides(rule, buffers);
                end += rule.siblings.itemset_length as usize - consequent_length;
                antecedent_ends[row] = end as u32;
            },
        );
        antecedents.values.truncate(end);
        consequents.values.truncate(get_consequent_offset(rule_count));
        rules
    }

    /// Appends the two counts of each rule, and calls `visit` with its index and the rule.
    #[inline(always)]
    fn append_counts_and_visit(
        self,
        joint_counts: &mut Vec<u64>,
        antecedent_counts: &mut Vec<u64>,
        mut visit: impl FnMut(usize, Split),
    ) -> SplitIter<'r> {
        let Self { mut rules, rule_count, .. } = self;
        let joint_counts = append_zeros(joint_counts, rule_count);
        let antecedent_counts = append_zeros(antecedent_counts, rule_count);
        for row in 0..rule_count {
            let rule = rules.take_split();
            joint_counts[row] = rule.siblings.joint_count;
            antecedent_counts[row] = rule.antecedent_count;
            visit(row, rule);
        }
        rules
    }
}

/// Appends `len` zeros to `values`, and returns them.
#[inline(always)]
fn append_zeros<T: Copy + Default>(values: &mut Vec<T>, len: usize) -> &mut [T] {
    let start = values.len();
    values.resize(start + len, T::default());
    &mut values[start..][..len]
}

/// Writes the labels of `blocks` that `mask` selects to the start of `output`, and overwrites up to
/// [`LANES`] further elements.
#[inline(always)]
fn compress_labels<S: Simd>(simd: S, blocks: &[[u32; LANES]], mut mask: u32, output: &mut [u32]) {
    let mut end = 0;
    for block in blocks {
        let lane_mask = mask32x8::from_bitmask(simd, u64::from(mask as u8));
        let selected = u32x8::load_array_ref(simd, block).compress(lane_mask);
        selected.store_slice(&mut output[end..end + LANES]);
        end += (mask as u8).count_ones() as usize;
        mask >>= LANES;
    }
}
