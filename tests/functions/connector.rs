//! The custom connector's definition, against the real routes.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use crate::support::files::PEOPLE;
use crate::support::site::{Plan, Reply, Site, people_with_a_mistake};

/// Makes each call from the definition alone, as Power Automate does, and holds the reply to it.
struct Connector {
    definition: Value,
    site: Site,
    unused: BTreeSet<String>,
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Path, method and operation.
fn operations(definition: &Value) -> impl Iterator<Item = (&String, &String, &Value)> {
    members(&definition["paths"]).flat_map(|(path, item)| members(item).map(move |(method, it)| (path, method, it)))
}

impl Connector {
    fn resolve<'a>(&'a self, value: &'a Value) -> &'a Value {
        value["$ref"].as_str().map_or(value, |reference| self.definition.pointer(&reference[1..]).unwrap())
    }

    async fn call(&mut self, name: &str, inputs: &[(&str, &str)]) -> Reply {
        self.unused.remove(name);
        let (path, method, operation) = operations(&self.definition).find(|it| it.2["operationId"] == name).unwrap();
        let mut inputs: HashMap<_, _> = inputs.iter().copied().collect();
        let (mut path, mut query, mut body) = (format!("{}{path}?", text(&self.definition["basePath"])), vec![], "");
        for parameter in items(&operation["parameters"]).map(|parameter| self.resolve(parameter)) {
            let name = text(&parameter["name"]);
            match (inputs.remove(name), text(&parameter["in"])) {
                (None, _) => assert_eq!(parameter["required"], false, "{name}"),
                (Some(value), "path") => path = path.replace(&format!("{{{name}}}"), value),
                (Some(value), "query") => query.push(format!("{name}={value}")),
                (Some(value), _) => body = value,
            }
        }
        assert!(inputs.is_empty(), "{name} does not take {inputs:?}");
        let (host, method) = (&self.site.host, method.to_uppercase().parse().unwrap());
        let mut request = host.client().request(method, host.url(&(path + &query.join("&")))).body(body.to_owned());
        for content_type in items(&operation["consumes"]) {
            request = request.header("content-type", text(content_type));
        }
        for (scheme, _) in items(operation.get("security").unwrap_or(&self.definition["security"])).flat_map(members) {
            request = request.header(text(&self.definition["securityDefinitions"][scheme]["name"]), host.key("api"));
        }
        let reply = Reply::to(request).await;
        self.check_reply(operation, &reply);
        reply
    }

    fn check_reply(&self, operation: &Value, reply: &Reply) {
        let responses = &operation["responses"];
        let response = self.resolve(responses.get(reply.status.to_string()).unwrap_or(&responses["default"]));
        members(&response["headers"]).for_each(|(name, _)| assert!(reply.headers.contains_key(name), "{name}"));
        match response["schema"]["format"] == "binary" {
            true => assert_eq!(operation["produces"][0], reply.header("content-type")),
            false => self.check(&response["schema"], &reply.json()),
        }
    }

