//! Metarules: templates that the returned rules must match.
//!
//! The lengths, columns and constants of a template become constraints on the search. Variables
//! that occur more than once relate items to each other, so they are checked on each rule that is
//! found.

mod matcher;
mod parser;

use std::fmt;

use datafusion::common::Result;
use datafusion_mining_algorithms::Item;
use datafusion_mining_algorithms::constraint::{
    Constraint, ConstraintExpr, Interval, PatternMetric, PatternPart,
};

use self::matcher::MetaruleMatcher;
use self::parser::{Atom, format_syntax_error, parse_metarule};
use crate::common::suggestion::format_suggestion;
use crate::encoding::baskets::BasketFormat;
use crate::encoding::vocabulary::Vocabulary;

/// The maximum number of atoms on one side. Matching enumerates the permutations of a side's items,
/// so its worst-case time is factorial in this number.
const MAX_ATOMS_PER_SIDE: usize = 8;

/// The sides of a rule, in the order of [`BoundAtom::side_index`].
const SIDES: [PatternPart; 2] = [PatternPart::Antecedent, PatternPart::Consequent];

#[derive(Clone, Debug, PartialEq)]
enum Term<T> {
    Constant(T),
    Variable(String),
}

/// A predicate of a metarule, which must match exactly one item of a rule.
#[derive(Debug)]
struct BoundAtom {
    /// The column of the item. A `Term::Constant` is an index into [`Metarule::columns`].
    column: Term<usize>,
    value: Term<String>,
    side_index: usize,
}

/// A parsed metarule whose column names are resolved.
#[derive(Debug)]
pub struct Metarule {
    text: String,
    /// The names of the input columns from which items come.
    columns: Vec<String>,
    /// Whether items have the form `column=value`. If false, they are the values of the only
    /// column.
    has_column_prefix: bool,
    atoms: Vec<BoundAtom>,
}

impl Metarule {
    /// Parses `text`, and resolves its column names against `format`.
    pub fn parse(text: &str, format: &BasketFormat) -> Result<Self, String> {
        if let BasketFormat::Flags(_) = format {
            return Err(
                "metarule cannot be combined with flags, because it refers to columns and \
                 their values; use columns => or item =>"
                    .into(),
            );
        }
        let columns: Vec<_> =
            format.input_columns().map(|column| column.name().to_owned()).collect();

        let mut atoms = Vec::new();
        for (side_index, side_atoms) in parse_metarule(text)?.into_iter().enumerate() {
            if let Some(excess_atom) = side_atoms.get(MAX_ATOMS_PER_SIDE) {
                let message = format!(
                    "a side can have at most {MAX_ATOMS_PER_SIDE} predicates, but this side has {}",
                    side_atoms.len()
                );
                return Err(format_syntax_error(text, excess_atom.position, &message));
            }
            for Atom { name, position, value } in side_atoms {
                let column = resolve_column(name, &columns)
                    .map_err(|message| format_syntax_error(text, position, &message))?;
                atoms.push(BoundAtom { column, value, side_index });
            }
        }

        let has_column_prefix = matches!(format, BasketFormat::Records { .. });
        Ok(Self { text: text.into(), columns, has_column_prefix, atoms })
    }

    /// Adds the metarule's necessary conditions to `constraint`, for pruning, and returns the
    /// matcher for the exact test.
    pub fn compile_matcher(
        &self,
        vocabulary: &Vocabulary,
        constraint: &mut Constraint,
    ) -> Result<MetaruleMatcher<'_>> {
        let matcher = MetaruleMatcher::try_new(self, vocabulary)?;
        for (side_index, part) in SIDES.into_iter().enumerate() {
            let atoms: Vec<_> =
                self.atoms.iter().filter(|atom| atom.side_index == side_index).collect();
            let length = Interval::from_point(atoms.len() as f64);
            constraint.add_conjunct(ConstraintExpr::InRange(PatternMetric::Length(part), length));

            // Bounds the number of items on this side that satisfy `is_counted`.
            let mut add_count_bound = |is_counted: &dyn Fn(Item) -> bool, interval| {
                let indicators =
                    (0..vocabulary.len() as Item).map(|item| f64::from(is_counted(item)));
                let metric = PatternMetric::Sum(part, constraint.add_item_values(indicators));
                constraint.add_conjunct(ConstraintExpr::InRange(metric, interval));
            };
            let matches_no_atom = |item| !atoms.iter().any(|atom| matcher.matches_atom(atom, item));
            add_count_bound(&matches_no_atom, Interval::at_most(0.0));
            for atom in &atoms {
                let same_column_atoms = atoms.iter().filter(|other| other.column == atom.column);
                let min_count =
                    same_column_atoms.clone().filter(|other| other.value == atom.value).count();
                add_count_bound(
                    &|item| matcher.matches_atom(atom, item),
                    Interval::at_least(min_count as f64),
                );
                if let Term::Constant(column_index) = atom.column {
                    let max_count = same_column_atoms.count();
                    add_count_bound(
                        &|item| matcher.get_column_index(item) == column_index,
                        Interval::at_most(max_count as f64),
                    );
                }
            }
        }
        Ok(matcher)
    }
}

/// Resolves the name of a predicate to one of `columns` or, if it is `P` or `Q` with optional
/// digits, to a variable.
fn resolve_column(name: String, columns: &[String]) -> Result<Term<usize>, String> {
    let exact_index = columns.iter().position(|column| *column == name);
    let index = exact_index
        .or_else(|| columns.iter().position(|column| column.eq_ignore_ascii_case(&name)));
    let is_variable = name
        .strip_prefix(['P', 'Q'])
        .is_some_and(|suffix| suffix.bytes().all(|byte| byte.is_ascii_digit()));
    match index {
        Some(index) => Ok(Term::Constant(index)),
        None if is_variable => Ok(Term::Variable(name)),
        None => {
            let suggestion = format_suggestion(&name, columns.iter().map(String::as_str));
            Err(format!("{name} is not among the mined columns{suggestion}"))
        }
    }
}

/// The text for `EXPLAIN`, with the class of the constraint.
impl fmt::Display for Metarule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} (succinct)", self.text)
    }
}
