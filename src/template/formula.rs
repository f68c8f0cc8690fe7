//! Text with `{Column}` in it, and expressions.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Arc, LazyLock};

use minijinja::value::{Object, ValueKind};
use minijinja::{Environment, ErrorKind};

use super::syntax::{At, Scalar};
use crate::source::{CellKind, Row};

static EXPRESSIONS: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.add_filter("substring", |text: &str, start: usize, length: Option<usize>| {
        text.chars().skip(start.saturating_sub(1)).take(length.unwrap_or(usize::MAX)).collect::<String>()
    });
    environment.add_filter("digits", |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>());
    environment
});

/// One row, with where the template's columns are in it.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub row: &'a Row,
    pub positions: &'a [usize],
    /// The columns whose `.0` is left off.
    pub whole_columns: &'a [usize],
}

/// A value as the file or the template spells it, trimmed.
#[derive(Clone)]
pub struct Written<'a> {
    pub text: Cow<'a, str>,
    /// Whether a number in it has a decimal point, whatever the file's text uses.
    pub is_plain: bool,
}

impl<'a> From<&'a Scalar> for Written<'a> {
    fn from(scalar: &'a Scalar) -> Self {
        Self { text: scalar.text.trim().into(), is_plain: true }
    }
}

#[derive(Clone, Debug)]
pub enum Formula {
    Constant(Scalar),
    Cell(usize),
    /// Blank when all its cells are.
    Join(Vec<Formula>),
    Expression(Arc<Expression>),
}

#[derive(Debug)]
pub struct Expression {
    compiled: minijinja::Expression<'static, 'static>,
    inputs: Vec<Formula>,
}

#[derive(Debug)]
struct Inputs(Vec<minijinja::Value>);

const INPUT_PREFIX: &str = "_cell";

impl Object for Inputs {
    fn get_value(self: &Arc<Self>, name: &minijinja::Value) -> Option<minijinja::Value> {
        self.0.get(name.as_str()?.strip_prefix(INPUT_PREFIX)?.parse::<usize>().ok()?).cloned()
    }
}

impl Expression {
    fn evaluate(&self, cells: Cells) -> Result<minijinja::Value, String> {
        let inputs = self.inputs.iter().map(|input| match input {
            // A virtual field keeps its type, or a false one would be the true text "false".
            Formula::Expression(expression) => expression.evaluate(cells),
            other => Ok(other.evaluate(cells)?.text.into()),
        });
        let inputs = Inputs(inputs.collect::<Result<_, String>>()?);
        self.compiled
            .eval(minijinja::Value::from_object(inputs))
            .map_err(|error| format!("its expression failed: {}", describe(&error)))
    }
}

/// Few cells need it, and `trim` decodes a character at each end.
fn trimmed(text: &str) -> &str {
    match text.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => text,
        _ => text.trim(),
    }
}

fn describe(error: &minijinja::Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), str::to_owned)
}

impl Formula {
    pub fn evaluate<'a>(&'a self, cells: Cells<'a>) -> Result<Written<'a>, String> {
        match self {
            Self::Constant(scalar) => Ok(scalar.into()),
            Self::Cell(column) => match cells.row.cell(cells.positions[*column]) {
                cell if cell.kind == CellKind::Error => {
                    Err(format!("the cell holds the spreadsheet error {}; mend its formula", cell.text))
                }
                cell if cells.whole_columns.contains(column) => {
                    Ok(Written { text: cell.text.trim().trim_end_matches(".0").into(), is_plain: true })
                }
                cell => Ok(Written { text: trimmed(cell.text).into(), is_plain: cell.kind == CellKind::Number }),
            },
            Self::Join(parts) => {
                let (mut text, mut filled) = (String::new(), false);
                for part in parts {
                    if let Self::Constant(scalar) = part {
                        text += &scalar.text;
                    } else {
                        let cell = part.evaluate(cells)?;
                        filled |= !cell.text.is_empty();
                        text += &cell.text;
                    }
                }
                Ok(Written { text: if filled { text.trim().to_owned().into() } else { "".into() }, is_plain: false })
            }
            Self::Expression(expression) => {
                let value = expression.evaluate(cells)?;
                Ok(Written { text: text_of(&value).trim().to_owned().into(), is_plain: value.is_number() })
            }
        }
    }

    pub fn is_true(&self, cells: Cells) -> Result<bool, String> {
        match self {
            Self::Expression(expression) => Ok(expression.evaluate(cells)?.is_true()),
            other => Ok(!other.evaluate(cells)?.text.is_empty()),
        }
    }

    /// Adds the file's columns that this reads.
    pub fn columns(&self, found: &mut Vec<usize>) {
        match self {
            Self::Cell(column) if !found.contains(column) => found.push(*column),
            Self::Join(parts) => parts.iter().for_each(|part| part.columns(found)),
            Self::Expression(expression) => expression.inputs.iter().for_each(|input| input.columns(found)),
            _ => {}
        }
    }
}

