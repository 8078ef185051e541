//! The function `assoc_rules`.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion_mining_algorithms::itemset::{ItemsetAlgorithm, ItemsetKind, ItemsetSource};
use datafusion_mining_algorithms::rule;
use datafusion_mining_algorithms::rule::{RuleBatch, RuleColumns, RuleTask};
use datafusion_mining_algorithms::search::Objective;
use datafusion_mining_algorithms::statistics::RuleMeasure;
use datafusion_mining_algorithms::utility::UtilityBaskets;

use super::metarule::Metarule;
use super::output::{
    CONSEQUENT_COUNT, IMPROVEMENT, MEASURE_COLUMNS, RULE_COLUMNS, RULE_DETAIL_COLUMNS,
    RULE_MEASURES, RULE_SIDES, build_rule_columns, decode_rules,
};
use super::redundancy::{REDUNDANCY_COLUMNS, TOLERANCE, decode_redundancy};
use crate::binding::{BoundFunction, BoundFunctionRef, CallBinder, Function};
use crate::encoding::baskets::SpillingLoader;
use crate::execution::{
    ExecutionContext, OutputBatchBuilder, PartitionedPlanSpec, SearchJob, Stage,
};
use crate::functions::baskets::input_format::{BASKET_FORMAT_OPTIONS, ITEMS};
use crate::functions::baskets::levels::{ITEM_THRESHOLD_OPTIONS, LEVEL_OPTIONS};
use crate::functions::baskets::loaded_baskets::LoadedBaskets;
use crate::functions::baskets::utility::{UTILITY, UTILITY_COLUMN};
use crate::functions::baskets::{ATTRIBUTES, BasketInput, ITEMSET_ALGORITHM, bind_algorithm};
use crate::functions::itemsets::get_bounding_clauses;
use crate::functions::options::{
    MIN_CONFIDENCE, THRESHOLD_OPTIONS, TRANSACTION_OPTIONS, add_min_confidence,
};
use crate::signature::columns::IDS;
use crate::signature::options::MIN_SUPPORT;
use crate::signature::{Capabilities, ColumnRole, Flag, OptionKey, OutputColumn, Text};

pub static FUNCTION: Function = Function {
    name: "assoc_rules",
    summary: "Finds association rules: baskets with the antecedent tend to contain the consequent.",
    details: "Each way to split a frequent itemset into two non-empty sides is a rule. In the \
              formulas below, *n* is `count`, *a* is `antecedent_count`, *c* is `consequent_count` \
              and *N* is `total`. A positive number divided by 0 is infinity, and 0 divided by 0 \
              is NULL. With `attributes`, an attribute `price` adds the columns `antecedent_price` \
              and `consequent_price`. P-values are not corrected for the number of rules tested. \
              A threshold or a top-k on `leverage`, `p_value`, `log_p_value` or `utility` \
              bounds the search, as does one on `chi_square` if the consequent is fixed. See \
              [rules](rules.md).",
    example: "\
SELECT antecedent, consequent, confidence, lift
FROM assoc_rules(demo_shop(2000), id => order_id, item => product,
                 min_support => 0.02, min_confidence => 0.6)
WHERE cardinality(consequent) = 1
ORDER BY lift DESC LIMIT 5;",
    parameters: &[
        THRESHOLD_OPTIONS,
        &[MIN_CONFIDENCE.parameter, ONE_PER_ITEMSET.parameter, METARULE.parameter],
        BASKET_FORMAT_OPTIONS,
        TRANSACTION_OPTIONS,
        &[UTILITY.parameter, ATTRIBUTES.parameter],
        LEVEL_OPTIONS,
        ITEM_THRESHOLD_OPTIONS,
        &[TOLERANCE.parameter, ITEMSET_ALGORITHM.parameter],
    ],
    columns: &[
        RULE_COLUMNS,
        MEASURE_COLUMNS,
        RULE_DETAIL_COLUMNS,
        REDUNDANCY_COLUMNS,
        &[IDS, UTILITY_COLUMN],
    ],
    aggregate: &[ITEMS.parameter.name, MIN_SUPPORT.parameter.name, MIN_CONFIDENCE.parameter.name],
    bind: bind_assoc_rules,
};

