//! Invented files, their templates, and the records that they must end as.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub const REFUSED: &str = "REFUSED";

/// Headers are logical names, so that no contender needs a mapping of its own.
#[derive(Clone)]
pub struct Data {
    pub header: Vec<String>,
    pub rows: usize,
    pub row: Arc<dyn Fn(usize) -> Vec<String> + Send + Sync>,
    pub template: String,
    /// The set that holds one record for each row, with the first two columns.
    pub collection: &'static str,
}

pub fn scattered(number: usize, percent: u8) -> bool {
    fastrand::Rng::with_seed(number as u64).u8(..100) < percent
}

pub fn one_table(table: &str, columns: &[&str]) -> String {
    let fields: String = columns.iter().map(|column| format!("{column} = \"{{{column}}}\"\n")).collect();
    format!(
        "name = \"Benchmark\"\n[[record]]\nname = \"Main\"\ntable = \"{table}\"\nkey = [\"{}\"]\n[record.fields]\n{fields}",
        columns[0]
    )
}

/// With `percent` of the names replaced by `odd`.
pub fn courses(rows: usize, percent: u8, odd: &'static str) -> Data {
    let columns = ["mshied_coursenumber", "mshied_name", "mshied_credits", "mshied_subject", "mshied_description"];
    let row = move |number: usize| {
        let name = format!("{} {number}", if scattered(number, percent) { odd } else { "Course" });
        vec![
            format!("C{number:07}"),
            name,
            format!("{}.5", number % 6),
            format!("Subject {}", number % 40),
            format!("An invented course of level {}", number % 7),
        ]
    };
    Data {
        header: columns.map(Into::into).into(),
        rows,
        row: Arc::new(row),
        template: one_table("mshied_course", &columns),
        collection: "mshied_courses",
    }
}

pub const CONTACT_COLUMNS: [&str; 20] = [
    "mshied_externalidentifier",
    "lastname",
    "emailaddress1",
    "address1_line1",
    "firstname",
    "middlename",
    "emailaddress2",
    "mobilephone",
    "telephone1",
    "jobtitle",
    "address1_line2",
    "address1_city",
    "address1_stateorprovince",
    "address1_postalcode",
    "address1_country",
    "address2_line1",
    "address2_city",
    "address2_postalcode",
    "description",
    "birthdate",
];

/// Twenty columns, of which the first four differ in every row.
pub fn contacts(rows: usize) -> Data {
    let row = |number: usize| {
        let own = [
            format!("S{number:07}"),
            format!("Sample{number}"),
            format!("student{number}@example.com"),
            format!("{number} Example Street"),
        ];
        let shared = (4..19).map(|column| format!("Value {column}-{}", number % 50));
        own.into_iter()
            .chain(shared)
            .chain([format!("20{:02}-0{}-1{}", number % 10, 1 + number % 9, number % 7)])
            .collect()
    };
    Data {
        header: CONTACT_COLUMNS.map(Into::into).into(),
        rows,
        row: Arc::new(row),
        template: one_table("contact", &CONTACT_COLUMNS),
        collection: "contacts",
    }
}

/// The table, its set, its link to the student, and how many records of it each row has.
pub const CHILDREN: [(&str, &str, &str, usize); 2] = [
    ("mshied_testscore", "mshied_testscores", "mshied_StudentID", 8),
    ("mshied_previouseducation", "mshied_previouseducations", "mshied_StudentId", 3),
];
pub const RECORDS_A_ROW: usize = 12;

/// A contact with eleven records that belong to it.
pub fn related(rows: usize) -> Data {
    let mut header: Vec<String> = CONTACT_COLUMNS[..2].iter().map(|column| (*column).into()).collect();
    let mut template = one_table("contact", &CONTACT_COLUMNS[..2]);
    for (table, .., slots) in CHILDREN {
        header.extend((1..=slots).map(|slot| format!("{table} {slot}")));
        template += &format!(
            "[[record]]\nname = \"{table}\"\ntable = \"{table}\"\nslots = {slots}\nkey = [\"mshied_studentid\", \"mshied_name\"]\n\
             fields = {{ mshied_studentid = {{ record = \"Main\" }}, mshied_name = \"{{{table} <n>}}\" }}\n"
        );
    }
    let row = |number: usize| {
        [format!("S{number:07}"), format!("Sample{number}")]
            .into_iter()
            .chain((1..RECORDS_A_ROW).map(|slot| format!("Entry {slot}")))
            .collect()
    };
    Data { header, rows, row: Arc::new(row), template, collection: "contacts" }
}

impl Data {
    pub fn lines(&self) -> impl Iterator<Item = Vec<String>> {
        std::iter::once(self.header.clone()).chain((0..self.rows).map(&*self.row))
    }

    pub fn write_csv(&self, path: &Path) -> PathBuf {
        let mut file = BufWriter::new(File::create(path).unwrap());
        self.lines().for_each(|cells| writeln!(file, "{}", cells.join(",")).unwrap());
        path.into()
    }

    /// With shared strings, as Excel saves it.
    pub fn write_workbook(&self, path: &Path) -> PathBuf {
        let mut workbook = rust_xlsxwriter::Workbook::new();
        let sheet = workbook.add_worksheet_with_low_memory().unwrap();
        for (number, cells) in self.lines().enumerate() {
            sheet.write_row(number as u32, 0, cells).unwrap();
        }
        workbook.save(path).unwrap();
        path.into()
    }

    /// The count and the checksum of the records that the server accepts.
    pub fn expected(&self) -> (usize, u64) {
        let accepted = (0..self.rows).map(&*self.row).filter(|cells| !cells[1].contains(REFUSED));
        accepted.fold((0, 0), |sums, cells| add_record(sums, &cells[0], &cells[1]))
    }
}

pub fn add_record((count, checksum): (usize, u64), key: &str, name: &str) -> (usize, u64) {
    (count + 1, checksum.wrapping_add(xxhash_rust::xxh3::xxh3_64(format!("{key},{name}").as_bytes())))
}
