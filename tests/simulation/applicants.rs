//! Applicants with a shared school, match rules, a state, and two slots for scores that may be one record.

use crate::model::{
    Counts, Dice, Effect, Fields, Model, REFUSED, Tables, filled, matching, read, relink, same, sorted, upsert,
};
use crate::support::world::World;

const TEMPLATE: &str = r#"
name = "Applicants"
skip_row_if = "{Last} == 'SKIP'"

[source]
time_zone = "UTC"

[[record]]
name = "School"
table = "account"
key = ["accountnumber"]
skip_if_blank = ["School"]
fields = { accountnumber = "{School}", name = "{School Name}" }

[[record]]
name = "Contact"
table = "contact"
key = ["mshied_externalidentifier"]
match = [["emailaddress1"], ["firstname", "lastname"]]

[record.fields]
mshied_externalidentifier = "{ID}"
emailaddress1 = "{Email}"
firstname = "{First}"
lastname = "{Last}"
jobtitle = { value = "{Title}", write = "if-empty" }
description = { value = "{Notes}", blank = "clear" }
parentcustomerid = { record = "School", blank = "clear" }
statuscode = "{Status}"

[[record]]
name = "Score"
table = "mshied_testscore"
slots = 2
key = ["mshied_studentid", "mshied_testtypeid", "mshied_testdate"]
skip_if_blank = ["Day <n>"]

[record.fields]
mshied_studentid = { record = "Contact" }
mshied_testtypeid = { value = "{Test}", lookup = "mshied_testtype", match = "mshied_name" }
mshied_testdate = "2026-03-1{Day <n>}"
mshied_name = "{Score <n>}"
"#;

const HEADER: &str = "School,School Name,ID,Email,First,Last,Title,Notes,Status,Test,Day 1,Score 1,Day 2,Score 2";
const ID: &str = "mshied_externalidentifier";
const SCHOOL: &str = "_parentcustomerid_value";
const STUDENT: &str = "_mshied_studentid_value";
const TEST: &str = "_mshied_testtypeid_value";

#[derive(Default)]
pub struct Applicants {
    schools: Vec<Fields>,
    contacts: Vec<Fields>,
    /// Linked to contacts by their place.
    scores: Vec<Fields>,
}

type Row = [String; 14];

/// Spells a numbered cell such as `f12` so that no two numbers give related names.
fn name(cell: &str) -> String {
    let Some((prefix, number)) = cell.split_at_checked(1) else { return String::new() };
    let number: usize = number.parse().unwrap();
    let [one, other] = [number % 8, number / 8].map(|digit| "bdgkpvwz"[digit..=digit].repeat(2));
    format!("{prefix}o{one}u{other}ut")
}

fn random_row(dice: &mut Dice, people: usize, disorder: u8) -> Row {
    let person = dice.0.usize(..people);
    let mut own = |prefix: &str, blank| match dice.chance(disorder) {
        true => dice.cell(prefix, people, blank),
        false => dice.sometimes(blank, "", format!("{prefix}{person}")),
    };
    let (id, email, first, last) = (own("id", 20), own("e", 25), own("f", 15), own("l", 15));
    let (first, last) = (name(&first), name(&last));
    let school = dice.cell("s", 3, 15);
    let (school_name, notes) = (dice.sometimes(disorder, "Renamed", format!("School {school}")), dice.cell("n", 2, 40));
    let (last, scores) = (dice.sometimes(2, "SKIP", last), [dice.cell("p", 2, 10), dice.cell("p", 2, 10)]);
    [
        school,
        dice.sometimes(1, REFUSED, school_name),
        if dice.chance(10) { id.to_uppercase() } else { id },
        email,
        dice.sometimes(2, &"x".repeat(51), first),
        last,
        dice.pick(&["", "", "", "t1", "t1", "t2", "t2", "t3", REFUSED]),
        dice.sometimes(3, REFUSED, notes),
        dice.pick(&["", "", "", "Active", "Inactive"]),
        dice.pick(&["SAT", "SAT", "SAT", "SAT", "SAT", "SAT", "sat", "ACT", "ACT", "Unknown"]),
        dice.cell("", 2, 40),
        dice.sometimes(3, REFUSED, scores[0].clone()),
        dice.cell("", 2, 60),
        dice.sometimes(3, REFUSED, scores[1].clone()),
    ]
}

impl Applicants {
    /// The contact, and whether its key found it. An error is an ambiguous match, or another person.
    fn find_contact(&self, [_, _, id, email, first, last, ..]: &Row) -> Result<Option<(usize, bool)>, ()> {
        let held = |at: &usize, column, value: &str| self.contacts[*at].get(column).filter(|_| !value.is_empty());
        let has = |at: &usize, column, value: &str| held(at, column, value).is_some_and(|held| same(held, value));
        let differs = |at: &usize, column, value: &str| held(at, column, value).is_some_and(|held| held != value);
        let is_namesake = |at: &usize| has(at, "firstname", first) && has(at, "lastname", last);
        let by_name = (0..self.contacts.len()).filter(is_namesake).collect();
        let rules: [Vec<usize>; 3] =
            [matching(&self.contacts, ID, id), matching(&self.contacts, "emailaddress1", email), by_name];
        for (rule, found) in rules.iter().enumerate() {
            let by_key = rule == 0;
            let mut free: Vec<_> = found.iter().filter(|at| by_key || held(at, ID, id).is_none()).collect();
            let is_ambiguous = free.len() > 1;
            free.retain(|at| !is_ambiguous || self.contacts[**at]["statuscode"] == "1");
            match free[..] {
                [] if !is_ambiguous && !found.iter().any(is_namesake) => {}
                [at] if !differs(at, "firstname", first) => return Ok(Some((*at, by_key))),
                [at] if by_key && !differs(at, "lastname", last) && !differs(at, ID, id) => {
                    return Ok(Some((*at, true)));
                }
                _ => return Err(()),
            }
        }
        Ok(None)
    }

