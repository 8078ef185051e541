//! The function `frequent_itemsets`.

use datafusion_mining_algorithms::itemset::ItemsetKind;

use super::{ITEMSET_COLUMNS, bind_itemsets};
use crate::binding::Function;
use crate::functions::baskets::input_format::{BASKET_FORMAT_OPTIONS, ITEMS};
use crate::functions::baskets::levels::{ITEM_THRESHOLD_OPTIONS, LEVEL_OPTIONS};
use crate::functions::baskets::utility::{UTILITY, UTILITY_COLUMN};
use crate::functions::baskets::{ATTRIBUTES, ITEMSET_ALGORITHM};
use crate::functions::options::{CONTRAST_OPTIONS, THRESHOLD_OPTIONS, TRANSACTION_OPTIONS};
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};
use crate::signature::options::MIN_SUPPORT;

pub static FUNCTION: Function = Function {
    name: "frequent_itemsets",
    summary: "Finds every set of items that occurs in enough baskets.",
    details: "On dense data the result can be very large. `closed_itemsets` returns the same \
              information in fewer rows.",
    example: "\
SELECT items, count
FROM frequent_itemsets(demo_shop(2000), id => order_id, item => product, min_support => 0.02)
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
        &[ITEMSET_ALGORITHM.parameter],
    ],
    columns: &[ITEMSET_COLUMNS, &[UTILITY_COLUMN], CONTRAST_COLUMNS, &[IDS]],
    aggregate: &[ITEMS.parameter.name, MIN_SUPPORT.parameter.name],
    bind: |binder| bind_itemsets(binder, ItemsetKind::Frequent),
};
