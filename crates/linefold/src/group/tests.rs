//! Grouping against a `BTreeMap`.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;

use super::*;
use crate::table::{TableError, TimeUnit};
use crate::{ErrorKind, FloatSum, Input, Table, Time};

struct Trip {
    zone: String,
    seats: Option<i64>,
    start: Time,
    fare: f64,
}

fn trips(rng: &mut Rng, zones: u32) -> (Vec<Trip>, String) {
    let mut text = String::from("zone,seats,start,fare\n");
    let trip = |_| {
        let zone = rng.u32(..zones);
        let zone = ["", "\0", "é", "a name that is longer than a head "][zone as usize % 4]
            .to_owned()
            + &"z".repeat(zone as usize % 3)
            + &(zone / 12).to_string()[(zone < 12).into()..];
        let seats = rng
            .choice([None, Some(-1), Some(0), Some(255), Some(i64::MIN), Some(i64::MAX)])
            .unwrap();
        let start = Time::from_unix(rng.i64(-5000..5000), 0).unwrap();
        let fare = f64::from(rng.i32(-300..3000)) / 100.0;
        // The same number in several spellings is one group.
        let spelt = seats
            .map_or("NA".into(), |seats| format!("{seats}{}", rng.choice(["", ".0"]).unwrap()));
        writeln!(text, "{zone},{spelt},{start},{fare}").unwrap();
        Trip { zone, seats, start, fare }
    };
    ((0..6000).map(trip).collect(), text)
}

#[test]
fn groups_are_those_of_a_map_at_every_level() {
    let mut rng = Rng::with_seed(31);
    for level in crate::simd::levels() {
        crate::simd::TESTED_LEVEL.set(Some(level));
        // With 1,024 threads, each local map has so small a budget that its worker moves to the shared
        // partitions after a few hundred keys.
        for (zones, threads, chunk_size) in
            [(12, 1, 1 << 20), (3000, 3, 5000), (3000, 1024, 70_000)]
        {
            let (trips, text) = trips(&mut rng, zones);
            let mut table = Table::delimited();
            let (zone, seats) = (table.text("zone"), table.optional().integer("seats"));
            let (start, fare) = (table.time("start"), table.float("fare"));
            let input =
                || Input::bytes(&text).threads(threads).chunk_size(chunk_size).table(table.clone());

            let mut expected = BTreeMap::<_, (u64, FloatSum, i128)>::new();
            for trip in trips.iter().filter(|trip| trip.fare > 0.0) {
                let hour = trip.start.floor(TimeUnit::Hour);
                let key = (&trip.zone[..], trip.seats.is_none(), trip.seats, hour);
                let (count, fares, seats) = expected.entry(key).or_default();
                (*count, *seats) = (*count + 1, *seats + i128::from(trip.seats.unwrap_or(0)));
                fares.add(trip.fare);
            }
            let expected = expected
                .iter()
                .map(|(&(zone, _, seats, hour), state)| ((zone, seats, hour), state));
            let shard = |index| {
                let rows = input().shard(index, 2).filter(|row| row[fare] > 0.0);
                rows.group_by((zone, seats, start.hour()), (count(), fare.sum(), seats.sum()))
                    .unwrap()
            };
            let groups = shard(0).merge(shard(1));
            assert!(groups.sorted().into_iter().eq(expected.clone()), "{level:?}, {zones}");
            assert!(expected.clone().all(|(key, state)| groups.get(key) == Some(state)));
            let mut ranked: Vec<_> = expected.collect();
            ranked.sort_by_key(|(_, state)| std::cmp::Reverse(state.0));
            assert_eq!(groups.top(7, |state| state.0), ranked[..7]);

            let mut counts = BTreeMap::<&str, u64>::new();
            trips.iter().for_each(|trip| *counts.entry(&trip.zone).or_default() += 1);
            let by_zone = input().group_by(zone, count()).unwrap();
            assert!(
                by_zone.sorted().into_iter().eq(counts.iter().map(|(&zone, count)| (zone, count)))
            );
        }
    }
}

