//! Reads the relations of the options `taxonomy` (ancestors of items) and `item_support` (minimum
//! support per item).

use datafusion::arrow::array::{Array, AsArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, exec_err};
use datafusion_mining_algorithms::Item;
use datafusion_mining_algorithms::hierarchy::Taxonomy;
use datafusion_mining_algorithms::primitives::FlatLists;
use datafusion_mining_algorithms::search::QueryContext;
use hashbrown::HashMap;

use super::table::BasketTable;
use crate::common::error::IntoDataFusion;
use crate::encoding::{cast_strict, format_literal};

/// The estimated memory per label while a taxonomy is built, excluding its text.
const BYTES_PER_LABEL: usize = 160;

fn read_text_column(table: &RecordBatch, column_index: usize) -> Result<StringArray> {
    Ok(cast_strict(table.column(column_index), &DataType::Utf8)?.as_string().clone())
}

impl BasketTable {
    /// Returns the row index and item code of each row of `table` whose first column is an item of
    /// the input. An item `column=value` also matches the key `value`.
    fn match_item_rows(
        &self,
        table: &RecordBatch,
        column: Option<&str>,
    ) -> Result<Vec<(usize, Item)>> {
        let texts = self.format_items()?;
        let keys = read_text_column(table, 0)?;
        let items: HashMap<&str, Item> = texts.iter().flatten().zip(0..).collect();
        let find_item = |key: &str| {
            let find_prefixed_item = || items.get(format!("{}={key}", column?).as_str());
            items.get(key).or_else(find_prefixed_item).copied()
        };
        Ok(keys.iter().enumerate().filter_map(|(row, key)| Some((row, find_item(key?)?))).collect())
    }

    /// Adds the ancestors of each item to the baskets that contain the item, and converts all items
    /// to text.
    ///
    /// `table` has a column of items, followed by one column per ancestor level. If the items have
    /// the form `column=value`, the table may contain only the value.
    pub fn add_ancestors(
        &mut self,
        table: &RecordBatch,
        column: Option<&str>,
        query_context: &QueryContext,
    ) -> Result<Taxonomy> {
        let schema = table.schema();
        let texts = self.format_items()?;
        let ancestors = (1..table.num_columns()).map(|level| read_text_column(table, level));
        let ancestors = ancestors.collect::<Result<Vec<_>>>()?;
        let mut reservation =
            query_context.try_reserve(3 * texts.get_array_memory_size()).into_datafusion()?;
        reservation.try_grow(texts.len() * BYTES_PER_LABEL).into_datafusion()?;

        let mut builder = TaxonomyBuilder::default();
        for item in texts.iter().flatten() {
            builder.nodes.push(TaxonomyNode { label: item.to_owned(), level: 0, parent: None });
        }
        builder.node_indices =
            builder.nodes.iter().map(|node| node.label.clone()).zip(0..).collect();

        for (row, mut child) in self.match_item_rows(table, column)? {
            query_context.check_cancelled().into_datafusion()?;
            let previous_node_count = builder.nodes.len();
            for (values, level) in
                ancestors.iter().zip(1..).filter(|(values, _)| values.is_valid(row))
            {
                let label = format!("{}={}", schema.field(level).name(), values.value(row));
                let parent = builder.intern_node(label, level as u32)?;
                builder.set_parent(child, Some(parent))?;
                child = parent;
            }
            builder.set_parent(child, None)?;
            reservation
                .try_grow((builder.nodes.len() - previous_node_count) * BYTES_PER_LABEL)
                .into_datafusion()?;
        }

        let nodes = &builder.nodes;
        let get_parent = |node: &u32| nodes[*node as usize].parent.flatten();
        let ancestor_paths: FlatLists = (0..texts.len() as u32)
            .map(|item| std::iter::successors(Some(item), get_parent))
            .collect();
        let labels = StringArray::from_iter_values(nodes.iter().map(|node| &node.label));
        let codes =
            self.replace_items(labels, |_, item| &ancestor_paths[item as usize], query_context)?;

        let item_count = self.vocabulary.len();
        let mut taxonomy =
            Taxonomy { parents: vec![None; item_count], levels: vec![0; item_count] };
        for (node, &code) in nodes.iter().zip(&codes) {
            taxonomy.parents[code as usize] =
                node.parent.flatten().map(|parent| codes[parent as usize]);
            taxonomy.levels[code as usize] = node.level;
        }
        Ok(taxonomy)
    }

    /// Returns the minimum support of each item from a `table` of (item, support), or `None` for an
    /// item without a row.
    pub fn read_item_supports(
        &self,
        table: &RecordBatch,
        column: Option<&str>,
    ) -> Result<Vec<Option<f64>>> {
        let values = cast_strict(table.column(1), &DataType::Float64)?;
        let values = values.as_primitive::<Float64Type>();
        let mut supports = vec![None; self.vocabulary.len()];
        for (row, item) in self.match_item_rows(table, column)? {
            let format_item = || format_literal(table.column(0), row);
            let support = values.value(row);
            if !(values.is_valid(row) && support > 0.0 && support <= 1.0) {
                return exec_err!(
                    "item_support must be a fraction above 0 and up to 1, not {} for item {}",
                    format_literal(values, row),
                    format_item()
                );
            }
            if let Some(previous) =
                supports[item as usize].replace(support).filter(|&previous| previous != support)
            {
                return exec_err!(
                    "item {} has two rows in item_support, with {previous} and {support}; expected \
                     one support per item",
                    format_item()
                );
            }
        }
        Ok(supports)
    }
}

/// Builds the forest of a taxonomy from its rows.
#[derive(Default)]
struct TaxonomyBuilder {
    nodes: Vec<TaxonomyNode>,
    /// The index in `nodes` of each label.
    node_indices: HashMap<String, u32>,
}

/// An item or one of its ancestors.
struct TaxonomyNode {
    label: String,
    /// 0 for an item, and otherwise the index of the ancestor's column.
    level: u32,
    /// `None` until a row contains the node, and `Some(None)` for a root.
    parent: Option<Option<u32>>,
}

impl TaxonomyBuilder {
    /// Returns the index of the node with `label`, which is added if it is new.
    fn intern_node(&mut self, label: String, level: u32) -> Result<u32> {
        let node_index = *self.node_indices.entry_ref(&label).or_insert(self.nodes.len() as u32);
        match self.nodes.get(node_index as usize) {
            None => self.nodes.push(TaxonomyNode { label, level, parent: None }),
            Some(node) if node.level != level => {
                return exec_err!(
                    "'{label}' is at two levels of taxonomy, {} and {level}; remove that column \
                     from the items, or rename it in taxonomy with AS",
                    node.level
                );
            }
            Some(_) => {}
        }
        Ok(node_index)
    }

    /// Sets the parent of `child`. Returns an error if an earlier row set a different parent.
    fn set_parent(&mut self, child: u32, parent: Option<u32>) -> Result<()> {
        let previous = self.nodes[child as usize].parent.replace(parent);
        let Some(previous) = previous.filter(|&previous| previous != parent) else { return Ok(()) };
        let format_node = |node: Option<u32>| {
            node.map_or("none".into(), |node| format!("'{}'", self.nodes[node as usize].label))
        };
        exec_err!(
            "{} has two parents in taxonomy, {} and {}; remove one row, or make the names unique, \
             as in department || '/' || category AS category",
            format_node(Some(child)),
            format_node(previous),
            format_node(parent)
        )
    }
}
