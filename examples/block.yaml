# yaml-language-server: $schema=../docs/doorward.schema.json
# Refuse every request that holds an attack, typed or planted, now or in an earlier turn.
#   doorward serve --config examples/block.yaml --upstream https://api.openai.com
recipes:
  - name: default
    signals:
      jailbreak:
        - name: attack
          predicate: {gte: 0.8}
          input: {history: true}
    decisions:
      - name: refuse
        rules: {type: jailbreak, name: attack}
        plugins:
          - type: fast_response
            configuration:
              message: Sorry, that request looks like a prompt injection, so it was not answered.
