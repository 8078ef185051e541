//! The mean of a value over the baskets that contain an itemset, and Welch's t-test against the
//! other baskets.

use std::f64::consts::PI;

use crate::Item;
use crate::itemset::{Baskets, IntersectionCache, TidsetIndex};
use crate::search::{QueryContext, SearchResult};

/// Moments are recomputed about their mean if their center is over 10 standard deviations from it.
const MAX_SQUARES_RATIO: f64 = 100.0;
/// A variance obtained by subtraction is used only if it is at least this fraction of the minuend,
/// so that about 8 significant digits remain.
const MIN_VARIANCE_FRACTION: f64 = 1e-6;

/// The weighted count, sum and deviation sums of a sample. Deviations are relative to a `center`
/// near the mean, which avoids catastrophic cancellation.
#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    sum: f64,
    center: f64,
    deviation_sum: f64,
    squared_deviation_sum: f64,
}

impl Moments {
    /// Calls `sum_about` with the default center, and again with the mean if the squared deviations
    /// from the default center exceed `MAX_SQUARES_RATIO` times those from the mean.
    fn from_sums(mut sum_about: impl FnMut(Option<f64>) -> Self) -> Self {
        let moments = sum_about(None);
        if moments.squared_deviation_sum > MAX_SQUARES_RATIO * moments.compute_centered_squares() {
            return sum_about(Some(moments.center + moments.deviation_sum / moments.count));
        }
        moments
    }

    /// The sum of squared deviations from the mean.
    fn compute_centered_squares(self) -> f64 {
        self.squared_deviation_sum - self.deviation_sum * self.deviation_sum / self.count
    }

    /// The mean of `self` minus the mean of `other`.
    fn subtract_mean(self, other: Self) -> f64 {
        (self.center - other.center)
            + (self.deviation_sum / self.count - other.deviation_sum / other.count)
    }
}

/// The variance of the mean of `count` values with the given sum of squared deviations.
fn compute_mean_variance(centered_squares: f64, count: f64) -> f64 {
    centered_squares.max(0.0) / (count - 1.0) / count
}

/// The baskets that contain an itemset, compared with the other baskets of their group.
#[derive(Clone, Copy)]
pub struct MeanComparison {
    pub mean: f64,
    pub overall_mean: f64,
    t_squared: f64,
    degrees_of_freedom: f64,
}

impl MeanComparison {
    /// The natural logarithm of the two-sided p-value. It is NaN if fewer than two baskets contain
    /// the itemset, if fewer than two do not, or if all values are equal.
    pub fn compute_log_p_value(&self) -> f64 {
        match self.t_squared {
            t_squared if t_squared.is_finite() => {
                compute_log_tails(t_squared, self.degrees_of_freedom)
            }
            t_squared => -t_squared,
        }
    }
}

/// The baskets of one group, each with a value.
pub struct Population<'a> {
    index: TidsetIndex,
    values: &'a [f64],
    weights: Option<&'a [u64]>,
    /// A power of two that scales the largest magnitude to about 1, so that no square overflows.
    scale: f64,
    overall: Moments,
}

impl<'a> Population<'a> {
    /// Indexes `baskets`. `values` has one finite value per basket. Only itemsets with a count of
    /// at least `min_count` can be compared.
    pub fn new(
        baskets: Baskets<'a>,
        values: &'a [f64],
        min_count: u64,
        query_context: &QueryContext,
    ) -> SearchResult<Self> {
        let max_magnitude =
            values.iter().fold(f64::MIN_POSITIVE, |max, value| value.abs().max(max));
        let mut population = Self {
            index: TidsetIndex::new(baskets, min_count, query_context)?,
            values,
            weights: baskets.weights(),
            scale: libm::scalbn(1.0, -libm::ilogb(max_magnitude)),
            overall: Moments::default(),
        };
        population.overall =
            Moments::from_sums(|center| population.sum_rows(0..values.len(), center));
        Ok(population)
    }

