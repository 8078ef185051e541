//! Makes `to_timestamp` and its variants return the time zone that they were planned with.

// UPSTREAM(datafusion-functions): for a string column, these functions return an array without the
// planned time zone.
// UPSTREAM(datafusion-proto): an executor's instance has no time zone, and so parses strings as
// UTC.

use std::sync::Arc;

use datafusion::arrow::array::make_array;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::FunctionRegistry;
use datafusion::functions::datetime;
use datafusion::logical_expr::{
    ColumnarValue, Documentation, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use datafusion::prelude::SessionContext;

/// Wraps the `to_timestamp` functions of `context`, except those that the host has removed or
/// replaced.
pub fn register_zoned_to_timestamp(context: &SessionContext) {
    let config = Arc::clone(context.state_ref().read().config_options());
    for built_in in [
        datetime::to_timestamp(&config),
        datetime::to_timestamp_seconds(&config),
        datetime::to_timestamp_millis(&config),
        datetime::to_timestamp_micros(&config),
        datetime::to_timestamp_nanos(&config),
    ] {
        if context.udf(built_in.name()).is_ok_and(|function| function == built_in) {
            context.register_udf(ZonedToTimestamp(Arc::unwrap_or_clone(built_in)).into());
        }
    }
}

/// Wraps a `to_timestamp` function, and evaluates it in the time zone of its planned return type.
#[derive(Debug, PartialEq, Eq, Hash)]
struct ZonedToTimestamp(ScalarUDF);

impl ScalarUDFImpl for ZonedToTimestamp {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }

    fn with_updated_config(&self, config: &ConfigOptions) -> Option<ScalarUDF> {
        Some(Self(self.0.inner().with_updated_config(config)?).into())
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let planned_type = args.return_type().clone();
        let DataType::Timestamp(_, Some(time_zone)) = &planned_type else {
            return self.0.invoke_with_args(args);
        };
        let mut config = ConfigOptions::default();
        config.execution.time_zone = Some(time_zone.to_string());
        let function = self.0.inner().with_updated_config(&config);
        Ok(match function.as_ref().unwrap_or(&self.0).inner().invoke_with_args(args)? {
            ColumnarValue::Array(array) => {
                let data = array.to_data().into_builder().data_type(planned_type).build()?;
                ColumnarValue::Array(make_array(data))
            }
            scalar => scalar,
        })
    }
}
