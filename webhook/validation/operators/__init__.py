"""What each operator does with a workload after the API server has stored it. There is one module for each operator."""

from webhook.model import kinds
from webhook.model.kinds import Kind
from webhook.validation.operators import jobs, kuberay, leaderworkerset, mpi, training
from webhook.validation.operators.operator import Operator
from webhook.workloads.workload import Workload

_OPERATORS: dict[Kind, Operator] = {
    kinds.JOB: jobs.JOB,
    kinds.JOB_SET: jobs.JOB_SET,
    kinds.TRAIN_JOB: jobs.JOB_SET,
    kinds.VOLCANO_JOB: Operator(min_member_field="spec.minAvailable"),
    **training.OPERATORS,
    **mpi.OPERATORS,
    **kuberay.OPERATORS,
    **leaderworkerset.OPERATORS,
}
_PLAIN = Operator()


def operator_of(workload: Workload) -> Operator:
    return _OPERATORS.get(workload.kind, _PLAIN)
