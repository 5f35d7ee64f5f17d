//! Batches: their limits, positions, order, failures and memory.

use std::io::{self, Read, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, sleep};
use std::time::Duration;

use linefold::{
    BatchRecord, Bookmark, ByBatch, ErrorKind, Framing, Input, Record, RecordBatch, bail,
};

use crate::harness::{each_source, every_way, file_of, number, numbered, with_deadline};

const MOMENT: Duration = Duration::from_millis(30);

fn texts(batches: ByBatch<'_>) -> Vec<String> {
    let mut texts = Vec::new();
    let run = batches.linger(Duration::MAX).map_ordered(
        |batch| Ok(String::from_utf8(batch.bytes().to_vec())?),
        |text, batch| {
            assert_eq!(batch.index(), texts.len() as u64);
            texts.push(text);
            Ok(())
        },
    );
    run.map(|_| texts).unwrap()
}

/// Each record's file, offset and line.
fn positions(batches: ByBatch<'_>) -> Vec<(usize, u64, u64)> {
    let mut found = Vec::new();
    let run = batches.map_ordered(
        |_| Ok(()),
        |(), batch| {
            for record in batch.records() {
                found.push((record.file_index(), record.offset(), record.line()?));
            }
            Ok(())
        },
    );
    run.map(|_| found).unwrap()
}

#[test]
fn fill_across_chunks_and_files_and_a_large_record_goes_alone() {
    every_way(&[b"\xEF\xBB\xBFa\r\nb\nc\nd", b"", b"e\n0123456789\n\nfff\nggg\nh\n"], |way| {
        let found = texts(way.input().batches().max_records(3).max_bytes(8));
        assert_eq!(
            found,
            ["a\nb\nc\n", "d\ne\n", "0123456789\n", "\nfff\n", "ggg\nh\n"],
            "{way:?}"
        );
    });
    let wrapped = Input::bytes("a\nb\nc\n").batches().max_bytes(10).record_overhead(3);
    assert_eq!(texts(wrapped), ["a\nb\n", "c\n"]);
    assert_eq!(texts(Input::bytes("").batches()), [""; 0]);
}

#[test]
fn records_know_their_place_in_whole_and_resumed_runs() {
    let files: [&[u8]; 2] = [b"k\n\"a\nb\"\nc\r\nd\n", b"k\n\"\n\n\"\ne"];
    let expected = [(0, 2, 2), (0, 8, 4), (0, 11, 5), (1, 2, 2), (1, 7, 5)];
    each_source(&files, &[(1, 2), (5, 1), (1 << 18, 3)], |way| {
        for (skipped, &(file, offset, _)) in expected.iter().enumerate() {
            let input = way.input().framing(Framing::csv(b',')).header(1);
            let batches = input.resume(Bookmark { file, offset }).batches().max_records(2);
            assert_eq!(positions(batches), expected[skipped..], "{way:?}");
        }
    });
    let text = numbered(1000);
    let file = file_of(&text);
    let shard = |index| positions(Input::file(&file).chunk_size(64).shard(index, 3).batches());
    assert!((0..3).flat_map(shard).map(|(_, _, line)| line).eq(1..=1000));
}

#[test]
fn records_are_the_same_as_outside_a_batch() {
    let describe = |it: Record<'_>| {
        (it.to_vec(), it.terminator().to_vec(), it.line().unwrap(), it.offset(), it.bookmark())
    };
    let gaps = format!("a,b\r\n\n\"c\nd\",e\n{}f,g\nh,i", "\n".repeat(300));
    each_source(&[gaps.as_bytes(), b"j,k\n"], &[(1, 2), (7, 1), (1 << 18, 3)], |way| {
        let (input, mut expected) = (|| way.input().framing(Framing::csv(b',')), Vec::new());
        input().chunks().for_each(|chunk| expected.extend(chunk.unwrap().records().map(describe)));
        let mut found = Vec::new();
        let keep = |(), batch: &RecordBatch<'_>| {
            found.extend(batch.records().map(|record: BatchRecord<'_>| describe(record)));
            Ok(())
        };
        input().batches().max_records(3).map_ordered(|_| Ok(()), keep).unwrap();
        assert_eq!(found, expected, "{way:?}");
    });
}

#[test]
fn records_have_their_own_files_path_and_header() {
    let input = Input::bytes("x\n1\n").named("a").chain(Input::bytes("y\n2\n").named("b"));
    let mut found = String::new();
    let run = input.header(1).batches().map_ordered(
        |_| Ok(()),
        |(), batch| {
            for record in batch.records() {
                found += record.path().unwrap().to_str().unwrap();
                found += str::from_utf8(record.header())?;
            }
            Ok(())
        },
    );
    assert_eq!((run.unwrap(), &*found), (Bookmark { file: 1, offset: 4 }, "ax\nby\n"));
}

