//! Resuming a load whose last file is still being written.

use std::fs;

use super::mock::{Mock, up_to};
use super::resume::hanging_at;
use super::{bulk, failed_lines, input, kill_when, numbered, totals};

const ARGS: &str = "--checkpoint at --failures bad --batch-docs 2 in";

#[test]
fn a_file_that_grows_byte_by_byte_is_loaded_once() {
    let messy =
        "\u{feff}{\"n\":1}\r\n\n {\"n\":2,\"é\":{}} \n{\"n\":3}{\"n\":4}{\"n\":5}\n".as_bytes();
    let (mock, folder) = (Mock::plain(), input(""));
    for len in 1..=messy.len() {
        fs::write(folder.path("in"), &messy[..len]).unwrap();
        let ran = bulk(&folder, &mock.url, &format!("--server-ids {ARGS}"));
        let (succeeded, failed) = totals(&ran);
        assert_eq!(mock.index.numbers(), up_to(succeeded as u64), "{ran:?}");
        assert!(failed <= 1 && !ran.stderr.contains("stopped"), "{ran:?}");
        assert_eq!(failed_lines(&folder, "failed").len(), failed);
    }
    assert_eq!((mock.index.numbers(), failed_lines(&folder, "failed")), (up_to(5), vec![]));
}

#[test]
fn a_last_line_that_is_never_finished_fails_once() {
    let (mock, folder) = (Mock::plain(), input("{\"n\":1}\n{\"n\":"));
    for _ in 0..2 {
        assert_eq!(totals(&bulk(&folder, &mock.url, ARGS)), (1, 1));
    }
    fs::write(folder.path("in"), "{\"n\":1}\n{\"n\":\n{\"n\":2}\n").unwrap();
    assert_eq!(totals(&bulk(&folder, &mock.url, &format!("--keep-going {ARGS}"))), (2, 1));
    assert_eq!((failed_lines(&folder, "failed"), mock.index.numbers()), (vec![2], up_to(2)));
}

#[test]
fn a_last_line_may_be_in_flight_at_a_kill_and_then_followed() {
    let ((mock, is_hanging), folder) = (hanging_at(0), input("{\"n\":1}"));
    kill_when(&folder, &mock.url, ARGS, is_hanging);
    fs::write(folder.path("in"), numbered(3).replacen('\n', "", 1)).unwrap();
    assert_eq!((totals(&bulk(&folder, &mock.url, ARGS)), mock.index.numbers()), ((3, 0), up_to(3)));
}
