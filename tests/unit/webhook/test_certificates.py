import pytest

from schedop.serving.certificates import KeyPair, as_bundle, as_data, pairs_in, renewed, to_serve
from tests.support.observed import NOW
from tests.support.offline import table

DAY = 86_400
OLD, NEW = KeyPair.issue("a.example", NOW, 90 * DAY), KeyPair.issue("a.example", NOW + 60 * DAY, 90 * DAY)


@pytest.mark.parametrize(("day", "count", "is_kept"), [(0, 1, True), (59, 1, True), (60, 2, True), (91, 1, False)])
def test_a_successor_is_made_with_a_third_of_the_time_left(day, count, is_kept):
    pairs = renewed([OLD], "a.example", NOW + day * DAY, 90 * DAY)
    assert len(pairs) == count
    assert (OLD in pairs) == is_kept


SERVED = {
    "too new": ([[OLD, NEW]], 59, OLD),
    "settled": ([[OLD, NEW]], 60, NEW),
    "one configuration does not trust it yet": ([[OLD, NEW], [OLD]], 600, OLD),
}


@pytest.mark.parametrize(("bundles", "age", "served"), **table(SERVED))
def test_it_is_served_once_every_api_server_trusts_it(bundles, age, served):
    assert to_serve([OLD, NEW], [as_bundle(bundle) for bundle in bundles], NEW.issued + age) == served


def test_what_cannot_be_read_in_the_secret_is_passed_over():
    mismatched = as_data([OLD._replace(key=NEW.key)])["0.pem"]
    assert pairs_in(as_data([NEW, OLD]) | {"a": "bm90IFBFTQ==", "b": mismatched}) == [OLD, NEW]
