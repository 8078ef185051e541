-- Finds motifs (recurring substrings) in DNA reads.
-- Run it with: dfmine -f sql/dna_motifs.sql

-- Generate 200 reads of 64 pseudorandom bases, and insert TTGACATATAAT into every second read.
CREATE TABLE reads AS
SELECT value AS id,
       noise || CASE WHEN value % 2 = 0 THEN 'TTGACATATAAT' ELSE '' END || more_noise AS bases
FROM (
    SELECT value,
           translate(md5('left' || value), '0123456789abcdef', 'ACGTACGTACGTACGT') AS noise,
           translate(md5('right' || value), '0123456789abcdef', 'ACGTACGTACGTACGT') AS more_noise
    FROM range(200)
);

-- contiguous => true requires adjacent bases. Without it, a pattern could skip bases, and nearly
-- every short pattern would match every read.
SELECT array_to_string(items, '') AS motif, count AS reads
FROM closed_seq_patterns(reads, sequence => bases, contiguous => true, min_support => 0.1)
WHERE length >= 8
ORDER BY reads DESC, motif LIMIT 5;

-- max_gap => 2 allows at most one skipped base between two consecutive bases of a pattern.
SELECT array_to_string(items, '') AS motif, count AS reads
FROM seq_patterns(reads, sequence => bases, max_gap => 2, min_support => 0.5)
WHERE length = 8
ORDER BY reads DESC, motif LIMIT 5;
