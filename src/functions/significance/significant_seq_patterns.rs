//! The function `significant_seq_patterns`.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion_mining_algorithms::sequence::SequenceKind;
use datafusion_mining_algorithms::significance::SequenceFamily;

use super::search::SignificanceJob;
use super::{
    SIGNIFICANCE_COLUMNS, SIGNIFICANCE_OPTIONS, SignificanceOptions, add_significance_columns,
};
use crate::binding::{BoundFunction, Function};
use crate::encoding::sequences::SequenceLoader;
use crate::execution::ExecutionContext;
use crate::functions::options::TRANSACTION_OPTIONS;
use crate::functions::sequences::MineSequences;
use crate::functions::sequences::input_format::{GAP_OPTIONS, SEQUENCE_FORMAT_OPTIONS};
use crate::functions::sequences::output::{SEQUENCE_COLUMNS, SequenceDecoder};
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};
use crate::signature::{Capabilities, OutputColumn};

pub static FUNCTION: Function = Function {
    name: "significant_seq_patterns",
    summary: "Finds the closed sequential patterns that are more common in the target than chance \
              explains, corrected for the number of patterns tested.",
    details: "It is `significant_itemsets` for sequences. The patterns tested are those that \
              `closed_seq_patterns` returns with the same gap options and without `contrast`. See \
              [significance](significance.md).",
    example: "\
SELECT items, target_count, other_count, adjusted_p_value
FROM significant_seq_patterns(
    (SELECT CASE WHEN value < 10 THEN ['search', 'cart'] ELSE ['cart', 'search'] END AS pages,
            value < 9 AS has_paid
     FROM range(20)),
    sequence => pages, contrast => has_paid);",
    parameters: &[SIGNIFICANCE_OPTIONS, SEQUENCE_FORMAT_OPTIONS, GAP_OPTIONS, TRANSACTION_OPTIONS],
    columns: &[SEQUENCE_COLUMNS, CONTRAST_COLUMNS, &[IDS], SIGNIFICANCE_COLUMNS],
    aggregate: &[],
    bind: |binder| {
        let options = SignificanceOptions::bind(binder)?;
        let closed_search = MineSequences::bind(binder, SequenceKind::Closed)?;
        Ok(Arc::new(SignificantSequences { closed_search, options }))
    },
};

#[derive(Debug)]
struct SignificantSequences {
    closed_search: MineSequences,
    options: SignificanceOptions,
}

impl BoundFunction for SignificantSequences {
    type Loader = SequenceLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        add_significance_columns(self.closed_search.output_columns())
    }

    fn format_explain(&self) -> String {
        self.options.format_explain(&self.closed_search.format_explain())
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { needs_bound: false, ..Capabilities::SEARCH }
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        self.closed_search.create_loader()
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let task = self.options.create_task(context)?;
        let table = &self.closed_search.load_table(loaders, context)?;
        let filter = &context.create_filter(None)?;
        let sequence_task = self.closed_search.create_task(table, filter, context);
        let decoder = SequenceDecoder { table, task: sequence_task };
        let job = SignificanceJob {
            task,
            source: table,
            filter,
            create_family: &|group| SequenceFamily {
                sequences: &table.groups[group],
                task: sequence_task,
            },
            decode: &|patterns, columns| decoder.decode_patterns(patterns, columns),
        };
        job.run(context)
    }
}
