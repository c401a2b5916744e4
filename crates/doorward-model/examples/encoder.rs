//! Times the encoder alone, on one thread: `encoder RUNS TEXT...` prints a JSON line for each text.
//! `bench/run` gives the same token ids to ONNX Runtime.

use std::{env, error::Error, time::Instant};

use doorward_model::builtin::Builtin;
use doorward_policy::{config::ScanWindow, deployment::BUILTIN_WINDOW, evidence::Channel};
use doorward_scan::LocalModel;
use serde_json::json;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let runs: usize = arguments.next().ok_or("usage: encoder RUNS TEXT...")?.parse()?;
    let model = Builtin::load(ScanWindow::default(), false)?;
    for text in arguments {
        let mut ids = model.token_ids(&text)?;
        // Two more tokens open and close the window.
        ids.truncate(BUILTIN_WINDOW.0 - 2);
        let mut seconds = Vec::with_capacity(runs);
        for _ in 0..runs {
            let start = Instant::now();
            model.read(&ids, Channel::User)?;
            seconds.push(start.elapsed().as_secs_f64());
        }
        let sha256 = model.id().encoder_sha256;
        println!("{}", json!({"ids": ids, "seconds": seconds, "sha256": sha256}));
    }
    Ok(())
}
