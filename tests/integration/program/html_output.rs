//! `--format html` and `.plot`.

use std::collections::BTreeSet;

use super::{TestDirectory, assert_contains_all};

const MARKUP_ITEM: &str = "'</svg><script>\"&'";

fn render_page(sql: &str) -> String {
    TestDirectory::new().run_dfmine(&["--format", "html", "-c", sql]).expect_success()
}

/// Renders `queries` in one process, and returns the section of the page for each.
fn render_sections<const N: usize>(queries: [impl AsRef<str>; N]) -> [String; N] {
    let statements: Vec<_> = queries.iter().map(AsRef::as_ref).collect();
    let page = render_page(&statements.join(";\n"));
    let sections: Vec<_> = page.split("<section>").skip(1).map(str::to_owned).collect();
    sections.try_into().expect("expected one section for each query")
}

/// Returns the text between each `prefix` in `html` and the next `suffix`.
fn extract_between<'a>(html: &'a str, prefix: &str, suffix: &str) -> Vec<&'a str> {
    html.split(prefix).skip(1).map(|text| text.split_once(suffix).unwrap().0).collect()
}

/// Describes each bar as `class start..end label`, with positions in percent of the chart's width.
fn list_bars(html: &str) -> Vec<String> {
    let describe_bar = |bar: &str| {
        let parse_length = |prefix| extract_between(bar, prefix, "%")[0].parse::<f64>().unwrap();
        let start = parse_length("margin-left:");
        let end = start + parse_length("width:");
        let class = bar.split_once('"').unwrap().0;
        format!("{class} {start:.0}..{end:.0} {}", bar.split_once("<span>").unwrap().1)
    };
    extract_between(html, "<div class=\"bar ", "</span>").into_iter().map(describe_bar).collect()
}

fn get_first_title(html: &str) -> &str {
    extract_between(html, "<figcaption><b>", "</b>")[0]
}

/// Returns the visible text of the pattern in each row of a bar chart.
fn list_patterns(html: &str) -> Vec<String> {
    let remove_tags = |pattern: &str| {
        let texts = pattern.split('<').map(|part| part.split_once('>').unwrap_or_default().1);
        texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    };
    extract_between(html, "<div class=\"row\">", "</div>").into_iter().map(remove_tags).collect()
}

#[test]
fn columns_select_the_charts_and_markup_is_escaped() {
    let rule = format!(
        "[{MARKUP_ITEM}] AS antecedent, ['b'] AS consequent, 0.1 AS support, 0.5 AS confidence,
         2.0 AS lift"
    );
    let graph = format!(
        "[{MARKUP_ITEM}, 'b'] AS vertices,
         [{{source: 0, target: 1, label: {MARKUP_ITEM}}}] AS edges"
    );
    let group =
        format!("{MARKUP_ITEM} AS store, [1] AS items, 0.5 AS \"<script>\", 1 AS \"<script> \"");
    for (columns, figure_count, caption) in [
        (rule, 3, "What leads to what"),
        (format!("[{MARKUP_ITEM}] AS items, 3 AS count"), 1, "each itemset"),
        (format!("[[{MARKUP_ITEM}], ['b']] AS pattern, 3 AS count"), 1, "each sequence"),
        (graph, 1, "The subgraphs"),
        (group, 1, "The &lt;script&gt; of each itemset"),
        (format!("1 AS id, [{MARKUP_ITEM}] AS items"), 0, "1 row"),
        (format!("{MARKUP_ITEM} AS \"<script>\""), 0, "1 row"),
    ] {
        let page = render_page(&format!("SELECT {columns}"));
        assert_contains_all(&page, &[caption, "<table>", "&lt;/svg&gt;&lt;script&gt;"]);
        assert_eq!(page.matches("<figure").count(), figure_count, "{caption}");
        assert_eq!(page.matches("<script>").count(), 1, "expected only the table's sort script");
        assert!(!page.contains("://") && !page.contains("NaN") && !page.contains("Only the"));
    }
}

