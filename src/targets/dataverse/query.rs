//! Many searches as one filter, and the filter's results shared out among them again.
//!
//! Keys travel in filters, never in a key URL, which cannot carry characters such as `/`, `#` and `+`.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use jiff::Timestamp;
use smol_str::SmolStr;

use super::values::property;
use crate::http::encode;
use crate::model::{Kind, Record, Value, View, key};
use crate::targets::odata;

/// Well under the 32,768 characters that a URL is thought to be allowed.
pub const MOST_FILTER_CHARACTERS: usize = 24_000;
/// The service allows 500.
const MOST_CONDITIONS: usize = 400;

/// One request's searches. It asks for each column's values apart, so it may find more than they match.
pub struct Filter<'a> {
    view: &'a View,
    index: usize,
    /// For each column, its encoded items of an `In` list, or its conditions.
    terms: Vec<IndexSet<String, RandomState>>,
    /// For each column, the one spelling that is asked for of each coarse text.
    spellings: Vec<HashMap<SmolStr, SmolStr>>,
    characters: usize,
    conditions: usize,
    searches: Vec<(usize, &'a [Value])>,
}

/// `In` is documented for numbers, ids and text only.
fn is_listed(kind: &Kind) -> bool {
    !matches!(kind, Kind::Date | Kind::DateTime { .. } | Kind::Flag { .. })
}

fn term(name: &str, value: &Value) -> String {
    let quoted = |text: &str| sonic_rs::to_string(text).unwrap_or_default();
    let moment = |second| Timestamp::from_second(second).unwrap_or_default();
    encode(&match value {
        // Should the server take a bracket for a pattern, the second spelling finds the text itself.
        Value::Text(text) if text.contains('[') => format!("{},{}", quoted(text), quoted(&text.replace('[', "[[]"))),
        Value::Text(text) => quoted(text),
        Value::Link { id, .. } | Value::Id(id) => format!("\"{id}\""),
        Value::Day { start, seconds, .. } => {
            format!("({name} ge {} and {name} lt {})", moment(*start), moment(start + i64::from(*seconds)))
        }
        Value::Flag(flag) => format!("{name} eq {flag}"),
        Value::Date(_) | Value::Moment(_) => format!("{name} eq {value}"),
        other => format!("\"{other}\""),
    })
}

impl<'a> Filter<'a> {
    /// As few filters as the service's limits allow.
    pub fn covering(view: &'a View, index: usize, searches: &'a [Vec<Value>], most_characters: usize) -> Vec<Self> {
        let width = view.indexes[index].len();
        let mut filters: Vec<Self> = Vec::new();
        for (number, search) in searches.iter().enumerate() {
            let names = view.indexes[index].iter().map(|column| view.column(*column).name.as_str());
            let terms: Vec<_> = names.zip(search).map(|(name, value)| term(name, value)).collect();
            let at = filters.iter().position(|filter| filter.has_room(search, &terms, most_characters)).unwrap_or_else(
                || {
                    let (terms, spellings) = (vec![IndexSet::default(); width], vec![HashMap::default(); width]);
                    filters.push(Self {
                        view,
                        index,
                        terms,
                        spellings,
                        characters: 0,
                        conditions: 0,
                        searches: Vec::new(),
                    });
                    filters.len() - 1
                },
            );
            filters[at].add(number, search, terms);
        }
        filters
    }

    /// Whether "Zoë" is "Zoe" is the server's to say, and only a filter with one of them shows what it said.
    fn has_room(&self, search: &[Value], terms: &[String], most_characters: usize) -> bool {
        let is_one_spelling = search.iter().zip(&self.spellings).all(|(value, spellings)| match value {
            Value::Text(text) => spellings.get(&*key::coarse(text)).is_none_or(|asked| *asked == key::fine(text)),
            _ => true,
        });
        is_one_spelling
            && self.characters + terms.iter().map(String::len).sum::<usize>() <= most_characters
            && self.conditions + 2 * terms.len() <= MOST_CONDITIONS
    }

    fn add(&mut self, number: usize, search: &'a [Value], terms: Vec<String>) {
        for (at, (value, term)) in search.iter().zip(terms).enumerate() {
            if let Value::Text(text) = value {
                self.spellings[at].insert(key::coarse(text), key::fine(text));
            }
            let (length, is_listed) =
                (term.len(), is_listed(&self.view.column(self.view.indexes[self.index][at]).kind));
            if self.terms[at].insert(term) {
                self.characters += length + if is_listed { 1 } else { 8 };
                self.conditions += if is_listed { 0 } else { 2 };
            }
        }
        self.searches.push((number, search));
    }

    /// The path and query, below the API's root.
    pub fn address(&self) -> String {
        let readable = self.view.table.columns.iter().filter(|column| column.readable);
        let select = readable.map(property).collect::<Vec<_>>().join(",");
        let (mut conditions, mut aliases) = (Vec::new(), String::new());
        for (at, (column, terms)) in self.view.indexes[self.index].iter().zip(&self.terms).enumerate() {
            let (column, terms) = (self.view.column(*column), terms.iter().map(String::as_str).collect::<Vec<_>>());
            if is_listed(&column.kind) {
                conditions
                    .push(format!("Microsoft.Dynamics.CRM.In(PropertyName='{}',PropertyValues=@p{at})", column.name));
                aliases += &format!("&@p{at}=%5B{}%5D", terms.join(","));
            } else {
                conditions.push(format!("({})", terms.join("%20or%20")));
            }
        }
        format!("{}?$select={select}&$filter={}{aliases}", self.view.table.collection, conditions.join("%20and%20"))
    }

    /// Adds each record to the results of the searches that it matches.
    pub fn share_out(&self, records: Vec<Record>, results: &mut [Vec<Record>]) {
        odata::share_out(self.view, self.index, &self.searches, records, results);
    }
}
