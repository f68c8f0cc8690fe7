//! A MiniJinja expression over a row's cells, in which a "no" is never true.

use std::sync::{Arc, LazyLock};

use minijinja::machinery::{Token, tokenize};
use minijinja::value::{Object, ValueKind};
use minijinja::{Environment, ErrorKind, Value};

use super::cells::{Cells, Written};
use super::conditions::{self, INPUT_PREFIX, TEST_FILTER, Use};
use super::formula::Formula;
use crate::model::{Cause, quoted};
use crate::spelling::is_no;

/// Operators, filters and cells in one expression. Compiling recurses about once for each.
const MOST_TERMS: usize = 500;
/// Cells and virtual fields that one expression reads, through its virtual fields too.
const MOST_READS: usize = 2_000;
/// The text that one expression takes in, and the text that it gives.
const MOST_BYTES: usize = 4 << 20;
/// One unit of fuel pays for one step, or for 64 bytes of text that the expression makes or reads on its way.
const FUEL: u64 = (32 << 20) / 64;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    environment.add_filter("substring", |text: &str, start: usize, length: Option<usize>| {
        text.chars().skip(start.saturating_sub(1)).take(length.unwrap_or(usize::MAX)).collect::<String>()
    });
    environment.add_filter("digits", |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>());
    environment.add_filter("bool", |value: Value| value.is_true() && !says_no(&value));
    environment.add_filter(TEST_FILTER, |value: Value| if says_no(&value) { Value::from("") } else { value });
    environment
});

type Compiled = minijinja::Expression<'static, 'static>;

#[derive(Debug)]
pub struct Expression {
    /// Here every text that is not blank is true.
    as_written: Compiled,
    as_value: Compiled,
    as_condition: Compiled,
    inputs: Vec<Operand>,
    /// How many cells and virtual fields it reads, through its virtual fields too.
    reads: usize,
    /// The longest chain of virtual fields below it.
    pub depth: usize,
    is_logic: bool,
    /// The texts that it quotes. A cell that holds one is that text, even if it is a blank value.
    quoted: Vec<String>,
    changes_case: bool,
}

/// One `{Column}` in an expression.
#[derive(Debug)]
struct Operand {
    name: String,
    formula: Formula,
    used: Use,
    /// Elsewhere the expression compares this column, so a test of it may only ask whether it is filled.
    is_also_compared: bool,
}

#[derive(Debug)]
struct Inputs(Vec<Value>);

impl Object for Inputs {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.0.get(name.as_str()?.strip_prefix(INPUT_PREFIX)?.parse::<usize>().ok()?).cloned()
    }
}

fn says_no(value: &Value) -> bool {
    value.as_str().is_some_and(is_no)
}

fn describe(error: &minijinja::Error) -> String {
    match error.kind() {
        ErrorKind::OutOfFuel => "it does more work than the limit, or makes more than 32 MiB of text on its way".into(),
        kind => error.detail().map_or_else(|| kind.to_string(), str::to_owned),
    }
}

fn count_terms(source: &str) -> usize {
    let tokens = tokenize(source, true, Default::default()).map_while(Result::ok);
    let is_term = |(token, _): &(Token, _)| {
        !matches!(
            token,
            Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Float(_) | Token::Comma | Token::Colon
        ) && !matches!(token, Token::ParenOpen | Token::ParenClose)
    };
    tokens.filter(is_term).count()
}

/// Roughly the bytes in a value, counted until they pass `most`. Fuel does not cover a list that is made as it is read.
fn bytes_in(value: &Value, most: usize) -> usize {
    if !matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable | ValueKind::Map) {
        return value.as_str().map_or(0, str::len);
    }
    let mut bytes = 0;
    for item in value.try_iter().into_iter().flatten() {
        let entry = Some(&item).filter(|_| value.kind() == ValueKind::Map).and_then(|key| value.get_item(key).ok());
        bytes += size_of::<Value>() + [item].iter().chain(&entry).map(|it| bytes_in(it, most - bytes)).sum::<usize>();
        if bytes > most {
            break;
        }
    }
    bytes
}

