//! Why a row failed, as data. It becomes a sentence only where a person reads it.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::ops::Deref;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// A longer value, such as a memo, would drown the rest of a message.
const LONGEST_QUOTE: usize = 80;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CauseKind {
    /// A cell does not fit its column, or a needed one is blank.
    #[default]
    BadValue,
    /// The line as a whole cannot be trusted. The only detail is a whole message.
    BadLine,
    /// A record that the row needs does not exist.
    Missing,
    /// Several records match.
    Ambiguous,
    /// The row would mix up two people.
    OtherPerson,
    /// The record is no longer as the row expects it.
    Changed,
    /// The service did not take the record. The last detail is in its words.
    Refused,
    /// Nothing is known beyond the only detail, which is a whole message.
    Unclassified,
}

/// What a cause is about: a field of the template, one of its records, or the whole row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Subject {
    /// The record's name in the template.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub record: String,
    /// The column's logical name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub column: String,
    /// The file's columns that the value comes from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headings: Vec<String>,
}

/// One reason why a row cannot be imported. It is boxed, since every cell's result has room for one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cause(Box<CauseFields>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CauseFields {
    pub kind: CauseKind,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<Subject>,
    /// The start of the text that is at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// A clause that is the same for every row, with `{}` for each detail.
    pub problem: Cow<'static, str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<String>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub remedy: Cow<'static, str>,
    /// The records that the row may mean.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Uuid>,
}

/// All that is known about a failed row. The lists hold the template's names of its records.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Failure {
    pub causes: Vec<Cause>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub written: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub in_doubt: Vec<String>,
    /// Not written, because a record that they depend on failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocked: Vec<String>,
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// A value as messages show it.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", shortened(text))
}

impl Subject {
    pub fn record(name: &str) -> Self {
        Self { record: name.into(), ..Self::default() }
    }

    /// For a column of the file that feeds no field.
    pub fn heading(name: &str) -> Self {
        Self { headings: vec![name.into()], ..Self::default() }
    }
}

impl Cause {
    pub fn new(kind: CauseKind, problem: &'static str) -> Self {
        Self(CauseFields { kind, problem: problem.into(), ..CauseFields::default() }.into())
    }

    pub fn bad_value(problem: &'static str) -> Self {
        Self::new(CauseKind::BadValue, problem)
    }

    /// For a kind whose only detail is a whole message.
    pub fn message(kind: CauseKind, message: &str) -> Self {
        Self::new(kind, "{}").with(message)
    }

    /// Fills the problem's next `{}`.
    pub fn with(mut self, detail: impl Display) -> Self {
        self.0.details.push(detail.to_string());
        self
    }

    pub fn remedy(mut self, remedy: impl Into<Cow<'static, str>>) -> Self {
        self.0.remedy = remedy.into();
        self
    }

    pub fn of_value(mut self, text: &str) -> Self {
        self.0.value = Some(shortened(text));
        self
    }

    pub fn about(mut self, subject: &Subject) -> Self {
        self.0.subjects.push(subject.clone());
        self
    }

    pub fn about_record(self, name: &str) -> Self {
        self.about(&Subject::record(name))
    }

    pub fn among(mut self, candidates: impl IntoIterator<Item = Uuid>) -> Self {
        self.0.candidates.extend(candidates);
        self
    }

    /// Names all its subjects. It is empty for a cause that concerns the whole row.
    pub fn label(&self) -> String {
        self.subjects.iter().map(Subject::to_string).collect::<Vec<_>>().join(" and ")
    }

    /// The problem with these details in place of its own.
    pub fn problem_with(&self, details: &[String]) -> String {
        let details = details.iter().map(String::as_str).chain(std::iter::repeat(""));
        self.problem.split("{}").zip(details).flat_map(|(words, detail)| [words, detail]).collect()
    }

    /// The value, the problem and the remedy, without a full stop.
    pub fn clause(&self) -> String {
        let value = self.value.as_ref().map(|value| format!("\"{value}\" ")).unwrap_or_default();
        let separator = if self.remedy.is_empty() { "" } else { "; " };
        format!("{value}{}{separator}{}", self.problem_with(&self.details), self.remedy)
    }
}

impl Deref for Cause {
    type Target = CauseFields;

    fn deref(&self) -> &CauseFields {
        &self.0
    }
}

impl From<Vec<Cause>> for Failure {
    fn from(mut causes: Vec<Cause>) -> Self {
        causes.dedup();
        Self { causes, ..Self::default() }
    }
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        vec![cause].into()
    }
}

impl Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { record, column, headings } = self;
        match (headings.join(", "), record.is_empty(), column.is_empty()) {
            (headings, true, _) => f.write_str(&headings),
            (_, _, true) => f.write_str(record),
            (headings, ..) if headings.is_empty() => write!(f, "{record}.{column}"),
            (headings, ..) => write!(f, "{headings} ({record}.{column})"),
        }
    }
}

impl Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (label, clause) = (self.label(), self.clause());
        let separator = match self.kind {
            _ if label.is_empty() => "",
            CauseKind::Refused => " ",
            _ => ": ",
        };
        let stop = if clause.ends_with(['.', '!', '?']) { "" } else { "." };
        write!(f, "{label}{separator}{clause}{stop}")
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, cause) in self.causes.iter().enumerate() {
            write!(f, "{}{cause}", if at == 0 { "" } else { " " })?;
        }
        let lists = [
            ("Written", &self.written),
            ("Perhaps written", &self.in_doubt),
            ("Not written because of it", &self.blocked),
        ];
        let mut filled = lists.into_iter().filter(|(_, names)| !names.is_empty());
        filled.try_for_each(|(heading, names)| write!(f, " {heading}: {}.", names.join(", ")))
    }
}
