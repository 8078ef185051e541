//! The function `maximal_itemsets`.

use datafusion_mining_algorithms::itemset::ItemsetKind;

use super::{AMONG, ITEMSET_COLUMNS, bind_itemsets};
use crate::binding::Function;
use crate::functions::baskets::input_format::{BASKET_FORMAT_OPTIONS, ITEMS};
use crate::functions::baskets::levels::LEVEL_OPTIONS;
use crate::functions::baskets::utility::{UTILITY, UTILITY_COLUMN};
use crate::functions::baskets::{ATTRIBUTES, ITEMSET_ALGORITHM};
use crate::functions::options::{
    CONTRAST_OPTIONS, THRESHOLD_OPTIONS, TRANSACTION_OPTIONS, check_has_threshold,
};
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};
use crate::signature::options::MIN_SUPPORT;

pub static FUNCTION: Function = Function {
    name: "maximal_itemsets",
    summary: "Finds the frequent itemsets that have no frequent superset.",
    details: "The threshold must be given as an option, because it defines which itemsets are \
              maximal. `WHERE count >= 50` only removes rows from the result, whereas \
              `min_count => 50` makes other itemsets maximal.",
    example: "\
SELECT items, count
FROM maximal_itemsets(demo_shop(2000), id => order_id, item => product, min_support => 0.02)
ORDER BY length DESC, count DESC, items LIMIT 5;",
    parameters: &[
        THRESHOLD_OPTIONS,
        BASKET_FORMAT_OPTIONS,
        TRANSACTION_OPTIONS,
        CONTRAST_OPTIONS,
        &[UTILITY.parameter, ATTRIBUTES.parameter],
        LEVEL_OPTIONS,
        &[AMONG.parameter, ITEMSET_ALGORITHM.parameter],
    ],
    columns: &[ITEMSET_COLUMNS, &[UTILITY_COLUMN], CONTRAST_COLUMNS, &[IDS]],
    aggregate: &[ITEMS.parameter.name, MIN_SUPPORT.parameter.name],
    bind: |binder| {
        check_has_threshold(binder)?;
        bind_itemsets(binder, ItemsetKind::Maximal)
    },
};
