use serde_json::{Value, json};

use crate::client::*;

const CONTACT: &str = "EntityDefinitions(LogicalName='contact')";

async fn attribute(api: &Api, class: &str, name: &str, options: &str) -> Value {
    let cast = format!("Microsoft.Dynamics.CRM.{class}AttributeMetadata");
    let path = format!("{CONTACT}/Attributes/{cast}?$filter=LogicalName eq '{name}'&{options}");
    api.read(&path).await["value"][0].clone()
}

#[tokio::test]
async fn one_definition_is_a_bare_object_with_what_was_selected_and_expanded() {
    let api = Api::new();
    let path = "EntityDefinitions(LogicalName='mshied_course')?$select=EntitySetName&LabelLanguages=1033\
                &$expand=Keys($select=KeyAttributes,EntityKeyIndexStatus),Attributes($select=LogicalName;$filter=IsPrimaryName eq true)";
    let course = api.read(path).await;
    assert_eq!(course["EntitySetName"], COURSES);
    assert!(course.get("LogicalName").is_none());
    assert_eq!(course["Keys"][0]["KeyAttributes"], json!(["mshied_coursenumber"]));
    assert_eq!(pluck(&course["Attributes"], "LogicalName"), json!(["mshied_name"]));
    assert_eq!(course["Attributes"][0]["@odata.type"], "#Microsoft.Dynamics.CRM.StringAttributeMetadata");

    let listed = api.get("EntityDefinitions?$filter=LogicalName eq 'team' or LogicalName eq 'Contact'").await;
    assert_eq!(listed.column("EntitySetName"), json!(["teams"]));
    api.get("EntityDefinitions(LogicalName='contacts')").await.fails(404, "0x80040217");
}

#[tokio::test]
async fn typed_properties_need_a_cast_to_their_own_type() {
    let api = Api::new();
    let refused = [
        "/Attributes?$select=MaxLength",
        "?$expand=Attributes($select=Targets)",
        "/Attributes?$expand=OptionSet",
        "/Attributes/Microsoft.Dynamics.CRM.EnumAttributeMetadata",
        "/Attributes/Microsoft.Dynamics.CRM.IntegerAttributeMetadata?$select=Precision",
        "/Keys?$select=Columns",
    ];
    for rest in refused {
        api.get(&format!("{CONTACT}{rest}")).await.fails(400, "0x80060888");
    }
    assert_eq!(attribute(&api, "String", "lastname", "$select=MaxLength").await["MaxLength"], 50);
    assert_eq!(attribute(&api, "String", "owneridname", "").await["AttributeOf"], "ownerid");
    assert_eq!(attribute(&api, "Money", "creditlimit", "").await["PrecisionSource"], 2);
    let birthdate = attribute(&api, "DateTime", "birthdate", "").await;
    assert_eq!(birthdate["DateTimeBehavior"]["Value"], "DateOnly");
    let owner = attribute(&api, "Lookup", "ownerid", "").await;
    assert_eq!(owner["Targets"], json!(["systemuser", "team"]));
}

#[tokio::test]
async fn options_come_only_by_expansion() {
    let api = Api::new();
    assert!(attribute(&api, "Picklist", "gendercode", "").await.get("OptionSet").is_none());
    let cases = [
        ("Picklist", "gendercode", "/OptionSet/Options/1/Label/UserLocalizedLabel/Label", json!("Female")),
        ("MultiSelectPicklist", "mshied_contacttype", "/AttributeType", json!("Virtual")),
        ("Boolean", "donotemail", "/OptionSet/TrueOption/Value", json!(1)),
        ("State", "statecode", "/OptionSet/Options/1/DefaultStatus", json!(2)),
        ("Status", "statuscode", "/OptionSet/Options/1/State", json!(1)),
    ];
    for (class, name, pointer, expected) in cases {
        let found = attribute(&api, class, name, "$expand=OptionSet").await;
        assert_eq!(found.pointer(pointer), Some(&expected), "{name}");
    }
}

#[tokio::test]
async fn a_customer_has_a_navigation_name_for_each_table_and_an_owner_has_one() {
    let api = Api::new();
    let filter = "ReferencingAttribute eq 'parentcustomerid' or ReferencingAttribute eq 'ownerid'";
    let found = api.get(&format!("{CONTACT}/ManyToOneRelationships?$filter={filter}")).await;
    assert_eq!(found.column("ReferencedEntity"), json!(["account", "contact", "owner"]));
    let names = json!(["parentcustomerid_account", "parentcustomerid_contact", "ownerid"]);
    assert_eq!(found.column("ReferencingEntityNavigationPropertyName"), names);
}
