//! The context in which a reader opens its files.

use datafusion::catalog::Session;
use datafusion::common::{Result, exec_err, plan_err};

use super::ReaderArguments;
use super::option::ReaderOption;
use crate::common::interrupt::Interrupt;
use crate::common::monitor::Monitor;
use crate::io::files::listed_file::ListedFile;

/// One call of a reader, with the files that its path matches.
pub struct ReaderCall<'a> {
    /// The name of the reader, for error messages.
    pub function_name: &'static str,
    pub arguments: &'a ReaderArguments,
    /// At least one file, sorted by name.
    pub files: &'a [ListedFile],
    pub session: &'a dyn Session,
}

impl ReaderCall<'_> {
    /// Returns the value of `option`, or `None` if the call does not set it.
    ///
    /// # Errors
    ///
    /// If the argument is not a valid value of `option`.
    pub fn parse_option<T>(&self, option: &ReaderOption<T>) -> Result<Option<T>> {
        self.parse_option_with_check(option, |_| true)
    }

    /// As [`Self::parse_option`], for an option whose valid values depend on another option or on
    /// the file. A value for which `is_valid` returns false is an error.
    pub fn parse_option_with_check<T>(
        &self,
        option: &ReaderOption<T>,
        is_valid: impl FnOnce(&T) -> bool,
    ) -> Result<Option<T>> {
        let ReaderOption { name, expected, parse, .. } = option;
        let Some(text) = self.arguments.find_option(name) else { return Ok(None) };
        match parse(text).filter(is_valid) {
            Some(value) => Ok(Some(value)),
            None => plan_err!("{}: {name} must be {expected}, not '{text}'", self.function_name),
        }
    }

    /// Whether the [`Interrupt`] of the session is raised.
    pub fn is_interrupted(&self) -> bool {
        let interrupt = self.session.config().get_extension::<Interrupt>();
        interrupt.is_some_and(|interrupt| interrupt.is_raised())
    }

    /// Returns an error if the [`Interrupt`] of the session is raised.
    pub fn check_interrupted(&self) -> Result<()> {
        if self.is_interrupted() {
            return exec_err!("{}: interrupted", self.arguments.path);
        }
        Ok(())
    }

    /// Adds a note for the user that describes an automatic decision, such as a skipped title.
    pub fn add_note(&self, note: String) {
        if let Some(monitor) = self.session.config().get_extension::<Monitor>() {
            monitor.add_note(note);
        }
    }
}
