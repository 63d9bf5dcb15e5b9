"""A workload with a foreign `managedBy`. It usually runs in another cluster, so it is checked and never changed."""

from msgspec.structs import replace

from webhook.admission.cases.submitted import Submitted
from webhook.checks import Scope, run_checks
from webhook.model.codes import Topic
from webhook.model.finding import Finding
from webhook.plan.plan import Plan
from webhook.policy.resolve import Choices, choose_queue, resolve_policy


class Elsewhere(Submitted, frozen=True):
    def choose(self) -> Choices:
        findings: list[Finding] = []
        queue = choose_queue(self.workload, None, self.namespace, self.settings, findings)
        policy = resolve_policy(self.workload, None, queue, self.namespace, self.settings, findings)
        return Choices(replace(policy, priority_class="", parallel_containers="never"), queue, findings)

    def check(self, plan: Plan, topics: Topic = Topic.ALL) -> list[Finding]:
        return run_checks(plan, Scope.ELSEWHERE, topics)

    def has_edits(self, plan: Plan) -> bool:
        return False
