//! Errors, panics and cancellation: the earliest reaches the caller, and nothing hangs.

use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use linefold::{ErrorKind, Framing, Input, ReadAt};

use crate::harness::{each_source, every_way, number, numbered, read, with_deadline};

#[test]
fn the_earliest_of_two_bad_rows_wins() {
    let text = numbered(100_000);
    each_source(&[b"0\n", &text], &[(1000, 1), (1000, 8), (1 << 18, 3)], |way| {
        let checked = way.input().named("data").records().for_each(|line| match number(&line) {
            4002 | 90_000 => Err(io::Error::other("bad row").into()),
            _ => Ok(()),
        });
        let error = checked.unwrap_err();
        assert_eq!(error.to_string(), "data:4002: bad row (byte 18898)", "{way:?}");
        assert!(error.kind() == ErrorKind::Closure && error.downcast_ref::<io::Error>().is_some());
    });
}

#[test]
fn a_chunks_error_names_its_lines_unless_it_is_placed() {
    let input = || Input::bytes(b"a\nb\nc\nd\xff\ne\n").named("f").chunk_size(4);
    let bare =
        input().for_each(|chunk| if chunk.offset() == 0 { Err("no".into()) } else { Ok(()) });
    assert_eq!(bare.unwrap_err().to_string(), "f:1-2: no (byte 0)");
    let placed = input().for_each(|chunk| Ok(chunk.text().map(drop)?));
    assert_eq!(placed.unwrap_err().to_string(), "f:4: the text is not UTF-8 (byte 7)");
    let nested = input()
        .records()
        .for_each(|_| Ok(Input::bytes("x").named("g").records().for_each(|_| Err("no".into()))?));
    assert_eq!(nested.unwrap_err().to_string(), "f:1: g:1: no (byte 0) (byte 0)");
}

#[test]
fn output_before_a_bad_record_is_written_and_can_be_resumed_after() {
    every_way(&[b"a\nb\nbad\nc\n"], |way| {
        let mut output = Vec::new();
        let written = way.input().records().write_ordered(&mut output, |line, out| {
            out.extend(line.bytes());
            if line.len() > 1 { Err("too long".into()) } else { Ok(()) }
        });
        let error = written.unwrap_err();
        assert_eq!(
            (&output[..], error.line(), error.bookmark().unwrap().offset),
            (&b"ab"[..], Some(3), 4),
            "{way:?}"
        );
    });
}

#[test]
fn a_full_disk_is_the_sinks_error() {
    let mut disk = [0; 10];
    let written = Input::bytes(&numbered(99))
        .chunk_size(4)
        .write_ordered(&mut disk[..], |chunk, out| Ok(out.write_all(chunk)?));
    let error = written.unwrap_err();
    assert_eq!((error.kind(), error.bookmark().unwrap().offset), (ErrorKind::Sink, 8));
}

/// Gives the text, and then does whatever `then` does on each read.
struct Then<F>(Vec<u8>, F);

impl<F: Fn() -> io::Result<usize> + Send + Sync> Read for Then<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_at(buffer, 0).inspect(|&read| drop(self.0.drain(..read)))
    }
}

impl<F: Fn() -> io::Result<usize> + Send + Sync> ReadAt for Then<F> {
    fn size(&self) -> io::Result<u64> {
        Ok(1 << 40)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self.0.get(offset as usize..) {
            Some(mut rest @ [_, ..]) => rest.read(buffer),
            _ => (self.1)(),
        }
    }
}

fn block_for_ever() -> io::Result<usize> {
    loop {
        std::thread::park();
    }
}

/// Unwinds without the noise of the panic hook.
fn explode<T>() -> T {
    resume_unwind(Box::new("boom"))
}

#[track_caller]
fn assert_explodes<T>(run: impl FnOnce() -> T) {
    let payload =
        catch_unwind(AssertUnwindSafe(run)).err().expect("the panic should reach the caller");
    assert_eq!(payload.downcast_ref(), Some(&"boom"));
}

#[test]
fn a_read_error_comes_after_the_records_before_it() {
    for threads in [1, 4] {
        let failing = || Then(numbered(2000), || Err(io::Error::other("cable cut")));
        for input in [Input::reader(failing()), Input::read_at(failing())] {
            let (found, error) = read(input.threads(threads).chunk_size(64));
            let error = error.unwrap();
            assert_eq!((error.kind(), error.line()), (ErrorKind::Io, Some(found.len() as u64 + 1)));
            assert!(found.len() > 1980 && error.to_string().contains("cable cut"), "{error}");
        }
    }
}

