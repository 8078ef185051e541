//! Itemsets and rules match brute force, for every input format. An itemset is a `u32` bitmask.

use std::collections::{BTreeMap, BTreeSet};

use datafusion::prelude::SessionContext;
use fastrand::Rng;

use crate::common::sql::{
    create_random_session, get_seed_count, query_sorted_rows, register_partitioned_table, try_query,
};

pub const ITEM_COUNT: usize = 6;

#[derive(Clone, Copy, Debug)]
pub struct Basket {
    /// A bitmask.
    pub items: u32,
    pub weight: u64,
    pub group: Option<u8>,
}

pub fn generate_baskets(rng: &mut Rng) -> Vec<Basket> {
    let density = 0.2 + 0.7 * rng.f64();
    let generate_basket = |rng: &mut Rng| Basket {
        items: (0..ITEM_COUNT).map(|item| u32::from(rng.f64() < density) << item).sum(),
        weight: rng.u64(0..4),
        group: rng.u8(0..3).checked_sub(1),
    };
    (0..rng.usize(1..25)).map(|_| generate_basket(rng)).collect()
}

pub fn iter_items(itemset: u32) -> impl Iterator<Item = usize> + Clone {
    (0..ITEM_COUNT).filter(move |item| itemset >> item & 1 == 1)
}

/// Returns the weight of the baskets that contain `itemset`. For 0 that is the total weight.
pub fn count_support(baskets: &[Basket], itemset: u32) -> u64 {
    baskets
        .iter()
        .filter(|basket| basket.items & itemset == itemset)
        .map(|basket| basket.weight)
        .sum()
}

/// Returns the itemsets of `function`. `is_in_scope` corresponds to the `among` option.
pub fn mine_brute_force(
    function: &str,
    baskets: &[Basket],
    min_count: u64,
    is_in_scope: impl Fn(u32) -> bool,
) -> Vec<u32> {
    let frequent: Vec<u32> = (1..1 << ITEM_COUNT)
        .filter(|&itemset| count_support(baskets, itemset) >= min_count && is_in_scope(itemset))
        .collect();
    let is_subsumed_by = |itemset: u32, other: u32| match function {
        _ if other == itemset || other & itemset != itemset => false,
        "closed_itemsets" => count_support(baskets, other) == count_support(baskets, itemset),
        _ => function == "maximal_itemsets",
    };
    frequent
        .iter()
        .copied()
        .filter(|&itemset| !frequent.iter().any(|&other| is_subsumed_by(itemset, other)))
        .collect()
}

/// Returns the `(antecedent, consequent)` of every rule.
pub fn mine_rules_brute_force(baskets: &[Basket], min_count: u64) -> Vec<(u32, u32)> {
    let itemsets = mine_brute_force("frequent_itemsets", baskets, min_count, |_| true);
    let generate_splits = |itemset: u32| {
        (1..itemset)
            .filter(move |antecedent| antecedent & itemset == *antecedent)
            .map(move |antecedent| (antecedent, itemset & !antecedent))
    };
    itemsets.into_iter().flat_map(generate_splits).collect()
}

/// A representation of baskets in the table `t(id, g, w, ...)`.
struct InputFormat {
    /// Formats the values of `columns`, for each row of one basket.
    format_rows: fn(u32, &mut Rng) -> Vec<String>,
    columns: &'static str,
    /// The call's options. `$` stands for the type that the items are cast to.
    options: &'static str,
    /// How item 3 is displayed in a result.
    displayed_item: &'static str,
}

/// Formats a single row with one column per item.
fn format_item_columns(itemset: u32, format_cell: impl Fn(usize, bool) -> String) -> Vec<String> {
    vec![
        (0..ITEM_COUNT)
            .map(|item| format_cell(item, itemset >> item & 1 == 1))
            .collect::<Vec<_>>()
            .join(", "),
    ]
}

/// Formats the items in random order, with one duplicate and one NULL.
fn format_shuffled_items(itemset: u32, rng: &mut Rng) -> Vec<String> {
    let items = iter_items(itemset).chain(iter_items(itemset).take(1)).map(|item| item.to_string());
    let mut items: Vec<_> = items.chain(["CAST(NULL AS BIGINT)".into()]).collect();
    rng.shuffle(&mut items);
    items
}

