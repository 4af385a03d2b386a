"""Short runs of the demo, bench and gpu-check scripts. They check that the figures come, and not what they are."""

import json
import subprocess
from pathlib import Path

from support import CommandTest

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"


class ScriptsTest(CommandTest):
    def require_testbed(self):
        if subprocess.run([SCRIPTS / "testbed", "run", "true"], check=False).returncode != 0:
            self.skipTest("this machine does not allow the testbed's namespaces")

    def bench(self, flags):
        return json.loads(self.finish(self.start([SCRIPTS / "bench", *flags.split(), "--json"]))[0])

    def assert_demo_adapts(self, *flags):
        output, _ = self.finish(self.start([SCRIPTS / "demo", *flags]))
        self.assertRegex(output, r"(?s)fault .*swap .*drops every packet.*repair .*was right")
        self.assertRegex(output, r"blame  \S+ rail1|blame .*127\.")
        return output

    def test_demo_on_the_testbed(self):
        self.require_testbed()
        self.assertIn("the kernel cuts", self.assert_demo_adapts())

    def test_demo_on_relays(self):
        self.assertIn("a relay cuts", self.assert_demo_adapts("--relays"))

    def test_bench_on_links(self):
        self.require_testbed()
        healthy = self.bench("healthy --size 4M --idle-calls 3 --calls 4 -j2")
        self.assertEqual([len(healthy[load]["seconds"]) for load in ("idle", "busy", "late")], [3, 4, 4])
        degraded = self.bench("degraded --size 4M --before 1 --hold 12 --after 2")
        self.assertGreater(degraded["mpi_seconds"], degraded["degraded_bound_seconds"])

    def test_bench_of_a_wired_fabric(self):
        self.require_testbed()
        for fault, switch in (("down", "sw0_1"), ("blackhole", "sw1_0")):
            figures = self.bench(f"wired {switch} --zcube 3 2 --size 2M --before 2 --after 8 --fault {fault}")
            (result,) = figures["results"]
            self.assertAlmostEqual(result["bound_seconds"] / figures["bound_seconds"], 18 / 15, places=3)
            self.assertGreaterEqual(len(result["seconds_from_loss"]), 5)
            self.assertIn("is dead", result["blame"])

    def test_bench_of_lossless_compression(self):
        self.require_testbed()
        figures = self.bench("lossless --hosts 2 --size 1M --calls 2 --collectives all_gather --turns 1")
        normal, noise = (result["bytes_ratio"] for result in figures["results"])
        self.assertGreater(normal, 1.3)
        self.assertAlmostEqual(noise, 1, delta=0.02)
        self.assertGreater(figures["codec"][0]["gain"], 1.4)

    def test_bench_of_faults(self):
        self.require_testbed()
        cases = "other-sending other-path other-mgmt deterministic-bfloat16-slow 4x2-blackhole other-reset"
        results = self.bench(f"faults {cases} --size 1M --calls 6 --after 1 -j4")["results"]
        self.assertEqual([len(result["seconds_from_fault"]) >= 5 for result in results], [True] * 6)
        self.assertGreater(self.bench("tenant --size 1M --hold 4 -j2")["off"]["rail_share"], 0.1)
        self.assertEqual(len(self.bench("flap --size 1M --flaps 2 --each-way 0.3 -j3")["results"]), 3)
        errors = self.bench("cut blackhole --size 1M --timeout 2")["results"]
        self.assertEqual([result["status"] for result in errors], [1] * 4)
        (soak,) = self.bench("soak --size 1M --seconds 4 --pause 0.3 --kinds slow path tenant --seed 1")["results"]
        self.assertGreater(soak["events"], 3)

    def test_bench_of_peers(self):
        self.require_testbed()
        (result,) = self.bench("peers --shapes 4x2 --states healthy --size 4M --hold 1")["results"]
        self.assertEqual([seconds > result["bound_seconds"] / 2 for seconds in result["seconds"].values()], [True] * 4)

    def test_bench_of_training(self):
        self.require_testbed()
        flags = "--size 4M --states healthy blackhole --libraries shunt --hold 2 --deterministic"
        (result,) = self.bench(f"training {flags}")["results"]
        self.assertEqual([run["slowdown"] is None for run in result["runs"]], [True, False])

    def test_bench_of_lossy_compression(self):
        self.require_testbed()
        (result,) = self.bench("lossy --size 1M --calls 2")["results"]
        self.assertAlmostEqual(result["bits_sent"], 5, delta=0.2)

    def test_bench_of_gradients(self):
        report = self.bench("gradients --ranks 2 --training-ranks 2 --steps 4")
        self.assertEqual([case["step"] for case in report["errors"]], [0, 2, 4])
        self.assertLess(report["losses"]["lossy"], report["losses"]["untrained"])

    def test_bench_on_shared_memory(self):
        for measurement, rows in (("overhead", 2), ("halves", 1)):
            results = self.bench(f"{measurement} --smallest 1M --largest 1M --repeats 2")["results"]
            self.assertEqual([result["size"] for result in results], [1 << 20] * rows)

    def assert_contest(self, measurement):
        results = self.bench(f"{measurement} --smallest 1K --largest 1K --repeats 2")["results"]
        for result in results:
            self.assertGreaterEqual({name.split(",")[0] for name in result["seconds"]}, {"Shunt", "Open MPI"})
        return len(results)

    def test_bench_beside_peers_on_one_host(self):
        self.assertEqual(self.assert_contest("shm"), 10)
        self.assertEqual(self.assert_contest("crowd --ranks 3 --collectives all_reduce"), 2)

    def test_bench_beside_peers_over_tcp(self):
        self.require_testbed()
        self.assertEqual(self.assert_contest("tcp"), 2)

    def test_bench_of_many_ranks(self):
        results = self.bench("many --ranks 4 32 --repeats 1")["results"]
        self.assertEqual([result["ranks"] for result in results], [4, 32])
        self.assertLess(results[1]["connections"], 16)

    def test_bench_footprint_and_alignment(self):
        self.assertTrue(self.bench("idle --calls-on host device --communicators 2 --seconds 0.2")["results"])
        self.assertTrue(self.bench("memory --calls 1000 --device-calls 1000")["results"])
        self.assertEqual(len(self.bench("alignment --turns 1")["results"]), 64)

    def test_the_shipped_machines_can_be_remade(self):
        folder, shipped = self.folder(), SCRIPTS.parent / "schedules"
        self.finish(self.start([shipped / "remake", folder]))
        made = sorted(path.relative_to(folder) for path in folder.glob("*/*"))
        self.assertEqual(made, sorted(path.relative_to(shipped) for path in shipped.glob("*/*")))
        for path in folder.glob("*/fabric.json"):
            self.assertEqual(path.read_text(), (shipped / path.relative_to(folder)).read_text())

    def test_bench_of_synthesis(self):
        optima = self.bench("optima --irregular 5")
        self.assertEqual([optima[kind]["optima"] for kind in ("reference", "irregular")], [90, 15])
        self.assertGreater(optima["irregular"]["least"], 0.99)
        self.assertLess(optima["irregular"]["greatest"], 1.0001)
        self.assertEqual(len(self.bench("synth --gpus 16")["results"]), 8)

    def test_bench_of_predictions(self):
        self.require_testbed()
        results = self.bench("predicted --size 1M --calls 1")["results"]
        self.assertEqual(set(results[2]["seconds"]), {"predicted", "simulated", "measured"})

    def test_gpu_check_from_a_pack(self):
        if not (SCRIPTS.parent / "build" / "release" / "emulator").exists():
            self.skipTest("this build has no CUDA emulator")
        pack = self.folder()
        self.finish(self.start([SCRIPTS / "gpu-check", "--emulator", "--pack", pack]))
        output, _ = self.finish(self.start([pack / "bin" / "gpu-check", "--emulator", "--from", pack]))
        self.assertRegex(output, r"(?s)no GPU was used.*passed   device tests.*passed   Shunt all-reduce")
