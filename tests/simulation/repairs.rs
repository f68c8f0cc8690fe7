//! One seed: two templates on the same contacts, with stops, cancels, retries, undos, mended files, edits and clock steps.

use std::collections::BTreeMap;
use std::time::Duration;

use reach_import::jobs::{RunState, Submission};
use reach_import::model::Clock;
use reach_import::sandbox::{Denial, FaultKind, Faults, Options, Privilege, Unverified};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::newer_data::{Author, Contacts, Model, Row, SCHOOL};
use crate::support::bad_queue::Host;
use crate::support::views::lines;
use crate::support::world::{Ended, World, submission};

const STUDENTS: usize = 5;
/// Each template's columns. They share one.
const COLUMNS: [[&str; 2]; 2] = [["jobtitle", "address1_city"], ["address1_city", "mobilephone"]];
const ALL_COLUMNS: [&str; 6] = [SCHOOL, "lastname", "jobtitle", "address1_city", "mobilephone", "description"];
const WINDOW: Duration = Duration::from_secs(420);
const SETTLED: Duration = Duration::from_secs(300);
/// A cell that ends in the first fails before its record is read, and one that ends in the second at the server.
const FLAWS: [&str; 2] = ["#N/A", "Refused"];

struct Scenario {
    world: World,
    model: Model,
    random: fastrand::Rng,
    weather: Faults,
    templates: [String; 2],
    /// By import, its template and how it last ended.
    runs: Vec<(usize, Ended)>,
}

fn template(name: &str, [one, other]: [&str; 2], is_delta: bool) -> String {
    format!(
        "name = \"{name}\"\ndelta = {is_delta}\n[[record]]\nname = \"Contact\"\ntable = \"contact\"\n\
         key = [\"mshied_externalidentifier\"]\n[record.fields]\nmshied_externalidentifier = \"{{ID}}\"\n\
         lastname = \"Student\"\n{one} = \"{{One}}\"\n{other} = \"{{Other}}\"\nmiddlename = \"{{Flaw}}\"\n\
         parentcustomerid = {{ value = \"{{School}}\", lookup = \"account\", match = \"name\" }}\n"
    )
}

pub async fn run(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let options = Options {
        time_scale: Some(1.0),
        reject_containing: Some(FLAWS[1].into()),
        unverified: Unverified::random(seed),
        ..Options::default()
    };
    let world = World::with(options).set("RowBatchSize", random.u32(2..9)).set("BatchSize", random.u32(2..9));
    let mut weather = Faults { seed, late_commit_seconds: 100.0 * random.f64(), ..Faults::default() };
    if random.bool() {
        // To the sandbox a renewed token is another user.
        let kinds = FaultKind::TRANSIENT.into_iter().filter(|kind| *kind != FaultKind::TokenRefusedOnce);
        weather.rates = kinds.map(|kind| (kind, 0.004)).collect();
    }
    let mut model = Model::default();
    model.is_stormy = !weather.rates.is_empty();
    let templates =
        [template("Students", COLUMNS[0], random.u8(..3) > 0), template("Offices", COLUMNS[1], random.bool())];
    let mut scenario = Scenario { world, model, random, weather, templates, runs: Vec::new() };
    for _ in 0..12 {
        let latest = scenario.runs.len().saturating_sub(1 + scenario.random.usize(..3));
        match if scenario.runs.is_empty() { 0 } else { scenario.random.u8(..20) } {
            0..7 => scenario.import().await,
            7..11 => scenario.retry(latest).await,
            11..14 => scenario.mend(latest).await,
            14..17 => scenario.undo(latest).await,
            17..19 => scenario.edit().await,
            _ => scenario.step_clock_back(),
        }
    }
}

impl Scenario {
    fn contacts(&self) -> Contacts {
        let contacts = self.world.sandbox.rows("contact").into_iter().map(|contact| {
            let filled = ALL_COLUMNS.into_iter().filter_map(|name| Some((name, contact[name].as_str()?.to_owned())));
            (contact["mshied_externalidentifier"].as_str().unwrap().to_owned(), filled.collect())
        });
        contacts.collect()
    }

    /// Gives the run to a bad queue, and takes it back when it has ended or after `time`.
    async fn work(&mut self, state: &RunState, time: Duration) -> RunState {
        let mut host = Host { world: &self.world, random: self.random.fork(), window: WINDOW };
        timeout(time, host.run(&[state.tracking_id])).await.ok();
        sleep(SETTLED).await;
        self.world.runs().state(state.tracking_id).await.unwrap().unwrap()
    }

    async fn judge(&mut self, number: usize, is_late: bool, state: &RunState) {
        let stands = Ended { state: state.clone(), invocations: Vec::new(), error_file: Vec::new() };
        let results = if state.total_rows.is_some() { self.world.results(&stands, None).await } else { Vec::new() };
        self.model.judge_import(number, is_late, &results, self.contacts());
    }

