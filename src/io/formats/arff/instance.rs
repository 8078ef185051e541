//! Parses one data line of an ARFF file, dense or sparse.

use std::borrow::Cow;

use super::header::{Attribute, AttributeKind};
use super::tokenizer::{ArffToken, Tokenizer, describe_mismatch};

/// The value of an attribute, or an instance weight.
pub enum ArffValue<'a> {
    Missing,
    Integer(i64),
    Float(f64),
    Text(Cow<'a, str>),
    /// Microseconds since 1970.
    Timestamp(i64),
}

/// A value, with the index of its attribute.
pub struct AttributeValue<'a> {
    pub index: usize,
    pub value: ArffValue<'a>,
}

/// One data line, which ARFF calls an instance.
pub struct Instance<'a> {
    /// The values that the line lists, in ascending order of attribute index.
    pub values: Vec<AttributeValue<'a>>,
    pub is_sparse: bool,
    pub weight: ArffValue<'a>,
}

/// Parses one data line. Returns `None` if it is a comment.
pub fn parse_instance<'a>(
    line: &'a str,
    attributes: &[Attribute],
) -> Result<Option<Instance<'a>>, String> {
    if line.trim_start().starts_with('%') {
        return Ok(None);
    }
    let mut tokens = Tokenizer::new(line);
    let is_sparse = tokens.consume_brace('{');
    let values = match is_sparse {
        true => parse_sparse_values(&mut tokens, attributes)?,
        false => parse_dense_values(&mut tokens, attributes)?,
    };

    let mut weight = ArffValue::Integer(1);
    if tokens.consume_brace('{') {
        let weight_text = tokens.expect_text("an instance weight")?;
        let number = parse_number(&weight_text).filter(|_| tokens.consume_brace('}'));
        weight = number.ok_or_else(|| {
            format!(
                "expected an instance weight such as {{2}}, but found '{weight_text:.60}' after {{"
            )
        })?;
    }

    tokens.expect_end().map_err(|cause| {
        format!(
            "{cause}: the header declares {} attributes, and text with spaces must be quoted",
            attributes.len()
        )
    })?;
    Ok(Some(Instance { values, is_sparse, weight }))
}

fn parse_dense_values<'a>(
    tokens: &mut Tokenizer<'a>,
    attributes: &[Attribute],
) -> Result<Vec<AttributeValue<'a>>, String> {
    let mut values = Vec::with_capacity(attributes.len());
    for (index, attribute) in attributes.iter().enumerate() {
        values.push(AttributeValue { index, value: parse_value(tokens, attribute)? });
    }
    Ok(values)
}

fn parse_sparse_values<'a>(
    tokens: &mut Tokenizer<'a>,
    attributes: &[Attribute],
) -> Result<Vec<AttributeValue<'a>>, String> {
    let mut values = Vec::new();
    while !tokens.consume_brace('}') {
        let text = tokens.expect_text("an attribute index or }")?;
        let Some(index) = text.parse().ok().filter(|&index: &usize| index < attributes.len())
        else {
            let max_index = attributes.len() - 1;
            return Err(format!("expected an attribute index from 0 to {max_index}, not '{text}'"));
        };
        values.push(AttributeValue { index, value: parse_value(tokens, &attributes[index])? });
    }

    values.sort_by_key(|value| value.index);
    match values.windows(2).find(|pair| pair[0].index == pair[1].index) {
        Some(pair) => Err(format!("attribute index {} is listed twice", pair[0].index)),
        None => Ok(values),
    }
}

fn parse_value<'a>(
    tokens: &mut Tokenizer<'a>,
    attribute: &Attribute,
) -> Result<ArffValue<'a>, String> {
    let name = &attribute.name;
    let remaining_text = tokens.remaining_text();
    let text = match tokens.next_token()? {
        Some(ArffToken::Text(text)) => text,
        Some(ArffToken::Missing) => return Ok(ArffValue::Missing),
        _ => {
            let expected = format!("a value for attribute {name}, or ? if it is missing");
            return Err(describe_mismatch(&expected, remaining_text));
        }
    };
    let format_error =
        |expected: &str| format!("attribute {name} must be {expected}, not '{text:.60}'");
    match &attribute.kind {
        AttributeKind::Numeric => parse_number(&text).ok_or_else(|| format_error("a number")),
        AttributeKind::Nominal { values, .. } if !values.contains(text.as_ref()) => {
            Err(format_error("one of its declared values"))
        }
        AttributeKind::Nominal { .. } | AttributeKind::String => Ok(ArffValue::Text(text)),
        AttributeKind::Date(format) => {
            let timestamp = format.parse_microseconds(&text).map(ArffValue::Timestamp);
            timestamp.ok_or_else(|| format_error(&format!("a date as in \"{}\"", format.pattern)))
        }
    }
}

/// Parses an integer or a float. NaN is a missing value, as in Weka.
fn parse_number(text: &str) -> Option<ArffValue<'static>> {
    let parse_float = || {
        let number: f64 = text.parse().ok()?;
        Some(if number.is_nan() { ArffValue::Missing } else { ArffValue::Float(number) })
    };
    text.parse().ok().map(ArffValue::Integer).or_else(parse_float)
}

/// Returns the value of an `attribute` that a sparse instance omits: 0, the epoch, or the first
/// declared nominal value. Weka stores each of these as 0.
pub fn get_omitted_value(attribute: &Attribute) -> Result<ArffValue<'_>, String> {
    match &attribute.kind {
        AttributeKind::Numeric => Ok(ArffValue::Integer(0)),
        AttributeKind::Date(_) => Ok(ArffValue::Timestamp(0)),
        AttributeKind::Nominal { first_value, .. } => Ok(first_value
            .as_deref()
            .map_or(ArffValue::Missing, |value| ArffValue::Text(value.into()))),
        AttributeKind::String => Err(format!(
            "the string attribute {} is omitted, but has no default value; list its value or ?",
            attribute.name
        )),
    }
}
