//! Infers Arrow types that represent every JSON value exactly.
//!
//! UPSTREAM(arrow-json): its inference reads integers beyond 64 bits as doubles, sorts the keys,
//! and returns types that its reader then rejects. This module inspects the source text of each
//! value instead.

use std::fmt;

use datafusion::arrow::datatypes::{DataType, Field};
use foldhash::HashMap;

use super::members::{Member, parse_elements, parse_members};

/// Limits the nesting depth, because Arrow's reader and DataFusion recurse on nested types.
const MAX_DEPTH: usize = 32;
const MAX_DECIMAL_DIGITS: u8 = 38;

/// The strings that represent non-finite doubles, for which JSON has no literal.
const NON_FINITE_STRINGS: [&str; 3] = [r#""Infinity""#, r#""-Infinity""#, r#""NaN""#];

/// The inferred type of the values observed so far at one JSON path.
pub enum JsonType {
    Null,
    Scalar(ScalarProfile),
    Array(Box<JsonType>),
    Object(ObjectType),
}

/// The kinds of scalar that were observed at one path.
#[derive(Default)]
pub struct ScalarProfile {
    has_booleans: bool,
    has_strings: bool,
    has_non_finite_strings: bool,
    has_integers: bool,
    has_doubles: bool,
    /// Whether a double would round one of the integers.
    has_inexact_integers: bool,
    min_integer: i128,
    max_integer: i128,
}

/// The union of the keys of the objects that were observed at one path.
#[derive(Default)]
pub struct ObjectType {
    /// In order of first appearance.
    fields: Vec<ObjectField>,
    index_by_key: HashMap<String, usize>,
    object_count: u64,
}

/// One key of an [`ObjectType`].
struct ObjectField {
    key: String,
    value_type: JsonType,
    /// The ordinal, counted from 1, of the last object that had this key.
    last_object: u64,
}

/// The error for a value that has no type in common with the earlier values at its path.
pub struct TypeConflict {
    /// The keys that lead to the value, innermost first.
    reversed_path: Vec<String>,
    cause: String,
}

impl From<String> for TypeConflict {
    fn from(cause: String) -> Self {
        Self { reversed_path: Vec::new(), cause }
    }
}

impl fmt::Display for TypeConflict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let path: Vec<_> = self.reversed_path.iter().rev().map(String::as_str).collect();
        if !path.is_empty() {
            write!(formatter, "the key {}: ", path.join("."))?;
        }
        formatter.write_str(&self.cause)
    }
}

impl JsonType {
    /// Widens the type to include `value`, which is valid JSON at nesting level `depth`.
    pub fn observe_value(&mut self, value: &str, depth: usize) -> Result<(), TypeConflict> {
        if depth > MAX_DEPTH {
            return Err(format!("values are nested more than {MAX_DEPTH} levels deep").into());
        }
        let first_byte = value.as_bytes()[0];
        if let Self::Null = self {
            *self = Self::from_first_byte(first_byte);
        }
        match (self, first_byte) {
            (_, b'n') => {}
            (Self::Object(object_type), b'{') => object_type.observe_object(value, depth)?,
            (Self::Array(element_type), b'[') => {
                for element in parse_elements(value)? {
                    element_type.observe_value(element.get(), depth + 1)?;
                }
            }
            (Self::Scalar(profile), _) if !b"{[".contains(&first_byte) => {
                profile.observe_scalar(value)
            }
            (expected, _) => {
                let expected = expected.describe_kind();
                let actual = Self::from_first_byte(first_byte).describe_kind();
                return Err(format!("expected {expected}, as before, but found {actual}").into());
            }
        }
        Ok(())
    }

    fn from_first_byte(first_byte: u8) -> Self {
        match first_byte {
            b'n' => Self::Null,
            b'{' => Self::Object(ObjectType::default()),
            b'[' => Self::Array(Box::new(Self::Null)),
            _ => Self::Scalar(ScalarProfile::default()),
        }
    }

