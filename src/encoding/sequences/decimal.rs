//! Exact decimal numbers, so that the difference of the times 0.4 and 0.1 equals a bound of 0.3.

/// The number `digits * 10^exponent`.
#[derive(Clone, Copy, Debug)]
pub struct Decimal {
    digits: i128,
    exponent: i32,
}

/// The result of [`Decimal::to_scaled_integer`].
pub struct ScaledInteger {
    /// Rounded down. Saturates on overflow.
    pub value: i128,
    pub is_exact: bool,
}

impl Decimal {
    /// Parses text such as `-2.01` or `3e-7`.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (integer_part, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        Some(Self {
            digits: format!("{integer_part}{fraction}").parse().ok()?,
            exponent: exponent.parse::<i32>().ok()? - fraction.len() as i32,
        })
    }

    /// Returns the shortest decimal that converts to `value` or, if `is_f32`, to `value as f32`.
    pub fn from_float(value: f64, is_f32: bool) -> Option<Self> {
        Self::parse(&if is_f32 { format!("{:e}", value as f32) } else { format!("{value:e}") })
    }

    pub fn is_negative(self) -> bool {
        self.digits < 0
    }

    /// Returns `self * 10^scale` as an integer.
    pub fn to_scaled_integer(self, scale: i32) -> ScaledInteger {
        let shift = self.exponent + scale;
        let factor = 10i128.saturating_pow(shift.unsigned_abs());
        match shift {
            0.. => ScaledInteger { value: self.digits.saturating_mul(factor), is_exact: true },
            _ => ScaledInteger {
                value: self.digits.div_euclid(factor),
                is_exact: self.digits % factor == 0,
            },
        }
    }

    /// Converts a non-negative bound to a multiple of `10^-scale`. Rounds a lower bound up and an
    /// upper bound down.
    pub fn to_scaled_bound(self, scale: i32, is_lower: bool) -> u64 {
        let ScaledInteger { value, is_exact } = self.to_scaled_integer(scale);
        u64::try_from(value + i128::from(is_lower && !is_exact)).unwrap_or(u64::MAX)
    }
}
