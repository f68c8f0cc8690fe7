//! What Business Central cannot offer is refused before the first write.

use reach_import::template::Template;

use crate::support::world::{World, assert_mentions};
use crate::{NAME, template, with_target};

#[tokio::test(start_paused = true)]
async fn the_template_check_refuses_it_with_its_line() {
    let customers = |fields| template("customers", "number", fields);
    let keyless = customers(NAME).replace("key = [\"number\"]", "mode = \"create-only\"");
    let cases = [
        (keyless, ["line 5", "needs a key or a match rule"]),
        (template("customers", "id", NAME), ["line 5", "only with mode = \"update-only\""]),
        (template("salesOrderLines", "sequence", ""), ["line 5", "Add documentId"]),
        (template("accounts", "number", ""), ["line 9", "number is read-only"]),
        (template("customer", "number", ""), ["line 6", "Did you mean \"customers\""]),
        (customers("balanceDue = \"{Name}\""), ["line 10", "balanceDue is read-only"]),
        (customers("type = { value = \"{Name}\", blank = \"clear\" }"), ["line 10", "type cannot be empty"]),
        (customers("blocked = \"Shipping\""), ["line 10", "\"Ship\""]),
        (with_target(&customers(NAME), "company = \"Sample\""), ["no company named \"Sample\"", "Example University"]),
        (with_target(&customers(NAME), "api = \"no/such/v1.0\""), ["HTTP 404", "api under [target]"]),
    ];
    for (template, parts) in cases {
        let world = World::new();
        assert_mentions(&world.import(&template, "ID,Name\n1,a\n").await.message(), &parts);
        assert_eq!(world.sandbox.stats().write_operations, 0);
    }
}

#[test]
fn options_of_another_target_are_refused_with_their_line() {
    let ours = template("customers", "number", NAME);
    let dataverse = ours.replace("business-central", "dataverse");
    let cases = [
        (&ours, "bypass_plugins = true", "does not apply"),
        (&ours, "api = \"../../x\"", "a publisher, a group and a version"),
        (&dataverse, "company = \"A\"", "does not apply"),
        (&dataverse, "api = \"a/b/v1.0\"", "does not apply"),
    ];
    for (template, option, problem) in cases {
        assert_mentions(
            &Template::parse(&with_target(template, option)).unwrap_err().to_string(),
            &["line 3", problem],
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_that_cannot_be_changed_fails_its_row_unless_it_is_for_new_records_only() {
    let world = World::new();
    world.add("customers", serde_json::json!({"number": "C1", "displayName": "Ada Oak"}));
    let orders = ["A", "B"].map(|number| {
        world.add("salesOrders", serde_json::json!({"customerNumber": "C1", "externalDocumentNumber": number}))
    });
    let line =
        world.add(&format!("salesOrders({})/salesOrderLines", orders[0]), serde_json::json!({"description": "Fee"}));
    let lines = |write: &str| {
        let order = format!(
            "documentId = {{ value = \"{{Order}}\", lookup = \"salesOrders\", match = \"externalDocumentNumber\"{write} }}"
        );
        template("salesOrderLines", "id", &order).replace("[record.fields]", "mode = \"update-only\"\n[record.fields]")
    };
    let file = format!("ID,Order\n{line},A\n{line},B\n");
    assert_mentions(&world.import(&lines(""), &file).await.error(), &["cannot be changed", "on-create"]);
    world.import(&lines(", write = \"on-create\""), &file).await.succeeded();
}
