//! What a template cannot ask of this target.

use reach_import::template::Template;

use crate::support::world::{World, assert_mentions};
use crate::{PAYMENTS, minimal, template};

#[test]
fn what_the_target_cannot_do_is_refused_with_its_line() {
    let field = |text: &str| template("", &format!("PAYMENTTERMID = {text}"));
    let record = |text: &str| minimal().replace("key = [\"CUSTOMERGROUPID\"]", text);
    let cases = [
        (minimal().replace("company = \"USMF\"", ""), 3, "id of a company"),
        (template("bypass_flows = true", ""), 5, "does not apply"),
        (template("format = \"CSV\"", ""), 5, "XML"),
        (
            template("project = \"P\"", "").replace("finance-operations", "dataverse").replace("company", "#"),
            5,
            "does not apply",
        ),
        (record(""), 7, "key alone"),
        (record("key = [\"CUSTOMERGROUPID\"]\nmatch = [[\"DESCRIPTION\"]]"), 7, "no match rule"),
        (record("key = [\"CUSTOMERGROUPID\"]\nmode = \"create-only\""), 7, "mode cannot"),
        (record("key = [\"CUSTOMERGROUPID\"]\nslots = 2"), 13, "blank = \"clear\""),
        (
            field("{ value = \"x\", lookup = \"Terms\", match = \"NAME\", if_missing = \"create\" }"),
            13,
            "Write the key",
        ),
        (field("{ record = \"Group\" }"), 13, "Write the key"),
        (field("{ value = \"x\", write = \"if-empty\" }"), 13, "not read before"),
        (PAYMENTS.replace("{ value = \"{Note}\", blank = \"clear\" }", "\"{Note}\""), 28, "composite"),
    ];
    for (text, line, words) in cases {
        let problems = Template::parse(&text).unwrap_err().0;
        assert!(
            matches!(&problems[..], [only] if only.line == line && only.message.contains(words)),
            "{words}: {problems:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn names_and_the_key_are_checked_against_the_environment() {
    let world = World::new();
    for (old, new, words) in [
        ("Customer groups", "Customer group", "Did you mean \"Customer groups\"?"),
        ("DESCRIPTION", "Description", "Did you mean \"DESCRIPTION\"?"),
        (
            "[\"CUSTOMERGROUPID\"]",
            "[\"DESCRIPTION\"]",
            "line 7: Records of Customer groups are found by the entity's own key",
        ),
        ("USMF", "O'NO", "There is no company \"O'NO\""),
        ("\"USMF\"", "\"USMF\"\ncomposite = \"None\"", "no composite entity"),
    ] {
        let template = minimal().replace(old, new).replace("{Name}", "Constant");
        assert_mentions(&world.import(&template, "ID,Name\nA,One\n").await.message(), &[words, "Nothing was written"]);
    }
}

#[tokio::test(start_paused = true)]
async fn slots_share_a_file_and_may_not_disagree() {
    let world = World::new();
    let slots = minimal().replace("[record.fields]", "slots = 2\n[record.fields]").replace("{ID}", "{ID<n>}");
    let slots = slots.replace("\"{Name}\"", "{ value = \"{Name<n>}\", blank = \"clear\" }");
    let ended = world.import(&slots, "ID1,Name1,ID2,Name2\nA,One,B,\nC,x,C,y\n").await;
    assert_eq!(world.groups(), ["A=One", "B="]);
    assert_mentions(&ended.error(), &["Group.1 and Group.2 have the same key"]);
}
