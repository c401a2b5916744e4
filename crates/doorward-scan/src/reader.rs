//! One detector's plans and readings, through the caches. Concurrent misses share one computation.

use std::sync::Arc;

use doorward_policy::{evidence::Channel, signal::Failure};

use crate::{
    Detector, Engine, Reading, RemoteModel, ScanError, Skim, Tokens, Window,
    document::Document,
    engine::{Key, add},
    plan::Plan,
    stride,
};

/// How often a window that is refused as too long is halved.
const HALVINGS: u8 = 2;

pub(crate) struct Reader {
    pub engine: Arc<Engine>,
    pub detector: Detector,
    /// A remote model's window and overlap, in tokens.
    stride: (usize, usize),
    identity: Key,
}

/// A window that was not read to its end.
pub(crate) struct Unread {
    pub error: ScanError,
    /// The highest score of those halves that were.
    pub fragment: Option<f64>,
}

impl From<ScanError> for Unread {
    fn from(error: ScanError) -> Self {
        Self { error, fragment: None }
    }
}

impl Reader {
    pub fn new(engine: Arc<Engine>, detector: Detector, stride: (usize, usize)) -> Self {
        let identity = match &detector {
            Detector::Local(model) => format!("local {}", model.identity()),
            Detector::Remote(model) => format!("remote {stride:?} {}", model.identity()),
        };
        Self { engine, detector, stride, identity: blake3::hash(identity.as_bytes()).into() }
    }

    pub fn key(&self, channel: Channel, bytes: &[u8]) -> Key {
        blake3::Hasher::new_keyed(&self.identity)
            .update(&[channel as u8])
            .update(bytes)
            .finalize()
            .into()
    }

    /// Cuts a document into windows, for a scan of `size` bytes.
    pub async fn plan(&self, document: &Document, size: usize) -> Result<Arc<Plan>, ScanError> {
        let (text, channel) = (document.text.clone(), document.channel);
        let windows = match &self.detector {
            Detector::Local(model) => {
                let model = model.clone();
                self.engine.workers.run(size, move |pace| model.plan(&text, channel, pace)).await?
            }
            Detector::Remote(_) => stride::windows(&text, self.stride.0, self.stride.1)
                .into_iter()
                .map(|range| Window { range, tokens: Tokens::default(), skim: Skim::None })
                .collect(),
        };
        let cleared = windows.iter().filter(|window| matches!(window.skim, Skim::Cleared(_)));
        add(&self.engine.stats.windows_cleared, cleared.count());
        add(&self.engine.stats.texts_planned, 1);
        Ok(Plan::new(windows))
    }

    fn window_key(&self, document: &Document, window: &Window) -> Key {
        match &self.detector {
            Detector::Local(_) => {
                let ids: Vec<u8> =
                    window.tokens.ids.iter().flat_map(|id| id.to_le_bytes()).collect();
                self.key(document.channel, &ids)
            }
            Detector::Remote(_) => {
                self.key(document.channel, document.text[window.range.clone()].as_bytes())
            }
        }
    }

    /// The window's reading, and whether the detector gave it just now.
    pub async fn read(
        &self,
        document: &Document,
        window: &Window,
        size: usize,
    ) -> Result<(Reading, bool), Unread> {
        let (key, stats) = (self.window_key(document, window), &self.engine.stats);
        if let Some(reading) = self.engine.readings.get(&key) {
            add(&stats.windows_cached, 1);
            // Repeated text can be a long series of hits, which must not hog an async thread.
            tokio::task::coop::consume_budget().await;
            return Ok((reading, false));
        }
        let reading =
            self.engine.readings.get_or_insert_async(&key, self.ask(document, window, size));
        Ok((reading.await?, true))
    }

    /// Asks the detector, whatever the caches know.
    pub async fn ask(
        &self,
        document: &Document,
        window: &Window,
        size: usize,
    ) -> Result<Reading, Unread> {
        let channel = document.channel;
        let reading = match &self.detector {
            Detector::Local(model) => {
                let (model, ids) = (model.clone(), window.tokens.ids.clone());
                let reading = self.engine.workers.run(size, move |_| model.read(&ids, channel));
                reading.await.and_then(sane).map_err(Unread::from)
            }
            Detector::Remote(model) => {
                let score =
                    halving(&**model, &document.text[window.range.clone()], channel, HALVINGS);
                score.await.map(|score| Reading { score, marked: Vec::new() })
            }
        };
        let stats = &self.engine.stats;
        add(if reading.is_ok() { &stats.windows_read } else { &stats.windows_failed }, 1);
        reading
    }
}

fn sane(reading: Reading) -> Result<Reading, ScanError> {
    let is_sane = (0.0..=1.0).contains(&reading.score);
    if is_sane { Ok(reading) } else { Err(ScanError::unavailable("the score is no probability")) }
}

async fn halving(
    model: &dyn RemoteModel,
    text: &str,
    channel: Channel,
    left: u8,
) -> Result<f64, Unread> {
    match model.ask(text, channel).await {
        Err(error) if error.failure == Failure::Unreadable && left > 0 => {}
        settled => return Ok(settled?),
    }
    let (mut best, mut failed) = (None::<f64>, None);
    for half in stride::halves(text).into_iter().rev() {
        let score = Box::pin(halving(model, half, channel, left - 1)).await.map(Some);
        let score = score.unwrap_or_else(|unread| {
            failed = Some(unread.error);
            unread.fragment
        });
        best = best.into_iter().chain(score).reduce(f64::max);
    }
    match (failed, best) {
        (Some(error), fragment) => Err(Unread { error, fragment }),
        (None, best) => Ok(best.unwrap_or_default()),
    }
}
