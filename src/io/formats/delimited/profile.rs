//! Statistics of the cells of one column, from which its type is inferred.

use std::sync::Arc;

use super::column_type::{ColumnType, ValueKinds};
use crate::io::text::cell::date::{is_iso_date, parse_short_date};
use crate::io::text::cell::notation::{Notation, PerLocale};
use crate::io::text::cell::number::{find_currency, parse_short_number};
use crate::io::text::cell::{CellValue, parse_value};

/// The maximum number of text cells in a column that are treated as probable data errors. A note
/// reports the first such cell.
pub const MAX_REPORTED_TEXT_CELLS: u64 = 3;
/// A cell with more bytes than this may have more digits than an `f64` represents.
const MAX_EXACT_FLOAT_BYTES: usize = 18;

/// A cell and its position, to be quoted in an error message or a note.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct ExampleCell {
    pub file: Arc<str>,
    pub line: u64,
    pub text: String,
}

/// Statistics of the cells of one column. Profiles of different blocks and files can be merged.
#[derive(Clone, Default)]
pub struct ColumnProfile {
    /// The kinds of value that the cells have in the notation of each locale.
    kinds: PerLocale<ValueKinds>,
    /// The number of cells that are neither empty nor text.
    pub value_count: u64,
    /// The number of cells that are text in both notations. Counting stops after
    /// [`MAX_REPORTED_TEXT_CELLS`].
    pub text_cell_count: u64,
    pub first_text_cell: Option<ExampleCell>,
    /// The first cell whose value depends on the notation.
    pub first_ambiguous_cell: Option<ExampleCell>,
    /// The first cell that is text in the American notation, but not in the European one.
    pub first_european_cell: Option<ExampleCell>,
    /// The first currency symbol in the column.
    pub currency: Option<char>,
    /// The maximum of `u8::MAX - scale` over all floats. It is inverted so that the default of 0 is
    /// the identity of `max`.
    inverse_min_scale: u8,
    /// The maximum scale of a lossy float, or 0 if there is none.
    max_lossy_scale: u8,
    short_dates: ShortDates,
}

/// Evidence on whether dates such as `24/01/31` start with the year.
#[derive(Clone, Default)]
struct ShortDates {
    /// Bit set of the values of the first number.
    first_numbers: u128,
    /// Bit set of the values of the last number.
    last_numbers: u128,
    /// Whether some date has another form, or is invalid with the year first.
    has_other_date: bool,
    example: Option<ExampleCell>,
}

impl ColumnProfile {
    /// Whether further cells cannot change the result.
    #[inline]
    pub fn is_final(&self) -> bool {
        self.text_cell_count > MAX_REPORTED_TEXT_CELLS
    }

    /// Adds a non-empty `cell`. `create_example` is called only if the cell must be recorded.
    #[inline]
    pub fn add_cell(
        &mut self,
        cell: &str,
        notations: PerLocale<Notation>,
        create_example: impl Fn() -> ExampleCell,
    ) {
        // Fast paths for plain numbers, which need not be parsed in the European notation.
        let american = match parse_short_number(cell.as_bytes(), notations.american.decimal_mark) {
            Some(CellValue::Integer(_)) => return self.add_plain_number(ValueKinds::INTEGER),
            Some(CellValue::Float { scale, is_lossy, .. })
                if self.kinds.european.contains(ValueKinds::TEXT) =>
            {
                self.add_scale(scale, u8::from(is_lossy) * scale);
                return self.add_plain_number(ValueKinds::FLOAT);
            }
            short_number => short_number.or_else(|| parse_value(cell, notations.american)),
        };

        // The cell is parsed again only if its value can depend on the notation.
        let european = match american {
            Some(_) if self.kinds.european.contains(ValueKinds::TEXT) => None,
            Some(CellValue::Boolean(_) | CellValue::Time(_)) => american,
            Some(CellValue::Integer(_)) if !cell.as_bytes().contains(&b',') => american,
            Some(_) if is_iso_date(cell) => american,
            Some(CellValue::Float { .. })
                if notations.american.decimal_mark == notations.european.decimal_mark =>
            {
                american
            }
            _ => {
                let european = parse_value(cell, notations.european);
                self.compare_values(american, european, &create_example);
                european
            }
        };
        self.kinds.american.add_value(american);
        self.kinds.european.add_value(european);

        match american.or(european) {
            None => {
                self.text_cell_count += 1;
                self.first_text_cell.get_or_insert_with(create_example);
                return;
            }
            Some(CellValue::Float { scale, is_lossy, .. }) => {
                // Cells with excess digits can collide at any scale.
                let lossy_scale = if cell.len() > MAX_EXACT_FLOAT_BYTES { u8::MAX } else { scale };
                self.add_scale(scale, u8::from(is_lossy) * lossy_scale);
                self.add_currency(find_currency(cell));
            }
            Some(CellValue::Integer(_)) => self.add_currency(find_currency(cell)),
            Some(CellValue::Date(_) | CellValue::Timestamp { .. })
                if !self.short_dates.has_other_date =>
            {
                self.short_dates.add_cell(cell, create_example);
            }
            _ => {}
        }
        self.value_count += 1;
    }