    fn find_score(&self, contact: usize, test: &str, day: &str) -> ([(&'static str, String); 3], Option<usize>) {
        let key = [
            (STUDENT, contact.to_string()),
            (TEST, test.to_uppercase()),
            ("mshied_testdate", format!("2026-03-1{day}T00:00:00Z")),
        ];
        let found = self.scores.iter().position(|held| key.iter().all(|(column, value)| held[column] == *value));
        (key, found)
    }

    fn apply(&mut self, row: &Row, counts: &mut Counts) -> bool {
        let [school, school_name, id, email, first, last, title, notes, status, test, day1, score1, day2, score2] = row;
        let scores: Vec<_> = [(day1, score1), (day2, score2)].into_iter().filter(|(day, _)| !day.is_empty()).collect();
        let has_no_key = id.is_empty() && email.is_empty() && (first.is_empty() || last.is_empty());
        let is_bad = has_no_key || first.len() > 50 || (test == "Unknown" && !scores.is_empty());
        let (false, Ok(found)) = (is_bad, self.find_contact(row)) else { return false };
        let is_new = |day| found.is_none_or(|(contact, _)| self.find_score(contact, test, day).1.is_none());
        if (found.is_none() && last.is_empty()) || scores.iter().any(|(day, name)| name.is_empty() && is_new(day)) {
            return false;
        }

        if !school.is_empty() {
            let found = matching(&self.schools, "accountnumber", school).pop();
            let Some((_, effect)) =
                upsert(&mut self.schools, found, &filled(&[("accountnumber", school), ("name", school_name)]))
            else {
                return false;
            };
            counts.record("account", effect);
        }

        let status = match (status.as_str(), found) {
            ("Inactive", _) => "2",
            ("Active", _) | (_, None) => "1",
            _ => "",
        };
        let mut values = filled(&[
            ("emailaddress1", email),
            ("firstname", first),
            ("lastname", last),
            ("statuscode", &status.into()),
        ]);
        values.extend([("description", notes.clone()), (SCHOOL, school.clone())]);
        if found.is_none_or(|(_, by_key)| !by_key) {
            values.extend(filled(&[(ID, id)]));
        }
        if found.is_none_or(|(at, _)| !self.contacts[at].contains_key("jobtitle")) {
            values.extend(filled(&[("jobtitle", title)]));
        }
        let Some((contact, effect)) = upsert(&mut self.contacts, found.map(|(at, _)| at), &values) else {
            return false;
        };
        counts.record("contact", effect);

        let mut all_landed = true;
        for (day, score) in scores {
            let (key, found) = self.find_score(contact, test, day);
            let landed: Option<(usize, Effect)> =
                upsert(&mut self.scores, found, &[&key[..], &filled(&[("mshied_name", score)])].concat());
            all_landed &= landed.inspect(|(_, effect)| counts.record("mshied_testscore", *effect)).is_some();
        }
        all_landed
    }
}

impl Model for Applicants {
    fn template(&self) -> String {
        TEMPLATE.into()
    }

    fn next_file(&mut self, random: &mut fastrand::Rng) -> (String, Counts) {
        let (mut file, mut counts) = (format!("{HEADER}\n"), Counts::default());
        let (rows, disorder) = (random.usize(1..60), [0, 5, 30][random.usize(..3)]);
        let people = random.usize(1..=rows);
        for index in 0..rows {
            let row = random_row(&mut Dice(random), people, disorder);
            file += &format!("{}\n", row.join(","));
            if row[5] == "SKIP" {
                counts.skipped += 1;
            } else {
                let succeeded = self.apply(&row, &mut counts);
                counts.row(index, succeeded);
            }
        }
        (file, counts)
    }

    fn expected(&self) -> Tables {
        let mut scores = self.scores.iter().cloned().enumerate().map(|(at, score)| (at.to_string(), score)).collect();
        relink(&mut scores, STUDENT, |at| format!("{:?}", self.contacts[at.parse::<usize>().unwrap()]));
        [
            ("account", sorted(self.schools.clone())),
            ("contact", sorted(self.contacts.clone())),
            ("scores", sorted(scores.into_values())),
        ]
        .into()
    }

    fn actual(&self, world: &World) -> Tables {
        let (schools, tests) =
            (read(world, "account", &["accountnumber", "name"]), read(world, "mshied_testtype", &["mshied_name"]));
        let mut contacts = read(
            world,
            "contact",
            &[ID, "emailaddress1", "firstname", "lastname", "jobtitle", "description", "statuscode", SCHOOL],
        );
        let mut scores = read(world, "mshied_testscore", &[STUDENT, TEST, "mshied_testdate", "mshied_name"]);
        relink(&mut contacts, SCHOOL, |id| schools[id]["accountnumber"].clone());
        relink(&mut scores, STUDENT, |id| format!("{:?}", contacts[id]));
        relink(&mut scores, TEST, |id| tests[id]["mshied_name"].clone());
        [
            ("account", sorted(schools.into_values())),
            ("contact", sorted(contacts.into_values())),
            ("scores", sorted(scores.into_values())),
        ]
        .into()
    }
}
