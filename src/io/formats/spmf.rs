//! The metadata lines of SPMF's text formats: comments, and item names such as `@ITEM=1=apple`.

use hashbrown::{HashMap, HashSet};

const ITEM_PREFIX: &str = "@ITEM=";

/// Whether SPMF treats `line` as a comment or as metadata.
pub fn is_metadata(line: &str) -> bool {
    line.trim_start().starts_with(['#', '%', '@'])
}

/// Maps item codes to the names declared in `@ITEM` lines. Distinct codes map to distinct names.
#[derive(Default)]
pub struct ItemNames {
    entries: HashMap<String, ItemNameEntry>,
    output_names: HashSet<String>,
    /// Whether an item preceded the first `@ITEM` line. All items of the file then keep their
    /// codes.
    keeps_codes: bool,
}

/// The names of one item code.
struct ItemNameEntry {
    declared_name: String,
    /// `declared_name`, followed by the code if another item already has that name.
    output_name: String,
}

impl ItemNames {
    /// Records the name if `line` is an `@ITEM` line, and ignores any other metadata.
    ///
    /// # Errors
    /// If the line is malformed, or if its code already has another name.
    pub fn read_metadata(&mut self, line: &str) -> Result<(), String> {
        let Some(definition) = line.trim().strip_prefix(ITEM_PREFIX) else { return Ok(()) };
        let Some((code, name)) = definition.split_once('=') else {
            return Err(format!("expected {ITEM_PREFIX}code=name, not '{line:.60}'"));
        };
        let code = code.trim();
        let name = if name.is_empty() { code } else { name.trim() };
        // Code -1 names the event separator.
        if self.keeps_codes || code == "-1" {
            return Ok(());
        }
        let known_name = &self.get_or_insert(code, name).declared_name;
        if known_name != name {
            return Err(format!(
                "item {code} is named '{name}' here, but was '{known_name}' above; \
                 give each item one {ITEM_PREFIX} line, before its first use"
            ));
        }
        Ok(())
    }

    /// The name of the item `code`, which is the code itself if no line has named it.
    #[inline]
    pub fn get_name<'a>(&'a mut self, code: &'a str) -> &'a str {
        if self.entries.is_empty() {
            self.keeps_codes = true;
            return code;
        }
        &self.get_or_insert(code, code).output_name
    }

    fn get_or_insert(&mut self, code: &str, name: &str) -> &ItemNameEntry {
        self.entries.entry_ref(code).or_insert_with(|| {
            let mut output_name = name.to_owned();
            while !self.output_names.insert(output_name.clone()) {
                output_name = format!("{output_name} ({code})");
            }
            ItemNameEntry { declared_name: name.to_owned(), output_name }
        })
    }
}
