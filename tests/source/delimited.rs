use reach_import::source::{Format, Reader, Row};

use crate::reading::{Template, assert_refused, file_of, template};

fn students() -> Template {
    template(&["ID", "Name", "City"])
}

#[test]
fn every_ordinary_way_of_saving_gives_the_clean_result() {
    for text in [
        "ID,Name,City\n0037,Zoë,Oakhollow\n0038,Tobias,\n",
        "ID,Name,City\r\n0037,Zoë,Oakhollow\r\n0038,Tobias,",
        "ID,Name,City\r0037,Zoë,Oakhollow\r0038,Tobias,\r",
        "\u{feff}ID;Name;City\n0037;Zoë;Oakhollow\n0038;Tobias;\n",
        "ID\tName\tCity\n0037\tZoë\tOakhollow\n0038\tTobias\t\n",
        "ID|Name|City\n0037|Zoë|Oakhollow\n0038|Tobias|\n\u{1a}",
        "sep=^\nID^Name^City\n0037^Zoë^Oakhollow\n0038^Tobias^\n",
        "\"ID\", \"Name\", \"City\"\n\"0037\", \"Zoë\" , \"Oakhollow\"\n\"0038\", \"Tobias\", \"\"\n",
        " city ,Extra,NAME\u{a0},id\nOakhollow,x,Zoë,0037\n,y,Tobias,0038\n",
        "Applicants, spring; \"draft\"\nName,Registrar\n\nID,Name,City\n\n0037,Zoë,Oakhollow\n  \n0038,Tobias,\n,,\n",
        "ID,Name,City,\n0037,Zoë,Oakhollow\n0038,Tobias,,\n",
        "ID,Name,City\n0037,Zoë,Oakhollow,\n0038,Tobias,,\n",
        "ID,Name,City\n0037,Zoe\u{308},Oakhollow\n\u{feff}ID,Name,City\n0038,Tobias,\n",
    ] {
        let contents = students().read(text);
        assert_eq!(contents.values(), [["0037", "Zoë", "Oakhollow"], ["0038", "Tobias", ""]], "{text:?}");
        assert!(contents.defective().is_empty(), "{text:?}");
    }
}

#[test]
fn rows_carry_the_line_that_a_person_sees() {
    let contents =
        students().read("Applicants\nSpring\n\nID,Name,City\n1,Ada,\"12 Elm St, Apt 4\r\nOak, Ohio\"\n\n2,Bo,\n");
    assert_eq!(contents.numbers(), [5, 8]);
    assert_eq!(contents.values()[0][2], "12 Elm St, Apt 4\r\nOak, Ohio");
    assert_eq!(contents.notes, ["Lines 1 to 3 are above the header and were not imported."]);
}

#[test]
fn quotes_and_apostrophes_inside_values_are_kept() {
    let contents = students().read("ID,Name,City\n'=1,\"Ada \"\"Ace\"\"\",5\" tall\n2,\"Bud\" Marlowe, x \n");
    assert_eq!(contents.values(), [["'=1", "Ada \"Ace\"", "5\" tall"], ["2", "\"Bud\" Marlowe", " x "]]);
    assert!(contents.defective().is_empty());
}

#[test]
fn unicode_encodings_give_the_same_text() {
    let text = "ID,Name,City\n1,Zoë,山田\n";
    let marked = format!("\u{feff}{text}");
    let little_endian: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big_endian: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), marked.as_bytes(), &little_endian, &big_endian] {
        assert_eq!(students().read(bytes).values(), [["1", "Zoë", "山田"]]);
    }
    let unmarked = &little_endian[2..];
    students().assert_refuses(unmarked, "set encoding");
    let told = students().with(|options| options.encoding = Some("utf-16le".into()));
    assert_eq!(told.read(unmarked).values(), [["1", "Zoë", "山田"]]);
}

#[test]
fn text_that_is_not_utf_8_is_refused_until_its_encoding_is_named() {
    for (label, name) in
        [("windows-1252", "Zoë"), ("windows-1250", "Petrič"), ("macintosh", "José"), ("shift_jis", "山田さくら")]
    {
        let encoding = encoding_rs::Encoding::for_label(label.as_bytes()).unwrap();
        let file = encoding.encode(&format!("ID,Name,City\n1,Ada,Oak\n2,{name},Oak\n")).0.into_owned();
        for remedy in ["Line 3 is not valid UTF-8", "Save the file as CSV UTF-8", "set encoding", "\"windows-1252\""] {
            students().assert_refuses(&file, remedy);
        }
        assert_eq!(students().with(|options| options.encoding = Some(label.into())).read(file).values()[1][1], name);
    }
}

#[test]
fn one_stray_byte_refuses_a_utf_8_file_however_late_it_comes() {
    let start = format!("ID,Name,City\n{}", "1,João,Oak\n".repeat(10_000));
    students().assert_refuses([start.as_bytes(), b"2,Zo\xeb,Oak\n"].concat(), "Line 10002 is not valid UTF-8");
}

