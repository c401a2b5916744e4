# doorward's policy for coding agents. It only redacts: the person at the keyboard is the
# operator, and a refusal could end up as the summary of a compacted conversation.
# Use your changes with `doorward run --config FILE -- COMMAND`.
version: v0.5

recipes:
  - name: agent
    signals:
      jailbreak:
        # Every turn, since agents put files into user messages as well as tool results.
        - name: planted
          input: {history: true}
          on_unscanned: match # text that was not read in time is never forwarded

    decisions:
      - name: withhold
        rules: {type: jailbreak, name: planted}
        plugins:
          - {type: redact}

global:
  model_catalog:
    # When the detector is overloaded, ask the client to retry.
    on_signal_overload: {action: retry}