const INPUT_FORMATS: [InputFormat; 6] = [
    InputFormat {
        format_rows: format_shuffled_items,
        columns: "x",
        options: "item => arrow_cast(x, '$')",
        displayed_item: "3",
    },
    InputFormat {
        format_rows: |itemset, rng| {
            vec![format!("[{}]", format_shuffled_items(itemset, rng).join(", "))]
        },
        columns: "x",
        options: "items => arrow_cast(x, 'LargeList($)')",
        displayed_item: "3",
    },
    InputFormat {
        format_rows: |itemset, _| {
            vec![format!(
                "'{}'",
                iter_items(itemset).map(|item| format!(" {item};")).collect::<String>()
            )]
        },
        columns: "x",
        options: "items => x, separator => ';'",
        displayed_item: "3",
    },
    InputFormat {
        format_rows: |itemset, _| {
            format_item_columns(itemset, |_, is_present| {
                if is_present { "'y'" } else { "CAST(NULL AS TEXT)" }.into()
            })
        },
        columns: "c0, c1, c2, c3, c4, c5",
        options: "columns => [c0, c1, c2, c3, c4, c5]",
        displayed_item: "c3=y",
    },
    InputFormat {
        format_rows: |itemset, _| {
            format_item_columns(itemset, |item, is_present| {
                if item % 2 == 0 {
                    is_present.to_string()
                } else {
                    (2 * u8::from(is_present)).to_string()
                }
            })
        },
        columns: "c0, c1, c2, c3, c4, c5",
        options: "flags => [c0, c1, c2, c3, c4, c5]",
        displayed_item: "c3",
    },
    InputFormat {
        format_rows: |itemset, rng| {
            format_shuffled_items(itemset, rng)
                .iter()
                .map(|item| format!("{item}, CAST(NULL AS TEXT)"))
                .collect()
        },
        columns: "x, all_null",
        options: "item => x, columns => [all_null]",
        displayed_item: "x=3",
    },
];

const ITEM_TYPES: [&str; 9] = [
    "Int8",
    "Int32",
    "Int64",
    "UInt64",
    "Utf8",
    "LargeUtf8",
    "Utf8View",
    "Dictionary(Int16, Utf8)",
    "Decimal128(5, 0)",
];

