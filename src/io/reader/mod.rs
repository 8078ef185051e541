//! The description of a reader function, and the arguments of a call such as
//! `read_csv('a.csv', header => true)`.

pub mod call;
pub mod named_options;
pub mod option;

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::logical_expr::Expr;

use self::call::ReaderCall;

/// A table function that reads files, with its documentation.
#[derive(Debug)]
pub struct Reader {
    /// The name in SQL.
    pub name: &'static str,
    /// A description of what the function reads and returns.
    pub summary: &'static str,
    /// The name and description of each option that may follow the path.
    pub options: &'static [(&'static str, &'static str)],
    /// An example query.
    pub example: &'static str,
    /// Infers the schema of the call's files, and returns a table that scans them.
    pub(in crate::io) open: fn(&ReaderCall) -> Result<Arc<dyn TableProvider>>,
}

impl Reader {
    /// Creates a reader without options that is selected by a file extension, and is not a SQL
    /// function.
    pub(in crate::io) const fn for_paths(
        name: &'static str,
        open: fn(&ReaderCall) -> Result<Arc<dyn TableProvider>>,
    ) -> Self {
        Self { name, summary: "", options: &[], example: "", open }
    }

    /// Validates `exprs`, which are the path and then the name and the value of each option.
    pub(in crate::io) fn parse_arguments(&self, exprs: &[Expr]) -> Result<ReaderArguments> {
        let create_usage_error = || {
            plan_datafusion_err!(
                "{} expects a path in quotes, then options with constant values, as in {}",
                self.name,
                self.example
            )
        };
        let get_literal_text = |expr: &Expr| match expr {
            Expr::Literal(value, _) if !value.is_null() => Ok(value.to_string()),
            _ => Err(create_usage_error()),
        };

        let (path, option_exprs) = exprs.split_first().ok_or_else(create_usage_error)?;
        let mut arguments = ReaderArguments { path: get_literal_text(path)?, options: Vec::new() };
        for pair in option_exprs.chunks(2) {
            let [name, value] = pair else { return Err(create_usage_error()) };
            let name = get_literal_text(name)?;
            self.check_option_name(&name)?;
            if arguments.find_option(&name).is_some() {
                return plan_err!("{}: the option {name} is given twice", self.name);
            }
            arguments.options.push(OptionArgument { name, text: get_literal_text(value)? });
        }
        Ok(arguments)
    }

    fn check_option_name(&self, name: &str) -> Result<()> {
        let known_names: Vec<_> = self.options.iter().map(|&(name, _)| name).collect();
        if known_names.contains(&name) {
            return Ok(());
        }
        plan_err!("{} has no option {name}; expected one of {}", self.name, known_names.join(", "))
    }
}

/// The arguments of a call, as text. They are part of the key of a cached table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReaderArguments {
    /// A file, a directory or a glob.
    pub path: String,
    pub options: Vec<OptionArgument>,
}

impl ReaderArguments {
    /// Returns the text of the option `name`, if the call sets it.
    fn find_option(&self, name: &str) -> Option<&str> {
        self.options.iter().find(|option| option.name == name).map(|option| option.text.as_str())
    }
}

/// The argument `name => text`, before `text` is parsed.
#[derive(Clone, Debug, PartialEq)]
pub struct OptionArgument {
    name: String,
    text: String,
}
