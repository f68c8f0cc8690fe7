//! Text with `{Column}` in it, and expressions.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use super::cells::{Cells, Written};
use super::conditions::INPUT_PREFIX;
use super::expression::Expression;
use super::syntax::{At, Scalar};
use crate::model::Cause;
use crate::source::limits::ROW_BYTES;

/// Compiling and evaluating recurse once for each.
const MOST_NESTED_VIRTUALS: usize = 32;
/// As much as a row may hold.
const MOST_JOINED_BYTES: usize = ROW_BYTES;

#[derive(Clone, Debug)]
pub enum Formula {
    Constant(Scalar),
    Cell(usize),
    /// Blank when all its cells are.
    Join(Vec<Formula>),
    Expression(Arc<Expression>),
}

impl Formula {
    pub fn evaluate<'a>(&'a self, cells: Cells<'a>) -> Result<Written<'a>, Cause> {
        match self {
            Self::Constant(scalar) => Ok(scalar.into()),
            Self::Cell(column) => cells.read(*column),
            Self::Join(parts) => {
                let (mut text, mut filled) = (String::new(), false);
                for part in parts {
                    if let Self::Constant(scalar) = part {
                        text += &scalar.text;
                    } else {
                        let cell = part.evaluate(cells)?;
                        filled |= !cell.text.is_empty();
                        text += &cell.text;
                        if text.len() > MOST_JOINED_BYTES {
                            let cause = Cause::bad_value("its cells join to more than the limit of {} MiB");
                            return Err(cause.with(MOST_JOINED_BYTES >> 20).remedy("shorten them"));
                        }
                    }
                }
                Ok(Written { text: if filled { text.trim().to_owned().into() } else { "".into() }, is_plain: false })
            }
            Self::Expression(expression) => expression.value(cells),
        }
    }

    /// Adds the file's columns that this reads.
    pub fn columns(&self, found: &mut Vec<usize>) {
        match self {
            Self::Cell(column) if !found.contains(column) => found.push(*column),
            Self::Join(parts) => parts.iter().for_each(|part| part.columns(found)),
            Self::Expression(expression) => expression.inputs().for_each(|input| input.columns(found)),
            _ => {}
        }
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
    /// Each virtual field is compiled once, however often it is used.
    resolved: BTreeMap<&'a str, Result<Formula, String>>,
    pub columns: Vec<String>,
}

fn too_deep() -> String {
    format!("Virtual fields use each other to a depth of more than the limit of {MOST_NESTED_VIRTUALS}.")
}

fn same_name(one: &str, other: &str) -> bool {
    let words = |name: &str| name.split_whitespace().map(str::to_lowercase).collect::<Vec<_>>();
    words(one) == words(other)
}

impl<'a> Names<'a> {
    pub fn new(virtuals: &'a BTreeMap<String, At<String>>) -> Self {
        Self { virtuals, resolving: Vec::new(), resolved: BTreeMap::new(), columns: Vec::new() }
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
        if let Some(formula) = self.resolved.get(name.as_str()) {
            return formula.clone();
        } else if self.resolving.len() == MOST_NESTED_VIRTUALS {
            return Err(too_deep());
        }
        self.resolving.push(name);
        let formula = self.expression(&source.value).map(Formula::Expression);
        self.resolving.pop();
        self.resolved.insert(name, formula.clone());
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

    pub fn expression(&mut self, text: &str) -> Result<Arc<Expression>, String> {
        let (mut source, mut inputs) = (String::new(), Vec::new());
        for piece in pieces(text)? {
            match piece {
                Piece::Text(text) => source += &text,
                Piece::Name(name) => {
                    let _ = write!(source, "({INPUT_PREFIX}{})", inputs.len());
                    let formula = self.named(&name)?;
                    inputs.push((name, formula));
                }
            }
        }
        let expression = Expression::compile(text, &source, inputs)?;
        if expression.depth > MOST_NESTED_VIRTUALS { Err(too_deep()) } else { Ok(expression.into()) }
    }
}
