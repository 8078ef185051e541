//! The declarations of an ARFF file, up to its `@data` line.

use std::ops::ControlFlow;

use datafusion::common::Result;
use hashbrown::HashSet;

use super::date_format::{DEFAULT_PATTERN, DateFormat};
use super::tokenizer::{ArffToken, Tokenizer, describe_mismatch};
use crate::io::reader::call::ReaderCall;
use crate::io::text::prescan::visit_lines;
use crate::io::text::text_file::TextFile;

/// The declarations that precede the data.
pub struct ArffHeader {
    pub attributes: Vec<Attribute>,
    /// The line number of `@data`.
    pub data_line: u64,
}

/// The declaration of one column.
pub struct Attribute {
    pub name: String,
    pub kind: AttributeKind,
}

/// The declared type of an attribute.
pub enum AttributeKind {
    Numeric,
    /// One of a declared set of `values`. `first_value` is the default in a sparse instance.
    Nominal {
        values: HashSet<String>,
        first_value: Option<String>,
    },
    String,
    Date(DateFormat),
}

/// Reads `file` up to and including its `@data` line.
pub fn read_header(file: &TextFile, call: &ReaderCall) -> Result<ArffHeader> {
    let mut attributes = Vec::new();
    let mut names = HashSet::new();
    let data_line = visit_lines(file, call, |line| {
        let mut tokens = Tokenizer::new(line);
        let keyword = match tokens.next_token() {
            Ok(None) => return Ok(ControlFlow::Continue(())),
            Ok(Some(ArffToken::Text(word))) => word.to_ascii_lowercase(),
            _ => String::new(),
        };
        match keyword.as_str() {
            "@relation" => {}
            "@attribute" => {
                let attribute = parse_attribute(tokens)?;
                if !names.insert(attribute.name.clone()) {
                    return Err(format!("attribute {} is declared twice", attribute.name));
                }
                attributes.push(attribute);
            }
            "@data" if attributes.is_empty() => return Err("no @attribute precedes @data".into()),
            "@data" => return tokens.expect_end().map(ControlFlow::Break),
            _ => {
                return Err(format!(
                    "expected @relation, @attribute, @data or a % comment, not '{line:.60}'"
                ));
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    let data_line = data_line
        .ok_or_else(|| file.create_error("an ARFF file needs a @data line, but none was found"))?;
    Ok(ArffHeader { attributes, data_line })
}

fn parse_attribute(mut tokens: Tokenizer) -> Result<Attribute, String> {
    let name = tokens.expect_text("a name after @attribute")?.into_owned();
    let kind = parse_kind(tokens).map_err(|cause| format!("attribute {name}: {cause}"))?;
    Ok(Attribute { name, kind })
}

fn parse_kind(mut tokens: Tokenizer) -> Result<AttributeKind, String> {
    let kind = if tokens.consume_brace('{') {
        let mut values = Vec::new();
        while !tokens.consume_brace('}') {
            let remaining_text = tokens.remaining_text();
            values.push(match tokens.next_token()? {
                Some(ArffToken::Text(value)) => Some(value.into_owned()),
                // Some writers include the missing value `?` in the declared values.
                Some(ArffToken::Missing) => None,
                _ => return Err(describe_mismatch("a nominal value or }", remaining_text)),
            });
        }
        let first_value = values.first().cloned().flatten();
        AttributeKind::Nominal { values: values.into_iter().flatten().collect(), first_value }
    } else {
        let type_name = tokens.expect_text("a type")?;
        let remaining_text = tokens.remaining_text();
        match type_name.to_ascii_lowercase().as_str() {
            // A range such as `[0, 10]` may follow, which Weka ignores too.
            "numeric" | "real" | "integer" => return Ok(AttributeKind::Numeric),
            "string" => AttributeKind::String,
            "date" => AttributeKind::Date(match tokens.next_token()? {
                None => DateFormat::try_new(DEFAULT_PATTERN)?,
                Some(ArffToken::Text(pattern)) => DateFormat::try_new(&pattern)?,
                Some(_) => {
                    let expected = format!("a date format such as \"{DEFAULT_PATTERN}\"");
                    return Err(describe_mismatch(&expected, remaining_text));
                }
            }),
            _ => {
                return Err(format!(
                    "the type {type_name} is not supported; expected numeric, integer, real, \
                     string, date or {{values}}, after a name that is quoted if it has spaces"
                ));
            }
        }
    };
    tokens.expect_end()?;
    Ok(kind)
}