pub const METARULE: OptionKey<Text> = OptionKey::text(
    "metarule",
    "Returns only the rules that match a template, such as \
     `'P1(X, Y) AND P2(X, W) => buys(X, \"iPad\")'`. See [constraints](constraints.md#metarules).",
)
.into_condition();

pub const ONE_PER_ITEMSET: OptionKey<Flag> = OptionKey::flag(
    "one_per_itemset",
    "If true, each itemset gives only its most confident rule with a one-item consequent, and of \
     equally confident rules the one with the least consequent. `WHERE` applies after that choice.",
);

/// The measures that have an optimistic bound.
const BOUNDED_MEASURES: [RuleMeasure; 4] =
    [RuleMeasure::Leverage, RuleMeasure::ChiSquare, RuleMeasure::PValue, RuleMeasure::LogPValue];

#[derive(Debug)]
struct AssocRules {
    algorithm: ItemsetAlgorithm,
    input: BasketInput,
    metarule: Option<Metarule>,
    is_one_per_itemset: bool,
}

fn bind_assoc_rules(binder: &mut CallBinder) -> Result<BoundFunctionRef> {
    let input = BasketInput::bind(binder)?;
    let algorithm = bind_algorithm(binder, ItemsetKind::Frequent)?;
    let metarule = binder.get(&METARULE)?.map(|text| Metarule::parse(&text, &input.format));
    let metarule = metarule.transpose().map_err(|message| binder.plan_error(message))?;
    let is_one_per_itemset = binder.get(&ONE_PER_ITEMSET)?;
    Ok(Arc::new(AssocRules { algorithm, input, metarule, is_one_per_itemset }))
}

/// Returns the role that `column` has only in this function. Other functions share its declaration,
/// but do not prune by it.
fn find_pruning_role(column: &OutputColumn) -> Option<ColumnRole> {
    if column.is_computed_as(&IMPROVEMENT) {
        return Some(ColumnRole::Improvement);
    }
    let measure =
        RULE_MEASURES.iter().find(|measure| column.is_computed_as(&measure.spec))?.measure;
    BOUNDED_MEASURES.contains(&measure).then_some(ColumnRole::Objective(Objective::Rule(measure)))
}

impl BoundFunction for AssocRules {
    type Loader = SpillingLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        let extra_columns = if self.input.levels.has_taxonomy { REDUNDANCY_COLUMNS } else { &[] };
        let mut columns = build_rule_columns(&self.input, extra_columns);
        for column in columns.iter_mut().filter(|column| column.role == ColumnRole::Other) {
            column.role = find_pruning_role(column).unwrap_or(ColumnRole::Other);
        }
        columns.extend(self.input.build_utility_column(true));
        columns
    }

    fn format_explain(&self) -> String {
        let metarule = self.metarule.as_ref().map(|metarule| format!(", metarule={metarule}"));
        format!(
            "{}, algorithm={}{}{}",
            self.input.format_explain(),
            self.algorithm.name,
            metarule.unwrap_or_default(),
            if self.is_one_per_itemset { ", one_per_itemset" } else { "" }
        )
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            needs_bound: self.metarule.is_none() && !self.input.levels.has_thresholds,
            bounding_clauses: get_bounding_clauses(self.algorithm),
            can_raise_threshold: true,
            can_partition_search: true,
            search_partitions_overlap: true,
            ..Capabilities::SEARCH
        }
    }

    fn staged_partitioning(&self) -> Option<PartitionedPlanSpec> {
        self.input.staged_partitioning(ItemsetKind::Frequent, true)
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        self.input.create_spilling_loader(self.algorithm)
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        let compares_ancestors = self.input.levels.has_taxonomy
            && REDUNDANCY_COLUMNS.iter().any(|column| context.is_column_referenced(column));
        self.input.for_each_table(loaders, context, RULE_SIDES, compares_ancestors, |input| {
            self.search_table(input, context, compares_ancestors)
        })
    }
}

