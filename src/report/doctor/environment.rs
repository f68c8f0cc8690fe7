//! Whether each identity can sign in to Dataverse, and holds the privileges that a template needs.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use uuid::Uuid;

use super::Diagnosis;
use crate::jobs::Runs;
use crate::model::Limits;
use crate::targets::dataverse::{Dataverse, Safeguards};
use crate::template::{Mapping, Mode, TargetOptions, Template};

const BYPASS: &str = "prvBypassCustomBusinessLogic";

/// One of the pooled identities, signed in.
pub struct User {
    /// Its place in the settings' lists.
    name: String,
    id: Uuid,
    pub service: Dataverse,
}

/// Each table with the types of privilege that the template needs on it.
fn needed(mapping: &Mapping) -> BTreeSet<(&str, &'static str)> {
    let table = |view: usize| &*mapping.views[view].name;
    let mut needed: BTreeSet<_> = (0..mapping.views.len()).map(|view| (table(view), "Read")).collect();
    for record in &mapping.records {
        let own = table(record.view);
        needed.extend((record.mode != Mode::UpdateOnly).then_some((own, "Create")));
        needed.extend((record.mode != Mode::CreateOnly || record.state_column.is_some()).then_some((own, "Write")));
        for field in &record.fields {
            match mapping.linked_view(field) {
                Some(_) if mapping.views[record.view].column(field.column).name == "ownerid" => {
                    needed.extend([(own, "Assign")])
                }
                Some(other) => needed.extend([(own, "Append"), (table(other), "AppendTo")]),
                None => {}
            }
        }
    }
    needed
}

impl Diagnosis {
    /// Each identity apart, since in a pool one that fails is hidden by the rest.
    pub(super) async fn sign_in(&mut self, runs: &Runs, limits: Limits) -> Vec<User> {
        let connection = match runs.connector.dataverse_connection() {
            Ok(connection) => connection,
            Err(error) => {
                self.fail("Sign-in", error, "Mend that setting. Nothing in Dataverse could be checked.");
                return Vec::new();
            }
        };
        let pool = Dataverse::new(connection.clone(), TargetOptions::default(), 1, runs.clock, fastrand::Rng::new());
        let attempts = pool.identities().into_iter().map(async |service| (service.user(limits).await, service));
        let mut users = Vec::<User>::new();
        for (at, (answer, service)) in join_all(attempts.collect::<Vec<_>>()).await.into_iter().enumerate() {
            let name = format!("Identity {} of {}", at + 1, connection.credentials.len());
            match answer.map(|id| (id, users.iter().find(|user| user.id == id))) {
                Ok((_, Some(same))) => self.warn(
                    "Sign-in",
                    format!("{name} is the same user as {}, so they share one set of limits.", same.name.to_lowercase()),
                    "Register another application user, and list it instead.",
                ),
                Ok((id, None)) => {
                    self.pass("Sign-in", format!("{name} signs in to {} as user {id}.", connection.url.origin().ascii_serialization()));
                    users.push(User { name, id, service });
                }
                Err(fault) => self.fault(
                    "Sign-in",
                    &name,
                    fault,
                    "Mend or remove its entry in DataverseAccessToken, or in DataverseClientId and DataverseClientSecret.",
                ),
            }
        }
        users
    }

    pub(super) async fn privileges(
        &mut self,
        user: &User,
        (template, mapping): (&Template, &Mapping),
        tables: &BTreeMap<&str, Safeguards>,
        limits: Limits,
    ) {
        let name_of = |table: &str, kind: &str| tables.get(table)?.privileges.get(kind).map(String::as_str);
        let needed = needed(mapping);
        let named = |wanted: fn(&str) -> bool, instead: Option<&'static str>| -> BTreeSet<&str> {
            let fitting = needed.iter().filter(|(_, kind)| wanted(kind));
            fitting.filter_map(|(table, kind)| name_of(table, instead.unwrap_or(kind))).collect()
        };
        let mut required = named(|_| true, None);
        required.extend(template.target.bypass_plugins.then_some(BYPASS));
        let (reaching, for_undo) =
            (named(|kind| ["Read", "Write"].contains(&kind), None), named(|kind| kind == "Create", Some("Delete")));
        let subject = format!("{}, for {}", user.name, template.name);
        let held =
            match user.service.held(user.id, &required.union(&for_undo).copied().collect::<Vec<_>>(), limits).await {
                Ok(held) => held,
                Err(fault) => {
                    return self.fault("Privileges", &subject, fault, "Let its security role read the User table.");
                }
            };
        let those = |names: &BTreeSet<&str>, depth: Option<&bool>| {
            let names: Vec<_> = names.iter().copied().filter(|name| held.get(*name) == depth).collect();
            (!names.is_empty()).then(|| names.join(", "))
        };
        let grant = format!("In the Power Platform admin center, add these to a security role of user {}", user.id);
        match those(&required, None) {
            Some(missing) => self.fail("Privileges", format!("{subject}, lacks {missing}."), &format!("{grant}.")),
            None => self.pass("Privileges", format!("{subject}, holds all {} that it needs.", required.len())),
        }
        if let Some(shallow) = those(&reaching, Some(&false)) {
            let finding = format!(
                "{subject}, holds {shallow} for only some records. One that it cannot see may be created again."
            );
            self.warn("Privileges", finding, &format!("{grant}, at the Organization level."));
        }
        if let Some(missing) = those(&for_undo, None) {
            let finding =
                format!("{subject}, lacks {missing}, so an undo could not remove the records that an import creates.");
            self.warn("Privileges", finding, &format!("{grant}, if only for the time of an undo."));
        }
    }
}
