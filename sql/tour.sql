-- Finds itemsets and association rules in one year of generated grocery orders.
-- The table has one row for each product in each order.
CREATE TABLE sales AS SELECT * FROM demo_shop(10000);

SELECT order_id, region, product, price FROM sales ORDER BY order_id, product LIMIT 6;

-- The five sets of products that are most often bought together.
SELECT items AS bought_together, count AS orders
FROM frequent_itemsets(sales, id => order_id, item => product)
WHERE length >= 2
ORDER BY count DESC, items
LIMIT 5;

-- Association rules. The confidence (how_often) is the fraction of the orders with the antecedent
-- that also contain the consequent. The lift is the confidence divided by the consequent's support.
-- The condition on improvement removes the rules that are barely better than a shorter rule.
SELECT array_to_string(antecedent, ' + ') AS who_buys,
       consequent[1]                      AS also_buys,
       round(100 * confidence)::INT || '%' AS how_often,
       round(lift, 1)                     AS lift,
       count                              AS orders
FROM assoc_rules(sales, id => order_id, item => product, min_support => 0.02, min_confidence => 0.6)
WHERE cardinality(antecedent) <= 2 AND cardinality(consequent) = 1 AND improvement > 0.05
ORDER BY lift DESC, who_buys
LIMIT 10;
