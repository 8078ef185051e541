//! Runs the code in the manual through the program, and compares the output that the manual shows.
//!
//! Each page is one session, in a directory that has the demo shop as `sales.parquet`.
//!
//! | Code block | Use |
//! |---|---|
//! | Any, with `file=NAME` after its language | Is written to the file `NAME` first |
//! | `sql` | Runs, in page order |
//! | `text`, directly after a `sql` block | Must occur in the session's output |
//! | `sh`, with `test` after its language | Runs after the SQL, with `dfmine` on the `PATH` |

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const SETUP_SQL: &str = "COPY (SELECT * FROM demo_shop(2000)) TO 'sales.parquet';\n";
const PROGRAM: &str = env!("CARGO_BIN_EXE_dfmine");

struct CodeBlock<'a> {
    /// The text after the opening fence.
    info: &'a str,
    code: &'a str,
}

fn parse_code_blocks(markdown: &str) -> Vec<CodeBlock<'_>> {
    let fenced_texts = markdown.split("\n```").skip(1).step_by(2);
    let parts = fenced_texts.map(|text| text.split_once('\n').unwrap_or((text, "")));
    parts.map(|(info, code)| CodeBlock { info, code }).collect()
}

fn list_files(directory: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(directory)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|actual| actual == extension)).collect()
}

/// Asserts that `command` succeeds in `directory`, and returns its standard output.
fn run_command(command: &mut Command, directory: &Path, source: &Path) -> String {
    let output = command.current_dir(directory).output().unwrap();
    assert!(
        output.status.success(),
        "the example {source:?} failed with stderr: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn run_sql(sql: &str, directory: &Path, source: &Path) -> String {
    fs::write(directory.join("page.sql"), [SETUP_SQL, sql].concat()).unwrap();
    let mut command = Command::new(PROGRAM);
    run_command(command.args(["--format", "table", "-f", "page.sql"]), directory, source)
}

fn run_shell_script(script: &str, directory: &Path, source: &Path) {
    let system_path = env::var_os("PATH").unwrap();
    let program_directory = Path::new(PROGRAM).parent().unwrap().to_owned();
    let directories = [program_directory].into_iter().chain(env::split_paths(&system_path));
    let mut command = Command::new("sh");
    command.args(["-ec", script]).env("PATH", env::join_paths(directories).unwrap());
    run_command(&mut command, directory, source);
}

fn check_page(page: &Path) {
    let markdown = fs::read_to_string(page).unwrap();
    let blocks = parse_code_blocks(&markdown);
    let directory = tempfile::tempdir().unwrap();
    for block in &blocks {
        if let Some((_, name)) = block.info.split_once(" file=") {
            fs::write(directory.path().join(name), format!("{}\n", block.code)).unwrap();
        }
    }

    let sql_blocks = blocks.iter().filter(|block| block.info == "sql");
    let sql = Vec::from_iter(sql_blocks.map(|block| block.code)).join("\n");
    let output = run_sql(&sql, directory.path(), page);
    for pair in blocks.windows(2).filter(|pair| pair[0].info == "sql" && pair[1].info == "text") {
        let expected = pair[1].code;
        assert!(output.contains(expected), "{page:?}: expected output\n{expected}\ngot\n{output}");
    }

    for block in blocks.iter().filter(|block| block.info == "sh test") {
        run_shell_script(block.code, directory.path(), page);
    }
}

#[test]
fn every_page_runs_and_prints_the_output_that_it_shows() {
    for page in [list_files("docs", "md"), list_files(".", "md")].concat() {
        check_page(&page);
    }
}

#[test]
fn every_example_script_runs() {
    for script in list_files("sql", "sql") {
        let directory = tempfile::tempdir().unwrap();
        run_sql(&fs::read_to_string(&script).unwrap(), directory.path(), &script);
    }
}
