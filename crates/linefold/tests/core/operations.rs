//! What each operation promises beyond the records themselves.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use linefold::Input;

use crate::harness::{Trickle, each_source, every_way, number, numbered, with_deadline};

#[test]
fn every_operation_sees_each_record_once() {
    let text = numbered(12);
    every_way(&[&text[..8], &text[8..]], |way| {
        let concatenated =
            way.input().map_reduce(|chunk| Ok(chunk.to_vec()), |a, b| [a, b].concat());
        assert_eq!(concatenated.unwrap(), text, "{way:?}");
        let pulled: Vec<u8> =
            way.input().chunks().flat_map(|chunk| chunk.unwrap().to_vec()).collect();
        assert_eq!(pulled, text, "{way:?}");
        let mut written = Vec::new();
        way.input()
            .write_ordered(&mut written, |chunk, out| Ok(std::io::Write::write_all(out, chunk)?))
            .unwrap();
        assert_eq!(written, text, "{way:?}");
        let bits = AtomicUsize::new(0);
        let add = |line: linefold::Record<'_>| {
            bits.fetch_add(1 << number(&line), SeqCst);
            Ok(())
        };
        way.input().records().for_each(add).unwrap();
        assert_eq!(bits.into_inner(), (1 << 13) - 2, "{way:?}");
    });
}

#[test]
fn results_keep_their_order_when_early_chunks_are_slow() {
    let slow_first = |line: linefold::Record<'_>| {
        thread::sleep(Duration::from_millis(if number(&line) % 40 == 1 { 10 } else { 0 }));
        Ok(vec![number(&line)])
    };
    let all = Input::bytes(&numbered(200))
        .chunk_size(8)
        .threads(8)
        .records()
        .map_reduce(slow_first, |a, b| [a, b].concat());
    assert_eq!(all.unwrap().unwrap(), (1..=200).collect::<Vec<_>>());
}

#[test]
fn find_first_takes_the_earliest_and_stops() {
    let (text, seen) = (numbered(50_000), AtomicUsize::new(0));
    let found = Input::bytes(&text).chunk_size(16).threads(4).records().find_first(|line| {
        seen.fetch_add(1, SeqCst);
        match number(&line) {
            100 => thread::sleep(Duration::from_millis(20)),
            110 => linefold::bail!("an error after the find doesn't count"),
            _ => {}
        }
        Ok(Some(number(&line)).filter(|&number| number >= 100))
    });
    assert_eq!(found.unwrap(), Some(100));
    assert!(seen.into_inner() < 500);
}

#[test]
fn a_slow_sink_stalls_the_readers() {
    let text = numbered(150);
    each_source(&[&text, &text, &text], &[(4, 3)], |way| {
        let (mapped, mut sunk) = (AtomicUsize::new(0), 0);
        let sink = |_, _| {
            thread::sleep(Duration::from_millis(u64::from(sunk % 100 == 0) * 10));
            sunk += 1;
            assert!(mapped.load(SeqCst) - sunk <= 30, "{way:?}");
            Ok(())
        };
        way.input().map_ordered(|_| Ok(mapped.fetch_add(1, SeqCst)), sink).unwrap();
    });
}

#[test]
fn one_chunk_stays_on_the_calling_thread() {
    let caller = thread::current().id();
    each_source(&[&numbered(100)], &[(1 << 18, 8)], |way| {
        let threads =
            way.input().map_reduce(|_| Ok(vec![thread::current().id()]), |a, b| [a, b].concat());
        assert_eq!(threads.unwrap(), [caller], "{way:?}");
    });
}

#[test]
fn one_huge_file_among_small_ones_uses_every_thread() {
    with_deadline(|| {
        let (huge, together) = (numbered(1000), Barrier::new(4));
        let arrived = Mutex::new(HashSet::<ThreadId>::new());
        let input = Input::bytes("a\n").chain(Input::bytes(&huge)).chain(Input::bytes("b\n"));
        let all_meet = |chunk: &linefold::Chunk<'_>| {
            if chunk.file_index() == 1 && arrived.lock().unwrap().insert(thread::current().id()) {
                together.wait();
            }
            Ok(())
        };
        input.chunk_size(64).threads(4).for_each(all_meet).unwrap();
    });
}

#[test]
fn long_records_share_one_budget() {
    let record = [vec![b'x'; 2 << 20], vec![b'\n']].concat();
    let text = record.repeat(4);
    let (held, most) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let hold = |chunk: &linefold::Chunk<'_>| {
        most.fetch_max(held.fetch_add(chunk.len(), SeqCst) + chunk.len(), SeqCst);
        thread::sleep(Duration::from_millis(20));
        held.fetch_sub(chunk.len(), SeqCst);
        Ok(chunk.records().count())
    };
    let input =
        Input::bytes(&text).chain(Input::bytes(&text)).chunk_size(1 << 14).max_record(3 << 20);
    assert_eq!(input.threads(8).map_reduce(hold, |a, b| a + b).unwrap(), 8);
    assert!(most.into_inner() <= 2 * record.len());
}

#[test]
fn progress_rises_to_the_stored_total() {
    let text = numbered(300);
    each_source(&[&text, b"", &text], &[(64, 1), (64, 3)], |way| {
        for shard in [(0, 1), (1, 3)].into_iter().take(if way.is_pipe { 1 } else { 2 }) {
            let mut reports = Vec::new();
            let input = if way.is_pipe { way.input() } else { way.input().shard(shard.0, shard.1) };
            input
                .on_progress(|progress| reports.push((progress.done, progress.total)))
                .count()
                .unwrap();
            let &(done, total) = reports.last().unwrap();
            assert!(reports.is_sorted() && done > 0, "{reports:?} on {way:?}");
            assert_eq!(total, Some(done).filter(|_| !way.is_pipe), "{way:?}");
        }
    });
    let mut done = 0;
    Input::reader(Trickle::new(&text))
        .on_progress(|progress| done = progress.done)
        .chunks()
        .for_each(drop);
    assert_eq!(done, text.len() as u64);
}

#[test]
fn chunks_can_go_to_other_threads() {
    let chunk = Input::bytes("a\nb\n").chunks().next().unwrap().unwrap();
    assert_eq!(thread::spawn(move || chunk.lines().count()).join().unwrap(), 2);
}

#[test]
fn what_closures_get_and_give_can_cross_threads() {
    use linefold::*;

    fn shared<T: Send + Sync>() {}
    fn sent<T: Send>() {}
    shared::<(Chunk<'_>, Record<'_>, Records<'_>, RecordBatch<'_>, BatchRecord<'_>, Error)>();
    shared::<(Table, KeyMap<Summary>, Bitmap, Framing<'_>)>();
    sent::<(Input<'_>, Chunks<'_>)>();
}

#[test]
fn each_record_has_its_bookmark_whatever_its_length() {
    let lens = [1, 65_534, 65_535, 2, 65_536, 200_000, 3];
    let text: String = lens.iter().map(|len| "x".repeat(len - 1) + "\n").collect();
    let mut count = 0;
    let check = |own, given| {
        assert_eq!(own, given);
        count += 1;
        Ok(())
    };
    let end = Input::bytes(&text).records().map_ordered(|line| Ok(line.bookmark()), check).unwrap();
    assert_eq!((count, end.offset), (lens.len(), text.len() as u64));
}
