//! The same rows as different programs save them give the same records.

use serde_json::{Value, json};

use crate::contacts;
use crate::support::world::{World, assert_mentions};

const FIELDS: &str = r#"firstname = "{First_Name}"
birthdate = "{Born}"
address1_postalcode = { expr = "{ZIP} ~ '-0001'" }
creditlimit = "{Limit}"
[[record]]
name = "Score"
table = "mshied_testscore"
key = ["mshied_studentid"]
[record.fields]
mshied_studentid = { record = "Contact" }
mshied_sattotalscore = "{SAT}"
"#;
const MONTH_FIRST: &str = "[source]\ndate_format = \"%m/%d/%Y\"";
const HEADER: &str = "ID,First_Name,Born,ZIP,Limit,SAT";
const CLEAN: &str =
    "ID,First_Name,Born,ZIP,Limit,SAT\n9001,Anaïs,04/02/2008,60907,1234.5,1450\n9002,Bo,04/14/2008,60901,5,980\n";

fn held(world: &World) -> Value {
    let student = |id| {
        let contact = world.contact(id);
        let score = world.record("mshied_testscore", "_mshied_studentid_value", contact["contactid"].as_str().unwrap());
        let columns = ["firstname", "birthdate", "address1_postalcode"].map(|name| &contact[name]);
        json!([columns, contact["creditlimit"].as_f64(), score["mshied_sattotalscore"]])
    };
    json!([student("9001"), student("9002"), world.count("contact")])
}

fn workbook_of_text(lines: &str) -> Vec<u8> {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet();
    for (row, line) in (0..).zip(lines.lines()) {
        sheet.write_row(row, 0, line.split(';')).unwrap();
    }
    workbook.save_to_buffer().unwrap()
}

#[tokio::test(start_paused = true)]
async fn every_form_gives_the_clean_files_records() {
    let semicolons = CLEAN.replace(',', ";");
    let forms: [(&str, Vec<u8>); 9] = [
        ("clean", CLEAN.into()),
        ("guarded by a spreadsheet", CLEAN.replace("9001", "=\"9001\"").replace("9002", "'9002\u{200b}").into()),
        ("UTF-16", format!("\u{feff}{}", CLEAN.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("title and totals", format!("Spring intake\n\n{CLEAN}Total,,,,1239.5,\n").into()),
        ("other headers", CLEAN.replace(HEADER, " id ,FIRST NAME,born,Zip,LIMIT,sat").into()),
        ("ISO dates", CLEAN.replace("04/02/2008", "2008-04-02").replace("04/14/2008", "14 Apr 2008").into()),
        ("continental numbers", semicolons.replace("1234.5", "1.234,50 €").replace("1450", "1.450").into()),
        ("thousands as text", workbook_of_text(&semicolons.replace("1234.5", "$1,234.50").replace("1450", "1,450"))),
        (
            "IDs as decimals",
            format!("{HEADER}\n9001.0,Anaïs,04/02/2008,60907.0,1234.5,1450.0\n9002.0,Bo,04/14/2008,60901.0,5.0,980.0")
                .into(),
        ),
    ];
    let expected = json!([
        [["Anaïs", "2008-04-02", "60907-0001"], 1234.5, 1450],
        [["Bo", "2008-04-14", "60901-0001"], 5.0, 980],
        2
    ]);
    for (name, content) in forms {
        for source in ["", MONTH_FIRST] {
            let world = World::new();
            world.import(&(contacts(FIELDS) + source), &content).await.succeeded();
            assert_eq!(held(&world), expected, "{name} {source}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn thousands_are_evident_only_where_the_range_rules_out_decimals() {
    let world = World::new();
    world
        .import(&contacts(FIELDS), format!("{HEADER}\n1,Bo,,1,,1450").replace(',', ";").replace("1450", "1,450"))
        .await
        .succeeded();
    assert_eq!(world.sandbox.rows("mshied_testscore")[0]["mshied_sattotalscore"], 1450);
    let ended = world.import(&contacts("numberofchildren = \"{N}\""), "ID;N\n1;2,000").await;
    assert_mentions(&ended.message(), &["reads two ways"]);
}

#[tokio::test(start_paused = true)]
async fn a_file_in_the_other_date_order_is_refused_but_one_slip_fails_only_its_row() {
    let (world, template) = (World::new(), contacts("birthdate = \"{Born}\"\n") + MONTH_FIRST);
    let slip = "ID,Born\n1,02/04/2008\n2,14/04/2008\n";
    assert_mentions(
        &world.import(&template, format!("{slip}3,20/04/2008")).await.message(),
        &["Born", "line 3", "date_format"],
    );
    assert_eq!(world.count("contact"), 0);
    assert_eq!(world.import(&template, slip).await.rows(), (1, 1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_column_of_the_very_name_beats_one_with_other_punctuation() {
    let world = World::new();
    world.import(&contacts("firstname = \"{A_1}\""), "ID,A 1,A_1\n1,Wrong,Right").await.succeeded();
    assert_eq!(world.contact("1")["firstname"], "Right");
    let both = contacts("firstname = \"{A_1}\"\nlastname = \"{A 1}\"");
    assert_mentions(&world.import(&both, "ID,A 1\n1,One").await.message(), &["lacks the column \"A_1\""]);
}
