//! Errors that are not the fault of the line that gets them, and those of Elasticsearch alone.

use serde_json::json;

use super::mock::{Mock, Request, each_item, refuse, up_to};
use super::{bulk, failed_lines, failures, increments, input, numbered, totals};

#[test]
fn an_item_error_that_is_the_servers_stops_the_load_and_is_resumed() {
    for (status, kind, reason) in [
        (403, "cluster_block_exception", "index write (api)"),
        (403, "security_exception", "no permissions"),
        (429, "cluster_block_exception", "disk usage exceeded flood-stage watermark"),
        (400, "index_closed_exception", "closed"),
        (404, "index_not_found_exception", "no such index"),
        (400, "illegal_argument_exception", "pipeline with id [p] does not exist"),
        (400, "illegal_argument_exception", "no write index is defined for alias [docs]"),
        (400, "validation_exception", "Validation Failed: 1: this action would add [2] shards"),
        (503, "unavailable_shards_exception", "primary shard is not active"),
        (500, "i_o_exception", "No space left on device"),
    ] {
        let item = json!({"status": status, "error": {"type": kind, "reason": reason}});
        let mock = Mock::new(move |request, index| match request.number {
            0 => each_item(request, &item),
            _ => index.apply(request),
        });
        let folder = input(numbered(6));
        let args = "--keep-going --retries 0 --checkpoint at --batch-docs 2 --connections 1 in";
        let said = format!("bulk: in:1: {kind}: {reason} (status {status}); the load stopped here");
        assert!(bulk(&folder, &mock.url, args).error().starts_with(&said), "{kind}");
        assert_eq!(
            (totals(&bulk(&folder, &mock.url, args)), mock.index.numbers()),
            ((6, 0), up_to(6))
        );
    }
}

#[test]
fn a_document_that_quotes_such_an_error_fails_as_any_other() {
    let reason = "failed to parse field [n]: 'pipeline with id [p] does not exist'";
    let item =
        json!({"status": 400, "error": {"type": "illegal_argument_exception", "reason": reason}});
    let mock = Mock::new(move |request, _| each_item(request, &item));
    assert_eq!(totals(&bulk(&input(numbered(3)), &mock.url, "in")), (0, 3));
    assert_eq!(mock.sizes(), [3]);
}

#[test]
fn shards_that_are_down_do_not_use_up_what_is_unsafe_to_repeat() {
    let mock = Mock::new(|request, _| each_item(request, &json!({"status": 503})));
    let args = "--server-ids --keep-going --retries 1 --batch-docs 2 --connections 1 in";
    assert_eq!(bulk(&input(numbered(50)), &mock.url, args).code, Some(1));
    assert_eq!(mock.sizes(), [2, 2]);
}

#[test]
fn a_document_that_spoils_its_request_in_a_pipeline_fails_alone() {
    let folder = input([&numbered(20), "{\"n\":0,\"n\":0}\n", &numbered(11)].concat());
    for is_whole in [false, true] {
        let error =
            json!({"status": 400, "error": {"type": "parse_exception", "reason": "no map"}});
        let mock = Mock::new(move |request, index| match request.has("\"n\":0") {
            false => index.apply(request),
            true if is_whole => Some((400, error.to_string())),
            true => each_item(request, &error),
        });
        assert_eq!(totals(&bulk(&folder, &mock.url, "--server-ids --failures bad in")), (31, 1));
        assert_eq!((failed_lines(&folder, "failed"), mock.index.numbers().len()), (vec![21], 31));
    }
}

#[test]
fn a_400_from_a_proxy_fails_no_line() {
    let mock = Mock::new(|_, _| Some((400, "<html>Bad Request</html>".into())));
    let error = bulk(&input(increments(4)), &mock.url, "--actions --keep-going in").error();
    assert!(error.contains("the load stopped here") && mock.sizes() == [4], "{error}");
}

#[test]
fn a_document_in_the_failure_store_has_failed() {
    let mock = Mock::new(|request, _| {
        let is_asked = request.target.contains("items.*.failure_store");
        each_item(request, &json!({"status": 201, "failure_store": is_asked.then_some("used")}))
    });
    let folder = input(numbered(1));
    assert_eq!(totals(&bulk(&folder, &mock.url, "--op create --failures bad in")), (0, 1));
    assert_eq!(failures(&folder)[0]["reason"], "it went to the data stream's failure store");
}

#[test]
fn no_script_runs_twice_when_part_of_a_refused_request_has_run() {
    let odd = "{\"_id\":\"odd\",\"version_type\":\"odd\"}\n";
    let folder = input([&increments(4), "{\"n\":7}\n", odd, "{\"n\":8}\n"].concat());
    for (version, runs_part, status) in [
        (json!({"number": "8.16.0"}), true, 400),
        (json!({"number": "9.2.1"}), true, 413),
        (json!(null), true, 400),
        (json!({"number": "8.15.3"}), false, 400),
        (json!({"number": "10.0.0", "distribution": "opensearch"}), false, 400),
    ] {
        let mock = Mock::new(move |request, index| {
            let Some(at) = memchr::memmem::find(&request.body, b"{\"index\":{\"_id\":\"odd\"")
            else {
                return index.apply(request);
            };
            if runs_part && at > 0 {
                index.apply(&Request { body: request.body[..at].into(), ..request.clone() });
            }
            refuse(status, "odd")
        })
        .on_get(move |_, _| Some((200, json!({"version": version}).to_string())));
        let ran = bulk(&folder, &mock.url, "--actions --compress --failures bad in");
        assert_eq!(mock.index.numbers(), [1, 1, 1, 1, 7, 8]);
        assert_eq!(totals(&ran), if runs_part { (2, 5) } else { (6, 1) }, "{ran:?}");
    }
}
