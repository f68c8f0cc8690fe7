//! What a whole column says about values that read two ways.

use serde::{Deserialize, Serialize};

use super::date_format::Habits;
use super::{DateOrder, DecimalMark, date, number};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict<T> {
    /// No value reads two ways.
    NotNeeded,
    Settled(T),
    /// The value in this row reads two ways, and nothing decides.
    Ambiguous {
        row: u64,
    },
    /// Some values read two ways, and these two rows point in opposite directions.
    Contradictory {
        row: u64,
        other_row: u64,
    },
}

/// What one value says about its column.
pub(super) enum Clue<T> {
    Proves(T),
    ReadsTwoWays,
}

/// The first row of each kind, which is all that a verdict needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Clues<T> {
    reads_two_ways: Option<u64>,
    proof: Option<(T, u64)>,
    contradiction: Option<u64>,
}

impl<T> Default for Clues<T> {
    fn default() -> Self {
        Self { reads_two_ways: None, proof: None, contradiction: None }
    }
}

impl<T: Copy + PartialEq> Clues<T> {
    fn add(&mut self, clue: Option<Clue<T>>, row: u64) {
        match (clue, self.proof) {
            (Some(Clue::ReadsTwoWays), _) => self.reads_two_ways = self.reads_two_ways.or(Some(row)),
            (Some(Clue::Proves(way)), None) => self.proof = Some((way, row)),
            (Some(Clue::Proves(way)), Some((known, _))) if way != known => {
                self.contradiction = self.contradiction.or(Some(row));
            }
            _ => {}
        }
    }

    fn verdict(&self) -> Verdict<T> {
        match (self.reads_two_ways, self.proof, self.contradiction) {
            (None, ..) => Verdict::NotNeeded,
            (Some(row), None, _) => Verdict::Ambiguous { row },
            (Some(_), Some((way, _)), None) => Verdict::Settled(way),
            (Some(_), Some((_, row)), Some(other_row)) => Verdict::Contradictory { row, other_row },
        }
    }

    fn leaning(&self) -> Option<T> {
        self.proof.filter(|_| self.contradiction.is_none()).map(|(way, _)| way)
    }
}

/// Whether a column's dates put the day or the month first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DateEvidence(Clues<DateOrder>);

impl DateEvidence {
    pub fn observe(&mut self, text: &str, row: u64) {
        self.0.add(date::clue(text), row);
    }

    pub fn verdict(&self) -> Verdict<DateOrder> {
        self.0.verdict()
    }

    /// What the column's unambiguous values prove, if they agree.
    pub fn leaning(&self) -> Option<DateOrder> {
        self.0.leaning()
    }
}

/// Whether a column's dates keep to the order of the template's `date_format`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FormatEvidence {
    order: DateOrder,
    agreeing: u64,
    opposed: u64,
    first_opposed: u64,
    two_way: u64,
}

impl FormatEvidence {
    /// None for a format that leaves no doubt about any date, such as one that starts with the year.
    pub fn of(format: &str) -> Option<Self> {
        Some(Self { order: Habits::of(format).order?, agreeing: 0, opposed: 0, first_opposed: u64::MAX, two_way: 0 })
    }

    pub fn observe(&mut self, text: &str, row: u64) {
        match date::clue(text) {
            Some(Clue::Proves(order)) if order == self.order => self.agreeing += 1,
            Some(Clue::Proves(_)) => {
                (self.opposed, self.first_opposed) = (self.opposed + 1, self.first_opposed.min(row))
            }
            Some(Clue::ReadsTwoWays) => self.two_way += 1,
            None => {}
        }
    }

    pub fn has_two_way_dates(&self) -> bool {
        self.two_way > 0
    }

    /// The first row that has the other order, if too many have it to be slips.
    pub fn opposition(&self) -> Option<u64> {
        (self.opposed >= 2 && self.opposed > self.agreeing && self.opposed * 10 >= self.two_way)
            .then_some(self.first_opposed)
    }
}

/// Whether a column's numbers have a decimal point or a decimal comma.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NumberEvidence(Clues<DecimalMark>);

impl NumberEvidence {
    pub fn observe(&mut self, text: &str, row: u64) {
        self.0.add(number::clue(text), row);
    }

    /// The first row whose number reads two ways.
    pub fn two_way_row(&self) -> Option<u64> {
        self.0.reads_two_ways
    }

    pub fn verdict(&self) -> Verdict<DecimalMark> {
        self.0.verdict()
    }

    /// What the column's unambiguous values prove, if they agree.
    pub fn leaning(&self) -> Option<DecimalMark> {
        self.0.leaning()
    }
}
