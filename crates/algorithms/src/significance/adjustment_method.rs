//! Corrections for a known list of p-values.

/// A method that adjusts each p-value of a list for the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AdjustmentMethod {
    /// Multiplies each p-value by the number of tests.
    Bonferroni,
    /// Multiplies each p-value by the number of tests that have no lower rank.
    Holm,
    /// Multiplies each p-value by the number of tests, and divides it by its rank.
    BenjaminiHochberg,
    /// `BenjaminiHochberg`, multiplied by the harmonic number of the number of tests.
    BenjaminiYekutieli,
}

impl AdjustmentMethod {
    /// Replaces `p_values`, which must be from 0 to 1, by their adjusted values. These are at most
    /// 1, and have the same order. Equal p-values stay equal.
    pub fn adjust_p_values(self, p_values: &mut [f64]) {
        let test_count = p_values.len();
        match self {
            Self::Bonferroni => {
                p_values
                    .iter_mut()
                    .for_each(|value| *value = (*value * test_count as f64).min(1.0));
            }
            Self::Holm => {
                let mut maximum = 0.0_f64;
                for (index, value) in sort_references(p_values).into_iter().enumerate() {
                    maximum = maximum.max(*value * (test_count - index) as f64);
                    *value = maximum.min(1.0);
                }
            }
            Self::BenjaminiHochberg => adjust_step_up(p_values, test_count as f64),
            Self::BenjaminiYekutieli => {
                let harmonic_number: f64 = (1..=test_count).rev().map(|n| 1.0 / n as f64).sum();
                adjust_step_up(p_values, test_count as f64 * harmonic_number);
            }
        }
    }
}

/// Replaces each p-value by the minimum of `factor * p_value / rank` from its rank on.
fn adjust_step_up(p_values: &mut [f64], factor: f64) {
    let mut minimum = 1.0_f64;
    for (index, value) in sort_references(p_values).into_iter().enumerate().rev() {
        minimum = minimum.min(*value * (factor / (index + 1) as f64));
        *value = minimum;
    }
}

/// Returns references to `values` in ascending order.
fn sort_references(values: &mut [f64]) -> Vec<&mut f64> {
    let mut references: Vec<_> = values.iter_mut().collect();
    references.sort_unstable_by(|left, right| left.total_cmp(right));
    references
}
