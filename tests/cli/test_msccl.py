import json
import os
import shutil
from pathlib import Path

from support import SHUNT, CommandTest

TESTS = Path(__file__).resolve().parent.parent
OUTSIDE = Path(os.environ.get("OUTSIDE_DATA", TESTS.parent.parent / "shared/data/outside")) / "msccl"


class MscclTest(CommandTest):
    def assert_runs(self, path, schedules):
        facts = self.shunt_json("verify", path)["schedules"][0]
        settings = {"SHUNT_SCHEDULES": str(schedules), "SHUNT_ALGORITHM": facts["name"], "SHUNT_SAME_BITS": "0"}
        bench = ["run", "-n", facts["ranks"], SHUNT, "bench", facts["collective"], "-n", 1, "-w", 0]
        call = self.shunt(*bench, "--timeline", "-b", "4K", "--json", **settings).splitlines()[0]
        self.assertEqual(json.loads(call)["schedule"], facts["name"])
        self.assertEqual(self.shunt_json(*bench, "-b", 4, "-e", "1M", "-f", 11, **settings)["wrong"], 0)

    def test_a_folder_may_hold_xml(self):
        folder = self.folder()
        self.assert_runs(shutil.copy(TESTS / "schedule/samples/msccl.xml", folder), folder)

    def test_published_algorithms_give_right_results(self):
        if not OUTSIDE.is_dir():
            self.skipTest(f"there is no {OUTSIDE}")
        paths = sorted(OUTSIDE.glob("*.xml"))
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(path.name):
                self.assert_runs(path, path)
