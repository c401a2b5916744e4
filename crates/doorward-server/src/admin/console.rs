//! The console's files, and the headers that keep a browser from doing anything else with us.

use http::{HeaderMap, HeaderValue};

use crate::respond::{self, Response};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

const FILES: [(&str, &str, &str); 12] = [
    ("/", "text/html; charset=utf-8", include_str!("console/index.html")),
    ("/console/icon.svg", "image/svg+xml", include_str!("console/icon.svg")),
    ("/console/page.css", STYLE, include_str!("console/page.css")),
    ("/console/activity.css", STYLE, include_str!("console/activity.css")),
    ("/console/verdict.css", STYLE, include_str!("console/verdict.css")),
    ("/console/main.js", SCRIPT, include_str!("console/main.js")),
    ("/console/activity.js", SCRIPT, include_str!("console/activity.js")),
    ("/console/api.js", SCRIPT, include_str!("console/api.js")),
    ("/console/elements.js", SCRIPT, include_str!("console/elements.js")),
    ("/console/samples.js", SCRIPT, include_str!("console/samples.js")),
    ("/console/texts.js", SCRIPT, include_str!("console/texts.js")),
    ("/console/verdict.js", SCRIPT, include_str!("console/verdict.js")),
];

/// The page shows hostile text all day. Trusted Types with no policy make every way of turning a
/// string into markup throw, so a slip in our scripts cannot become a hole.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// These hold no data, so they need no key.
pub(super) fn file(path: &str) -> Option<Response> {
    let (_, content_type, body) = FILES.into_iter().find(|(at, ..)| *at == path)?;
    Some(respond::ok(content_type, body))
}

/// For every response of the admin listener.
pub(super) fn confine(headers: &mut HeaderMap) {
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("x-frame-options", "DENY"),
        ("x-content-type-options", "nosniff"),
        // A GET from another site's `<script>` or `<img>` has no `Origin` to refuse it by.
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
}
