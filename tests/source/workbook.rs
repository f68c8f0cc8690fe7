use reach_import::source::{CellKind, Format as FileFormat};
use rust_xlsxwriter::{Format, Formula, Workbook};

use crate::reading::{Contents, FIRST_SHEET, edited, template, workbook};

/// A stored number, its format, and what it should be read as.
const NUMBERS: &[(f64, &str, &str, CellKind)] = &[
    (1450.0, "General", "1450", CellKind::Number),
    (0.1 + 0.2, "General", "0.3", CellKind::Number),
    (-1234.567, "#,##0.00", "-1234.567", CellKind::Number),
    (0.000_000_12, "0.00E+00", "0.00000012", CellKind::Number),
    (123_456_789_012_345.0, "General", "123456789012345", CellKind::Number),
    (1e21, "General", "1000000000000000000000", CellKind::Number),
    (2134.0, "00000", "02134", CellKind::Number),
    (21_340_001.0, "00000\\-0000", "02134-0001", CellKind::Text),
    (2134.0, "[<=99999]00000;00000\\-0000", "02134", CellKind::Number),
    (21_340_001.0, "[<=99999]00000;00000\\-0000", "02134-0001", CellKind::Text),
    (2134.0, "[>99999]00000-0000;00000", "02134", CellKind::Number),
    (417.0, "[$-409]00000_);@", "00417", CellKind::Number),
    (417.0, "\"S\"00000", "S00417", CellKind::Text),
    (5.0, "00\" kg\"", "5", CellKind::Number),
    (1_234_567_890_123_450.0, "0000\\-0000\\-0000\\-0000", "1234567890123450", CellKind::Number),
    (46114.0, "m/d/yyyy", "2026-04-02", CellKind::Date),
    (46114.4375, "d.m.yyyy h:mm", "2026-04-02T10:30:00", CellKind::Date),
    (46_114.999_999_999, "yyyy-mm-dd hh:mm", "2026-04-03", CellKind::Date),
    (0.4375, "h:mm", "10:30:00", CellKind::Text),
];

fn typed_workbook() -> Vec<u8> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet().set_name("Applicants").unwrap();
    sheet.write(0, 0, "Spring applicants").unwrap().write(2, 1, "Value").unwrap();
    sheet.write(3, 1, "0037").unwrap().write(4, 1, "=1+1").unwrap().write(5, 1, true).unwrap();
    sheet.write(6, 1, Formula::new("=2+3").set_result("5")).unwrap();
    sheet.write(7, 1, Formula::new("=1/0").set_result("#DIV/0!")).unwrap();
    for (row, (number, format, ..)) in (9..).zip(NUMBERS) {
        sheet.write_with_format(row, 1, *number, &Format::new().set_num_format(*format)).unwrap();
    }
    workbook.save_to_buffer().unwrap()
}

fn typed_values(contents: &Contents) -> Vec<(&str, CellKind)> {
    contents.rows.iter().map(|row| row.cell(contents.shape.positions[0])).map(|cell| (cell.text, cell.kind)).collect()
}

#[test]
fn cells_are_read_with_their_kind() {
    let contents = template(&["Value"]).read(typed_workbook());
    let mut expected = vec![
        ("0037", CellKind::Text),
        ("=1+1", CellKind::Text),
        ("TRUE", CellKind::Text),
        ("5", CellKind::Number),
        ("#DIV/0!", CellKind::Error),
    ];
    expected.extend(NUMBERS.iter().map(|(_, _, text, kind)| (*text, *kind)));
    assert_eq!(typed_values(&contents), expected);
    assert_eq!(contents.numbers()[..6], [4, 5, 6, 7, 8, 10]);
    assert_eq!(contents.notes, ["Rows 1 to 2 are above the header and were not imported."]);
}

