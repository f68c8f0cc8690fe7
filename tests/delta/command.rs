//! `reach-import delta`, as a user runs it.

use std::collections::BTreeMap;
use std::process::Output;

use reach_import::jobs::Submission;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::world::{Ended, World, assert_mentions, submission};
use crate::{lines, people};

const LAYOUT: &str = "layout = [{ name = \"ID\", start = 1, length = 4 }, { name = \"Last\", start = 5, length = 8 }]";

struct Desk(TempDir);

impl Desk {
    fn new(old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Self {
        Self(TempDir::new().unwrap()).with("old", old).with("new", new)
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.0.path().join(name), content).unwrap();
        self
    }

    fn run(&self, arguments: &str) -> Output {
        let mut command = crate::support::command();
        command.current_dir(&self.0).args(arguments.split_whitespace()).output().unwrap()
    }

    /// Writes `out`, and returns the report.
    fn delta(&self, options: &str) -> Value {
        let output = self.run(&format!("delta old new --key ID --output out --json {options}"));
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    /// Its lines, with spaces between them.
    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap().trim_start_matches('\u{feff}').lines().collect::<Vec<_>>().join(" ")
    }

    async fn import(&self, world: &World, template: &str) -> Ended {
        world.run(Submission { file_name: "out".into(), ..submission(template, self.read("out")) }).await
    }
}

fn workbook(text: &str) -> Vec<u8> {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet();
    for (row, line) in (0..).zip(text.lines()) {
        sheet.write_row(row, 0, line.split(',')).unwrap();
    }
    workbook.save_to_buffer().unwrap()
}

#[test]
fn it_writes_new_and_changed_keys_whole_and_reports_the_vanished() {
    let old = "ID,Last,City S1,A,X S2,B,X S3,C,X S4,D,X S4,E,X";
    let desk = Desk::new(
        lines(old),
        lines("City,id,Last X,S5,=New X,S4,Other X,S2,b X,S4,E X,s1,A").replace("s1,A", " s1 ,A "),
    );
    let report = desk.delta("--vanished gone");
    assert_eq!(desk.text("out"), "City,id,Last X,S5,' =New X,S4,Other X,S2,b X,S4,E");
    assert_eq!(desk.text("gone"), "ID,Last,City S3,C,X");
    assert_eq!(report["vanished"], json!([{"row": 4, "key": ["S3"]}]));
    let printed = String::from_utf8(desk.run("delta old new --key ID --output out").stdout).unwrap();
    assert_mentions(&printed, &["4 of 5 rows written: 1 new, 3 changed. 1 vanished.", "line 4: S3"]);
}

#[test]
fn it_agrees_with_a_plain_comparison_of_each_keys_rows() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut file =
        || (0..300).map(|_| (format!("{},{}", random.u8(..70), random.u8(..3)), random.u8(..2))).collect::<Vec<_>>();
    let (old, new) = (file(), file());
    let text = |rows: &[(String, u8)]| {
        rows.iter().fold("ID,Term,Value".to_owned(), |text, (key, value)| format!("{text} {key},{value}"))
    };
    let by_key = |rows: &[(String, u8)]| {
        let mut keys = BTreeMap::<_, Vec<_>>::new();
        rows.iter().for_each(|(key, value)| keys.entry(key.clone()).or_default().push(*value));
        keys
    };
    let (before, now) = (by_key(&old), by_key(&new));
    let expected: Vec<_> = new.iter().filter(|(key, _)| before.get(key) != now.get(key)).cloned().collect();
    assert!(expected.len() < new.len());
    let desk = Desk::new(lines(&text(&old)), lines(&text(&new)));
    let report = desk.delta("--key Term");
    assert_eq!(desk.text("out"), text(&expected));
    assert_eq!(report["rows"]["vanished"], old.iter().filter(|(key, _)| !now.contains_key(key)).count());
}

