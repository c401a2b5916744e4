# yaml-language-server: $schema=../docs/doorward.schema.json
# Cut attacks out of requests, and judge answers too: block one that carries injected
# instructions, and mark a doubtful one. Streams are held until they have been read.
#   doorward serve --config examples/guarded-answers.yaml --upstream https://api.openai.com
recipes:
  - name: default
    signals:
      jailbreak:
        - {name: request, input: {history: true}, on_unscanned: match}
        - {name: answer, stage: response, predicate: {gte: 0.9}, on_unscanned: match}
    decisions:
      - name: withhold
        rules: {type: jailbreak, name: request}
        plugins:
          - {type: redact}
    plugins:
      - type: response_guard
        configuration:
          rules:
            - {when: {type: jailbreak, name: answer}, action: block}
            - {when: {type: jailbreak, name: answer, predicate: {gte: 0.6}}, action: annotate}
