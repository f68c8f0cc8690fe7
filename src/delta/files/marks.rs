//! A file's rows as marks: the key, and a digest of the cells under the new file's columns.

use foldhash::HashMap;
use roaring::RoaringBitmap;
use xxhash_rust::xxh3::xxh3_64;

use super::input::{Input, Options};
use super::spelling::Spelling;
use crate::delta::comparison::{Key, Role, RowHash};
use crate::model::key::{append_part, fine};
use crate::source::{CellKind, Row, Shape, SourceError, fold, words};

pub struct RowHasher {
    /// The new file's.
    columns: Vec<String>,
    key_count: usize,
}

pub struct Marked {
    name: String,
    pub shape: Shape,
    pub rows: u32,
    pub marks: Vec<RowHash>,
    /// With a blank key or a defect.
    pub uncompared: RoaringBitmap,
    /// By the new file's columns.
    pub spelling: Spelling,
    notes: Vec<String>,
}

/// Where one file has its key, and each of the new file's columns.
pub struct Places {
    keys: Vec<usize>,
    columns: Vec<Option<usize>>,
}

/// Where each of `wanted` is in `columns`, by its very name or else by its words. Columns of one name pair up in order.
fn pair(wanted: &[String], columns: &[String]) -> Vec<Option<usize>> {
    let (mut places, mut is_taken) = (vec![None; wanted.len()], vec![false; columns.len()]);
    for spell in [fold, words] {
        let mut by_name = HashMap::<_, Vec<_>>::default();
        for (at, name) in columns.iter().enumerate().rev().filter(|(at, _)| !is_taken[*at]) {
            by_name.entry(spell(name)).or_default().push(at);
        }
        for (place, name) in places.iter_mut().zip(wanted).filter(|(place, _)| place.is_none()) {
            *place = by_name.get_mut(&spell(name)).and_then(Vec::pop);
            place.inspect(|at| is_taken[*at] = true);
        }
    }
    places
}

impl Places {
    pub fn key_cells<'a>(&self, row: &'a Row) -> impl Iterator<Item = &'a str> {
        self.keys.iter().map(|at| row.cell(*at).text.trim())
    }

    /// None where all of it is blank.
    pub fn key(&self, row: &Row) -> Option<Key> {
        let mut bytes = Vec::with_capacity(64);
        self.key_cells(row).for_each(|text| append_part(&mut bytes, &fine(text)));
        self.key_cells(row).any(|text| !text.is_empty()).then(|| Key::of(&bytes))
    }

    fn lacks_key(&self, row: &Row) -> bool {
        self.keys.iter().map(|at| row.cell(*at)).any(|cell| cell.text.trim().is_empty() || cell.kind == CellKind::Error)
    }

    fn digest(&self, row: &Row, bytes: &mut Vec<u8>) -> u64 {
        bytes.clear();
        bytes.push(row.defect().is_some().into());
        for place in &self.columns {
            let cell = place.filter(|at| !self.keys.contains(at)).map(|at| row.cell(at));
            append_part(bytes, cell.map_or("", |cell| cell.text.trim()));
            bytes.push(cell.is_some_and(|cell| cell.kind == CellKind::Error).into());
        }
        xxh3_64(bytes)
    }
}

impl RowHasher {
    pub fn new(columns: &[String], keys: &[String]) -> Self {
        Self { columns: columns.into(), key_count: keys.len() }
    }

    pub fn places(&self, shape: &Shape) -> Places {
        Places { keys: shape.positions[..self.key_count].into(), columns: pair(&self.columns, &shape.columns) }
    }

    pub fn read(&self, input: &Input, options: &Options) -> Result<Marked, SourceError> {
        let mut reader = input.open(options)?;
        let (places, mut bytes) = (self.places(reader.shape()), Vec::new());
        let mut marked = Marked {
            name: input.name.clone(),
            shape: reader.shape().clone(),
            rows: 0,
            marks: Vec::new(),
            uncompared: RoaringBitmap::new(),
            spelling: Spelling::new(self.columns.len()),
            notes: Vec::new(),
        };
        while let Some(row) = input.next_row(&mut reader)? {
            let index = marked.rows;
            if let Some(key) = places.key(&row) {
                marked.marks.push(RowHash {
                    key,
                    digest: places.digest(&row, &mut bytes),
                    row: index,
                    role: Role::Writes,
                });
            }
            marked.uncompared.extend((row.defect().is_some() || places.lacks_key(&row)).then_some(index));
            marked.spelling.observe(&row, index, places.columns.iter().copied());
            marked.rows += 1;
        }
        marked.notes = reader.notes();
        Ok(marked)
    }

    pub fn warnings(&self, old: &Marked, new: &Marked) -> Vec<String> {
        let mut warnings = Vec::new();
        for (one, other, effect) in [(old, new, "not compared"), (new, old, "taken as blank there")] {
            let unpaired = one.shape.columns.iter().zip(pair(&one.shape.columns, &other.shape.columns));
            let names: Vec<_> = unpaired
                .filter(|(name, place)| place.is_none() && !name.trim().is_empty())
                .map(|(name, _)| format!("\"{}\"", name.trim()))
                .collect();
            if !names.is_empty() {
                warnings.push(format!("Columns that {} lacks, {effect}: {}.", other.name, names.join(", ")));
            }
            warnings.extend(one.notes.iter().map(|note| format!("{}: {note}", one.name)));
        }
        if !old.uncompared.is_empty() {
            let (name, count) = (&old.name, old.uncompared.len());
            warnings.push(format!("Rows of {name} with a blank key or a defect, which may have vanished: {count}."));
        }
        warnings
    }
}
