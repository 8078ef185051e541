//! The function `representative_itemsets`.

use datafusion_mining_algorithms::summary::mine_representative_itemsets;

use super::ITEMSET_COLUMNS;
use super::summaries::{SummaryMethod, bind_summary};
use crate::binding::Function;
use crate::functions::baskets::ATTRIBUTES;
use crate::functions::baskets::input_format::BASKET_FORMAT_OPTIONS;
use crate::functions::baskets::levels::LEVEL_OPTIONS;
use crate::functions::options::{
    AUTO_ALGORITHM, CONTRAST_OPTIONS, THRESHOLD_OPTIONS, TRANSACTION_OPTIONS,
};
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};
use crate::signature::{Number, NumberRange, OptionKey};

pub static FUNCTION: Function = Function {
    name: "representative_itemsets",
    summary: "Finds a small set of closed itemsets that represents all frequent itemsets.",
    details: "Every frequent itemset is a subset of a returned itemset that has at least \
              1 − `delta` times its count. In other words, the Jaccard distance between their sets \
              of baskets is at most `delta`. The selection is greedy and deterministic, so a \
              smaller set may exist. The threshold must be given as an option, and `WHERE` filters \
              the finished selection.",
    example: "\
SELECT items, count
FROM representative_itemsets(demo_shop(2000), id => order_id, item => product,
                             min_support => 0.02, delta => 0.5)
ORDER BY count DESC, items LIMIT 5;",
    parameters: &[
        THRESHOLD_OPTIONS,
        &[DELTA.parameter],
        BASKET_FORMAT_OPTIONS,
        TRANSACTION_OPTIONS,
        CONTRAST_OPTIONS,
        &[ATTRIBUTES.parameter],
        LEVEL_OPTIONS,
        &[AUTO_ALGORITHM.parameter],
    ],
    columns: &[ITEMSET_COLUMNS, CONTRAST_COLUMNS, &[IDS]],
    aggregate: &[],
    bind: |binder| {
        binder.require_option(&DELTA, "0.1")?;
        bind_summary(binder, &DELTA_COVER)
    },
};

pub const DELTA: OptionKey<Number> = OptionKey::number(
    "delta",
    NumberRange::Proportion,
    "The maximum Jaccard distance between an itemset and its representative. 0 returns the closed \
     itemsets, and 1 returns the maximal itemsets. This option is required.",
);

static DELTA_COVER: SummaryMethod = SummaryMethod {
    name: "delta_cover",
    search_group: |context, baskets, output_map, search, sink| {
        let delta = context.get_number(&DELTA).unwrap_or_default();
        mine_representative_itemsets(baskets, output_map, delta, search, sink)
    },
};
