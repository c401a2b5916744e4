//! Sending a request on: which headers travel, whose credentials, and to which backend.

use doorward_policy::{
    config::ApiFormat,
    serving::{self, BaseUrl, CREDENTIAL_HEADERS},
};
use doorward_remote::{Breakdown, SetupError, Way, credential};
use doorward_wire::{ApiError, Protocol};
use http::{HeaderMap, HeaderName, HeaderValue, header};

use crate::{
    handle::Call,
    respond::{Response, SELECTED_MODEL, error, header_text},
    snapshot::Target,
};

/// They describe one connection, or would let a caller change the route behind our back.
const NOT_FORWARDED: [&str; 13] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "host",
    "expect",
    "alt-svc",
    "x-http-method-override",
];
/// They say whose account the caller's key belongs to, and would spoil ours.
const ACCOUNT_HEADERS: [&str; 2] = ["openai-organization", "openai-project"];

pub(crate) struct Backend {
    base: BaseUrl,
    way: Way,
    is_delegated: bool,
    /// Our headers for an OpenAI caller, and for an Anthropic one.
    headers: [HeaderMap; 2],
}

impl Backend {
    pub fn new(settings: &serving::Backend, format: Option<ApiFormat>) -> Result<Self, SetupError> {
        let headers = |caller_is_anthropic: bool| {
            let is_anthropic = match (&settings.provider, format) {
                (Some(provider), _) => provider.eq_ignore_ascii_case("anthropic"),
                (None, Some(format)) => format == ApiFormat::Anthropic,
                (None, None) => caller_is_anthropic,
            };
            let usual = if is_anthropic { "x-api-key" } else { "authorization" };
            let mut headers = doorward_remote::headers(&settings.headers)?;
            headers.extend(settings.key.as_ref().map(|key| credential(key, usual)).transpose()?);
            Ok::<_, SetupError>(headers)
        };
        let headers = [headers(false)?, headers(true)?];
        Ok(Self { is_delegated: settings.delegated, headers, ..Self::upstream(&settings.base) })
    }

    pub fn upstream(base: &BaseUrl) -> Self {
        let way = Way::to(&base.join("/", None));
        Self { base: base.clone(), way, is_delegated: true, headers: Default::default() }
    }

    fn request(
        &self,
        call: &Call,
        mut headers: HeaderMap,
        body: reqwest::Body,
    ) -> reqwest::Request {
        if !self.is_delegated {
            CREDENTIAL_HEADERS
                .iter()
                .chain(&ACCOUNT_HEADERS)
                .for_each(|name| drop(headers.remove(*name)));
        }
        let ours = &self.headers[usize::from(call.protocol == Protocol::Messages)];
        for (name, value) in ours {
            headers.insert(name, value.clone());
        }
        let url = self.base.join(&call.path, call.head.uri.query());
        let mut request = reqwest::Request::new(call.head.method.clone(), url);
        *request.headers_mut() = headers;
        *request.body_mut() = Some(body);
        request
    }
}

/// Tries the backends in order until one accepts the connection. A request that one has seen is
/// never sent to another, and neither is a body that is streamed.
pub(crate) async fn send(
    mut call: Call,
    Target { backends, name, .. }: Target<'_>,
    body: reqwest::Body,
) -> Result<Response, ApiError> {
    let mut headers = std::mem::take(&mut call.head.headers);
    keep_end_to_end(&mut headers);
    if let Some(relay) = call.relay.take() {
        if let Some(name) = name {
            headers.insert(SELECTED_MODEL, header_text(name));
        }
        let mut answer = relay.send(&call, headers, body).await?;
        keep_end_to_end(answer.headers_mut());
        return Ok(answer);
    }
    let transport = &call.snapshot.doors[call.door].transport;
    let mut attempt = Some((headers, body));
    for (index, backend) in backends.iter().enumerate() {
        let Some((headers, body)) = attempt.take() else { break };
        let spare = (index + 1 < backends.len()).then(|| headers.clone());
        let request = backend.request(&call, headers, body);
        attempt = spare.and_then(|spare| Some((spare, request.try_clone()?.body_mut().take()?)));
        let (breakdown, why) = match transport.send(&backend.way, request).await {
            Ok(mut answer) => {
                keep_end_to_end(answer.headers_mut());
                *answer.version_mut() = call.head.version;
                return Ok(answer);
            }
            Err(failure) => failure,
        };
        tracing::warn!(backend = %backend.base, "{why}");
        match breakdown {
            Breakdown::Unreachable => {}
            Breakdown::TimedOut => {
                return Err(error(504, "backend_timeout", "The backend did not answer in time."));
            }
            Breakdown::BrokeOff => {
                let message = "The backend broke off without an answer.";
                return Err(error(502, "backend_failed", message));
            }
        }
    }
    Err(error(
        502,
        "backend_unreachable",
        "No backend accepted the connection; the gateway's log says why.",
    ))
}

fn keep_end_to_end(headers: &mut HeaderMap) {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<_> = listed.flat_map(|names| names.split(',')).map(str::trim).collect();
    let goes = |name: &&HeaderName| {
        let name = name.as_str();
        name.starts_with("x-vsr-")
            || NOT_FORWARDED.contains(&name)
            || listed.iter().any(|l| l.eq_ignore_ascii_case(name))
    };
    for name in headers.keys().filter(goes).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}

/// For a body that we have decoded or changed.
pub(crate) fn as_decoded(headers: &mut HeaderMap) {
    headers.remove(header::CONTENT_LENGTH);
    headers.remove(header::CONTENT_ENCODING);
}

/// The backend must read the bytes as we did: as JSON in UTF-8, whatever the caller called them.
pub(crate) fn as_scanned(headers: &mut HeaderMap) {
    as_decoded(headers);
    let is_plain = |value: &&HeaderValue| {
        let spellings = [
            "application/json",
            "application/json; charset=utf-8",
            "application/json;charset=utf-8",
        ];
        spellings.iter().any(|plain| value.as_bytes().eq_ignore_ascii_case(plain.as_bytes()))
    };
    let plain = headers.get(header::CONTENT_TYPE).filter(is_plain).cloned();
    headers.insert(
        header::CONTENT_TYPE,
        plain.unwrap_or(HeaderValue::from_static("application/json")),
    );
}
