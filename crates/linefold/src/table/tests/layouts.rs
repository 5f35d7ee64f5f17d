use super::*;

#[test]
fn files_as_people_save_them_give_the_clean_rows() {
    for text in [
        "a;1.5\nb c;-2.0\n",
        "a;1.5\r\nb c;-2.0",
        "a;1.5\rb c;-2.0\r",
        "a;1.5\r\r\nb c;-2.0\r\r\n",
        "a,1.5\nb c,-2\n",
        "a\t1,5\nb c\t-2,0\n",
        "a;1,5\nb c;-2,0\n",
        "a,\"1,5\"\nb c,\"-2,0\"\n",
        "\"a\";\"1.5\"\n \"b c\" ; -2.00 \n",
        "\n\na;1.5\n  \n;\n\"\";\"\"\n;;;\nb c;-2.0\n\n",
        "name;value\na;1.5\nb c;-2.0\n",
        "Report, 2026\n\nname;value\na;1.5\nb c;-2.0\n",
        "Report;\n;\nname;value\n;°C\na;1.5\nb c;-2.0\n",
        "# made by hand\na;1.5\nb c;-2.0\n",
        "sep=|\nname|value\na|1.5\nb c|-2.0\n",
        "sep=;\na;1.5\nb c;-2.0\n",
        "name;value;\na;1.5;\nb c;-2.0;\n",
        "name;value\na;1.5;\nb c;-2.0;;\n",
        "a|1,5\nb c|-2,0\n",
        "Sales, March\nname,value\na,1.5\nb c,-2\n",
        "Report\nname;value\na;1.5\n\u{feff}Report\nname;value\n\u{feff}b c;-2.0\n",
    ] {
        assert_eq!(read(&stations(), text), ["a|15", "b c|-20"], "{text:?}");
    }
}

#[test]
fn a_damaged_first_row_is_not_a_header() {
    for (text, fault) in [
        ("a;NA\nb;1\n", r#""NA" is not a number"#),
        ("a;null\nb;1\n", r#""null" is not a number"#),
        ("a;\nb;1\n", "a number is missing"),
        ("a;1x.3\nb;1\n", r#""1x.3" is not a number"#),
        ("a;-\nb;1\n", r#""-" is not a number"#),
        ("a;1,200\nb;1\n", r#""1,200" could have either decimals or thousands"#),
        ("a,12,3\nb,1\n", r#"expected 2 fields separated by ',', found 3 in "a,12,3""#),
    ] {
        assert_eq!(read(&stations(), text), [&format!("!{fault}"), "b|10"]);
    }
}

#[test]
fn symbols_and_stand_ins_are_not_headings() {
    let symbols = ["$5", "€ 5", "(5.0)", "<0.1", "–5.0", "－１３．４", "'12"];
    for value in symbols.into_iter().chain(["None", "-nan", "<NA>", "?", r"\N"]) {
        let fault = format!("!\"{}\" is not a number", excerpt(value.as_bytes()));
        for header in ["", "name;value\n"] {
            assert_eq!(read(&stations(), format!("{header}a;{value}\nb;1\n")), [&fault, "b|10"]);
        }
    }
    for heading in ["%", "€", "[1/s]", "(in 1000s)", "#1", "温度2"] {
        assert_eq!(read(&stations(), format!("name;{heading}\nb;1\n")), ["b|10"]);
    }
}

#[test]
fn a_row_below_the_header_may_not_lack_its_separator() {
    let short = r#"!expected 2 fields separated by ';', found 1 in "a 1.5""#;
    assert_eq!(read(&stations(), "name;value\n----\na 1.5\nb;1\n"), [short, "b|10"]);
}

#[test]
fn a_damaged_row_below_the_header_is_not_part_of_it() {
    for value in ["-inf", "#DIV/0!", "about 12.3", "１２.３"] {
        let rows = read(&stations(), format!("name;temp_2m\na;{value}\nb;1\n"));
        assert_eq!(rows, [&format!("!\"{value}\" is not a number"), "b|10"]);
    }
    assert_eq!(read(&stations(), "name;value\n\"a\nb\";1\n")[0], "!a quote is not closed");
}

#[test]
fn a_file_with_no_data_has_at_most_one_heading() {
    assert!(read(&stations(), "").is_empty());
    assert!(read(&stations(), "Report\nname;value\n").is_empty());
    assert_eq!(read(&stations(), "a;x\nb;y\n"), [r#"!"y" is not a number"#]);
    assert_eq!(
        read(&stations(), "a 1\n"),
        [r#"!expected 2 fields separated by ';', found 1 in "a 1""#]
    );
}

#[test]
fn settings_override_detection() {
    assert_eq!(read(&stations().header(2), "a;1\n\nb;2\n"), ["b|20"]);
    assert_eq!(read(&stations().header(0), "a;x\nb;2\n"), [r#"!"x" is not a number"#, "b|20"]);
    assert_eq!(read(&stations().separator(b','), "a;1,5\n"), ["a;1|50"]);
    assert_eq!(read(&stations().trim(true), " a ;1\n\" a\";2\n"), ["a|10", " a|20"]);
    assert_eq!(read(&stations(), " a ;1\n"), [" a |10"]);
}

#[test]
fn columns_are_found_by_name_or_position() {
    let text = "Sales\nid, Price ,city,note\n1,2.5,Oslo,\n2,,Rome,\"a, \"\"b\"\"\"\n3,1,Bern\n";
    let short = r#"!expected 4 fields separated by ',', found 3 in "3,1,Bern""#;
    let price = Column::decimal(1).optional();
    let named = Table::new([Column::text().named("city"), price.clone().named("price")]);
    assert_eq!(read(&named, text), ["Oslo|Some(25)", "Rome|None", short]);
    let placed = Table::new([price.at(1), Column::text(), Column::text()]);
    assert_eq!(read(&placed, text), ["Some(25)|Oslo|", "None|Rome|a, \"b\"", short]);
    let absent = Table::new([Column::text().named("town")]);
    assert_eq!(read(&absent, text), [r#"!no header has a column named "town""#]);
    let misspelt = Table::new([Column::text().named("city"), Column::text().named("cost")]);
    assert_eq!(read(&misspelt, text), [r#"!no header has a column named "cost""#]);
}

#[test]
fn one_column_has_no_separator() {
    let table = Table::new([Column::u32()]);
    let rows = read(&table, "id\n7\n\n\"8\"\n1;2\n");
    assert_eq!(rows, ["7", "8", r#"!"1;2" is not a number"#]);
    assert_eq!(read(&Table::new([Column::text()]), "a,b\n \nc\n"), ["a,b", "c"]);
}

#[test]
fn quotes_that_do_not_enclose_a_field() {
    let rows = read(&stations(), "5\" pipe;1\n\"Old\" Inn;2\n\"a;b\"c;3\n\"open;4\nz;5\n");
    let (after, open) = ("!a field goes on after its closing quote", "!a quote is not closed");
    assert_eq!(rows, ["5\" pipe|10", "\"Old\" Inn|20", after, open, "z|50"]);
}

#[test]
fn quoted_input_is_short_and_harmless() {
    let rows = read(&stations(), [b"a;1\n\xff\x1b;1\nb;", &[b'x'; 500][..]].concat());
    let long = format!("!\"{}...\" is not a number", "x".repeat(40));
    assert_eq!(rows, ["a|10", r#"!"\xff\u{1b}" is not UTF-8"#, &long]);
}
