//! The window's rows by their number. Neighbours lie together, since they are mostly worked on together.

use std::collections::VecDeque;

use super::row::Row;

#[derive(Default)]
pub struct RowBuffer {
    first: u32,
    places: VecDeque<Option<Box<Row>>>,
    len: usize,
}

impl RowBuffer {
    pub fn len(&self) -> usize {
        self.len
    }

    /// `index` is above that of every row so far.
    pub fn push(&mut self, index: u32, row: Row) {
        if self.places.is_empty() {
            self.first = index;
        }
        self.places.resize_with((index - self.first) as usize, || None);
        self.places.push_back(Some(row.into()));
        self.len += 1;
    }

    pub fn get(&self, index: u32) -> Option<&Row> {
        self.places.get(index.checked_sub(self.first)? as usize)?.as_deref()
    }

    pub fn get_mut(&mut self, index: u32) -> Option<&mut Row> {
        self.places.get_mut(index.checked_sub(self.first)? as usize)?.as_deref_mut()
    }

    pub fn remove(&mut self, index: u32) -> Option<Box<Row>> {
        let row = self.places.get_mut(index.checked_sub(self.first)? as usize)?.take()?;
        self.len -= 1;
        while self.places.pop_front_if(|place| place.is_none()).is_some() {
            self.first += 1;
        }
        Some(row)
    }
}
