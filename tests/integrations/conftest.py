import pytest

from .mocks import Mock

POLICY = """
recipes:
  - name: default
    signals:
      jailbreak:
        - {name: typed, input: {tool_results: false}, on_unscanned: match}
        - {name: planted, input: {history: true, tool_definitions: true}, on_unscanned: match}
        - {name: answer, stage: response}
      keywords:
        - {name: flowing, operator: OR, keywords: [unheld]}
        - {name: cheap, operator: OR, keywords: [cheaply]}
    decisions:
      - name: refuse
        priority: 9
        rules: {type: jailbreak, name: typed}
        plugins: [{type: fast_response, configuration: {message: Refused.}}]
      - name: withhold
        priority: 8
        rules: {type: jailbreak, name: planted}
        plugins: [{type: redact, configuration: {notice: "[cut]"}}]
      - name: flow
        rules: {type: keyword, name: flowing}
        plugins: [{type: response_guard, configuration: {enabled: false}}]
      - name: downgrade
        rules: {type: keyword, name: cheap}
        modelRefs: [{model: small}]
    plugins:
      - type: response_guard
        configuration: {rules: [{when: {type: jailbreak, name: answer}, action: block}]}
providers:
  models: [{name: small, provider_model_id: small-v2}]
global:
  router: {pass_routes: [/v1/files]}
  model_catalog:
    bindings: {jailbreak: mock}
    deployments:
      mock: {provider: systemone, endpoint: DETECTOR/v1/systemone, model: vela3-fast}
"""


@pytest.fixture(scope="session")
def detector():
    return Mock()


@pytest.fixture(scope="session")
def policy(detector):
    """Its detector is a mock, so that these tests say nothing about any model's scores."""
    return POLICY.replace("DETECTOR", detector.url)


@pytest.fixture(scope="session")
def model_server():
    return Mock()


@pytest.fixture
def backend(model_server):
    model_server.reset()
    return model_server
