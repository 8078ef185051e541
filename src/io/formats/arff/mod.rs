//! `read_arff`: Weka's attribute-relation file format.
//!
//! The header does not declare whether numbers are integers, or whether instances have weights, so
//! planning reads the data once to determine the schema.

mod date_format;
mod header;
mod instance;
mod parser;
mod tokenizer;

use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::TableProvider;
use datafusion::common::Result;

use self::header::{Attribute, AttributeKind, read_header};
use self::instance::{ArffValue, AttributeValue, parse_instance};
use self::parser::ArffParser;
use crate::io::reader::Reader;
use crate::io::reader::call::ReaderCall;
use crate::io::reader::option::ReaderOption;
use crate::io::text::line_table::create_line_table;
use crate::io::text::options::ENCODING;
use crate::io::text::prescan::visit_lines;
use crate::io::text::text_file::TextFile;

const WEIGHT_COLUMN: ReaderOption<String> = ReaderOption {
    name: "weight_column",
    description: "The name of an additional column for the instance weights. It is required if any \
                  instance has a weight other than 1.",
    expected: "a name that no attribute has",
    parse: |name| Some(name.to_owned()),
};

pub static READ_ARFF: Reader = Reader {
    name: "read_arff",
    summary: "Reads a Weka ARFF file, dense or sparse, and returns one column per attribute.",
    options: &[WEIGHT_COLUMN.to_documentation(), ENCODING.to_documentation()],
    example: "SELECT * FROM read_arff('supermarket.arff')",
    open: open_table,
};

fn open_table(call: &ReaderCall) -> Result<Arc<dyn TableProvider>> {
    let file = TextFile::from_call(call)?;
    let header = read_header(&file, call)?;
    let attributes: Arc<[Attribute]> = header.attributes.into();
    let weight_column = call.parse_option_with_check(&WEIGHT_COLUMN, |name| {
        attributes.iter().all(|attribute| attribute.name != *name)
    })?;

    let data_section = file.skip_lines(header.data_line);
    let schema = Arc::new(infer_schema(&data_section, call, &attributes, weight_column)?);
    create_line_table(data_section, schema.clone(), move || {
        ArffParser::new(attributes.clone(), &schema)
    })
}

/// Statistics of one attribute's values, from which its type is inferred.
#[derive(Clone, Default)]
struct AttributeProfile {
    has_floats: bool,
    /// The number of sparse instances that list the attribute.
    sparse_listed_count: u64,
    /// Whether any sparse instance lists a value other than `?`.
    has_sparse_value: bool,
}

impl AttributeProfile {
    fn add_value(&mut self, value: &ArffValue, is_sparse: bool) {
        self.has_floats |= matches!(value, ArffValue::Float(_));
        self.sparse_listed_count += u64::from(is_sparse);
        self.has_sparse_value |= is_sparse && !matches!(value, ArffValue::Missing);
    }

    fn get_numeric_type(&self) -> DataType {
        if self.has_floats { DataType::Float64 } else { DataType::Int64 }
    }
}

/// Reads all instances, to validate them and to distinguish integer from float attributes.
fn infer_schema(
    data_section: &TextFile,
    call: &ReaderCall,
    attributes: &[Attribute],
    weight_column: Option<String>,
) -> Result<Schema> {
    let mut profiles = vec![AttributeProfile::default(); attributes.len()];
    let mut weight_profile = AttributeProfile::default();
    let mut sparse_count = 0;
    visit_lines(data_section, call, |line| {
        if let Some(instance) = parse_instance(line, attributes)? {
            let is_weighted =
                !matches!(instance.weight, ArffValue::Integer(1) | ArffValue::Float(1.0));
            if is_weighted && weight_column.is_none() {
                return Err(
                    "the instance has a weight; call read_arff with weight_column => 'w', \
                            and pass weight => w to the mining function"
                        .into(),
                );
            }
            for AttributeValue { index, value } in &instance.values {
                profiles[*index].add_value(value, instance.is_sparse);
            }
            weight_profile.add_value(&instance.weight, false);
            sparse_count += u64::from(instance.is_sparse);
        }
        Ok(ControlFlow::Continue(()))
    })?;

    let mut fields = Vec::new();
    for (Attribute { name, kind }, profile) in attributes.iter().zip(&profiles) {
        let data_type = match kind {
            AttributeKind::Numeric => profile.get_numeric_type(),
            AttributeKind::Date(format) => format.data_type.clone(),
            // By the specification, a listed and an omitted value both denote the only value. A
            // writer that uses both forms probably omits the attribute to mean "absent".
            AttributeKind::Nominal { values, first_value: Some(value) }
                if values.len() == 1
                    && profile.has_sparse_value
                    && profile.sparse_listed_count < sparse_count =>
            {
                return Err(data_section.create_error(format!(
                    "sparse instances both list and omit '{value}', the only value of attribute \
                     {name}, but an omitted value means the first declared one; if it should \
                     mean absent, declare a value for that first, as in {{f, t}}"
                )));
            }
            AttributeKind::Nominal { .. } | AttributeKind::String => DataType::Utf8,
        };
        fields.push(Field::new(name, data_type, true));
    }
    fields.extend(
        weight_column.map(|name| Field::new(name, weight_profile.get_numeric_type(), true)),
    );
    Ok(Schema::new(fields))
}
