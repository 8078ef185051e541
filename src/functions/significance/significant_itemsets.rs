//! The function `significant_itemsets`.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion_mining_algorithms::significance::ItemsetFamily;

use super::search::SignificanceJob;
use super::{
    SIGNIFICANCE_COLUMNS, SIGNIFICANCE_OPTIONS, SignificanceOptions, add_significance_columns,
};
use crate::binding::{BoundFunction, Function};
use crate::encoding::baskets::BasketLoader;
use crate::execution::ExecutionContext;
use crate::functions::baskets::input_format::BASKET_FORMAT_OPTIONS;
use crate::functions::baskets::levels::LEVEL_OPTIONS;
use crate::functions::baskets::{ATTRIBUTES, BasketInput};
use crate::functions::itemsets::{
    ITEM_LIST, ITEMSET_COLUMNS, build_itemset_columns, decode_itemsets,
};
use crate::functions::options::TRANSACTION_OPTIONS;
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};
use crate::signature::{Capabilities, OutputColumn};

pub static FUNCTION: Function = Function {
    name: "significant_itemsets",
    summary: "Finds the closed itemsets that are more common in the target than chance explains, \
              corrected for the number of itemsets tested.",
    details: "It takes no threshold. The probability that the result of a group contains any false \
              discovery is at most `alpha`. `WHERE` and `LIMIT` do not change the correction. The \
              baskets must fit in memory. See [significance](significance.md).",
    example: "\
SELECT items, target_count, other_count, adjusted_p_value, test_count
FROM significant_itemsets(demo_shop(2000), id => order_id, item => product,
                          contrast => region = 'south')
ORDER BY log_p_value, items LIMIT 5;",
    parameters: &[
        SIGNIFICANCE_OPTIONS,
        BASKET_FORMAT_OPTIONS,
        TRANSACTION_OPTIONS,
        &[ATTRIBUTES.parameter],
        LEVEL_OPTIONS,
    ],
    columns: &[ITEMSET_COLUMNS, CONTRAST_COLUMNS, &[IDS], SIGNIFICANCE_COLUMNS],
    aggregate: &[],
    bind: |binder| {
        let options = SignificanceOptions::bind(binder)?;
        Ok(Arc::new(SignificantItemsets { input: BasketInput::bind(binder)?, options }))
    },
};

#[derive(Debug)]
struct SignificantItemsets {
    input: BasketInput,
    options: SignificanceOptions,
}

impl BoundFunction for SignificantItemsets {
    type Loader = BasketLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        add_significance_columns(build_itemset_columns(&self.input))
    }

    fn format_explain(&self) -> String {
        self.options.format_explain(&self.input.format_explain())
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { needs_bound: false, ..Capabilities::SEARCH }
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        self.input.create_loader()
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let task = self.options.create_task(context)?;
        let input = &self.input.load_baskets(loaders, context, &[ITEM_LIST])?;
        let filter = &context.create_filter(None)?;
        let output_map = input.create_output_map(input.needs_codes(filter));
        let job = SignificanceJob {
            task,
            source: input,
            filter,
            create_family: &|group| {
                let mut baskets = input.table.group_baskets(group);
                baskets.item_conflicts = input.levels.conflicts.as_ref();
                ItemsetFamily { baskets, output_map }
            },
            decode: &|itemsets, columns| {
                decode_itemsets(itemsets, output_map, input, context, columns)
            },
        };
        job.run(context)
    }
}
