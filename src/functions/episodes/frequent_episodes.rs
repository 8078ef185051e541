//! The function `frequent_episodes`.

use datafusion_mining_algorithms::episode::EpisodeKind;

use super::{EPISODE_COLUMNS, EPISODE_OPTIONS, bind_episodes};
use crate::binding::Function;

pub static FUNCTION: Function = Function {
    name: "frequent_episodes",
    summary: "Finds every series of events that recurs often enough in a long stream, such as a log.",
    details: "An episode is counted once for each event at which a match starts that ends at most \
              `max_span` later. Many matches can share their last event, so a rare item can end a \
              frequent episode. See [episodes](episodes.md).",
    example: "\
SELECT pattern, count
FROM frequent_episodes(demo_shop(2000), id => customer_id, time => ordered_at, item => product,
                       max_span => INTERVAL '30 days', min_count => 40)
WHERE array_length(pattern) > 1
ORDER BY count DESC, pattern LIMIT 5;",
    parameters: &[EPISODE_OPTIONS],
    columns: &[EPISODE_COLUMNS],
    aggregate: &[],
    bind: |binder| bind_episodes(binder, EpisodeKind::Frequent),
};
