use reach_import::source::limits::{CELL_CHARACTERS, COLUMNS, ROW_BYTES, TEXT_FILE_BYTES, WORKBOOK_BYTES};

use crate::reading::{FIRST_SHEET, assert_refused, edited, file_of, template, workbook};

#[test]
fn a_cell_may_be_as_long_as_the_limit_and_no_longer() {
    let cell = "x".repeat(CELL_CHARACTERS);
    assert_eq!(template(&["ID"]).read(format!("ID\n{cell}\n")).rows[0].text_len(), CELL_CHARACTERS);
    template(&["ID"]).assert_refuses(format!("ID\n{cell}x\n"), "Column 1 of line 2 is longer than the limit");
}

#[test]
fn an_endless_line_quote_or_row_is_refused() {
    let ids = template(&["ID"]);
    ids.assert_refuses(format!("ID\n{}", "x".repeat(ROW_BYTES + 1)), "Line 2 is longer than the limit of 4 MiB");
    let lines = format!("{}\n", "x".repeat(1023)).repeat(ROW_BYTES / 1024 + 2);
    ids.assert_refuses(format!("ID\n\"{lines}\"\n"), "column 1 of line 2 is not closed");
    ids.assert_refuses(format!("ID\n{}", "x,".repeat(COLUMNS + 1)), "more than the limit of 20000 columns");
}

#[test]
fn an_oversized_file_is_refused_by_its_length() {
    for (start, limit) in [("ID\n", TEXT_FILE_BYTES), ("PK\x03\x04", WORKBOOK_BYTES)] {
        let file = file_of(start);
        file.set_len(limit + 1).unwrap();
        assert_refused(template(&["ID"]).try_read_file(file, "students"), "is larger than the limit");
    }
}

/// Changes the size that the zip's directory gives for its last part.
fn declaring(mut zip: Vec<u8>, unzipped_size: u32) -> Vec<u8> {
    let entry = zip.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    zip[entry + 24..entry + 28].copy_from_slice(&unzipped_size.to_le_bytes());
    zip
}

#[test]
fn a_zip_bomb_is_refused_whether_or_not_it_admits_its_size() {
    let bytes = workbook(&[("Spring", "ID\n1")]);
    template(&["ID"]).assert_refuses(declaring(bytes.clone(), u32::MAX - 1), "unzips to more than the limit");
    template(&["ID"]).assert_refuses(declaring(bytes, 10), "damaged");
}

#[test]
fn a_workbook_with_an_endless_cell_or_row_is_refused() {
    let (ids, bytes) = (template(&["ID"]), workbook(&[("Spring", "ID\nAda")]));
    let with_text = |text: &str| edited(&bytes, "xl/sharedStrings.xml", "<t>Ada</t>", text);
    let run = format!("<r><t>{}</t></r>", "x".repeat(40_000));
    ids.assert_refuses(with_text(&run), "Column 1 of row 2 is longer than Excel's limit");
    ids.assert_refuses(with_text(&run.repeat(220)), "far longer than the limit");
    ids.assert_refuses(edited(&bytes, FIRST_SHEET, "r=\"A2\"", "r=\"XFD2\""), "more than the limit of 16381 columns");
}
