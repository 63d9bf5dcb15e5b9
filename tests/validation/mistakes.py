"""Jobs that people write by mistake, and Jobs that only look like mistakes. A real API server confirms each one."""

from tests.manifests import GPU, container, job, template


def with_pod(*containers, **spec):
    return job(pod=template(*containers, **spec))


def with_container(**fields):
    return with_pod(container(**fields))


def with_variable(**fields):
    return with_container(env=[{"name": "A", **fields}])


def with_volume(mount=None, **source):
    mounts = [{"name": "data", "mountPath": "/data", **(mount or {})}]
    return with_pod(container(volumeMounts=mounts), volumes=[{"name": "data", **source}])


def with_rule(rule=None, **codes):
    on = {"onExitCodes": {"operator": "In", "values": [1], **codes}}
    return job(podFailurePolicy={"rules": [{"action": "FailJob", **on, **(rule or {})}]})


def with_node_term(**expression):
    terms = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone", **expression}]}]}
    return with_pod(affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}})


SAME_PORT = [container(name=name, ports=[{"containerPort": 80}]) for name in ("main", "logs")]
PROBE = {"tcpSocket": {"port": 80}}

# By name: the Job, and some words of its refusal.
REFUSED = {
    "a container name with an underscore": (with_container(name="sft_worker"), '[0].name: "sft_worker" is not a valid'),
    "one name for two containers": (with_pod(initContainers=[container()]), 'two containers are named "main"'),
    "no image": (with_container(image=None), "has no image"),
    "an image with a line break": (with_container(image="train:1\n"), "white space"),
    "a pull policy in lower case": (with_container(imagePullPolicy="always"), 'Use "Always", "IfNotPresent"'),
    "a command that is not a list": (with_container(command="python train.py"), "must be a list"),
    "a number among the arguments": (with_container(args=["--epochs", 3]), "args[1]: must be text, but is 3. Put it"),
    "a model's path as a label": (with_pod(labels={"model": "meta/llama"}), 'labels[model]: "meta/llama" is not'),
    "a label that is too long": (with_pod(labels={"run": "a" * 64}), "at most 63"),
    "a space in an annotation's key": (with_pod(annotations={"my note": ""}), "not a valid annotation key"),
    "a space in a node selector": (with_pod(nodeSelector={"gpu": "NVIDIA H100"}), "not a valid label value"),
    "a number as a variable": (with_variable(value=8), "Put it in quotes"),
    "a variable with its value in its name": (with_variable(name="A=1"), "not a valid name for a variable"),
    "a variable with two values": (
        with_variable(value="1", valueFrom={"fieldRef": {"fieldPath": "spec.host"}}),
        "Keep",
    ),
    "a variable from no field": (
        with_variable(valueFrom={"fieldRef": {"fieldPath": "spec.hostname"}}),
        "spec.nodeName",
    ),
    "a variable from GPUs": (
        with_variable(valueFrom={"resourceFieldRef": {"resource": f"limits.{GPU}"}}),
        "limits.cpu",
    ),
    "a Secret with no key": (with_variable(valueFrom={"secretKeyRef": {"name": "hf"}}), "key is required"),
    "a Secret's name in capitals": (with_container(envFrom=[{"secretRef": {"name": "HF_TOKEN"}}]), "lower-case"),
    "a misspelt volume": (with_volume({"name": "dta"}), 'no volume named "dta". Did you mean "data"?'),
    "an absolute subPath": (with_volume({"subPath": "/run"}), "relative path"),
    "propagation without privilege": (with_volume({"mountPropagation": "Bidirectional"}), "only a privileged"),
    "a volume with two sources": (with_volume(emptyDir={}, hostPath={"path": "/a"}), "cannot be both"),
    "a file mode in decimal": (with_volume(configMap={"name": "a", "defaultMode": 755}), "such as 0755"),
    "a Secret volume with name for secretName": (with_volume(secret={"name": "a"}), "secretName is required"),
    "a size in GB": (with_volume(emptyDir={"sizeLimit": "16GB"}), '"16GB" is not a quantity'),
    "two volumes of one name": (with_pod(volumes=[{"name": "a"}, {"name": "a"}]), '"a" is used twice'),
    "a claim that the pod lacks": (with_container(resources={"claims": [{"name": "gpu"}]}), "resourceClaims"),
    "a long port name": (with_container(ports=[{"name": "pytorch-job-port", "containerPort": 1}]), "at most 15"),
    "one port twice on the host's network": (with_pod(*SAME_PORT, hostNetwork=True), "twice because of hostNetwork"),
    "a probe with no action": (with_container(readinessProbe={"periodSeconds": 5}), "does not say what to test"),
    "a quoted port": (with_container(readinessProbe={"httpGet": {"port": "80"}}), "Remove the quotes"),
    "a probe on an init container": (with_pod(initContainers=[container(name="a", startupProbe=PROBE)]), "sidecar"),
    "Exists with a value": (with_pod(tolerations=[{"key": "a", "operator": "Exists", "value": "b"}]), "Remove the"),
    "a toleration with no key": (with_pod(tolerations=[{"effect": "NoSchedule"}]), 'needs the operator "Exists"'),
    "an affinity with Equals": (with_node_term(operator="Equals", values=["a"]), 'Use "In"'),
    "In with no values": (with_node_term(operator="In"), "needs values"),
    "a request for gpu": (with_container(requests={"gpu": 1}), 'Did you mean "nvidia.com/gpu"?'),
    "huge pages alone": (with_container(limits={"hugepages-2Mi": "2Mi"}), "must also ask for cpu or memory"),
    "part of a huge page": (with_container(limits={"cpu": 1, "hugepages-1Gi": "512Mi"}), "a multiple of 1Gi"),
    "GPUs for the whole pod": (with_pod(resources={"limits": {GPU: 8}}), "Move it to a container"),
    "a pod below its containers": (with_pod(container({"cpu": 4}), resources={"limits": {"cpu": 2}}), "at least 4"),
    "a priority with no class": (with_pod(priority=1000), "a pod with no class has 0"),
    "no restart policy": (with_pod(restartPolicy=None), '"Always", which is the default'),
    "failure rules with restarts": (job(pod=template(restartPolicy="OnFailure"), podFailurePolicy={}), 'Use "Never".'),
    "a rule for another container": (with_rule(containerName="mian"), 'Did you mean "main"?'),
    "exit codes out of order": (with_rule(values=[143, 137]), "increasing order"),
    "exit code 0": (with_rule(values=[0, 1]), "Remove the 0"),
    "JobSet's action in a Job's rule": (with_rule({"action": "RestartJobSet"}), 'Use "FailJob"'),
    "FailIndex with no limit per index": (with_rule({"action": "FailIndex"}), "needs backoffLimitPerIndex"),
    "a rule with two triggers": (with_rule({"onPodConditions": [{"type": "DisruptionTarget"}]}), "Split it"),
    "early replacement with rules": (job(podFailurePolicy={}, podReplacementPolicy="TerminatingOrFailed"), '"Failed"'),
    "a limit per index with no indexes": (job(completionMode=None, backoffLimitPerIndex=1), "needs an Indexed Job"),
    "failed indexes with no limit": (job(maxFailedIndexes=1), "needs backoffLimitPerIndex"),
    "more failed indexes than exist": (job(backoffLimitPerIndex=0, maxFailedIndexes=3), "Use at most 2"),
    "success of an index that is not there": (job(successPolicy={"rules": [{"succeededIndexes": "0-2"}]}), "below 2"),
    "endless retries as -1": (job(backoffLimit=-1), "Use 0 or more"),
    "a Deployment's selector": (job(selector={"matchLabels": {"app": "a"}}), "Remove the selector"),
}

ALLOWED = {
    "a variable with an unusual name": with_variable(name="1 my.var-name:x"),
    "one variable twice": with_container(env=[{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]),
    "an empty value beside valueFrom": with_variable(value="", valueFrom={"fieldRef": {"fieldPath": "metadata.name"}}),
    "a volume with no source": with_volume(),
    "dots in a subPath": with_volume({"subPath": "a..b/..c"}),
    "an empty label": with_pod(labels={"a": ""}),
    "capitals in an annotation's domain": with_pod(annotations={"Example.com/a": "any text"}),
    "one port twice on the pod's network": with_pod(*SAME_PORT),
    "a probe on a sidecar": with_pod(initContainers=[container(name="a", restartPolicy="Always", startupProbe=PROBE)]),
    "a hook that sleeps": with_container(lifecycle={"preStop": {"sleep": {"seconds": 5}}}),
    "a toleration of everything": with_pod(tolerations=[{"operator": "Exists"}]),
    "the default priority": with_pod(priority=0, preemptionPolicy="PreemptLowerPriority"),
    "exit code 0 under NotIn": with_rule(operator="NotIn", values=[0, 1]),
    "a fraction of a gibibyte as the API server writes it": with_container(limits={"memory": "107374182400m"}),
}
