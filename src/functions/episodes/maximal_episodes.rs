//! The function `maximal_episodes`.

use datafusion_mining_algorithms::episode::EpisodeKind;

use super::{EPISODE_COLUMNS, EPISODE_OPTIONS, bind_episodes};
use crate::binding::Function;
use crate::functions::options::check_has_threshold;

pub static FUNCTION: Function = Function {
    name: "maximal_episodes",
    summary: "Finds the frequent episodes that are not a subsequence of another frequent episode.",
    details: "Episodes are counted as in `frequent_episodes`. The threshold must be given as an \
              option, because it defines which episodes are maximal. `WHERE count >= 50` only \
              removes rows from the result.",
    example: "\
SELECT array_to_string(items, '') AS motif, count
FROM maximal_episodes((SELECT 'GATTACAGGATTCAGATTTCA' AS dna), sequence => dna, max_span => 4,
                      min_count => 3)
ORDER BY motif;",
    parameters: &[EPISODE_OPTIONS],
    columns: &[EPISODE_COLUMNS],
    aggregate: &[],
    bind: |binder| {
        check_has_threshold(binder)?;
        bind_episodes(binder, EpisodeKind::Maximal)
    },
};
