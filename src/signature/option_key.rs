//! The typed declaration of an option.

use std::ops::Deref;

use datafusion::common::ScalarValue;

use super::{NumberRange, Parameter, ParameterKind};

/// The declaration of an option. The value type `T` determines the method that reads the option:
///
/// | `T` | Read by | Result |
/// |---|---|---|
/// | [`Flag`], [`Text`], [`Choice`], [`Constant`] | `CallBinder::get` | The value |
/// | [`SingleColumn`], [`ColumnList`] | `CallBinder::bind_column`, `bind_columns` | Input columns |
/// | [`Condition`], [`Score`] | `CallBinder::bind_predicate`, `bind_score` | An expression |
/// | [`Relation`] | `CallBinder::get_relation_schema`, `ExecutionContext::get_relation` | The schema, the rows |
/// | [`Number`], [`NumberWithDefault`] | `ExecutionContext::get_number` | The value |
///
/// It dereferences to its [`Parameter`], the untyped part that a function lists in its description.
#[derive(Clone, Copy, Debug)]
pub struct OptionKey<T> {
    pub parameter: Parameter,
    pub value_type: T,
}

impl<T> Deref for OptionKey<T> {
    type Target = Parameter;

    fn deref(&self) -> &Parameter {
        &self.parameter
    }
}

impl<T> OptionKey<T> {
    const fn new(
        name: &'static str,
        kind: ParameterKind,
        value_type: T,
        meaning: &'static str,
    ) -> Self {
        let parameter = Parameter { name, meaning, kind, is_threshold: false, is_condition: false };
        Self { parameter, value_type }
    }

    /// Marks the option as a minimum count or support, which bounds the search.
    pub const fn into_threshold(mut self) -> Self {
        self.parameter.is_threshold = true;
        self
    }

    /// Marks the option as a condition that removes patterns even if they reach the threshold.
    pub const fn into_condition(mut self) -> Self {
        self.parameter.is_condition = true;
        self
    }
}

/// One column of the input, or an expression over the input.
#[derive(Clone, Copy, Debug)]
pub struct SingleColumn;

impl OptionKey<SingleColumn> {
    pub const fn column(name: &'static str, meaning: &'static str) -> Self {
        Self::new(name, ParameterKind::Column, SingleColumn, meaning)
    }
}

/// One or more columns of the input, or expressions over the input.
#[derive(Clone, Copy, Debug)]
pub struct ColumnList;

impl OptionKey<ColumnList> {
    pub const fn column_list(name: &'static str, meaning: &'static str) -> Self {
        Self::new(name, ParameterKind::Columns, ColumnList, meaning)
    }

    /// Like [`Self::column_list`], but also accepts `'*'`: all columns that no other option
    /// references.
    pub const fn column_list_or_wildcard(name: &'static str, meaning: &'static str) -> Self {
        Self::new(name, ParameterKind::AllColumns, ColumnList, meaning)
    }
}

/// A table, which becomes an additional input of the plan node.
#[derive(Clone, Copy, Debug)]
pub struct Relation;

impl OptionKey<Relation> {
    pub const fn relation(name: &'static str, meaning: &'static str) -> Self {
        Self::new(name, ParameterKind::Relation, Relation, meaning)
    }
}

/// A Boolean expression over the output columns.
#[derive(Clone, Copy, Debug)]
pub struct Condition;

impl OptionKey<Condition> {
    pub const fn condition(name: &'static str, meaning: &'static str) -> Self {
        Self::new(name, ParameterKind::Predicate, Condition, meaning).into_condition()
    }
}

/// A numeric expression over the columns of a [`Relation`] option.
#[derive(Clone, Copy, Debug)]
pub struct Score;

impl OptionKey<Score> {
    pub const fn score(name: &'static str, meaning: &'static str) -> Self {
        Self::new(name, ParameterKind::Score, Score, meaning)
    }
}

/// A Boolean constant. The default is false.
#[derive(Clone, Copy, Debug)]
pub struct Flag;

impl OptionKey<Flag> {
    pub const fn flag(name: &'static str, meaning: &'static str) -> Self {
        Self::new(name, ParameterKind::Constant("true or false"), Flag, meaning)
    }
}

/// A string constant that is not empty.
#[derive(Clone, Copy, Debug)]
pub struct Text;

impl OptionKey<Text> {
    pub const fn text(name: &'static str, meaning: &'static str) -> Self {
        Self::new(name, ParameterKind::Constant("a non-empty string"), Text, meaning)
    }
}

/// One of several named values. The default is the first.
#[derive(Clone, Copy, Debug)]
pub struct Choice<T: 'static>(pub &'static [(&'static str, T)]);

impl<T> OptionKey<Choice<T>> {
    /// Declares an option whose value is one of `choices`. `expected` describes the valid values in
    /// error messages, after "must be".
    pub const fn choice(
        name: &'static str,
        expected: &'static str,
        choices: &'static [(&'static str, T)],
        meaning: &'static str,
    ) -> Self {
        Self::new(name, ParameterKind::Constant(expected), Choice(choices), meaning)
    }
}

impl<T: PartialEq> OptionKey<Choice<T>> {
    /// Returns the name by which a user selects `value`.
    pub fn find_choice_name(&self, value: &T) -> Option<&'static str> {
        let Choice(choices) = self.value_type;
        choices.iter().find(|(_, choice)| choice == value).map(|&(name, _)| name)
    }
}

/// A constant with its own parser, which returns `None` for an invalid value.
#[derive(Clone, Copy, Debug)]
pub struct Constant<T>(pub fn(&ScalarValue) -> Option<T>);

impl<T> OptionKey<Constant<T>> {
    /// Declares a constant option that is converted by `parse`. `expected` describes the valid
    /// values in error messages, after "must be".
    pub const fn constant(
        name: &'static str,
        expected: &'static str,
        parse: fn(&ScalarValue) -> Option<T>,
        meaning: &'static str,
    ) -> Self {
        Self::new(name, ParameterKind::Constant(expected), Constant(parse), meaning)
    }
}

/// An optional number. It is read during execution, so it may be a placeholder such as `$1`.
#[derive(Clone, Copy, Debug)]
pub struct Number;

/// A [`Number`] that has a default value.
#[derive(Clone, Copy, Debug)]
pub struct NumberWithDefault(f64);

impl OptionKey<Number> {
    pub const fn number(name: &'static str, range: NumberRange, meaning: &'static str) -> Self {
        Self::new(name, ParameterKind::Number(range), Number, meaning)
    }

    pub const fn with_default(self, default: f64) -> OptionKey<NumberWithDefault> {
        OptionKey { parameter: self.parameter, value_type: NumberWithDefault(default) }
    }
}

/// The value types of numeric options.
pub trait NumberType {
    type Value;

    /// Returns the value of the option. `given` is the call's argument, or `None` if it is absent.
    fn resolve(&self, given: Option<f64>) -> Self::Value;
}

impl NumberType for Number {
    type Value = Option<f64>;

    fn resolve(&self, given: Option<f64>) -> Option<f64> {
        given
    }
}

impl NumberType for NumberWithDefault {
    type Value = f64;

    fn resolve(&self, given: Option<f64>) -> f64 {
        given.unwrap_or(self.0)
    }
}