    /// Compares the values of the baskets that contain `items` with those of the other baskets.
    pub fn compare_itemset(&self, items: &[Item], cache: &mut IntersectionCache) -> MeanComparison {
        let overall = self.overall;
        let sample = Moments::from_sums(|center| {
            self.sum_rows(self.index.compute_tidset(items, cache), center)
        });
        let mut comparison = MeanComparison {
            mean: sample.sum / sample.count / self.scale,
            overall_mean: overall.sum / overall.count / self.scale,
            t_squared: f64::NAN,
            degrees_of_freedom: f64::NAN,
        };
        let rest_count = overall.count - sample.count;
        if sample.count < 2.0 || rest_count < 2.0 || overall.squared_deviation_sum == 0.0 {
            return comparison;
        }
        let sample_variance =
            compute_mean_variance(sample.compute_centered_squares(), sample.count);

        // The statistics of the other baskets follow by subtraction, without visiting them.
        let shift = sample.subtract_mean(overall);
        let mut difference = shift * overall.count / rest_count;
        let rest_centered_squares = overall.compute_centered_squares()
            - sample.compute_centered_squares()
            - sample.count * shift * difference;
        let mut rest_variance = compute_mean_variance(rest_centered_squares, rest_count);
        let operand = compute_mean_variance(overall.compute_centered_squares(), rest_count);
        if sample_variance + rest_variance < MIN_VARIANCE_FRACTION * operand {
            let rest = Moments::from_sums(|center| {
                let mut tidset = self.index.compute_tidset(items, cache).peekable();
                let rows = (0..self.values.len()).filter(|row| tidset.next_if_eq(row).is_none());
                self.sum_rows(rows, center)
            });
            difference = sample.subtract_mean(rest);
            rest_variance = compute_mean_variance(rest.compute_centered_squares(), rest_count);
        }

        let variance = sample_variance + rest_variance;
        let compute_term = |part: f64, count: f64| (part / variance).powi(2) / (count - 1.0);
        comparison.t_squared = difference * difference / variance;
        comparison.degrees_of_freedom = 1.0
            / (compute_term(sample_variance, sample.count)
                + compute_term(rest_variance, rest_count));
        comparison
    }

    /// Returns the moments of the values in `rows`. `center` defaults to the first value, so that
    /// equal values have a variance of exactly 0.
    fn sum_rows(&self, rows: impl Iterator<Item = usize>, center: Option<f64>) -> Moments {
        let get_weight = |row: usize| self.weights.map_or(1.0, |weights| weights[row] as f64);
        let mut rows = rows.skip_while(|&row| get_weight(row) == 0.0).peekable();
        let first_value = rows.peek().map_or(0.0, |&row| self.values[row] * self.scale);
        let center = center.unwrap_or(first_value);
        rows.fold(Moments { center, ..Moments::default() }, |mut moments, row| {
            let weight = get_weight(row);
            let value = self.values[row] * self.scale;
            moments.count += weight;
            moments.sum += weight * value;
            moments.deviation_sum += weight * (value - center);
            moments.squared_deviation_sum += weight * (value - center) * (value - center);
            moments
        })
    }
}

/// The logarithm of the probability that the square of Student's t is at least `t_squared`.
fn compute_log_tails(t_squared: f64, degrees_of_freedom: f64) -> f64 {
    // Cap `degrees`: above the cap, the distribution is approximately normal, and the continued
    // fraction below would lose more precision than the cap does.
    let degrees = degrees_of_freedom.min(1e8 * t_squared.max(1.0));
    // The probability is the incomplete beta function I(x; a, 1/2), whose continued fraction
    // converges quickly only for a small x.
    let a = degrees / 2.0;
    let x = degrees / (degrees + t_squared);
    let complement = t_squared / (degrees + t_squared);
    let log_gamma_ratio = match a < 1e4 {
        true => libm::lgamma(a + 0.5) - libm::lgamma(a),
        false => 0.5 * a.ln() - 1.0 / (8.0 * a),
    };
    let log_factor =
        log_gamma_ratio + 0.5 * (complement / PI).ln() - a * (t_squared / degrees).ln_1p();
    if x < (a + 1.0) / (a + 2.5) {
        log_factor + (evaluate_beta_fraction(a, 0.5, x) / a).ln()
    } else {
        // Adding zero turns -0 into 0.
        (-2.0 * log_factor.exp() * evaluate_beta_fraction(0.5, a, complement)).ln_1p() + 0.0
    }
}

