//! Storing templates, by the route and by `template push`.

use http::{Method, StatusCode};

use crate::support::files::PEOPLE;
use crate::support::site::{Plan, Site, mock};
use crate::support::world::assert_mentions;

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_template_is_refused_by_line_and_the_old_one_stays() {
    let site = Site::with(&[]).await;
    for (wrong, line, cause) in
        [(PEOPLE.replace("table", "tabel"), 4, "table"), (PEOPLE.replace("lastname", "lastnmae"), 8, "lastname")]
    {
        let problem = site.call(Method::PUT, "/templates/People", wrong).await.expect(400).json()["problems"][0].take();
        assert_eq!(problem["line"], line);
        assert_mentions(problem["message"].as_str().unwrap(), &[cause]);
    }
    site.call(Method::PUT, "/templates/People", PEOPLE.replace("\"contact\"", "\"contcat\"")).await.expect(400);
    site.call(Method::PUT, "/templates/a%2Fb", PEOPLE).await.expect(400);
    assert_eq!(site.call(Method::GET, "/templates/people", "").await.expect(200).text(), PEOPLE);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_template_is_stored_with_a_warning_while_the_target_is_down() {
    let target = Some(mock(async |_| StatusCode::SERVICE_UNAVAILABLE).await);
    let site = Plan { target, ..Plan::default() }.start_empty().await;
    let reply = site.call(Method::PUT, "/templates/People", PEOPLE).await.expect(200);
    assert_eq!(reply.json()["checkedAgainstTarget"], false);
    assert_mentions(&reply.text(), &["not checked", "503"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn push_stores_a_template_with_the_function_key() {
    let (site, file) = (Plan::default().start_empty().await, tempfile::NamedTempFile::new().unwrap());
    let push = async |template: &str, key: &str| {
        std::fs::write(&file, template).unwrap();
        let mut command = tokio::process::Command::from(crate::support::command());
        command.args(["template", "push", "--app", &site.host.url("")]).arg(file.path());
        let output = command.env("FunctionKey", key).output().await.unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    let (template, key) = (PEOPLE.replace("People", "Élèves #1?"), site.host.key("api"));
    for (template, key, cause) in [(&template, "", "FunctionKey"), (&template.replace("lastname", "x"), &key, "line 8")]
    {
        let (code, message) = push(template, key).await;
        assert!(code == 1 && message.contains(cause), "{message}");
    }
    assert_eq!(push(&template, &key).await.0, 0);
    assert_eq!(site.call(Method::GET, "/templates/élèves %231%3F", "").await.expect(200).text(), template);
}
