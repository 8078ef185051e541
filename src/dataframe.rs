//! The mining functions as methods of a `DataFrame`.

use datafusion::common::{Column, DFSchema, Result, plan_datafusion_err};
use datafusion::logical_expr::{Expr, LogicalPlan, lit};
use datafusion::prelude::DataFrame;

use crate::binding::Argument;
use crate::common::suggestion::format_suggestion;
use crate::functions;
use crate::functions::FUNCTIONS;
use crate::functions::baskets::input_format::{COLUMNS, FLAGS, ITEMS};
use crate::functions::baskets::levels::{ITEM_SUPPORT, RANGES, TAXONOMY};
use crate::functions::baskets::utility::UTILITY;
use crate::functions::baskets::{ATTRIBUTES, ITEMSET_ALGORITHM};
use crate::functions::contributions::analyze_contributions::{METRIC, PER};
use crate::functions::discretize::{BINS, FIT, KEEP, METHOD};
use crate::functions::graphs::input_format::{
    DIRECTED, EDGES, GRAPH, LABEL, SOURCE, SOURCE_LABEL, TARGET, TARGET_LABEL, VERTICES,
};
use crate::functions::itemsets::AMONG;
use crate::functions::itemsets::colossal_itemsets::{K, SEED};
use crate::functions::itemsets::high_utility_itemsets::MIN_UTILITY;
use crate::functions::itemsets::representative_itemsets::DELTA;
use crate::functions::matching::diverse_patterns::{BY, REDUNDANCY};
use crate::functions::matching::pattern_input::{EPISODES, OCCURRENCES, PATTERNS};
use crate::functions::matching::recommend::RULES;
use crate::functions::options::{
    ALTERNATIVE, CONTRAST, ID, ITEM, MIN_CONFIDENCE, SEPARATOR, WEIGHT, WITH_IDS,
};
use crate::functions::rules::assoc_rules::{METARULE, ONE_PER_ITEMSET};
use crate::functions::rules::negative_patterns::MAX_KULCZYNSKI;
use crate::functions::sequences::input_format::{
    CONTIGUOUS, MAX_GAP, MAX_SPAN, MIN_GAP, SEQUENCE, TIME,
};
use crate::functions::significance::{ALPHA, MAX_LENGTH, PERMUTATIONS};
use crate::logical_plan::mining_node::MiningNode;
use crate::signature::ParameterKind;
use crate::signature::options::{GROUP_BY, MIN_COUNT, MIN_SUPPORT, MIN_TARGET_SUPPORT};

/// Defines a method of [`MiningExt`] for each function.
macro_rules! define_function_methods {
    ($($name:ident => $($module:ident)::+,)*) => {$(
        #[doc = concat!("Starts a call of `", stringify!($name), "` with these rows as its input.")]
        fn $name(self) -> Mining {
            self.mine(functions::$($module)::+::FUNCTION.name)
        }
    )*};
}

/// Adds the mining functions to [`DataFrame`]. Its session must have been passed to
/// [`register`](fn@crate::register).
///
/// ```
/// # use datafusion::prelude::*;
/// use datafusion_mining::MiningExt;
/// # #[tokio::main] async fn main() -> datafusion::error::Result<()> {
/// # let ctx = SessionContext::new();
/// # datafusion_mining::register(&ctx)?;
/// let sales = ctx.read_batch(datafusion_mining::demo_shop(1000, 1)?)?;
/// let rules = sales.assoc_rules().id("order_id").item("product").min_support(0.02).build()?;
/// rules.filter(col("lift").gt(lit(2.0)))?.show().await?;
/// # Ok(()) }
/// ```
pub trait MiningExt: Sized {
    /// Returns a builder for a call of `function`, with this `DataFrame` as its input. See
    /// [`FUNCTIONS`] for the valid names.
    fn mine(self, function: &str) -> Mining;

    functions::with_function_list!(define_function_methods);
}

impl MiningExt for DataFrame {
    fn mine(self, function: &str) -> Mining {
        Mining { function: function.into(), input: self, options: Vec::new() }
    }
}

