//! What holds for bzip2, xz and zstd alike, and the corners of the first two.

use std::io;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use linefold::{Bookmark, ErrorKind, Input, ReadAt};

use crate::{copy, each_way, make, read, text};

static TEXT: LazyLock<Vec<u8>> = LazyLock::new(|| text(1_500_000));

/// The text in one stream and in many, and whether the format says where in the text each part is.
static FILES: LazyLock<Vec<(&str, Vec<u8>, bool)>> = LazyLock::new(|| {
    let joined = |make: fn(&[u8]) -> Vec<u8>| {
        let parts = [&[][..]].into_iter().chain(TEXT.chunks(170_001)).chain([&[][..]]);
        parts.flat_map(make).collect()
    };
    vec![
        ("bzip2", make::bzip2(&TEXT), false),
        ("bzip2", joined(make::bzip2), false),
        ("xz", make::xz_in_blocks(&TEXT, 50_000), true),
        ("xz", joined(|part| [make::xz(part), vec![0; 4]].concat()), true),
        ("zstd", joined(make::zstd), true),
        ("zstd", joined(|part| make::zstd_frame(part, false)), false),
    ]
});

type Maker = fn(&[u8]) -> Vec<u8>;
const MAKERS: [(&str, Maker); 3] = [("bzip2", make::bzip2), ("xz", make::xz), ("zstd", make::zstd)];

#[test]
fn chunks_are_those_of_the_plain_text() {
    let chunks_of = |input: Input<'_>| {
        let map = |chunk: &linefold::Chunk| Ok(vec![(chunk.offset(), crc32fast::hash(chunk))]);
        input.map_reduce(map, |a, b| [a, b].concat()).unwrap()
    };
    for chunk_size in [5000, 100_000, 3 << 20] {
        let expected = chunks_of(Input::bytes(&*TEXT).chunk_size(chunk_size));
        for (name, file, _) in &*FILES {
            for input in each_way(file) {
                assert!(chunks_of(input.chunk_size(chunk_size)) == expected, "{name}");
            }
        }
    }
}

#[test]
fn shards_are_even_and_know_their_lines() {
    for (name, file, _) in &*FILES {
        let shard = |index| Input::bytes(file).threads(3).chunk_size(30_000).shard(index, 3);
        let shards = [0, 1, 2].map(|index| copy(shard(index)));
        assert!(shards.concat() == *TEXT, "{name}");
        assert!(shards.iter().all(|shard| shard.len() > TEXT.len() / 4), "{name}");
        let error = shard(2).records().for_each(|_| Err("stop".into())).unwrap_err();
        assert!(shards[2].starts_with(format!("{} ", error.line().unwrap()).as_bytes()), "{name}");
        let offset = (shards[0].len() + shards[1].len()) as u64;
        assert!(copy(Input::bytes(file).resume(Bookmark { file: 0, offset })) == shards[2]);
        assert!(copy(Input::bytes(file).range(2_000_000..u64::MAX)).is_empty());
    }
}

/// Counts the bytes that are read.
struct Counted<'f>(&'f [u8], AtomicU64);

impl ReadAt for Counted<'_> {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffer, offset).inspect(|&read| _ = self.1.fetch_add(read as u64, Relaxed))
    }
}

#[test]
fn a_file_is_read_once_and_a_part_skips_what_it_can() {
    for (name, file, can_skip) in &*FILES {
        let counted = Counted(file, 0.into());
        Input::read_at(&counted).threads(3).count().unwrap();
        // xz's index is looked for in reads of 64 KiB, once for each stream.
        assert!(*name == "xz" || counted.1.load(Relaxed) < file.len() as u64 + 1000, "{name}");
        // With the middle of the file destroyed, only a reader that skips can give the end.
        let mut holed = file.clone();
        holed[file.len() / 2..][..100].fill(0xaa);
        let end = Input::bytes(&holed).resume(Bookmark { file: 0, offset: TEXT.len() as u64 });
        assert_eq!(end.count().is_ok(), *can_skip, "{name}");
    }
}

#[test]
fn any_cut_or_trailing_junk_is_an_error_that_names_the_format() {
    let text = text(100);
    for (name, make) in MAKERS {
        let file = make(&text);
        let cuts = (4..file.len()).map(|len| (file[..len].to_vec(), "cut short"));
        for (file, words) in
            cuts.chain([([&file[..], b"junk after the end\n"].concat(), "corrupt")])
        {
            for (got, error) in each_way(&file).map(read) {
                let error = error.unwrap_or_else(|| panic!("{name}, {} bytes", file.len()));
                let message = error.to_string();
                assert!(message.contains(name) && message.contains(words), "{message}");
                assert!(error.kind() == ErrorKind::Io && text.starts_with(&got));
            }
        }
    }
}

