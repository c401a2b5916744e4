//! The HTTP client, and the keys that it presents.

use std::{collections::BTreeMap, error::Error, path::Path, sync::Arc, time::Duration};

use doorward_policy::serving::{Key, KeySource};
use http::{HeaderMap, HeaderName, HeaderValue};
use rustls::{
    crypto::CryptoProvider,
    pki_types::{CertificateDer, pem::PemObject},
};

use crate::SetupError;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Under the five seconds after which uvicorn, Node and llama.cpp close an idle connection, so
/// that a request is not sent into one that is just closing.
pub(crate) const POOL_IDLE: Duration = Duration::from_secs(4);

/// For both ends of TLS. It has no post-quantum key exchange, but unlike the provider that does,
/// it builds wherever there is a C compiler.
#[allow(deprecated)]
pub fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// A client that follows no redirect and decodes nothing, honours the proxy variables, and trusts
/// the system's certificates and those in `ca_file`. A system with none can still speak plain HTTP.
pub fn client(ca_file: Option<&Path>) -> Result<reqwest::ClientBuilder, SetupError> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if let Some(file) = ca_file {
        let unusable = |why: String| SetupError(format!("{}: {why}", file.display()));
        let certificates: Vec<_> = CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .map_err(|error| unusable(error.to_string()))?;
        if roots.add_parsable_certificates(certificates).0 == 0 {
            return Err(unusable("no PEM certificate found".into()));
        }
    }
    let mut tls = rustls::ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .map_err(|error| SetupError(error.to_string()))?
        .with_root_certificates(roots)
        .with_no_client_auth();
    tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(POOL_IDLE))
}

pub fn headers(written: &BTreeMap<String, String>) -> Result<HeaderMap, SetupError> {
    let header =
        |(name, value): (&String, &String)| match (name.parse::<HeaderName>(), value.parse()) {
            (Ok(name), Ok(value)) => Ok((name, value)),
            _ => Err(SetupError(format!("header `{name}` is not valid"))),
        };
    written.iter().map(header).collect()
}

/// Reads `key` and makes its header. `usual` is the header that the server's kind expects.
pub fn credential(key: &Key, usual: &str) -> Result<(HeaderName, HeaderValue), SetupError> {
    let (origin, secret) = match &key.source {
        KeySource::Env(name) => {
            (format!("${name}"), std::env::var(name).map_err(|_| "is not set".into()))
        }
        KeySource::File(file) => (
            file.display().to_string(),
            std::fs::read_to_string(file).map_err(|error| format!("cannot be read: {error}")),
        ),
    };
    let unusable = |why: &str| SetupError(format!("the key in {origin} {why}"));
    let secret = secret.map_err(|why: String| unusable(&why))?;
    let secret = secret.trim_start_matches('\u{feff}').trim();
    if secret.is_empty() {
        return Err(unusable("is empty"));
    }
    let (name, value) = key.header(usual, secret);
    match (HeaderName::try_from(name), HeaderValue::try_from(value)) {
        (Ok(name), Ok(mut value)) => {
            value.set_sensitive(true);
            Ok((name, value))
        }
        _ => Err(unusable("must be one line of text")),
    }
}

/// A failed call's causes, without its URL, which may hold a key.
pub fn describe(error: reqwest::Error) -> String {
    causes(&error.without_url())
}

pub(crate) fn causes(error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
