-- Finds the 10 most frequent closed itemsets of at least three items. No minimum support is needed:
-- the search uses the count of the 10th best itemset found so far as its threshold.
CREATE TABLE sales AS SELECT * FROM demo_shop(10000);

SELECT items, count
FROM closed_itemsets(sales, id => order_id, item => product)
WHERE length >= 3
ORDER BY count DESC, items
LIMIT 10;
