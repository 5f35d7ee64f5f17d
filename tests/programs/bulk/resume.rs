//! Checkpoints.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use super::mock::{Mock, refuse, up_to};
use super::{bulk, failed_lines, increments, input, kill_when, numbered, totals};
use crate::support::wait_until;

/// Applies request `number`, sets the flag, and never answers it.
pub fn hanging_at(number: usize) -> (Mock, impl Fn() -> bool) {
    let is_hanging = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&is_hanging);
    let mock = Mock::new(move |request, index| {
        let answer = index.apply(request);
        if request.number == number {
            flag.store(true, SeqCst);
            std::thread::sleep(Duration::MAX);
        }
        answer
    });
    (mock, move || is_hanging.load(SeqCst))
}

#[test]
fn a_killed_load_resumes_with_each_document_once() {
    let cases = [(0, ""), (4, "--op create"), (4, "--op create --id-field n"), (2, "--shard 0/1")];
    for (number, flags) in cases {
        let ((mock, is_hanging), folder) = (hanging_at(number), input(numbered(200)));
        let args = format!("--checkpoint at --batch-docs 10 {flags} in");
        kill_when(&folder, &mock.url, &args, is_hanging);
        let ran = bulk(&folder, &mock.url, &args.replace("10", "70"));
        assert_eq!((totals(&ran), mock.index.numbers()), ((200, 0), up_to(200)), "{flags}");
        let requests = mock.requests().len();
        assert_eq!(totals(&bulk(&folder, &mock.url, &args)), (200, 0));
        assert_eq!(mock.requests().len(), requests);
    }
}

#[test]
fn a_failure_that_was_reported_just_before_a_kill_is_kept_once() {
    let bad = "{\"bad\":1}\n";
    let ((mock, is_hanging), folder) = (hanging_at(1), input([bad, &numbered(2), bad].concat()));
    let args = "--checkpoint at --failures bad --keep-going --batch-docs 2 --connections 1 in";
    let is_saved = || fs::read_to_string(folder.path("at")).unwrap().contains("\"failed\":1");
    kill_when(&folder, &mock.url, args, || is_hanging() && is_saved());
    let written = fs::read_to_string(folder.path("bad")).unwrap();
    let later = written.replace("\"line\":1", "\"line\":4");
    fs::write(folder.path("bad"), [&written, &later, "{\"half a"].concat()).unwrap();
    assert_eq!(totals(&bulk(&folder, &mock.url, args)), (2, 2));
    assert_eq!(failed_lines(&folder, "failed"), [1, 4]);
}

#[test]
fn scripts_in_flight_at_a_kill_are_unknown_and_not_run_again() {
    let ((mock, is_hanging), folder) = (hanging_at(1), input(increments(9)));
    let args =
        "--actions --checkpoint at --failures bad --keep-going --batch-docs 3 --connections 1 in";
    let is_saved = || fs::read_to_string(folder.path("at")).unwrap().contains("\"succeeded\":3");
    kill_when(&folder, &mock.url, args, || is_hanging() && is_saved());
    assert_eq!(totals(&bulk(&folder, &mock.url, args)), (6, 3));
    assert_eq!(
        (failed_lines(&folder, "unknown"), mock.index.numbers()),
        (vec![4, 5, 6], vec![1; 9])
    );
}

#[test]
fn a_load_that_was_stopped_knows_just_what_is_left() {
    // The second batch is refused, but only after the third has been applied.
    static IS_REFUSING: AtomicBool = AtomicBool::new(true);
    let mock = Mock::new(|request, index| {
        if request.has("\"_id\":\"4\"") && IS_REFUSING.swap(false, SeqCst) {
            wait_until(|| ["1", "7"].iter().all(|id| index.by_id().contains_key(*id)));
            return refuse(401, "expired");
        }
        index.apply(request)
    });
    let folder = input(increments(60));
    let args = "--actions --checkpoint at --failures bad --batch-docs 3 in";
    assert!(bulk(&folder, &mock.url, args).error().starts_with("bulk: in:4: "));
    assert_eq!(failed_lines(&folder, "failed"), [4, 5, 6]);
    assert_eq!(
        (totals(&bulk(&folder, &mock.url, args)), mock.index.numbers()),
        ((60, 0), vec![1; 60])
    );
    assert_eq!(fs::read(folder.path("bad")).unwrap(), b"");
}

#[test]
fn documents_that_ran_out_of_retries_are_sent_by_the_resumed_load() {
    let mock = Mock::new(|request, index| index.apply_but(request, |_| request.number == 0));
    let (folder, args) = (input(numbered(3)), "--checkpoint at --retries 0 in");
    assert_eq!(totals(&bulk(&folder, &mock.url, args)), (0, 3));
    assert_eq!((totals(&bulk(&folder, &mock.url, args)), mock.index.numbers()), ((3, 0), up_to(3)));
}

#[test]
fn a_checkpoint_is_for_one_load_whose_last_file_may_grow() {
    let (mock, folder) = (Mock::plain(), input(numbered(3)));
    let run = |args: &str| bulk(&folder, &mock.url, &format!("--checkpoint at {args}"));
    run("in").ok();
    fs::write(folder.path("in"), numbered(5)).unwrap();
    assert_eq!((totals(&run("in")), mock.sizes()), ((5, 0), vec![3, 2]));

    for (args, difference) in [
        ("--index other in", "--index was \"docs\", and is now \"other\""),
        ("--shard 0/2 in", "--shard was null, and is now \"0/2\""),
        ("--id-field n in", "--id-field was null"),
        ("--encoding latin1 in", "--encoding was null"),
        ("in in", "the number of inputs was 1"),
    ] {
        assert!(run(args).error().contains(difference), "{args}");
    }
    // Rotated: the same name and length.
    fs::write(folder.path("in"), numbered(5).replace('3', "6")).unwrap();
    assert!(run("in").error().contains("in has other contents"));
    for pipe in ["", "-", "in -"] {
        assert!(run(pipe).usage().contains("--checkpoint needs files"));
    }
    assert_eq!(mock.sizes().len(), 2);

    fs::remove_file(folder.path("at")).unwrap();
    run("in").ok();
    assert_eq!(mock.index.numbers(), [1, 1, 2, 2, 3, 4, 4, 5, 5, 6]);
    let refusal = bulk(&folder, &mock.url, "--checkpoint in in").error();
    assert_eq!(refusal, "bulk: in: this is not a checkpoint of bulk");
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2);
}

#[test]
fn two_runs_cannot_share_a_checkpoint() {
    let ((mock, is_hanging), folder) = (hanging_at(0), input(numbered(1)));
    kill_when(&folder, &mock.url, "--checkpoint at in", || {
        is_hanging()
            && bulk(&folder, &mock.url, "--checkpoint at in").error().contains("another run")
    });
}
