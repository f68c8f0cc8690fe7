//! Groups the failures of rows by cause, in bounded memory.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde::Serialize;

use crate::model::{Cause, CauseKind, Failure};

const MOST_GROUPS: usize = 200;
/// A plug-in may name records without quotes, so that each error seems a cause of its own.
const MOST_OF_ONE_SUBJECT: usize = 8;
const SAMPLES: usize = 3;
const LONGEST_TEXT: usize = 1500;
const VARIES: &str = "…";

#[derive(Debug, Serialize)]
pub struct CauseGroup {
    /// The column or record, if the cause names one.
    pub subject: String,
    /// With `…` for whatever differs from row to row.
    pub problem: String,
    pub remedy: String,
    pub rows: u32,
    /// The earliest rows' indexes, each with its own words.
    pub samples: Vec<(u32, String)>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct GroupKey {
    subject: String,
    /// It is empty for the group of all that found no room.
    problem: Cow<'static, str>,
    remedy: Cow<'static, str>,
    /// A message in somebody else's words, without what looks like a value.
    foreign_words: String,
}

struct Group {
    first: Cause,
    is_value_shared: bool,
    details: Vec<String>,
    rows: u32,
    samples: Vec<(u32, String)>,
}

#[derive(Default)]
pub struct Causes {
    groups: IndexMap<GroupKey, Group>,
    pub rows: u32,
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_TEXT)]
}

/// Replaces quotations, and words that hold a digit or an `@`. An error code stays.
fn without_values(message: &str) -> String {
    let (mut words, mut open_quote) = (Vec::new(), None);
    for word in cut(message).split(' ') {
        let bare = word.trim_matches(['(', ')', '.', ',', ':', ';']);
        let quote = open_quote.or(bare.chars().next().filter(|first| ['"', '\''].contains(first)));
        let is_code = bare.starts_with("0x") || words.last() == Some(&Cow::from("(HTTP"));
        let is_value = quote.is_some() || (!is_code && bare.contains(|it: char| it.is_ascii_digit() || it == '@'));
        if open_quote.is_some() {
            words.pop();
        }
        words.push(if is_value && !bare.is_empty() { word.replacen(bare, VARIES, 1).into() } else { word.into() });
        open_quote = quote.filter(|quote| !bare.ends_with(*quote));
    }
    words.join(" ")
}

fn foreign_words(cause: &Cause) -> Option<String> {
    let is_foreign = matches!(cause.kind, CauseKind::Refused | CauseKind::BadLine | CauseKind::Unclassified);
    cause.details.last().filter(|_| is_foreign).map(|message| without_values(message))
}

fn sentence(clause: &str) -> String {
    let mut letters = clause.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

impl Causes {
    pub fn add(&mut self, row: u32, failure: &Failure) {
        self.rows += 1;
        let mut counted = Vec::new();
        for cause in &failure.causes {
            let entry = self.groups.entry(self.key_of(cause));
            if counted.contains(&entry.index()) {
                continue;
            }
            counted.push(entry.index());
            entry.or_insert_with(|| Group::of(cause)).add(row, cause);
        }
    }

    fn key_of(&self, cause: &Cause) -> GroupKey {
        let key = GroupKey {
            subject: cause.label(),
            problem: cause.problem.clone(),
            remedy: cause.remedy.clone(),
            foreign_words: foreign_words(cause).unwrap_or_default(),
        };
        if self.groups.contains_key(&key) {
            return key;
        }
        let alike = self.groups.keys().filter(|other| other.subject == key.subject).count();
        match (self.groups.len() < MOST_GROUPS, alike) {
            (true, ..MOST_OF_ONE_SUBJECT) => key,
            (true, _) | (false, MOST_OF_ONE_SUBJECT..) => GroupKey { subject: key.subject, ..GroupKey::default() },
            (false, _) => GroupKey::default(),
        }
    }

    /// The commonest first.
    pub fn finish(self) -> Vec<CauseGroup> {
        let mut groups: Vec<_> = self.groups.into_iter().map(|(key, group)| group.finish(key)).collect();
        groups.sort_by_key(|group| (std::cmp::Reverse(group.rows), group.samples[0].0));
        groups
    }
}

impl Group {
    fn of(first: &Cause) -> Self {
        let details = first.details.iter().map(|detail| cut(detail).into()).collect();
        Self { first: first.clone(), is_value_shared: true, details, rows: 0, samples: Vec::new() }
    }

    fn add(&mut self, row: u32, cause: &Cause) {
        self.rows += 1;
        self.is_value_shared &= cause.value == self.first.value;
        for (kept, _) in self.details.iter_mut().zip(&cause.details).filter(|(kept, detail)| *kept != cut(detail)) {
            *kept = VARIES.into();
        }
        let place = self.samples.partition_point(|(earlier, _)| *earlier < row);
        if place < SAMPLES {
            self.samples.insert(place, (row, sentence(cut(&cause.clause()))));
            self.samples.truncate(SAMPLES);
        }
    }

    fn finish(self, key: GroupKey) -> CauseGroup {
        let Self { first, is_value_shared, mut details, rows, samples } = self;
        if let Some(message) = details.last_mut().filter(|it| *it == VARIES && !key.foreign_words.is_empty()) {
            *message = key.foreign_words;
        }
        let start = match &first.value {
            Some(value) if is_value_shared => format!("\"{value}\" "),
            Some(_) => "the value ".into(),
            None if first.kind == CauseKind::Refused => "it ".into(),
            None => String::new(),
        };
        let problem = start + &first.problem_with(&details);
        let (problem, remedy) = match first.kind {
            _ if key.problem.is_empty() => ("various other errors", "see each row's error in the error file"),
            _ if !key.remedy.is_empty() => (&*problem, &*key.remedy),
            CauseKind::Refused => {
                (&*problem, "mend the rows as the server says, or ask who keeps the table's plug-ins and rules")
            }
            CauseKind::BadLine | CauseKind::Unclassified => (&*problem, "mend the rows as the message says"),
            _ => (&*problem, "mend the cell"),
        };
        CauseGroup { subject: key.subject, problem: sentence(problem), remedy: sentence(remedy), rows, samples }
    }
}