async fn create_table(
    ctx: &SessionContext,
    input_format: &InputFormat,
    baskets: &[Basket],
    rng: &mut Rng,
) {
    let mut rows = Vec::new();
    for (id, basket) in baskets.iter().enumerate() {
        let group = basket.group.map_or("CAST(NULL AS BIGINT)".into(), |group| group.to_string());
        let format_row =
            |item_columns: &String| format!("({id}, {group}, {}, {item_columns})", basket.weight);
        rows.extend((input_format.format_rows)(basket.items, rng).iter().map(format_row));
    }
    if rng.bool() {
        rng.shuffle(&mut rows);
    }
    let sql = format!(
        "SELECT * FROM (VALUES {}) AS t(id, g, w, {})",
        rows.join(", "),
        input_format.columns
    );
    let batches = try_query(ctx, &sql).await.unwrap();
    let table = datafusion::arrow::compute::concat_batches(&batches[0].schema(), &batches).unwrap();
    register_partitioned_table(ctx, "t", &table, rng);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_function_and_input_format_equals_brute_force() {
    for seed in 0..get_seed_count(24) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        let input_format = &INPUT_FORMATS[seed as usize % INPUT_FORMATS.len()];
        let mut baskets = generate_baskets(rng);
        create_table(&ctx, input_format, &baskets, rng).await;
        let is_weighted = rng.bool();
        let is_grouped = rng.bool();
        let support_percent = rng.u64(1..50);
        let mut options =
            input_format.options.replace('$', ITEM_TYPES[rng.usize(..ITEM_TYPES.len())]);
        options += &format!(
            ", id => id, with_ids => true, min_support => {}",
            support_percent as f64 / 100.0
        );
        options += if is_weighted { ", weight => w" } else { "" };
        options += if is_grouped { ", group_by => g" } else { "" };
        let mut groups = BTreeMap::<String, Vec<_>>::new();
        for (id, basket) in baskets.iter_mut().enumerate() {
            basket.weight = if is_weighted { basket.weight } else { 1 };
            let key = basket
                .group
                .filter(|_| is_grouped)
                .map_or("NULL".into(), |group| group.to_string());
            groups.entry(key).or_default().push((id, *basket));
        }

        let format_itemset = |itemset| {
            let items: Vec<_> = iter_items(itemset)
                .map(|item| input_format.displayed_item.replace('3', &item.to_string()))
                .collect();
            format!("[{}]", items.join(", "))
        };
        for function in ["frequent_itemsets", "closed_itemsets", "maximal_itemsets", "assoc_rules"]
        {
            let mut expected = BTreeSet::new();
            for (key, group_baskets) in &groups {
                let baskets: Vec<_> = group_baskets.iter().map(|&(_, basket)| basket).collect();
                let count_itemset = |itemset| count_support(&baskets, itemset);
                let total = count_support(&baskets, 0);
                let min_count = (total * support_percent).div_ceil(100).max(1);
                let format_common_columns = |itemset: u32| {
                    let supporting_baskets = group_baskets.iter().filter(|(_, basket)| {
                        basket.items & itemset == itemset && basket.weight > 0
                    });
                    let ids: Vec<_> = supporting_baskets.map(|(id, _)| id).collect();
                    format!(
                        "{} {:?} {ids:?} {key}",
                        count_itemset(itemset),
                        count_itemset(itemset) as f64 / total as f64
                    )
                };
                if function == "assoc_rules" {
                    let format_rule = |(antecedent, consequent)| {
                        format!(
                            "{} {} {} {} {total} {}",
                            format_itemset(antecedent),
                            format_itemset(consequent),
                            count_itemset(antecedent),
                            count_itemset(consequent),
                            format_common_columns(antecedent | consequent)
                        )
                    };
                    expected.extend(
                        mine_rules_brute_force(&baskets, min_count).into_iter().map(format_rule),
                    );
                } else {
                    let format_row = |itemset: u32| {
                        format!(
                            "{} {} {}",
                            format_itemset(itemset),
                            itemset.count_ones(),
                            format_common_columns(itemset)
                        )
                    };
                    expected.extend(
                        mine_brute_force(function, &baskets, min_count, |_| true)
                            .into_iter()
                            .map(format_row),
                    );
                }
            }
            let pattern_columns = match function {
                "assoc_rules" => {
                    "antecedent, consequent, antecedent_count, consequent_count, total"
                }
                _ => "items, length",
            };
            let group = if is_grouped { "g" } else { "NULL" };
            let sql = format!(
                "SELECT {pattern_columns}, count, support, ids, {group} FROM {function}(t, {options})"
            );
            assert_eq!(
                query_sorted_rows(&ctx, &sql).await,
                Vec::from_iter(expected),
                "seed {seed}: {sql}"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn aggregates_equal_brute_force() {
    for seed in 0..get_seed_count(4) {
        let rng = &mut Rng::with_seed(seed);
        let ctx = create_random_session(rng).await;
        let mut baskets = generate_baskets(rng);
        create_table(&ctx, &INPUT_FORMATS[1], &baskets, rng).await;
        baskets.iter_mut().for_each(|basket| basket.weight = 1);
        for function in ["frequent_itemsets", "closed_itemsets", "maximal_itemsets"] {
            let mut expected = BTreeSet::new();
            for (group, name) in [(None, "NULL"), (Some(0), "0"), (Some(1), "1")] {
                let group_baskets: Vec<_> =
                    baskets.iter().copied().filter(|basket| basket.group == group).collect();
                let itemsets = mine_brute_force(
                    function,
                    &group_baskets,
                    (group_baskets.len() as u64).div_ceil(4).max(1),
                    |_| true,
                );
                let format_row = |itemset| {
                    format!(
                        "{name} {:?} {}",
                        iter_items(itemset).collect::<Vec<_>>(),
                        count_support(&group_baskets, itemset)
                    )
                };
                expected.extend(itemsets.into_iter().map(format_row));
            }
            let sql = format!(
                "SELECT g, p['items'], p['count'] FROM (SELECT g, unnest({function}(x, 0.25)) AS p FROM t GROUP BY g)"
            );
            assert_eq!(
                query_sorted_rows(&ctx, &sql).await,
                Vec::from_iter(expected),
                "seed {seed}: {sql}"
            );
        }
    }
}