#[tokio::test(start_paused = true)]
async fn any_two_formats_give_a_file_that_imports_as_it_is() {
    let fixed =
        |text: &str| text.lines().skip(1).map(|line| line.replace(',', "  ") + "\n").collect::<String>().into_bytes();
    type Save<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let formats: [(Save, &str); 4] =
        [(&|text| text.into(), ""), (&|text| text.replace(',', "\t").into(), ""), (&workbook, ""), (&fixed, LAYOUT)];
    let (old, new) = (lines("ID,Last S1,Same S2,Old S3,Gone"), lines("ID,Last S4,=Núñez S2,New S1,Same"));
    for ((write_old, old_layout), (write_new, layout)) in
        formats.iter().flat_map(|old| formats.iter().map(move |new| (old, new)))
    {
        let template = |layout: &str| people(&format!("[source]\n{layout}"));
        let desk = Desk::new(write_old(&old), write_new(&new)).with("t.toml", template(old_layout.max(layout)));
        assert_eq!(desk.delta("--template t.toml")["message"], "2 of 3 rows written: 1 new, 1 changed. 1 vanished.");
        assert_eq!(desk.read("out").starts_with(b"PK"), desk.read("new").starts_with(b"PK"));
        let world = World::new();
        assert_eq!(desk.import(&world, &template(layout)).await.succeeded().rows(), (2, 0, 0));
        assert_eq!([&world.contact("S4")["lastname"], &world.contact("S2")["lastname"]], ["=Núñez", "New"]);

        let desk = desk.with("old", write_new(&new));
        desk.delta("--template t.toml");
        assert_eq!(desk.import(&world, &template(layout)).await.succeeded().rows(), (0, 0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn the_header_stays_where_the_template_expects_it() {
    let (old, new) = (lines("Export Monday ID,Last S1,A"), lines("Export Tuesday ID,Last S1,A S2,B"));
    for (old, new, layout) in [
        (old.clone().into(), new.clone().into(), ""),
        (workbook(&old), workbook(&new), ""),
        (b"1\n2\n3\nS1  A\n".to_vec(), b"1\n2\n3\nS1  A\nS2  B\n".to_vec(), LAYOUT),
    ] {
        let template = people(&format!("[source]\nheader_row = 3\n{layout}"));
        let desk = Desk::new(old, new).with("t.toml", &template);
        desk.delta("--template t.toml");
        assert_eq!(desk.import(&World::new(), &template).await.succeeded().rows(), (1, 0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn rows_with_a_blank_key_or_a_defect_are_written_and_still_fail() {
    let file = lines("ID,Last,City S1,A,X ,Keyless,X S2,Short S3,Too,Many,Cells S4,D,X S5,E,X");
    let desk = Desk::new(&file, &file);
    let report = desk.delta("");
    assert_eq!([&report["rows"]["uncompared"], &report["rows"]["unchanged"]], [3, 3]);
    assert_mentions(&report["warnings"].to_string(), &["blank key or a defect"]);
    assert_eq!(desk.import(&World::new(), &people("")).await.rows(), (0, 3, 0));
}

#[tokio::test(start_paused = true)]
async fn dates_and_numbers_mean_in_the_output_what_they_meant_in_the_file() {
    let old = lines("ID;Last;Born;Credit S1;A;14/03/2006;12,5 S2;B;; S3;C;;");
    let desk = Desk::new(&old, old.replace("B;;", "B;03/04/2006;1,200"));
    assert_eq!(desk.delta("")["rows"]["supporting"], 1);
    let world = World::new();
    desk.import(&world, &people("birthdate = \"{Born}\"\ncreditlimit = \"{Credit}\"")).await.succeeded();
    assert_eq!(
        [&world.contact("S2")["birthdate"], &world.contact("S2")["creditlimit"]],
        [&json!("2006-04-03"), &json!(1.2)]
    );

    let desk = Desk::new(lines("ID,Last 60907.0,A T-1,B"), lines("ID,Last 60907.0,New T-1,B"));
    desk.delta("");
    desk.import(&world, &people("")).await.succeeded();
    assert_eq!(world.contact("60907")["lastname"], "New");

    let desk = Desk::new(lines("ID,GPA S1,3.5 S2,3.0"), lines("ID,GPA S1,3.5 S2,3.125"));
    assert_eq!(desk.delta("")["rows"]["written"], 1);
    let desk = Desk::new(lines("ID,Born S1,03/04/2006 S2,14/03/2006"), lines("ID,Born S1,03/04/2006 S2,03/14/2006"));
    assert_eq!(desk.delta("")["rows"]["changed"], 2);
}

#[tokio::test(start_paused = true)]
async fn a_record_does_not_become_a_totals_line_by_standing_last() {
    let desk = Desk::new(lines("ID,Last S1,A S2,B"), lines("ID,Last S1,A Totals,Smith S2,B"));
    assert_eq!(desk.delta("")["rows"]["new"], 1);
    assert_eq!(desk.import(&World::new(), &people("")).await.succeeded().rows(), (1, 0, 0));
}

#[test]
fn added_and_removed_columns_are_named() {
    let desk = Desk::new(lines("ID,LAST_,Fax S1,A,1 S2,B,2"), lines("ID,Last,City S1,A, S2,B,Oslo"));
    assert_mentions(&desk.delta("")["warnings"].to_string(), &["Fax", "City"]);
    assert_eq!(desk.text("out"), "ID,Last,City S2,B,Oslo");
}

#[test]
fn a_refusal_names_its_cause_and_changes_no_file() {
    let desk =
        Desk::new("ID,Last\nS1,A\n", "ID,Last\nS1,B\n").with("out", "kept").with("bad", "ID,Last\nS1,\"A\nS2,B\n");
    for (arguments, mentions) in [
        ("old new --key ID --output ./new", "other files"),
        ("old new --key ID --output old", "other files"),
        ("old new --key ID --output two --vanished ./two", "other files"),
        ("old new --key ID --output out.xlsx", "will be text"),
        ("old new --key ID --output missing/out", "cannot be written"),
        ("old new --key Number --output out", "lacks the column \"Number\""),
        ("old bad --key ID --output out", "bad: "),
        ("missing new --key ID --output out", "cannot be read"),
    ] {
        let output = desk.run(&format!("delta {arguments}"));
        assert_eq!(output.status.code(), Some(1), "{arguments}");
        assert_mentions(&String::from_utf8_lossy(&output.stderr), &[mentions]);
    }
    assert_eq!([desk.text("old"), desk.text("new"), desk.text("out")], ["ID,Last S1,A", "ID,Last S1,B", "kept"]);
    assert_eq!(std::fs::read_dir(&desk.0).unwrap().count(), 4);
}

#[test]
fn the_import_command_skips_unchanged_rows_unless_it_is_full() {
    let desk = Desk::new("", "ID,Last\nS1,A\n").with("t.toml", people(""));
    let skipped = ["", "", "--full", ""].map(|option| {
        let output = desk.run(&format!("import new --template t.toml --sandbox --json {option}"));
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["rows"]["skipped"].clone()
    });
    assert_eq!(skipped, [0, 1, 0, 1]);
}
