//! One value of a row: its cells, then its default, then its dataset, then the column's type.

use std::borrow::Cow;

use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::cells::{Cells, Written};
use super::convert::{Manner, convert, same_label};
use super::formula::Formula;
use super::multi_select::Splitter;
use super::problem::Problems;
use super::spec::{Dataset, InputSpec};
use super::survey::Convention;
use super::syntax::Scalar;
use crate::model::{Cause, Kind, Storing, Subject, Value};
use crate::spelling::{DecimalMark, is_digits};

#[derive(Clone, Debug)]
pub struct Input {
    pub spec: InputSpec,
    pub kind: Kind,
    pub storing: Storing,
    pub zone: TimeZone,
    /// It is an ID, a postcode or the like.
    pub is_code: bool,
    pub is_birth_date: bool,
    /// The most pieces that one choice of a multi-select column could be cut into.
    pub most_pieces: usize,
    pub subject: Subject,
}

/// What one reading knows beyond the text.
#[derive(Clone, Copy, Default)]
pub struct Context {
    pub convention: Convention,
    pub state: Option<i32>,
    pub today: Option<Date>,
}

/// Gives digits their leading zeros back. In `2134-1000`, the digits before the hyphen count.
fn padded(text: &str, width: usize) -> Cow<'_, str> {
    if width == 0 {
        return text.into();
    }
    let digits = text.split('-').next().filter(|digits| is_digits(digits)).map_or(width, str::len);
    format!("{}{text}", "0".repeat(width.saturating_sub(digits))).into()
}

impl Dataset {
    fn translate(&self, text: &str) -> Option<&Scalar> {
        let entry = match self.by_value.get(&text.to_lowercase()).map(Vec::as_slice) {
            Some([only]) => Some(&self.entries[*only]),
            Some(several) => several.iter().map(|at| &self.entries[*at]).find(|(from, ..)| from == text),
            // The target's own label needs no translation. A code could mean anything.
            None if text.parse::<f64>().is_err() => {
                self.entries.iter().find(|(_, to, _)| to.text.eq_ignore_ascii_case(text))
            }
            None => None,
        };
        entry.map(|(_, to, _)| to)
    }
}

impl Input {
    /// Null when blank.
    pub fn read(&self, cells: Cells, context: Context) -> Result<Value, Cause> {
        let written = match (&self.spec.formula, &self.kind) {
            (Formula::Expression(expression), Kind::Flag { .. }) => expression.flag(cells),
            (formula, _) => formula.evaluate(cells),
        };
        let read = match (&self.spec.formula, written, &self.spec.default) {
            (_, Ok(written), Some(default)) if written.text.is_empty() => self.constant(default, context),
            (Formula::Constant(scalar), ..) => self.constant(scalar, context),
            (_, written, _) => written.and_then(|written| self.value(&written, false, context)),
        };
        read.map_err(|cause| cause.about(&self.subject))
    }

    pub fn default_value(&self) -> Option<Value> {
        self.constant(self.spec.default.as_ref()?, Context::default()).ok()
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.spec.formula, Formula::Constant(_))
    }

    /// Whether its dataset or its column's labels give this text a meaning.
    pub fn knows(&self, text: &str) -> bool {
        match &self.spec.dataset {
            Some(dataset) => dataset.translate(text).is_some(),
            None => self.kind.labels().any(|label| same_label(label, text)),
        }
    }

    fn constant(&self, scalar: &Scalar, context: Context) -> Result<Value, Cause> {
        self.value(&scalar.into(), scalar.is_number, context)
    }

    fn value(&self, written: &Written, is_bare_number: bool, context: Context) -> Result<Value, Cause> {
        let item = |text: &str| match self.spec.dataset.as_deref().map(|dataset| (dataset, dataset.translate(text))) {
            Some((_, Some(translated))) => self.translated(translated, context),
            Some((dataset, None)) if !text.is_empty() => {
                let cause = Cause::bad_value("is not in the dataset {}").with(&dataset.name);
                Err(cause.of_value(text).remedy("add it there, or mend the cell"))
            }
            _ => self.typed(text, written.is_plain, is_bare_number, context),
        };
        match self.kind {
            Kind::Choices(_) => Splitter { item: &item, most_pieces: self.most_pieces }.split(&written.text),
            _ => item(&padded(&written.text, self.spec.pad)),
        }
    }

    fn translated(&self, scalar: &Scalar, context: Context) -> Result<Value, Cause> {
        let item = |text: &str| self.typed(text, true, scalar.is_number, context);
        match self.kind {
            Kind::Choices(_) => {
                Splitter { item: &item, most_pieces: self.most_pieces }.whole_or_pieces(scalar.text.trim())
            }
            _ => item(scalar.text.trim()),
        }
    }

    fn typed(&self, text: &str, is_plain: bool, is_bare_number: bool, context: Context) -> Result<Value, Cause> {
        if text.is_empty() {
            return Ok(Value::Null);
        }
        let manner = Manner {
            date_format: self.spec.date_format.as_deref(),
            date_order: context.convention.date_order,
            decimal_mark: if is_plain { Some(DecimalMark::Point) } else { context.convention.decimal_mark },
            zone: &self.zone,
            round: self.spec.round,
            is_bare_number,
            state: context.state,
            latest_birth_date: context.today.filter(|_| self.is_birth_date).and_then(|today| today.tomorrow().ok()),
        };
        convert(text, &self.kind, &manner)
            .map(|value| self.storing.spelling(value))
            .map_err(|cause| cause.of_value(text))
    }

    /// Reports the template's own values that the column cannot hold, which would fail row after row.
    pub fn check(&self, line: usize, column: &str, problems: &mut Problems) {
        let states = match &self.kind {
            Kind::Status(choices) => choices.iter().map(|choice| choice.state).collect(),
            _ => Vec::new(),
        };
        let mut check = |line, read: &dyn Fn(Context) -> Result<Value, Cause>| {
            let in_some_state =
                states.iter().any(|state| read(Context { state: *state, ..Context::default() }).is_ok());
            if let (false, Err(cause)) = (in_some_state, read(Context::default())) {
                problems.add(line, format!("For {column}, {}.", cause.clause()));
            }
        };
        let constant = match &self.spec.formula {
            Formula::Constant(scalar) => Some(scalar),
            _ => None,
        };
        for scalar in constant.into_iter().chain(&self.spec.default) {
            check(line, &|context| self.constant(scalar, context));
        }
        for (_, scalar, line) in self.spec.dataset.iter().flat_map(|dataset| &dataset.entries) {
            check(*line, &|context| self.translated(scalar, context));
        }
    }
}
