"""The upstream projects that several test files use. A project that only one file uses can be defined in that file."""

from dataclasses import replace
from functools import partial

from tests.e2e import programs
from tests.e2e.upstream import Project
from webhook.model import kinds

JOBSET = Project(
    programs=("jobset",),
    crds=("jobset/config/components/crd/bases",),
    start=programs.start_jobset,
    workloads=(kinds.JOB_SET,),
)
TRAINER = Project(
    programs=("trainer",),
    crds=("trainer/manifests/base/crds",),
    start=programs.start_trainer,
    workloads=(kinds.TRAIN_JOB,),
)
KUEUE = Project(programs=("kueue",), crds=("kueue/config/components/crd/bases",), start=programs.start_kueue)
# Kueue with the list of frameworks that its own manifests have.
STOCK_KUEUE = replace(KUEUE, start=partial(programs.start_kueue, is_stock=True))
COSCHEDULING = Project(
    programs=("scheduler-plugins-scheduler", "scheduler-plugins-controller"),
    crds=("scheduler-plugins/config/crd/bases",),
    start=programs.start_coscheduling,
    groups=(kinds.COSCHEDULING_GROUP,),
)
# Volcano with the scheduler configuration of its own chart.
STOCK_VOLCANO = Project(
    programs=("vc-scheduler", "vc-controller-manager", "vc-webhook-manager"),
    crds=("volcano/config/crd/volcano/bases", "volcano/config/crd/jobflow/bases"),
    start=partial(programs.start_volcano, configure=programs.stock_volcano_config),
    workloads=(kinds.VOLCANO_JOB,),
    groups=(kinds.VOLCANO_GROUP,),
)
# Volcano as the docs recommend it, with hierarchical queues.
VOLCANO = replace(STOCK_VOLCANO, start=partial(programs.start_volcano, configure=programs.hierarchical_volcano_config))
# Kubernetes' own scheduler, which comes with the sandbox's programs.
DEFAULT_SCHEDULER = Project(start=programs.start_default_scheduler)
