//! However a stream is cut into reads, the same texts are judged and the same bytes are released.

#![no_main]

use std::sync::Arc;

use doorward_wire::{AnswerError, ApiError, HeldStream, Protocol};
use libfuzzer_sys::fuzz_target;

const PROTOCOLS: [Protocol; 4] =
    [Protocol::Chat, Protocol::Responses, Protocol::Messages, Protocol::Completions];

fuzz_target!(|input: &[u8]| {
    // The length picks the rest, so that a seed is a plain stream and a space changes the choice.
    let protocol = PROTOCOLS[input.len() % PROTOCOLS.len()];
    let (whole, outcome) = hold(protocol, [input]);
    let texts = whole.texts();

    let cut_after = |byte: &u8| (usize::from(*byte) + input.len()).is_multiple_of(5);
    let (bytewise, bytewise_outcome) = hold(protocol, input.chunks(1));
    let (mut uneven, uneven_outcome) = hold(protocol, input.split_inclusive(cut_after));
    for (split, split_outcome) in [(&bytewise, bytewise_outcome), (&uneven, uneven_outcome)] {
        assert_eq!(split_outcome, outcome);
        assert_eq!(split.texts(), texts);
    }

    let mut sent = [uneven.heartbeat(), uneven.heartbeat()].concat();
    if outcome.is_err() {
        let error = ApiError { status: 502, code: "unreadable", message: "No.".into() };
        sent.extend(uneven.fail(&error));
        readable(protocol, &sent);
        return;
    }
    assert_eq!(bytewise.release(None), input);
    sent.extend(uneven.release(None));
    assert_eq!(sorted(readable(protocol, &sent)), sorted(texts), "heartbeats changed the answer");
    readable(protocol, &whole.release(Some("Note.")));
});

fn hold<'a>(
    protocol: Protocol,
    reads: impl IntoIterator<Item = &'a [u8]>,
) -> (HeldStream, Result<(), AnswerError>) {
    let mut stream = HeldStream::new(protocol, usize::MAX);
    reads.into_iter().for_each(|read| stream.push(read).unwrap());
    let outcome = stream.finish();
    (stream, outcome)
}

/// The texts of a stream that we wrote, which has to be whole and well-formed.
fn readable(protocol: Protocol, bytes: &[u8]) -> Vec<Arc<str>> {
    let (stream, outcome) = hold(protocol, [bytes]);
    assert_eq!(outcome, Ok(()), "{protocol:?}: {}", String::from_utf8_lossy(bytes));
    stream.texts()
}

fn sorted(mut texts: Vec<Arc<str>>) -> Vec<Arc<str>> {
    texts.sort();
    texts
}
