//! The function `maximal_seq_patterns`.

use datafusion_mining_algorithms::sequence::SequenceKind;

use super::output::SEQUENCE_COLUMNS;
use super::{SEQUENCE_PATTERN_OPTIONS, bind_sequences};
use crate::binding::Function;
use crate::functions::options::check_has_threshold;
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};

pub static FUNCTION: Function = Function {
    name: "maximal_seq_patterns",
    summary: "Finds the frequent sequential patterns that have no frequent super-pattern.",
    details: "Super-patterns are defined as for `closed_seq_patterns`. The threshold must be given \
              as an option, because it defines which patterns are maximal. `WHERE count >= 50` \
              only removes rows from the result.",
    example: "\
SELECT array_to_string(items, '') AS motif, count
FROM maximal_seq_patterns((SELECT unnest(['CAGAAGT', 'TGACAG', 'GAAGT']) AS dna), sequence => dna,
                          min_count => 3)
ORDER BY motif;",
    parameters: SEQUENCE_PATTERN_OPTIONS,
    columns: &[SEQUENCE_COLUMNS, CONTRAST_COLUMNS, &[IDS]],
    aggregate: &[],
    bind: |binder| {
        check_has_threshold(binder)?;
        bind_sequences(binder, SequenceKind::Maximal)
    },
};
