"""What can be checked of deploy/ without a container engine or a cluster."""

import re
import subprocess

import kubernetes_validate
import pytest
import yaml

from tests.binary import DOORWARD, ROOT
from tests.programs import HTTP, Program, free_port

FOLDER = ROOT / "deploy/kubernetes"
KUSTOMIZATION = yaml.safe_load((FOLDER / "kustomization.yaml").read_text())
RESOURCES = [
    resource
    for name in KUSTOMIZATION["resources"]
    for resource in yaml.safe_load_all((FOLDER / name).read_text())
]
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()


def of_kind(kind):
    return [resource for resource in RESOURCES if resource["kind"] == kind]


POD = of_kind("Deployment")[0]["spec"]["template"]
CONTAINER = POD["spec"]["containers"][0]
PORTS = {port["name"]: port["containerPort"] for port in CONTAINER["ports"]}


@pytest.mark.parametrize("version", ["1.32", "1.37"])
def test_the_manifests_fit_the_schemas_which_would_catch_a_misspelling(version):
    for resource in RESOURCES:
        kubernetes_validate.validate(resource, version, strict=True)
        misspelt = {**resource, "spec": {**resource["spec"], "selectr": {}}}
        with pytest.raises(kubernetes_validate.ValidationError):
            kubernetes_validate.validate(misspelt, version, strict=True)


def test_the_manifests_name_each_other_correctly():
    labels = POD["metadata"]["labels"]
    for service in of_kind("Service"):
        assert service["spec"]["selector"] == labels
        assert all(PORTS[port["targetPort"]] == port["port"] for port in service["spec"]["ports"])
    for kind in ("Deployment", "PodDisruptionBudget"):
        assert of_kind(kind)[0]["spec"]["selector"]["matchLabels"] == labels
    scaler = of_kind("HorizontalPodAutoscaler")[0]["spec"]
    assert scaler["scaleTargetRef"]["name"] == of_kind("Deployment")[0]["metadata"]["name"]
    assert scaler["minReplicas"] > of_kind("PodDisruptionBudget")[0]["spec"]["maxUnavailable"]
    volume = POD["spec"]["volumes"][0]["configMap"]["name"]
    assert volume == KUSTOMIZATION["configMapGenerator"][0]["name"]
    assert CONTAINER["image"] == KUSTOMIZATION["images"][0]["name"]
    assert f"\nUSER {POD['spec']['securityContext']['runAsUser']}:" in DOCKERFILE


def test_the_container_s_command_starts_and_answers_its_probes(tmp_path):
    ports = {name: free_port() for name in PORTS}
    args = " ".join(CONTAINER["args"])
    args = args.replace(CONTAINER["volumeMounts"][0]["mountPath"], str(FOLDER))
    args = re.sub(r"--upstream=\S+", f"--upstream=http://127.0.0.1:{free_port()}", args)
    for name, port in PORTS.items():
        assert f"0.0.0.0:{port}" in args
        args = args.replace(f"0.0.0.0:{port}", f"127.0.0.1:{ports[name]}")
    env = {variable["name"]: "secret" for variable in CONTAINER["env"]}
    with Program(tmp_path, [DOORWARD, *args.split()], env) as pod:
        pod.wait_until("it listens", lambda: "listening on" in pod.log.read_text())
        for kind in ("startupProbe", "readinessProbe", "livenessProbe"):
            probe = CONTAINER[kind]["httpGet"]
            assert HTTP.get(f"http://127.0.0.1:{ports[probe['port']]}{probe['path']}").is_success
        pod.process.terminate()
        assert pod.process.wait(60) == 0
    assert [file.name for file in tmp_path.iterdir()] == ["log"], "its file system is read-only"


def test_the_policy_is_valid():
    assert subprocess.run([DOORWARD, "validate", FOLDER / "policy.yaml"]).returncode == 0


def test_the_image_s_build_gets_its_files_and_a_compiler_that_is_new_enough():
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", DOCKERFILE, re.MULTILINE)
    sources = set(" ".join(copies).split())
    assert sources == set(
        re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    )
    assert all((ROOT / source).exists() for source in sources)
    needed = re.search(r'rust-version = "(.+)"', (ROOT / "Cargo.toml").read_text())[1]
    assert f"FROM rust:{needed}-" in DOCKERFILE