impl AssocRules {
    /// Mines the rules of `input`. `compares_ancestors` is true if the query references any of the
    /// `REDUNDANCY_COLUMNS`.
    fn search_table(
        &self,
        input: &LoadedBaskets,
        context: &ExecutionContext,
        compares_ancestors: bool,
    ) -> Result<()> {
        let mut filter = context.create_filter(Some(&|column| input.get_item_values(column)))?;
        filter.min_support_override = input.min_item_support();
        add_min_confidence(context, &mut filter);
        let matcher = self.metarule.as_ref().map(|metarule| {
            metarule.compile_matcher(&input.table.vocabulary, &mut filter.constraint)
        });
        let matcher = matcher.transpose()?;

        let needs_utilities =
            self.input.utility.is_some() && filter.is_column_required(&UTILITY_COLUMN);
        let needs_codes = matcher.is_some()
            || compares_ancestors
            || needs_utilities
            || input.needs_codes(&filter);
        let output_map = input.create_output_map(needs_codes);
        let needs_consequent_counts = filter.is_column_required(&CONSEQUENT_COUNT)
            || RULE_MEASURES.iter().any(|column| {
                column.measure != RuleMeasure::Confidence && filter.is_column_required(&column.spec)
            });
        let columns = RuleColumns {
            has_sides: needs_codes
                || RULE_SIDES.iter().any(|side| filter.is_column_required(&side.spec)),
            has_consequent_counts: needs_consequent_counts,
            has_improvements: filter.is_column_required(&IMPROVEMENT),
        };

        context.run_search(&SearchJob {
            source: input,
            filter: &filter,
            search_group: &|group, search, sink| {
                let mine_rules = |source: ItemsetSource, utility: Option<UtilityBaskets>| {
                    let is_one_per_itemset = self.is_one_per_itemset;
                    input.mine_by_threshold(
                        context,
                        source,
                        output_map,
                        search,
                        |source, output_map, search| {
                            let task = RuleTask {
                                source,
                                output_map,
                                columns,
                                is_one_per_itemset,
                                utility,
                            };
                            rule::mine_rules(&task, search, sink)
                        },
                    )
                };
                input.with_itemset_source(group, self.algorithm, |source| {
                    // In a staged plan, the next stage generates the rules from the itemsets of all
                    // tasks.
                    if context.stage() == Stage::MineItemsets {
                        rule::mine_rule_itemsets(source, search, &|itemsets| {
                            context.send_itemsets(itemsets)
                        })
                    } else if self.input.utility.is_some() {
                        input.with_utility_baskets(group, |utility| {
                            mine_rules(source, Some(utility))
                        })
                    } else {
                        mine_rules(source, None)
                    }
                })
            },
            decode: &|rules: RuleBatch, columns| {
                if let Some(matcher) = &matcher {
                    let sides = rules.antecedents.iter().zip(rules.consequents.iter());
                    columns.retain_rows(
                        sides
                            .map(|(antecedent, consequent)| {
                                matcher.matches_rule(antecedent, consequent)
                            })
                            .collect(),
                    );
                }
                input.apply_item_thresholds(
                    columns,
                    context,
                    &[&rules.antecedents, &rules.consequents],
                    &rules.counts,
                );
                if compares_ancestors {
                    decode_redundancy(&rules, input, context, columns)?;
                }
                decode_utilities(&rules, input, context, columns)?;
                decode_rules(rules, output_map, input, context, columns)
            },
            // The rule search runs its own rounds, and the estimate 0 leaves them to it. Several
            // groups also need common rounds, or one with only rare rules would be searched to its
            // end.
            estimate_kth_count: Some(&|k| match input.table.transactions.groups.len() {
                1 => 0,
                // Each itemset of two or more items gives at least two rules.
                _ => input.estimate_kth_count(k.div_ceil(2)),
            }),
        })
    }
}

/// Computes the column `utility`, from the batch if the search bounds it and otherwise by lookups.
fn decode_utilities(
    rules: &RuleBatch,
    input: &LoadedBaskets,
    context: &ExecutionContext,
    columns: &mut OutputBatchBuilder,
) -> Result<()> {
    if !rules.utilities.is_empty() {
        return input.compute_utility_column(columns, &rules.utilities);
    }
    input.look_up_utility_column(columns, context, |row, items| {
        items.extend(rules.antecedents[row].iter().chain(&rules.consequents[row]))
    })
}
