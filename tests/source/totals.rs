use reach_import::source::LeftOut;

use crate::reading::{Contents, template};

const FEES: &str = "ID,Name,Fee\n1001,Ada,10.50\n1002,Bo,\"1,200.00\"\n1003,Cy,4\n";
const NAMES_FIRST: &str = "Name,ID,Fee\nAda,1001,10\nBo,1002,20\nCy,1003,30\n";

fn left_out(contents: &Contents) -> Vec<(u64, LeftOut)> {
    contents.rows.iter().filter_map(|row| Some((row.number(), row.left_out()?))).collect()
}

#[test]
fn a_totals_line_without_a_key_stays_a_row_and_says_why_it_is_skipped() {
    let feet = ["Total,,1214.50", "TOTAL:,3 students,", "Grand Total,,$99", ",Total,1214.5", "Total records: 3"];
    for (table, foot) in feet.map(|foot| (FEES, foot)).into_iter().chain([(NAMES_FIRST, "Summe,,7")]) {
        let contents = template(&["ID", "Name", "Fee"]).read(format!("{table}{foot}\n"));
        assert_eq!((left_out(&contents), contents.defective()), (vec![(5, LeftOut::Totals)], vec![]), "{foot}");
        assert_eq!(contents.notes, ["Line 5 is a totals line with no key, and was skipped."]);
    }
}

#[test]
fn a_row_with_a_key_or_with_words_of_its_own_is_a_record() {
    for text in [
        format!("{FEES}1004,Total,1214.50\n"),
        format!("{FEES}TOTAL7,,5\n"),
        format!("{FEES}TOTAL,Total Quality,5\n"),
        format!("{FEES},,1214.50\n"),
        format!("{NAMES_FIRST}Subtotal,4999,\n"),
        format!("{NAMES_FIRST}Total Amount,1999,60\n"),
        format!("{NAMES_FIRST}Total Learning Academy,,60\n"),
    ] {
        let contents = template(&["ID", "Name", "Fee"]).read(&text);
        assert_eq!((contents.rows.len(), left_out(&contents), contents.defective()), (4, vec![], vec![]), "{text}");
    }
}

#[test]
fn a_row_that_could_be_either_fails_and_its_error_file_imports_it() {
    let accounts = template(&["Name", "Number"]);
    let contents = accounts.read("Name,Number\nAcme,10\nBirch,20\nTotal,30\n");
    assert_eq!((contents.defective(), left_out(&contents)), (vec![4], vec![]));
    let again = accounts.read(contents.error_file("Doubtful."));
    assert_eq!((again.values()[2].clone(), again.defective()), (vec!["Total", "30"], vec![]));
}

#[test]
fn the_template_names_other_lines_by_their_first_filled_cell() {
    let named = template(&["ID", "Name", "Fee"]).with(|options| options.skip_lines = vec!["printed on *".into()]);
    let contents = named.read(format!("{FEES}Printed on 2 April\n,Printed on paper,\n1004,Printed on silk,1\n"));
    assert_eq!((left_out(&contents), contents.defective()), (vec![(5, LeftOut::Named), (6, LeftOut::Named)], vec![]));
}
