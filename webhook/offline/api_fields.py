"""The names of the fields that people write in a workload, by the type that Kubernetes or its operator gives them.

`name:Type` says that the field holds that type, or a list of it. A field with no type is not looked into. A type must
list all of its fields, including those of older releases, or a real field could be taken for a typo of another.
"""

from collections.abc import Mapping

from webhook.model import kinds

ANY_KEY = "*"  # This stands for every key of a map.

_OBJECT = "apiVersion kind metadata:ObjectMeta status"
_SECURITY = "appArmorProfile runAsGroup runAsNonRoot runAsUser seLinuxOptions seccompProfile windowsOptions"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

_KUBERNETES = {
    "Object": f"{_OBJECT} spec",
    "ObjectMeta": """annotations creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers generateName
        generation labels managedFields name namespace ownerReferences resourceVersion selfLink uid""",
    "Job": f"{_OBJECT} spec:JobSpec",
    "JobSpec": """activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode completions managedBy
        manualSelector maxFailedIndexes parallelism podFailurePolicy:PodFailurePolicy podReplacementPolicy scheduling
        selector:LabelSelector successPolicy suspend template:Pod ttlSecondsAfterFinished""",
    "PodFailurePolicy": "rules:PodFailureRule",
    "PodFailureRule": "action name onExitCodes:OnExitCodes onPodConditions",
    "OnExitCodes": "containerName operator values",
    "CronJob": f"{_OBJECT} spec:CronJobSpec",
    "CronJobSpec": """concurrencyPolicy failedJobsHistoryLimit jobTemplate:Job schedule startingDeadlineSeconds
        successfulJobsHistoryLimit suspend timeZone""",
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
_JOB_SET = {
    "JobSet": f"{_OBJECT} spec:JobSetSpec",
    "JobSetSpec": """coordinator:Coordinator failurePolicy:FailurePolicy managedBy network:Network
        replicatedJobs:ReplicatedJob scheduling startupPolicy:StartupPolicy successPolicy:SuccessPolicy suspend
        ttlSecondsAfterFinished volumeClaimPolicies""",
    "ReplicatedJob": "dependsOn:DependsOn groupName name replicas template:Job",
    "DependsOn": "name status",
    "Coordinator": "jobIndex podIndex replicatedJob",
    "FailurePolicy": "maxRestarts restartStrategy rules:FailureRule",
    "FailureRule": "action name onJobFailureMessagePatterns onJobFailureReasons targetReplicatedJobs",
    "Network": "enableDNSHostnames publishNotReadyAddresses subdomain",
    "StartupPolicy": "startupPolicyOrder",
    "SuccessPolicy": "operator targetReplicatedJobs",
}
_TRAINER = {
    "TrainJob": f"{_OBJECT} spec:TrainJobSpec",
    "TrainJobSpec": """activeDeadlineSeconds annotations initializer:Initializers labels managedBy podSpecOverrides
        podTemplateOverrides runtimePatches runtimeRef:RuntimeRef suspend trainer:Trainer""",
    "RuntimeRef": "apiGroup kind name",
    "Trainer": "args command env:EnvVar image numNodes numProcPerNode resourcesPerNode:Resources",
    "Initializers": "dataset:Initializer model:Initializer",
    "Initializer": "env:EnvVar secretRef storageUri",
}
_VOLCANO = {
    "VolcanoJob": f"{_OBJECT} spec:VolcanoJobSpec",
    "VolcanoJobSpec": """maxRetry minAvailable minSuccess networkTopology:NetworkTopology plugins policies:Policy
        priorityClassName queue runningEstimate schedulerName tasks:Task ttlSecondsAfterFinished volumes""",
    "Task": """dependsOn maxRetry minAvailable name partitionPolicy policies:Policy replicas template:Pod
        topologyPolicy""",
    "Policy": "action event events exitCode timeout",
    "NetworkTopology": "highestTierAllowed highestTierName mode",
    "PodGroup": f"{_OBJECT} spec:PodGroupSpec",
    "PodGroupSpec": """minMember minResources minTaskMember networkTopology:NetworkTopology priorityClassName queue
        subGroupPolicy""",
}
_KUBEFLOW = {
    "PyTorchJob": f"{_OBJECT} spec:PyTorchJobSpec",
    "PyTorchJobSpec": "elasticPolicy:ElasticPolicy nprocPerNode pytorchReplicaSpecs:ReplicaSpecs runPolicy:RunPolicy",
    "TFJob": f"{_OBJECT} spec:TFJobSpec",
    "TFJobSpec": "enableDynamicWorker runPolicy:RunPolicy successPolicy tfReplicaSpecs:ReplicaSpecs",
    "XGBoostJob": f"{_OBJECT} spec:XGBoostJobSpec",
    "XGBoostJobSpec": "runPolicy:RunPolicy xgbReplicaSpecs:ReplicaSpecs",
    "PaddleJob": f"{_OBJECT} spec:PaddleJobSpec",
    "PaddleJobSpec": "elasticPolicy:ElasticPolicy paddleReplicaSpecs:ReplicaSpecs runPolicy:RunPolicy",
    "JAXJob": f"{_OBJECT} spec:JAXJobSpec",
    "JAXJobSpec": "jaxReplicaSpecs:ReplicaSpecs runPolicy:RunPolicy",
    "MPIJob": f"{_OBJECT} spec:MPIJobSpec",
    "MPIJobSpec": """cleanPodPolicy launcherCreationPolicy mainContainer mpiImplementation mpiReplicaSpecs:ReplicaSpecs
        runLauncherAsWorker runPolicy:RunPolicy slotsPerWorker sshAuthMountPath""",
    "ReplicaSpecs": f"{ANY_KEY}:ReplicaSpec",
    "ReplicaSpec": "replicas restartPolicy template:Pod",
    "ElasticPolicy": """maxReplicas maxRestarts metrics minReplicas nProcPerNode rdzvBackend rdzvConf rdzvHost rdzvId
        rdzvPort standalone""",
    "RunPolicy": """activeDeadlineSeconds backoffLimit cleanPodPolicy managedBy schedulingPolicy:SchedulingPolicy
        suspend ttlSecondsAfterFinished""",
    "SchedulingPolicy": "minAvailable minResources priorityClass queue scheduleTimeoutSeconds",
}
_RAY = {
    "RayCluster": f"{_OBJECT} spec:RayClusterSpec",
    "RayClusterSpec": """authOptions autoscalerOptions enableInTreeAutoscaling gcsFaultToleranceOptions
        headGroupSpec:HeadGroup headServiceAnnotations historyServerOptions managedBy networkPolicy rayVersion suspend
        tlsOptions upgradeStrategy workerGroupSpecs:WorkerGroup""",
    "HeadGroup": "enableIngress headService ingressOptions labels rayStartParams resources serviceType template:Pod",
    "WorkerGroup": """groupName idleTimeoutSeconds labels maxReplicas minReplicas numOfHosts priority rayStartParams
        replicas resources scaleStrategy suspend template:Pod""",
    "RayJob": f"{_OBJECT} spec:RayJobSpec",
    "RayJobSpec": """activeDeadlineSeconds backoffLimit clusterSelector deletionPolicy deletionStrategy entrypoint
        entrypointNumCpus entrypointNumGpus entrypointResources jobId managedBy metadata preRunningDeadlineSeconds
        rayClusterSpec:RayClusterSpec runtimeEnvYAML shutdownAfterJobFinishes submissionMode submitterConfig
        submitterPodTemplate:Pod suspend ttlSecondsAfterFinished""",
    "RayService": f"{_OBJECT} spec:RayServiceSpec",
    "RayServiceSpec": """deploymentUnhealthySecondThreshold excludeHeadPodFromServeSvc managedBy
        rayClusterConfig:RayClusterSpec rayClusterDeletionDelaySeconds serveConfigV2 serveService
        serviceUnhealthySecondThreshold suspend upgradeStrategy""",
}
_LEADER_WORKER_SET = {
    "LeaderWorkerSet": f"{_OBJECT} spec:LeaderWorkerSetSpec",
    "LeaderWorkerSetSpec": """leaderWorkerTemplate:LeaderWorkerTemplate networkConfig replicas rolloutStrategy
        startupPolicy""",
    "LeaderWorkerTemplate": """leaderTemplate:Pod persistentVolumeClaimRetentionPolicy restartPolicy size subGroupPolicy
        volumeClaimTemplates workerTemplate:Pod""",
}

# For each type, its fields and their types.
FIELDS: Mapping[str, Mapping[str, str]] = {
    name: dict(field.partition(":")[::2] for field in fields.split())
    for name, fields in (_KUBERNETES | _JOB_SET | _TRAINER | _VOLCANO | _KUBEFLOW | _RAY | _LEADER_WORKER_SET).items()
}

# The type of each kind, by its API group and name. Of any other kind, only the metadata and pod templates are known.
TYPES: Mapping[tuple[str, str], str] = {
    ("", "Pod"): "Pod",
    ("batch", "Job"): "Job",
    ("batch", "CronJob"): "CronJob",
    (kinds.JOB_SET.group, "JobSet"): "JobSet",
    (kinds.TRAIN_JOB.group, "TrainJob"): "TrainJob",
    (kinds.VOLCANO_JOB.group, "Job"): "VolcanoJob",
    (kinds.VOLCANO_GROUP.group, "PodGroup"): "PodGroup",
    **{("kubeflow.org", name): name for name in ("PyTorchJob", "TFJob", "XGBoostJob", "PaddleJob", "JAXJob", "MPIJob")},
    **{("ray.io", name): name for name in ("RayCluster", "RayJob", "RayService")},
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): "LeaderWorkerSet",
}
