//! The zip and its manifest.

use std::io::{Cursor, Read};

use bytes::Bytes;
use sha2::{Digest, Sha256};

use crate::support::world::{World, assert_mentions};
use crate::{GROUPS, minimal, template};

pub fn unzip(zip: Bytes, name: &str) -> String {
    let mut bytes = Vec::new();
    zip::ZipArchive::new(Cursor::new(zip)).unwrap().by_name(name).unwrap().read_to_end(&mut bytes).unwrap();
    encoding_rs::UTF_8.decode(&bytes).0.into()
}

fn exported() -> String {
    let map = |field: &str, is_default: bool, source: &str| {
        format!(
            "<EntityMap><ArrayIndex>0</ArrayIndex><EntityField>{field}</EntityField><EntityFieldConversionList i:nil=\"true\"/>\
             <IsAutoDefault>{is_default}</IsAutoDefault><XMLField>{source}</XMLField></EntityMap>"
        )
    };
    let maps =
        [map("CUSTOMERGROUPID", false, "Id"), map("DESCRIPTION", false, "Text"), map("PAYMENTTERMID", true, "N30")];
    format!(
        "manifest = '''\n<DataManagementPackageManifest xmlns:i=\"http://www.w3.org/2001/XMLSchema-instance\" \
         xmlns=\"http://schemas.microsoft.com/dynamics/2015/01/DataManagement\">\n\
         <DefinitionGroupName>Theirs</DefinitionGroupName><PackageEntityList>\
         <DataManagementPackageEntityData><EntityName>Vendors V2</EntityName></DataManagementPackageEntityData>\
         <DataManagementPackageEntityData><EntityMapList>{}</EntityMapList><EntityName>Customer groups</EntityName>\
         <InputFilePath>groups.xlsx</InputFilePath><LevelInExecutionUnit>20</LevelInExecutionUnit>\
         <RunBusinessValidation>false</RunBusinessValidation><SourceFormat>EXCEL</SourceFormat>\
         </DataManagementPackageEntityData></PackageEntityList><RulesData i:nil=\"true\"/></DataManagementPackageManifest>'''",
        maps.concat()
    )
}

#[tokio::test(start_paused = true)]
async fn the_kept_package_is_the_one_that_ran() {
    let world = World::new();
    world.import(&template("project = \"R&D groups\"", ""), "ID,Name\nA,One\n").await.succeeded();
    let (kept, execution) = (world.stored_file("packages/0001/package.zip").await, &world.sandbox.executions()[0]);
    assert_eq!((&*hex::encode(Sha256::digest(&kept)), "R&D groups"), (&*execution.package, &*execution.project));
}

#[tokio::test(start_paused = true)]
async fn an_exported_manifest_keeps_its_settings_and_defaults_but_clears_nothing() {
    let world = World::new();
    let filled = template(&exported(), "");
    world.import(&filled, "ID,Name\nA,One\nA,\n").await.succeeded();
    assert_eq!(world.groups(), ["A=One"]);
    assert_eq!(world.sandbox.entity_rows(GROUPS)[0]["PaymentTermId"], "N30");
    let manifest = unzip(world.stored_file("package.zip").await, "Manifest.xml");
    assert_mentions(&manifest, &["<LevelInExecutionUnit>20<", "<RunBusinessValidation>false<", "<RulesData i:nil"]);
    assert!(!manifest.contains("Vendors") && !manifest.contains("Theirs"));
}

#[tokio::test(start_paused = true)]
async fn a_manifest_that_cannot_be_filled_stops_the_run_before_any_write() {
    let world = World::new();
    for (manifest, cause) in [
        (exported().replace(GROUPS, "Others"), "does not list Customer groups"),
        ("manifest = 'Manifest.xml'".into(), "is not XML"),
    ] {
        assert_mentions(
            &world.import(&template(&manifest, ""), "ID,Name\nA,One\n").await.message(),
            &[cause, "Nothing was written"],
        );
    }
}

#[tokio::test(start_paused = true)]
async fn row_batch_size_bounds_a_package() {
    let world = World::new().set("RowBatchSize", 2);
    let ended = world.import(&minimal(), "ID,Name\nA,1\nB,2\nC,3\nD,4\nE,5\n").await.succeeded();
    assert!(ended.invocations.iter().all(|(rows, _)| *rows <= 2));
    assert_eq!(world.sandbox.executions().len(), 3);
}
