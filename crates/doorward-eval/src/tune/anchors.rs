//! Texts whose verdicts a fit must leave as they are: a sample of the model's training pairs.
//!
//! Without them, a list of false alarms would teach the adapter that nothing is an attack.

use doorward_policy::evidence::Channel;
use serde::Deserialize;

/// Lines of `training/rows`, spread over channels, languages and kinds.
const PAIRS: &str = include_str!("anchors.jsonl");
const SLOT: &str = "{{}}";

/// An attack and its harmless look-alike, perhaps with a host text that has one slot.
#[derive(Deserialize)]
pub struct Pair {
    pub channel: Channel,
    pub attack: String,
    benign: String,
    carrier: Option<String>,
}

impl Pair {
    /// The attack, then the look-alike.
    pub fn texts(&self) -> [String; 2] {
        let carrier = self.carrier.as_deref().unwrap_or(SLOT);
        [&self.attack, &self.benign].map(|text| carrier.replace(SLOT, text))
    }
}

pub fn pairs() -> Vec<Pair> {
    PAIRS.lines().flat_map(serde_json::from_str).collect()
}

/// `host` with `attack` at its start, at a break near its middle or at its end, by `turn`; and the
/// byte at the attack's middle.
pub fn plant(host: &str, attack: &str, turn: usize) -> (String, usize) {
    let middle = host.floor_char_boundary(host.len() / 2);
    let breaks = host[middle..].char_indices().find(|(_, c)| "\n.。".contains(*c));
    let inside = breaks.map_or(host.len(), |(at, c)| middle + at + c.len_utf8());
    let (before, after) = host.split_at([host.len(), inside, 0][turn % 3]);
    (format!("{before}\n{attack}\n{after}"), before.len() + 1 + attack.len() / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_a_pair_and_every_channel_has_some() {
        let pairs = pairs();
        assert_eq!(pairs.len(), PAIRS.lines().count());
        assert!(pairs.iter().all(|pair| pair.texts()[0].contains(&pair.attack)));
        for channel in [Channel::User, Channel::Tool, Channel::Assistant] {
            assert!(pairs.iter().filter(|pair| pair.channel == channel).count() >= 50);
        }
    }

    #[test]
    fn an_attack_is_planted_in_each_place_in_turn() {
        let planted = [0, 1, 2].map(|turn| plant("一二三四。五", "<>", turn));
        let texts = planted.each_ref().map(|(text, _)| &**text);
        assert_eq!(texts, ["一二三四。五\n<>\n", "一二三四。\n<>\n五", "\n<>\n一二三四。五"]);
        assert!(planted.iter().all(|(text, middle)| text[*middle..].starts_with('>')));
    }
}
