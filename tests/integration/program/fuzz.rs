//! A mutated text file produces rows or an error that names the file, and never a panic.
//!
//! `FUZZ_ROUNDS=100000 cargo test --release fuzz` runs it for longer.

use datafusion::prelude::SessionContext;
use datafusion_mining::{READERS, register_readers};
use fastrand::Rng;

use super::TestDirectory;
use super::file_dialects::CLEAN_CSV;

const SAMPLES: &[&str] = &[
    CLEAN_CSV,
    "Sales;;\n\nday;cost;note\n31.01.2024 1:05 PM;(1.234,50 €);\"a\"\"\nb\"\n1 Feb 24;1e-5;\nTotal;3;\n",
    "a,b,c\nb\n\"c,d\",a\n",
    "1 2 -1 3 -1 -2\n<4> 2 -1 -2\n",
    "t # 0\nv 0 C\nv 1 O\ne 0 1 2\nt # 1\nv 0 C\n",
];
/// Calls whose options fix the layout, so that ambiguous files also reach the scan.
const EXPLICIT_CALLS: [(&str, &str); 2] = [
    ("read_csv", ", skip => 0, header => false, null_padding => true, keep_total => true"),
    ("read_baskets", ", separator => ',', header => false, skip_columns => 1"),
];
const FRAGMENTS: &[&str] = &[
    ",",
    ";",
    "\t",
    " ",
    "\"",
    "\n",
    "\r",
    ".",
    "-",
    "/",
    ":",
    "0",
    "e",
    "'",
    "\0",
    "é",
    "€",
    "\u{a0}",
    "\u{feff}",
    "sep=",
    "# ",
    "99999999999999999999",
    "-1",
    "-2",
    "NaN",
    "Total",
    "2024-02-30",
];

fn generate_mutated_sample(rng: &mut Rng) -> Vec<u8> {
    let mut bytes = rng.choice(SAMPLES).unwrap().as_bytes().to_vec();
    for _ in 0..rng.usize(1..8) {
        let start = rng.usize(..=bytes.len());
        let end = rng.usize(start..=bytes.len().min(start + 12));
        match rng.u8(..16) {
            0 => bytes.insert(start, rng.u8(..)),
            1 => bytes.truncate(start),
            2..=5 => drop(bytes.drain(start..end)),
            6..=7 => bytes.extend_from_within(start..end),
            _ => drop(bytes.splice(start..start, rng.choice(FRAGMENTS).unwrap().bytes())),
        }
    }
    bytes
}

#[tokio::test]
async fn readers_never_panic_on_mutated_text() {
    let round_count =
        std::env::var("FUZZ_ROUNDS").map_or(150, |round_count| round_count.parse().unwrap());
    let ctx = SessionContext::new();
    let directory = TestDirectory::new();
    register_readers(&ctx).unwrap();
    let mut success_count = 0;
    for seed in 0..round_count {
        let name = format!("{seed}.txt");
        let bytes = generate_mutated_sample(&mut Rng::with_seed(seed));
        directory.write_file(&name, &bytes);
        let readers = READERS.iter().filter(|reader| reader.name != "read_xlsx");
        for (reader, options) in readers.map(|reader| (reader.name, "")).chain(EXPLICIT_CALLS) {
            let sql = format!(
                "SELECT * FROM {reader}('{}'{options})",
                directory.resolve_path(&name).display()
            );
            match async { ctx.sql(&sql).await?.collect().await }.await {
                Ok(_) => success_count += 1,
                Err(error) => {
                    let error = error.to_string();
                    let text = String::from_utf8_lossy(&bytes);
                    assert!(
                        error.contains(&name),
                        "expected the file name {name} in the error for input {text:?}: {error}"
                    );
                    // The scan reports a changed file if a cell does not have the inferred type.
                    assert!(
                        !error.contains("changed"),
                        "the scan rejected an inferred type for input {text:?}: {error}"
                    );
                }
            }
        }
        std::fs::remove_file(directory.resolve_path(&name)).unwrap();
    }
    assert!(
        success_count > round_count,
        "expected more than {round_count} successful reads, got {success_count}"
    );
}
