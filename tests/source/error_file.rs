use reach_import::source::{ErrorFile, error_file_name};

use crate::reading::{IMPORT, template, workbook};

/// Puts the tracking id in place of a cell that holds only `#`.
fn with_id(text: &str) -> String {
    text.replace(",#,", &format!(",{IMPORT},")).replace(";#;", &format!(";{IMPORT};"))
}

#[test]
fn it_is_named_after_its_source() {
    assert_eq!(error_file_name("Spring 2026.v2.CSV"), "Spring 2026.v2-Error.CSV");
    assert_eq!(error_file_name("scores"), "scores-Error");
}

#[test]
fn it_holds_the_rows_as_they_came_with_their_number_and_error() {
    let contents = template(&["ID"]).read("Title\nid;Note\nS37;\" a;b\"\n");
    assert_eq!(
        contents.error_text("Too long."),
        &*with_id("\u{feff}id;Note;Import Tracking Id;Import Row;Import Error\r\nS37;\" a;b\";#;3;Too long.\r\n")
    );
}

#[test]
fn formulas_stay_text_and_come_back_unchanged() {
    let everything = template(&["ID", "=Sum", "C", "D", "E", "F", "G"]);
    let contents = everything.read("ID,=Sum,C,D,E,F,G\n=1+1,+1 555 0100,@x,-x,-12.5,'=kept,'tis\n");
    let text = contents.error_text("=bad");
    assert_eq!(
        text,
        &*with_id(
            "\u{feff}ID,' =Sum,C,D,E,F,G,Import Tracking Id,Import Row,Import Error\r\n\
         ' =1+1,' +1 555 0100,' @x,' -x,' -12.5,' '=kept,'tis,#,2,' =bad\r\n"
        )
    );
    let without_error = text.replace(",Import Error", "").replace(",' =bad", "");
    let without_both =
        without_error.replace(",Import Tracking Id,Import Row", "").replace(&format!(",{IMPORT},2\r"), "\r");
    let as_workbook = workbook(&[("Mended", &without_both[3..])]);
    for file in [text.into_bytes(), without_error.into(), without_both.into(), as_workbook] {
        assert_eq!(everything.read(file).values(), [["=1+1", "+1 555 0100", "@x", "-x", "-12.5", "'=kept", "'tis"]]);
    }
}

#[test]
fn other_programs_guards_and_invisible_marks_come_off() {
    let read = |cell: &str| template(&["A"]).read(format!("A,B\n{cell},x\n")).values()[0][0].to_owned();
    for (cell, value) in [
        ("'00417", "00417"),
        ("=\"00417\"", "00417"),
        ("\"=\"\"MAR1\"\"\"", "MAR1"),
        ("'-4.0", "-4.0"),
        ("'+1 (555) 0100", "+1 (555) 0100"),
        ("S\u{200b}1", "S1"),
        ("\u{202a}+1 555 0100\u{202c}", "+1 555 0100"),
        ("\u{feff}zoë@example.com", "zoë@example.com"),
        ("山田\u{200b}", "山田"),
    ] {
        assert_eq!(read(cell), value);
    }
    for kept in ["'+' means more", "'-ish", "'t Hart", "'09", "'80s", "علی\u{200c}رضا", "👩\u{200d}🎓"] {
        assert_eq!(read(kept), kept);
    }
}

#[test]
fn what_a_spreadsheet_would_retype_is_guarded_and_comes_back() {
    let retyped = [
        "0011552",
        "202601000123",
        "1-2",
        "MAR1",
        "2026-01",
        "3/4/2001",
        "2001-03-04",
        "14 Apr 2001",
        "1E5",
        "4.0",
        "50%",
        "true",
    ];
    let plain = ["11552", "0", "S0037", "02134-1000", "555-0100", "12 Elm Street", "Mary"];
    for cell in retyped.iter().chain(&plain) {
        let text = template(&["A"]).read(format!("A,B\n{cell},x\n")).error_text("Bad.");
        assert_eq!(text.contains(&format!("\n' {cell},")), retyped.contains(cell), "{text}");
        assert_eq!(template(&["A"]).read(text).values(), [[*cell]]);
    }
}

