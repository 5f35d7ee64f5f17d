//! Saves that meet a signal or each other, and files that earlier releases saved.

use std::fs;
use std::path::Path;
use std::process::Child;

use crate::support::{Folder, Ran, lines};

fn names(folder: impl AsRef<Path>) -> Vec<String> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().flatten().map(name).collect();
    names.sort();
    names
}

fn finish(child: Child) -> String {
    Ran::from(child.wait_with_output().unwrap()).ok()
}

#[test]
fn files_of_the_first_release_open() {
    let folder = Folder::with(&[
        ("2026-02-03.roaring", include_bytes!("stored/set.roaring")),
        ("text.gz", include_bytes!("stored/text.gz")),
        ("text.gz.lfi", include_bytes!("stored/text.gz.lfi")),
    ]);
    // A run, a block of bits and a list: each of the format's three containers.
    let set = lines((0..70_000).chain((200_000..215_000).step_by(3)).chain([u32::MAX]));
    assert!(folder.run("members", &["--load", "2026-02-03.roaring", "--sorted"]).ok() == set);
    assert!(folder.run("checkins", &["--load", ".", "--day", "2026-02-03"]).ok() == set);

    // With this damage near the start, only the index can lead to the last shard.
    let last_shard = || folder.run("count", &["--shard", "3/4", "text.gz"]);
    let mut damaged = fs::read(folder.path("text.gz")).unwrap();
    damaged[1500..1600].fill(0xff);
    fs::write(folder.path("text.gz"), damaged).unwrap();
    assert_eq!(last_shard().ok(), "24998\n");
    fs::remove_file(folder.path("text.gz.lfi")).unwrap();
    assert!(last_shard().error().contains("corrupt gzip data"));
}

#[test]
fn saves_at_once_keep_each_others_numbers() {
    use std::io::Write;

    let folder = Folder::with(&[]);
    folder.pipe("members", &["--save", "all"], b"0\n").ok();
    let start = |_| folder.command("members", &["--load", "all", "--save", "./all"]).spawn();
    let mut runs: Vec<Child> = (0..4).map(start).map(Result::unwrap).collect();
    for (run, number) in runs.iter_mut().zip(1..) {
        // This is more than a pipe holds, so the run has loaded the old set when the write returns.
        let text = format!("{number:010}\n").repeat(200_000);
        run.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }
    runs.iter_mut().for_each(|run| run.stdin = None);
    runs.into_iter().for_each(|run| _ = finish(run));
    assert_eq!(folder.run("members", &["--load", "all", "--sorted"]).ok(), lines(0..5));
    assert_eq!(names(&folder.0), ["all"]);
}

#[cfg(target_os = "linux")]
mod signals {
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Stdio};
    use std::time::Duration;

    use rustix::process::{Pid, Signal, kill_process};

    use super::*;
    use crate::support::{program, wait_until};

    const SIGNALS: [Signal; 4] = [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL];

    /// Starts a program after the shell commands in `setup`.
    fn start(folder: &Folder, setup: &str, name: &str, args: &str) -> Child {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!(r#"{setup} exec "$0" {args}"#)]);
        shell.arg(program(name)).current_dir(&folder.0);
        shell.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap()
    }

    fn has_a_draft_open(child: &Child, folder: &Folder) -> bool {
        let folder = folder.0.path().canonicalize().unwrap();
        let open = fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().flatten();
        open.filter_map(|fd| fs::read_link(fd.path()).ok())
            .any(|path| path.starts_with(&folder) && path.extension().is_none_or(|it| it != "gz"))
    }

    fn end(mut child: Child, signal: Signal) {
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
    }

    #[test]
    fn a_signal_leaves_no_draft() {
        let folder = Folder::with(&[]);
        let member = folder.pipe("filter", &["--gzip", ""], &[b'\n'; 1 << 20]).stdout;
        fs::write(folder.path("long.gz"), member.repeat(4000)).unwrap();
        for signal in SIGNALS {
            for (name, args) in [
                ("generate", "numbers --rows 300000000 --threads 1 -o out"),
                ("plan", "--write-index long.gz"),
            ] {
                let child = start(&folder, "", name, args);
                wait_until(|| has_a_draft_open(&child, &folder));
                end(child, signal);
                assert_eq!(names(&folder.0), ["long.gz"], "{name} {signal:?}");
            }
        }
    }

    #[test]
    fn a_save_of_more_days_than_descriptors_leaves_nothing_for_long() {
        let days = (1..=12).flat_map(|month| (1..=5).map(move |day| (month, day)));
        let rows = lines(days.map(|(month, day)| format!("7,2026-{month}-{day}")));
        for signal in SIGNALS {
            let folder = Folder::with(&[("rows", rows.as_bytes())]);
            let days = folder.path("days");
            // The save stops at its last day, where it waits for this pipe.
            let setup = "mkdir days; mkfifo days/2026-12-05.roaring; ulimit -n 32;";
            let child = start(&folder, setup, "checkins", "rows --save days");
            wait_until(|| days.join(".2026-12-04.roaring.linefold-draft").exists());
            end(child, signal);
            fs::remove_file(days.join("2026-12-05.roaring")).unwrap();
            if signal == Signal::KILL {
                folder.run("checkins", &["--save", "days"]).ok();
            }
            assert_eq!(names(&days), [""; 0], "{signal:?}");
            finish(start(&folder, "ulimit -n 32;", "checkins", "rows --save days"));
            assert_eq!(names(&days).len(), 60);
        }
    }

    #[test]
    fn a_signal_that_was_ignored_still_is() {
        let folder = Folder::with(&[]);
        let child = start(&folder, "trap '' HUP;", "generate", "numbers --rows 300000000 -o out");
        wait_until(|| has_a_draft_open(&child, &folder));
        kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
        std::thread::sleep(Duration::from_millis(50));
        end(child, Signal::TERM);
    }
}
