//! The commands that answer questions, from a state folder or from a deployed app.

pub mod doctor;
pub mod report;
pub mod runs;
pub mod status;

use serde::Serialize;

use super::output;

fn print_json(value: &impl Serialize) {
    output::print(&serde_json::to_string_pretty(value).expect("an answer is plain data"));
}

/// Each column as wide as its widest cell.
fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>, indent: &str) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| cell.replace('\n', " "))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{indent}{}", cells.trim_end())
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
