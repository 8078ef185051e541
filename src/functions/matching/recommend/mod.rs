//! `recommend`: applies known rules to each basket. This file binds the call.

mod ranking;

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::logical_expr::Expr;

use super::pattern_input::{NestedItemColumn, OutputLayout, PatternTable};
use crate::binding::{BoundFunction, BoundFunctionRef, CallBinder, Function};
use crate::encoding::baskets::{BasketFormat, BasketLoader};
use crate::encoding::normalize_type;
use crate::execution::ExecutionContext;
use crate::functions::baskets::BasketInput;
use crate::functions::baskets::input_format::BASKET_FORMAT_OPTIONS;
use crate::functions::baskets::levels::MATCHING_LEVEL_OPTIONS;
use crate::functions::options::WEIGHT;
use crate::functions::rules::output::{ANTECEDENT, CONFIDENCE, CONSEQUENT};
use crate::signature::options::GROUP_BY;
use crate::signature::{
    Capabilities, ColumnSpec, ColumnType, Number, NumberRange, OptionKey, OutputColumn, Relation,
    Score, SingleColumn,
};

pub static FUNCTION: Function = Function {
    name: "recommend",
    summary: "Applies known rules to each basket, and recommends items that it does not contain.",
    details: "A rule recommends each item of its consequent to the baskets that contain its \
              antecedent. Items are ranked by their best rule, whose columns follow `rank` in the \
              result. Ties are broken by the higher `count`, then by the item that sorts first, \
              and then by the shorter rule. The option `id` is required. See [applying \
              patterns](applying.md).",
    example: "\
SELECT id, item, rank, antecedent, confidence
FROM recommend(demo_shop(5, 2), id => order_id, item => product, k => 2,
    rules => assoc_rules(demo_shop(2000), id => order_id, item => product, min_count => 20))
ORDER BY id, rank;",
    parameters: &[
        &[RULES.parameter, MAX_ITEMS.parameter, RULE_SCORE.parameter, PREDICTED_COLUMN.parameter],
        BASKET_FORMAT_OPTIONS,
        MATCHING_LEVEL_OPTIONS,
        &[GROUP_BY.parameter, WEIGHT.parameter],
    ],
    columns: &[&[BASKET_ID, RECOMMENDED_ITEM, ITEM_RANK]],
    aggregate: &[],
    bind: bind_recommend,
};

pub const RULES: OptionKey<Relation> = OptionKey::relation(
    "rules",
    "A table of rules with the columns `antecedent` and `consequent`. If it also has the \
     `group_by` columns, each rule applies only to its own group.",
);

const MAX_ITEMS: OptionKey<Number> = OptionKey::number(
    "k",
    NumberRange::Integer(1),
    "The maximum number of items for each basket. The default is unlimited, or 1 with `target`.",
);

const RULE_SCORE: OptionKey<Score> = OptionKey::score(
    "by",
    "The score by which rules are ranked, highest first. The default is `confidence`.",
);

const PREDICTED_COLUMN: OptionKey<SingleColumn> = OptionKey::column(
    "target",
    "With `columns`: hides this column from the rules and predicts it, as an item `column=value`. \
     If no rule applies, the prediction is the most frequent value of the column in the group, and \
     the columns of the rule are NULL.",
);

const BASKET_ID: ColumnSpec = ColumnSpec::new(
    "id",
    ColumnType::Value,
    "The id of the basket. It is a struct if the option `id` lists several columns.",
);

const RECOMMENDED_ITEM: ColumnSpec = ColumnSpec::new(
    "item",
    ColumnType::Value,
    "A recommended item, which the basket does not contain.",
);

const ITEM_RANK: ColumnSpec = ColumnSpec::new(
    "rank",
    ColumnType::Int64,
    "The position of the item among the recommendations for its basket, starting at 1.",
);

/// A column that the function computes.
#[derive(Clone, Copy, Debug)]
enum RecommendColumn {
    Id,
    Item,
    Rank,
}

#[derive(Debug)]
struct Recommend {
    input: BasketInput,
    rules: PatternTable,
    /// The indices in `rules` of the antecedent and the consequent.
    side_columns: [usize; 2],
    item_type: DataType,
    score: Expr,
    /// With `target`: the prefix `column=` of the items to predict.
    target_prefix: Option<String>,
    layout: OutputLayout<RecommendColumn>,
}

fn bind_recommend(binder: &mut CallBinder) -> Result<BoundFunctionRef> {
    let mut rules = PatternTable::new(binder, &RULES)?;
    let (Some(antecedent), Some(consequent)) =
        (rules.find_column(ANTECEDENT.name), rules.find_column(CONSEQUENT.name))
    else {
        return Err(binder.plan_error(format!(
            "rules must have the columns antecedent and consequent, but has {}",
            rules.format_column_names()
        )));
    };
    let side_columns = [antecedent, consequent];

    let mut input = BasketInput::bind(binder)?;
    if input.transaction_columns.id.is_empty() {
        return Err(binder.plan_error(
            "the option id is required, to identify the basket of each recommendation; if the \
             input has no id column, create one with row_number() OVER ()",
        ));
    }
    let target_prefix = bind_target(binder, &mut input)?;
    let item_type = rules.bind_item_type(
        binder,
        &input.item_type,
        side_columns.map(|index| NestedItemColumn { index, depth: 1 }),
    )?;
    rules.bind_group_keys(binder)?;

    let mut layout = OutputLayout::from_input_groups(&rules);
    layout.add_computed_column(
        BASKET_ID.to_column_of(input.transaction_columns.id_type()),
        RecommendColumn::Id,
    );
    layout.add_computed_column(
        RECOMMENDED_ITEM.to_column_of(item_type.clone()),
        RecommendColumn::Item,
    );
    layout.add_computed_column(ITEM_RANK.to_column(), RecommendColumn::Rank);
    for column in rules.non_key_columns() {
        layout.add_pattern_column(&rules, column, "");
    }

    let score = rules.bind_score(binder, &RULE_SCORE, &CONFIDENCE.spec)?;
    Ok(Arc::new(Recommend { input, rules, side_columns, item_type, score, target_prefix, layout }))
}

/// Appends the column of the option `target` to the item columns of `input`, so that its values can
/// be counted. Returns the item prefix `column=`, or `None` if the option is absent.
fn bind_target(binder: &mut CallBinder, input: &mut BasketInput) -> Result<Option<String>> {
    let Some(target) = binder.bind_column(&PREDICTED_COLUMN)? else { return Ok(None) };
    let prefix = format!("{}=", target.name());
    let data_type = normalize_type(target.data_type());
    let BasketFormat::Records { columns, .. } = Arc::make_mut(&mut input.format) else {
        return Err(binder.plan_error(
            "target requires the option columns, for an input with one record per row",
        ));
    };
    if data_type.is_floating() || data_type.is_nested() {
        return Err(binder.plan_error(format!(
            "target must be a categorical column, but {} is {data_type}; bin a numeric column \
             with discretize",
            target.name()
        )));
    }
    columns.push(target);
    Ok(Some(prefix))
}

impl BoundFunction for Recommend {
    type Loader = BasketLoader;

    fn output_columns(&self) -> Vec<OutputColumn> {
        self.layout.output_columns()
    }

    fn format_explain(&self) -> String {
        format!("{}, by={}", self.input.format_explain(), self.score.human_display())
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::TRANSFORM
    }

    fn create_loader(&self) -> Result<Self::Loader> {
        self.input.create_loader()
    }

    fn execute(&self, loaders: Vec<Self::Loader>, context: &ExecutionContext) -> Result<()> {
        ranking::send_recommendations(self, loaders, context)
    }
}