#[test]
fn a_document_under_a_spreadsheets_name_is_called_what_it_is() {
    for (content, kind) in [
        ("\u{feff}\r\n<!DOCTYPE html>\n<html><table><tr><td>ID,Name,City", "a web page"),
        ("<TABLE border=1><tr><td>ID</td>", "a web page"),
        ("<?xml version=\"1.0\"?>\n<Workbook>", "XML"),
        ("%PDF-1.7", "a PDF document"),
    ] {
        for name in ["report.xls", "report.xlsx", "report.csv"] {
            assert_refused(students().try_read_file(file_of(content), name), &format!("The file is {kind}"));
        }
    }
}

#[test]
fn a_malformed_file_is_refused_with_its_line_and_cause() {
    let cases: &[(&[u8], &str)] = &[
        (b"", "The file is empty"),
        (b"\xef\xbb\xbf\r\n,,\r\n", "The file is empty"),
        (b"ID,Name,City\n1,Ada,Oak\n2,\"Bo,Elm\n3,Cy,Ash\n", "column 2 of line 3 is not closed"),
        (b"ID,Name,City\n1,\"Ada,Oak\n2,\"Bo\",Elm\n", "column 2 of line 2 is not closed before the next quote"),
        (b"ID,Name,City\n1,\"Ada,Oak\n2,Bo,Elm\n3,Cy\",Ash\n", "A quote on line 2 takes in the following lines"),
        (b"ID,Name,City\n1,\"Ada,Oak\n2,Bo,Elm\"\n", "A quote on line 2 takes in the following lines"),
        (b"ID,\"Name,City\n1,Ada,Oak\n", "column 2 of line 1 is not closed"),
        (b"\xef\xbb\xbfID,Name,City\n1,Zo\xeb,Oak\n", "Line 2 is not valid UTF-8"),
        (b"ID,Name,City\n1,Ada,Oak\n\0\0\0\0", "Line 3 holds binary data"),
        (b"\x1f\x8b\x08\0\0\0", "Line 1 holds binary data"),
        (b"ID,Name,name,City\n", "has \"Name\" twice, as columns 2 and 3"),
        (b"Title\nID;Nmae;City\n", "The header on line 2 lacks the column \"Name\" (did you mean \"Nmae\"?)"),
        (b"1,Ada,Oak\n", "lacks the columns \"ID\", \"Name\", \"City\". Check that this is the right file"),
    ];
    for (bytes, phrase) in cases {
        students().assert_refuses(bytes, phrase);
    }
    assert_refused(students().try_read_file(file_of("ID,Name,City"), "students.XLSX"), "is not an Excel workbook");
}

#[test]
fn a_row_whose_cells_may_have_moved_fails_alone() {
    let text = "ID,Name,City\n1,Ada,Oak\n2,Quill, Bo,Elm\n3,Cy\n4,Quill, Di,\n5,\"Ed \"E\" Fox\",Ash\n6,Flo,\n";
    let contents = students().read(text);
    assert_eq!(contents.numbers(), [2, 3, 4, 5, 6, 7]);
    assert_eq!(contents.defective(), [3, 4, 5, 6]);
    assert!(contents.rows[1].defect().unwrap().starts_with("The row has 4 cells, but the header has 3."));
}

#[test]
fn settings_decide_what_the_file_leaves_open() {
    let second_header = students().with(|options| (options.header_row, options.separator) = (Some(2), Some(':')));
    assert_eq!(second_header.read("ID:Name:City\nCity:Name:ID\nOak:Ada:1\n").values(), [["1", "Ada", "Oak"]]);
    second_header.assert_refuses("ID:Name:City\n\n1:Ada:Oak\n", "Line 2 is empty, but header_row");
    students().with(|options| options.separator = Some('"')).assert_refuses("ID", "cannot separate cells");
    students().with(|options| options.encoding = Some("ebcdic".into())).assert_refuses("ID", "is not known");
}

#[test]
fn without_wanted_columns_the_outline_of_the_table_decides() {
    let shape = template(&[]).read("Fees, spring\n\nID;Fee;Paid\n1;2,5;1,5\n2;3,5;0,5\n").shape;
    assert_eq!(shape.columns, ["ID", "Fee", "Paid"]);
    assert_eq!(shape.format, Format::Delimited { separator: ';' });
}

#[test]
fn a_plain_row_is_stored_as_its_number_and_cells() {
    let row = Row::new(2, ["a", "", "\"b\""]);
    let json = r#"{"row":2,"cells":["a","","\"b\""]}"#;
    assert_eq!(serde_json::to_string(&row).unwrap(), json);
    assert_eq!(serde_json::from_str::<Row>(json).unwrap(), row);
    assert_eq!((row.cell(2).text, row.cell(3).text, row.text_len()), ("\"b\"", "", 4));
}

#[test]
fn a_reader_can_move_to_another_thread() {
    let Template { options, wanted } = students();
    let mut reader = Reader::open(file_of("ID,Name,City\n1,Ada,Oak"), "a.csv", &options, &wanted).unwrap();
    let row = std::thread::spawn(move || reader.next_row().unwrap()).join().unwrap();
    assert_eq!(row, Some(Row::new(2, ["1", "Ada", "Oak"])));
}
