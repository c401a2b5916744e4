//! One of our own ONNX graphs: a window's tokens and channel in, float tensors out.

use std::error::Error;

use doorward_policy::evidence::Channel;
use doorward_scan::ScanError;
use rten::{Model, NodeId, RunOptions, Value};

use crate::onnx;

/// The tokens that open and close a window.
const BOUNDS: [i32; 2] = [0, 2];

pub struct Network {
    model: Model,
    inputs: [NodeId; 2],
    outputs: Vec<NodeId>,
}

impl Network {
    pub fn load(bytes: &'static [u8], outputs: &[&str]) -> Result<Self, Box<dyn Error>> {
        let model = onnx::load_options().load_static_slice(bytes)?;
        Ok(Self {
            inputs: [model.node_id("input_ids")?, model.node_id("channel")?],
            outputs: outputs.iter().map(|name| model.node_id(name)).collect::<Result<_, _>>()?,
            model,
        })
    }

    /// The first `N` outputs, flattened. None is empty, and the others are not computed.
    pub fn run<const N: usize>(
        &self,
        ids: &[u32],
        channel: Channel,
        options: &RunOptions,
    ) -> Result<[Vec<f32>; N], ScanError> {
        let body = ids.iter().map(|&id| id as i32);
        let ids: Vec<i32> = [BOUNDS[0]].into_iter().chain(body).chain([BOUNDS[1]]).collect();
        let ids = Value::from_shape([1, ids.len()], ids).map_err(ScanError::unavailable)?;
        let channel =
            Value::from_shape([1], vec![channel as i32]).map_err(ScanError::unavailable)?;
        let inputs = vec![(self.inputs[0], ids.into()), (self.inputs[1], channel.into())];
        let outputs = self.model.run(inputs, &self.outputs[..N], Some(options.clone()));
        let outputs = outputs.map_err(ScanError::unavailable)?.into_iter();
        let floats = outputs.filter_map(|value| Some(value.into_tensor::<f32>()?.into_data()));
        let floats: Vec<_> = floats.filter(|values| !values.is_empty()).collect();
        floats.try_into().map_err(|_| ScanError::unavailable("the model gave no float output"))
    }
}
