//! The declaration of a function. Its table function, aggregate, `DataFrame` method and
//! documentation are all derived from it.

use std::fmt::Display;

use datafusion::common::{DataFusionError, Result};

use super::bound_function::BoundFunctionRef;
use super::call_binder::CallBinder;
use crate::common::suggestion::format_suggestion;
use crate::signature::{ColumnSpec, Parameter};

/// A mining function.
#[derive(Debug)]
pub struct Function {
    /// The name of the function in SQL.
    pub name: &'static str,
    /// One sentence that describes the result.
    pub summary: &'static str,
    /// The rest of the description, in Markdown.
    pub details: &'static str,
    /// An example query that runs without any registered table.
    pub example: &'static str,
    /// The options, in groups that several functions can share.
    pub(crate) parameters: &'static [&'static [Parameter]],
    /// The output columns, in groups that several functions can share.
    pub(crate) columns: &'static [&'static [ColumnSpec]],
    /// The names of the options that the aggregate of the same name takes as positional arguments.
    /// The first is the column that contains a whole basket, sequence or graph. It is empty if the
    /// function has no aggregate form.
    pub aggregate: &'static [&'static str],
    /// Reads and validates the options of a call.
    pub(crate) bind: fn(&mut CallBinder) -> Result<BoundFunctionRef>,
}

impl Function {
    /// Returns the named options of the function.
    pub fn parameters(&self) -> impl Iterator<Item = &'static Parameter> + Clone + use<> {
        self.parameters.iter().copied().flatten()
    }

    /// Returns the name and the description of each column that the function can return.
    pub fn columns(&self) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
        self.columns.iter().copied().flatten().map(|spec| (spec.name, spec.meaning))
    }

    /// Creates a planning error whose message starts with the name of the function.
    pub(crate) fn plan_error(&self, message: impl Display) -> DataFusionError {
        DataFusionError::Plan(format!("{}: {message}", self.name))
    }

    /// Returns the option called `name`, ignoring case, or an error that suggests valid names.
    pub(crate) fn find_parameter(&self, name: &str) -> Result<&'static Parameter> {
        let parameter =
            self.parameters().find(|parameter| parameter.name.eq_ignore_ascii_case(name));
        parameter.ok_or_else(|| {
            let known_names = self.parameters().map(|parameter| parameter.name);
            self.plan_error(format!(
                "unknown option {name}{}",
                format_suggestion(name, known_names)
            ))
        })
    }
}
