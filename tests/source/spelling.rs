use reach_import::spelling::DateOrder::{DayFirst, MonthFirst};
use reach_import::spelling::DecimalMark::{Comma, Point};
use reach_import::spelling::{
    DateEvidence, DateOrder, NumberEvidence, Verdict, check_date_format, read_date, read_number, read_yes_no,
};

/// The date as `2026-04-14 10:30:00 -05`, with only the parts that were written, or else the error.
fn date(text: &str, format: Option<&str>, order: Option<DateOrder>) -> String {
    read_date(text, format, order).map_or_else(
        |cause| cause.clause(),
        |read| {
            let parts =
                [Some(read.date.to_string()), read.time.map(|t| t.to_string()), read.offset.map(|o| o.to_string())];
            parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
        },
    )
}

#[test]
fn dates_are_read_in_their_usual_spellings() {
    for text in [
        "2026-04-14",
        " 2026/4/14 ",
        "20260414",
        "14.04.2026",
        "14. 4. 2026",
        "4/14/2026",
        "14-Apr-2026",
        "14APR2026",
        "April 14th, 2026",
        "Tue, 14 Apr 2026",
        "14 avril 2026",
        "14 de abril de 2026",
        "2026年4月14日",
        "２０２６-04-14",
    ] {
        assert_eq!(date(text, None, None), "2026-04-14", "{text}");
    }
    assert_eq!(date("04/04/2026", None, None), "2026-04-04");
}

#[test]
fn times_and_offsets_are_kept() {
    for (text, expected) in [
        ("2026-04-14T10:30:00Z", "10:30:00 +00"),
        ("2026-04-14 10:30:05.25+05:30", "10:30:05.25 +05:30"),
        ("2026-04-14T10:30-0500", "10:30:00 -05"),
        ("4/14/2026 12:05 AM", "00:05:00"),
        ("4/14/2026 12:05:00\u{202f}PM", "12:05:00"),
        ("April 14, 2026 at 3 p.m.", "15:00:00"),
        ("Tue, 14 Apr 2026 10:30:00 GMT", "10:30:00 +00"),
    ] {
        assert_eq!(date(text, None, None), format!("2026-04-14 {expected}"), "{text}");
    }
}

#[test]
fn a_date_is_never_guessed() {
    for (text, format, cause) in [
        ("03/04/2026", None, "reads two ways"),
        ("03/04/2026", Some("%Y-%m-%d"), "reads two ways"),
        ("14/04/26", None, "has a two-digit year"),
        ("14-Apr-26", None, "has a two-digit year"),
        ("3/4/26", Some("%m/%d/%Y"), "has a two-digit year"),
        ("26-04-14", Some("%y/%m/%d"), "has a two-digit year"),
        ("14/04/2026", Some("%m/%d/%Y"), "is not a date with the month first"),
        ("1122026", Some("%m%d%Y"), "is not a date"),
        ("46114", None, "looks like a spreadsheet's day number"),
        ("2026-02-30", None, "is not a day in the calendar"),
        ("April 2026", None, "is not a date"),
        ("2026-04-14 10:30 CST", None, "has a time that cannot be read"),
        ("2026-04-14 13:30 PM", None, "has a time that cannot be read"),
    ] {
        let outcome = date(text, format, None);
        assert!(outcome.starts_with(cause), "{text}: {outcome}");
    }
}

#[test]
fn a_format_or_an_order_decides() {
    for (text, format, expected) in [
        ("03/04/2026", "%m/%d/%Y", "2026-03-04"),
        ("3-4-2026 9:15", "%m/%d/%Y", "2026-03-04 09:15:00"),
        ("2026-04-03", "%m/%d/%Y", "2026-04-03"),
        ("3 Apr 2026", "%m/%d/%Y", "2026-04-03"),
        ("03042026", "%m%d%Y", "2026-03-04"),
        ("3.4.68", "%d/%m/%y", "2068-04-03"),
        ("3/4/69", "%d/%m/%y", "1969-04-03"),
        ("3/4/2026", "%d/%m/%y", "2026-04-03"),
        ("3/4/2026", "%d/%m/%Y %H:%M", "2026-04-03"),
    ] {
        assert_eq!(date(text, Some(format), Some(DayFirst)), expected, "{text}");
    }
    assert_eq!(date("03/04/2026", None, Some(DayFirst)), "2026-04-03");
    assert_eq!(date("03/04/2026", None, Some(MonthFirst)), "2026-03-04");
}

