//! Cells that stand for no value, or that a spreadsheet or a script has damaged.

use rust_xlsxwriter::{Format, Workbook};
use serde_json::{Value, json};

use crate::support::world::{World, assert_mentions};
use crate::{NAMES, contacts};

const BLANKS: [&str; 6] = ["null", "NULL", "\\N", "N/A", "n/a", "NaN"];

fn held(world: &World, id: &str, columns: &[&str]) -> Value {
    columns.iter().map(|column| world.contact(id)[*column].clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn words_for_no_value_are_blank_and_counted() {
    let (world, template) = (World::new(), contacts("emailaddress1 = \"{Email}\"\nbirthdate = \"{Born}\""));
    world.import(&template, "ID,Email,Born\nS1,ada@example.com,2008-03-14\n").await.succeeded();
    let dates = ["00-00-0000", "0000-00-00", "00/00/00", "00000000", "0000-00-00 00:00:00", "NULL"];
    let rows: String = BLANKS.iter().zip(dates).map(|(word, date)| format!("S1,{word},{date}\n")).collect();
    let ended = world.import(&template, format!("ID,Email,Born\n{rows}")).await.succeeded();
    assert_eq!(held(&world, "S1", &["emailaddress1", "birthdate"]), json!(["ada@example.com", "2008-03-14"]));
    assert_mentions(&ended.state.warnings.concat(), &["12 cells", "6 in Email", "6 in Born"]);
}

#[tokio::test(start_paused = true)]
async fn they_are_no_key_and_no_match_value() {
    let template = contacts(&format!("{NAMES}\nemailaddress1 = \"{{Email}}\""))
        .replace("[record.fields]", "match = [[\"emailaddress1\"]]\n[record.fields]");
    let world = World::new();
    let file = "ID,First,Last,Email\nNULL,Ada,Oak,ada@example.com\nNULL,Bo,Elm,bo@example.com\nS3,Cy,Ash,N/A\n\
                S4,Di,Null,N/A\nn/a,Ed,Fir,null\n";
    let ended = world.import(&template, file).await;
    assert_eq!((ended.rows(), world.count("contact")), ((4, 1, 0), 4));
    assert_mentions(&ended.error(), &["no key"]);
    assert_eq!(held(&world, "S4", &["lastname", "emailaddress1"]), json!(["Null", null]));
}

#[tokio::test(start_paused = true)]
async fn a_label_a_dataset_entry_or_a_quoted_word_is_still_a_value() {
    let template = r#"name = "Schools"
        skip_row_if = "{Status} | lower == 'n/a'"
        [[record]]
        name = "School"
        table = "account"
        key = ["name"]
        fields = { name = "{Name}", mshied_accounttype = "{Type}", description = { value = "{Size}", dataset = "Size" } }
        [datasets.Size]
        "N/A" = "Not known""#;
    let world = World::new();
    let ended = world.import(template, "Name,Type,Size,Status\nOak,N/A,N/A,\nElm,NULL,NULL,\nAsh,,,N/A\n").await;
    let held = |name| ["mshied_accounttype", "description"].map(|it| world.record("account", "name", name)[it].clone());
    assert_eq!(json!([held("Oak"), held("Elm")]), json!([[494_280_005, "Not known"], [null, null]]));
    assert_eq!(ended.rows(), (2, 0, 1));
}

#[tokio::test(start_paused = true)]
async fn blank_values_replaces_the_list() {
    let template = contacts("jobtitle = \"{Job}\"\nbirthdate = \"{Born}\"")
        + "\n[source]\nblank_values = [\"01/01/1900\", \"--\", \"#N/A\"]";
    let world = World::new();
    world.import(&template, "ID,Job,Born\nS1,--,01/01/1900\nS2,NULL,1900-01-01\nS3,#N/A,--\n").await.succeeded();
    let all = ["S1", "S2", "S3"].map(|id| held(&world, id, &["jobtitle", "birthdate"]));
    assert_eq!(json!(all), json!([[null, null], ["NULL", null], [null, null]]));
}

#[tokio::test(start_paused = true)]
async fn a_spreadsheets_error_or_rounded_number_fails_its_row() {
    let template = contacts("mobilephone = { expr = \"{Phone} | digits\" }\nannualincome = \"{Income}\"");
    for (row, cause) in [
        ("S1,#N/A,", "spreadsheet error #N/A"),
        ("#REF!,,", "spreadsheet error #REF!"),
        ("S1,,########", "spreadsheet error"),
        ("2.02601E+11,,", "a spreadsheet has damaged"),
        ("\"2,02601E+11\",,", "a spreadsheet has damaged"),
        ("1E+15,,", "a spreadsheet has damaged"),
        ("S1,3.34387E+13,", "a spreadsheet has damaged"),
    ] {
        let world = World::new();
        assert_mentions(&world.import(&template, format!("ID,Phone,Income\n{row}\n")).await.error(), &[cause]);
        assert_eq!(world.count("contact"), 0, "{row}");
    }
    let world = World::new();
    world.import(&template, "ID,Phone,Income\n12E10,,1.5E+05\n#12,,\n").await.succeeded();
    assert_eq!((world.contact("12E10")["annualincome"].as_f64(), world.count("contact")), (Some(150_000.0), 2));
}

#[tokio::test(start_paused = true)]
async fn a_workbooks_number_keeps_its_zeros_and_fails_at_sixteen_digits() {
    let mut workbook = Workbook::new();
    let (sheet, zip) = (workbook.add_worksheet(), Format::new().set_num_format("[<=99999]00000;00000-0000"));
    sheet.write_row(0, 0, ["ID", "ZIP"]).unwrap();
    sheet.write(1, 0, 123_456_789_012_345.0).unwrap().write_with_format(1, 1, 2134, &zip).unwrap();
    sheet.write(2, 0, 1_234_567_890_123_450.0).unwrap();
    let world = World::new();
    let ended = world.import(&contacts("address1_postalcode = \"{ZIP}\""), workbook.save_to_buffer().unwrap()).await;
    assert_eq!((ended.rows(), &world.contact("123456789012345")["address1_postalcode"]), ((1, 1, 0), &json!("02134")));
    assert_mentions(&ended.state.first_errors[0].error, &["a spreadsheet has damaged"]);
}

#[tokio::test(start_paused = true)]
async fn an_id_or_postcode_loses_its_point_zero_whatever_else_the_file_holds() {
    let (world, template) = (World::new(), contacts("address1_postalcode = \"{ZIP}\"\njobtitle = \"{Text}\""));
    let first = "ID,ZIP,Text\n60907.0,60901.0,2026.0\n60908.0,60902.0,4.0\n";
    assert_eq!(world.import(&template, first).await.records("contact"), (2, 0, 0));
    assert_eq!(world.import(&template, format!("{first}T-1,K1A 0B1,x\n4.0,,\n")).await.records("contact"), (2, 0, 2));
    assert_eq!(held(&world, "60907", &["address1_postalcode", "jobtitle"]), json!(["60901", "2026.0"]));
    world.contact("4.0");
}

#[tokio::test(start_paused = true)]
async fn a_value_without_its_zeros_leaves_the_stored_one_and_pad_restores_them() {
    let (world, template) = (World::new(), contacts("address1_postalcode = \"{ZIP}\""));
    world.import(&template, "ID,ZIP\nS1,02134\nS2,02134-1000\nS3,02134\nS4,2134\n").await.succeeded();
    world.import(&template, "ID,ZIP\nS1,2134\nS2,2134\nS3,2135\nS4,02134\n").await.succeeded();
    let zips = |ids: [&str; 4]| json!(ids.map(|id| world.contact(id)["address1_postalcode"].clone()));
    assert_eq!(zips(["S1", "S2", "S3", "S4"]), json!(["02134", "02134-1000", "2135", "02134"]));

    let padded = contacts("address1_postalcode = { value = \"{ZIP}\", pad = 5 }")
        .replace("\"{ID}\"", "{ value = \"{ID}\", pad = 4 }");
    world.import(&padded, "ID,ZIP\n37,2134\n38,501-1000\nS39,W1\n12345,\n").await.succeeded();
    assert_eq!(zips(["0037", "0038", "S39", "12345"]), json!(["02134", "00501-1000", "W1", null]));
    let wrong = world.import(&contacts("birthdate = { value = \"{ZIP}\", pad = 8 }"), "ID,ZIP\n").await;
    assert_mentions(&wrong.message(), &["birthdate is not a text column"]);
}

#[tokio::test(start_paused = true)]
async fn a_birth_date_is_never_in_the_future() {
    let template = contacts("birthdate = \"{Born}\"\nsandbox_interviewtime = \"{Other}\"")
        + "\n[source]\ndate_format = \"%m/%d/%y\"";
    let world = World::new();
    let file = "ID,Born,Other\nS1,7/16/58,7/16/58\nS2,7-16-08,\nS3,12/31/27,\nS4,7/16/2058,\n";
    assert_mentions(&world.import(&template, file).await.error(), &["\"7/16/2058\" is in the future"]);
    let born = ["S1", "S2", "S3"].map(|id| world.contact(id)["birthdate"].clone());
    assert_eq!(born, ["1958-07-16", "2008-07-16", "1927-12-31"]);
    assert_eq!(world.contact("S1")["sandbox_interviewtime"], "2058-07-16T00:00:00Z");
}

#[tokio::test(start_paused = true)]
async fn a_date_without_separators_is_told_the_format_that_reads_it() {
    let template = contacts("birthdate = \"{Born}\"");
    for (cell, format, date) in [
        ("01012006", "%m%d%Y", "2006-01-01"),
        ("120108", "%m%d%y", "2008-12-01"),
        ("19012006", "%d%m%Y", "2006-01-19"),
        ("7/16/08", "%m/%d/%y", "2008-07-16"),
    ] {
        let (world, file) = (World::new(), format!("ID,Born\nS1,{cell}\n"));
        assert_mentions(&world.import(&template, &file).await.error(), &["date_format", &format!("\"{format}\"")]);
        world.import(&format!("{template}\n[source]\ndate_format = \"{format}\""), &file).await.succeeded();
        assert_eq!(world.contact("S1")["birthdate"], date);
    }
}

#[tokio::test(start_paused = true)]
async fn a_multi_select_label_may_hold_the_separator_unless_that_reads_two_ways() {
    let template = |more: &str| {
        contacts("mshied_contacttype = { value = \"{Types}\", dataset = \"Types\" }")
            + "\n[datasets.Types]\n\"Arts, Media\" = \"Instructor\"\nLaw = \"Alumni\"\n"
            + more
    };
    let import = async |template: String, cell: &str| {
        let world = World::new();
        let ended = world.import(&template, format!("ID,Types\nS1,\"{cell}\"\n")).await;
        ended.errors().pop().map_or_else(|| Ok(world.contact("S1")["mshied_contacttype"].clone()), |(_, it)| Err(it))
    };
    let (both, parts) = (Ok(json!("494280000,494280001")), "Arts = \"Donor\"\nMedia = \"Faculty\"");
    for cell in ["Arts, Media, Law", "Law, Arts, Media", "Law; Arts, Media"] {
        assert_eq!(import(template(""), cell).await, both, "{cell}");
    }
    assert_mentions(&import(template(""), "Arts, Media, Lwa").await.unwrap_err(), &["\"Lwa\" is not in"]);
    assert_mentions(&import(template(parts), "Arts, Media, Law").await.unwrap_err(), &["reads two ways", "semicolon"]);
    assert_eq!(import(template(parts), "Arts, Media; Law;").await, both);
}

#[tokio::test(start_paused = true)]
async fn other_rows_never_turn_thousands_into_decimals_in_a_comma_separated_file() {
    let (world, template) = (World::new(), contacts("annualincome = \"{Income}\""));
    world.import(&template, "ID,Income\nS1,\"1,200\"\n").await.succeeded();
    let ended = world.import(&template, "ID,Income\nS1,\"1,200\"\nS2,\"12,5\"\n").await;
    assert_mentions(&ended.message(), &["line 2 reads two ways", "decimal_mark"]);
    assert_eq!(world.contact("S1")["annualincome"].as_f64(), Some(1200.0));
}
