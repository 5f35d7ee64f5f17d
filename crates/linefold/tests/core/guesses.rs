//! Shards of CSV that guess where their rows start.

use linefold::{Error, Framing, Input};
use xxhash_rust::xxh3::xxh3_64;

fn csv(text: &[u8]) -> Input<'_> {
    Input::bytes(text).framing(Framing::csv(b',')).header(1)
}

/// A sum of hashes, which shows any row that is lost, repeated or cut otherwise.
fn digest(input: Input<'_>) -> Result<u128, Error> {
    Ok(input.records().map_reduce(|row| Ok(xxh3_64(&row).into()), |a, b| a + b)?.unwrap_or(0))
}

/// The digest from `shards` that guess, and how many did.
fn by_guessing(text: &[u8], shards: usize) -> Result<(u128, usize), Error> {
    let mut lines = Vec::new();
    for index in 0..shards {
        let input = csv(text).shard(index, shards).chunk_size(1000 + 77_777 * (index % 3));
        let mut input = input.guess_shard_starts(true);
        let mut partial = input.ledger("digest", "")?.writer(&mut lines).unwrap();
        partial.line("", digest(input)?).unwrap();
        partial.finish().unwrap();
    }
    let add = |sum: &mut u128, _: &[u8], more: &str| {
        *sum += more.parse::<u128>()?;
        Ok(())
    };
    let (sum, ledger) = Input::bytes(&lines).fold_partials("digest", || 0, add, |a, b| a + b)?;
    ledger.check().map(|()| (sum, str::from_utf8(&lines).unwrap().matches(" guess ").count()))
}

#[test]
fn ordinary_files_are_guessed_right_wherever_they_are_cut() {
    let mut rng = fastrand::Rng::with_seed(1);
    let notes = [
        "plain",
        "\"a\nb\"",
        "\"ends with a break\n\"",
        "\"\n1,x\n\"",
        "\"\"",
        "\"say \"\"a\"\"\r\n\"",
    ];
    // Each kind of field alone, and then all of them.
    for notes in notes.chunks(1).chain([&notes[..]]) {
        let (end, mut text) = (rng.choice(["\n", "\r\n", "\n\n"]).unwrap(), b"id,note\n".to_vec());
        while text.len() < 300_000 {
            text.extend(format!("{},{}{end}", rng.u16(..), rng.choice(notes).unwrap()).bytes());
        }
        let expected = digest(csv(&text)).unwrap();
        // Fields that start and end with a break read as well inside out, so their shards don't guess.
        let guesses = if notes == ["\"\n1,x\n\""] { 0 } else { 22 };
        assert_eq!(by_guessing(&text, 40).unwrap(), (expected, guesses), "{notes:?}");
    }
}

#[test]
fn a_wrong_guess_is_an_error_and_never_an_answer() {
    let (mut rng, mut wrong) = (fastrand::Rng::with_seed(2), 0);
    for _ in 0..12 {
        let mut rows = |most| "1,x\n".repeat(rng.usize(..most));
        let text = format!("id,note\n{}2,\"{}\"\n{}", rows(50_000), rows(120_000), rows(50_000));
        match by_guessing(text.as_bytes(), 5) {
            Ok((sum, _)) => assert_eq!(sum, digest(csv(text.as_bytes())).unwrap()),
            Err(error) => {
                assert!(error.to_string().contains("guessed wrong"), "{error}");
                wrong += 1;
            }
        }
    }
    assert!((1..12).contains(&wrong), "{wrong}");
}

#[test]
fn a_bad_row_after_a_right_guess_is_just_that() {
    let text = format!("id,note\n{}2,\"open\n", "1,\"a\nb\"\n".repeat(50_000));
    let error = by_guessing(text.as_bytes(), 2).unwrap_err();
    assert_eq!(format!("{error:#}"), "line 100002: a quote is never closed");
}
