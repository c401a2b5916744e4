//! Reading and decoding a body within its bounds.

use std::{
    io::{self, Read},
    time::Duration,
};

use bytes::Bytes;
use doorward_wire::ApiError;
use http::{HeaderMap, header};
use http_body_util::{BodyExt, combinators::BoxBody};
use hyper::body::Body;
use tokio::time::timeout;

use crate::{budget::Charge, respond::error};

/// How long a caller may send nothing in the middle of a body.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const DRAIN_TIME: Duration = Duration::from_secs(10);
/// Work on more bytes than this would hold up an async thread's other requests.
const HEAVY: usize = 512 << 10;
const DECODE_STEP: u64 = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Identity,
    Gzip,
    Zstd,
}

/// A request's body. Whatever is left of it on drop is read and thrown away for a while, since a
/// client that is still sending would see a broken connection instead of our refusal.
pub(crate) struct Unread(Option<BoxBody<Bytes, io::Error>>);

impl<B> From<B> for Unread
where
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + Sync + 'static,
{
    fn from(body: B) -> Self {
        Self(Some(body.map_err(io::Error::other).boxed()))
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        if let Some(mut body) = self.0.take().filter(|body| !body.is_end_stream()) {
            tokio::spawn(timeout(DRAIN_TIME, async move {
                while let Some(Ok(_)) = body.frame().await {}
            }));
        }
    }
}

impl Unread {
    pub fn into_stream(mut self) -> Option<BoxBody<Bytes, io::Error>> {
        self.0.take()
    }

    /// The decoded body, of at most `limit` bytes.
    pub async fn read(
        mut self,
        headers: &HeaderMap,
        limit: usize,
        charge: &mut Charge,
    ) -> Result<Bytes, ApiError> {
        let encoding = Encoding::of(headers)?;
        let mut bytes = Vec::new();
        while let Some(body) = &mut self.0 {
            if bytes.len() as u64 + body.size_hint().lower() > limit as u64 {
                return Err(too_large(limit));
            }
            match timeout(IDLE_TIMEOUT, body.frame()).await {
                Err(_) => {
                    return Err(error(
                        408,
                        "request_timeout",
                        "The request's body stopped arriving.",
                    ));
                }
                Ok(Some(Err(why))) => {
                    return Err(error(
                        400,
                        "invalid_request",
                        format!("The body is broken: {why}."),
                    ));
                }
                Ok(Some(Ok(frame))) => {
                    let data = frame.into_data().unwrap_or_default();
                    charge.grow(data.len())?;
                    bytes.extend_from_slice(&data);
                }
                Ok(None) => self.0 = None,
            }
        }
        encoding.decode(bytes.into(), limit, charge)
    }
}

impl Encoding {
    pub fn of(headers: &HeaderMap) -> Result<Self, ApiError> {
        let values = headers.get_all(header::CONTENT_ENCODING).iter();
        let names: Vec<_> =
            values.map(|value| value.as_bytes().trim_ascii().to_ascii_lowercase()).collect();
        match &*names.join(&b',') {
            b"" | b"identity" => Ok(Self::Identity),
            b"gzip" | b"x-gzip" => Ok(Self::Gzip),
            b"zstd" => Ok(Self::Zstd),
            _ => Err(error(
                415,
                "unsupported_encoding",
                "The `Content-Encoding` must be gzip, zstd or none.",
            )),
        }
    }

    pub fn decode(
        self,
        bytes: Bytes,
        limit: usize,
        charge: &mut Charge,
    ) -> Result<Bytes, ApiError> {
        if self == Self::Identity {
            return Ok(bytes);
        }
        tokio::task::block_in_place(|| {
            let (mut rest, mut decoded) = (&bytes[..], Vec::new());
            while !rest.is_empty() {
                let mut frame: Box<dyn Read> = match self {
                    Self::Zstd => Box::new(
                        ruzstd::decoding::StreamingDecoder::new(&mut rest).map_err(undecodable)?,
                    ),
                    _ => Box::new(flate2::bufread::GzDecoder::new(&mut rest)),
                };
                while let count @ 1.. = frame
                    .by_ref()
                    .take(DECODE_STEP)
                    .read_to_end(&mut decoded)
                    .map_err(undecodable)?
                {
                    if decoded.len() > limit {
                        return Err(too_large(limit));
                    }
                    charge.grow(count)?;
                }
            }
            Ok(decoded.into())
        })
    }
}

/// Runs `work` on `size` bytes without holding up other requests.
pub(crate) fn compute<T>(size: usize, work: impl FnOnce() -> T) -> T {
    if size > HEAVY { tokio::task::block_in_place(work) } else { work() }
}

fn too_large(limit: usize) -> ApiError {
    error(
        413,
        "request_too_large",
        format!("The body is larger than {limit} bytes (`limits.max_body_bytes`)."),
    )
}

fn undecodable(why: impl std::fmt::Display) -> ApiError {
    error(400, "invalid_request", format!("The body does not fit its `Content-Encoding`: {why}."))
}