#[test]
fn a_row_of_the_wrong_width_fails_until_its_mark_is_deleted() {
    let students = template(&["ID", "Name", "City"]);
    for (row, written) in [
        ("1,Elm", &*with_id("1,Elm,#MISALIGNED!,#,2,Bad.")),
        ("1,Quill, Bo,", &*with_id("1,Quill, Bo,#,2,Bad.,,#MISALIGNED!")),
    ] {
        let text = students.read(format!("ID,Name,City\n{row}\n")).error_text("Bad.");
        assert!(text.ends_with(&format!("\r\n{written}\r\n")), "{text}");
        let second = students.read(&text).error_text("Bad.");
        assert_eq!(second, text);
        let without_report =
            text.replace(",Import Tracking Id,Import Row,Import Error", ",,,").replace(&*with_id(",#,2,Bad."), "");
        for unmended in [text.clone().into(), workbook(&[("Saved", &without_report[3..])]), without_report.into_bytes()]
        {
            assert_eq!(students.read(unmended).defective(), [2]);
        }
        let mended = students.read(text.replace(written, &with_id("1,Bo,Elm,#,2,Bad.")));
        assert_eq!((mended.values(), mended.defective()), (vec![vec!["1", "Bo", "Elm"]], vec![]));
    }
}

#[test]
fn the_same_settings_read_it_and_a_second_failure_replaces_the_report() {
    let settings = template(&["ID", "Name"])
        .with(|options| (options.header_row, options.encoding) = (Some(3), Some("windows-1252".into())));
    let first = settings.read(b"Title\n\nID,Name\n1,Zo\xeb\n").error_file("First.");
    assert_eq!(
        settings.read(first).error_text("Second."),
        &*with_id("\u{feff}ID,Name,Import Tracking Id,Import Row,Import Error\r\n1,Zoë,#,2,Second.\r\n")
    );
}

#[test]
fn a_row_with_a_cell_too_many_keeps_it_and_fails_until_mended() {
    let students = template(&["ID", "Name", "City"]);
    let text = students.read("ID,Name,City\n1,Quill, Bo,Elm\n").error_text("Bad.");
    assert!(text.ends_with(&*with_id("\r\n1,Quill, Bo,#,2,Bad.,Elm,#MISALIGNED!\r\n")), "{text}");
    let text = text.replace(",#MISALIGNED!", "");

    let saved_by_excel = text.replace("Import Error", "Import Error,");
    let shifted_left = text.replace("Quill, Bo,", "Bo Quill,");
    for unmended in [&text, &saved_by_excel, &shifted_left] {
        let again = students.read(unmended);
        assert_eq!(again.defective(), [2], "{unmended}");
        let second = again.error_text("Still bad.");
        assert!(second.contains(",Elm"), "{second}");
        assert_eq!(students.read(second).defective(), [2]);
    }

    let mended = students
        .read(text.replace(&*with_id("Quill, Bo,#,2,Bad.,Elm"), &with_id("Bo Quill,Elm,#,2,Bad.,\r\n2,Cy,Ash")));
    assert_eq!(mended.values(), [["1", "Bo Quill", "Elm"], ["2", "Cy", "Ash"]]);
    assert!(mended.defective().is_empty());
}

#[test]
fn it_can_be_finished_on_another_thread() {
    let shape = template(&["ID"]).read("ID\n").shape;
    let error_file = ErrorFile::create(tempfile::tempfile().unwrap(), &shape, IMPORT).unwrap();
    let file = std::thread::spawn(move || error_file.finish().unwrap()).join().unwrap();
    assert_eq!(
        template(&["ID"]).try_read_file(file, "a.csv").unwrap().shape.columns,
        ["ID", "Import Tracking Id", "Import Row", "Import Error"]
    );
}
