//! The function `episode_rules`.

use datafusion_mining_algorithms::episode::EpisodeKind;

use super::{EPISODE_OPTIONS, EPISODE_RULE_COLUMNS, bind_episodes};
use crate::binding::Function;
use crate::functions::options::MIN_CONFIDENCE;

pub static FUNCTION: Function = Function {
    name: "episode_rules",
    summary: "Finds rules that predict an event in a long stream from the events that precede it.",
    details: "Each frequent episode with two or more events gives one rule, whose consequent is its \
              last event. With a condition such as `WHERE consequent = ['disk full']`, the search \
              reads only the spans that contain that item. See [episodes](episodes.md).",
    example: "\
SELECT antecedent, count, confidence, lift
FROM episode_rules(demo_shop(2000), id => customer_id, time => ordered_at, item => product,
                   max_span => INTERVAL '30 days', min_count => 10)
WHERE consequent = ['beer']
ORDER BY lift DESC, antecedent LIMIT 5;",
    parameters: &[EPISODE_OPTIONS, &[MIN_CONFIDENCE.parameter]],
    columns: &[EPISODE_RULE_COLUMNS],
    aggregate: &[],
    bind: |binder| bind_episodes(binder, EpisodeKind::Rules),
};
