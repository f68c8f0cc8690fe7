use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use reach_import::source::{Format, Row, Shape, SourceError};
use reach_import::spelling::{DateOrder, DecimalMark, check_date_format, read_date, read_number};
use rust_decimal::Decimal;

use crate::reading::{Contents, template, workbook};

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

/// Mostly the bytes that mean something to a parser.
fn awkward_bytes() -> impl Strategy<Value = Vec<u8>> {
    let pieces =
        vec![",", ";", "\"", "\n", "\r", " ", "\t", "A", "B", "ë", "1", "Total", "sep=", "\u{feff}", "Import Row"];
    let piece = prop_oneof![20 => select(pieces).prop_map(Vec::from), 1 => vec(any::<u8>(), 1..3)];
    vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_text_is_read_in_order_or_refused(bytes in awkward_bytes(), header in select(vec!["", "A,B\n"])) {
        let bytes = [header.as_bytes(), &bytes].concat();
        let columns = template(&["A", "B"]);
        for settings in [template(&[]), columns.clone().with_layout(&[("A", 1, 2), ("B", 4, 3)]), columns] {
            match settings.try_read(&bytes) {
                Ok(contents) => prop_assert!(contents.numbers().is_sorted_by(|one, next| one < next)),
                Err(error) => prop_assert!(matches!(error, SourceError::Refused(_)), "{error}"),
            }
        }
    }

    #[test]
    fn any_spelling_is_read_or_explained(text in "[-+0-9 .,:/()TZeapm$%é年−]{0,24}", format in "[%dmYyHb/ ]{0,8}") {
        let outcomes = [read_date(&text, Some(&format), None).err(), read_number(&text, None).err()];
        for clause in outcomes.map(|cause| Some(cause?.clause())).into_iter().chain([check_date_format(&format).err()]).flatten() {
            prop_assert!(clause.starts_with(char::is_lowercase) && !clause.ends_with('.'), "{clause}");
        }
    }

    #[test]
    fn a_written_date_or_number_reads_back(days in 0..60_000, units in any::<i64>(), scale in 0..6_u32) {
        let date = jiff::civil::date(1920, 1, 1) + jiff::Span::new().days(days);
        for format in ["%F", "%d.%m.%Y", "%-d/%-m/%Y", "%A, %B %-d, %Y", "%d-%b-%Y", "%Y%m%d"] {
            let written = date.strftime(format).to_string();
            prop_assert_eq!(read_date(&written, None, Some(DateOrder::DayFirst)).map(|read| read.date), Ok(date));
        }
        let number = Decimal::new(units, scale);
        prop_assert_eq!(read_number(&number.to_string().replace('.', ","), Some(DecimalMark::Comma)), Ok(number));
    }
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn an_error_file_gives_back_every_value(
        rows in vec(vec("[-=+@' \t\r\n\",;|a1ë山_x0<&]{0,6}", 3), 1..6),
        format in select(vec![
            Format::Delimited { separator: ',' },
            Format::Delimited { separator: ';' },
            Format::Delimited { separator: '\t' },
            Format::Workbook { sheet: "Spring".into() },
        ]),
    ) {
        let shape = Shape { columns: ["A", "B", "C"].map(String::from).into(), positions: vec![0, 1, 2], format };
        let rows = (2..).zip(&rows).map(|(number, cells)| Row::new(number, cells.iter().map(String::as_str))).collect();
        let failed = Contents { shape, rows, notes: Vec::new() };
        let columns = template(&["A", "B", "C"]);
        let twice = columns.read(columns.read(failed.error_file("Bad, \"very\".")).error_file("Still bad."));
        prop_assert_eq!(twice.values(), failed.values());
        prop_assert_eq!(twice.defective(), Vec::<u64>::new());
    }

    #[test]
    fn a_corrupted_workbook_is_refused_or_still_right(place in any::<Index>(), byte in any::<u8>()) {
        let mut bytes = workbook(&[("Spring", "A,B\n1,Ada")]);
        *place.get_mut(&mut bytes) = byte;
        match template(&["A", "B"]).try_read(bytes) {
            Ok(contents) => prop_assert_eq!(contents.values(), [["1", "Ada"]]),
            Err(error) => prop_assert!(matches!(error, SourceError::Refused(_)), "{error}"),
        }
    }
}
