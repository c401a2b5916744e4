//! The smallest correction that meets a set of demands: a support vector machine with a margin for
//! each window, solved by greedy coordinate descent on its dual.

use std::collections::HashMap;

use doorward_model::builtin::adapter::{MAX_POINTS, Point};

/// How far a demand gives way for each unit of weight, so that two which conflict meet halfway.
const SOFTNESS: f32 = 0.05;
/// Logits by which a demand may stay unmet.
const TOLERANCE: f32 = 0.03;
const MAX_STEPS: usize = 8 * MAX_POINTS;

/// A window's logit must move towards its class by at least `by`. At 0 it only must not move away,
/// and under 0 it may by that much.
#[derive(Clone)]
pub struct Demand {
    pub point: Point,
    pub is_attack: bool,
    pub by: f32,
}

impl Demand {
    fn sign(&self) -> f32 {
        if self.is_attack { 1.0 } else { -1.0 }
    }
}

/// The windows that the correction needs, with their weights.
pub fn fit(demands: &[&Demand]) -> Vec<(f32, Point)> {
    let (mut weights, mut shifts) = (vec![0.0f32; demands.len()], vec![0.0f32; demands.len()]);
    let mut likenesses: HashMap<usize, Vec<f32>> = HashMap::new();
    for _ in 0..MAX_STEPS {
        let step = |at: usize| {
            let unmet = demands[at].by - demands[at].sign() * shifts[at] - SOFTNESS * weights[at];
            (at, (unmet / (1.0 + SOFTNESS)).max(-weights[at]))
        };
        let may_move = |at: &usize| likenesses.len() < MAX_POINTS || likenesses.contains_key(at);
        let steps = (0..demands.len()).filter(may_move).map(step);
        let largest = steps.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        let Some((at, step)) = largest.filter(|(_, step)| step.abs() > TOLERANCE) else { break };
        let likeness = likenesses.entry(at).or_insert_with(|| {
            demands.iter().map(|other| demands[at].point.likeness(&other.point)).collect()
        });
        weights[at] += step;
        let signed = step * demands[at].sign();
        shifts.iter_mut().zip(likeness).for_each(|(shift, likeness)| *shift += signed * *likeness);
    }
    let used = demands.iter().zip(weights).filter(|(_, weight)| *weight > 0.0);
    used.map(|(demand, weight)| (demand.sign() * weight, demand.point.clone())).collect()
}
