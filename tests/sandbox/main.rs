//! The sandbox's contract: it accepts what Dataverse accepts, and refuses what Dataverse refuses.
#![cfg(feature = "sandbox")]

#[path = "../support/mod.rs"]
mod support;

mod batch;
mod bulk;
mod bypass;
mod client;
mod data_file;
mod duplicates;
mod faults;
mod limits;
mod meddling;
mod merge;
mod metadata;
mod outside_clients;
mod queries;
mod records;
mod relationships;
mod serving;
mod standing_faults;
mod switches;
mod values;
