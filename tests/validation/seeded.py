"""Seeded Jobs: a valid one that uses every field with a rule, with a few of its values changed at random."""

import random
from copy import deepcopy

import yaml

from tests.manifests import container, job, template

VALID = yaml.safe_load("""
completionMode: Indexed
parallelism: 2
completions: 4
backoffLimit: 3
backoffLimitPerIndex: 1
maxFailedIndexes: 2
activeDeadlineSeconds: 600
ttlSecondsAfterFinished: 60
podReplacementPolicy: Failed
successPolicy: {rules: [{succeededIndexes: "0,2-3", succeededCount: 2}]}
podFailurePolicy:
  rules:
  - {action: FailIndex, onExitCodes: {containerName: main, operator: In, values: [1, 42]}}
  - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
template:
  metadata: {labels: {app: train, example.com/team: ML_1}, annotations: {Example.com/Note: any text}}
  spec:
    restartPolicy: Never
    hostNetwork: true
    hostname: trainer
    dnsPolicy: None
    dnsConfig: {nameservers: [192.0.2.1]}
    hostAliases: [{ip: 192.0.2.2, hostnames: [data.example]}]
    shareProcessNamespace: true
    hostPID: false
    activeDeadlineSeconds: 60
    serviceAccountName: default
    priority: 0
    preemptionPolicy: PreemptLowerPriority
    imagePullSecrets: [{name: registry}]
    schedulingGates: [{name: example.com/gate}]
    securityContext: {runAsUser: 10, fsGroup: 10, fsGroupChangePolicy: Always, seccompProfile: {type: RuntimeDefault}}
    resources: {requests: {cpu: 8}, limits: {cpu: 8, memory: 8Gi}}
    resourceClaims: [{name: nic, resourceClaimTemplateName: nics}]
    nodeSelector: {pool: h100}
    tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    - {key: spot, operator: Equal, value: "true", effect: NoExecute, tolerationSeconds: 5}
    topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: train}}}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions: [{key: zone, operator: In, values: [a, b]}, {key: gpus, operator: Gt, values: ["4"]}]
        preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, preference: {matchExpressions: [{key: fast, operator: Exists}]}}
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector: {matchExpressions: [{key: app, operator: NotIn, values: [train]}]}
    volumes:
    - {name: shm, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
    - {name: data, persistentVolumeClaim: {claimName: data, readOnly: true}}
    - {name: code, configMap: {name: code, defaultMode: 493, items: [{key: run.sh, path: bin/run.sh, mode: 493}]}}
    - {name: keys, secret: {secretName: keys, defaultMode: 256}}
    - {name: host, hostPath: {path: /mnt, type: Directory}}
    - {name: home, nfs: {server: files, path: /home}}
    - {name: bucket, csi: {driver: buckets.example.com}}
    - name: scratch
      ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
    initContainers:
    - {name: fetch, image: fetch, command: [sh, -c, fetch], volumeMounts: [{name: data, mountPath: /data}]}
    - name: proxy
      image: proxy
      restartPolicy: Always
      startupProbe: {tcpSocket: {port: 8080}, successThreshold: 1}
      securityContext: {allowPrivilegeEscalation: false, privileged: false, capabilities: {add: [IPC_LOCK]}}
    containers:
    - name: main
      image: train:1
      imagePullPolicy: Always
      terminationMessagePolicy: FallbackToLogsOnError
      args: [--epochs, "3"]
      resources:
        requests: {cpu: 4, memory: 1Gi, nvidia.com/gpu: 8}
        limits: {cpu: 8, memory: 2Gi, nvidia.com/gpu: 8, hugepages-2Mi: 4Mi}
        claims: [{name: nic}]
      ports: [{name: ring, containerPort: 29500, protocol: TCP}, {name: metrics, containerPort: 80, hostPort: 80}]
      envFrom: [{prefix: APP_, configMapRef: {name: settings}}]
      env:
      - {name: EPOCHS, value: "3"}
      - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      - {name: APP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}
      - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
      - {name: TOKEN, valueFrom: {secretKeyRef: {name: keys, key: token}}}
      volumeMounts:
      - {name: shm, mountPath: /dev/shm}
      - {name: code, mountPath: /code, subPath: bin, readOnly: true}
      - {name: host, mountPath: /host, mountPropagation: HostToContainer}
      volumeDevices: [{name: scratch, devicePath: /dev/scratch}]
      livenessProbe: {httpGet: {port: metrics, path: /, scheme: HTTP}, periodSeconds: 5}
      readinessProbe: {exec: {command: ["true"]}, successThreshold: 2}
      lifecycle: {preStop: {exec: {command: [save]}}}
    - {name: logs, image: logs, ports: [{containerPort: 9000}], startupProbe: {grpc: {port: 9000}}}
""")

