//! An import or a dry run: its file is split into rows, the rows are written, and the failed ones are handed back.

mod correction;
mod delta;
mod error_file;
mod finish;
mod late;
mod load;
mod origins;
mod parse;
mod results;
mod retry;
mod row_keys;
mod splits;
mod submit;
mod threshold;

pub use finish::finish;
pub use load::work;
pub use results::result_file_name;
pub use row_keys::{RowKeys, RowName};
pub use submit::{Prepared, Submission, SubmitError, content_digest};

use super::LeasedRun;
use crate::apply::Stop;
use crate::source::SourceError;
use crate::store::StoreError;

pub async fn prepare(run: &mut LeasedRun<'_>) -> Result<(), Stop> {
    if run.state.total_rows.is_none() { parse::parse_file(run).await } else { retry::prepare(run).await }
}

/// Keeps file work off the threads that answer requests.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, SourceError> + Send + 'static,
) -> Result<T, Stop> {
    match tokio::task::spawn_blocking(work).await {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(refusal @ SourceError::Refused(_))) => Err(Stop::failed(refusal)),
        Ok(Err(error)) => Err(StoreError::Failed(error.to_string()).into()),
        Err(_) => Err(Stop::failed("The file could not be read. Save it again as CSV or XLSX.")),
    }
}
