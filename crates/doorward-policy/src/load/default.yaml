# doorward's default policy. Check your changes with `doorward validate FILE`,
# and use them with `doorward serve --config FILE --upstream URL`.
version: v0.5

listeners:
  - {name: main, address: 127.0.0.1, port: 8899}

recipes:
  - name: default
    signals:
      jailbreak:
        # What the user typed in this turn.
        - name: typed
          input: {tool_results: false}
          on_unscanned: match # text that was not read in time is never forwarded
        # Tool results, documents and earlier turns.
        - name: planted
          input: {history: true}
          on_unscanned: match

    decisions:
      # A typed attack gets this answer, and no model sees it.
      - name: refuse
        priority: 1000
        rules: {type: jailbreak, name: typed}
        plugins:
          - type: fast_response
            configuration:
              message: >-
                This message was blocked by the security policy because it looks like a
                prompt injection. Please rephrase it; the conversation can continue.
      # Any other attack is cut out, and the conversation goes on.
      - name: withhold
        priority: 900
        rules: {type: jailbreak, name: planted}
        plugins:
          - {type: redact}

global:
  model_catalog:
    # When the detector is overloaded, ask the client to retry.
    on_signal_overload: {action: retry}