    #[inline]
    fn add_plain_number(&mut self, kind: u16) {
        self.kinds.american.insert(kind);
        self.kinds.european.insert(kind);
        self.value_count += 1;
    }

    #[inline]
    fn add_scale(&mut self, scale: u8, lossy_scale: u8) {
        self.inverse_min_scale = self.inverse_min_scale.max(u8::MAX - scale);
        self.max_lossy_scale = self.max_lossy_scale.max(lossy_scale);
    }

    /// Records the cell as an example if its values in the two notations differ.
    fn compare_values(
        &mut self,
        american: Option<CellValue>,
        european: Option<CellValue>,
        create_example: impl Fn() -> ExampleCell,
    ) {
        let example = match (american, european) {
            (None, Some(_)) => &mut self.first_european_cell,
            (Some(CellValue::Float { value, .. }), _) if value.is_nan() => return,
            (Some(_), Some(_)) if american != european => &mut self.first_ambiguous_cell,
            _ => return,
        };
        example.get_or_insert_with(create_example);
    }

    /// Records a currency symbol. A column with two currencies becomes text, so that its amounts
    /// cannot be summed.
    #[inline]
    fn add_currency(&mut self, symbol: Option<char>) {
        if symbol.is_some_and(|symbol| *self.currency.get_or_insert(symbol) != symbol) {
            self.kinds.american.insert(ValueKinds::TEXT);
            self.kinds.european.insert(ValueKinds::TEXT);
        }
    }

    /// Adds the statistics of `other`, which profiles other rows of the same column.
    pub fn merge(&mut self, other: &Self) {
        self.kinds.american.merge(other.kinds.american);
        self.kinds.european.merge(other.kinds.european);
        self.short_dates.first_numbers |= other.short_dates.first_numbers;
        self.short_dates.last_numbers |= other.short_dates.last_numbers;
        self.short_dates.has_other_date |= other.short_dates.has_other_date;
        self.add_currency(other.currency);
        self.value_count += other.value_count;
        self.text_cell_count += other.text_cell_count;
        self.inverse_min_scale = self.inverse_min_scale.max(other.inverse_min_scale);
        self.max_lossy_scale = self.max_lossy_scale.max(other.max_lossy_scale);

        let keep_first = |example: &mut Option<ExampleCell>, other: &Option<ExampleCell>| {
            *example = example.take().into_iter().chain(other.clone()).min();
        };
        keep_first(&mut self.first_text_cell, &other.first_text_cell);
        keep_first(&mut self.first_ambiguous_cell, &other.first_ambiguous_cell);
        keep_first(&mut self.first_european_cell, &other.first_european_cell);
        keep_first(&mut self.short_dates.example, &other.short_dates.example);
    }

    /// Returns the column's type in the notation of each locale.
    pub fn get_types(&self) -> PerLocale<ColumnType> {
        self.kinds.map(ValueKinds::to_type)
    }

    /// Whether the column has values of incompatible types, or in two currencies.
    pub fn has_mixed_values(&self) -> bool {
        !self.kinds.american.is_empty()
            && self.get_types().into_values().all(|column_type| column_type == ColumnType::Text)
    }

    /// Whether the column has a float, such as `1.10`, whose value loses digits of its text.
    pub fn has_lossy_float(&self) -> bool {
        self.max_lossy_scale > 0
    }

    /// Whether two cells with different digits can have the same float value. They cannot if all
    /// have the same scale, or if all are written in the shortest form.
    pub fn may_have_float_collision(&self) -> bool {
        let has_integer = self.kinds.into_values().any(|kinds| kinds.contains(ValueKinds::INTEGER));
        let min_scale = if has_integer { 0 } else { u8::MAX - self.inverse_min_scale };
        min_scale < self.max_lossy_scale
    }

    /// Returns an example date if the column's dates may start with a two-digit year. That requires
    /// that all are valid in that order, and that the first number has no more distinct values than
    /// the last, since years vary less than days.
    pub fn find_year_first_cell(&self) -> Option<&ExampleCell> {
        let ShortDates { first_numbers, last_numbers, has_other_date, example } = &self.short_dates;
        let may_start_with_year =
            !has_other_date && first_numbers.count_ones() <= last_numbers.count_ones();
        example.as_ref().filter(|_| may_start_with_year)
    }
}

impl ShortDates {
    fn add_cell(&mut self, cell: &str, create_example: impl Fn() -> ExampleCell) {
        let Some(date) = parse_short_date(cell) else {
            self.has_other_date = true;
            return;
        };
        self.first_numbers |= 1 << date.first_number;
        self.last_numbers |= 1 << date.last_number;
        self.example.get_or_insert_with(create_example);
    }
}
