//! Stops a row that would turn one person's record into another's, or add a person who is plainly there.
//!
//! Each cause shows both people.

use std::sync::Arc;

use super::matches::Matches;
use super::resolver::Values;
use crate::model::key::are_different_salesforce_ids;
use crate::model::names::{self, Likeness, Relation};
use crate::model::{Cause, CauseKind, Person, Record, Value};
use crate::template::{Draft, Field, Mapping, RecordMap, Source};

/// A draft, to be held against the records that its searches find.
pub struct Identity<'a> {
    matches: Matches<'a>,
    record: &'a RecordMap,
    values: &'a Values<'a>,
}

impl<'a> Identity<'a> {
    pub fn new(mapping: &'a Mapping, draft: &Draft, values: &'a Values<'a>) -> Self {
        let record = &mapping.records[draft.record];
        Self { matches: Matches::of(mapping, record.view), record, values }
    }

    fn person(&self) -> Person<'a> {
        Person::of(self.matches.roles, |column| self.values.of(column))
    }

    fn key(&self) -> &'a [usize] {
        self.record.key.map_or(&[], |key| &self.matches.view.indexes[key])
    }

    /// Staff have said that merged records are one person, so agreeing with any of `found` is enough.
    fn contradicts_all(&self, held: &Record, found: &[Arc<Record>], is_other: impl Fn(&Record) -> bool) -> bool {
        is_other(held) && found.iter().filter(|it| self.matches.survivor(it).is_some()).all(|merged| is_other(merged))
    }

    /// The problem's first detail is who the row is, and its last who the record is.
    fn stop(&self, held: &Record, problem: &'static str, details: &[&str], remedy: &'static str) -> Cause {
        let cause =
            Cause::new(CauseKind::OtherPerson, problem).with(self.matches.title(|column| self.values.of(column)));
        let cause = details.iter().fold(cause, Cause::with).with(self.matches.name(held));
        cause.about_record(&self.record.name).among([held.id]).remedy(remedy)
    }

    /// For the record that the row's key or id leads to. `found` are the records as the search gave them.
    pub fn refusal_by_key(&self, held: &Record, found: &[Arc<Record>]) -> Option<Cause> {
        let person = self.person();
        if let Some(spelling) = self.key_spelt_otherwise(held).filter(|spelling| self.is_other_record(held, *spelling))
        {
            let problem = "the row is {}, but letter case does not count in keys, so its key \"{}\" is the same as \
                           \"{}\", the key of {}";
            let remedy = "use keys that differ in more than case, such as the long form of a Salesforce ID, or \
                          spell the key as the record does if they are one";
            return Some(self.stop(held, problem, &[spelling.0, spelling.1], remedy));
        }
        let remedy =
            "check that the key is the person's own ID, or if they are one person, mend the record's name first";
        let is_shared =
            !self.key().is_empty() && self.key().iter().all(|at| self.matches.view.column(*at).is_household());
        let is_another = |other: &Record| match is_shared {
            _ if self.matches.is_company(other) => false,
            true => person.may_be_relative(&self.matches.person(other)),
            false => person.is_another_despite_key(&self.matches.person(other)),
        };
        self.contradicts_all(held, found, is_another)
            .then(|| self.stop(held, "the row is {}, but its key is another person's, {}", &[], remedy))
    }

    /// The row's text and the record's, for a part of the key that the server alone takes for the same.
    fn key_spelt_otherwise<'r>(&self, held: &'r Record) -> Option<(&'a str, &'r str)> {
        let texts =
            self.key().iter().filter_map(|column| self.values.of(*column)?.text().zip(held.values[*column].text()));
        texts.into_iter().find(|(own, held)| *own != held.trim_end() && own.eq_ignore_ascii_case(held.trim_end()))
    }

    fn is_other_record(&self, held: &Record, (own_key, held_key): (&str, &str)) -> bool {
        let (person, other) = (self.person(), self.matches.person(held));
        let names = self.matches.roles.name.and_then(|name| self.values.of(name)?.text().zip(held.values[name].text()));
        let digits = |name: &str| name.matches(char::is_numeric).collect::<String>();
        let are_two_ids = are_different_salesforce_ids(own_key, held_key);
        let furthest = Likeness::Related(if are_two_ids { Relation::Spelling } else { Relation::Slip });
        match names {
            Some((own, held)) => digits(own) != digits(held) || names::compare(own, held) > Some(furthest),
            None if are_two_ids => person == Person::default() || person.differs_from(&other),
            None => person.may_be_relative(&other),
        }
    }

    /// For a lookup of a parent that has found the very record of the row, as by a family's e-mail address.
    pub fn refusal_by_own_parent(&self, held: &Record) -> Option<Cause> {
        let is_own_parent = |field: &&Field| {
            let name = &self.matches.view.column(field.column).name;
            field.lookup().is_some()
                && (name.contains("parent") || name.contains("guardian"))
                && self.values.of(field.column).and_then(Value::id) == Some(held.id)
        };
        let field = self.record.fields.iter().filter(|_| self.matches.roles.surname.is_some()).find(is_own_parent)?;
        let remedy = "look the parent up by something of their own";
        let cause =
            Cause::new(CauseKind::OtherPerson, "it finds the row's own record, {}").with(self.matches.name(held));
        Some(cause.about(&field.subject).among([held.id]).remedy(remedy))
    }

    /// For the record that a match rule or the duplicate detection rules found. `wanted` says by what.
    pub fn refusal_by_rule(&self, held: &Record, found: &[Arc<Record>], wanted: impl Fn() -> String) -> Option<Cause> {
        let person = self.person();
        let remedy = "make the names and birth dates agree if they are one person, or else match by the given name \
                      and the birth date too";
        self.contradicts_all(held, found, |other| person.may_be_relative(&self.matches.person(other))).then(|| {
            self.stop(held, "the row is {}, but the record {} seems to be another person's, {}", &[&wanted()], remedy)
        })
    }

    /// For records that a rule found, and that hold other keys than the row's.
    pub fn refusal_by_namesake(&self, others: &[Arc<Record>]) -> Option<Cause> {
        let person = self.person();
        let held = others.iter().find(|other| person.is_namesake(&self.matches.person(other)))?;
        let keys: Vec<_> = self.key().iter().map(|column| held.values[*column].to_string()).collect();
        let remedy = "give each system's ID a column of its own, or if they are two people, create the second in \
                      Dynamics with the row's key";
        Some(self.stop(
            held,
            "the row is {}, who seems to be there already under the key {}, as {}",
            &[&keys.join(" and ")],
            remedy,
        ))
    }
}

