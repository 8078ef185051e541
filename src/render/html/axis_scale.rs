//! A linear scale for an axis or a color gradient.

const TARGET_TICK_COUNT: f64 = 6.0;
const MAX_TICK_COUNT: u8 = 12;
/// The tolerance, as a fraction of the tick step, within which a bound counts as equal to a tick.
const ROUNDING_TOLERANCE: f64 = 1e-9;

pub(super) struct AxisScale {
    pub min: f64,
    pub max: f64,
}

impl AxisScale {
    /// The range of the finite `numbers`, or 0 to 1 if there are none.
    pub fn from_numbers(numbers: impl Iterator<Item = f64> + Clone) -> Self {
        let numbers = numbers.filter(|number| number.is_finite());
        Self {
            min: numbers.clone().reduce(f64::min).unwrap_or(0.0),
            max: numbers.reduce(f64::max).unwrap_or(1.0),
        }
    }

    /// Maps `min` to 0 and `max` to 1. A value outside the range maps to the nearer bound, and the
    /// only value of a range without extent maps to 0.5.
    pub fn normalize_value(&self, value: f64) -> f32 {
        // The difference of two halves cannot overflow.
        let compute_offset = |value: f64| value / 2.0 - self.min / 2.0;
        let fraction = compute_offset(value) / compute_offset(self.max);
        if fraction.is_nan() { 0.5 } else { fraction.clamp(0.0, 1.0) as f32 }
    }

    /// Returns 1, 2 or 5 times a power of ten, which gives about `TARGET_TICK_COUNT` ticks.
    pub fn compute_tick_step(&self) -> f64 {
        let range = (self.max - self.min).max(self.max.abs() / 20.0).max(1e-12);
        let min_step = range / TARGET_TICK_COUNT;
        let power_of_ten = 10f64.powf(min_step.log10().floor());
        let factor = [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power_of_ten >= min_step);
        factor.unwrap_or(10.0) * power_of_ten
    }

    /// Extends both bounds to multiples of `step`.
    pub fn round_to_ticks(self, step: f64) -> Self {
        Self {
            min: (self.min / step + ROUNDING_TOLERANCE).floor() * step,
            max: (self.max / step - ROUNDING_TOLERANCE).ceil() * step,
        }
    }

    pub fn compute_ticks(&self, step: f64) -> impl Iterator<Item = f64> {
        // Adding 0.0 turns -0.0 into 0.0.
        let first_multiple = (self.min / step - ROUNDING_TOLERANCE).ceil() + 0.0;
        (0..MAX_TICK_COUNT)
            .map(move |tick_index| (first_multiple + f64::from(tick_index)) * step)
            .take_while(move |tick| *tick <= self.max + step / 1e6)
    }
}
