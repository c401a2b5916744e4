# yaml-language-server: $schema=../docs/doorward.schema.json
# Use another ONNX classifier in place of the built-in detector. This one is English only, and is
# downloaded from Hugging Face on the first start; `artifact` can also be a folder.
#   doorward serve --config examples/own-model.yaml --upstream https://api.openai.com
recipes:
  - name: default
    signals:
      jailbreak:
        - {name: attack, on_unscanned: match}
    decisions:
      - name: refuse
        rules: {type: jailbreak, name: attack}
        plugins:
          - {type: fast_response}

global:
  model_catalog:
    bindings: {jailbreak: protectai}
    deployments:
      protectai:
        provider: model_runtime
        artifact: protectai/deberta-v3-base-prompt-injection-v2
        revision: main # a commit pins it, and then starts need no network
        positive_labels: [INJECTION]
        threshold: 0.9