#[test]
fn contrast_draws_the_target_beside_the_other_class() {
    // Item a is in 2 of 2 target baskets, and in 1 of 4 other baskets.
    let itemsets = "frequent_itemsets(
        (FROM (VALUES (['a'], true), (['a'], true), (['a'], false), (['b'], false),
                      (['b'], false), (['b'], false)) t(basket, is_target)),
        items => basket, contrast => is_target, min_target_support => 0.5)";
    let measures = "1.0 AS target_support, 0.25 AS other_support, 9 AS count";
    let [counts, derived_counts, supports @ ..] = render_sections([
        format!("SELECT items, target_count, other_count FROM {itemsets}"),
        format!("SELECT items, target_count, count FROM {itemsets}"),
        format!("SELECT * FROM {itemsets}"),
        format!("SELECT items, target_support, growth FROM {itemsets}"),
        format!("SELECT [['a'], ['b']] AS pattern, {measures}"),
        format!("SELECT [{{source: 0, target: 1}}] AS edges, {measures}"),
    ]);
    for section in [counts, derived_counts] {
        assert_eq!(list_bars(&section), ["target 0..100 2", "other 0..50 1"]);
    }
    for section in supports {
        assert_eq!(list_bars(&section), ["target 0..100 100%", "other 0..25 25.0%"]);
        assert_contains_all(&section, &["<span>target_support", "<span>other_support"]);
    }
}

#[test]
fn utility_of_any_numeric_type_is_ranked_and_signed() {
    let sections = render_sections(["BIGINT", "DECIMAL(38, 2)", "DOUBLE"].map(|data_type| {
        format!(
            "SELECT items, count, utility::{data_type} AS utility
             FROM (VALUES (['a'], 9, -1000), (['b'], 1, 3000), (['c'], 5, 1000))
                  t(items, count, utility)"
        )
    }));
    for section in sections {
        assert_eq!(list_patterns(&section), ["b", "c", "a"]);
        assert_eq!(
            list_bars(&section),
            ["positive 25..100 3,000", "positive 25..50 1,000", "negative 0..25 −1,000"]
        );
    }
}

#[test]
fn contributions_are_signed_and_ranked_by_magnitude() {
    let segments = "(VALUES (['a'], 9, 30.0, 10.0, 20.0), (['b'], 5, 0.0, 60.0, -60.0),
                            ([], 7, 60.0, 100.0, -40.0))
                    t(items, count, target_value, other_value, contribution)";
    let [values, contributions @ ..] = render_sections([
        format!("SELECT items, target_value, other_value FROM {segments}"),
        format!("SELECT * FROM {segments}"),
        format!("SELECT * FROM {segments} ORDER BY abs(contribution) DESC"),
    ]);
    assert_eq!(list_bars(&values)[..2], ["target 0..30 30.0", "other 0..10 10.0"]);
    for section in contributions {
        assert_eq!(list_patterns(&section), ["b", "all rows", "a"]);
        assert_eq!(
            list_bars(&section),
            ["negative 0..75 −60.0", "negative 25..75 −40.0", "positive 75..100 +20.0"]
        );
        assert_contains_all(&section, &["3 segments", "class=\"zero\" style=\"left:75.00%\""]);
    }
}

#[test]
fn row_order_selects_the_measure() {
    // Each measure is a different permutation of the rows.
    let rules = "(SELECT value IN (1, 6, 7, 8) AS store, [value] AS antecedent, [0] AS consequent,
                         value * 3 % 11 AS count, value * 4 % 11 AS lift,
                         value * 5 % 11 AS leverage, -(value * 7 % 11) AS log_p_value,
                         value * 9 % 11 AS utility, value * 6 % 11 AS revenue
                  FROM range(1, 11))";
    let cases = [
        ("ORDER BY leverage DESC", "leverage"),
        ("ORDER BY lift DESC", "lift"),
        ("ORDER BY lift", "lift"),
        ("ORDER BY log_p_value", "p_value"),
        ("ORDER BY revenue DESC", "revenue"),
        ("ORDER BY store, leverage DESC", "leverage"),
        // As in `diverse_patterns`, one of the best rows is demoted.
        ("ORDER BY leverage = 9, leverage DESC", "leverage"),
        ("", "utility"),
    ];
    let sections = render_sections(cases.map(|(order, _)| format!("FROM {rules} {order}")));
    for (section, (order, measure)) in sections.iter().zip(cases) {
        assert!(section.contains(&format!("The {measure} of each rule.")), "{order}: {section}");
        let color_legend = format!("<div class=\"legend\"><b>{measure}</b>");
        assert_contains_all(section, &[&color_legend]);
    }
}

