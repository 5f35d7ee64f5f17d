//! Tables through the public API, at many chunk sizes.

mod saved;

use linefold::table::TableError;
use linefold::{Column, Error, ErrorKind, Framing, Input, KeyMap, Table};

fn sums(input: Input<'_>) -> Result<KeyMap<i64>, Error> {
    input.fold(
        KeyMap::new,
        |sums, chunk| {
            chunk.for_each_batch(|rows| rows.group(0, sums, rows.numbers(1), |sum, n| *sum += n))
        },
        KeyMap::merge,
    )
}

fn named() -> Table {
    Table::new([Column::key().named("city"), Column::integer().named("n")])
}

#[test]
fn each_file_names_its_own_columns_and_cells_may_span_lines() {
    let one = format!(
        "Visits\n\nn,note,city\n{}",
        "1,\"a\r\n\"\"b\"\"\",Oslo\r\n2,,\"Ro\nme\"\n".repeat(150)
    );
    let two = format!("City,N\n{}", "\"Oslo\",3\n".repeat(150));
    for chunk_size in [1, 7, 300, 1 << 20] {
        let shard = |index| {
            let input = Input::bytes(&one).chain(Input::bytes(&two)).framing(Framing::csv(b','));
            sums(input.table(named()).chunk_size(chunk_size).threads(3).shard(index, 3)).unwrap()
        };
        let all = (0..3).map(shard).reduce(KeyMap::merge).unwrap();
        assert_eq!(all, KeyMap::from_iter([("Oslo", 600), ("Ro\nme", 300)]), "{chunk_size}");
    }
}

#[test]
fn a_key_that_is_not_utf8_fails_each_time_and_stays_out_of_the_map() {
    let mut map = KeyMap::<i64>::new();
    for _ in 0..2 {
        let input = Input::bytes(b"city,n\nOslo,1\nK\xf6ln,2\nRome,x\n").table(named());
        let chunk = input.chunks().next().unwrap().unwrap();
        let result =
            chunk.for_each_batch(|rows| rows.group(0, &mut map, rows.numbers(1), |_, _| {}));
        let said = result.unwrap_err().to_string();
        assert!(said.starts_with(r#"line 3: column "city": "K\xf6ln" is not UTF-8; "#), "{said}");
        assert!(map.keys().eq([b"Oslo"]));
    }
}

#[test]
fn settings_that_do_not_fit_are_errors() {
    let text = "town,n\nOslo,1\n";
    let absent = sums(Input::bytes(text).table(named())).unwrap_err();
    assert_eq!(absent.downcast_ref(), Some(&TableError::NoSuchColumn { name: "city".into() }));
    for framing in [Framing::fixed_lines(2), Framing::csv(b';')] {
        let input = Input::bytes(text).framing(framing).table(named().separator(b','));
        assert_eq!(sums(input).unwrap_err().kind(), ErrorKind::Settings);
    }
    assert!(sums(Input::bytes(text)).unwrap_err().to_string().contains("Input::table"));
}

/// Fails to compile if one of these types loses a trait that callers rely on.
const _: () = {
    use linefold::{Bitmap, TopK, bitmap, key_map, table};

    const fn is_plain<T: Clone + std::fmt::Debug + Send + Sync>() {}
    is_plain::<(Table, Column, TableError, table::Skipped, table::SkippedLines, Framing)>();
    is_plain::<(Bitmap, bitmap::Iter, TopK<u8>)>();
    is_plain::<(KeyMap<u8>, key_map::Iter<u8>, key_map::IntoIter<u8>)>();
};
