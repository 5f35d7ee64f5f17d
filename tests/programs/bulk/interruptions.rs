//! Signals and kills, with lines that repeat their ids.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;

use super::mock::Mock;
use super::resume::hanging_at;
use super::{bulk, failed_lines, increments, input, kill_when, totals};

#[cfg(unix)]
mod signals {
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Child, Command};

    use super::*;
    use crate::bulk::command;
    use crate::support::{Ran, wait_until};

    fn signal(child: &Child, name: &str) {
        let script = format!("kill -{name} {}", child.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// Returns once the program has said that it is stopping.
    fn first_signal(child: &mut Child, name: &str) {
        signal(child, name);
        let mut said = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
        assert!(said.contains("a second signal stops at once"), "{said}");
    }

    #[test]
    fn the_first_lets_requests_finish_and_the_resume_is_exact() {
        for name in ["INT", "TERM"] {
            let gate = Arc::new(Mutex::new(()));
            let (closed, same) = (gate.lock().unwrap(), gate.clone());
            let mock = Mock::new(move |request, index| {
                drop((request.number >= 5).then(|| same.lock()));
                index.apply(request)
            });
            let folder = input(increments(10).repeat(20));
            let args = "--actions --checkpoint at --batch-docs 35 in";
            let mut child = command(&folder, &mock.url, args).spawn().unwrap();
            wait_until(|| mock.requests().len() > 5);
            first_signal(&mut child, name);
            drop(closed);
            let error = Ran::from(child.wait_with_output().unwrap()).error();
            let applied: u64 = mock.index.numbers().iter().sum();
            let said = format!("a signal stopped the load, with {applied} acknowledged");
            assert!(applied < 200 && error.ends_with(&said), "{error}");
            assert_eq!(totals(&bulk(&folder, &mock.url, args)), (200, 0));
            assert_eq!(mock.index.numbers(), [20; 10]);
        }
    }

    #[test]
    fn the_second_stops_at_once() {
        let ((mock, is_hanging), folder) = (hanging_at(0), input(increments(1)));
        let mut child =
            command(&folder, &mock.url, "--actions --checkpoint at in").spawn().unwrap();
        wait_until(is_hanging);
        first_signal(&mut child, "TERM");
        // `timeout` sends two in a row, and means one.
        signal(&child, "TERM");
        std::thread::sleep(Duration::from_millis(500));
        signal(&child, "INT");
        assert_eq!(child.wait().unwrap().signal(), Some(2));
        assert_eq!(std::fs::read_dir(&folder.0).unwrap().count(), 2);
    }
}

#[test]
fn after_a_kill_only_the_scripts_in_flight_are_unknown() {
    let ((mock, is_hanging), folder) = (hanging_at(2), input(increments(3).repeat(10)));
    let args = "--actions --checkpoint at --failures bad --batch-docs 12 --connections 1 in";
    kill_when(&folder, &mock.url, args, is_hanging);
    assert_eq!(totals(&bulk(&folder, &mock.url, args)), (27, 3));
    assert_eq!(failed_lines(&folder, "unknown"), [7, 8, 9]);
    assert_eq!(mock.index.numbers(), [10; 3]);
}

#[test]
fn after_a_kill_no_update_meets_what_later_lines_did() {
    let text = r#"{"_id":"a","n":1}
        {"_id":"a","_op_type":"update","doc":{"n":2}}
        {"_id":"a","_op_type":"delete"}
        {"_id":"b","_op_type":"update","doc":{"n":3}}
        {"_id":"b","n":4}
        {"_id":"a","_op_type":"delete"}"#;
    let ((mock, is_hanging), folder) = (hanging_at(3), input(text));
    let args = "--actions --checkpoint at --failures bad in";
    kill_when(&folder, &mock.url, args, is_hanging);
    assert_eq!(totals(&bulk(&folder, &mock.url, args)), (5, 1));
    assert_eq!((failed_lines(&folder, "failed"), mock.index.numbers()), (vec![4], vec![4]));
    assert_eq!(mock.sizes()[4..], [1]);
}

#[test]
fn kills_leave_what_an_unbroken_load_does() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..5 {
        let ids: Vec<_> = (0..200).map(|_| rng.u8(..40).to_string()).collect();
        let text = crate::support::lines(ids.iter().zip(1..).map(|(id, n)| match rng.u8(..6) {
            0 => json!({"_id": id, "_op_type": "delete"}),
            1 => json!({"_id": id, "_op_type": "create", "n": n}),
            2 => json!({"_id": id, "_op_type": "update", "script": ""}),
            3 => json!({"_id": id, "_op_type": "update", "doc": {"n": n}}),
            _ => json!({"_id": id, "n": n}),
        }));
        let args = "--actions --keep-going --checkpoint at --failures bad --batch-docs 15 in";
        let (unbroken, reference) = (Mock::plain(), input(&text));
        bulk(&reference, &unbroken.url, args);

        // One request hangs, applied or not, while the other connections go on.
        let (next, hung) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let (at, count) = (next.clone(), hung.clone());
        let mock = Mock::new(move |request, index| {
            if request.number != at.load(SeqCst) {
                return index.apply(request);
            }
            drop(request.number.is_multiple_of(2).then(|| index.apply(request)));
            count.fetch_add(1, SeqCst);
            std::thread::sleep(Duration::MAX);
            None
        });
        let (mock, folder) = (mock.listing(|_| true), input(&text));
        for kills in 1..=3 {
            next.store(mock.requests().len() + rng.usize(2..6), SeqCst);
            kill_when(&folder, &mock.url, args, || hung.load(SeqCst) >= kills);
        }
        let (succeeded, failed) = totals(&bulk(&folder, &mock.url, args));
        assert_eq!(succeeded + failed, 200);

        let id_of = |line: &u64| &ids[*line as usize - 1];
        let unknown: BTreeSet<_> = failed_lines(&folder, "unknown").iter().map(id_of).collect();
        let [ours, expected] = [(&mock, &folder), (&unbroken, &reference)].map(|(mock, folder)| {
            let (mut documents, mut lines) = (mock.index.by_id(), failed_lines(folder, "failed"));
            documents.retain(|id, _| !unknown.contains(id));
            lines.retain(|line| !unknown.contains(id_of(line)));
            (documents, lines)
        });
        assert!(unknown.len() < 30, "{unknown:?}");
        assert_eq!(ours, expected);
    }
}
