//! Determines which columns of an input describe the graphs, their edges and their labels.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::Result;
use datafusion::logical_expr::{Expr, lit};
use datafusion_mining_algorithms::graph::SupportMeasure;

use crate::binding::CallBinder;
use crate::common::suggestion::format_suggestion;
use crate::encoding::graphs::{GraphFormat, VertexColumns};
use crate::encoding::transactions::{InputColumn, TransactionColumns};
use crate::encoding::{
    are_key_types_compatible, build_list_type, find_common_type, get_element_type, normalize_type,
};
use crate::functions::inference::list_unreferenced_columns;
use crate::functions::options::{CONTRAST, WEIGHT, WITH_IDS, bind_transaction_columns};
use crate::signature::{Flag, OptionKey, Parameter, Relation, SingleColumn};

pub const GRAPH_FORMAT_OPTIONS: &[Parameter] = &[
    GRAPH.parameter,
    SOURCE.parameter,
    TARGET.parameter,
    SOURCE_LABEL.parameter,
    TARGET_LABEL.parameter,
    LABEL.parameter,
    EDGES.parameter,
    VERTICES.parameter,
    DIRECTED.parameter,
];

pub const GRAPH: OptionKey<SingleColumn> = OptionKey::column(
    "graph",
    "Identifies the graph to which an edge belongs. Without it, the input is one large graph. This \
     option and the next six default to the input column of the same name.",
);

pub const SOURCE: OptionKey<SingleColumn> =
    OptionKey::column("source", "The vertex at which the edge starts.");

pub const TARGET: OptionKey<SingleColumn> = OptionKey::column(
    "target",
    "The vertex at which the edge ends. If it is NULL, the row describes an isolated vertex.",
);

pub const SOURCE_LABEL: OptionKey<SingleColumn> =
    OptionKey::column("source_label", "The label of the source vertex.");

pub const TARGET_LABEL: OptionKey<SingleColumn> =
    OptionKey::column("target_label", "The label of the target vertex.");

pub const LABEL: OptionKey<SingleColumn> = OptionKey::column("label", "The label of the edge.");

pub const EDGES: OptionKey<SingleColumn> = OptionKey::column(
    "edges",
    "For an input with one graph per row: a list of structs, whose fields replace the options \
     `source`, `target`, `source_label`, `target_label` and `label` and have the same names.",
);

pub const VERTICES: OptionKey<Relation> = OptionKey::relation(
    "vertices",
    "A table with the columns `graph`, `vertex` and `label`, which replaces `source_label` and \
     `target_label`. Its graphs count toward the total even if they have no edges.",
);

pub const DIRECTED: OptionKey<Flag> =
    OptionKey::flag("directed", "If true, edges are directed from `source` to `target`.");

/// The column of `vertices` that identifies a vertex within its graph.
const VERTEX_COLUMN_NAME: &str = "vertex";

/// The options that describe an edge. The fields of the structs in `edges` have the same names.
const EDGE_OPTIONS: [OptionKey<SingleColumn>; 5] =
    [SOURCE, TARGET, SOURCE_LABEL, TARGET_LABEL, LABEL];

/// The input columns, or the fields of a struct, that describe an edge.
#[derive(Default)]
struct EdgeColumns {
    source: Option<InputColumn>,
    target: Option<InputColumn>,
    source_label: Option<InputColumn>,
    target_label: Option<InputColumn>,
    label: Option<InputColumn>,
}

impl EdgeColumns {
    /// Returns the columns in the order of [`EDGE_OPTIONS`].
    fn as_mut_array(&mut self) -> [&mut Option<InputColumn>; 5] {
        let Self { source, target, source_label, target_label, label } = self;
        [source, target, source_label, target_label, label]
    }
}

/// The input columns by their role.
#[derive(Default)]
struct RoleColumns {
    graph: Option<InputColumn>,
    edge_list: Option<InputColumn>,
    edge: EdgeColumns,
}

