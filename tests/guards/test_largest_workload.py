"""The documented limits are true: a workload within them fits its record into an annotation."""

from tests.cluster import eventually, unique
from tests.manifests import container, jobset, priority_class, role, template
from tests.waiting import groups_in
from webhook.model import keys
from webhook.model.limits import MOST_ROLES
from webhook.model.tree import annotations_of


def test_500_roles_with_the_longest_names_are_admitted_get_groups_and_can_be_applied_again(admin):
    default_class = admin.create(priority_class(unique("c" * 54)))["metadata"]["name"]
    namespace = admin.namespace({keys.MODE: "enforce", keys.PRIORITY_CLASS: default_class})
    roles = [role(f"r{index}-".ljust(50, "x"), 1, template(container())) for index in range(MOST_ROLES)]
    given = jobset(*roles, name="j", namespace=namespace, labels={keys.GANG: "never"})

    admin.kubectl("apply", "-f", "-", stdin=given)
    first = admin.get(given)
    eventually(lambda: len(groups_in(admin, namespace)) == MOST_ROLES, interval=1)
    admin.kubectl("apply", "-f", "-", stdin=given)
    again = admin.get(given)
    assert again["spec"] == first["spec"]
    assert annotations_of(again)[keys.DECISION] == annotations_of(first)[keys.DECISION]
    admin.delete(given)
