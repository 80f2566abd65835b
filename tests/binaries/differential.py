"""Compares schedop with the real kube-scheduler binaries on generated configs: `make differential`."""

import argparse
import os
import struct
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from schedop.api.profile import Spec
from schedop.controlplane import binaries
from schedop.gojson.yaml_writer import to_yaml
from schedop.problems.codes import Code
from schedop.schedulers.base import ValidationRequest
from schedop.schedulers.validation import scheduler_named
from tests.support.generator import Case, generate
from tools.reference import ask

# With the problems of these codes the binary starts, and then fails to schedule.
DELIBERATE = {Code.MISSING_STEP, Code.CANNOT_SCHEDULE}


def comparable(value, key=None):
    """Remove the differences that mean nothing: zero values, the order of `disabled`, and float32's rounding."""
    if isinstance(value, dict):
        items = {name: comparable(item, name) for name, item in value.items()}
        return {name: item for name, item in items.items() if item not in (None, "", 0, {}, [])}
    if key == "disabled":
        return sorted({ref["name"] for ref in value})
    if key == "qps":
        return struct.pack("f", value)
    return [comparable(item) for item in value] if isinstance(value, list) else value


def compare(case: Case, binary=None, scheduler="kube-scheduler"):
    """Return the binary's verdict, and how schedop's verdict differs from it, if at all."""
    binary = binary or binaries.server("kube-scheduler", case.minor)
    ours = scheduler_named(scheduler)
    spec = Spec(config=case.config, featureGates=case.gates, flags=case.flags)
    runtime, problems = ours.evaluate(ValidationRequest("", spec, ours.releases[case.minor], bare=True))
    errors = [problem for problem in problems if problem.is_error and problem.code not in DELIBERATE]
    gates = ",".join(f"{name}={on}" for name, on in case.gates.items())
    theirs = ask(binary, case.config, [f"--feature-gates={gates}", *(f"--{k}={v}" for k, v in case.flags.items())])
    starts = theirs.config is not None
    if starts == bool(errors):
        return starts, f"verdict: we say {[(str(e.field), e.message) for e in errors]}; it says {theirs.log[-600:]}"
    if starts and comparable(runtime.config) != comparable(theirs.config):
        return starts, f"defaults: we have {comparable(runtime.config)}\nit has {comparable(theirs.config)}"
    if starts:
        revalidate = ask(binary, runtime.config, runtime.args[1:])
        if revalidate.config is None or comparable(revalidate.config) != comparable(theirs.config):
            return starts, f"rendering: it reads ours as {revalidate.config or revalidate.log[-600:]}"
    return starts, None


def run(seeds, minors=tuple(binaries.RELEASES), **options):
    """Yields each case with the binary's verdict and our disagreement."""
    cases = [generate(seed, minors[seed % len(minors)]) for seed in seeds]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for case, outcome in zip(cases, pool.map(lambda case: compare(case, **options), cases), strict=True):
            yield case, *outcome


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    options, metrics = parser.parse_args(), Counter()
    for case, starts, disagreement in run(range(options.first_seed, options.first_seed + options.cases)):
        metrics["accepted" if starts else "refused"] += 1
        if disagreement:
            metrics["disagreements"] += 1
            print(f"--- {disagreement}\n{to_yaml(case._asdict())}", flush=True)
    print(f"{metrics['accepted']} accepted, {metrics['refused']} refused, {metrics['disagreements']} disagreements")
    sys.exit(bool(metrics["disagreements"]))
