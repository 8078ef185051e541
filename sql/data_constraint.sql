-- Mines a subset of the rows, selected by a subquery. If the input is a Parquet file, the
-- subquery's WHERE clause is pushed into the scan.
CREATE TABLE sales AS SELECT * FROM demo_shop(10000);

SELECT items, count
FROM closed_itemsets(
  (SELECT order_id, product FROM sales WHERE region = 'west' AND ordered_at >= '2025-07-01'),
  min_support => 0.02)
WHERE array_has(items, 'charcoal') AND NOT array_has(items, 'milk')
ORDER BY count DESC, items;
