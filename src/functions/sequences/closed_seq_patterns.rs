//! The function `closed_seq_patterns`.

use datafusion_mining_algorithms::sequence::SequenceKind;

use super::output::SEQUENCE_COLUMNS;
use super::{SEQUENCE_PATTERN_OPTIONS, bind_sequences};
use crate::binding::Function;
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};

pub static FUNCTION: Function = Function {
    name: "closed_seq_patterns",
    summary: "Finds the frequent sequential patterns that have no super-pattern with the same \
              count.",
    details: "A super-pattern contains the pattern as a subsequence, or as a substring if \
              `contiguous` is true. Only patterns that are frequent under the same options are \
              compared.",
    example: "\
SELECT array_to_string(items, '') AS motif, count
FROM closed_seq_patterns((SELECT unnest(['CAGAAGT', 'TGACAG', 'GAAGT']) AS dna), sequence => dna,
                         min_count => 2, contiguous => true)
ORDER BY length DESC, motif;",
    parameters: SEQUENCE_PATTERN_OPTIONS,
    columns: &[SEQUENCE_COLUMNS, CONTRAST_COLUMNS, &[IDS]],
    aggregate: &[],
    bind: |binder| bind_sequences(binder, SequenceKind::Closed),
};