/// A builder for a call of a mining function. Each method sets the SQL option of the same name.
#[derive(Clone, Debug)]
#[must_use]
pub struct Mining {
    function: String,
    input: DataFrame,
    options: Vec<(String, OptionValue)>,
}

#[derive(Clone, Debug)]
enum OptionValue {
    Exprs(Vec<Expr>),
    Relation(Box<LogicalPlan>),
}

/// The value of a column option: the name of a column, or an expression over the input.
pub trait IntoColumn {
    /// Converts the value to an expression. A name becomes a string literal, which the function
    /// resolves against its input.
    fn into_expr(self) -> Expr;
}

impl IntoColumn for &str {
    fn into_expr(self) -> Expr {
        lit(self)
    }
}

impl IntoColumn for Column {
    fn into_expr(self) -> Expr {
        Expr::Column(self)
    }
}

impl IntoColumn for Expr {
    fn into_expr(self) -> Expr {
        self
    }
}

/// Defines a method of [`Mining`] for each option. An option that several functions declare with
/// the same name needs only one method.
macro_rules! define_option_methods {
    ($($name:ident($value:ident: $type:ty) => $method:ident($key:path, $argument:expr);)*) => {$(
        #[doc = concat!("Sets the option `", stringify!($name), "`.")]
        pub fn $name(self, $value: $type) -> Self {
            self.$method($key.name, $argument)
        }
    )*};
}

impl Mining {
    define_option_methods! {
        min_support(fraction: f64) => option(MIN_SUPPORT, lit(fraction));
        min_count(count: u64) => option(MIN_COUNT, lit(count));
        min_confidence(fraction: f64) => option(MIN_CONFIDENCE, lit(fraction));
        k(max_count: u64) => option(K, lit(max_count));
        seed(seed: u64) => option(SEED, lit(seed));
        delta(distance: f64) => option(DELTA, lit(distance));
        id(column: impl IntoColumn) => option(ID, column.into_expr());
        item(column: impl IntoColumn) => option(ITEM, column.into_expr());
        items(column: impl IntoColumn) => option(ITEMS, column.into_expr());
        separator(text: &str) => option(SEPARATOR, lit(text));
        columns(columns: impl IntoIterator<Item = impl IntoColumn>) => list(COLUMNS, columns);
        flags(columns: impl IntoIterator<Item = impl IntoColumn>) => list(FLAGS, columns);
        group_by(columns: impl IntoIterator<Item = impl IntoColumn>) => list(GROUP_BY, columns);
        weight(column: impl IntoColumn) => option(WEIGHT, column.into_expr());
        contrast(condition: impl IntoColumn) => option(CONTRAST, condition.into_expr());
        min_target_support(fraction: f64) => option(MIN_TARGET_SUPPORT, lit(fraction));
        alternative(name: &str) => option(ALTERNATIVE, lit(name));
        one_per_itemset(is_folded: bool) => option(ONE_PER_ITEMSET, lit(is_folded));
        utility(value: impl IntoColumn) => option(UTILITY, value.into_expr());
        min_utility(utility: f64) => option(MIN_UTILITY, lit(utility));
        alpha(error_rate: f64) => option(ALPHA, lit(error_rate));
        permutations(count: u64) => option(PERMUTATIONS, lit(count));
        max_length(length: u64) => option(MAX_LENGTH, lit(length));
        metric(value: impl IntoColumn) => option(METRIC, value.into_expr());
        per(value: impl IntoColumn) => option(PER, value.into_expr());
        with_ids(has_ids: bool) => option(WITH_IDS, lit(has_ids));
        algorithm(name: &str) => option(ITEMSET_ALGORITHM, lit(name));
        attributes(table: DataFrame) => relation(ATTRIBUTES, table);
        taxonomy(table: DataFrame) => relation(TAXONOMY, table);
        item_support(table: DataFrame) => relation(ITEM_SUPPORT, table);
        ranges(columns: impl IntoIterator<Item = impl IntoColumn>) => list(RANGES, columns);
        among(condition: Expr) => option(AMONG, condition);
        max_kulczynski(bound: f64) => option(MAX_KULCZYNSKI, lit(bound));
        bins(max_count: u64) => option(BINS, lit(max_count));
        method(name: &str) => option(METHOD, lit(name));
        keep(columns: impl IntoIterator<Item = impl IntoColumn>) => list(KEEP, columns);
        fit(table: DataFrame) => relation(FIT, table);
        rules(table: DataFrame) => relation(RULES, table);
        patterns(table: DataFrame) => relation(PATTERNS, table);
        by(score: impl IntoColumn) => option(BY, score.into_expr());
        redundancy(name: &str) => option(REDUNDANCY, lit(name));
        episodes(has_episodes: bool) => option(EPISODES, lit(has_episodes));
        occurrences(has_occurrences: bool) => option(OCCURRENCES, lit(has_occurrences));
        metarule(text: &str) => option(METARULE, lit(text));
        sequence(column: impl IntoColumn) => option(SEQUENCE, column.into_expr());
        time(column: impl IntoColumn) => option(TIME, column.into_expr());
        min_gap(distance: Expr) => option(MIN_GAP, distance);
        max_gap(distance: Expr) => option(MAX_GAP, distance);
        max_span(distance: Expr) => option(MAX_SPAN, distance);
        contiguous(is_required: bool) => option(CONTIGUOUS, lit(is_required));
        graph(column: impl IntoColumn) => option(GRAPH, column.into_expr());
        source(column: impl IntoColumn) => option(SOURCE, column.into_expr());
        target(column: impl IntoColumn) => option(TARGET, column.into_expr());
        source_label(column: impl IntoColumn) => option(SOURCE_LABEL, column.into_expr());
        target_label(column: impl IntoColumn) => option(TARGET_LABEL, column.into_expr());
        label(column: impl IntoColumn) => option(LABEL, column.into_expr());
        edges(column: impl IntoColumn) => option(EDGES, column.into_expr());
        vertices(table: DataFrame) => relation(VERTICES, table);
        directed(is_directed: bool) => option(DIRECTED, lit(is_directed));
    }

