//! The declaration of a reader's option.

/// An option of a reader, whose value has the type `T`.
///
/// Each option is one constant. A reader lists it with [`Self::to_documentation`], which makes the
/// name valid in a call, and reads it with `ReaderCall::parse_option`.
pub struct ReaderOption<T> {
    /// The name in SQL.
    pub name: &'static str,
    /// The text for the reference and for `.help`.
    pub description: &'static str,
    /// The valid values, as the end of the sentence "`name` must be ...".
    pub expected: &'static str,
    /// Converts the text of an argument. Returns `None` if it is invalid.
    pub parse: fn(&str) -> Option<T>,
}

impl<T> ReaderOption<T> {
    /// Returns the same option with a `description` that is specific to one reader.
    pub const fn with_description(self, description: &'static str) -> Self {
        Self { description, ..self }
    }

    /// Returns the name and the description, as an element of `Reader::options`.
    pub const fn to_documentation(&self) -> (&'static str, &'static str) {
        (self.name, self.description)
    }
}

impl ReaderOption<bool> {
    /// Declares an option that is `true` or `false`.
    pub const fn new_boolean(name: &'static str, description: &'static str) -> Self {
        Self { name, description, expected: "true or false", parse: |text| text.parse().ok() }
    }
}