    /// Stricter than the standard: a member that the definition lacks is one that a flow cannot pick.
    fn check(&self, schema: &Value, value: &Value) {
        let schema = self.resolve(schema);
        let kind = match value {
            Value::Null => return assert_eq!(schema["x-nullable"], true, "{schema}"),
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.is_f64() => "number",
            Value::Number(_) => "integer",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        assert_eq!(schema["type"], kind, "{value}");
        assert!(schema["enum"].as_array().is_none_or(|choices| choices.contains(value)), "{value}");
        items(&schema["required"]).for_each(|name| assert!(value.get(text(name)).is_some(), "{name} in {value}"));
        items(value).for_each(|item| self.check(&schema["items"], item));
        for (name, member) in members(value) {
            let described = schema["properties"].get(name).or(schema.get("additionalProperties"));
            self.check(described.unwrap_or_else(|| panic!("the connector does not describe {name}")), member);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_operation_works_as_it_is_described() {
    let definition = serde_json::from_str(include_str!("../../connector/apiDefinition.swagger.json")).unwrap();
    let unused = operations(&definition).map(|(.., operation)| text(&operation["operationId"]).into()).collect();
    let mut flow = Connector {
        definition,
        unused,
        site: Plan { settings: &[("DropQuietSeconds", "0")], ..Plan::default() }.start_empty().await,
    };

    flow.call("StoreTemplate", &[("name", "People"), ("template", "name =")]).await.expect(400);
    flow.call("StoreTemplate", &[("name", "People"), ("template", PEOPLE)]).await.expect(200);
    flow.site.storage.put_in_inbox("a.csv", b"ID,Last\n,Keyless\n").await;
    for (source, status) in [(("file", &*people_with_a_mistake()), 200), (("blob", "a.csv"), 422)] {
        let id = ("trackingId", &*uuid::Uuid::new_v4().to_string());
        flow.call("GetImport", &[id]).await.expect(404);
        let accepted = flow.call("ImportFile", &[("template", "People"), ("fileName", "a.csv"), id, source]).await;
        let token = flow.site.poll(accepted.expect(202)).await.field("statusUrl");
        flow.call("PollImport", &[id, ("token", token.split_once("token=").unwrap().1)]).await.expect(status);
        flow.call("GetImport", &[id]).await.expect(status);
        flow.call("GetDetails", &[id]).await.expect(200);
        flow.call("GetReport", &[id]).await.expect(200);
        flow.call("GetErrorFile", &[id]).await.expect(200);
        flow.call("GetSplitFile", &[id, ("number", "1")]).await.expect(200);
        flow.call("GetResultFile", &[id, ("key", "S1")]).await.expect(200);
        flow.call("CancelImport", &[id]).await.expect(200);
        let retried = flow.call("RetryImport", &[id, ("template", "People")]).await;
        flow.site.poll(retried.expect(202)).await.expect(status);
        let undo = flow.call("UndoImport", &[id, ("confirm", "true")]).await;
        let undo = flow.site.poll(undo.expect(202)).await.field("trackingId");
        flow.call("GetImport", &[("trackingId", &undo)]).await.expect(200);
    }
    let (id, file) = (("trackingId", &*uuid::Uuid::new_v4().to_string()), ("file", &*people_with_a_mistake()));
    let inputs = [("template", "People"), ("fileName", "a.csv"), id, ("dryRun", "true"), ("limit", "1"), file];
    let accepted = flow.call("ImportFile", &inputs).await;
    flow.site.poll(accepted).await.expect(200);
    assert_eq!(flow.call("GetImport", &[id]).await.json()["differences"][0]["table"], "contact");
    flow.call("ListImports", &[("template", "People"), ("since", "1d")]).await.expect(200);
    flow.call("CheckSetUp", &[("templates", "People")]).await.expect(200);
    let scheduled = format!("{PEOPLE}[schedule]\nprefix = \"people\"");
    flow.call("StoreTemplate", &[("name", "People"), ("template", &scheduled)]).await.expect(200);
    flow.site.storage.put_blob("folders", "people-drop/a.csv", people_with_a_mistake().as_bytes()).await;
    let accepted = flow.call("PickUpFiles", &[("template", "People")]).await.expect(202);
    let (id, url) = (accepted.field("pickupId"), accepted.field("statusUrl"));
    flow.site.host.drain().await;
    flow.site.host.fire_timer("pickup").await;
    flow.call("PollPickup", &[("trackingId", &id), ("token", url.split_once("token=").unwrap().1)]).await.expect(200);
    let body = r#"{"keys": ["ID"], "old": {"$content": "SUQsTGFzdApTMSxBCg=="}, "new": {"blob": "a.csv"}}"#;
    let id = flow.call("CompareFiles", &[("body", body)]).await.expect(200).field("deltaId");
    flow.call("GetDeltaFile", &[("deltaId", &id), ("part", "changes")]).await.expect(200);
    assert_eq!(flow.unused, BTreeSet::new());
}
