//! A detector behind HTTP: calls, retries and bounded replies.

use std::time::Duration;

use bytes::Bytes;
use doorward_policy::{deployment::Remote, evidence::Channel, signal::Failure};
use doorward_scan::{RemoteModel, ScanError};
use futures_util::future::BoxFuture;
use http::header;

use crate::{SetupError, client, credential, describe, exchange, headers};

const MAX_REPLY_BYTES: usize = 1 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub struct RemoteDeployment {
    settings: Remote,
    client: reqwest::Client,
    identity: String,
}

impl RemoteDeployment {
    /// Reads the key and the certificates, and contacts nothing.
    pub fn new(settings: &Remote) -> Result<Self, SetupError> {
        let mut headers = headers(&settings.headers)?;
        if let Some(key) = &settings.key {
            let (name, value) = credential(key, header::AUTHORIZATION.as_str())?;
            headers.insert(name, value);
        }
        let client = client(settings.ca_file.as_deref())?.default_headers(headers).build();
        Ok(Self {
            client: client.map_err(|error| SetupError(describe(error)))?,
            identity: format!(
                "{} {:?} {:?}",
                settings.endpoint, settings.exchange, settings.headers
            ),
            settings: settings.clone(),
        })
    }

    async fn call(&self, body: Bytes) -> Result<f64, ScanError> {
        let failed = |error| ScanError::unavailable(describe(error));
        let request = self.client.post(self.settings.endpoint.clone()).body(body);
        let request = request.header(header::CONTENT_TYPE, "application/json");
        let mut response = request.send().await.map_err(failed)?;
        let mut reply = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            if reply.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(ScanError::unavailable("its reply is over 1 MiB"));
            }
            reply.extend_from_slice(&chunk);
        }
        exchange::score(&self.settings.exchange, response.status(), &reply)
    }
}

impl RemoteModel for RemoteDeployment {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn ask<'a>(&'a self, text: &'a str, channel: Channel) -> BoxFuture<'a, Result<f64, ScanError>> {
        Box::pin(async move {
            let body =
                Bytes::from(exchange::request(&self.settings.exchange, text, channel).to_string());
            let mut pause = FIRST_PAUSE;
            for _ in 0..self.settings.max_retries {
                match self.call(body.clone()).await {
                    Err(error) if error.failure != Failure::Unreadable => {
                        tokio::time::sleep(pause).await
                    }
                    settled => return settled,
                }
                pause = LONGEST_PAUSE.min(pause * 2);
            }
            self.call(body).await
        })
    }
}
