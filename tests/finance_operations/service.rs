//! The sandbox is as strict as the service, whatever the importer does.

use std::io::{Cursor, Write};
use std::time::Duration;

use bytes::Bytes;
use reach_import::sandbox::PackageFaults;
use serde_json::{Value, json};

use crate::packages::unzip;
use crate::support::world::{World, assert_mentions};
use crate::{minimal, template};

const ACTIONS: &str = "https://sandbox.invalid/data/DataManagementDefinitionGroups/Microsoft.Dynamics.DataEntities.";
const TOKEN: (&str, &str) = ("authorization", "Bearer a-person");
const BLOCK_BLOB: (&str, &str) = ("x-ms-blob-type", "BlockBlob");
const DATA: &str = "CustCustomerGroupEntity.xml";

impl World {
    async fn send(&self, method: &str, url: &str, headers: &[(&str, &str)], body: Bytes) -> (u16, Value) {
        let request = http::Request::builder().method(method).uri(url);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let reply = self.sandbox.handle(request.body(body).unwrap()).await;
        (reply.status().as_u16(), serde_json::from_slice(reply.body()).unwrap_or_default())
    }

    async fn act(&self, action: &str, body: Value) -> Value {
        let headers = [TOKEN, ("content-type", "application/json")];
        self.send("POST", &format!("{ACTIONS}{action}"), &headers, body.to_string().into()).await.1
    }

    async fn upload_url(&self) -> String {
        let reply = self.act("GetAzureWriteUrl", json!({"uniqueFileName": "mine"})).await;
        serde_json::from_str::<Value>(reply["value"].as_str().unwrap()).unwrap()["BlobUrl"].as_str().unwrap().into()
    }

    /// Imports the package of an earlier import, after `edit` has changed or dropped its files. Returns the reply.
    async fn import_edited(&self, overwrite: bool, edit: impl Fn(&str, String) -> Option<String>) -> String {
        let (kept, mut zip) = (self.stored_file("package.zip").await, zip::ZipWriter::new(Cursor::new(Vec::new())));
        for name in ["Manifest.xml", "PackageHeader.xml", DATA] {
            if let Some(text) = edit(name, unzip(kept.clone(), name)) {
                zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
                zip.write_all(text.as_bytes()).unwrap();
            }
        }
        let url = self.upload_url().await;
        self.send("PUT", &url, &[BLOCK_BLOB], zip.finish().unwrap().into_inner().into()).await;
        let call = json!({
            "packageUrl": url, "definitionGroupId": "P", "executionId": "mine", "execute": true,
            "overwrite": overwrite, "legalEntityId": "USMF",
        });
        self.act("ImportFromPackage", call).await.to_string()
    }
}

async fn after_an_import() -> World {
    let world = World::new();
    world.import(&template("project = \"P\"", ""), "ID,Name\nA,One\nB,Two\n").await.succeeded();
    world
}

#[tokio::test(start_paused = true)]
async fn a_blob_takes_no_token_and_its_url_expires() {
    let world = World::new();
    let url = world.upload_url().await;
    let put = async |url: &str, headers: &[(&str, &str)]| world.send("PUT", url, headers, "zip".into()).await.0;
    assert_eq!(
        [put(&url, &[BLOCK_BLOB, TOKEN]).await, put(&url, &[]).await, put(&url, &[BLOCK_BLOB]).await],
        [400, 400, 201]
    );
    assert_eq!(put(&format!("{url}0"), &[BLOCK_BLOB]).await, 403);
    tokio::time::sleep(Duration::from_secs(1800)).await;
    assert_eq!(put(&url, &[BLOCK_BLOB]).await, 403);
}

#[tokio::test(start_paused = true)]
async fn badly_made_packages_and_concurrent_imports_are_refused() {
    let world = after_an_import().await;
    let without_header = |name: &str, text| (name != "PackageHeader.xml").then_some(text);
    assert_mentions(&world.import_edited(true, without_header).await, &["no PackageHeader.xml"]);
    let disordered = |_: &str, text: String| Some(text.replace("Disable>", "Zzz>"));
    assert_mentions(&world.import_edited(true, disordered).await, &["alphabetical"]);
    assert_mentions(&world.import_edited(false, |_, text| Some(text)).await, &["overwrite"]);
    let world = world.with_packages(PackageFaults { execution_seconds: 5, ..Default::default() });
    assert_mentions(&world.import_edited(true, |_, text| Some(text)).await, &["\"value\":\"mine\""]);
    assert_mentions(&world.import_edited(true, |_, text| Some(text)).await, &["in parallel"]);
}

#[tokio::test(start_paused = true)]
async fn a_missing_element_clears_a_missing_file_is_skipped_and_a_repeated_key_fails() {
    let world = after_an_import().await;
    world.import_edited(true, |_, text| Some(text.replace("<DESCRIPTION>One</DESCRIPTION>", ""))).await;
    world.import_edited(true, |name, text| (name != DATA).then_some(text)).await;
    world.import_edited(true, |_, text| Some(text.replace(">B<", ">a<"))).await;
    assert_eq!(world.groups(), ["A=", "B=Two"]);
    let statuses: Vec<_> = world.sandbox.executions().into_iter().map(|execution| execution.status).collect();
    assert_eq!(statuses[1..], ["Succeeded", "Succeeded", "Failed"]);
}

#[tokio::test(start_paused = true)]
async fn records_are_read_in_pages_with_a_token() {
    let world = World::new();
    let rows = (0..10_001).fold("ID,Name\n".to_owned(), |file, number| file + &format!("G{number:05},x\n"));
    world.import(&minimal(), rows).await.succeeded();
    let url = "https://sandbox.invalid/data/CustomerGroups?$select=CustomerGroupId";
    assert_eq!(world.send("GET", url, &[], Bytes::new()).await.0, 401);
    let (_, first) = world.send("GET", url, &[TOKEN], Bytes::new()).await;
    let (_, second) = world.send("GET", first["@odata.nextLink"].as_str().unwrap(), &[TOKEN], Bytes::new()).await;
    assert_eq!(second, json!({"value": [{"CustomerGroupId": "G10000"}]}));
}
