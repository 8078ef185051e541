//! Fisher's exact test, in log space.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use super::ContingencyTable;

/// The cells of the 2x2 table `[[a, b], [c, d]]`.
#[derive(Clone, Copy)]
struct TableCells {
    a: u64,
    b: u64,
    c: u64,
    d: u64,
}

/// The alternative hypothesis of the test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd)]
pub enum Alternative {
    /// The joint count is higher than under independence.
    #[default]
    Greater,
    /// The joint count is lower than under independence.
    Less,
    /// The joint count differs from its expected value in either direction.
    TwoSided,
}

/// Returns the natural logarithm of the p-value of `table`. As in SciPy, the two-sided p-value is
/// the total probability of the tables that are no more probable than `table`.
pub fn compute_log_p_value(table: ContingencyTable, alternative: Alternative) -> f64 {
    let cells = TableCells::from(table);
    match alternative {
        Alternative::Greater => test_greater(cells),
        Alternative::Less => test_greater(cells.swap_columns()),
        Alternative::TwoSided if cells.compute_determinant() >= 0 => test_two_sided(cells),
        Alternative::TwoSided => test_two_sided(cells.swap_columns()),
    }
}

/// Returns [`compute_log_p_value`] for each of `tables`. The rules of adjacent itemsets often have
/// equal tables, so recent results are cached.
pub fn compute_log_p_values(tables: &[ContingencyTable], alternative: Alternative) -> Vec<f64> {
    const CACHE_INDEX_BITS: u32 = 10;
    // The most recent row for each hash of a table.
    let mut cached_rows = [0; 1 << CACHE_INDEX_BITS];
    let mut values: Vec<f64> = Vec::with_capacity(tables.len());
    for (row, &table) in tables.iter().enumerate() {
        let counts = [table.joint_count, table.antecedent_count, table.consequent_count];
        let mix_count = |hash: u64, count: u64| (hash ^ count).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let hash = counts.into_iter().fold(0, mix_count) >> (u64::BITS - CACHE_INDEX_BITS);
        let cached_row = std::mem::replace(&mut cached_rows[hash as usize], row);
        values.push(match values.get(cached_row) {
            Some(&value) if tables[cached_row] == table => value,
            _ => compute_log_p_value(table, alternative),
        });
    }
    values
}

impl ContingencyTable {
    /// Returns the log probability of the joint count, given the margins, under independence.
    pub(crate) fn compute_log_probability(self) -> f64 {
        compute_log_probability(self.into())
    }

    /// Returns the most probable joint count for the margins: the higher one if there are two.
    pub(crate) fn compute_mode(self) -> u64 {
        compute_mode(self.antecedent_count, self.consequent_count, self.total_weight)
    }
}

impl From<ContingencyTable> for TableCells {
    fn from(table: ContingencyTable) -> Self {
        let c = table.consequent_count - table.joint_count;
        Self {
            a: table.joint_count,
            b: table.antecedent_count - table.joint_count,
            c,
            d: table.total_weight - table.antecedent_count - c,
        }
    }
}

impl TableCells {
    fn swap_columns(self) -> Self {
        Self { a: self.b, b: self.a, c: self.d, d: self.c }
    }

    /// Returns the table with the same margins whose `a` is lower by `amount`.
    fn decrease_a(self, amount: u64) -> Self {
        Self { a: self.a - amount, b: self.b + amount, c: self.c + amount, d: self.d - amount }
    }

    /// Returns the total times the difference between `a` and its expected value.
    fn compute_determinant(self) -> i128 {
        i128::from(self.a) * i128::from(self.d) - i128::from(self.b) * i128::from(self.c)
    }
}

fn compute_mode(row_sum: u64, column_sum: u64, total: u64) -> u64 {
    (u128::from(row_sum + 1) * u128::from(column_sum + 1) / u128::from(total + 2)) as u64
}