    /// Sets the option `name` to one expression.
    pub fn option(self, name: &str, value: Expr) -> Self {
        self.list(name, [value])
    }

    /// Sets the option `name` to a list of columns.
    pub fn list(mut self, name: &str, columns: impl IntoIterator<Item = impl IntoColumn>) -> Self {
        let columns = columns.into_iter().map(IntoColumn::into_expr).collect();
        self.options.push((name.into(), OptionValue::Exprs(columns)));
        self
    }

    /// Sets the option `name` to a table.
    pub fn relation(mut self, name: &str, table: DataFrame) -> Self {
        self.options
            .push((name.into(), OptionValue::Relation(table.into_unoptimized_plan().into())));
        self
    }

    /// Returns the result of the call as a lazy `DataFrame`. As in SQL, filters and limits that are
    /// applied to it are pushed into the search.
    ///
    /// # Errors
    ///
    /// Returns a planning error if the function or an option is unknown, or if a value is invalid.
    pub fn build(self) -> Result<DataFrame> {
        let function =
            FUNCTIONS.iter().find(|function| function.name == self.function).ok_or_else(|| {
                let suggestion = format_suggestion(
                    &self.function,
                    FUNCTIONS.iter().map(|function| function.name),
                );
                plan_datafusion_err!("there is no mining function {}{suggestion}", self.function)
            })?;
        let to_argument = |(name, value): (String, OptionValue)| {
            let parameter = function.find_parameter(&name)?;
            let argument = match (value, parameter.kind) {
                (OptionValue::Relation(plan), _) => Argument::Relation(*plan),
                (
                    OptionValue::Exprs(mut exprs),
                    ParameterKind::Predicate | ParameterKind::Score,
                ) if exprs.len() == 1 => {
                    Argument::Predicate(Box::new(move |_: &DFSchema| Ok(exprs.remove(0))))
                }
                (OptionValue::Exprs(exprs), _) => Argument::Exprs(exprs),
            };
            Ok((parameter, argument))
        };

        let arguments = self.options.into_iter().map(to_argument).collect::<Result<_>>()?;
        let (state, input) = self.input.into_parts();
        let (call, inputs) = function.bind_call(input, arguments, state.config_options())?;
        Ok(DataFrame::new(state, MiningNode { call, inputs }.into()))
    }
}