fn too_long() -> Cause {
    let cause = Cause::bad_value("its expression takes or gives more than the limit of {} MiB of text");
    cause.with(MOST_BYTES >> 20).remedy("shorten it")
}

impl Expression {
    /// `source` is the template's `text` with a variable for each of `inputs`. An error is a sentence.
    pub fn compile(text: &str, source: &str, inputs: Vec<(String, Formula)>) -> Result<Self, String> {
        let wrong = |cause: String| format!("The expression {} is wrong: {cause}.", quoted(text));
        if count_terms(source) > MOST_TERMS {
            let cause = format!("it has more than the limit of {MOST_TERMS} cells, filters and operators");
            return Err(wrong(cause + "; use a dataset, or split it into virtual fields"));
        }
        let virtuals = || {
            inputs.iter().filter_map(|(_, formula)| if let Formula::Expression(it) = formula { Some(it) } else { None })
        };
        let reads = inputs.len() + virtuals().map(|inner| inner.reads).sum::<usize>();
        let depth = virtuals().map(|inner| inner.depth + 1).max().unwrap_or(0);
        if reads > MOST_READS {
            return Err(wrong(format!(
                "through its virtual fields, it reads more than the limit of {MOST_READS} cells"
            )));
        }
        let compile = |source: String| ENVIRONMENT.compile_expression_owned(source).map_err(|it| wrong(describe(&it)));
        let as_written = compile(source.into())?;
        let mut variables = as_written.undeclared_variables(false);
        if let Some((_, (name, _))) =
            inputs.iter().enumerate().find(|(at, _)| !variables.remove(&format!("{INPUT_PREFIX}{at}")))
        {
            return Err(format!("{{{name}}} is inside quotes in the expression. Join it to text with ~ instead."));
        }
        if let Some(word) = variables.iter().min() {
            return Err(format!(
                "The expression does not know {word}. Write a column as {{{word}}}, and text as '{word}'."
            ));
        }
        // Filters are looked up only when they run, so try the expression on blank cells and on filled ones.
        for sample in ["", "1"] {
            let tried = as_written.eval(Value::from_object(Inputs(vec![sample.into(); inputs.len()])));
            if let Some(error) = tried.err().filter(|error| {
                matches!(error.kind(), ErrorKind::UnknownFilter | ErrorKind::UnknownTest | ErrorKind::UnknownMethod)
                    || error.kind() == ErrorKind::OutOfFuel
            }) {
                return Err(wrong(describe(&error)));
            }
        }
        let names: Vec<_> = inputs.iter().map(|(name, _)| name.to_lowercase()).collect();
        let marked = conditions::mark(source, &names).map_err(wrong)?;
        let is_compared = |name| names.iter().zip(&marked.uses).any(|pair| pair == (name, &Use::Compared));
        let inputs = inputs.into_iter().zip(names.iter().zip(&marked.uses));
        let inputs = inputs.map(|((name, formula), (folded, used))| Operand {
            name,
            formula,
            used: *used,
            is_also_compared: is_compared(folded),
        });
        Ok(Self {
            inputs: inputs.collect(),
            reads,
            depth,
            as_written,
            as_value: compile(marked.as_value)?,
            as_condition: compile(marked.as_condition)?,
            is_logic: marked.is_logic,
            quoted: marked.quoted,
            changes_case: source.contains("lower") || source.contains("upper"),
        })
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Formula> {
        self.inputs.iter().map(|input| &input.formula)
    }

    pub fn value(&self, cells: Cells) -> Result<Written<'static>, Cause> {
        Ok(written(&self.evaluate(cells, false)?))
    }

    pub fn is_true(&self, cells: Cells) -> Result<bool, Cause> {
        Ok(self.evaluate(cells, true)?.is_true())
    }