/// Returns the log probability that the first cell is at least `cells.a` under independence.
fn test_greater(cells: TableCells) -> f64 {
    if cells.a == 0 || cells.d == 0 {
        // `a` is the minimum that the margins allow, so the p-value is 1.
        return 0.0;
    }

    // Sum the tail that leads away from the mode, so that its terms decrease.
    if cells.compute_determinant() > 0 {
        compute_log_tail(cells).min(0.0)
    } else {
        let log_lower_tail = compute_log_tail(cells.decrease_a(1).swap_columns());
        // Adding zero turns -0 into 0.
        (-log_lower_tail.exp()).ln_1p() + 0.0
    }
}

/// Returns the two-sided log p-value of `cells`, whose `a` must be at least its expected value.
fn test_two_sided(cells: TableCells) -> f64 {
    let TableCells { a, b, c, d } = cells;
    let mode_distance = a.saturating_sub(compute_mode(a + b, a + c, a + b + c + d));
    if mode_distance == 0 {
        return 0.0;
    }

    // Equal probabilities must compare as equal in spite of rounding. The error of a log
    // probability grows with its magnitude and with the distance from the mode.
    let log_probability = compute_log_probability(cells);
    let tolerance = 1e-12 + 1e-14 * (mode_distance as f64 - log_probability);

    // Below the mode the probabilities fall, so a binary search finds the start of the lower tail.
    let max_distance = a.min(d);
    let mut distances = mode_distance..max_distance + 1;
    while !distances.is_empty() {
        let distance = distances.start.midpoint(distances.end);
        if compute_log_probability(cells.decrease_a(distance)) <= log_probability + tolerance {
            distances.end = distance;
        } else {
            distances.start = distance + 1;
        }
    }

    let log_upper_tail = compute_log_tail(cells);
    match distances.start {
        // `cells` is as probable as the mode, so the tails cover all tables.
        distance if distance == mode_distance => 0.0,
        distance if distance > max_distance => log_upper_tail.min(0.0),
        distance => {
            let log_lower_tail = compute_log_tail(cells.decrease_a(distance).swap_columns());
            (log_upper_tail + (log_lower_tail - log_upper_tail).exp().ln_1p()).min(0.0)
        }
    }
}

/// Returns the log probability of `cells` or any table with the same margins and a greater `a`.
fn compute_log_tail(cells: TableCells) -> f64 {
    let mut a = cells.a as f64;
    let mut b = cells.b as f64;
    let mut c = cells.c as f64;
    let mut d = cells.d as f64;

    // Each term is the probability of the next table relative to that of `cells`.
    let mut term = 1.0;
    let mut sum = 1.0;
    while term > sum * 1e-15 {
        a += 1.0;
        d += 1.0;
        term *= b * c / (a * d);
        b -= 1.0;
        c -= 1.0;
        sum += term;
    }
    compute_log_probability(cells) + sum.ln()
}

/// Returns the hypergeometric log probability of the table `[[a, b], [c, d]]`.
///
/// Each log factorial is split into `n ln n - n` and a small remainder. The first terms cancel to
/// the deviances of the cells, which avoids a loss of precision for large counts.
fn compute_log_probability(cells: TableCells) -> f64 {
    let TableCells { a, b, c, d } = cells;
    let row_sums = [a + b, c + d];
    let column_sums = [a + c, b + d];
    let total = a + b + c + d;
    let determinant = cells.compute_determinant() as f64;
    let compute_deviance = |cell: u64, row: usize, column: usize| {
        let determinant = if row == column { determinant } else { -determinant };
        let ratio = determinant / (row_sums[row] as f64 * column_sums[column] as f64);
        if cell == 0 { 0.0 } else { cell as f64 * ratio.ln_1p() }
    };
    let deviances = compute_deviance(a, 0, 0)
        + compute_deviance(b, 0, 1)
        + compute_deviance(c, 1, 0)
        + compute_deviance(d, 1, 1);
    let margin_remainders: f64 =
        row_sums.into_iter().chain(column_sums).map(get_stirling_remainder).sum();
    let cell_remainders: f64 = [a, b, c, d, total].into_iter().map(get_stirling_remainder).sum();
    margin_remainders - cell_remainders - deviances
}

