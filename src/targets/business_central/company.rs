//! The company that a template names.

use serde::Deserialize;
use uuid::Uuid;

use crate::model::{Fault, nearest};

#[derive(Deserialize)]
pub struct Companies {
    value: Vec<Company>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Company {
    id: Uuid,
    name: String,
    #[serde(default)]
    display_name: String,
}

impl Companies {
    /// By its name or id, or else its display name. Only a sole company needs no naming.
    pub fn choose(&self, wanted: Option<&str>) -> Result<Uuid, Fault> {
        let is_wanted = |text: &str| wanted.is_none_or(|wanted| wanted.trim().to_lowercase() == text.to_lowercase());
        let mut found: Vec<_> = self
            .value
            .iter()
            .filter(|company| is_wanted(&company.name) || is_wanted(&company.id.to_string()))
            .collect();
        if found.is_empty() {
            found.extend(
                self.value
                    .iter()
                    .filter(|company| !company.display_name.is_empty() && is_wanted(&company.display_name)),
            );
        }
        let problem = match (&found[..], wanted) {
            ([only], _) => return Ok(only.id),
            _ if self.value.is_empty() => {
                return Err(Fault::Permanent(
                    "Business Central shows no company to the application. Give it a permission set in one.".into(),
                ));
            }
            (_, None) => "several companies".into(),
            ([], Some(wanted)) => format!("no company named \"{wanted}\""),
            (_, Some(wanted)) => format!("several companies that are shown as \"{wanted}\""),
        };
        let names = nearest(wanted.unwrap_or_default(), self.value.iter().map(|company| company.name.as_str()), 10);
        Err(Fault::Permanent(format!(
            "Business Central has {problem}. Set company under [target] to a name such as \"{}\".",
            names.join("\" or \"")
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_company_is_never_guessed() {
        let company =
            |id, name: &str| Company { id: Uuid::from_u128(id), name: name.into(), display_name: "College".into() };
        let companies = Companies { value: vec![company(1, "North"), company(2, "South")] };
        assert_eq!(companies.choose(Some("south")), Ok(Uuid::from_u128(2)));
        for unclear in [None, Some("College"), Some("East")] {
            assert!(companies.choose(unclear).unwrap_err().to_string().contains("\"North\""));
        }
    }
}
