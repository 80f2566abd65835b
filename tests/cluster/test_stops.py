"""Under a steady flow of Pods, each edit that would stop them is refused, fails its proof or is rolled back."""

from tests.support.stops import check_that_no_edit_stops_scheduling


def test_on_the_newest_release(cluster, extender):
    check_that_no_edit_stops_scheduling(cluster, extender)
