//! The function `seq_patterns`.

use datafusion_mining_algorithms::sequence::SequenceKind;

use super::input_format::SEQUENCE;
use super::output::SEQUENCE_COLUMNS;
use super::{SEQUENCE_PATTERN_OPTIONS, bind_sequences};
use crate::binding::Function;
use crate::signature::columns::{CONTRAST_COLUMNS, IDS};
use crate::signature::options::MIN_SUPPORT;

pub static FUNCTION: Function = Function {
    name: "seq_patterns",
    summary: "Finds every series of events that occurs, in that order, in enough sequences.",
    details: "A pattern may skip events of a sequence, unless `contiguous` is true. The bounds on \
              gaps and spans are inclusive. They are intervals if the time is a date or a \
              timestamp, numbers if it is numeric, and numbers of positions if the sequence is a \
              list or a string. See [sequences](sequences.md).",
    example: "\
SELECT pattern, count
FROM seq_patterns(demo_shop(2000), id => customer_id, time => ordered_at, item => product,
                  min_support => 0.05, max_gap => INTERVAL '30 days')
WHERE array_has(pattern[-1], 'beer') AND array_length(pattern) > 1
ORDER BY count DESC, pattern LIMIT 5;",
    parameters: SEQUENCE_PATTERN_OPTIONS,
    columns: &[SEQUENCE_COLUMNS, CONTRAST_COLUMNS, &[IDS]],
    aggregate: &[SEQUENCE.parameter.name, MIN_SUPPORT.parameter.name],
    bind: |binder| bind_sequences(binder, SequenceKind::Frequent),
};
