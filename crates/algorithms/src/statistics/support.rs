//! Converts a relative support to an absolute count.

/// Returns the minimum count for which `count / total_weight >= support` is true in `f64`
/// arithmetic, as in SQL. Returns `total_weight + 1` if there is no such count.
pub fn support_to_min_count(support: f64, total_weight: u64) -> u64 {
    if total_weight == 0 || support > 1.0 {
        return total_weight + 1;
    }
    let reaches_support = |count: u64| count as f64 / total_weight as f64 >= support;
    // The product can be rounded up, so start the search 2 below the product.
    let lower_bound = ((support * total_weight as f64) as u64).saturating_sub(2);
    (lower_bound..=total_weight).find(|&count| reaches_support(count)).unwrap_or(total_weight + 1)
}

#[cfg(test)]
mod tests {
    use super::support_to_min_count;

    #[test]
    fn support_to_min_count_agrees_with_sql_division() {
        for total_weight in 1..200u64 {
            for percent in 0..=101 {
                let support = f64::from(percent) / 100.0;
                let reaches_support = |&count: &u64| count as f64 / total_weight as f64 >= support;
                let expected = (0..=total_weight).find(reaches_support).unwrap_or(total_weight + 1);
                assert_eq!(
                    support_to_min_count(support, total_weight),
                    expected,
                    "support {support}, total_weight {total_weight}"
                );
            }
        }
    }
}