/// Returns `ln n! - (n ln n - n)`, the remainder of Stirling's approximation.
fn get_stirling_remainder(n: u64) -> f64 {
    fn compute_remainder(n: u64) -> f64 {
        let n = n as f64;
        if n == 0.0 {
            0.0
        } else if n < 64.0 {
            libm::lgamma(n + 1.0) - n * n.ln() + n
        } else {
            let n_squared = n * n;
            0.5 * (TAU * n).ln()
                + (1.0 / 12.0 - (1.0 / 360.0 - 1.0 / (1260.0 * n_squared)) / n_squared) / n
        }
    }
    static SMALL_REMAINDERS: LazyLock<Vec<f64>> =
        LazyLock::new(|| (0..4096).map(compute_remainder).collect());
    SMALL_REMAINDERS.get(n as usize).copied().unwrap_or_else(|| compute_remainder(n))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Exact for `n` up to 120.
    fn compute_binomial(n: u64, k: u64) -> u128 {
        let multiply = |product, i| product * u128::from(n - i) / u128::from(i + 1);
        if k > n { 0 } else { (0..k).fold(1, multiply) }
    }

    fn create_table([a, b, c, d]: [u64; 4]) -> ContingencyTable {
        ContingencyTable {
            joint_count: a,
            antecedent_count: a + b,
            consequent_count: a + c,
            total_weight: a + b + c + d,
        }
    }

    #[test]
    fn log_p_value_equals_sum_of_hypergeometric_terms() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            // Small cells give many tables with equal probabilities.
            let max_cell = rng.u64(1..=30);
            let table = create_table([(); 4].map(|()| rng.u64(0..=max_cell)));
            let ContingencyTable { joint_count, antecedent_count, consequent_count, total_weight } =
                table;
            let count_tables = |n| {
                compute_binomial(consequent_count, n)
                    * compute_binomial(total_weight - consequent_count, antecedent_count - n)
            };
            let terms: Vec<_> = (0..=antecedent_count).map(count_tables).collect();
            let observed = joint_count as usize;
            let sums: [(Alternative, u128); 3] = [
                (Alternative::Greater, terms[observed..].iter().sum()),
                (Alternative::Less, terms[..=observed].iter().sum()),
                (
                    Alternative::TwoSided,
                    terms.iter().filter(|&&term| term <= terms[observed]).sum(),
                ),
            ];
            for (alternative, sum) in sums {
                let expected = (sum as f64 / terms.iter().sum::<u128>() as f64).ln();
                let actual = compute_log_p_value(table, alternative);
                assert!(
                    (actual - expected).abs() < 1e-10,
                    "{table:?}, {alternative:?}: expected log p-value {expected}, got {actual}"
                );
            }
        }
    }

    #[test]
    fn cached_log_p_values_equal_computed_ones() {
        let mut rng = fastrand::Rng::with_seed(1);
        let tables =
            Vec::from_iter((0..3000).map(|_| create_table([(); 4].map(|()| rng.u64(..6)))));
        let expected = tables.iter().map(|&table| compute_log_p_value(table, Alternative::Greater));
        assert_eq!(compute_log_p_values(&tables, Alternative::Greater), Vec::from_iter(expected));
    }

    #[test]
    fn log_p_value_is_accurate_for_large_counts() {
        // At these counts the distribution is normal, and the joint count is two standard
        // deviations above the mean.
        let expected_joint_count = 1_000_000_000_000;
        let standard_deviation = 500_000;
        let side_count = 2 * expected_joint_count;
        let total_weight = 4 * expected_joint_count;
        let joint_count = expected_joint_count + 2 * standard_deviation;
        let table = ContingencyTable {
            joint_count,
            antecedent_count: side_count,
            consequent_count: side_count,
            total_weight,
        };
        for (alternative, expected) in [
            (Alternative::Greater, 0.022_750_13),
            (Alternative::Less, 0.977_249_87),
            (Alternative::TwoSided, 0.045_500_26),
        ] {
            let actual = compute_log_p_value(table, alternative).exp();
            assert!((actual - expected).abs() < 1e-6, "{alternative:?}: got {actual}");
        }
    }
}