#[test]
fn the_error_file_is_a_workbook_that_reads_back_with_the_same_settings() {
    let settings =
        template(&["Value"]).with(|options| (options.sheet, options.header_row) = (Some("applicants".into()), Some(3)));
    let contents = settings.read(typed_workbook());
    let second = settings.read(settings.read(contents.error_file("First.")).error_file(&"x".repeat(40_000)));
    assert_eq!(typed_values(&second), typed_values(&contents));
    assert_eq!(second.shape.columns, ["", "Value", "Import Tracking Id", "Import Row", "Import Error"]);
    assert_eq!((second.rows[0].cell(3).text, second.rows[0].cell(4).text.len()), ("2", 32_767));
}

#[test]
fn the_1904_date_system_is_honoured() {
    let bytes = edited(&typed_workbook(), "xl/workbook.xml", "<workbookPr ", "<workbookPr date1904=\"1\" ");
    assert!(typed_values(&template(&["Value"]).read(bytes)).contains(&("2030-04-03", CellKind::Date)));
}

#[test]
fn a_formula_that_was_never_calculated_is_an_error_not_a_blank() {
    for result in ["", "<v></v>", "<v/>"] {
        let bytes = edited(&typed_workbook(), FIRST_SHEET, "<f>2+3</f><v>5</v>", &format!("<f>2+3</f>{result}"));
        assert_eq!(typed_values(&template(&["Value"]).read(bytes))[3], ("#UNCALCULATED!", CellKind::Error));
    }
}

#[test]
fn the_sheet_with_the_wanted_columns_is_read() {
    let students = template(&["ID", "Name"]);
    let contents = students.read(workbook(&[("Read me", "Notes"), ("Spring", "name,id\nAda,1\n\n,2")]));
    assert_eq!(contents.values(), [["1", "Ada"], ["2", ""]]);
    assert_eq!(contents.shape.format, FileFormat::Workbook { sheet: "Spring".into() });
    students
        .assert_refuses(workbook(&[("Read me", ""), ("Spring", "ID,Names")]), "row 1 of the sheet \"Spring\" lacks");
}

#[test]
fn several_fitting_sheets_need_the_setting() {
    let bytes = workbook(&[("Spring", "ID\n1"), ("Fall", "ID\n2")]);
    let on_sheet = |name: &str| template(&["ID"]).with(|options| options.sheet = Some(name.into()));
    template(&["ID"]).assert_refuses(&bytes, "\"Spring\", \"Fall\" all have the template's columns. Set sheet");
    on_sheet("Winter")
        .assert_refuses(&bytes, "no sheet \"Winter\". Set sheet under [source] to one of \"Spring\", \"Fall\"");
    assert_eq!(on_sheet("Fall").read(&bytes).values(), [["2"]]);

    let fall_hidden = edited(&bytes, "xl/workbook.xml", "name=\"Fall\"", "name=\"Fall\" state=\"hidden\"");
    assert_eq!(template(&["ID"]).read(fall_hidden).values(), [["1"]]);
}

#[test]
fn a_damaged_workbook_is_refused() {
    let (ids, bytes) = (template(&["ID"]), workbook(&[("Spring", "ID\n1\n2")]));
    ids.assert_refuses(&bytes[..bytes.len() / 2], "damaged");
    ids.assert_refuses(edited(&bytes, FIRST_SHEET, "</sheetData>", ""), "damaged at or after row 3");
    ids.assert_refuses(edited(&bytes, FIRST_SHEET, "r=\"A3\"", "r=\"A1\""), "out of order");
    ids.assert_refuses(workbook(&[("Spring", "")]), "The file is empty");
}

#[test]
fn legacy_and_encrypted_workbooks_are_refused_by_name() {
    for (stream, phrase) in [("Workbook", "old Excel 97-2003 format"), ("EncryptedPackage", "is encrypted")] {
        let mut container = cfb::CompoundFile::create(std::io::Cursor::new(Vec::new())).unwrap();
        container.create_stream(stream).unwrap();
        template(&["ID"]).assert_refuses(container.into_inner().into_inner(), phrase);
    }
}
