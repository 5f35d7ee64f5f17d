//! Log lines for `commenters`.

use fastrand::Rng;
use jiff::ToSpan;
use jiff::civil::date;

use super::{Rows, push_number};

/// What comes before the fields of a comment line.
pub const MARKER: &str = "com.neusoft.oscoe.sample.data.Generator - ";

const SYLLABLES: [&str; 32] = [
    "安", "柏", "晨", "丹", "恩", "芳", "光", "海", "佳", "凯", "兰", "麟", "梅", "宁", "鹏", "琪",
    "然", "山", "涛", "文", "霞", "咏", "雨", "泽", "春", "东", "飞", "华", "静", "明", "平", "秋",
];
const WORDS: [&str; 16] = [
    "这个", "电影", "非常", "好看", "我们", "觉得", "故事", "有点", "意思", "下次", "再来", "，",
    "。", "ok, ", "5 stars ", "\"wow\" ",
];

/// `count` comment lines of about 500 bytes, by `users` users, with a line of other logging now and
/// then. The first user writes `busiest` percent of them besides an even share.
pub fn comments(count: u64, users: u32, busiest: u8) -> Rows {
    let days = date(2022, 1, 1).series(1.day()).take(365);
    let days: Vec<String> = days.map(|day| format!("{day} ")).collect();
    let mut rng = Rng::with_seed(1);
    let mut phrase = || (0..8).map(|_| WORDS[rng.usize(..WORDS.len())]).collect();
    let phrases: Vec<String> = (0..4096).map(|_| phrase()).collect();
    Rows::new(count, "comments", move |rng, _, out| {
        if rng.u8(..100) == 0 {
            out.extend_from_slice(b"2022-12-31 23:59:59.000 [pool-1] DEBUG heartbeat - alive\n");
        }
        out.extend_from_slice(b"2022-12-31 23:59:59.000 [worker-");
        push_number(out, rng.u8(1..=16));
        out.extend_from_slice(b"] INFO  ");
        out.extend_from_slice(MARKER.as_bytes());
        out.extend_from_slice(days[rng.u32(..365) as usize].as_bytes());
        for (part, mark) in [(rng.u8(..24), b':'), (rng.u8(..60), b':'), (rng.u8(..60), b',')] {
            out.extend_from_slice(&[b'0' + part / 10, b'0' + part % 10, mark]);
        }
        push_name(out, if rng.u8(..100) < busiest { 0 } else { rng.u32(..users) });
        out.push(b',');
        // One comment in five is from a small stock, and so likely to be a repeat.
        let mut text = Rng::with_seed(if rng.u8(..5) == 0 { rng.u64(..20) } else { rng.u64(..) });
        for _ in 0..text.u8(2..=16) {
            out.extend_from_slice(phrases[text.u32(..4096) as usize].as_bytes());
        }
        out.push(b'\n');
    })
}

/// Appends a name of two syllables or more. No two users get the same name.
fn push_name(out: &mut Vec<u8>, user: u32) {
    let mut rest = u64::from(user) + 32;
    while rest > 0 {
        out.extend_from_slice(SYLLABLES[(rest % 32) as usize].as_bytes());
        rest /= 32;
    }
}
