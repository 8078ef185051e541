//! The window function `adjust_p_value`.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{ArrayRef, AsArray, Float64Array};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use datafusion::common::{Result, exec_err, plan_err};
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::window_doc_sections::DOC_SECTION_ANALYTICAL;
use datafusion::logical_expr::{
    Documentation, PartitionEvaluator, Signature, Volatility, WindowUDF, WindowUDFImpl,
};
use datafusion::physical_expr::expressions::Literal;
use datafusion_mining_algorithms::significance::AdjustmentMethod;

use crate::common::suggestion::format_suggestion;
use crate::encoding::normalize_type;

const NAME: &str = "adjust_p_value";

const METHODS: [(&str, AdjustmentMethod); 4] = [
    ("bonferroni", AdjustmentMethod::Bonferroni),
    ("holm", AdjustmentMethod::Holm),
    ("benjamini_hochberg", AdjustmentMethod::BenjaminiHochberg),
    ("benjamini_yekutieli", AdjustmentMethod::BenjaminiYekutieli),
];

static DOCUMENTATION: LazyLock<Documentation> = LazyLock::new(|| {
    Documentation::builder(
        DOC_SECTION_ANALYTICAL,
        "Adjusts p-values for multiple testing. The family of tests is the whole window partition, \
         regardless of `ORDER BY` and the frame.",
        "adjust_p_value(p_value, method) OVER ([PARTITION BY expression])",
    )
    .with_argument("p_value", "A number from 0 to 1. A NULL stays NULL, and is not a test.")
    .with_argument(
        "method",
        "`'bonferroni'` and `'holm'` control the family-wise error rate. `'benjamini_hochberg'` \
         controls the false discovery rate of independent or positively dependent tests, and \
         `'benjamini_yekutieli'` that of any tests.",
    )
    .with_sql_example(
        "```sql
SELECT p_value, adjust_p_value(p_value, 'holm') OVER () AS adjusted_p_value
FROM (VALUES (0.01), (0.02), (0.25)) AS tests (p_value);
```",
    )
    .build()
});

/// Creates the window function `adjust_p_value`.
pub fn create_window_udf() -> WindowUDF {
    WindowUDF::from(AdjustPValue { signature: Signature::user_defined(Volatility::Immutable) })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct AdjustPValue {
    signature: Signature,
}

impl WindowUDFImpl for AdjustPValue {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, argument_types: &[DataType]) -> Result<Vec<DataType>> {
        let [p_value_type, method_type] = argument_types else {
            return plan_err!(
                "{NAME}: expected 2 arguments, as in {NAME}(p_value, 'holm'), but got {}",
                argument_types.len()
            );
        };
        if !normalize_type(p_value_type).is_numeric() && !p_value_type.is_null() {
            return plan_err!("{NAME}: p_value must be numeric, not {p_value_type}");
        }
        Ok(vec![DataType::Float64, method_type.clone()])
    }

    fn field(&self, arguments: WindowUDFFieldArgs) -> Result<FieldRef> {
        Ok(Arc::new(Field::new(arguments.name(), DataType::Float64, true)))
    }

    fn partition_evaluator(
        &self,
        arguments: PartitionEvaluatorArgs,
    ) -> Result<Box<dyn PartitionEvaluator>> {
        let literal =
            arguments.input_exprs().get(1).and_then(|expr| expr.downcast_ref::<Literal>());
        let Some(name) = literal.and_then(|literal| literal.value().try_as_str().flatten()) else {
            return plan_err!("{NAME}: method must be a constant string, such as 'holm'");
        };
        match METHODS.iter().find(|(known_name, _)| known_name.eq_ignore_ascii_case(name)) {
            Some(&(_, method)) => Ok(Box::new(PValueAdjuster { method })),
            None => {
                let known_names = METHODS.iter().map(|&(known_name, _)| known_name);
                plan_err!("{NAME}: unknown method '{name}'{}", format_suggestion(name, known_names))
            }
        }
    }

    fn documentation(&self) -> Option<&Documentation> {
        Some(&DOCUMENTATION)
    }
}

/// An evaluator that implements only `evaluate_all`, so it receives whole partitions.
#[derive(Debug)]
struct PValueAdjuster {
    method: AdjustmentMethod,
}

impl PartitionEvaluator for PValueAdjuster {
    fn evaluate_all(&mut self, arguments: &[ArrayRef], _: usize) -> Result<ArrayRef> {
        let input = arguments[0].as_primitive::<Float64Type>();
        let mut p_values: Vec<_> = input.iter().flatten().collect();
        if let Some(value) = p_values.iter().find(|value| !(0.0..=1.0).contains(*value)) {
            return exec_err!("{NAME}: p_value must be from 0 to 1, not {value}");
        }
        self.method.adjust_p_values(&mut p_values);

        let mut adjusted_values = p_values.into_iter();
        let rows = input.iter().map(|p_value| p_value.and_then(|_| adjusted_values.next()));
        Ok(Arc::new(rows.collect::<Float64Array>()))
    }
}
