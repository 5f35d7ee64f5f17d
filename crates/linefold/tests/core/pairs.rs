//! Two inputs in lockstep.

use linefold::{Error, Framing, Input};

use crate::harness::{Trickle, every_way};

fn pairs(input: Input<'_>) -> (Vec<String>, Option<Error>) {
    let mut found = Vec::new();
    let show = |(left, right): (linefold::Record<'_>, linefold::Record<'_>)| {
        Ok(format!("{}@{}+{}@{}", left.text()?, left.line()?, right.text()?, right.line()?))
    };
    let result = input.map_ordered(
        |chunk| chunk.pairs().map(show).collect::<Result<Vec<_>, _>>(),
        |more, _| {
            found.extend(more);
            Ok(())
        },
    );
    (found, result.err())
}

#[test]
fn records_pair_up_whatever_their_lengths() {
    let expected = ["a@2+a long one@2", "b is long@3+@3", "c@4+c@4", "d@2+e@2"];
    every_way(&[b"h\na\nb is long\nc", b"h\n", b"h\nd\n"], |way| {
        let input = || {
            let mates = Input::reader(Trickle::new(b"h\na long one\n\nc\n"))
                .chain(Input::bytes(""))
                .chain(Input::bytes("h\ne"));
            way.input().header(1).paired_with(mates)
        };
        let (found, error) = pairs(input());
        assert!(found == expected && error.is_none(), "{found:?}, {error:?} on {way:?}");
        if !way.is_pipe {
            let sharded: Vec<_> =
                (0..4).flat_map(|index| pairs(input().shard(index, 4)).0).collect();
            assert_eq!(sharded, expected, "{way:?}");
        }
    });
}

#[test]
fn the_first_record_with_no_mate_is_an_error() {
    every_way(&[b"a\nb\nc\n"], |way| {
        for (mates, paired, message) in
            [("1\n2\n", 2, "left:3"), ("", 0, "left:1"), ("1\n2\n3\n4\n", 3, "right:4")]
        {
            let (found, error) =
                pairs(way.input().named("left").paired_with(Input::bytes(mates).named("right")));
            let expected =
                format!("{message}: this record has no mate: the paired input has fewer");
            assert_eq!(
                (found.len(), format!("{:#}", error.unwrap())),
                (paired, expected),
                "{way:?}"
            );
        }
    });
}

#[test]
fn a_fault_in_the_second_input_is_its_own() {
    every_way(&[b"a\n1\nb\n2\n"], |way| {
        let (found, error) = pairs(
            way.input()
                .framing(Framing::fixed_lines(2))
                .paired_with(Input::bytes("a\n1\nb\n").named("right")),
        );
        let expected = "right:3: the last record has only 1 of its 2 lines";
        assert_eq!((found.len(), &*format!("{:#}", error.unwrap())), (1, expected), "{way:?}");
    });
}
