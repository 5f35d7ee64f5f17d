//! Both kinds of draft, since the file system picks only one.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use super::{DRAFT, Draft, LOCK, Lock, hidden};

fn named(path: &Path) -> Draft {
    let mut options = File::options();
    options.write(true);
    Draft::named(path.to_owned(), options).unwrap()
}

const KINDS: [fn(&Path) -> Draft; 2] = [|path| Draft::new(path).unwrap(), named];

fn names(folder: impl AsRef<Path>) -> Vec<String> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().flatten().map(name).collect();
    names.sort();
    names
}

#[test]
fn a_draft_replaces_the_file_only_when_committed() {
    for (start, name) in KINDS.into_iter().flat_map(|kind| [(kind, 1), (kind, 255)]) {
        let (folder, name) = (tempfile::tempdir().unwrap(), "n".repeat(name));
        let path = folder.path().join(&name);
        fs::write(&path, "old").unwrap();
        start(&path).write_all(b"dropped").unwrap();
        assert_eq!((fs::read(&path).unwrap(), names(&folder)), (b"old".into(), vec![name.clone()]));
        for sets_aside in [false, true] {
            let mut draft = start(&path);
            write!(draft, "{sets_aside}").unwrap();
            if sets_aside { draft.set_aside().unwrap() } else { draft }.commit().unwrap();
            assert_eq!(fs::read_to_string(&path).unwrap(), sets_aside.to_string());
            assert_eq!(names(&folder), [&*name]);
        }
    }
}

#[test]
fn the_next_save_removes_what_a_killed_one_left() {
    for start in KINDS {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("set");
        for suffix in [DRAFT, LOCK] {
            fs::write(hidden::beside(&path, suffix), "left").unwrap();
        }
        let lock = Lock::new(&path).unwrap();
        start(&path).commit().unwrap();
        drop(lock);
        assert_eq!((fs::read(&path).unwrap(), names(&folder)), (vec![], vec!["set".into()]));
    }
}

#[test]
fn a_folders_lock_removes_abandoned_drafts_and_no_others() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(hidden::beside(&folder.path().join("killed"), DRAFT), "left").unwrap();
    let alive = named(&folder.path().join("alive"));
    drop(Lock::new(&folder).unwrap());
    alive.commit().unwrap();
    assert_eq!(names(&folder), ["alive"]);
}

#[test]
fn saves_under_the_lock_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("total");
    fs::write(&path, "0").unwrap();
    let add_one = |start: fn(&Path) -> Draft| {
        let _lock = Lock::new(&path).unwrap();
        assert!(Lock::try_new(&path).unwrap().is_none());
        let total: u32 = fs::read_to_string(&path).unwrap().parse().unwrap();
        let mut draft = start(&path);
        write!(draft, "{}", total + 1).unwrap();
        draft.commit().unwrap();
    };
    std::thread::scope(|scope| {
        for start in KINDS.repeat(2) {
            scope.spawn(move || (0..10).for_each(|_| add_one(start)));
        }
    });
    assert_eq!((fs::read(&path).unwrap(), names(&folder)), (b"40".into(), vec!["total".into()]));
}

#[test]
#[cfg(unix)]
fn a_link_stays_a_link_and_shares_its_targets_lock() {
    let folder = tempfile::tempdir().unwrap();
    let (link, target) = (folder.path().join("link"), folder.path().join("target"));
    std::os::unix::fs::symlink("target", &link).unwrap();
    let _lock = Lock::new(&link).unwrap();
    assert!(Lock::try_new(&target).unwrap().is_none());
    Draft::new(&link).unwrap().commit().unwrap();
    assert!(link.is_symlink() && target.is_file());
}
