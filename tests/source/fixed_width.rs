use crate::reading::{IMPORT, Template, template};

fn scores() -> Template {
    template(&["id", "Name", "Score"]).with_layout(&[("ID", 1, 4), ("Name", 5, 8), ("Score", 15, 4)])
}

#[test]
fn positions_count_characters_and_padding_is_dropped() {
    let contents = scores().read("0037Zoë     XX1450\r\n\r\n0038山田      YY 980 rest\r\n0039Tobias\r\n");
    assert_eq!(contents.values(), [["0037", "Zoë", "1450"], ["0038", "山田", "980"], ["0039", "Tobias", ""]]);
    assert_eq!((contents.numbers(), contents.defective()), (vec![1, 3, 4], vec![]));
}

#[test]
fn a_line_of_another_length_fails_where_the_file_pads_its_lines() {
    let contents =
        scores().read("0037Ada     XX1450  \n0038Bo      XX1200  \n0039Zoë    XX1300  \n0040Cy      XX1100  \n");
    assert_eq!(contents.defective(), [3]);
    let error_file = contents.error_text("Short.");
    assert_eq!(scores().read(&error_file).defective(), [3]);
    let mended = scores().read(error_file.replace("Zoë    XX1300  #MISALIGNED!", "Zoë     XX1300  "));
    assert_eq!((&mended.values()[2], mended.defective()), (&vec!["0039", "Zoë", "1300"], vec![]));
}

#[test]
fn the_error_file_keeps_whole_lines_and_reads_back() {
    let below_title = scores().with(|options| options.header_row = Some(1));
    let contents = below_title.read("SCORE REPORT\n0037Zoë     XX1450 rest\n0039Tobias\n");
    let first = contents.error_text("Too\nhigh.");
    assert_eq!(
        first,
        format!(
            "\u{feff}0037Zoë     XX1450 rest\tImport Row: 2\tImport Tracking Id: {IMPORT}\tImport Error: Too high.\r\n\
         0039Tobias        \tImport Row: 3\tImport Tracking Id: {IMPORT}\tImport Error: Too high.\r\n"
        )
    );
    let again = below_title.read(first);
    assert_eq!(again.values(), contents.values());
    assert!(
        again.error_text("Again.").starts_with("\u{feff}0037Zoë     XX1450 rest\tImport Row: 1\tImport Tracking Id: ")
    );
}

#[test]
fn a_wrong_layout_or_an_empty_file_is_refused() {
    template(&["ID"]).with_layout(&[("ID", 0, 4)]).assert_refuses("0037", "a start and a length of at least 1");
    template(&["Scores"]).with_layout(&[("Score", 1, 4)]).assert_refuses("0037", "did you mean \"Score\"?");
    scores().assert_refuses("\n \n", "The file is empty");
}
