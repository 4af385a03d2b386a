"""`shunt synth`, the certificates that `shunt verify` reads, and jobs that run what it makes."""

import json
import shutil
from pathlib import Path

from jobs import JobTest
from support import SHUNT, CommandTest

ROOT = Path(__file__).resolve().parents[2]
FABRICS = ROOT / "tests" / "fabrics"


class SynthTest(CommandTest):
    def test_verify_finds_the_same_figures_in_either_form(self):
        for name in ("schedule.json", "schedule"):
            path = self.folder() / name
            made = self.shunt_json("synth", FABRICS / "a100_x2_nic0.json", "--collective", "all_gather", "-o", path)
            self.assertAlmostEqual(made["algbw_gbytes_per_s"], 320, delta=3.2)
            self.assertAlmostEqual(made["bound_gbytes_per_s"], 320)
            (verified,) = self.shunt_json("verify", path)["schedules"]
            for figure in ("algbw_gbytes_per_s", "bound_gbytes_per_s", "gap", "bottleneck"):
                self.assertEqual(verified[figure], made[figure])
            self.assertIn("of the bound of 320", self.shunt("verify", path))

    def test_a_fault_is_rated_and_then_repaired(self):
        path, slow = self.folder() / "schedule.pb", FABRICS / "a100_x4_nic10.json"
        self.shunt("synth", FABRICS / "a100_x4.json", "-c", "all_reduce", "-o", path)
        (stale,) = self.shunt_json("verify", path, "--fabric", slow)["schedules"]
        self.assertAlmostEqual(stale["algbw_gbytes_per_s"], 13.3333, places=3)
        self.assertIsNone(stale["bound_gbytes_per_s"])
        repaired = self.shunt_json("synth", slow, "--from", path, "--budget", 60, "-o", path)
        self.assertGreater(repaired["algbw_gbytes_per_s"], 0.99 * 129.58)
        self.assertLess(repaired["edges_changed"], 0.2)

    def test_collectives_that_were_made_together_are_verified_and_simulated_together(self):
        first, second, fabric = self.folder() / "a.pb", self.folder() / "b.pb", FABRICS / "mesh_4x4.json"
        made = self.shunt_json("synth", fabric, "-c", "all_gather", "-o", first, "-c", "reduce_scatter", "-o", second)
        self.assertEqual(self.shunt_json("verify", second, first)["together"]["gap"], made["gap"])
        self.assertIn("verify their schedules together", self.shunt("verify", first))
        self.assertIsNone(self.shunt_json("verify", first, first)["together"]["bound_gbytes_per_s"])
        self.assertGreater(self.shunt_json("sim", fabric, first, second, "--size", "64M")["algbw_gbytes_per_s"], 130)

    def test_a_repair_keeps_the_size_and_figures_are_the_files(self):
        small, xml, slow = self.folder() / "small.pb", self.folder() / "rounded.xml", FABRICS / "a100_x2_nic10.json"
        made = self.shunt_json("synth", FABRICS / "a100_x2.json", "-c", "all_reduce", "--size", "4K", "-o", small)
        repaired = self.shunt_json("synth", slow, "--from", small)
        self.assertIsNotNone(repaired["schedules"][0]["predicted_seconds"])
        self.assertLessEqual(repaired["schedules"][0]["steps"], made["schedules"][0]["steps"])
        output, _ = self.finish(self.start([SHUNT, "synth", slow, "-c", "all_gather", "-o", xml, "--json"]))
        (verified,) = self.shunt_json("verify", xml)["schedules"]
        self.assertEqual(json.loads(output)["algbw_gbytes_per_s"], verified["algbw_gbytes_per_s"])

    def test_slips_in_files_are_pointed_out(self):
        fabric = self.folder() / "fabric.json"
        fabric.write_text((FABRICS / "ring8.json").read_text().replace('"src"', '"rails": 1, "src"'))
        _, errors = self.finish(self.start([SHUNT, "synth", fabric, "-c", "reduce"]))
        self.assertEqual(errors.count('"rails" is no field of a fabric'), 1)
        self.assert_refused(["synth", fabric, "-c", "reduce", "-o", fabric], 2, "would replace the fabric")

    def test_a_schedule_is_drawn(self):
        schedule, drawing = self.folder() / "schedule.pb", self.folder() / "drawing.svg"
        self.shunt("synth", FABRICS / "dgx1.json", "-c", "broadcast:root=3:size=1M", "-o", schedule)
        self.shunt("verify", schedule, "--draw", drawing)
        self.assertIn("gpu7", drawing.read_text())

    def test_a_demand_is_read_as_people_save_it(self):
        demand = self.folder() / "demand.csv"
        command = ["synth", FABRICS / "ring8.json", "-c", "all_to_all", "--gpus", "0-2", "--demand", demand]
        for text in (
            "0 0 9\n0 0 0\n0 0 0",
            ",0,1,2\n0,0,0,9\n1,0,0,0\n2,0,0,0\n",
            "\ufeff0,0,4.5,\r\n\r\n0,0,0,\r\n0,0,0,\r\n",
            'Traffic\n;a;b;c\na;0;0;"1e3"\nb;0;0;0 # idle\nc;0;0;0\n',
        ):
            demand.write_text(text)
            self.assertAlmostEqual(self.shunt_json(*command)["algbw_gbytes_per_s"], 50 / 3)
        for text, cause in (
            ("0 1 2\n0 1\n", "line 2: a row needs a number for each of the 3 ranks"),
            ("0;1,5;2\n", 'line 1: "1,5" is not a number'),
            ("0,,2\n", 'line 1: "" is not a number'),
            ("0 1 2\n", "it has 1 rows"),
            ("0 1 2\n" * 4, "line 4: there are more rows"),
        ):
            demand.write_text(text)
            self.assert_refused(command, 1, f"demand.csv: {cause}")

    def test_bad_requests_are_refused(self):
        for words, status, cause in (
            ("", 2, "needs --collective or --from"),
            ("-c gather", 1, "synthesis of gather is unsupported"),
            ("-c all_reduce -c reduce -o x", 2, "one --output for each"),
            ("-c all_reduce:colour=red", 2, "unknown detail 'colour'"),
            ("-c all_reduce --root 1", 1, "--root is for broadcast and reduce"),
            ("-c reduce --root 8", 1, "the ranks are 0 to 7"),
            ("-c reduce --gpus 0-8", 1, "there is no GPU 8"),
            ("-c reduce --gpus 0,4", 1, "no route leads from {gpu0} to {gpu4}"),
            ("-c reduce:size=1M -c broadcast", 1, "every collective a size, or none"),
            ("-c reduce --gap 200", 2, "a percentage"),
        ):
            with self.subTest(words):
                self.assert_refused(["synth", FABRICS / "ring8.json", *words.split()], status, cause)


