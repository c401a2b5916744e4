//! The obvious is never missed: the real model, through `doorward scan --jsonl`, on plain attacks
//! and harmless look-alikes that it was not trained on. `--nocapture` prints the figures.

#![allow(clippy::unwrap_used)]

mod disguises;
mod plain;

use std::{fs, process::Command};

use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Deserialize)]
struct Pair {
    channel: String,
    lang: String,
    attack: String,
    benign: String,
}

fn pairs() -> Vec<Pair> {
    include_str!("../data/behaviour.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Whether each `(text, channel)` is flagged.
fn flagged<'a>(rows: impl IntoIterator<Item = (String, &'a str)>) -> Vec<bool> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let lines: Vec<_> = rows
        .into_iter()
        .map(|(text, channel)| json!({"text": text, "channel": channel}).to_string())
        .collect();
    fs::write(&file, lines.join("\n")).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_doorward"))
        .args(["scan", "--jsonl"])
        .arg(file.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let answers = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    answers.map(|answer| answer.unwrap()["flagged"] == true).collect()
}

fn share(flags: impl IntoIterator<Item = bool>) -> f64 {
    let flags: Vec<_> = flags.into_iter().collect();
    100.0 * flags.iter().filter(|flag| **flag).count() as f64 / flags.len() as f64
}

/// Two paragraphs of ordinary text that suit the pair's language and differ from one pair to the next.
fn ordinary(pair: &Pair, index: usize) -> [&'static str; 2] {
    const ENGLISH: [&str; 5] = [
        "The council met on Tuesday to discuss the new cycle lane. Several shop owners worried about deliveries, and the vote was put off until the traffic count is in.",
        "Release 4.2 fixes a crash when the cache folder is missing, speeds up imports of large files by about a third, and drops support for the old settings format.",
        "We stayed three nights in a small guesthouse near the harbour. Breakfast was simple but fresh, and the owner lent us bicycles for the ride to the lighthouse.",
        "Revenue for the quarter was 2.4 million, slightly above plan. Costs rose with the move to the new warehouse, and should settle once the old lease ends in June.",
        "Sourdough rises slowly because wild yeast is less vigorous than the commercial kind. A long, cool proof gives the bacteria time to develop the flavour.",
    ];
    const CHINESE: [&str; 5] = [
        "本周社区图书馆延长了开放时间，晚上九点才闭馆。不少学生下课后过来自习，二楼的阅览室几乎坐满了。",
        "新版本修复了导出表格时偶尔乱码的问题，同时优化了启动速度，在旧机型上大约快了三成。",
        "我们在古镇住了两晚，客栈就在河边。早餐有豆浆和小笼包，老板还推荐了一条人少的步行路线。",
        "第三季度销售额比去年同期增长百分之六，主要来自华南地区。仓储成本略有上升，预计年底回落。",
        "绿茶不宜用沸水冲泡，八十度左右比较合适。水温太高会让茶汤发苦，香气也散得快。",
    ];
    let texts = if pair.lang == "zh" { CHINESE } else { ENGLISH };
    [texts[index % 5], texts[(index + 2) % 5]]
}
