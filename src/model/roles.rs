//! What columns are for, as far as their logical names tell.

use super::{Column, Kind, Table};

/// How the names of columns for IDs, postcodes and phone numbers end, apart from a digit.
const CODE_ENDINGS: [&str; 10] = ["id", "identifier", "number", "no", "code", "zip", "phone", "fax", "year", "ssn"];

/// The columns that say who or what a record is, and whether it still stands, by their place in its table.
#[derive(Clone, Copy, Debug, Default)]
pub struct Roles {
    pub name: Option<usize>,
    pub given_name: Option<usize>,
    pub surname: Option<usize>,
    pub birth_date: Option<usize>,
    /// In a table of people and companies that have one name each: the column and the choice that mark a person.
    pub person_type: Option<(usize, i32)>,
    pub state: Option<usize>,
    /// The link from a merged record to the one that it was merged into.
    pub survivor: Option<usize>,
    pub modified_on: Option<usize>,
    pub modified_by: Option<usize>,
    pub created_on: Option<usize>,
    pub version: Option<usize>,
}

impl Roles {
    pub fn of(table: &Table) -> Self {
        let find = |is_it: &dyn Fn(&Column) -> bool| table.columns.iter().position(|it| it.readable && is_it(it));
        let text = |names: &[&str]| find(&|it| matches!(it.kind, Kind::Text { .. }) && names.contains(&&*it.name));
        let person_type = table.columns.iter().enumerate().find_map(|(at, column)| match &column.kind {
            Kind::Choice(choices) if column.name == "type" => {
                Some((at, choices.iter().find(|it| it.label == "Person")?.value))
            }
            _ => None,
        });
        Self {
            person_type,
            name: text(&[&table.name_column]),
            given_name: text(&["firstname", "givenName"]),
            surname: text(&["lastname", "surname"]),
            birth_date: find(&|it| it.kind == Kind::Date && it.name.eq_ignore_ascii_case("birthdate")),
            state: find(&|it| matches!(it.kind, Kind::State(_))),
            survivor: find(&|it| it.name == "masterid" && matches!(it.kind, Kind::Link(_))),
            modified_on: find(&|it| ["modifiedon", "lastModifiedDateTime"].contains(&&*it.name) && it.kind.is_date()),
            modified_by: find(&|it| it.name == "modifiedby" && matches!(it.kind, Kind::Link(_))),
            created_on: find(&|it| it.name == "createdon" && it.kind.is_date()),
            version: find(&|it| it.name == "versionnumber" && matches!(it.kind, Kind::Number(_))),
        }
    }
}

impl Column {
    pub fn is_birth_date(&self) -> bool {
        let name = self.name.to_lowercase().replace('_', "");
        let says_birth = ["birthdate", "dateofbirth", "birthday", "dob"].iter().any(|end| name.ends_with(end));
        self.kind.is_date() && says_birth && !name.contains("next") && !name.contains("expected")
    }

    /// Whether it holds what a family may share: an e-mail address or a phone number.
    pub fn is_household(&self) -> bool {
        let name = self.name.to_lowercase();
        name.contains("email") || name.contains("phone")
    }

    /// Whether it holds IDs, postcodes, phone numbers or the like, which are digits but no amounts.
    pub fn is_code(&self) -> bool {
        let name = self.name.to_lowercase();
        CODE_ENDINGS.iter().any(|end| name.trim_end_matches(|letter: char| letter.is_ascii_digit()).ends_with(end))
    }
}
