//! The function `seq_rules`.

use datafusion_mining_algorithms::sequence::SequenceKind;

use super::input_format::{GAP_OPTIONS, SEQUENCE_FORMAT_OPTIONS};
use super::output::SEQUENCE_RULE_COLUMNS;
use super::{SEQUENCE_ALGORITHM, bind_sequences};
use crate::binding::Function;
use crate::functions::options::{MIN_CONFIDENCE, THRESHOLD_OPTIONS, TRANSACTION_OPTIONS};
use crate::signature::columns::IDS;

pub static FUNCTION: Function = Function {
    name: "seq_rules",
    summary: "Finds rules that predict the last event of a frequent sequential pattern.",
    details: "Each frequent pattern with two or more events gives one rule. Both sides are counted \
              under the same gap and span constraints as the whole pattern. To limit the length of \
              the rules, add a condition such as `WHERE cardinality(antecedent) <= 3`.",
    example: "\
SELECT antecedent, consequent, confidence, lift
FROM seq_rules(demo_shop(2000), id => customer_id, time => ordered_at, item => product,
               min_support => 0.1, min_confidence => 0.5)
WHERE cardinality(antecedent) <= 2
ORDER BY lift DESC, antecedent, consequent LIMIT 5;",
    parameters: &[
        THRESHOLD_OPTIONS,
        &[MIN_CONFIDENCE.parameter],
        SEQUENCE_FORMAT_OPTIONS,
        GAP_OPTIONS,
        TRANSACTION_OPTIONS,
        &[SEQUENCE_ALGORITHM.parameter],
    ],
    columns: &[SEQUENCE_RULE_COLUMNS, &[IDS]],
    aggregate: &[],
    bind: |binder| bind_sequences(binder, SequenceKind::Rules),
};
