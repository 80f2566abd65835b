from schedop.state import kinds


def test_an_object_is_found_by_its_name_without_the_kinds_label():
    """An adoption's trial lacks the label, and a watch that asked for it would never tell of the Pod's start."""
    assert kinds.POD.only("a").selection == {"labelSelector": "", "fieldSelector": "metadata.name=a"}


def test_other_fields_still_count():
    assert kinds.PENDING_POD.only("a").field_selector == f"{kinds.PENDING_POD.field_selector},metadata.name=a"
