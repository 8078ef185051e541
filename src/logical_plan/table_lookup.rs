//! Looks up a table that is named only in an argument of a call.
//!
//! Each mining function registers a [`TableLookup`] under its own name, which the relation planner
//! calls. That also lists the function in `SHOW FUNCTIONS`.

use std::sync::Arc;

use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use datafusion::logical_expr::Expr;

use crate::common::blocking::block_on;
use crate::common::suggestion::format_suggestion;

/// A table function that returns the table whose name parts are its arguments. The field is the
/// name of the mining function, for error messages.
// UPSTREAM(datafusion): only the tables in `FROM` clauses are resolved before planning, and a
// relation planner has no catalog access. A table function has, through the session.
#[derive(Debug)]
pub struct TableLookup(pub &'static str);

impl TableFunctionImpl for TableLookup {
    fn call_with_args(&self, args: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let Self(function) = self;
        let defaults = &args.session().config_options().catalog;
        let name_parts = args.exprs().iter().map(|part: &Expr| part.as_literal()?.try_as_str()?);
        let (catalog, schema, name) = match name_parts.collect::<Option<Vec<_>>>().as_deref() {
            Some(&[name]) => (&*defaults.default_catalog, &*defaults.default_schema, name),
            Some(&[schema, name]) => (&*defaults.default_catalog, schema, name),
            Some(&[catalog, schema, name]) => (catalog, schema, name),
            _ => return plan_err!("{function} can be called only directly in a FROM clause"),
        };

        let schema_provider = args
            .session()
            .catalog_list()
            .catalog(catalog)
            .and_then(|catalog| catalog.schema(schema));
        let schema_provider = schema_provider.ok_or_else(|| {
            plan_datafusion_err!("{function}: there is no schema {catalog}.{schema}")
        })?;
        let table = block_on(schema_provider.table(name))?;
        table.filter(|table| !table.schema().fields().is_empty()).ok_or_else(|| {
            let table_names = schema_provider.table_names();
            let hint = if name.contains(['.', '/']) {
                "; check the path, and that this session may read files by name".into()
            } else if table_names.is_empty() {
                "; create it first, or pass a file name in quotes".into()
            } else {
                format_suggestion(name, table_names.iter().map(String::as_str))
            };
            plan_datafusion_err!("{function}: table or file '{name}' not found{hint}")
        })
    }
}
