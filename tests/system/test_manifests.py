"""The Compose file and the Kubernetes manifests, as their own tools read them."""

import json
import shutil
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from tests.support.servers import missing
from tests.support.stack import environment

ROOT = Path(__file__).parents[2]
SERVICES = {"edge", "auth", "keyvault", "gpu-crypto", "postgres", "redis"}


def output_of(program, *arguments):
    command = [shutil.which(program) or missing(program), *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment(), capture_output=True, text=True, check=True).stdout


def test_compose_publishes_only_edge_on_loopback_and_gives_each_service_only_its_own_secrets():
    services = json.loads(output_of("docker-compose", "config", "--format", "json"))["services"]
    assert set(services) == SERVICES | {"secrets", "model"}
    assert {name: port["host_ip"] for name, s in services.items() for port in s.get("ports", [])} == {
        "edge": "127.0.0.1"
    }
    mounts = {name: {volume.get("source", "") for volume in service["volumes"]} for name, service in services.items()}
    for name in SERVICES:
        assert {volume for volume in mounts[name] if volume.endswith(("secrets", "authority"))} == {f"{name}-secrets"}
    assert [name for name in mounts if "keys" in mounts[name]] == ["keyvault"]
    everything = json.loads(output_of("docker-compose", "--profile", "*", "config", "--format", "json"))["services"]
    assert {"gpu-crypto-cuda", "locust", "prometheus", "grafana"} <= set(everything)
    assert all(service["read_only"] and service["cap_drop"] == ["ALL"] for service in everything.values())


@pytest.mark.parametrize("overlay", ["base", "ray"])
def test_the_kubernetes_manifests_fit_their_schemas_and_every_pod_is_bounded(overlay):
    documents = list(yaml.safe_load_all(output_of("kustomize", "build", f"deploy/kubernetes/{overlay}")))
    for document in documents:
        if not document["apiVersion"].startswith(("cert-manager.io", "ray.io")):  # Their schemas are not at hand.
            kubernetes_validate.validate(document, "1.32", strict=True)
    workloads = {d["metadata"]["name"]: d["spec"] for d in documents if d["kind"] in ("Deployment", "StatefulSet")}
    assert {name: spec["replicas"] for name, spec in workloads.items()} == dict.fromkeys(SERVICES, 1) | {
        "edge": 2,
        "auth": 2,
    }
    settings = {d["metadata"]["name"] for d in documents if d["kind"] == "ConfigMap"}
    for spec in workloads.values():
        (container,) = spec["template"]["spec"]["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["readinessProbe"]
        assert container["resources"]["limits"]["memory"]
        assert {source["configMapRef"]["name"] for source in container.get("envFrom", [])} <= settings
    assert {d["metadata"]["name"] for d in documents if d["kind"] == "NetworkPolicy"} > SERVICES


def test_the_policy_for_doors_fits_its_schema():
    kubernetes_validate.validate(
        yaml.safe_load((ROOT / "deploy/kubernetes/doors.yaml").read_text()), "1.32", strict=True
    )


def test_the_maintenance_pod_fits_its_schema_and_mounts_the_claims_that_keyvault_makes():
    pod = yaml.safe_load((ROOT / "deploy/kubernetes/maintenance.yaml").read_text())
    kubernetes_validate.validate(pod, "1.32", strict=True)
    keyvault, _ = yaml.safe_load_all((ROOT / "deploy/kubernetes/base/keyvault.yaml").read_text())
    claims = {v["persistentVolumeClaim"]["claimName"] for v in pod["spec"]["volumes"] if "persistentVolumeClaim" in v}
    assert claims == {f"{each['metadata']['name']}-keyvault-0" for each in keyvault["spec"]["volumeClaimTemplates"]}
