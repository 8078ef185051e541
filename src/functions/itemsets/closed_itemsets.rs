//! The function `closed_itemsets`.

use datafusion_mining_algorithms::itemset::ItemsetKind;

use super::{AMONG, ITEMSET_COLUMNS, bind_itemsets};
use crate::binding::Function;
use crate::functions::baskets::input_format::{BASKET_FORMAT_OPTIONS, ITEMS};
use crate::functions::baskets::levels::LEVEL_OPTIONS;
use crate::functions::baskets::utility::{UTILITY, UTILITY_COLUMN};
use crate::functions::baskets::{ATTRIBUTES, ITEMSET_ALGORITHM};
use crate::functions::options::{CONTRAST_OPTIONS, THRESHOLD_OPTIONS, TRANSACTION_OPTIONS};
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};
use crate::signature::options::MIN_SUPPORT;

pub static FUNCTION: Function = Function {
    name: "closed_itemsets",
    summary: "Finds the frequent itemsets that have no superset with the same count.",
    details: "The result is a lossless summary of the frequent itemsets: the count of any frequent \
              itemset is the largest count among its closed supersets.",
    example: "\
SELECT items, count
FROM closed_itemsets(demo_shop(2000), id => order_id, item => product, min_count => 30)
WHERE array_has(items, 'pasta')
ORDER BY count DESC, items LIMIT 5;",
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
    bind: |binder| bind_itemsets(binder, ItemsetKind::Closed),
};