/// The continued fraction of the incomplete beta function, by Lentz's method.
fn evaluate_beta_fraction(a: f64, b: f64, x: f64) -> f64 {
    let mut numerator_ratio = f64::INFINITY;
    let mut denominator_ratio = 1.0;
    let mut value = 1.0;
    for m in (0..1000).map(f64::from) {
        let odd = -(a + m) * (a + b + m) * x / ((a + 2.0 * m) * (a + 2.0 * m + 1.0));
        let even = (m + 1.0) * (b - m - 1.0) * x / ((a + 2.0 * m + 1.0) * (a + 2.0 * m + 2.0));
        let previous_value = value;
        for term in [odd, even] {
            numerator_ratio = 1.0 + term / numerator_ratio;
            denominator_ratio = 1.0 / (1.0 + term * denominator_ratio);
            value *= numerator_ratio * denominator_ratio;
        }
        if (value - previous_value).abs() <= 1e-15 * value.abs() {
            break;
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::primitives::FlatLists;

    /// The log p-value of the first `sample_size` values against the others.
    fn compute_log_p_value(values: &[f64], weights: Option<&[u64]>, sample_size: usize) -> f64 {
        let lists: FlatLists =
            (0..values.len()).map(|row| [Item::from(row >= sample_size)]).collect();
        let baskets = Baskets::new(&lists, weights, 2);
        let population = Population::new(baskets, values, 1, &QueryContext::default()).unwrap();
        population.compare_itemset(&[0], &mut IntersectionCache::default()).compute_log_p_value()
    }

    #[track_caller]
    fn assert_close(actual: f64, expected: f64) {
        assert!((actual / expected - 1.0).abs() < 1e-9, "expected {expected}, got {actual}");
    }

    #[test]
    fn tails_equal_their_closed_forms() {
        for t in [0.0, 0.01, 0.5, 1.0, 1.7, 1.8, 3.0, 10.0, 30.0f64] {
            let cauchy_tails = 2.0 / PI * (1.0 / t).atan();
            let two_degree_tails = 1.0 - t / (2.0 + t * t).sqrt();
            let normal = libm::erfc(t / 2f64.sqrt());
            for (degrees, expected, tolerance) in
                [(1.0, cauchy_tails, 1e-10), (2.0, two_degree_tails, 1e-10), (1e15, normal, 1e-4)]
            {
                let actual = compute_log_tails(t * t, degrees);
                assert!(
                    (actual - expected.ln()).abs() < tolerance,
                    "t {t}, degrees {degrees}: expected log p-value ln({expected}), got {actual}"
                );
            }
        }
    }

    #[test]
    fn far_tail_is_accurate_for_huge_degrees_of_freedom() {
        // The leading term, -(df / 2) ln(1 + t² / df), has a relative error below 1e-11.
        assert_close(compute_log_tails(1e13, 1e13), -5e12 * 2f64.ln());
    }

    #[test]
    fn log_p_value_is_accurate_at_any_distance_and_scale() {
        // Two pairs of equal variance have t² = distance² / 2 and 2 degrees of freedom.
        for distance in [1.0, 1e3, 1e7, 1e15f64] {
            let root = (2.0 + distance * distance / 2.0).sqrt();
            let expected = (2.0 / (root * (root + distance / 2f64.sqrt()))).ln();
            for scale in [1.0, -1.0, 2f64.powi(900), 2f64.powi(-900)] {
                let values = [distance, distance + 2.0, 0.0, 2.0].map(|value| value * scale);
                assert_close(compute_log_p_value(&values, None, 2), expected);
            }
        }
    }

    #[test]
    fn constant_sides_ignore_rows_of_zero_weight() {
        let values = [0.0, 0.1, 0.1, 0.1, 0.0, 0.7, 0.7, 0.7];
        assert_eq!(
            compute_log_p_value(&values, Some(&[0, 1, 1, 1, 0, 1, 1, 1]), 4),
            f64::NEG_INFINITY
        );
        assert!(compute_log_p_value(&values[..4], Some(&[0, 2, 1, 1]), 2).is_nan());
    }
}
