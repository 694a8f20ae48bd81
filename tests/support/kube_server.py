"""A real kube-apiserver and etcd on loopback, loaded with a recording's objects."""

import copy
import json
import shutil
import socket
import subprocess
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import httpx2
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from bwhy_evals.shift_dates import shift_dates
from bwhy_tools.schedulers.kubernetes import client
from bwhy_tools.site.api import Kind, Query
from bwhy_tools.site.recording import Recording
from support.cluster import wait_until

PROGRAMS = ("kube-apiserver", "etcd")
CUSTOM = (
    client.VOLCANO_JOBS,
    client.VOLCANO_GROUPS,
    client.QUEUES,
    client.COMMANDS,
    client.GANG_GROUPS,
    client.ELASTIC_QUOTAS,
)
BUILT_IN = (client.NODES, client.CONFIG_MAPS, client.DEPLOYMENTS, client.PODS, client.EVENTS)
NAMESPACES = Kind("v1", "Namespace", "namespaces")
DEFINITIONS = Kind(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions"
)
ROLES = Kind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles")
BINDINGS = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings")
REVIEWS = Kind("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews")
USERS = [f"user{number}" for number in range(40)]


def is_installed():
    return all(map(shutil.which, PROGRAMS))


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def _write_certificate(folder):
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name.from_rfc4514_string("CN=test")
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1)
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "tls.crt").write_bytes(certificate.public_bytes(pem))
    (folder / "tls.key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )


class KubeServer:
    def __init__(self, folder):
        self._folder, self._processes, self._loaded = folder, [], []
        self._unused_users = list(USERS)
        self.url = f"https://127.0.0.1:{free_port()}"
        self.http = httpx2.Client(
            base_url=self.url,
            verify=False,
            trust_env=False,
            timeout=60,
            headers={"Authorization": "Bearer admin"},
        )

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.http.close()
        for process in reversed(self._processes):
            process.kill()
            process.wait()

    def _start(self):
        folder = self._folder
        _write_certificate(folder)
        tokens = ["admin,admin,admin,system:masters", *(f"{u},{u},{u}" for u in USERS)]
        (folder / "tokens.csv").write_text("\n".join(tokens))
        store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._launch(
            f"etcd --data-dir=etcd --listen-client-urls={store} --advertise-client-urls={store} "
            f"--listen-peer-urls={peer} --initial-advertise-peer-urls={peer} "
            f"--initial-cluster=default={peer}"
        )
        self._launch(
            f"kube-apiserver --etcd-servers={store} --bind-address=127.0.0.1 "
            f"--advertise-address=127.0.0.1 --secure-port={self.url.rpartition(':')[2]} "
            "--tls-cert-file=tls.crt --tls-private-key-file=tls.key "
            "--endpoint-reconciler-type=none --token-auth-file=tokens.csv "
            "--authorization-mode=RBAC --service-account-issuer=https://test.invalid "
            "--service-account-key-file=tls.crt --service-account-signing-key-file=tls.key "
            "--service-cluster-ip-range=10.0.0.0/24 "
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,Priority"
        )
        wait_until(lambda: self._answers("/readyz"), 90)
        for kind in CUSTOM:
            self.define(kind)

    def _launch(self, line):
        with (self._folder / f"{line.split()[0]}.log").open("w") as log:
            process = subprocess.Popen(line.split(), cwd=self._folder, stdout=log, stderr=log)
        self._processes.append(process)

    def _answers(self, path):
        try:
            return self.http.get(path).is_success
        except httpx2.TransportError:
            return False

    def create(self, kind, document):
        path = Query(kind, document["metadata"].get("namespace")).path
        identity = {"apiVersion": kind.api_version, "kind": kind.name}
        response = self.http.post(path, json=identity | document)
        assert response.is_success, response.text
        return response.json()

    def items(self, kind):
        return self.http.get(Query(kind).path).json()["items"]

    def define(self, kind):
        """Add a definition of our own, which takes any fields."""
        group, version = kind.api_version.split("/")
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        served = {"name": version, "served": True, "storage": True}
        metadata = {
            "name": kind.resource,
            "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
        }
        spec = {
            "group": group,
            "scope": "Cluster" if kind == client.QUEUES else "Namespaced",
            "names": {"plural": kind.plural, "kind": kind.name},
            "versions": [served | {"schema": {"openAPIV3Schema": schema}}],
        }
        self.create(DEFINITIONS, {"metadata": metadata, "spec": spec})
        wait_until(lambda: self._answers(Query(kind).path))

    def undefine(self, kind):
        self.http.delete(Query(DEFINITIONS, name=kind.resource).path)
        wait_until(lambda: self.http.get(Query(kind).path).status_code == 404)

    def load(self, case):
        """Replace what was loaded before, rewriting references to the new UIDs."""
        for path in self._loaded:
            self.http.delete(path, params={"gracePeriodSeconds": 0})
        self._loaded = []
        recording = Recording.model_validate(case)
        objects = shift_dates(recording, datetime.now(UTC) - recording.recorded_at).objects
        for name in {each["metadata"].get("namespace", "default") for each in objects}:
            self.http.post(Query(NAMESPACES).path, json={"metadata": {"name": name}})
        new_uids = {}
        for kind in CUSTOM + BUILT_IN:
            for each in objects:
                if (each["apiVersion"], each["kind"]) == (kind.api_version, kind.name):
                    text = json.dumps(each)
                    for old, new in new_uids.items():
                        text = text.replace(old, new)
                    new_uids[each["metadata"]["uid"]] = self.put(kind, json.loads(text))

    def put(self, kind, document):
        document = copy.deepcopy(document)
        for key in ("uid", "resourceVersion"):
            document["metadata"].pop(key, None)
        metadata = self.create(kind, document)["metadata"]
        path = Query(kind, metadata.get("namespace"), metadata["name"]).path
        self._loaded.append(path)
        if kind in (client.PODS, client.DEPLOYMENTS) and "status" in document:
            document["status"].pop("qosClass", None)
            self.patch(f"{path}/status", {"status": document["status"]})
        return metadata["uid"]

    def patch(self, path, change):
        headers = {"Content-Type": "application/merge-patch+json"}
        response = self.http.patch(path, content=json.dumps(change), headers=headers)
        assert response.is_success, response.text

    def user_with(self, rules):
        """Return the name of a new user, once the server heeds that user's role."""
        user = self._unused_users.pop()
        self.create(ROLES, {"metadata": {"name": user}, "rules": rules})
        role = {"kind": "ClusterRole", "name": user}
        subjects = [{"kind": "User", "name": user}]
        self.create(BINDINGS, {"metadata": {"name": user}, "roleRef": role, "subjects": subjects})
        wanted = {"group": "batch.volcano.sh", "resource": "jobs", "verb": "list"}
        review = {"metadata": {}, "spec": {"user": user, "resourceAttributes": wanted}}
        wait_until(lambda: self.create(REVIEWS, review)["status"]["allowed"])
        return user

    def kubeconfig(self, user, namespace="default"):
        cluster = {"server": self.url, "certificate-authority": str(self._folder / "tls.crt")}
        context = {"cluster": "test", "user": user, "namespace": namespace}
        config = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": user}}],
            "contexts": [{"name": "test", "context": context}],
        }
        path = self._folder / f"{user}.json"
        path.write_text(json.dumps(config))
        return str(path)
