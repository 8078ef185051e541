//! Reads the constant options whose values are required at planning time.

use datafusion::common::{Result, ScalarValue};

use super::CallBinder;
use crate::common::suggestion::format_suggestion;
use crate::signature::{Choice, Constant, Flag, OptionKey, Parameter, Text};

/// The value types of the options that [`CallBinder::get`] reads.
pub trait ConstantType: Sized {
    type Value;

    fn read_value(option: &OptionKey<Self>, binder: &CallBinder) -> Result<Self::Value>;
}

impl ConstantType for Flag {
    type Value = bool;

    fn read_value(option: &OptionKey<Self>, binder: &CallBinder) -> Result<bool> {
        let value = binder.parse_constant(option, |value| bool::try_from(value.clone()).ok())?;
        Ok(value.unwrap_or(false))
    }
}

impl ConstantType for Text {
    type Value = Option<String>;

    fn read_value(option: &OptionKey<Self>, binder: &CallBinder) -> Result<Option<String>> {
        binder.parse_constant(option, parse_text)
    }
}

impl<T: Copy> ConstantType for Choice<T> {
    type Value = T;

    fn read_value(option: &OptionKey<Self>, binder: &CallBinder) -> Result<T> {
        binder.get_choice_where(option, |_| true)
    }
}

impl<T> ConstantType for Constant<T> {
    type Value = Option<T>;

    fn read_value(option: &OptionKey<Self>, binder: &CallBinder) -> Result<Option<T>> {
        let Constant(parse) = option.value_type;
        binder.parse_constant(option, parse)
    }
}

impl CallBinder<'_> {
    /// Returns the value of a constant option.
    ///
    /// # Errors
    ///
    /// Returns a planning error, with the expected and the actual value, if the argument is
    /// invalid.
    pub fn get<T: ConstantType>(&self, option: &OptionKey<T>) -> Result<T::Value> {
        T::read_value(option, self)
    }

    /// Like [`Self::get`], but accepts only the choices that satisfy `is_allowed`. The default
    /// choice must satisfy it.
    pub fn get_choice_where<T: Copy>(
        &self,
        option: &OptionKey<Choice<T>>,
        is_allowed: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let Choice(choices) = option.value_type;
        let Some(name) = self.parse_constant(option, parse_text)? else { return Ok(choices[0].1) };
        let allowed_choices = choices.iter().filter(|(_, value)| is_allowed(value));
        match allowed_choices.clone().find(|(known_name, _)| known_name.eq_ignore_ascii_case(&name))
        {
            Some(&(_, value)) => Ok(value),
            None => {
                let suggestion =
                    format_suggestion(&name, allowed_choices.map(|&(known_name, _)| known_name));
                Err(self.plan_error(format!("{} cannot be '{name}'{suggestion}", option.name)))
            }
        }
    }

    /// Returns `None` if `option` is absent, and an error if `parse` returns `None`.
    fn parse_constant<T>(
        &self,
        option: &Parameter,
        parse: impl Fn(&ScalarValue) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some([argument]) = self.values.get(option.name).map(Vec::as_slice) else {
            return Ok(None);
        };
        match argument.as_literal().and_then(parse) {
            Some(value) => Ok(Some(value)),
            None => Err(self.plan_error(option.describe_invalid_value(argument))),
        }
    }
}

fn parse_text(value: &ScalarValue) -> Option<String> {
    value.try_as_str().flatten().filter(|text| !text.is_empty()).map(str::to_owned)
}