#[test]
fn the_set_number_of_workers_run_and_results_keep_their_order() {
    with_deadline(|| {
        let (together, running) = (Barrier::new(3), AtomicUsize::new(0));
        let (text, caller, mut order) = (numbered(9), thread::current().id(), Vec::new());
        let run = Input::bytes(&text).batches().max_records(1).workers(3).map_ordered(
            |batch| {
                assert!(running.fetch_add(1, SeqCst) < 3);
                together.wait();
                sleep(MOMENT * u32::from(batch.index() % 3 == 0));
                running.fetch_sub(1, SeqCst);
                Ok(number(&batch.record(0)))
            },
            |number, _| {
                assert_eq!(thread::current().id(), caller);
                order.push(number);
                Ok(())
            },
        );
        run.unwrap();
        assert!(order.into_iter().eq(1..=9));
    });
}

#[test]
fn the_earliest_error_wins_and_tells_where_to_resume() {
    let text = numbered(100);
    for (is_placed, message) in [(true, "n:5: no"), (false, "n:4-6: no")] {
        let run = Input::bytes(&text).named("n").batches().max_records(3).workers(4).map_ordered(
            |batch| match batch.index() {
                0 => Ok(()),
                1 => {
                    sleep(MOMENT);
                    Err(if is_placed { batch.record(1).error("no").into() } else { "no".into() })
                }
                _ => bail!("later"),
            },
            |(), _| Ok(()),
        );
        let error = run.unwrap_err();
        assert_eq!((&*format!("{error:#}"), error.bookmark().unwrap().offset), (message, 6));
    }
    let run = Input::bytes(&text).batches().map_ordered(|_| Ok(()), |(), _| bail!("full"));
    assert_eq!(run.unwrap_err().kind(), ErrorKind::Sink);
    let run = Input::bytes(b"a\n\xFF\n")
        .batches()
        .map_ordered(|batch| Ok(batch.record(1).text()?.len()), |_, _| Ok(()));
    assert_eq!(run.unwrap_err().to_string(), "line 2: the text is not UTF-8 (byte 2)");
}

#[test]
fn records_before_a_fault_in_the_input_go_out() {
    every_way(&[b"a\nb\nmuch too long\nc\n"], |way| {
        let run = way.input().max_record(5).batches().map_ordered(|_| Ok(()), |(), _| Ok(()));
        let error = run.unwrap_err();
        let found = (error.kind(), error.line(), error.bookmark().unwrap().offset);
        assert_eq!(found, (ErrorKind::RecordTooLong, Some(3), 4), "{way:?}");
    });
}

#[test]
fn a_panic_anywhere_reaches_the_caller() {
    struct Panics;
    impl Read for Panics {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            panic::resume_unwind(Box::new("reader"))
        }
    }
    with_deadline(|| {
        for culprit in ["reader", "map", "sink"] {
            let act = |who: &'static str| match who == culprit {
                true => panic::resume_unwind(Box::new(who)),
                false => Ok(()),
            };
            let input = match culprit {
                "reader" => Input::reader(Panics),
                _ => Input::reader(io::repeat(b'\n')),
            };
            let run = || input.batches().map_ordered(|_| act("map"), |(), _| act("sink"));
            let payload = panic::catch_unwind(AssertUnwindSafe(run)).unwrap_err();
            assert_eq!(payload.downcast_ref(), Some(&culprit));
        }
    });
}

#[test]
fn a_cancelled_run_delivers_every_batch_that_started() {
    with_deadline(|| {
        let (cancel, started, mut delivered) = (AtomicBool::new(false), AtomicUsize::new(0), 0);
        let input = Input::reader(io::repeat(b'\n')).cancel_on(&cancel);
        let run = input.batches().workers(4).map_ordered(
            |batch| {
                started.fetch_add(1, SeqCst);
                cancel.fetch_or(batch.index() == 2, SeqCst);
                sleep(MOMENT);
                Ok(())
            },
            |(), _| {
                delivered += 1;
                Ok(())
            },
        );
        assert_eq!(
            (run.unwrap_err().kind(), delivered),
            (ErrorKind::Cancelled, started.into_inner())
        );
    });
}

#[test]
fn an_idle_pipe_gives_a_partial_batch_and_does_not_hold_up_a_failure() {
    with_deadline(|| {
        let (reader, mut writer) = io::pipe().unwrap();
        writer.write_all(b"first line\n").unwrap();
        let run = Input::reader(reader).batches().linger(MOMENT).map_ordered(
            |batch| Ok(batch.bytes().to_vec()),
            |text, _| match &text[..] {
                b"first line\n" => Ok(writer.write_all(b"second\n")?),
                other => bail!("{}", other.escape_ascii()),
            },
        );
        assert_eq!(run.unwrap_err().to_string(), "second\\n");
    });
}

#[test]
fn a_stalled_sink_stalls_the_workers() {
    let text = [&[b'x'; 99][..], b"\n"].concat().repeat(100);
    // Two batches a worker, or as many long records as the budget holds.
    for (max_bytes, most) in [(100, 8), (10, 2)] {
        let started = AtomicUsize::new(0);
        let batches = Input::bytes(&text).max_record(250).batches().max_bytes(max_bytes).workers(4);
        let run = batches.map_ordered(
            |_| Ok(started.fetch_add(1, SeqCst)),
            |_, batch| {
                sleep(MOMENT * u32::from(batch.index() == 0));
                assert!(started.load(SeqCst) <= batch.index() as usize + most);
                Ok(())
            },
        );
        assert_eq!(run.unwrap().offset, 10_000);
    }
}
