//! The function `negative_patterns`.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion_mining_algorithms::constraint::{ConstraintExpr, Interval, PatternMetric};
use datafusion_mining_algorithms::infrequent::mine_negative_patterns;
use datafusion_mining_algorithms::itemset::ItemOutputMap;
use datafusion_mining_algorithms::statistics::RuleMeasure;

use super::output::{
    IMPROVEMENT, MEASURE_COLUMNS, RULE_COLUMNS, RULE_DETAIL_COLUMNS, RULE_SIDES,
    build_rule_columns, decode_rules,
};
use crate::binding::{BoundFunction, Function};
use crate::encoding::baskets::BasketLoader;
use crate::execution::{ExecutionContext, SearchJob};
use crate::functions::baskets::input_format::BASKET_FORMAT_OPTIONS;
use crate::functions::baskets::levels::LEVEL_OPTIONS;
use crate::functions::baskets::{ATTRIBUTES, BasketInput};
use crate::functions::options::{
    AUTO_ALGORITHM, THRESHOLD_OPTIONS, TRANSACTION_OPTIONS, check_has_threshold,
};
use crate::signature::columns::IDS;
use crate::signature::{Capabilities, Number, NumberRange, OptionKey, OutputColumn};

pub static FUNCTION: Function = Function {
    name: "negative_patterns",
    summary: "Finds pairs of disjoint frequent itemsets that rarely or never occur together.",
    details: "The threshold must be given as an option, and applies to each side separately. Each \
              pair is returned once, with the list that sorts first as its antecedent. `WHERE lift \
              < 1` selects the support-based definition of negative correlation, which, unlike the \
              Kulczynski measure, depends on the baskets that contain neither side. Every pair is \
              counted, so the run time is quadratic in the number of frequent itemsets; if there \
              are many, limit the `cardinality` of both sides in `WHERE`. `p_value` tests for a \
              positive correlation, so it is close to 1 for these pairs.",
    example: "\
SELECT antecedent, consequent, count, kulczynski
FROM negative_patterns(demo_shop(2000), id => order_id, item => product,
                       min_support => 0.05, max_kulczynski => 0.06)
ORDER BY kulczynski LIMIT 5;",
    parameters: &[
        THRESHOLD_OPTIONS,
        &[MAX_KULCZYNSKI.parameter],
        BASKET_FORMAT_OPTIONS,
        TRANSACTION_OPTIONS,
        &[ATTRIBUTES.parameter],
        LEVEL_OPTIONS,
        &[AUTO_ALGORITHM.parameter],
    ],
    columns: &[RULE_COLUMNS, MEASURE_COLUMNS, RULE_DETAIL_COLUMNS, &[IDS]],
    aggregate: &[],
    bind: |binder| {
        check_has_threshold(binder)?;
        binder.get(&AUTO_ALGORITHM)?;
        Ok(Arc::new(NegativePatterns { input: BasketInput::bind(binder)? }))
    },
};

pub const MAX_KULCZYNSKI: OptionKey<Number> = OptionKey::number(
    "max_kulczynski",
    NumberRange::Fraction,
    "Returns only the pairs whose `kulczynski` is below this value. By default, all pairs are \
     returned.",
);

#[derive(Debug)]
struct NegativePatterns {
    input: BasketInput,
}

impl BoundFunction for NegativePatterns {
    type Loader = BasketLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        build_rule_columns(&self.input, &[])
    }

    fn format_explain(&self) -> String {
        self.input.format_explain()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::SEARCH
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        self.input.create_loader()
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let input = &self.input.load_baskets(loaders, context, RULE_SIDES)?;
        let mut filter = context.create_filter(Some(&|column| input.get_item_values(column)))?;
        if let Some(max_kulczynski) = context.get_number(&MAX_KULCZYNSKI) {
            let interval = Interval::at_most(max_kulczynski.next_down());
            filter.constraint.add_conjunct(ConstraintExpr::InRange(
                PatternMetric::Measure(RuleMeasure::Kulczynski),
                interval,
            ));
        }
        let with_improvements = filter.is_column_required(&IMPROVEMENT);
        context.run_search(&SearchJob {
            source: input,
            filter: &filter,
            search_group: &|group, search, sink| {
                input.with_baskets(group, |baskets| {
                    mine_negative_patterns(baskets, with_improvements, search, sink)
                })
            },
            decode: &|pairs, columns| {
                decode_rules(pairs, ItemOutputMap::default(), input, context, columns)
            },
            estimate_kth_count: None,
        })
    }
}
