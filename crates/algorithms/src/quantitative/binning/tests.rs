use fastrand::Rng;

use super::BinningMethod::{Cluster, Frequency, Width};
use super::*;

fn fit_bins(values: &[f64], method: BinningMethod, max_bins: usize) -> Bins {
    Bins::fit(values.to_vec(), method, max_bins, &QueryContext::default()).unwrap()
}

fn group_by_bin(bins: &Bins, values: &[f64]) -> Vec<Vec<f64>> {
    let mut members = vec![Vec::new(); bins.labels().count()];
    values.iter().for_each(|&value| members[bins.find_bin(value).unwrap()].push(value));
    members
}

fn compute_squared_error(bins: &Bins, values: &[f64]) -> f64 {
    let compute_bin_error = |bin: &Vec<f64>| {
        let mean = bin.iter().sum::<f64>() / bin.len() as f64;
        bin.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
    };
    group_by_bin(bins, values).iter().map(compute_bin_error).sum()
}

#[test]
fn kmeans_minimizes_squared_error() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let offset = [0.0, -5.0, 1e9][rng.usize(0..3)];
        let values: Vec<_> =
            (0..rng.usize(1..30)).map(|_| offset + f64::from(rng.u8(0..9).pow(2))).collect();
        let max_bins = rng.usize(1..6);
        let iter_set_bits = |mask: u32| (0..9u8).filter(move |index| mask >> index & 1 == 1);
        let min_error = (0..1u32 << 9)
            .filter(|mask| (mask.count_ones() as usize) < max_bins)
            .map(|mask| iter_set_bits(mask).map(|index| offset + f64::from(index.pow(2))).collect())
            .map(|breaks| compute_squared_error(&Bins::new(breaks).unwrap(), &values))
            .fold(f64::INFINITY, f64::min);
        let bins = fit_bins(&values, Cluster, max_bins);
        let bin_count = bins.labels().count();
        assert!(
            bin_count <= max_bins,
            "seed {seed}: expected at most {max_bins} bins, got {bin_count}"
        );
        let error = compute_squared_error(&bins, &values);
        assert!(
            error <= min_error + 1e-3,
            "seed {seed}: expected squared error {min_error}, got {error}"
        );
    }
}

#[test]
fn equal_frequency_bins_differ_in_size_by_at_most_one() {
    for (len, bin_count) in
        (1..60).flat_map(|len| (1..=len.min(12)).map(move |bin_count| (len, bin_count)))
    {
        let values: Vec<_> = (0..len).map(|index| (index as f64).sqrt()).collect();
        let members = group_by_bin(&fit_bins(&values, Frequency, bin_count), &values);
        assert_eq!(members.len(), bin_count);
        let expected_sizes = len / bin_count..=len.div_ceil(bin_count);
        assert!(
            members.iter().all(|bin| expected_sizes.contains(&bin.len())),
            "{len} values in {bin_count} bins: expected sizes {expected_sizes:?}, got {members:?}"
        );
    }
}

#[test]
fn dominant_value_occupies_one_bin() {
    let values: Vec<_> = (-90..10).map(|index| f64::from(index.max(0))).collect();
    assert_eq!(fit_bins(&values, Frequency, 4).breaks, [1.0, 4.0, 7.0]);
}

#[test]
fn equal_frequency_breaks_are_exact_after_parallel_sort() {
    let values: Vec<_> = (0..30_000).rev().map(f64::from).collect();
    assert_eq!(fit_bins(&values, Frequency, 3).breaks, [10_000.0, 20_000.0]);
}

#[test]
fn labels_are_short_and_exact() {
    let labels: Vec<_> = fit_bins(&[-0.1, 0.3], Width, 4).labels().collect();
    assert_eq!(labels, ["(-inf, 0)", "[0, 0.1)", "[0.1, 0.2)", "[0.2, inf)"]);
}

#[test]
fn extreme_values_give_valid_breaks() {
    let next = 1f64.next_up();
    let extremes = [f64::MIN, f64::MAX, f64::INFINITY, f64::NAN, 0.0, -0.0, 5e-324, 1.0, next];
    for (mask, method) in (0..1 << 9).zip([Width, Frequency, Cluster].into_iter().cycle()) {
        let values = (0..9).filter(|index| mask >> index & 1 == 1).map(|index| extremes[index]);
        let bins = fit_bins(&values.collect::<Vec<_>>(), method, 4);
        assert_eq!(Bins::new(bins.breaks.clone()), Some(bins), "mask {mask:#b}, method {method:?}");
    }
}
