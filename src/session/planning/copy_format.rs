//! Infers the file format of `COPY` from the name of its target.

use datafusion::common::{Result, plan_err};
use datafusion::execution::SessionState;
use datafusion::sql::parser::CopyToStatement;
use datafusion::sql::sqlparser::ast::Value;

/// Sets the format and compression that the target's name implies, as the readers infer them.
pub(super) fn infer_format(statement: &mut CopyToStatement, state: &SessionState) -> Result<()> {
    let target = statement.target.to_lowercase();
    // The statement's own options come later in the list, so they override these defaults.
    let mut set_default_option = |name: &str, value: &str| {
        statement.options.insert(0, (name.to_owned(), Value::SingleQuotedString(value.to_owned())));
    };
    if target.ends_with(".gz") {
        set_default_option("format.compression", "gzip");
    }
    let extension = target.trim_end_matches('/').trim_end_matches(".gz").rsplit_once('.');
    let format = match (&statement.stored_as, extension.map(|(_, extension)| extension)) {
        (Some(format), _) => format,
        (None, Some("jsonl" | "ndjson")) => "json",
        (None, Some("tsv")) => {
            set_default_option("format.delimiter", "\t");
            "csv"
        }
        (None, Some(extension)) if state.get_file_format_factory(extension).is_some() => extension,
        (None, _) => {
            return plan_err!(
                "cannot infer a format from the extension of '{}'; add STORED AS PARQUET, ARROW, \
                 CSV or JSON",
                statement.target
            );
        }
    };
    // UPSTREAM(datafusion-sql): `COPY` ignores an unknown `STORED AS` format, and uses the
    // extension.
    if state.get_file_format_factory(format).is_none() {
        return plan_err!("STORED AS must be PARQUET, ARROW, CSV or JSON, not {format}");
    }
    statement.stored_as = Some(format.to_owned());
    Ok(())
}