_ODD_VALUES = [
    *(None, "", [], {}, True, False, -1, 0, 1, 2, 5, 80, 101, 512, 755, 65536, 1.5, 2.0, "0", "8080", "1-1", "3,1"),
    *("a_b", "A", "a.b", "a b", "a-", "-a", "a--b", "a/b", "a/b/c", "/a", "../a", "a..b", "a=b", "é", "a\n", "1Gi"),
    *("a" * 15, "a" * 16, "a" * 63, "a" * 64, "a" * 253, "a" * 254, "main", "shm", "Never", "Always", "OnFailure"),
    *("Exists", "In", "Equal", "NonIndexed", "TerminatingOrFailed", "Bidirectional", "Localhost", "metadata.labels"),
]


def paths_in(node, path=()):
    for step, child in node.items() if type(node) is dict else enumerate(node) if type(node) is list else ():
        yield (*path, step), node
        yield from paths_in(child, (*path, step))


def changed_job(seed):
    """The Job, and a description of what was changed in it."""
    generator, spec, changes = random.Random(seed), deepcopy(VALID), []
    for _ in range(generator.choice([1, 1, 2])):
        places = list(paths_in(spec))
        path, parent = generator.choice(places)
        step, how = path[-1], generator.random()
        if how < 0.2:
            del parent[step]
            changes.append((path, "removed"))
        elif how < 0.3 and type(parent) is list:
            parent.append(deepcopy(parent[step]))
            changes.append((path, "repeated"))
        elif how < 0.35:  # A field of the same kind of thing, from elsewhere in the Job.
            cousins = [(at[-1], other) for at, other in places if len(at) == len(path) and at[:-2] == path[:-2]]
            key, other = generator.choice(cousins)
            if type(parent) is type(other) is dict:
                parent[key] = deepcopy(other[key])
                changes.append((path, f"joined by {key}"))
        else:
            alike = [value for value in _ODD_VALUES if type(value) is type(parent[step])]
            parent[step] = deepcopy(generator.choice(alike if alike and how < 0.85 else _ODD_VALUES))
            changes.append((path, parent[step]))
    if spec.get("completions") is None:  # Kubernetes' validation of a successPolicy assumes that this is set.
        spec.pop("successPolicy", None)
    return job() | {"spec": spec}, changes


_RESTRICTED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
_SHARED_SETTINGS = [
    *({"runAsNonRoot": value} for value in (True, False, None)),
    *({"runAsUser": value} for value in (0, 1000)),
    *({"seccompProfile": value} for value in (None, {"type": "Unconfined"}, {"type": "RuntimeDefault"})),
    *({"appArmorProfile": {"type": value}} for value in ("Unconfined", "RuntimeDefault")),
    *({"seLinuxOptions": value} for value in ({"type": "spc_t"}, {"type": "container_t"}, {"user": "root"})),
]
_POD_SETTINGS = [
    {"sysctls": [{"name": name, "value": "1"}]} for name in ("net.core.somaxconn", "kernel.shm_rmid_forced")
]
_CONTAINER_SETTINGS = [
    {"privileged": True, "allowPrivilegeEscalation": None},
    {"allowPrivilegeEscalation": None},
    {"capabilities": None},
    *({"capabilities": {"drop": ["ALL"], "add": [name]}} for name in ("IPC_LOCK", "CHOWN", "NET_BIND_SERVICE")),
]
_CONTAINER_FIELDS = [
    {"ports": [{"containerPort": 80}]},
    {"ports": [{"containerPort": 80, "hostPort": 80}]},
    {"livenessProbe": {"tcpSocket": {"port": 80, "host": "example.com"}}},
]
_POD_FIELDS = [
    *({key: value} for key in ("hostNetwork", "hostPID", "hostIPC") for value in (True, False)),
    *({"volumes": [volume]} for volume in VALID["template"]["spec"]["volumes"]),
]


def secured_template(seed):
    """A template that meets the restricted level, with up to two settings changed."""
    generator = random.Random(seed)
    main, init = (container(name=name, securityContext=dict(_RESTRICTED)) for name in ("main", "init"))
    context = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    pod = template(main, initContainers=[init], securityContext=context)
    options = [
        (context, _SHARED_SETTINGS + _POD_SETTINGS),
        (main["securityContext"], _SHARED_SETTINGS + _CONTAINER_SETTINGS),
        (init["securityContext"], _SHARED_SETTINGS + _CONTAINER_SETTINGS),
        (main, _CONTAINER_FIELDS),
        (pod["spec"], _POD_FIELDS),
    ]
    for target, changes in generator.sample(options, generator.choice([1, 2])):
        target.update(generator.choice(changes))
    return pod


def sized_template(seed):
    """A template whose containers, sidecars and pod ask for a few CPUs in different ways."""
    generator = random.Random(seed)

    def sized(name, **fields):
        request, limit = sorted(generator.choices([1, 2, 3, 4, 6], k=2))
        limits, requests = ({"cpu": each} if generator.random() < 0.75 else None for each in (limit, request))
        return container(limits, requests, name, **fields)

    init = [sized("sidecar", restartPolicy="Always"), sized("init")]
    containers = [sized(name) for name in generator.sample(["main", "logs"], generator.choice([1, 2]))]
    whole = {"resources": {"requests": {"cpu": 18}, "limits": {"cpu": 20}}} if generator.random() < 0.1 else {}
    return template(*containers, initContainers=generator.sample(init, generator.choice([0, 0, 1, 2])), **whole)
