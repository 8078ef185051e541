-- Mines each region separately. Support is relative to the number of orders in the region.
CREATE TABLE sales AS SELECT * FROM demo_shop(10000);

SELECT region, items, support
FROM maximal_itemsets(sales, id => order_id, item => product, group_by => region, min_support => 0.05)
WHERE length >= 3
ORDER BY region, support DESC;

-- The aggregate function returns the same patterns. Its input has one list of items per basket.
CREATE TABLE baskets AS SELECT region, array_agg(product) AS items FROM sales GROUP BY region, order_id;

SELECT region, pattern['items'] AS items, pattern['support'] AS support
FROM (SELECT region, unnest(maximal_itemsets(items, 0.05)) AS pattern FROM baskets GROUP BY region)
WHERE pattern['length'] >= 3
ORDER BY region, support DESC;
