"""A seeded model: however events, answers and lists are ordered, the store ends as the server is."""

import random
from typing import NamedTuple

import pytest

from schedop.kubeclient.kind import Kind
from schedop.kubeclient.meta import Meta
from schedop.kubeclient.store import Store


class Thing(NamedTuple):
    meta: Meta
    group: str


def new_store():
    return Store(Kind("Thing", "", "v1", "things"), lambda found, _: Thing(Meta.of(found), found["metadata"]["name"]))


def thing(name, uid, version):
    metadata = {"name": name, "uid": uid, "resourceVersion": str(version), "creationTimestamp": "2026-01-01T00:00:00Z"}
    return {"metadata": metadata}


def history(dice):
    """The server's events, and what it holds after each."""
    live = {}
    for version in range(1, 61):
        name = dice.choice("abc")
        found = thing(name, live[name]["metadata"]["uid"] if name in live else f"uid-{version}", version)
        is_deletion = name in live and dice.random() < 0.4
        live = {key: item for key, item in (live | {name: found}).items() if key != name or not is_deletion}
        yield "DELETED" if is_deletion else "MODIFIED", found, live


def list_into(store, live, version):
    for found in live.values():
        store.put(found)
    store.keep_only({found["metadata"]["uid"] for found in live.values()}, version)


def contents(store):
    return {view.meta.uid: view.meta.version for view in store.all()}


@pytest.mark.parametrize("seed", range(50))
def test_late_and_repeated_news_never_turn_it_back(seed):
    dice, store, told, gone = random.Random(seed), new_store(), {}, set()

    def listen(old, new):
        uid = (new or old).meta.uid
        assert told.get(uid) == old
        assert not new or (uid not in gone and (not old or old.meta.version < new.meta.version))
        told[uid] = new
        gone.update([] if new else [uid])

    store.listeners.append(listen)
    events = list(history(dice))
    for kind, found, live in dice.sample(events * 2, 120):
        if dice.random() < 0.1:
            list_into(store, live, int(found["metadata"]["resourceVersion"]))
        store.apply(kind, found)
    assert contents(store) == {
        m["uid"]: int(m["resourceVersion"]) for m in (e["metadata"] for e in events[-1][2].values())
    }


@pytest.mark.parametrize("seed", range(50))
def test_a_list_makes_up_for_whatever_was_missed(seed):
    dice, store, fresh = random.Random(seed), new_store(), new_store()
    events = list(history(dice))
    for kind, found, _ in dice.sample(events, 20):
        store.apply(kind, found)
    for filled in (store, fresh):
        list_into(filled, events[-1][2], 60)
    assert contents(store) == contents(fresh)


def test_of_two_namesakes_only_the_newer_counts():
    store = new_store()
    store.put(thing("a", "new", 5))
    store.put(thing("a", "old", 3))
    assert store.named("a").meta.uid == "new"


def test_only_a_direct_read_brings_back_what_left_the_selector():
    store = new_store()
    store.apply("DELETED", thing("a", "uid", 5))
    store.put(thing("a", "uid", 5))
    assert not store.all()
    store.put(thing("a", "uid", 5), is_live=True)
    assert store.all()
