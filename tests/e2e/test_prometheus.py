"""The files in prometheus/, and a real Prometheus that scrapes three nodes of one job."""

import contextlib
import http.client
import json
import re
import shutil
import subprocess
import time
import urllib.parse

import pytest
from pytest import approx

from tests.e2e import wire
from tests.e2e.harness import BUILD, ROOT, TIMEOUT_S, Daemon, wait_for
from tests.e2e.history import STEP
from tests.e2e.installed import run, sanitized

pytestmark = pytest.mark.skipif(sanitized(), reason="the release variant covers Prometheus")

SHIPPED = ROOT / "prometheus"
TOKEN = "a-token-for-this-test"
AWKWARD = 'a"} 1\n\\ é\r'
DASHBOARD = json.loads((SHIPPED / "grafana.json").read_text())
VARIABLES = [each for each in DASHBOARD["templating"]["list"] if each["type"] == "query"]


def program(name):
    unpacked = BUILD.parent / "prometheus" / "usr" / "bin"
    return (shutil.which(name, path=unpacked) or shutil.which(name)
            or pytest.skip(f"needs {name}, which ./dev test fetches"))


class Prometheus:
    def __init__(self, port):
        self.port = port

    def api(self, path, **query):
        """None until it is ready."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_S)
        with contextlib.closing(connection):
            connection.request("GET", f"/api/v1/{path}?{urllib.parse.urlencode(query)}")
            reply = connection.getresponse()
            body = reply.read()
        assert reply.status in (200, 503), (query, body)
        return json.loads(body)["data"] if reply.status == 200 else None

    def values(self, expression):
        data = self.api("query", query=expression)
        return [float(series["value"][1]) for series in data["result"]] if data else []


def start_prometheus(node, daemons):
    """With the shipped files, changed only in their pace, their targets and the token."""
    config = (SHIPPED / "prometheus.yml").read_text()
    for old, new in [
        ("30s", "200ms"),
        ('["localhost:6455"]', json.dumps([f"127.0.0.1:{daemon.port}" for daemon in daemons])),
        ("# authorization", "authorization"),
        ("#   credentials_file: /etc/prometheus/millimon-token", "  credentials_file: token"),
    ]:
        assert old in config
        config = config.replace(old, new)
    path = node.folder / "prometheus.yml"
    path.write_text("global: {evaluation_interval: 200ms}\n" + config)
    shutil.copy(SHIPPED / "alerts.yml", node.folder)
    server = node.spawn(
        program("prometheus"), f"--config.file={path}", "--web.listen-address=127.0.0.1:0",
        f"--storage.tsdb.path={node.folder / 'tsdb'}")
    server.may_print_errors = True
    found = wait_for(lambda: re.search(r'"Listening on" address=[\d.]+:(\d+)', server.errors()))
    return Prometheus(int(found[1]))


def run_rank(daemon, rank):
    puppet = daemon.puppet(MILLIMON_JOB="solver", MILLIMON_JOB_KEY="42.0", PMI_RANK=str(rank))
    for number in range(10 + rank):
        puppet.call("event", number)
        puppet.call("span", "solve", (1 + rank) * wire.MS)
    puppet.flush()
    return puppet


def send_leaking_job(daemon):
    start_ns = (wire.now_ms() - 10000) * wire.MS
    client = daemon.connect(wire.hello(AWKWARD, start_ns=start_ns), STEP)
    client.flush(wire.cgroup(9000, 4000, 0), wire.span(1, wire.MS), *(
        wire.event(n, time_ns=start_ns + n * 100 * wire.MS, rss_kb=5 * n) for n in range(100)))
    return client


def test_the_shipped_files_pass_promtool():
    run(program("promtool"), "check", "config", "--lint-fatal", SHIPPED / "prometheus.yml")
    run(program("promtool"), "test", "rules", SHIPPED / "alerts_test.yml")
    rules, tests = ((SHIPPED / name).read_text() for name in ("alerts.yml", "alerts_test.yml"))
    assert set(re.findall(r"alert: (\w+)", rules)) == set(re.findall(r"alertname: (\w+)", tests))


def test_the_page_passes_promtool_and_has_what_the_alerts_use(daemon):
    run_rank(daemon, 0)
    send_leaking_job(daemon)
    daemon.send_history("ended", [(wire.MS, wire.MS)] * 10)
    page = daemon.get("/metrics").body
    done = subprocess.run([program("promtool"), "check", "metrics"], input=page,
                          capture_output=True, timeout=TIMEOUT_S)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    used = re.findall(rb"millimon_\w+", (SHIPPED / "alerts.yml").read_bytes())
    assert set(used) <= set(re.findall(rb"^millimon_\w+", page, re.MULTILINE))


def expand(query):
    """As Grafana does with "All" chosen."""
    for variable in VARIABLES:
        query = query.replace("$" + variable["name"], variable["allValue"])
    return query.replace("$__rate_interval", "1m")


def panel_values(prometheus, title):
    (panel,) = [panel for panel in DASHBOARD["panels"] if panel["title"].startswith(title)]
    return prometheus.values(expand(panel["targets"][0]["expr"]))


def assert_dashboard_has_data(prometheus):
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            query = expand(target["expr"])
            wait_for(lambda: prometheus.values(query))
            wait_for(lambda: prometheus.api("query_range", query=query, start=time.time() - 4,
                                            end=time.time() + 1, step=1)["result"])
    for variable in VARIABLES:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert prometheus.api(f"label/{label}/values", **{"match[]": expand(series)})


def test_prometheus_sums_one_job_over_three_nodes():
    """One test, since Prometheus takes five seconds to find its targets. A scrape that times out
    hides its node's series until the next, so each of their values is waited for."""
    with contextlib.ExitStack() as stack:
        daemons = [stack.enter_context(Daemon()) for _ in range(3)]
        token = daemons[0].folder / "token"
        token.touch(0o600)
        token.write_text(TOKEN)
        for daemon in daemons:
            daemon.start("--token-file", token)
        prometheus = start_prometheus(daemons[0], daemons)
        leaking = send_leaking_job(daemons[0])
        ranks = [run_rank(daemons[rank // 2], rank) for rank in range(6)]
        wait_for(lambda: prometheus.values("sum(millimon_ranks)") == [6])
        assert prometheus.values("ALERTS{alertstate='firing'}") == []
        assert set(prometheus.api("label/job_name/values")) == {"solver", AWKWARD}

        leaking.flush(wire.resume(1000, 1000))
        assert_dashboard_has_data(prometheus)
        wait_for(lambda: panel_values(prometheus, "Running jobs") == [2])
        wait_for(lambda: panel_values(prometheus, "Died") == [0])

        ranks.pop().kill()
        assert [rank.finish() for rank in ranks] == [0] * 5
        reports = [daemon.final_report(key="42.0", token=TOKEN) for daemon in daemons]
        ended = 'count(millimon_job_state{job_key="42.0", state!="running"})'
        wait_for(lambda: prometheus.values(ended) == [3])
        events = sum(p["events"]["count"] for report in reports for p in report["processes"])
        assert events == 75
        for name, expected in [
            ("events", events),
            ("cpu_seconds", approx(sum(report["cpu_s"] for report in reports))),
            # The counter does not follow an estimate back down.
            ("busy_seconds", approx(sum(report["busy_s"] for report in reports), abs=2e-3)),
        ]:
            query = f'sum(millimon_{name}_total{{job_key="42.0"}})'
            wait_for(lambda: prometheus.values(query) == [expected])
        assert set(prometheus.values('resets(millimon_busy_seconds_total[1m])')) == {0}

        died = f'ALERTS{{alertname="MillimonJobDied", instance="127.0.0.1:{daemons[2].port}"}}'
        wait_for(lambda: prometheus.values(died))
        wait_for(lambda: panel_values(prometheus, "Died") == [1])
        wait_for(lambda: prometheus.values('ALERTS{alertname="MillimonDataLoss"}'))
