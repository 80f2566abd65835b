"""The page of `simulate --html` in a real browser: `make page`. Not in `make test`, because it needs chromium."""

import json
import os
import re
import subprocess
from urllib.parse import unquote

from tests.binaries.test_simulate import run
from tests.support.generated import ZONE, mixed_cluster, saved, workload
from tests.support.harness import ROOT

MARKUP = '"><img src=x onerror=alert(1)></style><script>document.title=1</script>'
# The page forbids scripts, so this script inspects the page from outside.
INSPECTOR = """<pre></pre><iframe width=1200 src=page.html></iframe><script>onload = () => {
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  document.querySelector("pre").textContent = encodeURIComponent(JSON.stringify({
    foreign: all("script, img, link, iframe").length,
    text: page.body.innerText,
    heights: all(".zone .node").map((each) => each.clientHeight),
    bars: all(".zone .cpu").filter((each) => each.clientHeight > 0).length,
    lines: all("polyline").map((each) => each.getBBox().width),
    tips: all(".zone .risk").map((each) => each.title),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
  }));
}</script>"""


def test_the_page_draws_each_node_twice_and_names_stay_text(tmp_path):
    # These Pods are placed first, or else their only node would be full.
    objects = [*mixed_cluster(), *workload(MARKUP, 2, nodeSelector={ZONE: MARKUP}, priority=1)]
    objects[0]["metadata"]["labels"][ZONE] = MARKUP
    arguments = "--snapshot", saved(tmp_path / "cluster.json", objects), "--html", tmp_path / "page.html"
    assert run("simulate", ROOT / "examples/bin-packing.yaml", *arguments, "--runs=1", "--autoscaler").returncode == 0
    (tmp_path / "inspector.html").write_text(INSPECTOR)

    quiet = ["background-networking", "component-update", "sync", "gpu", "quic"]
    flags = [
        "--headless",
        "--no-first-run",
        *(f"--disable-{feature}" for feature in quiet),
        "--allow-file-access-from-files",
    ]
    flags += [f"--user-data-dir={tmp_path / 'browser'}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    command = ["chromium", *flags, "--dump-dom", (tmp_path / "inspector.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    seen = json.loads(unquote(re.search("<pre>(.*?)</pre>", dom)[1]))

    assert seen["foreign"] == 0
    assert seen["overflows"] is False
    assert len(seen["heights"]) == 2 * 18
    assert max(seen["heights"]) > 3 * min(seen["heights"]) > 0
    assert seen["bars"] > 18 + 9
    assert seen["lines"] == [440] * 4
    assert "m-32" in seen["text"]
    assert f"{MARKUP}: 1 of 1" in seen["text"]
    assert f"all of default/Deployment/{MARKUP}" in seen["tips"][0]
