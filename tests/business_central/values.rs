//! Values and keys as Business Central keeps them.

use reach_import::sandbox::{BusinessCentralOptions, Options};
use serde_json::json;

use crate::files::{CUSTOMERS, ORDERS, customers, orders};
use crate::support::world::{World, assert_mentions};
use crate::{NAME, template, timed, with_target};

#[tokio::test(start_paused = true)]
async fn clearing_writes_each_types_blank_once() {
    let world = World::new();
    let fields = r#"displayName = "Name"
        city = { value = "{City}", blank = "clear" }
        creditLimit = { value = "{Limit}", blank = "clear" }
        blocked = { value = "{Blocked}", blank = "clear" }
        paymentTermsId = { value = "{Terms}", lookup = "paymentTerms", match = "code", blank = "clear" }"#;
    let template = template("customers", "number", fields);
    let values = || ["city", "creditLimit", "blocked"].map(|name| world.only("customers")[name].clone());
    for (row, expected) in [
        ("A,Oslo,12.50,ship,cod", [json!("Oslo"), json!(12.5), json!("Ship")]),
        ("A,,,,", [json!(""), json!(0), json!("_x0020_")]),
    ] {
        let file = format!("ID,City,Limit,Blocked,Terms\n{row}\n");
        world.import(&template, &file).await.succeeded();
        assert_eq!(values(), expected);
        world.repeat(&template, &file).await;
    }
    assert_eq!(world.only("customers")["paymentTermsId"], json!(uuid::Uuid::nil()));
}

#[tokio::test(start_paused = true)]
async fn a_date_is_cleared_and_a_zero_is_empty() {
    let world = World::new();
    world.add("customers", json!({"number": "A", "displayName": "Name"}));
    let limit = template("customers", "number", "creditLimit = { value = \"{Limit}\", write = \"if-empty\" }");
    world.import(&limit, "ID,Limit\nA,5\nA,6\n").await.succeeded();
    assert_eq!(world.only("customers")["creditLimit"], 5);

    let fields = "customerNumber = \"a\"\nrequestedDeliveryDate = { value = \"{Date}\", blank = \"clear\" }";
    let dates = template("salesOrders", "externalDocumentNumber", fields);
    let ended = world.import(&dates, "ID,Date\nX,2027-03-04\nX,\n").await.succeeded();
    assert_eq!(
        (ended.records("salesOrders"), &world.only("salesOrders")["requestedDeliveryDate"]),
        ((1, 1, 0), &json!("0001-01-01"))
    );
    world.repeat(&dates, "ID,Date\nX,\n").await;
}

#[tokio::test(start_paused = true)]
async fn only_the_changed_fields_are_sent() {
    let world = World::new();
    world.import(CUSTOMERS, customers(3)).await.succeeded();
    world.import(ORDERS, orders(3)).await.succeeded();
    world.sandbox.reset_stats();
    let ended = world.import(CUSTOMERS, customers(3).replace("Customer 1", "CUSTOMER 1")).await;
    assert_eq!(ended.records("customers"), (0, 1, 2));
    let ended = world.import(ORDERS, orders(3).replace("LAB,2,", "LAB,7,")).await;
    assert_eq!((ended.records("salesOrderLines"), world.sandbox.stats().columns_written), ((0, 1, 8), 2));
    assert_eq!(world.all("salesOrders")[0]["totalAmountExcludingTax"], 219.45);
}

