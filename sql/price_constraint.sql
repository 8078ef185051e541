-- Finds rules with a cheap antecedent and an expensive consequent. The conditions on the price and
-- category attributes prune the search.
CREATE TABLE sales AS SELECT * FROM demo_shop(10000);
CREATE TABLE products AS SELECT DISTINCT product, price, category FROM sales;

SELECT antecedent, consequent, array_sum(consequent_price) AS total_price, confidence
FROM assoc_rules(sales, id => order_id, item => product, min_support => 0.01, attributes => products)
WHERE array_sum(antecedent_price) < 4 AND array_sum(consequent_price) > 10
  AND NOT array_has(consequent_category, 'dairy') AND confidence >= 0.4
ORDER BY confidence DESC, antecedent, consequent
LIMIT 10;