/// Returns the format of the input, including its transaction columns.
pub fn bind_format(binder: &mut CallBinder) -> Result<GraphFormat> {
    let RoleColumns { graph, mut edge_list, mut edge } = bind_role_columns(binder)?;
    if let Some(edge_list) = &mut edge_list {
        if let Some(column) = edge.as_mut_array().into_iter().flatten().next() {
            return Err(binder.plan_error(format!(
                "the column {} contains the edges, so the column {} cannot also describe an edge",
                edge_list.name(),
                column.name()
            )));
        }
        if normalize_type(edge_list.data_type()) == DataType::Utf8 {
            let data_type = build_text_edges_type(binder.has_option(&VERTICES));
            edge_list.field = Field::new(edge_list.name(), data_type, true).into();
        }
        edge = find_edge_fields(edge_list).map_err(|message| binder.plan_error(message))?;
    }

    let is_single_graph = graph.is_none() && edge_list.is_none();
    let support_measure =
        if is_single_graph { SupportMeasure::MinimumImage } else { SupportMeasure::GraphCount };
    let id = if is_single_graph { Some(binder.add_input_expr(lit(0))?) } else { graph };
    let transaction_columns = bind_transaction_columns(binder, id.into_iter().collect())?;
    if binder.get(&WITH_IDS)? && (is_single_graph || transaction_columns.id.is_empty()) {
        return Err(binder.plan_error("with_ids requires a graph column, which provides the ids"));
    }
    for option in [&WEIGHT, &CONTRAST] {
        if is_single_graph && binder.has_option(option) {
            let name = option.name;
            return Err(binder.plan_error(format!(
                "{name} requires a graph column, because it applies to each graph of a \
                 collection"
            )));
        }
    }

    let vertex_fields = binder.get_relation_schema(&VERTICES).map(|schema| &schema.fields()[..]);
    let is_directed = binder.get(&DIRECTED)?;
    build_format(transaction_columns, edge_list, edge, vertex_fields, is_directed, support_measure)
        .map_err(|message| binder.plan_error(message))
}

/// Returns the type into which a text column of edges is parsed. An edge that is written as a tuple
/// has the fields in this order.
fn build_text_edges_type(has_vertex_table: bool) -> DataType {
    let mut options = vec![SOURCE, TARGET, LABEL];
    if !has_vertex_table {
        options.extend([SOURCE_LABEL, TARGET_LABEL]);
    }
    let fields = options.iter().map(|option| Field::new(option.name, DataType::Utf8, true));
    build_list_type(DataType::Struct(fields.collect()))
}

/// Binds `graph`, `edges` and the [`EDGE_OPTIONS`]. An absent option defaults to the column of its
/// name, unless one of these options already refers to that column.
///
/// # Errors
///
/// Returns an error if an input column has no role, since its name may be misspelt.
fn bind_role_columns(binder: &mut CallBinder) -> Result<RoleColumns> {
    let mut roles = RoleColumns::default();
    let mut slots = vec![(GRAPH, &mut roles.graph), (EDGES, &mut roles.edge_list)];
    slots.extend(EDGE_OPTIONS.into_iter().zip(roles.edge.as_mut_array()));

    let mut explicit_names = Vec::new();
    for (option, slot) in &mut slots {
        **slot = binder.bind_column(option)?;
        explicit_names.extend(slot.as_ref().map(|column| column.name().to_owned()));
    }

    let mut unused_columns = list_unreferenced_columns(binder, 2);
    for (option, slot) in slots.iter_mut().filter(|(_, slot)| slot.is_none()) {
        if let Some(Expr::Column(column)) = binder.find_input_column(option.name)?
            && !explicit_names.contains(&column.name)
        {
            unused_columns.retain(|other| other.column != column);
            **slot = Some(binder.add_input_expr(Expr::Column(column))?);
        }
    }

    let Some(unused) = unused_columns.first() else { return Ok(roles) };
    Err(binder.plan_error(format!(
        "the input's column {0} has no role: it is neither named after a graph option nor passed \
         to one; remove it from the input, or pass it as an option, such as graph => {0}{1}",
        unused.column.name,
        format_suggestion(&unused.column.name, slots.iter().map(|(option, _)| option.name))
    )))
}

/// Validates the column types and builds the `GraphFormat`. `vertex_fields` are the columns of the
/// option `vertices`.
fn build_format(
    transaction_columns: TransactionColumns,
    edge_list: Option<InputColumn>,
    edge: EdgeColumns,
    vertex_fields: Option<&[FieldRef]>,
    is_directed: bool,
    support_measure: SupportMeasure,
) -> Result<GraphFormat, String> {
    let EdgeColumns {
        source: Some(source),
        target: Some(target),
        source_label,
        target_label,
        label,
    } = edge
    else {
        return Err(
            "an edge requires a source and a target; specify their columns with source => and \
             target =>"
                .into(),
        );
    };
    let endpoint_labels = match (source_label, target_label, vertex_fields) {
        (None, None, _) => None,
        (Some(source_label), Some(target_label), None) => Some([source_label, target_label]),
        (source_label, _, None) => {
            let missing = if source_label.is_some() { TARGET_LABEL } else { SOURCE_LABEL };
            return Err(format!(
                "source_label and target_label must be given together, but {} is missing",
                missing.name
            ));
        }
        _ => return Err("vertices cannot be combined with source_label or target_label".into()),
    };
    let vertex_columns = vertex_fields
        .map(|fields| find_vertex_columns(fields, &transaction_columns, support_measure))
        .transpose()?;

    let mut name_fields = vec![&source.field, &target.field];
    let mut label_fields: Vec<_> =
        endpoint_labels.iter().flatten().map(|column| &column.field).collect();
    if let Some((columns, fields)) = vertex_columns.as_ref().zip(vertex_fields) {
        name_fields.push(&fields[columns.name]);
        label_fields.extend(columns.label.map(|index| &fields[index]));
    }
    Ok(GraphFormat {
        vertex_name_type: find_common_type(name_fields)?,
        vertex_label_type: find_common_type(label_fields)?,
        edge_label_type: find_common_type(label.iter().map(|label| &label.field))?,
        endpoint_columns: [source.index, target.index],
        endpoint_label_columns: endpoint_labels.map(|columns| columns.map(|column| column.index)),
        edge_label_column: label.map(|label| label.index),
        transaction_columns,
        edge_list_column: edge_list,
        vertex_columns,
        is_directed,
        support_measure,
    })
}