#[test]
fn a_format_must_give_a_whole_date() {
    for format in ["%m/%d/%Y", "%-d.%-m.%y", "%Y%m%d", "%e %B %Y", "%m/%d/%Y %I:%M %p", "%FT%T%z"] {
        assert_eq!(check_date_format(format), Ok(()), "{format}");
    }
    for format in ["MM/dd/yyyy", "%m/%Y", "%M/%d/%Y", "%", "%F %I:%M"] {
        assert!(check_date_format(format).is_err(), "{format}");
    }
}

#[test]
fn numbers_are_read_in_their_usual_spellings() {
    for (expected, texts) in [
        (
            "1234.5",
            &["1234.5", "1,234.5", "1.234,5", "1\u{a0}234,5", "1’234.5", "$1,234.5", "1234,5 €", "+1.2345E3"][..],
        ),
        ("-1234.5", &["-1234.5", "−1234.5", "(1,234.5)", "1234.5-", "-$1234.5", "$ (1234.5)", "USD -1234.5"]),
        ("1234567", &["1,234,567", "1.234.567", "12,34,567", "１２３４５６７", "1.234567e6"]),
        ("0.125", &["0.125", "0,125", ".125", "125e-3"]),
        ("37", &["0037"]),
    ] {
        for text in texts {
            assert_eq!(read_number(text, None).map(|number| number.to_string()).as_deref(), Ok(expected), "{text}");
        }
    }
}

#[test]
fn a_number_is_never_guessed() {
    for text in
        ["", "-", "n/a", "NaN", "about 5", "1,2,3", "12 34", "--5", "(-5)", "5%", "10²", "1e99", "1,234", "1.234"]
    {
        assert!(read_number(text, None).is_err(), "{text}");
    }
    assert_eq!(read_number("1,234", Some(Point)).unwrap().to_string(), "1234");
    assert_eq!(read_number("1,234", Some(Comma)).unwrap().to_string(), "1.234");
    assert!(read_number("12,5", Some(Point)).unwrap_err().clause().contains("has decimal points"));
}

#[test]
fn a_column_of_dates_settles_its_order() {
    let judge = |texts: &[&str]| {
        let mut evidence = DateEvidence::default();
        texts.iter().zip(2..).for_each(|(text, row)| evidence.observe(text, row));
        (evidence.verdict(), evidence.leaning())
    };
    assert_eq!(judge(&["02.04.2026", "14.04.2026 9:00"]), (Verdict::Settled(DayFirst), Some(DayFirst)));
    assert_eq!(judge(&["2026-04-14", "04/04/2026", "4/14/2026"]), (Verdict::NotNeeded, Some(MonthFirst)));
    assert_eq!(judge(&["", "03/04/2026", "31/02/2026", "14 Apr 2026"]), (Verdict::Ambiguous { row: 3 }, None));
    assert_eq!(judge(&["14/4/2026", "3/4/2026", "4/14/2026"]), (Verdict::Contradictory { row: 2, other_row: 4 }, None));
}

#[test]
fn a_column_of_numbers_settles_its_mark() {
    let judge = |texts: &[&str]| {
        let mut evidence = NumberEvidence::default();
        texts.iter().zip(2..).for_each(|(text, row)| evidence.observe(text, row));
        evidence.verdict()
    };
    assert_eq!(judge(&["1.234", "12,5"]), Verdict::Settled(Comma));
    assert_eq!(judge(&["1,234", "1,234,567"]), Verdict::Settled(Point));
    assert_eq!(judge(&["12", "3.125"]), Verdict::Ambiguous { row: 3 });
    assert_eq!(judge(&["12", "3.5"]), Verdict::NotNeeded);
    assert_eq!(judge(&["1.5", "1,5", "1,500"]), Verdict::Contradictory { row: 2, other_row: 3 });
}

#[test]
fn yes_and_no_have_many_spellings() {
    assert_eq!(["Yes", " y ", "TRUE", "1", "x", "Sí"].map(read_yes_no), [Some(true); 6]);
    assert_eq!(["No", "n", "False", "0", "FALSCH"].map(read_yes_no), [Some(false); 5]);
    assert_eq!(["", "maybe", "2"].map(read_yes_no), [None; 3]);
}
