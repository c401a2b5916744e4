# The replicas' policy: refuse a typed attack, and cut out any other. `doorward init` explains it.
recipes:
  - name: default
    signals:
      jailbreak:
        - {name: typed, input: {tool_results: false}, on_unscanned: match}
        - {name: planted, input: {history: true}, on_unscanned: match}
    decisions:
      - name: refuse
        priority: 1000
        rules: {type: jailbreak, name: typed}
        plugins:
          - type: fast_response
            configuration:
              message: >-
                This message was blocked by the security policy because it looks like a
                prompt injection. Please rephrase it; the conversation can continue.
      - name: withhold
        priority: 900
        rules: {type: jailbreak, name: planted}
        plugins:
          - {type: redact}
global:
  model_catalog:
    on_signal_overload: {action: retry}
