-- Finds the fragments (connected subgraphs) that occur in several molecules.
-- Run it with: dfmine -f sql/molecules.sql

-- `elements` lists the atoms other than hydrogen, numbered from 1. `bonds` lists pairs of atom
-- numbers, joined by the bond type: '-' is single, '=' is double and ':' is aromatic.
CREATE TABLE molecules (name TEXT, elements TEXT, bonds TEXT) AS VALUES
    ('phenol',         'CCCCCCO',       '1:2 2:3 3:4 4:5 5:6 6:1 1-7'),
    ('benzoic acid',   'CCCCCCCOO',     '1:2 2:3 3:4 4:5 5:6 6:1 1-7 7=8 7-9'),
    ('salicylic acid', 'CCCCCCCOOO',    '1:2 2:3 3:4 4:5 5:6 6:1 1-7 7=8 7-9 2-10'),
    ('aspirin',        'CCCCCCCOOOCOC', '1:2 2:3 3:4 4:5 5:6 6:1 1-7 7=8 7-9 2-10 10-11 11=12 11-13'),
    ('paracetamol',    'CCCCCCONCOC',   '1:2 2:3 3:4 4:5 5:6 6:1 1-7 4-8 8-9 9=10 9-11'),
    ('acetic acid',    'CCOO',          '1-2 2=3 2-4'),
    ('glycine',        'NCCOO',         '1-2 2-3 3=4 3-5');

-- Convert the molecules to one row per edge, an input shape of the subgraph functions.
CREATE VIEW bonds AS
SELECT name AS graph, source, target, label,
       substr(elements, source, 1) AS source_label, substr(elements, target, 1) AS target_label
FROM (
    SELECT name, elements, part[1]::INT AS source, part[2] AS label, part[3]::INT AS target
    FROM (
        SELECT name, elements, regexp_match(unnest(string_to_array(bonds, ' ')), '(\d+)(\D)(\d+)') AS part
        FROM molecules
    )
);

-- Closed fragments in at least three molecules: every larger fragment that contains one of them
-- occurs in fewer molecules.
SELECT array_to_string(vertices, '') AS atoms, length AS bonds, count, ids AS molecules
FROM closed_subgraphs(bonds, min_count => 3, with_ids => true)
ORDER BY count DESC, length DESC, dfs_code;

-- Fragments that contain nitrogen and occur in at least two molecules. The condition is pushed
-- into the search, which skips the molecules without nitrogen.
SELECT dfs_code, ids AS molecules
FROM subgraphs(bonds, min_count => 2, with_ids => true)
WHERE array_has(vertices, 'N')
ORDER BY dfs_code;

-- The largest fragment that occurs in at least two molecules, with one row per bond.
SELECT vertices[bond.source + 1] || bond.source AS atom, bond.label AS bond,
       vertices[bond.target + 1] || bond.target AS other_atom
FROM (
    SELECT vertices, unnest(edges) AS bond
    FROM (SELECT * FROM maximal_subgraphs(bonds, min_count => 2) ORDER BY length DESC LIMIT 1)
);