fn text_of(value: &minijinja::Value) -> String {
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

enum Piece {
    Text(String),
    Name(String),
}

fn pieces(text: &str) -> Result<Vec<Piece>, String> {
    let (mut pieces, mut plain, mut rest) = (Vec::new(), String::new(), text);
    while let Some(at) = rest.find(['{', '}']) {
        plain += &rest[..at];
        rest = &rest[at..];
        if rest.starts_with("{{") || rest.starts_with("}}") {
            plain += &rest[..1];
            rest = &rest[2..];
            continue;
        }
        let name = rest.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let Some((name, after)) = name.filter(|(name, _)| !name.trim().is_empty() && !name.contains('{')) else {
            return Err(format!(
                "\"{text}\" has a brace without its pair. Write a column as {{Name}}, and double a brace that is text."
            ));
        };
        pieces.extend((!plain.is_empty()).then(|| Piece::Text(std::mem::take(&mut plain))));
        pieces.push(Piece::Name(name.trim().into()));
        rest = after;
    }
    plain += rest;
    pieces.extend((!plain.is_empty()).then_some(Piece::Text(plain)));
    Ok(pieces)
}

/// Resolves the names in braces, and gathers the file's columns on the way.
pub struct Names<'a> {
    virtuals: &'a BTreeMap<String, At<String>>,
    resolving: Vec<&'a str>,
    pub columns: Vec<String>,
}

fn same_name(one: &str, other: &str) -> bool {
    let words = |name: &str| name.split_whitespace().map(str::to_lowercase).collect::<Vec<_>>();
    words(one) == words(other)
}

impl<'a> Names<'a> {
    pub fn new(virtuals: &'a BTreeMap<String, At<String>>) -> Self {
        Self { virtuals, resolving: Vec::new(), columns: Vec::new() }
    }

    pub fn named(&mut self, name: &str) -> Result<Formula, String> {
        // Inside its own expression, a virtual field's name means the file's column.
        let own = self.resolving.last().copied();
        let found = self.virtuals.iter().find(|(other, _)| same_name(name, other) && own != Some(other));
        let Some((name, source)) = found else {
            let known = self.columns.iter().position(|column| same_name(column, name));
            return Ok(Formula::Cell(known.unwrap_or_else(|| {
                self.columns.push(name.into());
                self.columns.len() - 1
            })));
        };
        if self.resolving.contains(&name.as_str()) {
            return Err(format!("The virtual field \"{name}\" depends on itself."));
        }
        self.resolving.push(name);
        let formula = self.expression(&source.value);
        self.resolving.pop();
        formula
    }

    pub fn text(&mut self, scalar: &Scalar) -> Result<Formula, String> {
        let constant = |text| Formula::Constant(Scalar { text, is_number: scalar.is_number });
        let parts = pieces(scalar.text.trim())?.into_iter().map(|piece| match piece {
            Piece::Text(text) => Ok(constant(text)),
            Piece::Name(name) => self.named(&name),
        });
        let mut parts = parts.collect::<Result<Vec<_>, _>>()?;
        Ok(if parts.len() > 1 { Formula::Join(parts) } else { parts.pop().unwrap_or_else(|| constant(String::new())) })
    }

    pub fn expression(&mut self, text: &str) -> Result<Formula, String> {
        let (mut source, mut inputs, mut names) = (String::new(), Vec::new(), Vec::new());
        for piece in pieces(text)? {
            match piece {
                Piece::Text(text) => source += &text,
                Piece::Name(name) => {
                    let _ = write!(source, "({INPUT_PREFIX}{})", inputs.len());
                    inputs.push(self.named(&name)?);
                    names.push(name);
                }
            }
        }
        let wrong = |error: minijinja::Error| format!("The expression \"{text}\" is wrong: {}.", describe(&error));
        let compiled = EXPRESSIONS.compile_expression_owned(source).map_err(wrong)?;
        let mut variables = compiled.undeclared_variables(false);
        if let Some((_, name)) =
            names.iter().enumerate().find(|(at, _)| !variables.remove(&format!("{INPUT_PREFIX}{at}")))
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
            let tried = compiled.eval(minijinja::Value::from_object(Inputs(vec![sample.into(); inputs.len()])));
            if let Some(error) = tried.err().filter(|error| {
                matches!(error.kind(), ErrorKind::UnknownFilter | ErrorKind::UnknownTest | ErrorKind::UnknownMethod)
            }) {
                return Err(wrong(error));
            }
        }
        Ok(Formula::Expression(Arc::new(Expression { compiled, inputs })))
    }
}
