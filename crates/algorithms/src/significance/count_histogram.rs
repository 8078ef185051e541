//! The number of patterns with each count.

use hashbrown::HashMap;

use super::contrast_test::ContrastTest;

/// A sparse histogram, because weights allow counts up to 2^31.
pub(super) struct CountHistogram {
    frequencies: HashMap<u64, u64>,
    /// Higher counts share the bin of this count.
    max_count: u64,
    /// The number of patterns that have been added.
    pub pattern_count: u64,
}

impl CountHistogram {
    pub fn new(max_count: u64) -> Self {
        Self { frequencies: HashMap::new(), max_count, pattern_count: 0 }
    }

    pub fn add_counts(&mut self, counts: impl Iterator<Item = u64>) {
        for count in counts {
            *self.frequencies.entry(count.min(self.max_count)).or_default() += 1;
            self.pattern_count += 1;
        }
    }

    /// Returns `κ(min_count)`: the number of patterns with at least that count.
    pub fn count_patterns(&self, min_count: u64) -> u64 {
        let bins = self.frequencies.iter().filter(|&(&count, _)| count >= min_count);
        bins.map(|(_, frequency)| frequency).sum()
    }

    /// Returns Tarone's minimum count for these patterns: the least `s` with `κ(s + 1) ψ(s) <=
    /// alpha`. More patterns can only raise it. `None` means that no p-value can be low enough.
    pub fn find_tarone_count(&self, test: ContrastTest, alpha: f64) -> Option<u64> {
        test.find_min_count(|count, log_p_value| {
            log_p_value.exp() * self.count_patterns(count + 1) as f64 <= alpha
        })
    }

    pub fn memory_size(&self) -> usize {
        self.frequencies.allocation_size()
    }
}
