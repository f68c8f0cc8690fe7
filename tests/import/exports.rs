//! A workbook that was exported from Dynamics, edited and imported again.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use serde_json::json;

use crate::support::world::{World, assert_mentions};

const ENGLISH: [&str; 3] = ["(Do Not Modify) Contact", "(Do Not Modify) Row Checksum", "(Do Not Modify) Modified On"];
const GERMAN: [&str; 3] = ["(Nicht ändern) Contact", "(Nicht ändern) Zeilenprüfsumme", "(Nicht ändern) Geändert am"];
const BY_ID: &str = "key = [\"contactid\"]\n[record.fields]\ncontactid = \"{(Do Not Modify) Contact}\"";
const BY_EMAIL: &str = "match = [[\"emailaddress1\"]]\n[record.fields]";

fn template(identity: &str) -> String {
    format!(
        "name = \"Export\"\n[source]\ntime_zone = \"America/Chicago\"\n[[record]]\nname = \"Contact\"\ntable = \"contact\"\n\
         {identity}\nlastname = \"{{Last Name}}\"\nemailaddress1 = \"{{Email}}\"\ndonotemail = \"{{Do not allow Emails}}\""
    )
}

/// Every contact with a new e-mail address, and one more.
fn edited_export(world: &World, hidden: [&str; 3], zone: &str) -> Vec<u8> {
    let (mut workbook, zone) = (Workbook::new(), TimeZone::get(zone).unwrap());
    let (sheet, moment) = (workbook.add_worksheet(), Format::new().set_num_format("m/d/yyyy h:mm"));
    sheet.write_row(0, 0, hidden.into_iter().chain(["Last Name", "Email", "Do not allow Emails"])).unwrap();
    sheet.write_row(1, 3, ["Added", "added@example.com", "Allow"]).unwrap();
    for (row, contact) in (2..).zip(world.sandbox.rows("contact")) {
        let [id, name, modified_on] = ["contactid", "lastname", "modifiedon"].map(|it| contact[it].as_str().unwrap());
        let clock = zone.to_datetime(modified_on.parse::<Timestamp>().unwrap()).to_string();
        sheet.write_row(row, 0, [id, "c2FtcGxl"]).unwrap();
        sheet.write_datetime_with_format(row, 2, ExcelDateTime::parse_from_str(&clock).unwrap(), &moment).unwrap();
        sheet.write_row(row, 3, [name, &format!("{name}@example.org"), "Allow"]).unwrap();
    }
    workbook.save_to_buffer().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_changed_record_fails_the_others_update_by_id_and_added_rows_create() {
    for (identity, hidden, zone) in
        [(BY_ID, ENGLISH, "UTC"), (BY_EMAIL, ENGLISH, "America/Chicago"), (BY_EMAIL, GERMAN, "UTC")]
    {
        let (world, mut ids) = (World::new(), Vec::new());
        for name in ["Oak", "Elm", "Ash"] {
            let contact = json!({"lastname": name, "emailaddress1": format!("{name}@example.com")});
            ids.push(world.create("contacts", contact).await);
        }
        let file = edited_export(&world, hidden, zone);
        tokio::time::sleep(Duration::from_secs(2)).await;
        world.call("PATCH", &format!("contacts({})", ids[1]), json!({"donotemail": true})).await;
        world.sandbox.delete_record("contact", &ids[2]).unwrap();

        let ended = world.import(&template(identity), &file).await;
        assert_eq!((ended.rows(), ended.records("contact")), ((2, 2, 0), (1, 1, 0)), "{identity} {zone}");
        let errors: String = ended.state.first_errors.iter().map(|failed| &*failed.error).collect();
        assert_mentions(&errors, &["\"Elm\" (Active", "has changed since the file was exported", "is deleted"]);
        assert_eq!(world.record("contact", "contactid", &ids[0])["emailaddress1"], "Oak@example.org");
        assert_eq!(world.record("contact", "contactid", &ids[1])["donotemail"], true);

        let again = world.import(&template(identity), &file).await;
        assert_eq!((again.records("contact"), world.count("contact")), ((0, 0, 2), 3));
        assert_eq!(world.import(&template(identity), &ended.error_file).await.rows(), (0, 2, 0));
    }
}
