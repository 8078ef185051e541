//! Tests a rule against a metarule, by backtracking over the assignments of its items to the atoms.

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion_mining_algorithms::Item;
use hashbrown::HashMap;

use super::{BoundAtom, Metarule, Term};
use crate::encoding::cast_strict;
use crate::encoding::vocabulary::Vocabulary;

/// A metarule that is prepared for the items of one loaded table.
pub struct MetaruleMatcher<'a> {
    atoms: &'a [BoundAtom],
    /// The column index and value of each item, indexed by item code.
    items: Vec<ParsedItem>,
}

struct ParsedItem {
    column_index: usize,
    value: String,
}

impl<'a> MetaruleMatcher<'a> {
    pub(super) fn try_new(metarule: &'a Metarule, vocabulary: &Vocabulary) -> Result<Self> {
        let column_indices: HashMap<&str, usize> =
            metarule.columns.iter().map(String::as_str).zip(0..).collect();
        let parse_item = |text: &str| {
            // A column name may itself contain `=`, so every `=` is tried as the separator.
            let mut separators = text.rmatch_indices('=').filter(|_| metarule.has_column_prefix);
            let parts = separators.find_map(|(position, _)| {
                Some((*column_indices.get(&text[..position])?, &text[position + 1..]))
            });
            let (column_index, value) = parts.unwrap_or((0, text));
            ParsedItem { column_index, value: value.to_owned() }
        };

        let texts = cast_strict(&vocabulary.values.array, &DataType::Utf8)?;
        let items =
            texts.as_string::<i32>().iter().map(|text| parse_item(text.unwrap_or_default()));
        Ok(Self { atoms: &metarule.atoms, items: items.collect() })
    }

    /// Whether the rule matches. Each side must have as many items as the metarule has atoms on
    /// that side, which the constraint guarantees.
    pub fn matches_rule(&self, antecedent: &[Item], consequent: &[Item]) -> bool {
        self.assign_items([antecedent, consequent], &mut Vec::new())
    }

    /// Whether the partial assignment `assigned`, with one item for each of the first atoms, can be
    /// extended to all atoms with items of `sides`.
    fn assign_items(&self, sides: [&[Item]; 2], assigned: &mut Vec<Item>) -> bool {
        let Some(atom) = self.atoms.get(assigned.len()) else { return true };
        sides[atom.side_index].iter().any(|&item| {
            let is_consistent =
                |(other_atom, &other_item)| self.are_consistent(atom, item, other_atom, other_item);
            if !self.matches_atom(atom, item)
                || !self.atoms.iter().zip(&*assigned).all(is_consistent)
            {
                return false;
            }
            assigned.push(item);
            let is_complete = self.assign_items(sides, assigned);
            assigned.pop();
            is_complete
        })
    }

    pub(super) fn get_column_index(&self, item: Item) -> usize {
        self.items[item as usize].column_index
    }

    /// Whether `item` matches the constants of `atom`. A column variable matches only columns that
    /// are not a constant in any atom.
    pub(super) fn matches_atom(&self, atom: &BoundAtom, item: Item) -> bool {
        let ParsedItem { column_index, value } = &self.items[item as usize];
        let matches_column = match atom.column {
            Term::Constant(constant) => constant == *column_index,
            Term::Variable(_) => {
                self.atoms.iter().all(|other| other.column != Term::Constant(*column_index))
            }
        };
        matches_column && !matches!(&atom.value, Term::Constant(constant) if constant != value)
    }

    /// Whether two atoms can be assigned these items. Equal variables require equal columns or
    /// values, and different column variables require different columns.
    fn are_consistent(
        &self,
        atom: &BoundAtom,
        item: Item,
        other_atom: &BoundAtom,
        other_item: Item,
    ) -> bool {
        let parsed = &self.items[item as usize];
        let other_parsed = &self.items[other_item as usize];
        let has_same_value_variable =
            matches!(atom.value, Term::Variable(_)) && atom.value == other_atom.value;
        item != other_item
            && (atom.column == other_atom.column)
                == (parsed.column_index == other_parsed.column_index)
            && (!has_same_value_variable || parsed.value == other_parsed.value)
    }
}
