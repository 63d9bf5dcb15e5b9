"""The most that the stages of a workload can hold at one time."""

from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from webhook.gangs.peak import measure_peak
from webhook.workloads.workload import Dependency, Role


@given(st.data())
def test_the_peak_is_the_largest_set_of_stages_that_can_overlap(data):
    amounts = data.draw(st.lists(st.integers(0, 9), min_size=1, max_size=7))
    roles, ended = [], []
    for index in range(len(amounts)):
        after = data.draw(st.dictionaries(st.sampled_from(range(index)), st.booleans())) if index else {}
        waits = frozenset(Dependency(str(earlier), ready) for earlier, ready in after.items())
        roles.append(Role(str(index), {}, (), "", after=waits))
        complete = {earlier for earlier, ready in after.items() if not ready}
        ended.append(complete.union(*(ended[earlier] for earlier in after)))
    sets = (one for size in range(len(roles) + 1) for one in combinations(range(len(roles)), size))
    overlapping = (one for one in sets if not any(ended[index] & set(one) for index in one))
    assert measure_peak(roles, amounts) == max(sum(amounts[index] for index in one) for one in overlapping)
