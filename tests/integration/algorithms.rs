//! Every named itemset algorithm returns the known results of textbook examples through SQL.

use datafusion_mining_algorithms::itemset::{ALGORITHMS, ItemsetKind};

use crate::common::sql::{create_session, query_rows, try_query};

struct Example {
    /// The argument of `baskets()`.
    baskets: &'static str,
    min_count: u64,
    /// The SQL that follows the call.
    clauses: &'static str,
    /// The itemsets, as `items:count`.
    expected: &'static str,
}

const SIX_BASKETS: &str = "ABDE, BCE, ABDE, ABCE, ABCDE, BCD";

const FREQUENT_EXAMPLES: &[Example] = &[
    Example {
        baskets: "125, 24, 23, 124, 13, 23, 13, 1235, 123",
        min_count: 2,
        clauses: "",
        expected: "1:6 2:7 3:6 4:2 5:2 12:4 13:4 15:2 23:4 24:2 25:2 123:2 125:2",
    },
    Example { baskets: "aab, aa, b", min_count: 2, clauses: "", expected: "a:2 b:2" },
    Example { baskets: "a, b, c", min_count: 2, clauses: "", expected: "" },
    Example {
        baskets: SIX_BASKETS,
        min_count: 3,
        clauses: "WHERE array_has(items, 'C') AND length > 1",
        expected: "BC:4 CE:3 BCE:3",
    },
    Example {
        baskets: SIX_BASKETS,
        min_count: 1,
        clauses: "ORDER BY count DESC, items LIMIT 3",
        expected: "B:6 E:5 BE:5",
    },
];

const CLOSED_EXAMPLES: &[Example] = &[
    Example {
        baskets: SIX_BASKETS,
        min_count: 3,
        clauses: "",
        expected: "B:6 BC:4 BD:4 BE:5 ABE:4 BCE:3 ABDE:3",
    },
    Example { baskets: "ab, ac, a", min_count: 1, clauses: "", expected: "a:3 ab:1 ac:1" },
    Example {
        baskets: "abc, abc, a",
        min_count: 2,
        clauses: "WHERE NOT array_has(items, 'c')",
        expected: "a:3",
    },
    Example {
        baskets: SIX_BASKETS,
        min_count: 1,
        clauses: "ORDER BY count DESC LIMIT 2",
        expected: "B:6 BE:5",
    },
];

const MAXIMAL_EXAMPLES: &[Example] = &[
    Example { baskets: SIX_BASKETS, min_count: 3, clauses: "", expected: "BCE:3 ABDE:3" },
    Example { baskets: "a, b, c", min_count: 2, clauses: "", expected: "" },
    Example { baskets: "abc, abc, a", min_count: 2, clauses: "WHERE length <= 2", expected: "" },
    Example { baskets: "ab, ab, a, a", min_count: 2, clauses: "WHERE count >= 3", expected: "" },
];

#[tokio::test]
async fn every_algorithm_matches_textbook_examples() {
    let ctx = create_session(2, 8192);
    for (kind, function, examples) in [
        (ItemsetKind::Frequent, "frequent_itemsets", FREQUENT_EXAMPLES),
        (ItemsetKind::Closed, "closed_itemsets", CLOSED_EXAMPLES),
        (ItemsetKind::Maximal, "maximal_itemsets", MAXIMAL_EXAMPLES),
    ] {
        for algorithm in ALGORITHMS.iter().filter(|algorithm| algorithm.kinds.contains(&kind)) {
            for Example { baskets, min_count, clauses, expected } in examples {
                let sql = format!(
                    "SELECT array_to_string(items, '') || ':' || count
                     FROM (SELECT * FROM {function}(baskets('{baskets}'), min_count => {min_count},
                                                    algorithm => '{}') {clauses})
                     ORDER BY length, items",
                    algorithm.name
                );
                assert_eq!(query_rows(&ctx, &sql).await.join(" "), *expected, "{sql}");
            }
        }
    }
}

#[tokio::test]
async fn brute_force_rejects_more_than_20_frequent_items() {
    let sql = "SELECT * FROM frequent_itemsets(baskets('abcdefghijklmnopqrstu'), min_count => 1,
                                               algorithm => 'brute_force')";
    let error = try_query(&create_session(1, 8192), sql).await.unwrap_err().to_string();
    assert!(
        error.contains("at most 20 frequent items, and there are 21"),
        "unexpected error message: {error}"
    );
}