    /// Takes an import to its end, which a missing privilege or a cancel may bring early.
    async fn see_through(&mut self, number: usize, mut is_late: bool, mut state: RunState) -> Ended {
        let (mishap, mut faults) = (self.random.u8(..14), self.weather.clone());
        let denied = [Privilege::Read, Privilege::Write, Privilege::Create].get(usize::from(mishap)).copied();
        faults.denied.extend(denied.map(|privilege| Denial { privilege, table: Some("contact".into()), token: None }));
        self.world.sandbox.set_faults(faults);
        println!("import {number}, mishap {mishap}");
        if let 3 | 4 = mishap {
            let time = Duration::from_secs_f64(3.0 * self.random.f64());
            state = self.work(&state, time).await;
            self.judge(number, is_late, &state).await;
            if mishap == 3 {
                self.world.cancel(state.tracking_id).await;
            } else {
                self.edit().await;
                sleep(Duration::from_secs(3600)).await;
                is_late = true;
            }
        }
        let state = self.work(&state, Duration::MAX).await;
        self.judge(number, is_late, &state).await;
        let ended = self.world.finish(state).await;
        println!("  {} {:?}", ended.message(), self.model.contacts);
        assert!(mishap < 4 || ended.state.halt().is_none(), "nothing should have stopped it");
        self.world.assert_views_agree(&ended).await;
        ended
    }

    async fn submit(&mut self, template: usize, rows: Vec<Row>, file: String, is_late: bool) {
        println!("template {template}:\n{file}");
        let number = self.model.submit(rows);
        let file_name = format!("night-{number}.csv");
        let state = self.world.submit(Submission { file_name, ..submission(&self.templates[template], file) }).await;
        let ended = self.see_through(number, is_late, state).await;
        self.runs.push((template, ended));
    }

    async fn import(&mut self) {
        let (template, number) = (usize::from(self.random.u8(..3) == 0), self.runs.len());
        let (mut file, mut rows) = (String::from("ID,One,Other,Flaw,School\n"), Vec::new());
        let is_nightly = self.random.bool();
        for at in 0..self.random.usize(2..7) {
            let student = format!("S{}", if is_nightly { at } else { self.random.usize(..STUDENTS) });
            // A nightly file mostly repeats the last, so that a delta has rows to skip.
            let is_usual = is_nightly && self.random.u8(..5) > 0;
            let cells = [(); 2].map(|()| if is_usual { "a" } else { ["", "a", "a", "b", "c"][self.random.usize(..5)] });
            let (flaw, school) = match self.random.usize(..if is_usual { 30 } else { 9 }) {
                flaw @ (0 | 1) => (FLAWS[flaw], String::new()),
                2 => ("", format!("School {number}")),
                _ => ("", String::new()),
            };
            file += &format!("{student},{},{},{flaw},{school}\n", cells[0], cells[1]);
            let given = COLUMNS[template].into_iter().zip(cells).chain([("lastname", "Student")]);
            let values: BTreeMap<_, _> =
                given.filter(|it| !it.1.is_empty()).map(|(name, it)| (name, it.into())).collect();
            rows.push(Row { student, values, source: (number, at) });
        }
        self.submit(template, rows, file, false).await;
    }

    /// The schools that rows have failed over are there from now on.
    async fn create_schools(&mut self) {
        self.world.sandbox.set_faults(Faults::default());
        for number in self.world.count("account")..self.runs.len() {
            self.world.create("accounts", json!({"name": format!("School {number}")})).await;
        }
    }

    async fn retry(&mut self, number: usize) {
        let (template, id) = (self.runs[number].0, self.runs[number].1.state.tracking_id);
        if self.model.imports[number].is_undone {
            return;
        }
        self.create_schools().await;
        let corrected = self.random.bool().then(|| self.templates[template].replace("middlename =", "# middlename ="));
        println!("retry {number}, corrected: {}", corrected.is_some());
        let state = self.world.runs().retry(id, corrected.as_deref()).await.unwrap();
        self.runs[number].1 = self.see_through(number, true, state).await;
    }

    async fn mend(&mut self, number: usize) {
        let (template, ended) = &self.runs[number];
        let row_of = |(line, _): &(u64, String)| self.model.imports[number].rows[*line as usize - 2].clone();
        let (template, rows) = (*template, ended.errors().iter().map(row_of).collect::<Vec<_>>());
        let file = String::from_utf8(ended.error_file.clone()).unwrap();
        let mended = FLAWS.iter().filter(|_| self.random.u8(..4) > 0).fold(file, |file, flaw| file.replace(flaw, ""));
        if !rows.is_empty() {
            self.create_schools().await;
            self.submit(template, rows, mended, true).await;
        }
    }

    async fn undo(&mut self, number: usize) {
        self.world.sandbox.set_faults(self.weather.clone());
        let state = self.world.runs().undo(self.runs[number].1.state.tracking_id, true).await.unwrap();
        let state = self.work(&state, Duration::MAX).await;
        let undo = self.world.finish(state).await;
        println!("undo {number}: {} {:?} {:?}", undo.message(), undo.state.first_errors, self.contacts());
        assert_eq!(undo.state.halt(), None);
        self.world.assert_views_agree(&undo).await;
        self.model.judge_undo(number, &lines(&undo.error_file), self.contacts());
    }

    async fn edit(&mut self) {
        let column = self.random.choice(&ALL_COLUMNS[2..]).unwrap();
        if let Some(contact) = self.random.choice(self.world.sandbox.rows("contact")) {
            let text = format!("typed {}", self.random.u32(..));
            println!("edit {} {column}", contact["mshied_externalidentifier"]);
            self.world
                .sandbox
                .put_record("contact", contact["contactid"].as_str().unwrap(), json!({*column: text}))
                .unwrap();
            self.model.note(Author::Person, self.contacts());
        }
        sleep(SETTLED).await;
    }

    /// Further than the time between two actions, so that the later one seems the earlier.
    fn step_clock_back(&mut self) {
        println!("the clock steps back");
        self.world.clock = Clock::starting_at(self.world.clock.now() - 4 * SETTLED);
        self.model.is_clock_behind = true;
    }
}
