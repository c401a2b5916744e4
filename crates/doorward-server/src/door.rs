//! A listener's keys and certificate.

use std::{fs, path::Path, sync::Arc};

use doorward_policy::{
    config::ServerTls,
    serving::{CREDENTIAL_HEADERS, Listener},
};
use doorward_remote::Transport;
use http::{HeaderMap, HeaderValue};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio_rustls::TlsAcceptor;

use crate::ServeError;

/// For callers whose usual header carries their own key to the backend.
const OWN_HEADER: &str = "x-doorward-key";

pub(crate) struct Door {
    pub keys: Keys,
    pub tls: Option<TlsAcceptor>,
    /// Calls backends with this listener's timeout.
    pub transport: Transport,
}

/// Hashes, which compare in constant time. With none, everybody may enter.
#[derive(Default)]
pub(crate) struct Keys(Vec<blake3::Hash>);

impl Door {
    pub fn new(listener: &Listener) -> Result<Self, ServeError> {
        let mut keys = listener.api_keys.clone();
        for file in &listener.api_key_files {
            let text = fs::read_to_string(file).map_err(|error| unusable(file, error))?;
            let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
            let before = keys.len();
            keys.extend(
                lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(Into::into),
            );
            if keys.len() == before {
                return Err(unusable(file, "it holds no key"));
            }
        }
        Ok(Self {
            keys: Keys::new(&keys),
            tls: listener.tls.as_ref().map(acceptor).transpose()?,
            transport: Transport::new(listener.timeout)?,
        })
    }
}

impl Keys {
    pub fn new(keys: &[String]) -> Self {
        Self(keys.iter().map(|key| blake3::hash(key.trim().as_bytes())).collect())
    }

    /// Whether the request may enter. Every header that held one of our keys is removed.
    pub fn admit(&self, headers: &mut HeaderMap) -> bool {
        let mut is_admitted = self.0.is_empty();
        if !is_admitted {
            for name in CREDENTIAL_HEADERS.into_iter().chain([OWN_HEADER]) {
                if headers.get_all(name).iter().any(|value| self.has(value)) {
                    is_admitted = true;
                    headers.remove(name);
                }
            }
        }
        headers.remove(OWN_HEADER);
        is_admitted
    }

    fn has(&self, value: &HeaderValue) -> bool {
        let key = match value.as_bytes().split_at_checked("bearer ".len()) {
            Some((scheme, key)) if scheme.eq_ignore_ascii_case(b"bearer ") => key,
            _ => value.as_bytes(),
        };
        self.0.contains(&blake3::hash(key.trim_ascii()))
    }
}

fn acceptor(files: &ServerTls) -> Result<TlsAcceptor, ServeError> {
    let chain = CertificateDer::pem_file_iter(&files.cert_file).and_then(Iterator::collect);
    let chain = chain.map_err(|error| unusable(&files.cert_file, error))?;
    let key = PrivateKeyDer::from_pem_file(&files.key_file)
        .map_err(|error| unusable(&files.key_file, error))?;
    let mut config = rustls::ServerConfig::builder_with_provider(doorward_remote::crypto())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| unusable(&files.cert_file, error))?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

fn unusable(file: &Path, why: impl std::fmt::Display) -> ServeError {
    ServeError(format!("{} cannot be used: {why}", file.display()))
}
