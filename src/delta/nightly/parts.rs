//! Marks, ties and entries in the store, in parts that each fit in memory.

use bytes::{Buf, BufMut};

use crate::delta::comparison::{Entry, Key, Role, RowHash, Tie};
use crate::store::packed::Packed;

/// The part that holds a key. `parts` is a power of two, so more parts only divide each one further.
pub fn part_of(key: Key, parts: u32) -> u32 {
    key.0[1] as u32 % parts
}

impl Packed for Entry {
    const BYTES: usize = 24;

    fn write(&self, bytes: &mut Vec<u8>) {
        [self.key.0[0], self.key.0[1], self.digest].into_iter().for_each(|word| bytes.put_u64(word));
    }

    fn read(mut bytes: &[u8]) -> Self {
        Self { key: Key([bytes.get_u64(), bytes.get_u64()]), digest: bytes.get_u64() }
    }
}

impl Packed for RowHash {
    const BYTES: usize = Entry::BYTES + 5;

    fn write(&self, bytes: &mut Vec<u8>) {
        Entry { key: self.key, digest: self.digest }.write(bytes);
        bytes.put_u32(self.row);
        bytes.put_u8(self.role as u8);
    }

    fn read(bytes: &[u8]) -> Self {
        const ROLES: [Role; 4] = [Role::Writes, Role::WritesExposed, Role::Answers, Role::Searches];
        let (Entry { key, digest }, mut rest) = (Entry::read(bytes), &bytes[Entry::BYTES..]);
        Self { key, digest, row: rest.get_u32(), role: ROLES[usize::from(rest.get_u8()) % ROLES.len()] }
    }
}

impl Packed for Tie {
    const BYTES: usize = 8;

    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.put_u32(self.0);
        bytes.put_u32(self.1);
    }

    fn read(mut bytes: &[u8]) -> Self {
        (bytes.get_u32(), bytes.get_u32())
    }
}

/// This half also chooses the part, so one part of the marks changes only a few parts of the history.
impl From<Key> for crate::history::RecordHash {
    fn from(key: Key) -> Self {
        Self(key.0[1])
    }
}