/// Returns the fields of the structs in `edge_list`. Their indices are positions in the struct.
fn find_edge_fields(edge_list: &InputColumn) -> Result<EdgeColumns, String> {
    let Some(DataType::Struct(fields)) = get_element_type(edge_list.data_type()) else {
        return Err(format!(
            "edges must be a list of structs such as [{{source: 1, target: 2}}], not {}",
            edge_list.data_type()
        ));
    };
    let known_names = EDGE_OPTIONS.map(|option| option.name);
    let mut edge = EdgeColumns::default();
    for (index, field) in fields.iter().enumerate() {
        let name = field.name();
        let Some(role_index) =
            known_names.iter().position(|known| known.eq_ignore_ascii_case(name))
        else {
            let suggestion = format_suggestion(name, known_names.into_iter());
            return Err(format!("an edge has no field {name}{suggestion}"));
        };
        *edge.as_mut_array()[role_index] = Some(InputColumn { index, field: Arc::clone(field) });
    }
    Ok(edge)
}

/// Finds the role of each of `fields`, the columns of the option `vertices`, by its name.
fn find_vertex_columns(
    fields: &[FieldRef],
    transaction_columns: &TransactionColumns,
    support_measure: SupportMeasure,
) -> Result<VertexColumns, String> {
    let find_index =
        |name: &str| fields.iter().position(|field| field.name().eq_ignore_ascii_case(name));
    let id =
        transaction_columns.id.first().filter(|_| support_measure == SupportMeasure::GraphCount);
    let graph = find_index(GRAPH.name).or(id.and_then(|id| find_index(id.name())));
    let groups: Vec<_> =
        transaction_columns.groups.iter().map(|group| find_index(group.name())).collect();
    let name = find_index(VERTEX_COLUMN_NAME);
    let label = find_index(LABEL.name);
    if id.is_none() && (graph.is_some() || support_measure == SupportMeasure::GraphCount) {
        return Err(
            "the input requires a graph column, to match its edges with the rows of vertices"
                .into(),
        );
    }

    // Without a `label` column, an unrecognized column may be a misspelling of `label`.
    let used_count = [graph, name].iter().chain(&groups).flatten().count();
    let is_unambiguous =
        graph.is_some() == id.is_some() && (label.is_some() || used_count == fields.len());
    let Some(name) = name.filter(|_| is_unambiguous) else {
        let names: Vec<_> = fields.iter().map(|field| field.name().as_str()).collect();
        return Err(format!(
            "vertices must have the columns {}vertex and label, but has {}; rename them with AS",
            if id.is_some() { "graph, " } else { "" },
            names.join(", ")
        ));
    };

    for (input_column, index) in
        transaction_columns.groups.iter().chain(id).zip(groups.iter().chain([&graph]))
    {
        if let Some(other) = index
            .map(|index| &fields[index])
            .filter(|field| !are_key_types_compatible(input_column.data_type(), field.data_type()))
        {
            return Err(format!(
                "{} is {} in the input, but {} in vertices; cast both to a type that \
                 represents all their values, such as TEXT",
                input_column.name(),
                input_column.data_type(),
                other.data_type()
            ));
        }
    }
    Ok(VertexColumns { groups, graph, name, label })
}

/// Describes `format` for `EXPLAIN`.
pub fn format_explain(format: &GraphFormat) -> String {
    let description = match (format.support_measure, &format.edge_list_column) {
        (SupportMeasure::MinimumImage, _) => "one graph (minimum-image support)".into(),
        (_, Some(list)) => format!("edge lists({})", list.name()),
        (_, None) => format!("edge rows({})", format.transaction_columns.id[0].name()),
    };
    format!("shape={description}, directed={}", format.is_directed)
}
