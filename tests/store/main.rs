//! Every kind of store passes the same contract; each then has tests of what only it does.

#[path = "../support/mod.rs"]
mod support;

mod azure;
mod contract;
mod faults;
mod local;

use reach_import::settings::SettingError;
use reach_import::store::{AzureStore, LocalStore, MemoryStore};

fn azure_store(connection_string: &str) -> AzureStore {
    let environment = [("AzureWebJobsStorage", connection_string)].into_iter().collect();
    AzureStore::new(&environment, &|_| Err(SettingError::new("identity", "was asked for"))).unwrap()
}

macro_rules! for_every_store {
    ($($claim:ident,)*) => {$(
        mod $claim {
            use super::*;

            #[tokio::test(start_paused = true)]
            async fn memory() {
                contract::$claim(&MemoryStore::default()).await;
            }

            #[tokio::test]
            async fn local() {
                let folder = tempfile::tempdir().unwrap();
                contract::$claim(&LocalStore::new(folder.path().join("state"))).await;
            }

            #[tokio::test]
            async fn azure_by_key() {
                contract::$claim(&azure_store(&support::azurite::Account::fresh().connection_string())).await;
            }

            #[tokio::test]
            async fn azure_by_sas() {
                contract::$claim(&azure_store(&support::azurite::Account::fresh().sas_connection_string())).await;
            }
        }
    )*};
}

for_every_store! {
    a_new_store_is_empty,
    a_blob_reads_back_with_its_version,
    a_write_whose_condition_fails_changes_nothing,
    one_of_many_rival_writes_wins,
    files_of_any_size_round_trip,
    an_open_file_outlives_its_blob,
    a_listing_is_sorted_and_keeps_to_its_folder,
    any_text_can_name_a_blob,
    a_path_cannot_climb,
    a_lease_has_one_holder,
    leases_and_blobs_do_not_meet,
}
