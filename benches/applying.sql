-- Applies 100,000 rules to a million baskets, and computes `improvement` for a million rules.
-- Then compares the output rate of match_patterns, with 10,000 itemsets, with that of a cross join.
-- Run it with `dfmine -f`, in a directory that has the FIMI data set retail as retail.dat.gz.
CREATE TABLE baskets AS SELECT CAST(items AS INT[]) AS items FROM read_baskets('retail.dat.gz');
CREATE TABLE million_baskets AS SELECT row_number() OVER () AS id, items FROM range(12), baskets LIMIT 1000000;
CREATE VIEW all_rules AS SELECT * FROM assoc_rules(baskets, min_count => 12);
CREATE TABLE rules AS SELECT antecedent, consequent, count, confidence FROM all_rules
ORDER BY count DESC, antecedent, consequent LIMIT 100000;

.timer on
SELECT count(*), sum(cardinality(antecedent)), sum(confidence) FROM all_rules;
SELECT count(*), sum(cardinality(antecedent)), sum(confidence), sum(improvement) FROM all_rules;
SELECT count(*), count(DISTINCT item), max(id), sum(cardinality(antecedent)), sum(confidence)
FROM recommend(million_baskets, id => id, rules => rules, k => 3);
SELECT count(*), sum(confidence) FROM measure_patterns(million_baskets, patterns => rules);
.timer off

CREATE TABLE itemsets AS
SELECT items FROM frequent_itemsets(baskets, items => items, min_count => 12)
WHERE length >= 2 ORDER BY count DESC, items LIMIT 10000;

-- now() is the start time of a statement, so each run ends when the next one starts.
-- The checksum makes every query produce both of its columns.
CREATE TABLE runs (query TEXT, start_seconds DOUBLE, row_count BIGINT, checksum BIGINT);

-- With one itemset, nearly all of the time is spent on loading the baskets.
INSERT INTO runs
SELECT 'match_patterns, 1 itemset', date_part('epoch', now()), count(*), sum(id + cardinality(items)::BIGINT)
FROM match_patterns(million_baskets, id => id, items => items,
                    patterns => (SELECT items FROM itemsets ORDER BY items DESC LIMIT 1));

INSERT INTO runs
SELECT 'match_patterns, 10,000 itemsets', date_part('epoch', now()), count(*), sum(id + cardinality(items)::BIGINT)
FROM match_patterns(million_baskets, id => id, items => items, patterns => itemsets);

-- The join returns the same columns and about as many rows, without a search. match_patterns is bound by its
-- output if their rates are similar.
INSERT INTO runs
SELECT 'cross join', date_part('epoch', now()), count(*), sum(id + cardinality(items)::BIGINT)
FROM range(1710) AS ids(id), itemsets;

SELECT query, row_count, round(seconds, 3) AS seconds, round(row_count / seconds / 1e6, 1) AS million_rows_per_second
FROM (SELECT *, coalesce(lead(start_seconds) OVER (ORDER BY start_seconds), date_part('epoch', now()))
                - start_seconds AS seconds
      FROM runs)
ORDER BY start_seconds;