#[test]
fn order_by_selects_among_measures_with_the_same_order() {
    let rules = "SELECT [value] AS antecedent, value AS leverage, value AS count FROM range(3)";
    let sections = render_sections(
        ["leverage", "count"].map(|measure| format!("{rules} ORDER BY {measure} DESC LIMIT 2")),
    );
    assert_eq!(get_first_title(&sections[0]), "The leverage of each rule.");
    assert_eq!(get_first_title(&sections[1]), "The count of each rule.");
}

#[test]
fn result_without_order_by_keeps_its_sort_order_or_rank() {
    let [sorted, ranked] = render_sections([
        "SELECT [value] AS antecedent, 9 - value AS leverage, value * 3 % 5 AS lift FROM range(5)",
        "FROM (VALUES (2, ['b'], 9), (1, ['a'], 5)) t(rank, items, count)",
    ]);
    assert_eq!(get_first_title(&sorted), "The leverage of each rule.");
    assert_eq!(list_patterns(&sorted), ["0", "1", "2", "3", "4"]);
    assert_eq!(list_patterns(&ranked), ["a", "b"]);
}

#[test]
fn p_values_have_a_logarithmic_scale() {
    let [logarithms, p_values] = render_sections([
        "FROM (VALUES (['a'], ln(2.0) - 1000 * ln(10.0)), (['b'], ln(5.0) - 251 * ln(10.0)))
         t(items, log_p_value)",
        "FROM (VALUES (['a'], 0.0), (['b'], 1e-6), (['c'], 1e-3)) t(items, p_value)",
    ]);
    assert_eq!(list_bars(&logarithms), ["positive 0..100 2.00e-1000", "positive 0..25 5.00e-251"]);
    assert_eq!(
        list_bars(&p_values),
        ["positive infinite 0..100 ≈ 0", "positive 0..100 1.00e-6", "positive 0..50 0.00100"]
    );
}

#[test]
fn extreme_and_missing_values_have_valid_bars() {
    let [extremes, zeros] = render_sections([
        "SELECT [1] AS items, unnest([1e308, -1e308, 'NaN'::DOUBLE, NULL]) AS utility",
        "SELECT [1] AS items, 0 AS count",
    ]);
    let missing_bar = "positive 50..50 –";
    assert_eq!(
        list_bars(&extremes),
        ["positive 50..100 1.00e308", "negative 0..50 −1.00e308", missing_bar, missing_bar]
    );
    assert_eq!(list_bars(&zeros), ["positive 0..0 0"]);
}

#[test]
fn sequences_and_their_rules_show_the_order_of_events() {
    let events = "[['z'], ['a', 'b'], ['z']]";
    let [sequence, rule, antecedent] = render_sections([
        format!("SELECT 2026 AS year, {events} AS pattern, 3 AS count"),
        format!("SELECT {events} AS antecedent, ['c', 'd'] AS consequent, 2.0 AS lift"),
        format!("SELECT {events} AS antecedent, 0.5 AS confidence"),
    ]);
    assert_eq!(list_patterns(&sequence), ["year=2026 z → a, b → z"]);
    assert_eq!(list_patterns(&rule), ["z → a, b → z ⇒ c, d"]);
    assert!(!rule.contains("class=\"network\""), "a network would hide the order");
    assert_eq!(list_patterns(&antecedent), ["z → a, b → z"]);
    assert_eq!(list_bars(&antecedent), ["positive 0..100 50.0%"]);
}

