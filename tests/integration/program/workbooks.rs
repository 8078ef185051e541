//! Excel workbooks, generated with the minimum content that the format requires.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::basket_files::read_items;
use super::file_dialects::{CLEAN_CSV, CLEAN_CSV_SCHEMA};
use super::{TestDirectory, assert_contains_all};

/// Builds a workbook from `(name, rows)` pairs. In `rows`, `|` separates cells, the prefix `'`
/// marks text, and `@` marks a date serial number. Merged ranges follow the rows, each after `&`.
fn build_workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    const RELATIONSHIP_NAMESPACE: &str =
        "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add_entry = |name: &str, xml: String| {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let mut sheet_elements = String::new();
    let mut relationships = String::new();
    for (index, (name, rows)) in sheets.iter().enumerate() {
        sheet_elements += &format!(r#"<sheet name="{name}" sheetId="{index}" r:id="r{index}"/>"#);
        relationships += &format!(
            r#"<Relationship Id="r{index}" Type="{RELATIONSHIP_NAMESPACE}/worksheet" Target="worksheets/{index}.xml"/>"#
        );
        let mut parts = rows.split('&');
        let rows = parts.next().unwrap();
        let ranges: String = parts.map(|range| format!(r#"<mergeCell ref="{range}"/>"#)).collect();
        let rows = rows.lines().map(|row| {
            format!("<row>{}</row>", row.split('|').map(format_cell).collect::<String>())
        });
        let rows: String = rows.collect();
        add_entry(
            &format!("xl/worksheets/{index}.xml"),
            format!(
                "<worksheet><sheetData>{rows}</sheetData><mergeCells>{ranges}</mergeCells></worksheet>"
            ),
        );
    }
    let root_relationship = format!(
        r#"<Relationship Id="r" Type="{RELATIONSHIP_NAMESPACE}/officeDocument" Target="xl/workbook.xml"/>"#
    );
    add_entry("_rels/.rels", format!("<Relationships>{root_relationship}</Relationships>"));
    add_entry(
        "xl/workbook.xml",
        format!(
            r#"<workbook xmlns:r="{RELATIONSHIP_NAMESPACE}"><sheets>{sheet_elements}</sheets></workbook>"#
        ),
    );
    add_entry(
        "xl/_rels/workbook.xml.rels",
        format!("<Relationships>{relationships}</Relationships>"),
    );
    let styles = r#"<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs>"#;
    add_entry("xl/styles.xml", format!("<styleSheet>{styles}</styleSheet>"));
    zip.finish().unwrap().into_inner()
}

fn format_cell(text: &str) -> String {
    match text.split_at_checked(1) {
        None => "<c/>".to_owned(),
        Some(("'", text)) => format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#),
        Some(("@", day)) => format!(r#"<c s="1"><v>{day}</v></c>"#),
        Some(_) => format!("<c><v>{text}</v></c>"),
    }
}

#[test]
fn sheet_returns_the_rows_of_the_equivalent_csv() {
    let orders = "|'Sales\n\n|'id|'day|'product|'price|'code\n\
                  |1|@45306|'crème fraîche|2.5|'007\n\n\
                  |1|@45306|'whole milk|1234.25|7\n\
                  |2|@45325|'Müsli|-0.75|'012\n\
                  |'Total|||1236";
    let sheets = [("Cover", "'Report"), ("Orders", orders), ("Other", "'a|'b\n1.234|'2,5\n7")];
    let directory = TestDirectory::with_file("a.xlsx", build_workbook(&sheets));
    assert_eq!(
        directory.query_csv("FROM 'a.xlsx'; DESCRIBE 'a.xlsx'"),
        [CLEAN_CSV, CLEAN_CSV_SCHEMA].concat()
    );
    assert_contains_all(
        &directory.run_dfmine(&["-c", "FROM 'a.xlsx'"]).stderr,
        &["read the sheet Orders"],
    );
    assert_eq!(
        directory.query_csv("FROM read_xlsx('a.xlsx', sheet => 'other')"),
        "a,b\n1.234,2.5\n7.0,\n"
    );
    directory.assert_fails("FROM read_xlsx('a.xlsx', sheet => 'May')", &["Cover, Orders, Other"]);
}

#[test]
fn non_xlsx_file_is_rejected() {
    TestDirectory::with_file("a.xlsx", CLEAN_CSV)
        .assert_fails("FROM 'a.xlsx'", &["a.xlsx cannot be read as"]);
    TestDirectory::with_file("a.xls", CLEAN_CSV)
        .assert_fails("FROM 'a.xls'", &["save the workbook as .xlsx"]);
}

fn write_sheet(rows: &str) -> TestDirectory {
    TestDirectory::with_file("a.xlsx", build_workbook(&[("Data", rows)]))
}

#[test]
fn text_cells_and_numbers_keep_their_digits() {
    let directory = write_sheet("'section|'size|'count\n'3.2|'XL|'4\n'3.20|0.375|5");
    let sql = "SELECT section, size, count + 1 AS next FROM 'a.xlsx'";
    assert_eq!(directory.query_csv(sql), "section,size,next\n3.2,XL,5\n3.20,0.375,6\n");
}

#[test]
fn merged_cell_has_its_value_in_every_row() {
    let directory =
        write_sheet("'Trees\n'plot|'tree\n7|'ash\n|'elm\n|'oak\n8|'ash\n|'yew&A1:B1&A3:A5");
    assert_eq!(
        directory.query_csv("FROM 'a.xlsx'"),
        "plot,tree\n7,ash\n7,elm\n7,oak\n8,ash\n,yew\n"
    );
}

#[test]
fn sheet_of_mostly_single_items_is_read_as_baskets() {
    let directory =
        write_sheet("'ash|'elm\n'red oak\n'elm\n'ash\n'yew\n'elm\n'ash\n'elm|'ash|'yew");
    let expected = "ash+elm\nred oak\nelm\nash\nyew\nelm\nash\nelm+ash+yew\n";
    assert_eq!(read_items(&directory, "'a.xlsx'"), expected);
    assert_eq!(read_items(&directory, "read_baskets('a.xlsx', sheet => 'Data')"), expected);
}

#[test]
fn table_that_continues_on_another_sheet_requires_sheet_option() {
    let sheets = [("May", "'id|'tree\n1|'ash"), ("June", "'id|'tree\n2|'elm")];
    let directory = TestDirectory::with_file("a.xlsx", build_workbook(&sheets));
    directory.assert_fails("FROM 'a.xlsx'", &["May and June", "sheet => 'May'"]);
    assert_eq!(
        directory.query_csv("FROM read_xlsx('a.xlsx', sheet => 'June')"),
        "id,tree\n2,elm\n"
    );
}