class SiteTest(JobTest):
    def test_synthesised_schedules_give_right_results(self):
        self.check_synthesised_schedules()

    def test_a_job_picks_the_shipped_schedule_of_its_shape_where_that_is_quicker(self):
        self.assertEqual(self.chosen(4, "all_gather"), ("hosts2x2x2_4-all_gather", ""))
        self.assertNotIn("hosts", self.chosen(4, "all_gather", SHUNT_MACHINES="none")[0])
        self.assertNotIn("hosts", self.chosen(6, "all_gather")[0])

    def test_a_declared_fabric_admits_the_machine_that_is_wired_like_it(self):
        bench = [SHUNT, "bench", "all_gather", "--timeline", "-b16M", "-n1", "-w0", "--json"]
        output = self.shunt("run", "-n", 8, *bench, SHUNT_FABRIC=str(FABRICS / "dgx1.json"))
        self.assertIn('"dgx1_8-all_gather"', output)

    def test_a_declared_fabric_that_does_not_fit_gets_a_warning(self):
        for fabric, cause in ((self.hosts(3, "1,1"), "it has 6 GPUs"), (self.hosts(2, "1,1,1"), "it has 3 rails")):
            name, errors = self.chosen(4, "all_gather", SHUNT_FABRIC=str(fabric))
            self.assertEqual(name, "hosts2x2x2_4-all_gather")
            self.assertIn(f"SHUNT_FABRIC is not used: {cause}", errors)
        self.assert_refused(["bench"], 1, "SHUNT_FABRIC: cannot read /absent", SHUNT_FABRIC="/absent")

    def test_a_damaged_machine_is_passed_over(self):
        folder = self.folder()
        machine = Path(shutil.copytree(ROOT / "schedules" / "hosts2x2x2_4", folder / "own_4"))
        (machine / "reduce_scatter.pb").write_bytes((machine / "reduce_scatter.pb").read_bytes()[:100])
        name, errors = self.chosen(4, "all_gather", SHUNT_MACHINES=str(folder))
        self.assertNotIn("hosts", name)
        self.assertIn("the schedules of machine own_4 are not used", errors)

    def test_ranks_with_different_machines_use_none(self):
        script = '[ $SHUNT_RANK = 3 ] && export SHUNT_MACHINES=none; NCCL_HOSTID=host$((SHUNT_RANK / 2)) exec "$@"'
        bench = [SHUNT, "bench", "all_gather", "--timeline", "-b1M", "-n1", "--json"]
        self.assertNotIn("hosts2x2", self.shunt("run", "-n", 4, "sh", "-c", script, "sh", *bench))

    def test_a_schedule_is_preferred_only_within_its_sizes(self):
        path = self.folder() / "ranged.json"
        self.shunt("synth", self.hosts(2, "1,1"), "-c", "all_gather", "--name", "ranged", "-o", path)
        path.write_text(json.dumps({**json.loads(path.read_text()), "min_bytes": 4096, "max_bytes": 8192}))
        for size, runs in (("2K", False), ("4K", True), ("8K", True), ("16K", False)):
            self.assertEqual(self.chosen(4, "all_gather", size, SHUNT_SCHEDULES=str(path))[0] == "ranged", runs, size)
