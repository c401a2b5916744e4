# The built-in detector with every window read by the encoder, to measure what the skim costs.
global:
  model_catalog:
    deployments: {primary: {provider: builtin, skim: false}}
