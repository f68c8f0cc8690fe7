//! The wire formats of the services that files are imported into.

pub mod business_central;
mod class;
pub mod dataverse;
pub mod finance_operations;
mod json;
mod odata;
