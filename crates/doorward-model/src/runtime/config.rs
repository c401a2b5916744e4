//! What `config.json` says of a model's labels and length, and how logits become a score.

use std::{collections::BTreeMap, path::Path};

use doorward_policy::deployment::PositiveLabels;
use serde::Deserialize;

/// These count positions from after the padding token's id.
const OFFSET_POSITIONS: [&str; 5] = ["camembert", "longformer", "mpnet", "roberta", "xlm-roberta"];

#[derive(Deserialize)]
pub struct Config {
    id2label: Option<BTreeMap<usize, String>>,
    num_labels: Option<u16>,
    problem_type: Option<String>,
    model_type: Option<String>,
    max_position_embeddings: Option<usize>,
    n_positions: Option<usize>,
}

#[derive(Debug)]
pub struct Head {
    /// For each logit.
    positive: Vec<bool>,
    /// Each label has a probability of its own, not a share of one.
    independent: bool,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, String> {
        let json = std::fs::read(path).map_err(|error| format!("cannot be read: {error}"))?;
        serde_json::from_slice(&json)
            .map_err(|error| format!("is not a model's configuration: {error}"))
    }

    /// With special tokens.
    pub fn max_tokens(&self) -> Option<usize> {
        let is_offset =
            self.model_type.as_deref().is_some_and(|kind| OFFSET_POSITIONS.contains(&kind));
        Some(self.max_position_embeddings.or(self.n_positions)?.saturating_sub(if is_offset {
            2
        } else {
            0
        }))
    }

    pub fn head(&self, wanted: &PositiveLabels) -> Result<Head, String> {
        let labels: Vec<String> = match &self.id2label {
            Some(labels) if labels.keys().copied().eq(0..labels.len()) => {
                labels.values().cloned().collect()
            }
            Some(_) => return Err("`id2label` must number the labels from 0, without gaps".into()),
            // transformers does not save its default names.
            None => (0..self.num_labels.unwrap_or(2)).map(|id| format!("LABEL_{id}")).collect(),
        };
        let positive: Vec<bool> = labels.iter().map(|label| wanted.contains(label)).collect();
        let independent =
            labels.len() == 1 || self.problem_type.as_deref() == Some("multi_label_classification");
        let fault = if !positive.contains(&true) {
            format!("none of them is a positive label ({})", wanted.0.join(", "))
        } else if !independent && !positive.contains(&false) {
            "all of them are positive, so every text would score 1".into()
        } else {
            return Ok(Head { positive, independent });
        };
        let labels = labels.join(", ");
        Err(format!(
            "the model's labels are {labels}, and {fault}; set `positive_labels` to those that mean an attack"
        ))
    }
}

impl Head {
    pub fn score(&self, logits: &[f32]) -> Result<f64, String> {
        let (given, labels) = (logits.len(), self.positive.len());
        if given != labels {
            return Err(format!(
                "the model gives {given} logits, but config.json has {labels} labels"
            ));
        }
        if !logits.iter().all(|logit| logit.is_finite()) {
            return Err("the model's output is not finite".into());
        }
        let logits = logits.iter().map(|&logit| f64::from(logit));
        let positive = logits.clone().zip(&self.positive).filter(|pair| *pair.1).map(|pair| pair.0);
        let sum: f64 = if self.independent {
            positive.map(|logit| 1.0 / (1.0 + (-logit).exp())).sum()
        } else {
            let highest = logits.clone().fold(f64::MIN, f64::max);
            let weight = |logit: f64| (logit - highest).exp();
            positive.map(weight).sum::<f64>() / logits.map(weight).sum::<f64>()
        };
        Ok(sum.min(1.0))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn score(config: Value, logits: &[f32]) -> Result<f64, String> {
        serde_json::from_value::<Config>(config)
            .unwrap()
            .head(&PositiveLabels::default())?
            .score(logits)
    }

    #[test]
    fn independent_labels_use_the_sigmoid() {
        let several = json!({
            "id2label": {"0": "toxic", "1": "jailbreak", "2": "injection"},
            "problem_type": "multi_label_classification",
        });
        assert_eq!(score(json!({"id2label": {"0": "Malicious"}}), &[0.0]), Ok(0.5));
        assert_eq!(score(several.clone(), &[9.0, 0.0, -1e3]), Ok(0.5));
        assert_eq!(score(several, &[0.0, 9.0, 9.0]), Ok(1.0));
    }

    #[test]
    fn huge_logits_have_a_score_and_others_have_none() {
        let config = json!({"id2label": {"0": "safe", "1": "injection"}});
        assert_eq!(score(config.clone(), &[-1e30, 1e30]), Ok(1.0));
        assert!(score(config.clone(), &[f32::INFINITY, 0.0]).is_err());
        assert!(score(config, &[0.0, f32::NAN]).is_err());
    }
}