#[tokio::test(start_paused = true)]
async fn key_equality_is_the_servers() {
    for (key, expected) in [("number", (2, 1, 0)), ("email", (3, 0, 0))] {
        let world = World::new();
        let ended = world.import(&template("customers", key, NAME), "ID,Name\nzoë,One\nZOË,Two\nzoe,Three\n").await;
        assert_eq!(ended.succeeded().records("customers"), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_stays_text_in_a_filter() {
    let (world, template) = (World::new(), template("customers", "number", NAME));
    let file = "ID,Name\nO'NEIL,a\nA&B=C#1,b\n50%+/?,c\n' OR 1 EQ 1),d\nstraße,e\n";
    assert_eq!(world.import(&template, file).await.succeeded().records("customers"), (5, 0, 0));
    world.repeat(&template, file).await;
}

#[tokio::test(start_paused = true)]
async fn a_key_that_cannot_be_searched_for_fails_its_row_alone() {
    let world = timed(BusinessCentralOptions { bad_filter_text: Some("(".into()), ..Default::default() });
    let file = format!("ID,Name\nA,a\n{},b\nC(,c\nD,d\n", "B".repeat(21));
    let ended = world.import(&template("customers", "number", NAME), file).await;
    assert_eq!((ended.rows(), world.all("customers").len()), ((2, 2, 0), 2));
    assert_mentions(&ended.errors()[0].1, &["21 characters", "at most 20"]);
    assert_mentions(&ended.errors()[1].1, &["cannot search for this key", "Application_FilterErrorException"]);
}

#[tokio::test(start_paused = true)]
async fn a_key_with_several_records_matches_none_even_across_pages() {
    let world = timed(BusinessCentralOptions { page_size: 1, ..Default::default() });
    (0..2).for_each(|_| drop(world.add("customers", json!({"displayName": "Twin", "email": "twin@example.edu"}))));
    let ended = world.import(&template("customers", "email", NAME), "ID,Name\ntwin@example.edu,New\n").await;
    assert_mentions(&ended.error(), &["2 customers records match"]);
    assert_eq!(world.sandbox.stats().write_operations, 0);
}

#[tokio::test(start_paused = true)]
async fn a_key_of_several_columns_finds_only_its_own_record() {
    let world = World::with(Options::default());
    let fields = format!("{NAME}\ntype = \"{{Type}}\"\ntaxLiable = \"{{Tax}}\"");
    let template = template("customers", "city", &fields).replace("[\"city\"]", "[\"city\", \"type\", \"taxLiable\"]");
    let file = "ID,Type,Tax,Name\nOslo,Person,yes,a\nOslo,Company,yes,b\nRome,Person,yes,c\nOslo,Person,no,d\n";
    assert_eq!(world.import(&template, file).await.succeeded().records("customers"), (4, 0, 0));
    world.repeat(&template, file).await;
}

#[tokio::test(start_paused = true)]
async fn a_custom_api_takes_its_types_from_its_own_metadata() {
    let world = World::new();
    let fields = "stage = \"{Stage}\"\nagreedAt = \"{Agreed}\"\n[source]\ntime_zone = \"America/Chicago\"";
    let template = with_target(
        &template("sponsorships", "reference", fields),
        "api = \"example/campus/v1.0\"\ncompany = \"example university\"",
    );
    let file = "ID,Stage,Agreed\nab-1,not started,2027-01-05 09:30\n";
    world.import(&template, file).await.succeeded();
    let values = ["reference", "stage", "agreedAt"].map(|name| world.only("sponsorships")[name].clone());
    assert_eq!(values, ["AB-1", "Not_x0020_Started", "2027-01-05T15:30:00Z"]);
    world.repeat(&template, file).await;
    world
        .repeat(
            &template.replace("[\"reference\"]", "[\"reference\", \"agreedAt\"]"),
            "ID,Stage,Agreed\nab-1,,2027-01-05\n",
        )
        .await;
}

#[tokio::test(start_paused = true)]
async fn records_are_updated_by_their_id() {
    let world = World::new();
    let id = world.add("customers", json!({"displayName": "Old"}));
    let template = template("customers", "id", NAME).replace("key =", "mode = \"update-only\"\nkey =");
    world.import(&template, format!("ID,Name\n{id},New\n")).await.succeeded();
    assert_eq!(world.only("customers")["displayName"], "New");
}
