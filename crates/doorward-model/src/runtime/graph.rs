//! Token ids to logits.

use std::{error::Error, fs};

use rten::{Model, NodeId, Value};

use super::folder::Files;
use crate::onnx;

pub struct Graph {
    model: Model,
    inputs: Vec<(NodeId, Input)>,
    logits: NodeId,
}

enum Input {
    Ids,
    /// The same value for every token.
    Filled(i32),
}

impl Graph {
    pub fn read(files: &Files) -> Result<Self, String> {
        let model =
            load(files).map_err(|error| format!("cannot be loaded as an ONNX model: {error}"))?;
        let input = |&id: &NodeId| match model
            .node_info(id)
            .and_then(|node| node.name())
            .unwrap_or_default()
        {
            "input_ids" => Ok((id, Input::Ids)),
            "attention_mask" => Ok((id, Input::Filled(1))),
            "token_type_ids" => Ok((id, Input::Filled(0))),
            other => Err(format!(
                "takes an input named `{other}`; only input_ids, attention_mask and token_type_ids are supplied"
            )),
        };
        let inputs = model.input_ids().iter().map(input).collect::<Result<Vec<_>, _>>()?;
        if !inputs.iter().any(|(_, input)| matches!(input, Input::Ids)) {
            return Err("has no input named `input_ids`".into());
        }
        let logits = model
            .find_node("logits")
            .or(model.output_ids().first().copied())
            .ok_or("has no output")?;
        Ok(Self { model, inputs, logits })
    }

    pub fn logits(&self, ids: &[u32]) -> Result<Vec<f32>, String> {
        let mut inputs = Vec::new();
        for (node, input) in &self.inputs {
            let values = match *input {
                Input::Ids => ids.iter().map(|id| id.cast_signed()).collect(),
                Input::Filled(value) => vec![value; ids.len()],
            };
            let value =
                Value::from_shape([1, ids.len()], values).map_err(|error| error.to_string())?;
            inputs.push((*node, value.into()));
        }
        let run = |options: &rten::RunOptions| {
            self.model.run_n(inputs, [self.logits], Some(options.clone()))
        };
        let [output] = onnx::on_model_thread(run).map_err(|error| error.to_string())?;
        if output.clone().into_shape_vec::<f32, 3>().is_ok() {
            return Err(
                "the model gives values for each token, so it is not a sequence classifier".into(),
            );
        }
        Ok(output
            .into_tensor::<f32>()
            .ok_or("the model's output is not floating-point")?
            .into_data())
    }
}

fn load(files: &Files) -> Result<Model, Box<dyn Error>> {
    let mut options = onnx::load_options();
    if files.weights.is_empty() {
        return Ok(options.load_file(&files.model)?);
    }
    // The library looks for weights beside the target of a link, and in the hub's cache they are not there.
    for path in &files.weights {
        options.external_data(
            &path.file_name().unwrap_or_default().to_string_lossy(),
            fs::read(path)?,
        );
    }
    Ok(options.load(fs::read(&files.model)?)?)
}
