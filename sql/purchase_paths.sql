-- Finds the page sequences that lead from the home page to a purchase within 30 minutes.
-- Run it with: dfmine -f sql/purchase_paths.sql

-- Generate a log with one row per page view. Each visitor follows one of five routes, with an
-- interval of 1 to 9 minutes between page views.
CREATE TABLE routes (route INT, pages TEXT) AS VALUES
    (0, 'home search product cart purchase'),
    (1, 'home offers product reviews cart purchase'),
    (2, 'home search product search product'),
    (3, 'home search product reviews cart help purchase'),
    (4, 'offers product cart');

CREATE TABLE views AS
SELECT visitor,
       to_timestamp_seconds(1735689600 + 3600 * visitor + 60 * interval_minutes * step) AS seen_at,
       split_part(pages, ' ', step) AS page
FROM (SELECT value AS visitor, 1 + value % 9 AS interval_minutes FROM range(1000)) AS visitors
JOIN routes ON route = visitor % 5
JOIN (SELECT value AS step FROM range(1, 8)) AS steps ON split_part(pages, ' ', step) <> '';

-- A pattern can skip pages. closed_seq_patterns omits a pattern if a longer pattern contains it and
-- has the same count.
SELECT array_to_string(items, ' > ') AS path, count AS visitors
FROM closed_seq_patterns(views, id => visitor, time => seen_at, item => page,
                         min_support => 0.05, max_span => INTERVAL '30 minutes')
WHERE items[1] = 'home' AND items[-1] = 'purchase'
ORDER BY visitors DESC, path;

-- The pairs of pages that are most likely to be followed by a purchase.
SELECT array_to_string(antecedent, ' > ') AS pages, count AS buyers,
       round(confidence, 2) AS purchase_rate
FROM seq_rules(views, id => visitor, time => seen_at, item => page,
               min_support => 0.05, max_span => INTERVAL '30 minutes')
WHERE consequent = ['purchase'] AND cardinality(antecedent) = 2
ORDER BY purchase_rate DESC, buyers DESC, pages LIMIT 5;
