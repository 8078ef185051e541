-- Finds the rules that match a template: the antecedent is one product and either the region or the
-- weekday, and the consequent is beer.
CREATE TABLE sales AS SELECT *, to_char(ordered_at, '%A') AS weekday FROM demo_shop(10000);

SELECT antecedent, consequent, confidence, lift
FROM assoc_rules(sales, id => order_id, item => product, columns => [region, weekday], min_count => 50,
                 metarule => 'P(X, Y) AND product(X, Z) => product(X, "beer")')
ORDER BY lift DESC, antecedent
LIMIT 10;