#[test]
fn computed_keys_come_back_typed_and_in_order() {
    let mut table = Table::delimited();
    let n = table.float("n");
    let input = Input::bytes("n\n-0\n2.5\n0\n-7\n1e30\n").table(table);
    let computed =
        key(|row| (row[n] > 1.0, (row[n] < 3.0).then(|| format!("{:.0}", row[n].abs())), u64::MAX));
    let groups = input.group_by((n, (), computed), count()).unwrap();
    let keys = [
        ((-7.0, (), (false, Some("7"), u64::MAX)), &1),
        ((0.0, (), (false, Some("0"), u64::MAX)), &2),
        ((2.5, (), (true, Some("2"), u64::MAX)), &1),
        ((1e30, (), (true, None, u64::MAX)), &1),
    ];
    assert_eq!(groups.sorted(), keys);
}

#[test]
fn an_error_names_the_line_the_column_and_the_setting() {
    let mut table = Table::delimited();
    let day = table.time("day");
    let input = Input::bytes("id,day\n1,2024-03-01\n2,01/03/2024\n").table(table);
    let error = input.filter(|_| false).group_by(day, count()).unwrap_err();
    let message = r#"line 3: column "day": "01/03/2024" is not a date or time; for another form see `Table::time_in`"#;
    assert_eq!(format!("{error:#}"), message);
    assert!(matches!(error.downcast_ref(), Some(TableError::NotATime { .. })));
    assert_eq!(Input::bytes("a\n").rows().count().unwrap_err().kind(), ErrorKind::Settings);
}

#[test]
fn a_count_is_of_the_rows_and_a_header_holds_in_either_order() {
    let text = "country,2020\nNO,5\n\n,\n\"S\nE\",6\n";
    let mut table = Table::delimited();
    assert_eq!(Input::bytes(text).header(1).table(table.clone()).count().unwrap(), 2);
    let n = table.integer(1);
    for input in [
        Input::bytes(text).header(1).table(table.clone()),
        Input::bytes(text).table(table).header(1),
    ] {
        assert_eq!(input.rows().aggregate(n.sum()).unwrap(), 11);
    }
}

#[test]
#[should_panic = "the field is of another table"]
fn a_field_of_another_table_is_a_bug() {
    let (mut ours, mut theirs) = (Table::delimited(), Table::delimited());
    let (_, field) = (ours.integer(0), theirs.integer(1));
    let _ = Input::bytes("1,2\n").table(ours).group_by(field, count());
}

#[test]
fn the_earliest_key_that_is_not_utf8_fails_on_any_threads() {
    let rows = (0..4000).flat_map(|row| {
        if row % 1000 == 999 { b"K\xf6ln,1\n".into() } else { format!("{row}x,1\n").into_bytes() }
    });
    let text = Vec::from_iter(b"town,n\n".iter().copied().chain(rows));
    let mut table = Table::delimited();
    let (town, n) = (table.text("town"), table.integer("n"));
    for threads in [1, 3, 1024] {
        let input = Input::bytes(&text).threads(threads).chunk_size(700).table(table.clone());
        let error = input.group_by(town, n.sum()).unwrap_err();
        assert!(
            error.to_string().starts_with(r#"line 1001: column "town": "K\xf6ln" is not UTF-8"#),
            "{error}"
        );
    }
}

#[test]
fn totals_are_whole_once_the_keys_have_settled() {
    let mut rng = Rng::with_seed(32);
    let rows = Vec::from_iter((0..50_000).map(|_| (rng.usize(..30), rng.i64(-999..999))));
    let text: String = rows.iter().map(|(key, value)| format!("k{key};{value}\n")).collect();
    let text = text.repeat(8) + "late;5\n" + &text;
    let mut table = Table::delimited().header(0);
    let (key, value) = (table.text(0), table.integer(1));
    for threads in [1, 2] {
        let input = || Input::bytes(&text).threads(threads).table(table.clone());
        let summaries = input().group_by(key, value.summary()).unwrap();
        let sums = input().group_by(key, value.sum()).unwrap();
        assert_eq!((summaries.len(), sums.get("late")), (31, Some(&5)));
        for index in 0..30 {
            let values = rows.iter().filter(|row| row.0 == index).flat_map(|row| [row.1; 9]);
            let (expected, name) = (crate::Summary::from_iter(values), format!("k{index}"));
            assert_eq!(sums.get(&name), Some(&expected.sum()));
            assert_eq!(summaries.get(&name), Some(&expected));
        }
    }
}
