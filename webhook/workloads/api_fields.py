"""The names of the fields that people write in a workload, by the type that Kubernetes or its operator gives them.

`name:Type` says that the field holds that type, or a list of it. A field with no type is not looked into. A type must
list all of its fields, including those of older releases, or a real field could be taken for a typo of another.
"""

from collections.abc import Mapping

from msgspec import Struct

ANY_KEY = "*"  # This stands for every key of a map.

_OBJECT = "apiVersion kind metadata:ObjectMeta status"
_SECURITY = "appArmorProfile runAsGroup runAsNonRoot runAsUser seLinuxOptions seccompProfile windowsOptions"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

_KUBERNETES = {
    "ObjectMeta": """annotations creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers generateName
        generation labels managedFields name namespace ownerReferences resourceVersion selfLink uid""",
    "Job": f"{_OBJECT} spec:JobSpec",
    "JobSpec": """activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode completions managedBy
        manualSelector maxFailedIndexes parallelism podFailurePolicy:PodFailurePolicy podReplacementPolicy scheduling
        selector:LabelSelector successPolicy suspend template:Pod ttlSecondsAfterFinished""",
    "PodFailurePolicy": "rules:PodFailureRule",
    "PodFailureRule": "action name onExitCodes:OnExitCodes onPodConditions",
    "OnExitCodes": "containerName operator values",
    "Pod": f"{_OBJECT} spec:PodSpec",
    "PodSpec": """activeDeadlineSeconds affinity:Affinity automountServiceAccountToken containers:Container dnsConfig
        dnsPolicy enableServiceLinks ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers hostname
        hostnameOverride imagePullSecrets initContainers:Container nodeName nodeSelector os overhead preemptionPolicy
        priority priorityClassName readinessGates resourceClaims:PodResourceClaim resources:Resources restartPolicy
        runtimeClassName schedulerName schedulingGates schedulingGroup securityContext:PodSecurityContext serviceAccount
        serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds
        tolerations:Toleration topologySpreadConstraints:TopologySpread volumes:Volume workloadRef""",
    "Container": """args command env:EnvVar envFrom:EnvFrom image imagePullPolicy lifecycle:Lifecycle
        livenessProbe:Probe name ports:Port readinessProbe:Probe resizePolicy resources:Resources restartPolicy
        restartPolicyRules securityContext:SecurityContext startupProbe:Probe stdin stdinOnce terminationMessagePath
        terminationMessagePolicy tty volumeDevices volumeMounts:VolumeMount workingDir""",
    "Resources": "claims limits requests",
    "PodResourceClaim": "name resourceClaimName resourceClaimTemplateName",
    "EnvVar": "name value valueFrom:EnvSource",
    "EnvSource": "configMapKeyRef:KeyRef fieldRef:FieldRef fileKeyRef resourceFieldRef secretKeyRef:KeyRef",
    "KeyRef": "key name optional",
    "FieldRef": "apiVersion fieldPath",
    "EnvFrom": "configMapRef prefix secretRef",
    "Port": "containerPort hostIP hostPort name protocol",
    "Lifecycle": "postStart preStop stopSignal",
    "Probe": """exec failureThreshold grpc httpGet initialDelaySeconds periodSeconds successThreshold tcpSocket
        terminationGracePeriodSeconds timeoutSeconds""",
    "SecurityContext": f"""{_SECURITY} allowPrivilegeEscalation capabilities privileged procMount
        readOnlyRootFilesystem""",
    "PodSecurityContext": f"""{_SECURITY} fsGroup fsGroupChangePolicy seLinuxChangePolicy supplementalGroups
        supplementalGroupsPolicy sysctls""",
    "VolumeMount": "mountPath mountPropagation name readOnly recursiveReadOnly subPath subPathExpr",
    "Volume": """awsElasticBlockStore azureDisk azureFile cephfs cinder configMap csi downwardAPI emptyDir:EmptyDir
        ephemeral fc flexVolume flocker gcePersistentDisk gitRepo glusterfs hostPath image iscsi name nfs
        persistentVolumeClaim:ClaimVolume photonPersistentDisk portworxVolume projected quobyte rbd scaleIO
        secret:SecretVolume storageos vsphereVolume""",
    "EmptyDir": "medium sizeLimit",
    "ClaimVolume": "claimName readOnly",
    "SecretVolume": "defaultMode items optional secretName",
    "Toleration": "effect key operator tolerationSeconds value",
    "Affinity": "nodeAffinity:NodeAffinity podAffinity:PodAffinity podAntiAffinity:PodAffinity",
    "NodeAffinity": f"{_REQUIRED}:NodeSelector {_PREFERRED}:PreferredTerm",
    "NodeSelector": "nodeSelectorTerms:NodeSelectorTerm",
    "PreferredTerm": "preference:NodeSelectorTerm weight",
    "NodeSelectorTerm": "matchExpressions:Requirement matchFields:Requirement",
    "PodAffinity": f"{_REQUIRED}:PodAffinityTerm {_PREFERRED}:WeightedTerm",
    "WeightedTerm": "podAffinityTerm:PodAffinityTerm weight",
    "PodAffinityTerm": """labelSelector:LabelSelector matchLabelKeys mismatchLabelKeys namespaceSelector:LabelSelector
        namespaces topologyKey""",
    "TopologySpread": """labelSelector:LabelSelector matchLabelKeys maxSkew minDomains nodeAffinityPolicy
        nodeTaintsPolicy topologyKey whenUnsatisfiable""",
    "LabelSelector": "matchExpressions:Requirement matchLabels",
    "Requirement": "key operator values",
}


class ApiFields(Struct, frozen=True):
    """A kind's own types. They can refer to Kubernetes' types, which are above."""

    spec: str  # The type of its `spec`.
    types: Mapping[str, str] = {}

    def parse(self) -> dict[str, dict[str, str]]:
        """Return each type's fields with their types. `Object` is the kind itself."""
        types = {**_KUBERNETES, **self.types, "Object": f"{_OBJECT} spec:{self.spec}"}
        return {name: dict(field.partition(":")[::2] for field in text.split()) for name, text in types.items()}
