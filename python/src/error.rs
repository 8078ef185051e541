//! Converts the library's errors to the exceptions of `dfmine._errors`.

use datafusion::common::DataFusionError;
use datafusion_mining::render::text::escape_multiline_text;
use datafusion_mining::session::describe_error;
use pyo3::{PyErr, PyResult, import_exception};

import_exception!(dfmine._errors, ExecutionError);
import_exception!(dfmine._errors, InvalidQueryError);
import_exception!(dfmine._errors, MemoryLimitError);

/// Converts the result of a DataFusion or Arrow call. The orphan rule prevents a `From` impl.
pub trait IntoPyResult<T> {
    fn into_py_result(self) -> PyResult<T>;
}

impl<T, E: Into<DataFusionError>> IntoPyResult<T> for Result<T, E> {
    fn into_py_result(self) -> PyResult<T> {
        self.map_err(|error| convert_error(&error.into()))
    }
}

fn convert_error(error: &DataFusionError) -> PyErr {
    use DataFusionError::{
        Configuration, NotImplemented, Plan, ResourcesExhausted, SQL, SchemaError,
    };
    // A message can quote the user's data, and a traceback is written to a terminal.
    let message = escape_multiline_text(&describe_error(error)).into_owned();
    match error.find_root() {
        Configuration(_) | NotImplemented(_) | Plan(_) | SQL(..) | SchemaError(..) => {
            InvalidQueryError::new_err(message)
        }
        ResourcesExhausted(_) => MemoryLimitError::new_err(message),
        _ => ExecutionError::new_err(message),
    }
}
