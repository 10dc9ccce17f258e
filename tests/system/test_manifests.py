"""The Compose file and the Kubernetes manifests, as their own tools read them."""

import json
import shutil
import subprocess
from functools import cache
from ipaddress import ip_address, ip_network
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from tests.support.servers import missing
from tests.support.stack import environment

ROOT = Path(__file__).parents[2]
SERVICES = {"edge", "auth", "keyvault", "gpu-crypto", "postgres", "redis"}


@cache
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


def manifest(kind, name):
    documents = yaml.safe_load_all(output_of("kustomize", "build", "deploy/kubernetes/ray"))
    return next(d["spec"] for d in documents if (d["kind"], d["metadata"]["name"]) == (kind, name))


def compose_service(name):
    return json.loads(output_of("docker-compose", "--profile", "*", "config", "--format", "json"))["services"][name]


def run_with_stand_in(folder, command, program, script, **variables):
    (folder / program).write_text(f"#!/bin/sh\n{script}")
    (folder / program).chmod(0o700)
    return subprocess.run(command, env={"PATH": f"{folder}:/bin"} | variables, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("name", "apps"),
    [("doors", ["auth"]), ("database", ["auth", "matcher", "maintenance"]), ("hsm", ["keyvault", "maintenance"])],
)
def test_a_policy_for_something_outside_fits_its_schema_and_is_only_for_those_that_need_it(name, apps):
    policy = yaml.safe_load((ROOT / f"deploy/kubernetes/{name}.yaml").read_text())
    kubernetes_validate.validate(policy, "1.32", strict=True)
    assert policy["spec"]["podSelector"] in (
        {"matchLabels": {"app": " ".join(apps)}},
        {"matchExpressions": [{"key": "app", "operator": "In", "values": apps}]},
    )


def test_a_pod_can_leave_its_namespace_for_node_local_dns_and_nothing_else():
    inside, dns = manifest("NetworkPolicy", "default")["egress"]
    assert inside == {"to": [{"podSelector": {}}]}
    assert dns["ports"] == [{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}]
    networks = [ip_network(peer["ipBlock"]["cidr"]) for peer in dns["to"] if "ipBlock" in peer]
    for address, is_open in {"169.254.20.10": True, "10.96.0.10": True, "203.0.113.1": False}.items():
        assert any(ip_address(address) in network for network in networks) == is_open


@pytest.mark.parametrize("workload", [("Deployment", "auth"), ("StatefulSet", "postgres")])
def test_ray_s_object_store_and_postgresql_have_shared_memory(workload):
    pod = manifest(*workload)["template"]["spec"]
    (name,) = (mount["name"] for mount in pod["containers"][0]["volumeMounts"] if mount["mountPath"] == "/dev/shm")
    assert {"name": name, "emptyDir": {"medium": "Memory", "sizeLimit": "256Mi"}} in pod["volumes"]


def test_the_job_says_when_the_shared_volume_cannot_be_written(tmp_path):
    command = manifest("Job", "model")["template"]["spec"]["containers"][0]["command"]
    done, failed = (
        run_with_stand_in(tmp_path, command, "veilface", 'echo "$@"', XDG_DATA_HOME=str(volume))
        for volume in (tmp_path / "volume", "/dev/null")
    )
    assert (done.returncode, done.stdout, failed.returncode, failed.stdout) == (0, "models pull\n", 1, "")
    assert "cannot write to the volume" in failed.stderr


def test_compose_finds_the_database_of_an_older_volume_and_lays_a_new_one_out_as_postgresql_18_does(tmp_path):
    service = compose_service("postgres")
    (target,) = (volume["target"] for volume in service["volumes"] if volume["source"] == "database")
    assert target == "/var/lib/postgresql"
    command = [
        part.replace("$$", "$").replace(target, str(tmp_path)) for part in service["entrypoint"] + service["command"]
    ]

    def started():
        script = 'echo "$PGDATA" "$@"'
        return run_with_stand_in(tmp_path, command, "docker-entrypoint.sh", script, PG_MAJOR="18").stdout

    assert started() == f"{tmp_path}/18/docker postgres\n"
    (tmp_path / "PG_VERSION").write_text("15")
    assert started() == f"{tmp_path} postgres\n"


def test_grafana_fetches_no_plugins():
    assert compose_service("grafana")["environment"]["GF_PLUGINS_PREINSTALL_DISABLED"] == "true"


def test_the_maintenance_pod_fits_its_schema_and_mounts_the_claims_that_keyvault_makes():
    pod = yaml.safe_load((ROOT / "deploy/kubernetes/maintenance.yaml").read_text())
    kubernetes_validate.validate(pod, "1.32", strict=True)
    keyvault, _ = yaml.safe_load_all((ROOT / "deploy/kubernetes/base/keyvault.yaml").read_text())
    claims = {v["persistentVolumeClaim"]["claimName"] for v in pod["spec"]["volumes"] if "persistentVolumeClaim" in v}
    assert claims == {f"{each['metadata']['name']}-keyvault-0" for each in keyvault["spec"]["volumeClaimTemplates"]}
