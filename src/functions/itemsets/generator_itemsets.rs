//! The function `generator_itemsets`.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion_mining_algorithms::itemset::{GENERATORS, ItemsetKind};

use super::{ITEM_LIST, ITEMSET_COLUMNS, MineItemsets, build_itemset_columns};
use crate::binding::{BoundFunction, Function};
use crate::encoding::baskets::SpillingLoader;
use crate::execution::ExecutionContext;
use crate::functions::baskets::input_format::{BASKET_FORMAT_OPTIONS, ITEMS};
use crate::functions::baskets::levels::{ITEM_THRESHOLD_OPTIONS, LEVEL_OPTIONS};
use crate::functions::baskets::utility::{UTILITY, UTILITY_COLUMN};
use crate::functions::baskets::{ATTRIBUTES, BasketInput};
use crate::functions::options::{
    AUTO_ALGORITHM, CONTRAST_OPTIONS, THRESHOLD_OPTIONS, TRANSACTION_OPTIONS,
};
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};
use crate::signature::options::MIN_SUPPORT;
use crate::signature::{Capabilities, OutputColumn};

pub static FUNCTION: Function = Function {
    name: "generator_itemsets",
    summary: "Finds the frequent itemsets that have no proper subset with the same count.",
    details: "A generator, or free itemset, is a description of its baskets from which no item can \
              be removed. The empty set counts as a subset, so an item that is in every basket is \
              in no generator. The baskets of each group must fit in memory.",
    example: "\
SELECT items, count
FROM generator_itemsets(demo_shop(2000), columns => [region, category, product], min_count => 30)
WHERE length >= 2
ORDER BY count DESC, items LIMIT 5;",
    parameters: &[
        THRESHOLD_OPTIONS,
        BASKET_FORMAT_OPTIONS,
        TRANSACTION_OPTIONS,
        CONTRAST_OPTIONS,
        &[UTILITY.parameter, ATTRIBUTES.parameter],
        LEVEL_OPTIONS,
        ITEM_THRESHOLD_OPTIONS,
        &[AUTO_ALGORITHM.parameter],
    ],
    columns: &[ITEMSET_COLUMNS, &[UTILITY_COLUMN], CONTRAST_COLUMNS, &[IDS]],
    aggregate: &[ITEMS.parameter.name, MIN_SUPPORT.parameter.name],
    bind: |binder| {
        binder.get(&AUTO_ALGORITHM)?;
        Ok(Arc::new(GeneratorItemsets(MineItemsets {
            kind: ItemsetKind::Frequent,
            algorithm: GENERATORS,
            input: BasketInput::bind(binder)?,
            among: None,
        })))
    },
};

/// A frequent search with the algorithm [`GENERATORS`]. That algorithm reads all baskets of a
/// group, so there is no staged cluster plan, and a group is never mined from a spill file.
#[derive(Debug)]
struct GeneratorItemsets(MineItemsets);

impl BoundFunction for GeneratorItemsets {
    type Loader = SpillingLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        build_itemset_columns(&self.0.input)
    }

    fn format_explain(&self) -> String {
        self.0.format_explain()
    }

    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        self.0.create_loader()
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let needs_whole_groups = true;
        self.0.input.for_each_table(loaders, context, &[ITEM_LIST], needs_whole_groups, |input| {
            self.0.search_table(input, context)
        })
    }
}
