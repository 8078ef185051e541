//! The function `high_utility_itemsets`, and the search that the column `utility` bounds.

use datafusion::common::{Result, ScalarValue};
use datafusion_mining_algorithms::itemset::ItemsetKind;
use datafusion_mining_algorithms::search::{
    Direction, Objective, ObjectiveBound, ObjectiveThreshold, ValueOrder,
};
use datafusion_mining_algorithms::utility::{
    UtilityBatch, UtilityScale, UtilityTask, mine_high_utility_itemsets,
};

use super::{ITEMSET_COLUMNS, bind_itemsets, decode_itemsets};
use crate::binding::Function;
use crate::encoding::format_literal;
use crate::encoding::sequences::decimal::Decimal;
use crate::execution::{ExecutionContext, PatternFilter, SearchJob};
use crate::functions::baskets::ATTRIBUTES;
use crate::functions::baskets::input_format::BASKET_FORMAT_OPTIONS;
use crate::functions::baskets::levels::LEVEL_OPTIONS;
use crate::functions::baskets::loaded_baskets::LoadedBaskets;
use crate::functions::baskets::utility::{UTILITY, UTILITY_COLUMN};
use crate::functions::options::{
    AUTO_ALGORITHM, CONTRAST_OPTIONS, THRESHOLD_OPTIONS, TRANSACTION_OPTIONS,
};
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};
use crate::signature::{Number, NumberRange, OptionKey};

pub const MIN_UTILITY: OptionKey<Number> = OptionKey::number(
    "min_utility",
    NumberRange::Finite,
    "The minimum utility of an itemset. `WHERE utility >= x` or `ORDER BY utility DESC LIMIT k` \
     can replace it.",
)
.into_threshold()
.into_condition();

pub static FUNCTION: Function = Function {
    name: "high_utility_itemsets",
    summary: "Finds the sets of items that earn most, whether they are frequent or not.",
    details: "The option `utility` is required. The result has every itemset that occurs in a \
              basket and reaches `min_utility`.",
    example: "\
SELECT items, count, round(utility, 2) AS revenue
FROM high_utility_itemsets(demo_shop(2000), id => order_id, item => product, utility => price)
WHERE length >= 2
ORDER BY utility DESC LIMIT 5;",
    parameters: &[
        &[UTILITY.parameter, MIN_UTILITY.parameter],
        THRESHOLD_OPTIONS,
        BASKET_FORMAT_OPTIONS,
        TRANSACTION_OPTIONS,
        CONTRAST_OPTIONS,
        &[ATTRIBUTES.parameter],
        LEVEL_OPTIONS,
        &[AUTO_ALGORITHM.parameter],
    ],
    columns: &[ITEMSET_COLUMNS, &[UTILITY_COLUMN], CONTRAST_COLUMNS, &[IDS]],
    aggregate: &[],
    bind: |binder| {
        binder.require_option(&UTILITY, "quantity * price")?;
        binder.get(&AUTO_ALGORITHM)?;
        bind_itemsets(binder, ItemsetKind::Frequent)
    },
};

/// Whether [`search_by_utility`] is faster than a search by count that looks up the utilities of
/// its results. It is not for a top-k by another measure, which has few results.
pub(super) fn benefits_from_utility_search(
    filter: &PatternFilter,
    context: &ExecutionContext,
) -> bool {
    let has_threshold = context.get_literal(&MIN_UTILITY).is_some()
        || filter.objective_bounds.iter().any(|bound| bound.objective == Objective::Utility);
    has_threshold
        || match context.get_top_k_objective() {
            Some(objective) => objective == Objective::Utility,
            None => filter.is_column_required(&UTILITY_COLUMN),
        }
}

/// Mines the frequent or closed itemsets of `input` together with their utilities, so that
/// `min_utility`, a filter on `utility` or a top-k by it prunes the search.
pub(super) fn search_by_utility(
    kind: ItemsetKind,
    input: &LoadedBaskets,
    filter: &PatternFilter,
    context: &ExecutionContext,
) -> Result<()> {
    let threshold = context.get_literal(&MIN_UTILITY).and_then(MinUtility::from_literal);
    let output_map = input.create_output_map(context.has_top_k() || input.needs_codes(filter));
    context.run_search(&SearchJob {
        source: input,
        filter,
        search_group: &|group, search, sink| {
            input.with_utility_baskets(group, |baskets| {
                let min_utility =
                    threshold.map_or(i128::MIN, |threshold| threshold.to_integer(baskets.scale));
                let task = UtilityTask { kind, input: baskets, output_map, min_utility };
                mine_high_utility_itemsets(&task, search, sink)
            })
        },
        decode: &|batch: UtilityBatch, columns| {
            input.compute_utility_column(columns, &batch.utilities)?;
            decode_itemsets(batch.itemsets, output_map, input, context, columns)
        },
        estimate_kth_count: Some(&|k| input.estimate_kth_count(k)),
    })
}

/// The value of `min_utility`, which is compared exactly with integers and decimals.
#[derive(Clone, Copy)]
struct MinUtility {
    decimal: Option<Decimal>,
    float: f64,
}

impl MinUtility {
    fn from_literal(literal: &ScalarValue) -> Option<Self> {
        let text = format_literal(&literal.to_array().ok()?, 0);
        Some(Self { decimal: Decimal::parse(&text), float: text.parse().ok()? })
    }

    /// Returns the lowest integer whose value in `scale` reaches the threshold.
    fn to_integer(self, scale: UtilityScale) -> i128 {
        let scaled = match (scale, self.decimal) {
            (UtilityScale::Integer, Some(decimal)) => decimal.to_scaled_integer(0),
            (UtilityScale::Decimal { scale }, Some(decimal)) => {
                decimal.to_scaled_integer(scale.into())
            }
            // A sum of doubles is compared after it is rounded, as `WHERE` compares it.
            _ => {
                let bound = ObjectiveBound { objective: Objective::Utility, number: self.float };
                return ObjectiveThreshold::new(ValueOrder::from_direction(Direction::Maximize))
                    .with_bounds(Objective::Utility, &[bound])
                    .find_min_integer(i128::MIN..=i128::MAX, |sum| scale.to_objective_value(sum));
            }
        };
        scaled.value.saturating_add((!scaled.is_exact).into())
    }
}
