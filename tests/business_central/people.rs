//! Customers who are people are not mixed up, and cells mean what they mean for Dataverse.

use serde_json::json;

use crate::support::world::{World, assert_mentions};
use crate::{NAME, template};

#[tokio::test(start_paused = true)]
async fn one_number_for_two_people_stops_but_a_company_may_be_renamed() {
    let (world, template) = (World::new(), template("customers", "number", &format!("{NAME}\ntype = \"{{Type}}\"")));
    let file =
        "ID,Name,Type\n1,Ada Oak,Person\n1,Bo Elm,Person\n1,\"Elm, Ada\",Person\n2,Oak Books,Company\n2,Elm Press,\n";
    let ended = world.import(&template, file).await;
    assert_mentions(&ended.error(), &["\"Bo Elm\"", "another person's, \"Ada Oak\""]);
    assert_eq!(ended.records("customers"), (2, 2, 0));
}

#[tokio::test(start_paused = true)]
async fn a_rules_hit_on_a_relative_stops() {
    let world = World::new();
    world.add("customers", json!({"displayName": "Carl Oak", "email": "home@example.com"}));
    let template = template("customers", "number", &format!("{NAME}\nemail = \"{{Email}}\""))
        .replace("[record.fields]", "match = [[\"email\"]]\n[record.fields]");
    let ended = world.import(&template, "ID,Name,Email\n,Ada Oak,home@example.com\n").await;
    assert_mentions(&ended.error(), &["\"Ada Oak\"", "\"Carl Oak\""]);
    assert_eq!(world.only("customers")["displayName"], "Carl Oak");
}

#[tokio::test(start_paused = true)]
async fn blank_words_damaged_numbers_and_footers_write_nothing_wrong() {
    let (world, template) = (World::new(), template("customers", "number", &format!("{NAME}\nemail = \"{{Email}}\"")));
    let file = "ID,Name,Email\n60907.0,Ada Oak,ada@example.com\n60907,NULL,N/A\n2.02601E+11,Bo Elm,\nEnd of report,,\n";
    assert_eq!(world.import(&template, file).await.rows(), (2, 2, 0));
    let customer = world.only("customers");
    assert_eq!(["number", "displayName", "email"].map(|it| &customer[it]), ["60907", "Ada Oak", "ada@example.com"]);
}

#[tokio::test(start_paused = true)]
async fn a_mended_error_file_keeps_what_was_edited_since() {
    let (world, template) = (World::new(), template("customers", "number", &format!("{NAME}\ncity = \"{{City}}\"")));
    let ids = ["1", "2"].map(|number| world.add("customers", json!({"number": number, "displayName": "Oak Books"})));
    let import = world.import(&template, "ID,Name,City\n1,Oak Books,#N/A\n2,Oak Books,#N/A\n").await;
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    world.sandbox.business_central_call("PATCH", &format!("customers({})", ids[0]), json!({"city": "Voss"})).unwrap();
    let mended = String::from_utf8(import.error_file).unwrap().replace("#N/A", "Oslo");
    assert_eq!(world.import(&template, mended).await.rows(), (1, 0, 1));
    assert_eq!(world.all("customers").iter().map(|it| &it["city"]).collect::<Vec<_>>(), ["Voss", "Oslo"]);
}
