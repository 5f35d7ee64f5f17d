//! Refusals, lost replies, and the order of operations through both.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::mock::{Mock, error, n_of, refuse, up_to};
use super::{bulk, failed_lines, increments, input, numbered, totals};

/// Applies every request, but hangs up on the first instead of answering.
fn dropping_the_first_reply() -> Mock {
    Mock::new(|request, index| index.apply(request).filter(|_| request.number > 0))
}

#[test]
fn only_the_refused_items_are_sent_again() {
    let mock = Mock::new(|request, index| {
        index.apply_but(request, |it| request.number < 2 && n_of(&it.document).is_multiple_of(5))
    });
    assert_eq!(totals(&bulk(&input(numbered(20)), &mock.url, "--server-ids in")), (20, 0));
    assert_eq!((mock.sizes(), mock.index.numbers()), (vec![20, 4, 4], up_to(20)));
}

#[test]
fn retries_are_bounded() {
    for flag in ["", "--keep-going"] {
        let mock =
            Mock::new(|request, index| index.apply_but(request, |it| n_of(&it.document) == 2));
        let ran = bulk(&input(numbered(3)), &mock.url, &format!("--retries 1 {flag} in"));
        assert_eq!((totals(&ran), mock.sizes()), ((2, 1), vec![3, 1]));
        assert!(
            ran.stderr.starts_with("bulk: in:2: mock_exception: busy (status 429)\n"),
            "{ran:?}"
        );
    }
    for status in [429, 503] {
        let mock = Mock::new(move |_, _| refuse(status, "never"));
        let args = "--retries 1 --keep-going --batch-docs 2 --connections 1 in";
        let ran = bulk(&input(numbered(100)), &mock.url, args);
        assert!(ran.code == Some(1) && ran.stderr.contains("stopped here, with 0"), "{ran:?}");
        assert!(mock.sizes().len() < 12, "{:?}", mock.sizes());
    }
}

#[test]
fn requests_shrink_to_what_the_server_takes_and_a_huge_document_fails_alone() {
    let huge = format!("{{\"text\":\"{}\"}}\n", "x".repeat(5000));
    let folder = input([numbered(50), huge].concat());
    for status in [413, 429] {
        let mock = Mock::new(move |request, index| match request.body.len() {
            ..2500 => index.apply(request),
            _ => Some((status, String::new())),
        });
        let ran = bulk(&folder, &mock.url, "--retries 1 --keep-going --failures bad in");
        assert_eq!((totals(&ran), mock.index.numbers()), ((50, 1), up_to(50)));
        assert_eq!(failed_lines(&folder, "failed"), [51]);
        assert!(mock.sizes().len() < 12, "{:?}", mock.sizes());
    }
}

#[test]
fn other_refusals_stop_the_load_at_once() {
    for status in [400, 401, 403, 404] {
        let mock = Mock::new(move |_, _| refuse(status, "not\nyou"));
        let error = bulk(&input(numbered(9)), &mock.url, "--keep-going in").error();
        let said = format!("bulk: in:1: mock_exception: not\\nyou (status {status})");
        assert_eq!(error, format!("{said}; the load stopped here, with 0 acknowledged"));
        assert_eq!(mock.sizes(), [9]);
    }
}

