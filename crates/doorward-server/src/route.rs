//! Which route a request is for. What is not known here is refused, never passed.

use doorward_wire::{ApiError, Protocol};
use http::{HeaderMap, Method};
use percent_encoding::percent_decode_str;

use crate::{api::Api, respond::error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    Health,
    Api(Api),
    Guarded(Guarded),
    /// Generates nothing, so it is passed on.
    Inert,
    /// Reads or deletes what a backend has stored, answers among it.
    Stored,
    /// Listed in `pass_routes`.
    Passed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guarded {
    Generate(Protocol),
    /// Takes Responses input, and answers in a shape that no canned reply has.
    Compact,
    /// Stores Responses items for a later request.
    Items,
}

impl Guarded {
    pub fn protocol(self) -> Protocol {
        if let Self::Generate(protocol) = self { protocol } else { Protocol::Responses }
    }
}

/// The route, and the path that the backend gets: the one that was matched, so that it cannot read
/// the request as meant for another.
pub(crate) fn find(
    method: &Method,
    raw_path: &str,
    pass_routes: &[String],
) -> Result<(Route, String), ApiError> {
    // Nearly every request spells its path in the usual way, which needs no tidying.
    if let Some(protocol) = Protocol::ALL.into_iter().find(|protocol| protocol.path() == raw_path)
        && method == Method::POST
    {
        return Ok((Route::Guarded(Guarded::Generate(protocol)), raw_path.into()));
    }
    let decoded = percent_decode_str(raw_path).decode_utf8_lossy();
    if decoded
        .contains(|c: char| c.is_control() || c.is_whitespace() || "%\\;?#\u{fffd}".contains(c))
    {
        return Err(error(
            400,
            "invalid_path",
            "The path holds a character that servers read in different ways.",
        ));
    }
    let mut segments = Vec::new();
    for segment in decoded.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    let path = format!("/{}", segments.join("/"));
    let lower = path.to_lowercase();
    // Clients differ in whether their base URL ends in `/v1`, so it may come twice or not at all.
    let names: Vec<_> = lower[1..].split('/').skip_while(|name| *name == "v1").collect();
    let post = |route, path| match *method {
        Method::POST => Ok((route, path)),
        Method::OPTIONS if !matches!(route, Route::Api(_)) => Ok((Route::Inert, path)),
        _ => Err(error(405, "method_not_allowed", "This route takes POST.")),
    };
    let fixed = || format!("/v1/{}", names.join("/"));
    let with_id = || format!("/v1/{}", segments[segments.len() - names.len()..].join("/"));
    let reads = matches!(*method, Method::GET | Method::HEAD);
    let generate = |protocol| post(Route::Guarded(Guarded::Generate(protocol)), fixed());
    if let Some(api) = Api::at(&lower) {
        return post(Route::Api(api), path);
    }
    match names[..] {
        ["health" | "ready"] if reads => Ok((Route::Health, path)),
        ["chat", "completions"] => generate(Protocol::Chat),
        ["responses"] => generate(Protocol::Responses),
        ["messages"] => generate(Protocol::Messages),
        ["completions"] => generate(Protocol::Completions),
        ["responses", "compact"] => post(Route::Guarded(Guarded::Compact), fixed()),
        ["embeddings" | "moderations" | "rerank"]
        | ["messages", "count_tokens"]
        | ["responses", "input_tokens"] => post(Route::Inert, fixed()),
        ["models", ..] if reads || method == Method::OPTIONS => Ok((Route::Inert, with_id())),
        ["responses" | "conversations", _, ..] if method == Method::DELETE => {
            Ok((Route::Inert, with_id()))
        }
        ["responses" | "conversations", _, ..] if reads => Ok((Route::Stored, with_id())),
        ["responses", _, "cancel"] => post(Route::Stored, with_id()),
        ["conversations"] | ["conversations", _] | ["conversations", _, "items"] => {
            post(Route::Guarded(Guarded::Items), with_id())
        }
        _ if pass_routes.iter().any(|prefix| is_under(&path, prefix)) => Ok((Route::Passed, path)),
        _ => Err(error(
            403,
            "route_not_guarded",
            format!(
                "doorward cannot read what is sent to {}. To forward it unscanned, add the path to \
                 `global.router.pass_routes`.",
                &path[..path.floor_char_boundary(256)]
            ),
        )),
    }
}

pub(crate) fn is_under(path: &str, prefix: &str) -> bool {
    path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The protocol of a caller on any route, for the shape of its errors and for its upstream.
pub(crate) fn protocol(route: Option<Route>, path: &str, headers: &HeaderMap) -> Protocol {
    match route {
        Some(Route::Guarded(guarded)) => guarded.protocol(),
        _ if path.starts_with("/v1/messages") || headers.contains_key("anthropic-version") => {
            Protocol::Messages
        }
        _ => Protocol::Chat,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_guarded_route_is_guarded_even_when_all_else_is_passed() {
        for path in [
            "/v1/chat/completions/",
            "//v1//chat/./completions",
            "/V1/Chat/Completions",
            "/chat/completions",
            "/v1/v1/chat/completions",
            "/v1/%63hat/completions",
            "/v1/models/..%2Fchat%2Fcompletions",
            "/v1/embeddings/../../../v1/chat/completions",
        ] {
            let found = find(&Method::POST, path, &[String::new()]).unwrap();
            assert_eq!(
                found,
                (Route::Guarded(Guarded::Generate(Protocol::Chat)), "/v1/chat/completions".into())
            );
        }
    }

    #[test]
    fn anything_unknown_or_ambiguous_is_refused() {
        let passed = ["/v1/files".to_owned()];
        for (method, path, status) in [
            (Method::POST, "/v1/batches", 403),
            (Method::POST, "/v1/messages/batches", 403),
            (Method::POST, "/v1/models/m:generateContent", 403),
            (Method::POST, "/v1/filesystem", 403),
            (Method::GET, "/", 403),
            (Method::PUT, "/v1/messages", 405),
            (Method::POST, "/v1/files/..;/chat/completions", 400),
            (Method::POST, "/v1/files/%252e%252e/chat/completions", 400),
            (Method::POST, "/v1/files/..%5Cchat%5Ccompletions", 400),
        ] {
            assert_eq!(find(&method, path, &passed).unwrap_err().status, status, "{path}");
        }
        assert_eq!(
            find(&Method::POST, "/v1/files/F1", &passed).unwrap(),
            (Route::Passed, "/v1/files/F1".into())
        );
    }
}
