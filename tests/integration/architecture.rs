//! Checks the source tree against docs/architecture.md.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

const ALGORITHMS_SOURCE: &str = "crates/algorithms/src";

/// A module may import only those that precede it.
const ALGORITHM_LAYERS: &[&str] = &[
    "primitives",
    "statistics",
    "constraint",
    "search",
    "itemset",
    "utility",
    "contribution",
    "rule",
    "matching",
    "sequence",
    "episode",
    "graph",
    "significance",
    "hierarchy",
    "infrequent",
    "summary",
    "quantitative",
];

/// A module may import only those that precede it.
const LIBRARY_LAYERS: &[&str] = &[
    "common",
    "encoding",
    "signature",
    "predicate",
    "execution",
    "binding",
    "functions",
    "logical_plan",
    "optimizer",
    "physical_plan",
    "io",
    "render",
    "dataframe",
    "register",
    "cluster",
    "session",
    "cli",
];

fn is_library_import_allowed(importer: &str, imported: &str) -> bool {
    match importer {
        "logical_plan" | "optimizer" | "physical_plan" => imported != "functions",
        "io" => imported == "common",
        "render" => matches!(imported, "common" | "io"),
        _ => true,
    }
}

fn get_project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read_project_file(path: impl AsRef<Path>) -> String {
    fs::read_to_string(get_project_root().join(path)).unwrap()
}

/// Returns the Rust files under `directory`, relative to it.
fn list_rust_files(directory: &str) -> Vec<PathBuf> {
    let root = get_project_root().join(directory);
    let pattern = format!("{}/**/*.rs", glob::Pattern::escape(root.to_str().unwrap()));
    let paths = glob::glob(&pattern).unwrap().map(Result::unwrap);
    paths.map(|path| path.strip_prefix(&root).unwrap().to_owned()).collect()
}

fn is_identifier_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Returns the names that `source` takes from the crate root, through `crate::` or through as many
/// `super::` as the module is deep.
fn find_root_imports(source: &str, module_depth: usize) -> BTreeSet<String> {
    let lines = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let code = Vec::from_iter(lines).join("\n");
    // In an inline test module, `super` is one level deeper.
    let outside_tests = code.split("mod tests {").next().unwrap();
    let mut names = BTreeSet::new();
    for (text, prefix) in [(&*code, "crate::"), (outside_tests, &"super::".repeat(module_depth))] {
        for path in text.split(prefix).skip(1) {
            let group = path.strip_prefix('{').map(|group| group.split('}').next().unwrap());
            for entry in group.map_or(vec![path], |group| group.split(',').collect()) {
                let characters = entry.trim_start().chars();
                names.insert(characters.take_while(|&c| is_identifier_character(c)).collect());
            }
        }
    }
    names.remove("");
    names
}

/// Returns a message for each import that points against `layers` or that `is_allowed` rejects.
/// `root_items` are the items defined in lib.rs. Its re-exports would hide a layer, so they are
/// rejected.
fn find_violations(
    directory: &str,
    layers: &[&str],
    root_items: &[&str],
    is_allowed: fn(&str, &str) -> bool,
) -> Vec<String> {
    let mut violations = Vec::new();
    for path in list_rust_files(directory) {
        let module_path = path.with_extension("");
        let modules: Vec<_> = module_path.iter().map(|name| name.to_str().unwrap()).collect();
        let layer = modules[0];
        if matches!(layer, "lib" | "bin") {
            continue;
        }
        let layer_index = layers.iter().position(|&name| name == layer);
        let layer_index =
            layer_index.unwrap_or_else(|| panic!("module {layer} is not in the layers {layers:?}"));
        let depth = modules.iter().filter(|&&name| name != "mod").count();
        let source = read_project_file(Path::new(directory).join(&path));
        for name in find_root_imports(&source, depth) {
            let is_lower = layers[..layer_index].contains(&&*name) && is_allowed(layer, &name);
            if !(is_lower || name == layer || root_items.contains(&&*name)) {
                violations.push(format!("{} imports {name}", path.display()));
            }
        }
    }
    violations
}

#[test]
fn import_scanner_finds_absolute_relative_and_grouped_paths() {
    let source = "use crate::{io, session::Session};\nuse super::super::render::Table;\n\
                  use super::sibling;\n// crate::comment\nfn f() { crate::cluster::connect() }";
    let expected = ["cluster", "io", "render", "session"].map(String::from);
    assert_eq!(find_root_imports(source, 2), BTreeSet::from(expected));
}

#[test]
fn library_modules_import_only_lower_layers() {
    let violations = find_violations("src", LIBRARY_LAYERS, &[], is_library_import_allowed);
    assert!(violations.is_empty(), "imports that violate the layer order: {violations:#?}");
}

#[test]
fn algorithm_modules_import_only_lower_layers() {
    let root_items = ["Item", "MAX_TOTAL_WEIGHT"];
    let violations = find_violations(ALGORITHMS_SOURCE, ALGORITHM_LAYERS, &root_items, |_, _| true);
    assert!(violations.is_empty(), "imports that violate the layer order: {violations:#?}");
}

#[test]
fn algorithms_crate_has_no_engine_dependency() {
    let manifest = read_project_file("crates/algorithms/Cargo.toml");
    for name in ["arrow", "ballista", "datafusion", "tokio"] {
        assert!(
            !manifest.lines().any(|line| line.starts_with(name)),
            "crates/algorithms must not depend on {name}"
        );
    }
}

#[test]
fn every_upstream_workaround_is_listed_with_an_existing_test() {
    let page = read_project_file("docs/architecture.md");
    let (_, section) = page.split_once("## Upstream workarounds").unwrap();
    let test_paths = ["src", "tests"].into_iter().flat_map(|directory| {
        list_rust_files(directory).into_iter().map(move |path| Path::new(directory).join(path))
    });
    let test_source: String = test_paths.map(read_project_file).collect();

    // The first column of a row has source files, and the last column has tests.
    let list_code_spans = |cell: &'_ str| -> Vec<String> {
        cell.split('`').skip(1).step_by(2).map(String::from).collect()
    };
    let mut listed_files = BTreeSet::new();
    for row in section.lines().filter(|line| line.starts_with("| `")) {
        let cells: Vec<_> = row.trim_matches('|').split(" | ").collect();
        listed_files.extend(list_code_spans(cells[0]).into_iter().map(PathBuf::from));
        let tests = list_code_spans(cells[cells.len() - 1]);
        assert!(!tests.is_empty(), "expected a test name in the last column of {row}");
        for test in tests {
            let is_script = get_project_root().join("tests/slt").join(&test).is_file();
            assert!(
                is_script || test_source.contains(&format!("fn {test}(")),
                "docs/architecture.md lists the test {test}, which does not exist"
            );
        }
    }

    let has_mark =
        |path: &PathBuf| read_project_file(Path::new("src").join(path)).contains("UPSTREAM(");
    let marked_files: BTreeSet<_> = list_rust_files("src").into_iter().filter(has_mark).collect();
    let mismatches = Vec::from_iter(marked_files.symmetric_difference(&listed_files));
    assert!(
        mismatches.is_empty(),
        "files with an UPSTREAM comment or a row in docs/architecture.md, but not both: \
         {mismatches:#?}"
    );
}
