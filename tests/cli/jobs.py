"""Jobs of several hosts, for tests of which schedule runs."""

import json

from support import SHUNT, CommandTest

COLLECTIVES = ("all_gather", "reduce_scatter", "all_reduce", "all_to_all", "broadcast", "reduce")


class JobTest(CommandTest):
    """Hosts of two ranks, on loopback with two rails."""

    memory = "host"
    largest = "3M"

    def job(self, ranks, *words, **settings):
        script = 'NCCL_HOSTID=host$((SHUNT_RANK / 2)) exec "$@"'
        bench = [SHUNT, "bench", *words, "--memory", self.memory, "--json"]
        command = [SHUNT, "run", "-n", ranks, "sh", "-c", script, "sh", *bench]
        return self.finish(self.start(command, SHUNT_RAILS="127.0.0.1,127.0.0.2", **settings))

    def chosen(self, ranks, collective, size="1M", **settings):
        """The schedule that runs, and the job's warnings."""
        output, errors = self.job(ranks, collective, "--timeline", "-b", size, "-n", 1, "-w", 0, **settings)
        lines = [json.loads(line) for line in output.splitlines()]
        self.assertEqual(lines[-1]["wrong"], 0)
        return next(line["schedule"] for line in lines if "call" in line), errors

    def hosts(self, count, rails):
        path = self.folder() / "fabric.json"
        self.shunt("topo", "hosts", "--hosts", count, "--ranks-per-host", 2, "--rails", rails, "-o", path)
        return path

    def check_synthesised_schedules(self):
        fabric, folder = self.hosts(3, "1,0.6"), self.folder()
        for link in (["host0", "rail0"], ["host2", "rail1"]):
            self.shunt("topo", "degrade", fabric, *link, "--to", "0", "-o", fabric)
        for collective in COLLECTIVES:
            with self.subTest(collective):
                self.shunt("synth", fabric, "-c", collective, "--name", "mine", "-o", folder / "schedule.pb")
                settings = {"SHUNT_SCHEDULES": str(folder)}
                self.assertEqual(self.chosen(6, collective, "4K", **settings), ("mine", ""))
                output, _ = self.job(6, collective, *f"-b24 -e{self.largest} -f50 -n1 -w0 -r4".split(), **settings)
                self.assertEqual(json.loads(output)["wrong"], 0)
