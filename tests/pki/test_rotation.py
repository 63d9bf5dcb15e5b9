from dataclasses import replace

import pytest

from webhook.pki.certificates import expires, make_authority, make_leaf, read, signed_by
from webhook.pki.keyring import Keyring
from webhook.pki.rotation import Policy, Step, choose_recovery, next_step, take

EPOCH = 2_000_000_000
POLICY = Policy(("hook.system.svc",), authority_lifetime=3000, leaf_lifetime=600)
SETTLED, UNSETTLED = POLICY.overlap, POLICY.overlap - 1


def keyring(*, leaf_made, added=None, signer=-1, names=POLICY.names):
    """The first authority is made at 0, and a second at `added`."""
    made = [make_authority(EPOCH + at, POLICY.authority_lifetime) for at in (0, added) if at is not None]
    leaf = make_leaf(made[signer], names, EPOCH + leaf_made, POLICY.leaf_lifetime)
    return Keyring(made[-1], tuple(each.certificate for each in made[:-1]), leaf)


ANNOUNCED = keyring(leaf_made=1900, added=2000, signer=0)
SWITCHED = keyring(leaf_made=2100, added=2000)

STEPS = {
    "nothing yet": (None, 0, 0, Step.START),
    "all is well": (keyring(leaf_made=0), 399, SETTLED, None),
    "a clock that is behind": (keyring(leaf_made=0), -500, SETTLED, None),
    "the leaf is two thirds through": (keyring(leaf_made=0), 400, 0, Step.ISSUE_LEAF),
    "the leaf has expired": (keyring(leaf_made=0), 700, 0, Step.ISSUE_LEAF),
    "the leaf is for another service": (keyring(leaf_made=0, names=["other"]), 1, 0, Step.ISSUE_LEAF),
    "the authority is nearly due": (keyring(leaf_made=1900), 1999, SETTLED, None),
    "the authority is two thirds through": (keyring(leaf_made=1900), 2000, 0, Step.ADD_AUTHORITY),
    "both are due: the leaf goes first": (keyring(leaf_made=1500), 2000, SETTLED, Step.ISSUE_LEAF),
    "the authority has expired": (keyring(leaf_made=2900), 3000, SETTLED, Step.START),
    "the new authority is not yet trusted everywhere": (ANNOUNCED, 2200, UNSETTLED, None),
    "a leaf that is due for renewal waits for the overlap": (ANNOUNCED, 2499, UNSETTLED, None),
    "an expired leaf does not wait": (ANNOUNCED, 2500, 0, Step.ISSUE_LEAF),
    "the new authority is trusted everywhere": (ANNOUNCED, 2100, SETTLED, Step.ISSUE_LEAF),
    "some replica may still serve the old leaf": (SWITCHED, 2200, UNSETTLED, None),
    "every replica serves the new leaf": (SWITCHED, 2200, SETTLED, Step.DROP_RETIRING),
}


@pytest.mark.parametrize(("stored", "now", "published_for", "step"), STEPS.values(), ids=STEPS)
def test_the_next_step(stored, now, published_for, step):
    assert next_step(stored, POLICY, EPOCH + now, published_for) is step


def test_a_shortened_lifetime_applies_at_once_and_a_longer_one_at_the_next_renewal():
    stored = keyring(leaf_made=0)
    assert next_step(stored, replace(POLICY, leaf_lifetime=60), EPOCH + 40, 0) is Step.ISSUE_LEAF
    assert next_step(stored, replace(POLICY, leaf_lifetime=6000), EPOCH + 40, 0) is None
    assert next_step(stored, replace(POLICY, leaf_lifetime=6000), EPOCH + 400, 0) is Step.ISSUE_LEAF


def test_lost_keys_are_replaced_by_a_rotation_while_the_old_leaf_is_valid():
    assert choose_recovery(keyring(leaf_made=0), EPOCH + 599) is Step.ADD_AUTHORITY
    assert choose_recovery(keyring(leaf_made=0), EPOCH + 600) is Step.START
    assert choose_recovery(None, EPOCH) is Step.START


@pytest.mark.parametrize(("authority", "leaf"), [(3000, 600), (600, 600), (600, 3000), (700, 500), (30, 16)])
def test_through_many_rotations_every_leaf_still_served_is_trusted_by_every_bundle_still_in_use(authority, leaf):
    policy = Policy(POLICY.names, authority, leaf)
    history = [(EPOCH, take(Step.START, None, policy, EPOCH))]
    for tick in range(int(4 * authority / policy.poll)):
        now = EPOCH + tick * policy.poll
        changed, current = history[-1]
        if step := next_step(current, policy, now, now - changed):
            history.append((now, take(step, current, policy, now)))
        first = max((index for index, (at, _) in enumerate(history) if at <= now - 0.9 * policy.overlap), default=0)
        in_use = [each for _, each in history[first:]]
        for served in (each.leaf.certificate for each in in_use):
            assert expires(served) > now
            assert all(any(signed_by(served, trusted) for trusted in read(each.bundle)) for each in in_use)
    assert len({each.authority.certificate for _, each in history}) >= 5
    assert max(len(each.retiring) for _, each in history) == 1


def test_the_defaults_are_ten_years_and_ninety_days():
    policy = Policy.from_values({}, POLICY.names)
    assert (policy.authority_lifetime, policy.leaf_lifetime) == (3650 * 86400, 90 * 86400)
    assert (policy.overlap, policy.poll) == (600, 10)


@pytest.mark.parametrize("lifetime", [0, -1, 9, "90d", True, float("nan"), 10**12])
def test_a_lifetime_that_cannot_work_is_refused_by_name(lifetime):
    with pytest.raises(ValueError, match=r"tls\.selfManaged\.leafLifetimeSeconds must be from 10 to"):
        Policy.from_values({"tls": {"selfManaged": {"leafLifetimeSeconds": lifetime}}}, POLICY.names)
