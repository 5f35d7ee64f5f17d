//! What `Input::read_ahead` asks of a slow source: how much, in how many requests, and how many at once.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use linefold::{ErrorKind, Input, ReadAt};

use crate::harness::with_deadline;

const MIB: u64 = 1 << 20;
const LINE: u64 = 64;

/// What a source has been asked for.
#[derive(Default)]
struct Asked {
    bytes: AtomicU64,
    requests: AtomicU64,
}

/// A source that calls `before` with the offset of each read.
struct Slow<B, F> {
    bytes: B,
    before: F,
    asked: Arc<Asked>,
}

impl<B: ReadAt, F: Fn(u64) -> io::Result<()> + Send + Sync> ReadAt for Slow<B, F> {
    fn size(&self) -> io::Result<u64> {
        self.bytes.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        (self.before)(offset)?;
        self.asked.requests.fetch_add(1, Relaxed);
        self.asked.bytes.fetch_add(buffer.len() as u64, Relaxed);
        self.bytes.read_at(buffer, offset)
    }

    fn index(&self) -> Option<Box<dyn ReadAt>> {
        self.bytes.index()
    }
}

fn slow(
    bytes: impl ReadAt + 'static,
    before: impl Fn(u64) -> io::Result<()> + Send + Sync + 'static,
) -> (Input<'static>, Arc<Asked>) {
    let asked = Arc::<Asked>::default();
    (Input::read_ahead(Slow { bytes, before, asked: Arc::clone(&asked) }).threads(2), asked)
}

/// So many bytes of lines that are stored nowhere.
struct Lines(u64);

impl ReadAt for Lines {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        buffer.fill(b'x');
        let first = (LINE - 1 - offset % LINE) as usize;
        buffer.iter_mut().skip(first).step_by(LINE as usize).for_each(|byte| *byte = b'\n');
        Ok(buffer.len())
    }
}

#[test]
fn a_bad_line_is_named_with_each_byte_fetched_once() {
    let (input, asked) = slow(Lines(20 * MIB), |_| Ok(()));
    let error = input.for_each(|chunk| match chunk.records().last() {
        Some(last) if last.offset() == 20 * MIB - LINE => Err(chunk.error_at(&last, "bad").into()),
        _ => Ok(()),
    });
    assert_eq!(error.unwrap_err().line(), Some(20 * MIB / LINE));
    assert_eq!((asked.bytes.load(Relaxed), asked.requests.load(Relaxed)), (20 * MIB, 4));
}

#[test]
fn parts_and_sources_are_fetched_side_by_side() {
    for (sources, len) in [(1, 96 * MIB), (32, 10 * LINE)] {
        let together = Arc::new(Barrier::new(16));
        let source = |_| {
            let together = Arc::clone(&together);
            slow(Lines(len), move |_| Ok(_ = together.wait())).0
        };
        let input = (0..sources).map(source).reduce(Input::chain).unwrap().threads(1);
        assert_eq!(with_deadline(|| input.count()).unwrap(), sources * len / LINE);
    }
}

#[test]
fn all_sources_share_one_budget() {
    let (inputs, asked): (Vec<_>, Vec<_>) =
        (0..20).map(|_| slow(Lines(30 * MIB), |_| Ok(()))).unzip();
    let mut chunks = inputs.into_iter().reduce(Input::chain).unwrap().chunks();
    chunks.next().unwrap().unwrap();
    std::thread::sleep(Duration::from_millis(300));
    let fetched: u64 = asked.iter().map(|asked| asked.bytes.load(Relaxed)).sum();
    assert!(fetched <= 152 * MIB, "{fetched}");
}

#[test]
fn a_shard_fetches_little_but_its_own_part() {
    let (mut lines, len) = (0, 30 * MIB + 5 * LINE);
    for index in 0..3 {
        let (input, asked) = slow(Lines(len), |_| Ok(()));
        lines += input.header(1).shard(index, 3).count().unwrap();
        assert!(asked.bytes.load(Relaxed) < len / 3 + MIB && asked.requests.load(Relaxed) < 12);
    }
    assert_eq!(lines, len / LINE - 1);
}

