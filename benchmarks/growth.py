"""How the offline commands' time and memory grow with ten times the input."""

import statistics
import tempfile
import time
import tracemalloc
from pathlib import Path

from schedop.gojson.yaml_writer import to_yaml_stream
from tests.support.handwritten import HandWritten, packing
from tests.support.harness import profile, weighted
from tests.support.offline import schedop

ROUNDS = 5


def set_ups(count):
    return [item for n in range(count) for item in HandWritten(f"s{n}").with_usual_rights().objects()]


def hosts(count):
    return [{"cluster": {"scheduler": {"config": packing(schedulerName=f"s{n}")}}} for n in range(count)]


def crowded(count):
    """One scheduler with a sidecar, among many roles and Services."""
    written, rules = HandWritten(), [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    written.pod["containers"].append({"name": "helper", "image": "helper:1"})
    for n in range(count):
        service = {"selector": {"app": "old"}, "ports": [{"port": 10259}]}
        written.grant(f"role-{n}", rules).others.append(written.named("v1", "Service", f"s{n}", spec=service))
    return written.objects()


def profiles(weight):
    return lambda count: [profile(f"p{n}", weighted(weight)) for n in range(count)]


# Each case has a command, the functions that make its files, and the expected exit code.
JOBS = {
    "validate, hand-written set-ups": ("validate", [set_ups], 0),
    "validate, Talos patches": ("validate", [hosts], 0),
    "validate, profiles": ("validate", [profiles(2)], 0),
    "migrate, roles and Services": ("migrate", [crowded], 0),
    "diff, changed profiles": ("diff", [profiles(2), profiles(3)], 1),
}


def cost(command, makers, code, count, folder):
    """Return a command's seconds and peak bytes. The interpreter's start is left out, as it would lower the ratio."""
    files = [folder / f"{number}.yaml" for number in range(len(makers))]
    for file, make in zip(files, makers, strict=True):
        file.write_text(to_yaml_stream(make(count)))

    def timed():
        started = time.process_time()
        assert schedop(command, *files, "--kubernetes-version=1.34").code == code
        return time.process_time() - started

    timed()
    seconds = statistics.median(timed() for _ in range(ROUNDS))
    tracemalloc.start()
    timed()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for title, job in JOBS.items():
            (seconds, peak), (more_seconds, higher) = (cost(*job, count, Path(folder)) for count in (50, 500))
            print(
                f"{title}: 50 in {seconds:.2f} s and {peak / 2**20:.1f} MiB; 500 take {more_seconds / seconds:.1f} "
                f"times the time and {higher / peak:.1f} times the memory (target: about 10)"
            )