#[test]
fn a_reply_that_does_not_account_for_every_item_acknowledges_none() {
    for (reply, said) in [
        (r#"{"errors":false,"items":[{"index":{"status":201}}]}"#, "has 1 items for 2 operations"),
        ("{}", "has 0 items for 2 operations"),
        ("<html>Welcome</html>", "is not that of a bulk API: <html>Welcome"),
    ] {
        let (mock, folder) = (Mock::new(move |_, _| Some((200, reply.into()))), input(numbered(2)));
        assert!(bulk(&folder, &mock.url, "--failures bad in").error().contains(said));
        assert_eq!(failed_lines(&folder, "unknown"), [1, 2]);
    }
}

#[test]
fn a_lost_reply_doubles_nothing() {
    let folder = input(numbered(5));
    for args in ["in", "--op create in", "--id-field n in", "--op create --id-field n in"] {
        let mock = dropping_the_first_reply();
        assert_eq!(
            (totals(&bulk(&folder, &mock.url, args)), mock.index.numbers()),
            ((5, 0), up_to(5))
        );
    }
    let late_then_failing = Mock::new(|request, index| {
        let answer = index.apply(request);
        sleep(Duration::from_secs(if request.number == 0 { 60 } else { 0 }));
        if request.number == 1 { refuse(502, "gateway") } else { answer }
    });
    assert_eq!(totals(&bulk(&folder, &late_then_failing.url, "--timeout 0.3 in")), (5, 0));
    assert_eq!(late_then_failing.index.numbers(), up_to(5));
}

#[test]
fn a_conflict_with_another_document_is_never_a_success() {
    let mock = Mock::new(|request, index| index.apply(request).filter(|_| request.number != 1));
    bulk(&input(r#"{"n":2,"older":true}"#), &mock.url, "--id-field n in").ok();
    let (folder, args) = (input(numbered(3)), "--op create --id-field n --failures bad in");
    assert_eq!(totals(&bulk(&folder, &mock.url, args)), (2, 1));
    assert_eq!(failed_lines(&folder, "unknown"), [2]);
    assert_eq!(totals(&bulk(&folder, &mock.url, args)), (0, 3));
    assert_eq!(failed_lines(&folder, "failed"), [1, 2, 3]);
}

#[test]
fn what_is_unsafe_to_repeat_is_reported_as_unknown() {
    let (mock, folder) = (dropping_the_first_reply(), input(increments(2) + "{\"n\":9}"));
    let ran = bulk(&folder, &mock.url, "--actions --failures bad in");
    assert_eq!((totals(&ran), mock.index.numbers()), ((1, 2), vec![1, 1, 9]));
    assert_eq!(failed_lines(&folder, "unknown"), [1, 2]);
    assert!(ran.stderr.starts_with("bulk: in:1: unknown outcome: no answer from"), "{ran:?}");

    let mock = dropping_the_first_reply();
    assert_eq!(totals(&bulk(&input(numbered(2)), &mock.url, "--server-ids in")), (0, 2));
    assert_eq!(mock.index.numbers(), up_to(2));
}

#[test]
fn operations_on_one_id_keep_their_order_with_one_in_flight() {
    static FAULTS: AtomicUsize = AtomicUsize::new(0);
    let (in_flight, latest) = (Mutex::new(HashSet::new()), Mutex::new(HashMap::new()));
    let mock = Mock::new(move |request, index| {
        let operations = request.operations();
        for operation in &operations {
            let (id, n) = (operation.id.clone().unwrap(), n_of(&operation.document));
            let overtakes = latest.lock().unwrap().insert(id.clone(), n) > Some(n);
            FAULTS.fetch_add((overtakes || !in_flight.lock().unwrap().insert(id)).into(), SeqCst);
        }
        sleep(Duration::from_millis(request.number as u64 * 7 % 4));
        let answer = index.apply_but(request, |it| {
            request.number % 20 == 3 && n_of(&it.document).is_multiple_of(2)
        });
        in_flight
            .lock()
            .unwrap()
            .retain(|id| operations.iter().all(|it| it.id.as_ref() != Some(id)));
        answer.filter(|_| request.number % 40 != 9)
    });
    let (mut rng, mut expected) = (fastrand::Rng::with_seed(1), std::collections::BTreeMap::new());
    let mut text = String::new();
    for n in 0..300 {
        let id = rng.u8(..10) * rng.u8(..5);
        // Three spellings of one id.
        let spelt = [format!("{id}"), format!("\"{id}\""), format!("\"\\u003{id}\"")];
        let line = format!("{{\"id\":{},\"n\":{n}}}", spelt[rng.usize(..3)]);
        text += &format!("{line}\n");
        expected.insert(id.to_string(), line);
    }
    let (folder, args) =
        (input(text), "--id-field id --failures bad --batch-docs 12 --connections 6 in");
    let (succeeded, unknown) = totals(&bulk(&folder, &mock.url, args));
    // The lines that follow a lost reply on their id are sent, but can't be vouched for.
    assert_eq!((succeeded + unknown, failed_lines(&folder, "unknown").len()), (300, unknown));
    assert_eq!(FAULTS.load(SeqCst), 0);
    assert_eq!(mock.index.by_id(), expected);
}

#[test]
fn an_outage_does_not_use_up_what_is_unsafe_to_repeat() {
    let mock = Mock::new(|request, index| match request.number {
        ..2 => refuse(502, "gateway"),
        _ => index.apply(request),
    });
    let folder = input(numbered(20));
    let args =
        "--server-ids --keep-going --checkpoint at --retries 1 --batch-docs 2 --connections 1 in";
    let ran = bulk(&folder, &mock.url, args);
    assert_eq!((ran.code, mock.sizes()), (Some(1), vec![2, 2]));
    assert!(
        ran.stderr.ends_with("stopped early: mock_exception: gateway (status 502)\n"),
        "{ran:?}"
    );
    assert_eq!(totals(&bulk(&folder, &mock.url, args)), (16, 4));
    assert_eq!(mock.index.numbers(), up_to(20)[4..]);
}

#[test]
fn a_refusal_after_a_lost_reply_is_not_called_a_failure() {
    let mock = Mock::new(|request, index| match request.number {
        0 => index.apply(request).and(None),
        _ => {
            let items = [error(500, "odd"), error(400, "no fit")].map(|it| json!({"index": it}));
            Some((200, json!({"items": items}).to_string()))
        }
    });
    let folder = input(numbered(1) + "{\"bad\":1}");
    assert_eq!(totals(&bulk(&folder, &mock.url, "--failures bad in")), (0, 2));
    assert_eq!((failed_lines(&folder, "unknown"), mock.index.numbers()), (vec![1], vec![1]));
    assert_eq!(failed_lines(&folder, "failed"), [2]);
}
