//! A cell means one thing: the file's other rows may get it refused, but never change its value.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;

use crate::contacts;
use crate::support::world::World;

const SEEDS: u64 = 60;
const FILES_PER_SEED: usize = 6;
const FIELDS: &str = r#"lastname = "{Last}"
birthdate = "{Born}"
sandbox_interviewtime = "{Seen}"
annualincome = "{Income}"
address1_latitude = "{North}"
address1_postalcode = "{ZIP}"
jobtitle = "{Code}"
donotemail = { expr = "not {Opt In}" }"#;
const HEADER: [&str; 9] = ["ID", "Last", "Born", "Seen", "Income", "North", "ZIP", "Code", "Opt In"];
const COLUMNS: [&str; 8] = [
    "mshied_externalidentifier",
    "birthdate",
    "sandbox_interviewtime",
    "annualincome",
    "address1_latitude",
    "address1_postalcode",
    "jobtitle",
    "donotemail",
];

/// One date order and one decimal mark.
struct Locale {
    is_day_first: bool,
    has_decimal_comma: bool,
    separator: &'static str,
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

impl Locale {
    fn date(&self, random: &mut Rng) -> String {
        let most_days = if random.bool() { 12 } else { 28 };
        let (day, month) = (random.u8(1..=most_days), random.u8(1..=12));
        match (random.u8(..8), self.is_day_first) {
            (0, _) => pick(random, &["", "NULL", "00/00/0000", "never", "2001-03-04"]).into(),
            (_, true) => format!("{day:02}/{month:02}/2001"),
            (_, false) => format!("{month}/{day}/2001"),
        }
    }

    fn number(&self, random: &mut Rng, choices: &[&str]) -> String {
        let swap = |letter| match letter {
            '.' if self.has_decimal_comma => ',',
            ',' if self.has_decimal_comma => '.',
            other => other,
        };
        pick(random, choices).chars().map(swap).collect()
    }

    /// The surname tells which line a record came from, whatever became of its key.
    fn line(&self, random: &mut Rng, number: usize) -> String {
        let id = match random.u8(..8) {
            0 => {
                return pick(random, &["Total", "Subtotal: 3", "Printed on 2 April"]).to_owned()
                    + &self.separator.repeat(8);
            }
            1 => format!("T-{number}"),
            2 => format!("'00{number}"),
            3 => format!("{number}.0"),
            _ => format!("609{number:02}.0"),
        };
        let cells = [
            id,
            format!("Line{number}"),
            self.date(random),
            self.date(random),
            self.number(random, &["1,200", "12.5", "1,234.50", "7", "", "N/A"]),
            self.number(random, &["1.200", "41.5", "3", "", ""]),
            pick(random, &["60901.0", "60902.0", "02134", "K1A 0B1", ""]).into(),
            pick(random, &["1.0", "2026.0", "4.0", "Total", "Petrič", "Zoë", "#N/A"]).into(),
            pick(random, &["Y", "N", "0", ""]).into(),
        ];
        cells.map(|cell| format!("\"{cell}\"")).join(self.separator)
    }
}

#[tokio::test(start_paused = true)]
async fn adding_removing_or_reordering_other_rows_changes_no_value_and_every_line_is_counted() {
    let (mut compared, mut refused) = (0, 0);
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let separator = pick(random, &[",", ";", "\t"]);
        let locale = Locale { is_day_first: random.bool(), has_decimal_comma: random.bool(), separator };
        let mut lines: Vec<_> = (0..10).map(|number| locale.line(random, number)).collect();
        let mut first_stored = BTreeMap::<String, [Value; 8]>::new();
        for _ in 0..FILES_PER_SEED {
            random.shuffle(&mut lines);
            let (world, part) = (World::new(), &lines[..random.usize(1..=lines.len())]);
            let file = format!("{}\n{}\n", HEADER.join(separator), part.join("\n"));
            let ended = world.import(&contacts(FIELDS), &file).await;
            let (succeeded, failed, skipped) = ended.rows();
            assert_eq!(world.count("contact"), succeeded as usize, "seed {seed}\n{file}");
            if ended.state.halt().is_some() {
                assert!(ended.message().contains("reads two ways") && succeeded == 0, "{}", ended.message());
                refused += 1;
                continue;
            }
            assert_eq!((succeeded + failed + skipped) as usize, part.len(), "seed {seed}\n{file}");
            for record in world.sandbox.rows("contact") {
                let (line, stored) = (record["lastname"].to_string(), COLUMNS.map(|column| record[column].clone()));
                compared += usize::from(first_stored.contains_key(&line));
                assert_eq!(*first_stored.entry(line).or_insert(stored.clone()), stored, "seed {seed}\n{file}");
            }
        }
    }
    assert!(compared > 400 && refused > 10, "too little was tried: {compared} rows compared, {refused} files refused");
}
