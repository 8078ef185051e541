//! The function `colossal_itemsets`.

use datafusion_mining_algorithms::summary::mine_colossal_itemsets;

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
use crate::signature::{Number, NumberRange, NumberWithDefault, OptionKey};

pub static FUNCTION: Function = Function {
    name: "colossal_itemsets",
    summary: "Finds a few very long frequent itemsets, even if there are too many to list them \
              all.",
    details: "The function uses Pattern-Fusion, a randomized approximation. Every itemset that it \
              returns is maximal and has its exact count, but a longer itemset may be missed. The \
              same data and `seed` give the same rows. The threshold must be given as an option, \
              and `WHERE` filters the `k` itemsets that were found.",
    example: "\
SELECT items, count
FROM colossal_itemsets(demo_shop(2000), id => order_id, item => product, min_count => 10, k => 3)
ORDER BY length DESC, count DESC, items;",
    parameters: &[
        THRESHOLD_OPTIONS,
        &[K.parameter, SEED.parameter],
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
        binder.require_option(&K, "10")?;
        bind_summary(binder, &PATTERN_FUSION)
    },
};

pub const K: OptionKey<Number> = OptionKey::number(
    "k",
    NumberRange::Integer(1),
    "The maximum number of itemsets for each group. This option is required.",
);

pub const SEED: OptionKey<NumberWithDefault> = OptionKey::number(
    "seed",
    NumberRange::Integer(0),
    "The seed of the random number generator. The default is 0.",
)
.with_default(0.0);

static PATTERN_FUSION: SummaryMethod = SummaryMethod {
    name: "pattern_fusion",
    search_group: |context, baskets, output_map, search, sink| {
        let k = context.get_number(&K).unwrap_or_default();
        let seed = context.get_number(&SEED);
        mine_colossal_itemsets(baskets, output_map, k as usize, seed as u64, search, sink)
    },
};
