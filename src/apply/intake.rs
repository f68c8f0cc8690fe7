//! When the window takes in more rows.

use super::window::Window;

/// Bounds the window's memory, whatever the file's size and width.
pub const MOST_WINDOW_BYTES: usize = 96 << 20;

/// Fills the window in bursts. Were reads and writes to alternate, one of two web servers would get all the writes.
#[derive(Default)]
pub struct Intake {
    is_filling: bool,
}

impl Intake {
    /// Whether to take in another `block` of rows, with `capacity` requests at once.
    pub fn has_room(&mut self, window: &Window, capacity: usize, block: usize) -> bool {
        let row_weight = window.weight() / window.len().max(1);
        let room_for_block = MOST_WINDOW_BYTES - (block * row_weight).min(MOST_WINDOW_BYTES / 4);
        let most_rows = ((2 * capacity + 1) * block).min(room_for_block / row_weight.max(1));
        self.is_filling = window.len() <= if self.is_filling { most_rows } else { most_rows * 3 / 4 };
        self.is_filling
    }
}