#[test]
fn a_panic_anywhere_resumes_on_the_caller() {
    with_deadline(|| {
        let text = numbered(3000);
        for threads in [1, 2, 8] {
            let input = || Input::bytes(&text).chunk_size(16).threads(threads);
            let at_1000 = |line: &[u8]| number(line) == 1000 && explode();
            assert_explodes(|| {
                input().records().find_first(|line| Ok(at_1000(&line).then_some(())))
            });
            assert_explodes(|| {
                input()
                    .records()
                    .for_each(|line| if at_1000(&line) { Err("".into()) } else { Ok(()) })
            });
            assert_explodes(|| input().map_ordered(|_| Ok(()), |(), _| explode()));
            assert_explodes(|| input().map_reduce(|_| Ok(()), |(), ()| explode()));
            assert_explodes(|| input().fold(explode::<()>, |(), _| Ok(()), |(), ()| ()));
            assert_explodes(|| input().on_progress(|_| explode()).count());
            assert_explodes(|| input().framing(Framing::starts_at(at_1000)).count());
            assert_explodes(|| input().header_while(|line| !at_1000(line)).count());
            let exploding = || Then(text.clone(), explode);
            assert_explodes(|| {
                input().paired_with(Input::read_at(Then(text[..9000].to_vec(), explode))).count()
            });
            assert_explodes(|| read(input().chain(Input::reader(exploding()))));
            assert_explodes(|| read(input().chain(Input::read_at(exploding()))));
        }
    });
}

#[test]
fn a_blocked_pipe_does_not_hold_up_a_failed_run() {
    with_deadline(|| {
        for (threads, chunk_size) in [(1, 64), (4, 64), (4, 1 << 18)] {
            let input = || {
                Input::reader(Then(numbered(500), block_for_ever))
                    .threads(threads)
                    .chunk_size(chunk_size)
            };
            let last = |line: linefold::Record<'_>| {
                if number(&line) == 500 { Err("the last".into()) } else { Ok(()) }
            };
            assert_eq!(input().records().for_each(last).unwrap_err().line(), Some(500));
            assert_eq!(
                input().records().find_first(|line| Ok(last(line).err().map(|_| 1))).unwrap(),
                Some(1)
            );
            assert_eq!(
                input().map_ordered(|_| Ok(()), |(), _| Err("no".into())).unwrap_err().kind(),
                ErrorKind::Sink
            );
        }
    });
}

#[test]
fn another_thread_cancels_a_run_that_waits_on_a_pipe() {
    with_deadline(|| {
        for threads in [1, 4] {
            let cancel = AtomicBool::new(false);
            let input = || {
                Input::reader(Then(numbered(500), block_for_ever))
                    .threads(threads)
                    .cancel_on(&cancel)
            };
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    std::thread::sleep(Duration::from_millis(30));
                    cancel.store(true, SeqCst);
                });
                assert_eq!(input().count().unwrap_err().kind(), ErrorKind::Cancelled);
                assert_eq!(
                    input().chunks().find_map(Result::err).unwrap().kind(),
                    ErrorKind::Cancelled
                );
            });
        }
    });
}

#[test]
fn cancelling_a_wait_on_a_pipe_leaves_later_inputs_unread() {
    static CANCEL: AtomicBool = AtomicBool::new(false);
    with_deadline(|| {
        let stalled = Then(Vec::new(), || {
            CANCEL.store(true, SeqCst);
            block_for_ever()
        });
        let text = numbered(500);
        let input = Input::reader(stalled).chain(Input::bytes(&text)).chunk_size(8).threads(1);
        let result =
            input.cancel_on(&CANCEL).map_ordered(|_| explode::<Result<(), _>>(), |(), _| Ok(()));
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
    });
}

#[test]
fn a_run_in_a_destructor_is_whole_during_a_panic() {
    struct CountsOnDrop<'c>(&'c mut u64);
    impl Drop for CountsOnDrop<'_> {
        fn drop(&mut self) {
            *self.0 = Input::bytes(&numbered(500)).chunk_size(16).threads(1).count().unwrap();
        }
    }
    let mut count = 0;
    assert_explodes(|| {
        let _counts = CountsOnDrop(&mut count);
        explode::<()>()
    });
    assert_eq!(count, 500);
}
