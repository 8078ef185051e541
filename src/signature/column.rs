//! The static declaration of an output column, and the typed column of a bound call.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::{DFSchema, DFSchemaRef, Result};
use datafusion_mining_algorithms::constraint::PatternPart;
use datafusion_mining_algorithms::search::{ContrastSide, Objective};
use datafusion_mining_algorithms::statistics::RuleMeasure;

use crate::encoding::build_list_type;

/// The declaration of an output column. The documentation, the schema and the decoder use the same
/// constant.
#[derive(Clone, Copy, Debug)]
pub struct ColumnSpec {
    pub name: &'static str,
    pub column_type: ColumnType,
    pub role: ColumnRole,
    pub is_nullable: bool,
    /// The description for users, in Markdown.
    pub meaning: &'static str,
}

/// The type of a declared column.
#[derive(Clone, Copy, Debug)]
pub enum ColumnType {
    Boolean,
    Int64,
    Float64,
    Utf8,
    /// A type that depends on the input, such as that of its items or its ids.
    Value,
    /// A list whose element type depends on the input.
    List,
    /// A list of lists whose element type depends on the input.
    NestedList,
}

impl ColumnSpec {
    /// Declares a non-nullable column with [`ColumnRole::Other`].
    pub const fn new(name: &'static str, column_type: ColumnType, meaning: &'static str) -> Self {
        Self { name, column_type, role: ColumnRole::Other, is_nullable: false, meaning }
    }

    pub const fn with_role(self, role: ColumnRole) -> Self {
        Self { role, ..self }
    }

    /// Returns a copy of this declaration with its description replaced by `meaning`.
    pub const fn with_meaning(self, meaning: &'static str) -> Self {
        Self { meaning, ..self }
    }

    pub const fn into_nullable(self) -> Self {
        Self { is_nullable: true, ..self }
    }

    /// Returns the output column of a declaration whose type does not depend on the input.
    pub fn to_column(self) -> OutputColumn {
        debug_assert!(
            !matches!(
                self.column_type,
                ColumnType::Value | ColumnType::List | ColumnType::NestedList
            ),
            "the type of column {} depends on the input; use to_column_of",
            self.name
        );
        self.to_column_of(DataType::Null)
    }

    /// Returns the output column for an input whose values have `value_type`.
    pub fn to_column_of(self, value_type: DataType) -> OutputColumn {
        let data_type = match self.column_type {
            ColumnType::Boolean => DataType::Boolean,
            ColumnType::Int64 => DataType::Int64,
            ColumnType::Float64 => DataType::Float64,
            ColumnType::Utf8 => DataType::Utf8,
            ColumnType::Value => value_type,
            ColumnType::List => build_list_type(value_type),
            ColumnType::NestedList => build_list_type(build_list_type(value_type)),
        };
        let field = Field::new(self.name, data_type, self.is_nullable);
        OutputColumn { field: Arc::new(field), role: self.role }
    }
}

/// A column in the result of one call. It comes from a [`ColumnSpec`], or from the input (a group
/// column or an attribute).
#[derive(Clone, Debug)]
pub struct OutputColumn {
    pub field: FieldRef,
    pub role: ColumnRole,
}

impl OutputColumn {
    /// Creates a non-nullable column whose name is known only when the call is bound.
    pub fn new(name: impl Into<String>, data_type: DataType, role: ColumnRole) -> Self {
        Self { field: Arc::new(Field::new(name, data_type, false)), role }
    }

    pub fn into_nullable(self) -> Self {
        Self { field: Arc::new(self.field.as_ref().clone().with_nullable(true)), ..self }
    }

    /// Whether this column is `target_count` or `target_support` of a contrast.
    pub fn is_of_target(&self) -> bool {
        use ContrastSide::Target;
        matches!(self.role, ColumnRole::Count(Target) | ColumnRole::Support(Target))
    }

    /// Whether this is `column`, as computed by the function. A group column is never computed,
    /// even if it has the name of a declared column that this call does not return.
    pub fn is_computed_as(&self, column: &impl ColumnId) -> bool {
        self.role != ColumnRole::Group && self.field.name() == column.column_name()
    }
}

/// Identifies a column in the result of a call, where names are unique.
pub trait ColumnId {
    fn column_name(&self) -> &str;
}

impl ColumnId for ColumnSpec {
    fn column_name(&self) -> &str {
        self.name
    }
}

impl ColumnId for OutputColumn {
    fn column_name(&self) -> &str {
        self.field.name()
    }
}

pub fn build_schema<'a>(columns: impl Iterator<Item = &'a OutputColumn>) -> Result<DFSchemaRef> {
    let fields: Vec<_> = columns.map(|column| Arc::clone(&column.field)).collect();
    Ok(Arc::new(DFSchema::try_from(Schema::new(fields))?))
}

/// The role of a column in the search, which determines the predicates and sort keys that can be
/// pushed down.
///
/// Lists with the role `Set`, `List`, `Sequence`, `Events` or `Nested` are never empty, and their
/// only nullable elements are vertex labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnRole {
    /// A column without pushdown: predicates on it are evaluated on the output rows.
    Other,
    /// A `group_by` column.
    Group,
    Count(ContrastSide),
    Support(ContrastSide),
    Length,
    /// A rule measure that does not increase with the count of the antecedent or the consequent.
    Measure(RuleMeasure),
    /// The `improvement` of a rule.
    Improvement,
    /// A measure with an optimistic bound, other than a count or a support.
    Objective(Objective),
    /// The distinct items of a part of the pattern, in ascending order.
    Set(PatternPart),
    /// One value for each item of a part of the pattern.
    List(PatternPart),
    /// The items of a sequential pattern, in order.
    Sequence,
    /// The events of a sequential pattern, each a list of items.
    Events,
    /// The items of a part of the pattern, in a list of lists.
    Nested(PatternPart),
}

impl ColumnRole {
    /// Returns the objective that a column with this role measures. A threshold on the column, or a
    /// top-k by it, then bounds the search.
    pub fn to_objective(self) -> Option<Objective> {
        match self {
            Self::Count(side) => Some(Objective::from_count_side(side)),
            Self::Support(side) => Some(Objective::from_support_side(side)),
            Self::Objective(objective) => Some(objective),
            _ => None,
        }
    }
}
