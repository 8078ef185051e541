//! The interactive shell, through a pseudo-terminal of 80 columns.

use rexpect::process::WaitStatus;
use rexpect::session::{PtySession, spawn_command};

use super::{TestDirectory, assert_contains_all};

/// Enumerates 2^60 itemsets, so it runs until it is interrupted.
const ENDLESS_QUERY: &str =
    "SELECT sum(count) FROM frequent_itemsets((SELECT range(60) AS items), min_count => 1);";

struct Terminal(PtySession);

impl Terminal {
    fn start(directory: &TestDirectory, arguments: &[&str]) -> Self {
        let mut command = directory.create_command();
        command.args(arguments).env("TERM", "xterm");
        Self(spawn_command(command, Some(60_000)).unwrap())
    }

    /// Waits until the line editor reads input, which it signals by enabling bracketed paste.
    fn wait_for_prompt(&mut self) -> &mut Self {
        self.read_until("\x1b[?2004h");
        self
    }

    fn send_keys(&mut self, keys: &str) -> &mut Self {
        self.0.send(keys).unwrap();
        self.0.flush().unwrap();
        self
    }

    /// Waits for `text`, and returns the output that precedes it.
    fn read_until(&mut self, text: &str) -> String {
        self.0.exp_string(text).unwrap()
    }

    fn wait_for_exit(&mut self) -> i32 {
        self.0.exp_eof().unwrap();
        match self.0.process().wait().unwrap() {
            WaitStatus::Exited(_, exit_code) => exit_code,
            other => panic!("expected WaitStatus::Exited, got {other:?}"),
        }
    }
}

#[test]
fn repl_supports_multiline_input_error_recovery_and_history() {
    let directory = TestDirectory::new();
    let mut terminal = Terminal::start(&directory, &[]);
    terminal.wait_for_prompt().send_keys("SELEC 1;\r").read_until("Error: ");
    assert_contains_all(
        &terminal.wait_for_prompt().send_keys("SELECT 6 *\r7;\r").read_until(" 42 "),
        &["\x1b[1;32mSELECT"],
    );
    assert_eq!(terminal.wait_for_prompt().send_keys("\x04").wait_for_exit(), 0);
    Terminal::start(&directory, &[]).wait_for_prompt().send_keys("\x1b[A\r").read_until(" 42 ");
}

#[test]
fn tab_completes_every_kind_of_name() {
    let directory = TestDirectory::with_file("data/orders.csv", "Order No,product\n1,tea\n2,tea\n");
    let mut terminal = Terminal::start(&directory, &["data/orders.csv"]);
    terminal.wait_for_prompt().send_keys(".mo\tcs\t\r");
    terminal
        .wait_for_prompt()
        .send_keys("SELE\t max(produ\t) AS p FROM ord\t;\r")
        .read_until("p\r\ntea\r\n");
    let mining_keys = "SELECT count FROM frequent_i\t'da\tor\t, min_cou\t2);\r";
    terminal.wait_for_prompt().send_keys(mining_keys).read_until("count\r\n2\r\n");
    terminal
        .wait_for_prompt()
        .send_keys("FROM orders SELECT sum(\"Ord\t) AS s;\r")
        .read_until("s\r\n3\r\n");
}

#[test]
fn long_query_shows_progress_and_ctrl_c_returns_to_the_prompt() {
    let directory = TestDirectory::new();
    let mut terminal = Terminal::start(&directory, &["--threads", "1"]);
    assert_contains_all(
        &terminal
            .wait_for_prompt()
            .send_keys(ENDLESS_QUERY)
            .send_keys("\r")
            .read_until("patterns found"),
        &["1 row loaded", "% searched"],
    );
    terminal.send_keys("\x03").read_until("Interrupted");
    terminal.wait_for_prompt().send_keys("SELECT 6 * 7;\r").read_until(" 42 ");
}

#[test]
fn ctrl_c_aborts_a_script_and_preserves_the_output_file() {
    let directory = TestDirectory::with_file("a.csv", "earlier");
    let mut terminal = Terminal::start(&directory, &["-o", "a.csv", "-c", ENDLESS_QUERY]);
    terminal.read_until("Ctrl-C stops");
    assert_eq!(terminal.send_keys("\x03").wait_for_exit(), 130);
    assert_eq!(directory.read_file("a.csv"), "earlier");
}

#[test]
fn table_fits_the_terminal_and_reports_omitted_rows_and_columns() {
    let sql = "SELECT repeat('word ', 20) AS a, repeat('x', 30) AS b, repeat('y', 30) AS c, \
               repeat('z', 30) AS d FROM range(100000)";
    let output = Terminal::start(&TestDirectory::new(), &["-c", sql]).0.exp_eof().unwrap();
    assert_contains_all(
        &output.replace("\r\n", " "),
        &["100,000 rows, the first 40 shown", "1 column: d"],
    );
    assert_eq!(output.matches("word").count(), 40 * 20);
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let directory = TestDirectory::with_file("a.csv", "\x1b]0;name\x07,n\n\x1b[31mred\u{9b},1\n");
    let commands = ["table", "csv", "json", "markdown", "html"]
        .map(|mode| format!(".mode {mode}\nFROM 'a.csv';\n"));
    let script = commands.concat() + "SELECT nothing FROM 'a.csv'";
    let output = Terminal::start(&directory, &["-c", &script]).0.exp_eof().unwrap();
    assert_eq!(output.matches("31mred").count(), 5);
    assert!(
        !output.contains("\x1b]")
            && !output.contains("\x1b[31m")
            && !output.contains("\u{c2}\u{9b}")
    );
}

#[test]
fn failed_statement_leaves_its_table_unchanged() {
    let directory = TestDirectory::new();
    let mut terminal = Terminal::start(&directory, &["--threads", "2"]);
    terminal.wait_for_prompt().send_keys("CREATE TABLE t AS SELECT 40 AS n UNION ALL SELECT 2;\r");
    for statement in [
        "CREATE OR REPLACE TABLE t AS SELECT 1 / (n - 2) FROM t;\r",
        "CREATE OR REPLACE EXTERNAL TABLE t STORED AS CSV LOCATION 'missing.csv';\r",
        "UPDATE t SET n = 1 / (n - 2);\r",
        "INSERT INTO t SELECT 1 / (n - 2) FROM t;\r",
    ] {
        terminal.wait_for_prompt().send_keys(statement).read_until("Error: ");
        terminal.wait_for_prompt().send_keys("SELECT sum(n) FROM t;\r").read_until(" 42 ");
    }
}
