//! Which of the records that a search found still stand, and how a message names them.

use std::sync::Arc;

use uuid::Uuid;

use crate::model::{Cause, CauseKind, Choice, Kind, Person, Record, Roles, Value, View};
use crate::template::Mapping;

const MOST_NAMED: usize = 5;
const MOST_CANDIDATES: usize = 20;

/// One view's records, as far as who they are and whether they stand.
#[derive(Clone, Copy)]
pub struct Matches<'a> {
    pub view: &'a View,
    pub roles: &'a Roles,
}

impl<'a> Matches<'a> {
    pub fn of(mapping: &'a Mapping, view: usize) -> Self {
        Self { view: &mapping.views[view], roles: &mapping.roles[view] }
    }

    pub fn person<'r>(self, record: &'r Record) -> Person<'r> {
        Person::of(self.roles, |column| record.values.get(column))
    }

    /// In a table that holds people too. A company may take any new name.
    pub fn is_company(self, record: &Record) -> bool {
        self.roles.person_type.is_some_and(|(column, person)| record.values[column] != Value::Number(person.into()))
    }

    fn states(self) -> &'a [Choice] {
        match self.roles.state.map(|state| &self.view.column(state).kind) {
            Some(Kind::State(states)) => states,
            _ => &[],
        }
    }

    fn state(self, record: &Record) -> Option<&'a Choice> {
        let held = &record.values[self.roles.state?];
        self.states().iter().find(|state| *held == Value::Number(state.value.into()))
    }

    fn is_active(self, record: &Record) -> bool {
        self.state(record).is_some_and(|state| state.value == Choice::FIRST_STATE)
    }

    /// The record that this one was merged into, unless somebody has activated it again.
    pub fn survivor(self, record: &Record) -> Option<Uuid> {
        record.values[self.roles.survivor?].id().filter(|_| !self.is_active(record))
    }

    /// The only one, or the only active one. With more than two states, such as won and lost, none gives way.
    pub fn choose<'r>(self, records: &[&'r Arc<Record>]) -> Option<&'r Arc<Record>> {
        let mut active = records.iter().filter(|record| self.states().len() == 2 && self.is_active(record));
        match records {
            [only] => Some(*only).filter(|only| self.survivor(only).is_none()),
            _ => active.next().filter(|_| active.next().is_none()).copied(),
        }
    }

    /// Why none can be chosen. `wanted` says what was searched for.
    pub fn ambiguity(self, records: &[&Arc<Record>], wanted: &str, remedy: &'static str) -> Cause {
        let table = &self.view.name;
        if let [only] = records {
            let cause = Cause::new(CauseKind::Missing, "the {} record {}, {}, was merged into one that cannot be read");
            return cause.with(table).with(wanted).with(self.name(only)).remedy("let the importing user read it");
        }
        let mut named: Vec<_> = records.iter().take(MOST_NAMED).map(|record| self.name(record)).collect();
        if records.len() > MOST_NAMED {
            named.push(format!("{} more", records.len() - MOST_NAMED));
        }
        Cause::new(CauseKind::Ambiguous, "{} {} records match, {}, namely {}")
            .with(records.len())
            .with(table)
            .with(wanted)
            .with(named.join(" and "))
            .among(records.iter().take(MOST_CANDIDATES).map(|record| record.id))
            .remedy(remedy)
    }

    /// Such as `"Ada Example, born 2008-03-04" (Active, id 0b6e…)`.
    pub fn name(self, record: &Record) -> String {
        let state = self.state(record).map(|state| format!("{}, ", state.label)).unwrap_or_default();
        format!("{} ({state}id {})", self.title(|column| record.values.get(column)), record.id)
    }

    /// Who or what a record or a row is, in quotes.
    pub fn title<'v>(self, value: impl Fn(usize) -> Option<&'v Value>) -> String {
        let (person, name) = (Person::of(self.roles, &value), self.roles.name.and_then(|name| value(name)?.text()));
        let person = match name {
            Some(_) if person.given_name.is_none() || person.surname.is_none() => {
                Person { given_name: None, surname: name, ..person }
            }
            _ => person,
        };
        format!("\"{}\"", Some(person.to_string()).filter(|title| !title.is_empty()).as_deref().unwrap_or("no name"))
    }
}
