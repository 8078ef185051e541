//! The SQL functions, grouped by pattern family. Each function has a file with its declaration.
//!
//! To add a function:
//!
//! 1. Declare its options as [`OptionKey`](crate::signature::OptionKey) constants, and its output
//!    columns as [`ColumnSpec`](crate::signature::ColumnSpec) constants.
//! 2. Implement [`BoundFunction`](crate::binding::BoundFunction).
//! 3. Declare a `static FUNCTION: Function` that lists the options and columns, and whose `bind`
//!    creates the bound function. [`itemsets::rare_itemsets`] is a short example.
//! 4. Add its module to `with_function_list!` below, and regenerate `docs/reference.md`.

pub mod baskets;
pub mod contributions;
pub mod demo_shop;
pub mod discretize;
pub mod episodes;
pub mod graphs;
mod inference;
pub mod itemsets;
pub mod matching;
pub mod options;
mod pattern_sources;
pub mod rules;
pub mod sequences;
pub mod significance;

use crate::binding::Function;

/// Invokes the macro `$callback` with the list of all functions, in the order of the reference.
/// Each entry is the SQL name of a function and the module that declares it.
macro_rules! with_function_list {
    ($callback:ident) => {
        $callback! {
            frequent_itemsets => itemsets::frequent_itemsets,
            closed_itemsets => itemsets::closed_itemsets,
            maximal_itemsets => itemsets::maximal_itemsets,
            generator_itemsets => itemsets::generator_itemsets,
            high_utility_itemsets => itemsets::high_utility_itemsets,
            colossal_itemsets => itemsets::colossal_itemsets,
            representative_itemsets => itemsets::representative_itemsets,
            assoc_rules => rules::assoc_rules,
            seq_patterns => sequences::seq_patterns,
            closed_seq_patterns => sequences::closed_seq_patterns,
            maximal_seq_patterns => sequences::maximal_seq_patterns,
            seq_rules => sequences::seq_rules,
            frequent_episodes => episodes::frequent_episodes,
            maximal_episodes => episodes::maximal_episodes,
            episode_rules => episodes::episode_rules,
            subgraphs => graphs::subgraphs,
            closed_subgraphs => graphs::closed_subgraphs,
            maximal_subgraphs => graphs::maximal_subgraphs,
            significant_itemsets => significance::significant_itemsets,
            significant_seq_patterns => significance::significant_seq_patterns,
            significant_subgraphs => significance::significant_subgraphs,
            analyze_contributions => contributions::analyze_contributions,
            rare_itemsets => itemsets::rare_itemsets,
            negative_patterns => rules::negative_patterns,
            discretize => discretize,
            quantitative_rules => rules::quantitative_rules,
            recommend => matching::recommend,
            measure_patterns => matching::measure_patterns,
            match_patterns => matching::match_patterns,
            diverse_patterns => matching::diverse_patterns,
        }
    };
}
pub(crate) use with_function_list;

macro_rules! define_functions {
    ($($name:ident => $($module:ident)::+,)*) => {
        /// Every mining function, in the order of the reference.
        pub static FUNCTIONS: &[&Function] = &[$(&$($module)::+::FUNCTION),*];
    };
}
with_function_list!(define_functions);

#[cfg(test)]
mod tests {
    use super::FUNCTIONS;

    macro_rules! list_names {
        ($($name:ident => $($module:ident)::+,)*) => { [$(stringify!($name)),*] };
    }

    #[test]
    fn dataframe_methods_have_the_names_of_their_functions() {
        let function_names: Vec<_> = FUNCTIONS.iter().map(|function| function.name).collect();
        assert_eq!(function_names, with_function_list!(list_names));
    }

    /// The binder validates an argument by the first option of its name.
    #[test]
    fn options_of_one_function_with_equal_names_have_equal_kinds() {
        for function in FUNCTIONS {
            for parameter in function.parameters() {
                let first = function.find_parameter(parameter.name).unwrap();
                assert_eq!(
                    parameter.kind, first.kind,
                    "conflicting kinds for option {} of function {}",
                    parameter.name, function.name
                );
            }
        }
    }

    #[test]
    fn aggregate_arguments_are_options_of_their_function() {
        for function in FUNCTIONS {
            for name in function.aggregate {
                function.find_parameter(name).unwrap();
            }
        }
    }
}