#[test]
fn no_flipped_bit_changes_the_text_unnoticed() {
    let text = text(150);
    for (name, make) in MAKERS {
        let intact = [make(&text), make(&text)].concat();
        // Without its signature a file is something else.
        for bit in (80..8 * intact.len()).step_by(11) {
            let mut file = intact.clone();
            file[bit / 8] ^= 1 << (bit % 8);
            let [(serial, in_file), _, (piped, in_pipe)] = each_way(&file).map(read);
            assert_eq!(in_file.is_some(), in_pipe.is_some(), "{name}, bit {bit}");
            match in_file {
                Some(error) => assert!(error.to_string().contains(name), "{error}"),
                None => assert!(serial == text.repeat(2) && piped == serial, "{name}, bit {bit}"),
            }
        }
    }
}

#[test]
fn damage_has_the_same_line_on_any_thread_count() {
    for (name, file, _) in &*FILES {
        let cut = &file[..file.len() * 3 / 4];
        let [one, many, piped] = each_way(cut).map(|input| input.count().unwrap_err());
        assert!(one.line() > Some(20_000) && one.line() == piped.line(), "{name}: {one}, {piped}");
        assert_eq!(one.to_string(), many.to_string());
    }
}

#[test]
fn progress_ends_at_the_stored_length() {
    for (_, file, _) in &*FILES {
        let mut seen = Vec::new();
        let input = Input::bytes(file).chunk_size(100_000).on_progress(|at| seen.push(at.done));
        input.count().unwrap();
        assert!(seen[0] < file.len() as u64 / 2 && seen.last() == Some(&(file.len() as u64)));
    }
}

#[test]
fn what_is_inside_goes_by_content_too() {
    let text = text(400_000);
    let utf16: Vec<u8> =
        [0xff, 0xfe].into_iter().chain(text.iter().flat_map(|&byte| [byte, 0])).collect();
    for file in [make::bzip2(&utf16), make::zstd(&make::bzip2(&text)), make::gzip(&make::xz(&text))]
    {
        assert!(each_way(&file).into_iter().all(|input| copy(input) == text));
    }
}

#[test]
fn a_false_magic_number_inside_a_bzip2_block_is_passed_over() {
    // A block lists the bytes that it uses as rows of 16 bits. These make three rows spell the number.
    let magic: u64 = 0x3141_5926_5359;
    let letters: Vec<u8> =
        (0..48).filter(|bit| magic >> (47 - bit) & 1 == 1).map(|bit| b'@' + bit).collect();
    let mut rng = fastrand::Rng::with_seed(0);
    let mut text = Vec::new();
    while text.len() < 450_000 {
        let mut line = letters.clone();
        rng.shuffle(&mut line);
        text.extend(line.into_iter().chain([b'\n']));
    }
    let file = make::bzip2(&text);
    let bits_at =
        |bit: usize| u64::from_be_bytes(*file[bit / 8..].first_chunk().unwrap()) << (bit % 8) >> 16;
    assert_eq!((0..8 * (file.len() - 8)).filter(|&bit| bits_at(bit) == magic).count(), 2 * 5);
    assert!(each_way(&file).into_iter().all(|input| copy(input) == text));
}

#[test]
fn a_bzip2_streams_own_crc_is_checked() {
    let [mut first, second] = [b"one\n", b"two\n"].map(|text| make::bzip2(text));
    let at = first.len() - 3;
    first[at] = !first[at];
    for input in each_way(&[first, second].concat()) {
        assert!(input.count().unwrap_err().to_string().contains("a stream's CRC is wrong"));
    }
}

#[test]
fn extreme_ratios_and_tiny_streams_are_read() {
    for (name, make) in MAKERS {
        let (runs, tiny) = (make(&vec![b'\n'; 6_000_000]), make(b"a\n").repeat(300));
        for (file, lines) in [(runs, 6_000_000), (tiny, 300)] {
            assert_eq!(each_way(&file).map(|input| input.count().unwrap()), [lines; 3], "{name}");
        }
    }
}

#[test]
fn a_dictionary_or_window_past_the_limit_is_refused() {
    let mut xz = xz_native::compress(b"a\n", 0).unwrap();
    let header_len = 4 * usize::from(xz[12]);
    let filter = 12 + memchr::memmem::find(&xz[12..], b"\x21\x01").unwrap();
    xz[filter + 2] = 40;
    let crc = crc32fast::hash(&xz[12..][..header_len]);
    xz[12 + header_len..][..4].copy_from_slice(&crc.to_le_bytes());
    let mut zstd = make::zstd_frame(b"a\n", false);
    zstd[5] = (32 - 10) << 3;
    for input in [&xz, &zstd].into_iter().flat_map(|file| each_way(file)) {
        let error = input.count().unwrap_err();
        assert!(
            error.kind() == ErrorKind::Unsupported && error.to_string().contains("2 GiB"),
            "{error}"
        );
    }
}
