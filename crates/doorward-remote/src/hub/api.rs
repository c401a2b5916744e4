//! Requests to the hub. Nothing in a reply becomes part of a path before it is checked.

use http::{Method, StatusCode, header};
use reqwest::Response;
use serde::Deserialize;
use url::Url;

use super::{Fault, is_hash, settings::Settings};
use crate::{SetupError, client, describe};

const MAX_REDIRECTS: usize = 5;
const MAX_LISTING_BYTES: usize = 16 << 20;

pub struct Api<'a> {
    client: reqwest::Client,
    settings: &'a Settings,
    id: &'a str,
}

/// What the hub says of a file before it is downloaded.
pub struct File {
    pub name: String,
    /// Its name in the cache: the SHA-256 of a large file, or Git's id for a small one.
    pub hash: Option<String>,
    pub size: Option<u64>,
}

#[derive(Deserialize)]
struct Listing {
    sha: String,
    siblings: Vec<Sibling>,
}

#[derive(Deserialize)]
struct Sibling {
    rfilename: String,
}

impl<'a> Api<'a> {
    pub fn new(settings: &'a Settings, id: &'a str) -> Result<Self, SetupError> {
        let builder = client(None)?.user_agent(concat!("doorward/", env!("CARGO_PKG_VERSION")));
        let client = builder
            .read_timeout(settings.silence)
            .build()
            .map_err(|error| SetupError(describe(error)))?;
        Ok(Self { client, settings, id })
    }

    /// The commit that `revision` stands for, and the names of its files.
    pub async fn list(&self, revision: &str) -> Result<(String, Vec<String>), Fault> {
        let path = format!("api/models/{}/revision/{}", self.id, revision.replace('/', "%2F"));
        let mut response = self.send(Method::GET, &path).await?;
        let mut body = Vec::new();
        while body.len() <= MAX_LISTING_BYTES
            && let Some(chunk) = response.chunk().await.map_err(unreachable)?
        {
            body.extend_from_slice(&chunk);
        }
        // A captive portal or a proxy's error page ends up here.
        let listing = serde_json::from_slice::<Listing>(&body)
            .ok()
            .filter(|listing| is_hash(&listing.sha, 40));
        let listing =
            listing.ok_or(Fault::Unreachable("the hub's reply is not a list of files".into()))?;
        if is_hash(revision, 40) && listing.sha != revision {
            return Err(Fault::Final(format!(
                "the hub offered commit {} for {revision}",
                listing.sha
            )));
        }
        Ok((listing.sha, listing.siblings.into_iter().map(|sibling| sibling.rfilename).collect()))
    }

    pub async fn describe(&self, commit: &str, name: &str) -> Result<File, Fault> {
        let response =
            self.send(Method::HEAD, &format!("{}/resolve/{commit}/{name}", self.id)).await?;
        if text(&response, "x-repo-commit").is_some_and(|served| served != commit) {
            return Err(Fault::Final(format!(
                "the hub offered {name} from another commit than {commit}"
            )));
        }
        // The plain headers of a redirect describe the redirect.
        let plain = |name| text(&response, name).filter(|_| response.status().is_success());
        let tag = text(&response, "x-linked-etag").or(plain("etag"));
        let hash = tag.map(|tag| tag.trim_start_matches("W/").trim_matches('"'));
        let size = text(&response, "x-linked-size").or(plain("content-length"));
        Ok(File {
            name: name.into(),
            hash: hash.filter(|hash| is_hash(hash, 40) || is_hash(hash, 64)).map(String::from),
            size: size.and_then(|size| size.parse().ok()),
        })
    }

    pub async fn open(&self, commit: &str, name: &str) -> Result<Response, Fault> {
        self.send(Method::GET, &format!("{}/resolve/{commit}/{name}", self.id)).await
    }

    /// Follows redirects, with the token for the hub alone. `HEAD` stops once it has a hash,
    /// because the storage behind it tags files in its own way.
    async fn send(&self, method: Method, path: &str) -> Result<Response, Fault> {
        let hub = &self.settings.endpoint;
        let mut url = hub.clone();
        url.set_path(&format!("{}/{path}", hub.path().trim_end_matches('/')));
        for _ in 0..=MAX_REDIRECTS {
            let is_hub = url.origin() == hub.origin();
            let mut request = self
                .client
                .request(method.clone(), url.clone())
                .header(header::ACCEPT_ENCODING, "identity");
            if let Some(token) = self.settings.authorization.as_ref().filter(|_| is_hub) {
                request = request.header(header::AUTHORIZATION, token);
            }
            let response = request.send().await.map_err(unreachable)?;
            if response.status().is_success() {
                return Ok(response);
            } else if !response.status().is_redirection() {
                return Err(refusal(&response, is_hub));
            } else if method == Method::HEAD && text(&response, "x-linked-etag").is_some() {
                return Ok(response);
            }
            url = redirect(&url, &response)?;
        }
        Err(Fault::Unreachable(format!("the hub redirected more than {MAX_REDIRECTS} times")))
    }
}

fn text<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn redirect(from: &Url, response: &Response) -> Result<Url, Fault> {
    text(response, "location")
        .and_then(|location| from.join(location).ok())
        .filter(|to| to.scheme() == "https" || to.scheme() == from.scheme())
        .ok_or(Fault::Final("the hub redirected to an invalid or unencrypted address".into()))
}

pub fn unreachable(error: reqwest::Error) -> Fault {
    Fault::Unreachable(format!("the hub cannot be reached ({})", describe(error)))
}

fn refusal(response: &Response, is_hub: bool) -> Fault {
    let status = response.status();
    Fault::Final(match (text(response, "x-error-code"), status) {
        (Some("GatedRepo"), _) => {
            "is gated; accept its terms on its Hugging Face page, and set HF_TOKEN to a token of that account".into()
        }
        (Some("RevisionNotFound"), _) => "has no such `revision`".into(),
        (Some("EntryNotFound"), _) => "lacks a file that the hub lists for it".into(),
        // The hub answers 401 for a repository that does not exist, so as not to reveal private ones.
        (_, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) if is_hub => format!(
            "is not a folder, and Hugging Face has no such model or denies access ({status}); \
             check the name, and set HF_TOKEN if it is private or gated"
        ),
        _ => return Fault::Unreachable(format!("the hub answered {status}")),
    })
}
