//! The real binary, against a state folder.

use clap::error::ErrorKind;
use reach_import::sandbox::{Options, Sandbox};
use serde_json::json;

use crate::support::world::assert_mentions;
use crate::{Desk, PEOPLE, people};

#[tokio::test]
async fn they_answer_from_what_the_run_stored_whatever_the_readers_settings() {
    let mut desk = Desk::with(&[("people.toml", PEOPLE), ("a.csv", &people(3)), ("b.csv", "ID,Last\nX,Y\n,Keyless\n")]);
    assert_mentions(&desk.run("status", 1).await, &["There is no import in", "--state-dir"]);
    assert!(!desk.folder.path().join(".reach-import").exists());
    desk.settings = vec![("MaxDegreeOfParallelism", "5".into())];
    let summary = desk.run("import a.csv --template people.toml --sandbox --row-batch-size 2", 0).await;
    assert_mentions(
        &summary,
        &["Advice:\n  Row Batch Size 2 is set by hand", "Unset --row-batch-size on the command line"],
    );
    assert!(!desk.run("import b.csv --template people.toml --sandbox", 3).await.contains("Advice"));

    desk.settings = vec![("MaxDegreeOfParallelism", "not a number".into())];
    let listed = desk.run("runs", 0).await;
    assert!(listed.find("b.csv").unwrap() < listed.find("a.csv").unwrap(), "{listed}");
    let first = desk.json("runs --status succeeded", 0).await["imports"][0]["trackingId"].as_str().unwrap().to_owned();
    let status = desk.json(&format!("status {first}"), 0).await;
    assert_eq!(
        status["settings"][2],
        json!({"name": "RowBatchSize", "value": "2", "source": "commandLine", "ignored": null})
    );
    let newest = desk.run("status", 0).await.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_mentions(
        &newest,
        &["Partially succeeded.", "MaxDegreeOfParallelism 5 app setting; ignored: parallel processing is off"],
    );
    assert_mentions(&desk.run("runs --since yesterday", 1).await, &["since is \"yesterday\"", "7d"]);

    for _ in 0..2 {
        assert_mentions(&desk.read(&desk.run("report", 0).await), &["b.csv", "Line 3"]);
    }
    assert_mentions(&desk.run("report --output a.csv", 1).await, &["choose another"]);
    assert_eq!(desk.read("a.csv"), people(3));
    assert_mentions(&desk.run(&format!("report {first} --output -"), 0).await, &["<!DOCTYPE html>", "a.csv"]);
}

#[tokio::test]
async fn no_answer_holds_the_token() {
    let server = Sandbox::open(Options::default()).unwrap().listen(0, None).await.unwrap();
    let mut desk = Desk::with(&[("people.toml", PEOPLE), ("a.csv", &people(3))]);
    desk.settings = vec![("DataverseUrl", server.url.clone()), ("DataverseAccessToken", "very-secret".into())];
    desk.run("import a.csv --template people.toml", 0).await;
    desk.run("snapshot people.toml -o copy.json", 0).await;
    assert!(!desk.read("copy.json").contains("very-secret"));
    for line in ["runs --json", "status --json", "report -o -", "doctor people.toml --json"] {
        assert!(!desk.run(line, 0).await.contains("very-secret"), "{line}");
    }
}

#[tokio::test]
async fn every_shell_gets_completions() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert_mentions(&Desk::with(&[]).run(&format!("completions {shell}"), 0).await, &["doctor", "lookup-rows"]);
    }
}

fn check_examples(command: &clap::Command) {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let examples: Vec<_> = help
        .lines()
        .filter(|line| line.starts_with("  "))
        .filter_map(|line| line.split_once("reach-import "))
        .collect();
    assert!(command.has_subcommands() || !examples.is_empty(), "`{}` has no example in its help", command.get_name());
    for (_, example) in examples {
        let example = example.replace("TRACKING_ID", &uuid::Uuid::max().to_string());
        // A quoted text is one word.
        let joined: String = example
            .split('"')
            .enumerate()
            .map(|(at, part)| if at % 2 == 1 { part.replace(' ', "_") } else { part.into() })
            .collect();
        let words = joined.split_whitespace().take_while(|word| !word.starts_with(['>', '|', '#']));
        if let Err(error) = reach_import::cli::command().try_get_matches_from(["reach-import"].into_iter().chain(words))
        {
            let lacks_its_snapshot =
                error.kind() == ErrorKind::ValueValidation && error.to_string().contains("--snapshot");
            assert!(lacks_its_snapshot, "{example}: {error}");
        }
    }
    command.get_subcommands().for_each(check_examples);
}

#[test]
fn every_command_has_an_example_that_it_accepts() {
    reach_import::cli::command().debug_assert();
    check_examples(&reach_import::cli::command());
}