fn plain_value(draft: &Draft, column: usize) -> Option<&Value> {
    match draft.source(column)? {
        Source::Value(value) if !value.is_null() => Some(value),
        _ => None,
    }
}

fn person_of<'d>(mapping: &Mapping, draft: &'d Draft) -> Person<'d> {
    Person::of(&mapping.roles[mapping.records[draft.record].view], |column| plain_value(draft, column))
}

/// Whether two drafts of a row are meant as two people: one links to the other, or their names differ.
pub fn are_two_people(mapping: &Mapping, one: &Draft, other: &Draft) -> bool {
    let (view, other_view) = (mapping.records[one.record].view, mapping.records[other.record].view);
    let links = |from: &Draft, to: &Draft| mapping.records[from.record].links_to(to.record);
    view == other_view
        && one.completes.or(other.completes).is_none()
        && mapping.roles[view].surname.or(mapping.roles[view].given_name).is_some()
        && (links(one, other) || links(other, one) || person_of(mapping, one).differs_from(&person_of(mapping, other)))
}

/// Whether `later`, which finds no record now, would stop at or take the one that `earlier` writes.
pub fn would_find(mapping: &Mapping, later: &Draft, earlier: &Draft) -> bool {
    let record = &mapping.records[later.record];
    let pairs = |index: &usize| {
        let columns = mapping.views[record.view].indexes[*index].iter();
        columns.map(|column| plain_value(later, *column).zip(plain_value(earlier, *column)))
    };
    let agree = |index: &usize| pairs(index).all(|pair| pair.is_some_and(|(one, other)| one.is_same_key(other)));
    let has_another_key = record.key.iter().flat_map(pairs).flatten().any(|(one, other)| !one.is_same_key(other));
    record.key.iter().chain(&record.rules).any(agree)
        && (!has_another_key || person_of(mapping, later).is_namesake(&person_of(mapping, earlier)))
}

pub fn one_record_cause(mapping: &Mapping, earlier: &Draft, later: &Draft) -> Cause {
    let matches = Matches::of(mapping, mapping.records[later.record].view);
    let title = |draft| matches.title(|column| plain_value(draft, column));
    Cause::new(CauseKind::OtherPerson, "it is {} and {} is {}, but both match one record")
        .with(title(later))
        .with(&mapping.records[earlier.record].name)
        .with(title(earlier))
        .about_record(&mapping.records[later.record].name)
        .remedy("give each an ID or e-mail address of their own, or match by the given name too")
}