#[test]
fn long_labels_are_complete_and_huge_patterns_are_abbreviated() {
    let label = "x".repeat(300);
    let [rule, itemset] = render_sections([
        format!("SELECT ['{label}'] AS antecedent, ['b'] AS consequent, 2.0 AS lift"),
        "SELECT range(1000) AS items, 1 AS count".to_owned(),
    ]);
    assert_eq!(list_patterns(&rule), [format!("{label} ⇒ b")]);
    assert_contains_all(&rule, &[&format!("<div class=\"sources\"><div>{label}</div>")]);
    assert!(list_patterns(&itemset)[0].ends_with("38 39 960 more"));
}

#[test]
fn edge_labels_are_line_styles_with_a_legend() {
    let [section] = render_sections(["SELECT ['Customer', 'Bank'] AS vertices,
                [{source: 0, target: 1, label: 'type ' || (value + 10)}] AS edges
         FROM range(14)"]);
    let list_styles = |html| -> Vec<_> {
        let paths = extract_between(html, "<path ", "/>");
        paths.into_iter().map(|path| path.split_once(" stroke=").unwrap().1).collect()
    };
    let (legends, cards) = section.split_once("class=\"cards\"").unwrap();
    let legend_styles = list_styles(legends);
    let card_styles = list_styles(cards);
    assert_eq!(BTreeSet::from_iter(&legend_styles).len(), 13);
    assert_eq!(card_styles[..13], legend_styles);
    assert_eq!(card_styles[13], legend_styles[12]);
    assert_contains_all(legends, &[">type 10<", ">type 21<", ">2 other labels<"]);
    assert_contains_all(legends, &[">Cu</span><span>Customer<", ">Ba</span><span>Bank<"]);

    let texts = extract_between(cards, "<text ", "</text>");
    let symbols = texts.iter().map(|text| text.split_once('>').unwrap().1.trim());
    assert_eq!(BTreeSet::from_iter(symbols), BTreeSet::from(["Ba", "Cu"]));
}

#[test]
fn subgraphs_of_any_size_get_equal_cards() {
    let [section] = render_sections(["SELECT ['node a', 'node b'] AS vertices,
                array_agg({source: vertex.value, target: vertex.value + 1}) AS edges
         FROM (VALUES (1), (8), (200)) sizes(edge_count), range(200) vertex
         WHERE vertex.value < edge_count GROUP BY edge_count"]);
    let view_boxes = extract_between(&section, "viewBox=\"", "\"");
    assert_eq!(view_boxes, [view_boxes[0]; 2]);
    assert_contains_all(&section, &["Too large to draw", ">2</span><span>node a<"]);
    assert!(!section.contains("Edge labels"));
}

#[test]
fn truncated_page_reports_its_row_counts() {
    let itemsets = "SELECT [value] AS items, value AS count FROM range(9000)";
    let top_rows_page = render_page(itemsets);
    assert_contains_all(
        &top_rows_page,
        &["top 30 of 9,000 itemsets, by count", "top 2,000 of", ">[8999]<", ">[7000]<"],
    );
    assert!(!top_rows_page.contains(">[6999]<"));
    assert_contains_all(
        &render_page(&format!("{itemsets} ORDER BY count")),
        &["first 30 of 9,000", ">[0]<"],
    );
}

#[test]
fn plot_renders_the_last_query_to_a_new_file() {
    let directory = TestDirectory::with_file("plot-1.html", "earlier");
    directory.query_csv("SELECT ['tea'] AS items, 3 AS count;\n.tables\n.plot");
    assert_contains_all(
        &directory.read_file("plot-2.html"),
        &["<!DOCTYPE html>", "<figure", "tea"],
    );
    assert_eq!(directory.read_file("plot-1.html"), "earlier");
    directory.assert_fails(".plot", &["run a query first"]);
}