    fn describe_kind(&self) -> &'static str {
        match self {
            Self::Null | Self::Scalar(_) => "a scalar",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
        }
    }

    /// Returns the Arrow type. A path that had only nulls has the type text.
    pub fn to_data_type(&self) -> DataType {
        match self {
            Self::Null => DataType::Utf8,
            Self::Scalar(profile) => profile.to_data_type(),
            Self::Array(element_type) => DataType::new_list(element_type.to_data_type(), true),
            Self::Object(object_type) => {
                let to_field = |field: &ObjectField| {
                    Field::new(&field.key, field.value_type.to_data_type(), true)
                };
                DataType::Struct(object_type.fields.iter().map(to_field).collect())
            }
        }
    }

    /// Whether numbers or booleans must be read as text, which DataFusion's scan does not do.
    pub fn is_coercion_required(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Scalar(profile) => {
                profile.to_data_type() == DataType::Utf8
                    && (profile.has_booleans || profile.has_integers || profile.has_doubles)
            }
            Self::Array(element_type) => element_type.is_coercion_required(),
            Self::Object(object_type) => {
                object_type.fields.iter().any(|field| field.value_type.is_coercion_required())
            }
        }
    }

    /// Returns the number, counted from 1, of the last object that had `key`.
    pub fn find_last_object(&self, key: &str) -> Option<u64> {
        let Self::Object(object_type) = self else { return None };
        object_type.index_by_key.get(key).map(|&index| object_type.fields[index].last_object)
    }

    /// Counts the distinct keys, at all depths.
    pub fn count_keys(&self) -> usize {
        match self {
            Self::Null | Self::Scalar(_) => 0,
            Self::Array(element_type) => element_type.count_keys(),
            Self::Object(object_type) => {
                object_type.fields.iter().map(|field| 1 + field.value_type.count_keys()).sum()
            }
        }
    }
}

impl ObjectType {
    fn observe_object(&mut self, object: &str, depth: usize) -> Result<(), TypeConflict> {
        self.object_count += 1;
        for Member { key, value } in parse_members(object)? {
            let index = self.index_by_key.get(&*key).copied().unwrap_or_else(|| {
                self.index_by_key.insert(key.to_string(), self.fields.len());
                let key = key.to_string();
                self.fields.push(ObjectField { key, value_type: JsonType::Null, last_object: 0 });
                self.fields.len() - 1
            });
            let field = &mut self.fields[index];
            if field.last_object == self.object_count {
                return Err(format!("an object has the key {key} twice").into());
            }
            field.last_object = self.object_count;
            field.value_type.observe_value(value, depth + 1).map_err(|mut conflict| {
                conflict.reversed_path.push(key.into_owned());
                conflict
            })?;
        }
        Ok(())
    }
}

impl ScalarProfile {
    fn observe_scalar(&mut self, value: &str) {
        match value.as_bytes()[0] {
            b't' | b'f' => self.has_booleans = true,
            b'"' if NON_FINITE_STRINGS.contains(&value) => self.has_non_finite_strings = true,
            b'"' => self.has_strings = true,
            _ if memchr::memchr3(b'.', b'e', b'E', value.as_bytes()).is_some() => {
                self.has_doubles = true
            }
            _ => {
                // An integer that overflows has too many digits for any numeric type.
                let integer = value.parse().unwrap_or(i128::MAX - 1);
                self.has_integers = true;
                self.has_inexact_integers |=
                    i128::unsigned_abs(integer) > 1 << 53 && integer as f64 as i128 != integer;
                self.min_integer = self.min_integer.min(integer);
                self.max_integer = self.max_integer.max(integer);
            }
        }
    }

    /// Returns the narrowest exact type. The fallback is text, which preserves the source of any
    /// value.
    fn to_data_type(&self) -> DataType {
        let has_doubles = self.has_doubles || self.has_non_finite_strings;
        let are_integers_within = |min, max| min <= self.min_integer && self.max_integer <= max;
        let max_decimal = 10_i128.pow(MAX_DECIMAL_DIGITS.into()) - 1;
        if self.has_strings || (self.has_booleans && (self.has_integers || has_doubles)) {
            DataType::Utf8
        } else if self.has_booleans {
            DataType::Boolean
        } else if has_doubles {
            if self.has_inexact_integers { DataType::Utf8 } else { DataType::Float64 }
        } else if are_integers_within(i64::MIN.into(), i64::MAX.into()) {
            DataType::Int64
        } else if are_integers_within(0, u64::MAX.into()) {
            DataType::UInt64
        } else if are_integers_within(-max_decimal, max_decimal) {
            DataType::Decimal128(MAX_DECIMAL_DIGITS, 0)
        } else {
            DataType::Utf8
        }
    }
}
