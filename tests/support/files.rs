//! The smallest template that imports anything, and files for it.

pub const PEOPLE: &str = r#"name = "People"
[[record]]
name = "Contact"
table = "contact"
key = ["mshied_externalidentifier"]
[record.fields]
mshied_externalidentifier = "{ID}"
lastname = "{Last}"
"#;

pub fn people(count: usize) -> String {
    (0..count).fold("ID,Last\n".into(), |file, number| file + &format!("S{number},Last{number}\n"))
}