    /// As [`Self::value`], for a yes/no column, where `and` and `or` may be meant as logic.
    pub fn flag(&self, cells: Cells) -> Result<Written<'static>, Cause> {
        let value = self.evaluate(cells, false)?;
        if !self.is_logic {
            return Ok(written(&value));
        }
        if says_no(&value) && self.is_true(cells)? {
            return Err(Cause::bad_value("its cells say both no and yes").remedy("write {A} | bool or {B} | bool if any yes counts, or ({A} or {B}) | bool if the first that is filled does"));
        }
        let has_no = || self.read_inputs(cells, false).map(|inputs| inputs.iter().any(says_no));
        Ok(written(&if !value.is_true() && has_no()? { false.into() } else { value }))
    }

    fn read_inputs(&self, cells: Cells, is_condition: bool) -> Result<Vec<Value>, Cause> {
        let is_quoted = |text: &str| {
            self.quoted.iter().any(|other| other == text || (self.changes_case && other.eq_ignore_ascii_case(text)))
        };
        let read = |input: &Operand| match &input.formula {
            // A virtual field keeps its type, or a false one would be the true text "false".
            Formula::Expression(expression) => {
                expression.evaluate(cells, expression.is_logic && input.is_tested(is_condition))
            }
            Formula::Cell(column) if is_quoted(cells.text(*column)) => Ok(cells.text(*column).into()),
            other => Ok(other.evaluate(cells)?.text.into()),
        };
        let mut bytes = 0;
        let mut within_limit = |value: Value| {
            bytes += bytes_in(&value, MOST_BYTES);
            if bytes > MOST_BYTES { Err(too_long()) } else { Ok(value) }
        };
        self.inputs.iter().map(read).map(|value| value.and_then(&mut within_limit)).collect()
    }

    fn evaluate(&self, cells: Cells, is_condition: bool) -> Result<Value, Cause> {
        let inputs = self.read_inputs(cells, is_condition)?;
        // F is also a grade, and Female.
        let doubtful = self.inputs.iter().zip(&inputs).find(|(input, value)| {
            let is_f = || value.as_str().is_some_and(|text| text.eq_ignore_ascii_case("f"));
            input.is_tested(is_condition) && (is_f() || (input.is_also_compared && says_no(value)))
        });
        let doubtful = doubtful.map(|(input, value)| (&input.name, value.clone()));
        let inputs = Value::from_object(Inputs(inputs));
        let run = |compiled: &Compiled| {
            let value = compiled.eval(inputs.clone());
            let value = value.map_err(|error| Cause::bad_value("its expression failed: {}").with(describe(&error)))?;
            if bytes_in(&value, MOST_BYTES) > MOST_BYTES { Err(too_long()) } else { Ok(value) }
        };
        let value = run(if is_condition { &self.as_condition } else { &self.as_value })?;
        let Some((name, cell)) = doubtful else { return Ok(value) };
        let other = run(&self.as_written)?;
        if if is_condition { other.is_true() == value.is_true() } else { text_of(&other) == text_of(&value) } {
            return Ok(value);
        }
        Err(Cause::bad_value("could mean no, or be a value").of_value(&text_of(&cell)).remedy(format!(
            "write {{{name}}} | bool to test for yes, or {{{name}}} != '' to test whether the cell is filled"
        )))
    }
}

impl Operand {
    fn is_tested(&self, in_condition: bool) -> bool {
        self.used == Use::Tested || (in_condition && self.used == Use::Result)
    }
}

fn written(value: &Value) -> Written<'static> {
    Written { text: text_of(value).trim().to_owned().into(), is_plain: value.is_number() }
}

/// A list's items are joined by semicolons.
fn text_of(value: &Value) -> String {
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => String::new(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Seq | ValueKind::Iterable => {
            let items = value.try_iter().into_iter().flatten().map(|item| text_of(&item));
            items.filter(|item| !item.is_empty()).collect::<Vec<_>>().join(";")
        }
        _ => value.to_string(),
    }
}