#[test]
fn a_failed_fetch_is_the_error_at_its_own_place() {
    #[derive(Debug, thiserror::Error)]
    #[error("refused")]
    struct Refused;

    let fail = |offset| if offset >= 6 * MIB { Err(io::Error::other(Refused)) } else { Ok(()) };
    let error = slow(Lines(20 * MIB), fail).0.threads(4).count().unwrap_err();
    assert_eq!(error.line(), Some(6 * MIB / LINE + 1));
    assert!(error.downcast_ref::<io::Error>().unwrap().get_ref().unwrap().is::<Refused>());
    // An error in bytes that the run never wanted is none.
    assert!(slow(Lines(20 * MIB), fail).0.find_first(|_| Ok(Some(()))).unwrap().is_some());

    let input = slow(Lines(MIB), |_| panic!("the source's own")).0;
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| input.count()));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"the source's own"));
}

#[test]
fn a_run_is_cancelled_while_its_fetches_hang() {
    static CANCEL: AtomicBool = AtomicBool::new(false);
    static GATE: Mutex<()> = Mutex::new(());
    let _closed = GATE.lock();
    let (input, _) = slow(Lines(20 * MIB), |_| {
        CANCEL.store(true, Relaxed);
        drop(GATE.lock());
        Ok(())
    });
    let error = with_deadline(|| input.cancel_on(&CANCEL).count()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
}

#[test]
fn shards_of_different_versions_do_not_merge() {
    struct Versioned(&'static str);

    impl ReadAt for Versioned {
        fn size(&self) -> io::Result<u64> {
            Ok(LINE)
        }

        fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
            Lines(LINE).read_at(buffer, offset)
        }

        fn version(&self) -> Option<&str> {
            Some(self.0)
        }
    }

    let shard = |index, version| {
        let ledger = Input::read_ahead(Versioned(version)).shard(index, 2).ledger("job", "");
        ledger.unwrap().writer(Vec::new()).unwrap().finish().unwrap()
    };
    let check = |versions: [_; 2]| {
        let lines = [shard(0, versions[0]), shard(1, versions[1])].concat();
        Input::bytes(&lines).fold_partials("job", || (), |_, _, _| Ok(()), |_, _| ())?.1.check()
    };
    check(["a", "a"]).unwrap();
    assert!(check(["a", "b"]).unwrap_err().to_string().contains("different inputs"));
}

#[test]
#[cfg(feature = "sirocco")]
fn gzip_is_fetched_once_and_its_shards_start_from_the_index() {
    use std::fs::File;
    use std::io::Write;
    use std::path::PathBuf;

    struct Indexed(File, PathBuf);

    impl ReadAt for Indexed {
        fn size(&self) -> io::Result<u64> {
            self.0.size()
        }

        fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
            self.0.read_at(buffer, offset)
        }

        fn index(&self) -> Option<Box<dyn ReadAt>> {
            Some(Box::new(File::open(&self.1).unwrap()))
        }
    }

    let folder = tempfile::tempdir().unwrap();
    let (path, mut rng) = (folder.path().join("text.gz"), fastrand::Rng::with_seed(1));
    let noise = |at| if at % LINE == LINE - 1 { b'\n' } else { rng.u8(b' '..=b'~') };
    let text = Vec::from_iter((0..MIB).map(noise));
    let mut encoder =
        flate2::write::GzEncoder::new(File::create(&path).unwrap(), flate2::Compression::new(2));
    (0..20).for_each(|_| encoder.write_all(&text).unwrap());
    let len = encoder.finish().unwrap().size().unwrap();
    let index = linefold::write_gzip_index(&path).unwrap();
    let open = || slow(Indexed(File::open(&path).unwrap(), index.clone()), |_| Ok(()));

    let (input, asked) = open();
    assert_eq!((input.count().unwrap(), asked.bytes.load(Relaxed)), (20 * MIB / LINE, len));
    let (input, asked) = open();
    assert_eq!(input.shard(3, 4).count().unwrap(), 5 * MIB / LINE);
    assert!(asked.bytes.load(Relaxed) < len / 2, "{asked:?} of {len}", asked = asked.bytes);
}
