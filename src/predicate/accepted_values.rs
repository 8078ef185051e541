//! SQL's three-valued logic for the translation of a condition. It eliminates `NOT`, `IS TRUE` and
//! similar operators by pushing them down to the leaves.

use super::Predicate;

/// The truth values of a subexpression for which a pattern satisfies the whole condition: `value`,
/// and NULL if `includes_null`.
#[derive(Clone, Copy)]
pub(super) struct AcceptedValues {
    pub value: bool,
    pub includes_null: bool,
}

impl AcceptedValues {
    pub const TRUE: Self = Self { value: true, includes_null: false };
    pub const NOT_TRUE: Self = Self { value: false, includes_null: true };

    /// Returns the accepted values of `x`, given that `self` are those of `NOT x`.
    pub fn through_not(self) -> Self {
        Self { value: !self.value, ..self }
    }

    /// Returns the accepted values of `x`, given that `self` are those of `x IS value`.
    pub fn through_is(self, value: bool) -> Self {
        Self { value: value == self.value, includes_null: !self.value }
    }

    /// Combines the translated `operands` of an `AND`, by De Morgan's law if false is accepted.
    pub fn translate_and(self, operands: Vec<Predicate>) -> Predicate {
        if self.value { Predicate::And(operands) } else { Predicate::Or(operands) }
    }

    /// Combines the translated `operands` of an `OR`, by De Morgan's law if false is accepted.
    pub fn translate_or(self, operands: Vec<Predicate>) -> Predicate {
        self.through_not().translate_and(operands)
    }

    /// Translates a constant, where `None` is NULL.
    pub fn translate_constant(self, value: Option<bool>) -> Predicate {
        let is_accepted = value.map_or(self.includes_null, |value| value == self.value);
        if is_accepted { Predicate::And(Vec::new()) } else { Predicate::Or(Vec::new()) }
    }
}
