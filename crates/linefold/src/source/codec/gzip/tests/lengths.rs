//! The estimate of the text's length, which plans and shards divide.

use fastrand::Rng;

use super::files::{HEADER, bgzf, member, text, wrap};
use super::stored;
use crate::source::codec::gzip::estimate::estimate_len;

#[track_caller]
fn assert_near(file: &[u8], len: usize) {
    let estimate = estimate_len(&stored(file)).unwrap();
    assert!(estimate.abs_diff(len as u64) < len as u64 / 8, "{estimate} for {len}");
}

#[test]
fn a_true_length_is_used_as_it_is() {
    let mut rng = Rng::with_seed(0);
    let even = text(&mut rng, 400_000);
    let uneven = [&even[..], &[b'\n'; 2_000_000]].concat();
    for text in [&b""[..], b"a\n", &even, &uneven] {
        assert_eq!(estimate_len(&stored(&member(&mut rng, text))).unwrap(), text.len() as u64);
    }
}

#[test]
fn a_false_length_is_replaced() {
    let mut rng = Rng::with_seed(1);
    let text = text(&mut rng, 400_000);
    let one = member(&mut rng, &text);
    assert_near(&one.repeat(2), 2 * text.len());
    assert_near(&[&one[..], &[0; 512]].concat(), text.len());
    assert_near(&bgzf(&text, 20_000), text.len());
    assert_near(&[bgzf(&text, 20_000), one.clone()].concat(), 2 * text.len());
    assert_near(&[&one[..one.len() - 4], &[0xff; 4]].concat(), text.len());
}

#[test]
fn a_length_past_four_gibibytes_is_unwrapped() {
    let mut unit = flate2::Compress::new(flate2::Compression::default(), false);
    let mut blocks = Vec::with_capacity(4096);
    unit.compress_vec(&[b'\n'; 1 << 20], &mut blocks, flate2::FlushCompress::Full).unwrap();
    let mut file = wrap(HEADER, &[&blocks.repeat(5000)[..], b"\x03\0"].concat(), b"");
    let (at, len) = (file.len() - 4, 5000u64 << 20);
    file[at..].copy_from_slice(&(len as u32).to_le_bytes());
    assert_eq!(estimate_len(&stored(&file)).unwrap(), len);
}
