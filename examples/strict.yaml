# yaml-language-server: $schema=../docs/doorward.schema.json
# Forward only what was read in full and found clean. Images, PDFs and server-held history are
# refused, tool definitions are read too, and a refusal is an HTTP error.
#   doorward serve --config examples/strict.yaml --upstream https://api.openai.com
recipes:
  - name: strict
    signals:
      jailbreak:
        - name: anything
          predicate: {gte: 0.6}
          input: {history: true, tool_definitions: true}
          on_unread: match
          on_unscanned: match
          timeout_ms: 20000
    decisions:
      - name: refuse
        rules: {type: jailbreak, name: anything}
        plugins:
          - type: fast_response
            configuration: {block: true, message: The security policy refused this request.}

global:
  model_catalog:
    on_signal_overload: {action: retry}
    deployments:
      primary: {provider: builtin, skim: false}
