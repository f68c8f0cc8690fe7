//! Values that wait in a temporary file, so that only their places need memory.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};

use async_trait::async_trait;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, StoreError};

const WRITE_FROM_BYTES: usize = 1 << 18;
const LENGTH_BYTES: usize = 8;

pub fn temporary_file_failed(error: impl Into<io::Error>) -> StoreError {
    StoreError::Failed(format!("a temporary file: {}", error.into()))
}

#[derive(Default)]
pub struct Spill {
    /// A few values never need one.
    file: Option<File>,
    written: u64,
    unwritten: Vec<u8>,
}

impl Spill {
    /// Returns its place. Places rise.
    pub fn push(&mut self, value: &impl Serialize) -> Result<u64, StoreError> {
        let (place, json) =
            (self.written + self.unwritten.len() as u64, serde_json::to_vec(value).expect("plain data"));
        self.unwritten.extend((json.len() as u64).to_le_bytes());
        self.unwritten.extend(json);
        if self.unwritten.len() >= WRITE_FROM_BYTES {
            self.flush().map_err(temporary_file_failed)?;
        }
        Ok(place)
    }

    pub fn get<T: DeserializeOwned>(&mut self, place: u64) -> Result<T, StoreError> {
        let json = match &mut self.file {
            Some(file) if place < self.written => file.seek(SeekFrom::Start(place)).and_then(|_| read_value(file)),
            _ => read_value(self.unwritten.get((place - self.written) as usize..).unwrap_or_default()),
        };
        // The parser's own message could quote a cell.
        let invalid = |_| temporary_file_failed(io::ErrorKind::InvalidData);
        serde_json::from_slice(&json.map_err(temporary_file_failed)?).map_err(invalid)
    }

    fn flush(&mut self) -> io::Result<&mut File> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let file = self.file.insert(file);
        file.seek(SeekFrom::Start(self.written))?;
        file.write_all(&self.unwritten)?;
        self.written += self.unwritten.len() as u64;
        self.unwritten.clear();
        Ok(file)
    }
}

fn read_value(mut from: impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; LENGTH_BYTES];
    from.read_exact(&mut length)?;
    let mut json = vec![0; u64::from_le_bytes(length) as usize];
    from.read_exact(&mut json).map(|()| json)
}

/// Work that can go on in another process. It is stored as one blob: a line of JSON, and then its spill.
#[async_trait]
pub trait Resumable: Serialize + DeserializeOwned + Send {
    /// The JSON must skip it.
    fn spill(&mut self) -> &mut Spill;

    async fn suspend(&mut self, store: &dyn Store, path: &str) -> Result<(), StoreError> {
        let mut write = || {
            let mut blob = BufWriter::new(tempfile::tempfile()?);
            serde_json::to_writer(&mut blob, &*self)?;
            let values = self.spill().flush()?;
            blob.write_all(format!("\n{:020}", values.stream_position()?).as_bytes())?;
            values.rewind()?;
            io::copy(values, &mut blob)?;
            blob.into_inner().map_err(io::Error::from)
        };
        let blob = write().map_err(temporary_file_failed)?;
        store.put_file(path, blob).await
    }

    /// None if nothing whole is stored, so that the work begins again.
    async fn resume(store: &dyn Store, path: &str) -> Result<Option<Self>, StoreError> {
        let Some(blob) = store.open(path).await? else { return Ok(None) };
        let (mut blob, mut length) = (BufReader::new(blob), [0; 21]);
        let work = Self::deserialize(&mut serde_json::Deserializer::from_reader(&mut blob));
        let (Ok(mut work), Ok(())) = (work, blob.read_exact(&mut length)) else { return Ok(None) };
        let spill = work.spill();
        spill.written = spill.flush().and_then(|file| io::copy(&mut blob, file)).map_err(temporary_file_failed)?;
        Ok((format!("\n{:020}", spill.written).as_bytes() == length).then_some(work))
    }
}
