import json

from support import SHUNT, CommandTest


class VerifyTest(CommandTest):
    def write_builtin(self, name, algorithm="ring", *flags):
        path = self.folder() / name
        report = self.shunt_json("verify", "--builtin", algorithm, "--ranks", 4, *flags, "-o", path)
        return path, report["schedules"][0]

    def test_both_forms_hold_the_same_schedule(self):
        text, made = self.write_builtin("ring.JSON", "ring", "--collective", "all_gather", "--rails", 2)
        self.assertIsInstance(json.loads(text.read_text()), dict)
        binary = text.with_suffix(".schedule")
        self.shunt("verify", text, "-o", binary)
        self.assertLess(binary.stat().st_size, text.stat().st_size)
        facts = f"correct: name ring, hash {made['hash']}, collective all_gather, ranks 4, same_bits true"
        self.assertEqual(self.shunt("verify", text, binary), f"{text}: {facts}\n{binary}: {facts}\n")

    def test_xml_keeps_the_hash_and_says_what_it_changes(self):
        text, made = self.write_builtin("ring.json", "ring", "--rails", 2)
        xml = text.with_suffix(".XML")
        _, errors = self.finish(self.start([SHUNT, "verify", text, "-o", xml]))
        self.assertIn("only Shunt reads the rails", errors)
        self.assertNotIn("rounded", errors)
        self.assertEqual(self.shunt_json("verify", xml)["schedules"][0]["hash"], made["hash"])
        uneven, _ = self.write_builtin("direct.json", "direct", "--owner-shares", "1000,1001,1002,1004")
        _, errors = self.finish(self.start([SHUNT, "verify", uneven, "-o", xml]))
        self.assertIn("the shares are rounded to 256 chunks a block", errors)

    def test_shape_changes_the_schedule(self):
        shapes = [[], ["--owner-shares", "3,3,0,2"], ["--rails", 2]]
        self.assertEqual(len({self.write_builtin("a", "direct", *shape)[1]["hash"] for shape in shapes}), len(shapes))

    def test_one_wrong_schedule_fails_the_command(self):
        good, _ = self.write_builtin("good.json", "ring", "--collective", "reduce_scatter")
        wrong = good.with_name("wrong.json")
        wrong.write_text(
            good.read_text().replace("reduce_scatter", "all_reduce").replace("REDUCE_SCATTER", "ALL_REDUCE")
        )
        output, errors = self.finish(self.start([SHUNT, "verify", wrong, good, "--json"]), 1)
        report = json.loads(output)
        self.assertEqual(
            [report["correct"], *(entry["correct"] for entry in report["schedules"])], [False, False, True]
        )
        self.assertIn(str(wrong), errors)

    def test_nothing_is_written_for_a_refused_schedule(self):
        broken = self.folder() / "broken.json"
        broken.write_text('{"name": ')
        self.assert_refused(["verify", broken, "-o", broken.with_name("copy")], 1, "broken.json")
        self.assertEqual(list(broken.parent.iterdir()), [broken])

    def test_bad_input(self):
        missing = self.folder() / "missing" / "a.json"
        self.assert_refused(["verify", missing], 1, str(missing))
        self.assert_refused(["verify", "--builtin", "ring", "--ranks", 2, "-o", missing], 1, f"cannot write {missing}")
        self.assert_refused(["verify", "--builtin", "spiral", "--ranks", 2], 1, "spiral")
        self.assert_refused(["verify"], 2, "needs a schedule file")
        self.assert_refused(["verify", "--builtin", "ring"], 2, "--ranks")
        self.assert_refused(["verify", missing, "--rails", 2], 2, "--builtin")
        self.assert_refused(["verify", missing, missing, "-o", missing], 2, "one schedule")
