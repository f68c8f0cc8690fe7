//! A model of the promise that newer data wins. It is told what each action was, and judges what the action changed.
//!
//! It says what must never change and what must. Between the two, an import may keep a value that it cannot vouch for.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::views::Line;

/// Rows fail over this link. The model follows its changes, but does not know its values.
pub const SCHOOL: &str = "_parentcustomerid_value";

pub type Student = String;
type Cell = (Student, &'static str);
/// By student, the columns that hold a value.
pub type Contacts = BTreeMap<Student, BTreeMap<&'static str, String>>;

#[derive(Clone)]
pub struct Row {
    pub student: Student,
    pub values: BTreeMap<&'static str, String>,
    /// The import that first brought it, and its place there.
    pub source: (usize, usize),
}

/// Imports are numbered as they are submitted.
pub struct Import {
    pub rows: Vec<Row>,
    submitted: usize,
    /// The rows that have their outcome without having failed.
    done: BTreeSet<usize>,
    /// What it wrote or confirmed for certain, and what it may have.
    sure: BTreeSet<Cell>,
    possible: BTreeSet<Student>,
    pub is_undone: bool,
    /// By cell, its value before the import's first write and after its last.
    written: BTreeMap<Cell, (Option<String>, Option<String>)>,
    created: BTreeMap<Student, usize>,
    /// The actions in which it named each student.
    named: BTreeMap<Student, usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Author {
    Person,
    Import(usize),
    Undo,
}

struct Change {
    action: usize,
    author: Author,
    student: Student,
    column: &'static str,
}

#[derive(Default)]
pub struct Model {
    pub imports: Vec<Import>,
    pub contacts: Contacts,
    changes: Vec<Change>,
    action: usize,
    /// Our clock is behind the service's, so that older edits may pass for recent ones.
    pub is_clock_behind: bool,
    /// Writes were repeated after lost replies, and may have landed twice.
    pub is_stormy: bool,
}

fn value(contacts: &Contacts, student: &Student, column: &str) -> Option<String> {
    contacts.get(student)?.get(column).cloned()
}

impl Model {
    pub fn submit(&mut self, rows: Vec<Row>) -> usize {
        self.action += 1;
        self.imports.push(Import {
            rows,
            submitted: self.action,
            done: BTreeSet::new(),
            sure: BTreeSet::new(),
            possible: BTreeSet::new(),
            is_undone: false,
            written: BTreeMap::new(),
            created: BTreeMap::new(),
            named: BTreeMap::new(),
        });
        self.imports.len() - 1
    }

    /// The older the data, the lower. A mended file is just newer than its source.
    fn age(&self, import: usize) -> (usize, usize) {
        (self.imports[import].rows.iter().map(|row| row.source.0).max().unwrap_or(import), import)
    }

    fn newer_than(&self, import: usize) -> impl Iterator<Item = &Import> {
        let newer = (0..self.imports.len()).filter(move |other| self.age(*other) > self.age(import));
        newer.map(|other| &self.imports[other]).filter(|other| !other.is_undone)
    }

    fn changes_of<'a>(&'a self, student: &'a Student) -> impl DoubleEndedIterator<Item = &'a Change> {
        self.changes.iter().filter(move |change| change.student == *student)
    }

    /// The cells that differ now, in records that still exist.
    fn differences(&self, now: &Contacts) -> Vec<Cell> {
        let cells =
            self.contacts.iter().chain(now).flat_map(|(student, it)| it.keys().map(|it| (student.clone(), *it)));
        let differs =
            |(student, column): &(Student, &str)| value(&self.contacts, student, column) != value(now, student, column);
        cells.filter(|cell| now.contains_key(&cell.0) && differs(cell)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn note(&mut self, author: Author, now: Contacts) {
        self.action += 1;
        for (student, column) in self.differences(&now) {
            if let Author::Import(import) = author {
                let (import, before) = (&mut self.imports[import], value(&self.contacts, &student, column));
                import.written.entry((student.clone(), column)).or_insert((before, None)).1 =
                    value(&now, &student, column);
                if !self.contacts.contains_key(&student) {
                    import.created.insert(student.clone(), self.action);
                }
            }
            self.changes.push(Change { action: self.action, author, student, column });
        }
        self.changes.retain(|change| now.contains_key(&change.student));
        self.contacts = now;
    }

    /// Judges one stretch of an import's work. `results` is its result file afterwards.
    pub fn judge_import(&mut self, number: usize, is_late: bool, results: &[Line], now: Contacts) {
        let import = &self.imports[number];
        let is_done = |at: &usize| ["Succeeded", "Skipped"].contains(&&*results[*at]["Outcome"]);
        let newly_done: Vec<_> = (0..results.len()).filter(|at| is_done(at) && !import.done.contains(at)).collect();
        assert!(self.contacts.keys().all(|student| now.contains_key(student)), "an import deleted a record");
        for (student, column) in self.differences(&now).into_iter().filter(|cell| cell.1 != SCHOOL) {
            let wrote =
                |row: &&Row| row.student == student && row.values.get(column).cloned() == value(&now, &student, column);
            let row = import.rows.iter().rfind(wrote).expect("a value that the file does not have");
            if is_late && self.contacts.contains_key(&student) {
                assert_eq!(self.prohibition(number, row, column), None, "{student} {column} was replaced");
            }
        }
        for &at in newly_done.iter().filter(|at| results[**at]["Skip Reason"] != "Unchanged") {
            let row = &import.rows[at];
            let is_last = |column| {
                !import.rows[at + 1..].iter().any(|it| it.student == row.student && it.values.contains_key(column))
            };
            for (column, wanted) in row.values.iter().filter(|(column, _)| is_last(*column)) {
                // A write that landed before an interruption may have been edited since.
                let written = import.written.get(&(row.student.clone(), *column)).and_then(|(_, after)| after.as_ref());
                if value(&now, &row.student, column).as_ref() != Some(wanted) && written != Some(wanted) {
                    assert!(
                        is_late && self.has_excuse(number, row),
                        "{} {column} did not become {wanted}",
                        row.student
                    );
                    assert!(results[at]["Import Error"].contains("left alone"), "row {at} is not listed");
                }
            }
        }
        self.note(Author::Import(number), now);
        let import = &mut self.imports[number];
        for at in newly_done {
            let row = &import.rows[at];
            import.done.insert(at);
            if results[at]["Skip Reason"] != "Newer data" {
                import.sure.extend(row.values.keys().map(|column| (row.student.clone(), *column)));
                import.named.insert(row.student.clone(), self.action);
            }
        }
        // The result file does not show the records of rows that a delta skipped, nor of those that it was about to.
        let met = results
            .iter()
            .zip(&import.rows)
            .filter(|(line, _)| line["Outcome"] != "Failed" || !line["Id 1"].is_empty());
        import.possible.extend(met.map(|(_, row)| row.student.clone()));
    }

    fn prohibition(&self, number: usize, row: &Row, column: &'static str) -> Option<&str> {
        let (source, cell) = (&self.imports[row.source.0], (row.student.clone(), column));
        let last_change = self.changes_of(&row.student).rfind(|change| change.column == column);
        let is_later_row = |at: &usize| *at > row.source.1 && source.rows[*at].student == row.student;
        if last_change.is_some_and(|it| it.author == Author::Person && it.action > source.submitted) {
            Some("a person has edited it since")
        } else if self.newer_than(number).any(|other| other.sure.contains(&cell)) {
            Some("a later import wrote or confirmed it")
        } else {
            let gives_it =
                |at: &usize| source.rows[*at].values.contains_key(column) && source.named.contains_key(&row.student);
            source.done.iter().any(|at| is_later_row(at) && gives_it(at)).then_some("a later row gave it")
        }
    }

    /// Whether anything newer has been near the row's record.
    fn has_excuse(&self, number: usize, row: &Row) -> bool {
        let (source, student) = (&self.imports[row.source.0], &row.student);
        // An older import's late write passes its own doubts on, since it hides whatever came before it.
        let late_writers =
            self.changes_of(student).filter(|it| it.action > source.submitted).filter_map(|it| match it.author {
                Author::Import(other) if other != number => Some(self.age(other)),
                _ => None,
            });
        let oldest = late_writers.chain([self.age(number)]).min().unwrap();
        let since = self.imports[oldest.0].submitted;
        let is_foreign = |change: &Change| match change.author {
            Author::Person => change.action > since || self.is_clock_behind,
            Author::Import(other) => self.age(other) > oldest,
            Author::Undo => change.action > since,
        };
        let newer_imports = (0..self.imports.len()).filter(|other| self.age(*other) > self.age(number));
        let is_hidden = |other: &Import| {
            other.possible.contains(student) && (!other.is_undone || !other.written.is_empty() || self.is_stormy)
        };
        self.changes_of(student).any(is_foreign)
            || newer_imports.map(|other| &self.imports[other]).any(is_hidden)
            || source.rows[row.source.1 + 1..].iter().any(|later| later.student == *student)
    }

    /// `left` is the undo's list of what it left alone.
    pub fn judge_undo(&mut self, number: usize, left: &[Line], now: Contacts) {
        let import = &self.imports[number];
        let others =
            || self.imports.iter().enumerate().filter(|(other, it)| *other != number && !it.is_undone).map(|it| it.1);
        let is_own = |change: &Change| change.author == Author::Import(number);
        for student in self.contacts.keys() {
            let created = import.created.get(student).filter(|at| self.changes_of(student).all(|it| it.action >= **at));
            let is_untouched = created.is_some() && self.changes_of(student).all(is_own);
            if !now.contains_key(student) {
                assert!(is_untouched, "{student} held somebody else's work");
                assert!(others().all(|other| other.named.get(student) < created), "{student} is in a later file");
            } else if is_untouched && !import.is_undone {
                let is_doubtful = self.is_stormy || self.is_clock_behind;
                assert!(is_doubtful || others().any(|other| other.possible.contains(student)), "{student} was kept");
                assert!(left.iter().any(|line| line["ID"] == *student), "{student} is not listed");
            }
        }
        for cell @ (student, column) in &self.differences(&now) {
            let written = (value(&now, student, column), value(&self.contacts, student, column));
            assert_eq!(import.written.get(cell), Some(&written), "{student} {column} was not the import's to undo");
            assert!(!self.newer_than(number).any(|other| other.sure.contains(cell)), "{cell:?} is in a later file");
        }
        for ((student, column), (before, _)) in import.written.iter().filter(|_| !import.is_undone) {
            let is_last = self.changes_of(student).rfind(|change| change.column == *column).is_some_and(is_own);
            if is_last && !import.created.contains_key(student) && value(&now, student, column) != *before {
                assert!(self.newer_than(number).any(|it| it.possible.contains(student)), "{student} {column} was kept");
                assert!(left.iter().any(|line| line["ID"] == *student), "{student} is not listed");
            }
        }
        self.note(Author::Undo, now);
        self.imports[number].is_undone = true;
    }
}
