"""Renders the chart with no cluster."""

import base64
import json
import os
import subprocess

import yaml

from tests.support.cluster import CHART, tool


class Refused(Exception):
    pass


class Release:
    def __init__(self, name="podreduce", namespace="system", flags=(), **values):
        done = subprocess.run(
            [
                tool("helm"),
                "template",
                name,
                CHART,
                "--namespace",
                namespace,
                "--values",
                "-",
                *flags,
            ],
            input=json.dumps(values),
            env={**os.environ, "KUBECONFIG": os.devnull},
            capture_output=True,
            encoding="utf-8",
        )
        if done.returncode:
            raise Refused(done.stderr)
        self.resources = [resource for resource in yaml.safe_load_all(done.stdout) if resource]

    def all(self, *kinds):
        return [resource for resource in self.resources if resource["kind"] in kinds]

    def one(self, kind, name, namespace="system"):
        [found] = (
            resource
            for resource in self.all(kind)
            if (resource["metadata"]["name"], resource["metadata"]["namespace"])
            == (name, namespace)
        )
        return found

    def pods(self):
        owners = self.all("Deployment", "StatefulSet", "Job")
        return [*self.all("Pod"), *(owner["spec"]["template"] for owner in owners)]

    def secret(self, name, namespace):
        data = self.one("Secret", name, namespace)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def rights(self, subject):
        """Everything that is bound to a subject, as {(namespace, resource[:name]): verbs}."""
        rights = {}
        for binding in self.all("RoleBinding"):
            if subject not in [each["name"] for each in binding["subjects"]]:
                continue
            namespace = binding["metadata"]["namespace"]
            for rule in self.one("Role", binding["roleRef"]["name"], namespace)["rules"]:
                only = "".join(f":{name}" for name in rule.get("resourceNames", ()))
                for resource in rule["resources"]:
                    rights.setdefault((namespace, resource + only), set()).update(rule["verbs"])
        return {key: " ".join(sorted(verbs)) for key, verbs in rights.items()}
