import json
import os
import select
import signal
import sys

from support import PATIENCE_SECONDS, SHUNT, CommandTest

# Each rank leaves a process of its own behind, and prints its parent's id, its own and that process's.
FAMILY = "sleep 300 & echo $PPID $$ $!; wait"


class RunTest(CommandTest):
    def start_ranks(self, ranks, script):
        return self.start([SHUNT, "run", "-n", ranks, "sh", "-c", script])

    def start_families(self):
        launcher = self.start_ranks(2, FAMILY)
        ids = [int(word) for _ in range(2) for word in launcher.stdout.readline().split()]
        handles = [os.pidfd_open(process) for process in ids]
        for handle in handles:
            self.addCleanup(os.close, handle)
        return launcher, ids[0], handles

    def assert_all_end(self, handles):
        for handle in handles:
            self.assertTrue(select.select([handle], [], [], PATIENCE_SECONDS)[0])

    def test_ranks_share_one_id(self):
        output = self.shunt("run", "-n", 3, "sh", "-c", "echo $SHUNT_RANK $SHUNT_SIZE $SHUNT_ID", SHUNT_RANK="9")
        lines = sorted(line.split() for line in output.splitlines())
        identity = lines[0][2]
        self.assertRegex(identity, "^[0-9a-f]{256}$")
        self.assertEqual(lines, [[str(rank), "3", identity] for rank in range(3)])

    def test_arguments_reach_the_program_untouched(self):
        words = ["-n", "5", "--help", "--", "[a,b]", "", "info"]
        program = [sys.executable, "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]
        for options in (["-n", "1"], ["-n1", "--"], ["--ranks=1"]):
            self.assertEqual(json.loads(self.shunt("run", *options, *program, *words)), words)

    def test_only_rank_zero_reads_input(self):
        output, _ = self.finish(self.start_ranks(2, "echo $SHUNT_RANK:$(cat)"), text="hello")
        self.assertEqual(sorted(output.split()), ["0:hello", "1:"])

    def test_first_failure_decides_and_stragglers_are_ended(self):
        script = 'trap "" TERM; [ $SHUNT_RANK != 1 ] || exit 7; sleep 300'
        _, errors = self.finish(self.start_ranks(3, script), 7)
        self.assertRegex(errors, r"rank 1 \(process \d+\) exited with status 7")
        self.assertIn("killing ranks 0, 2", errors)

    def test_others_report_a_rank_that_dies(self):
        script = f'[ $SHUNT_RANK != 1 ] || echo $$ >&2; exec "{SHUNT}" bench -b 64K --timeline --duration 100 --json'
        launcher = self.start_ranks(3, script)
        victim = int(launcher.stderr.readline())
        launcher.stdout.readline()
        os.kill(victim, signal.SIGKILL)
        _, errors = self.finish(launcher, 128 + signal.SIGKILL)
        self.assertIn(f"rank 1 (process {victim}) was killed by signal 9", errors)
        reports = [line for line in errors.splitlines() if "(process" not in line and "rank 1" in line]
        self.assertGreaterEqual(len(reports), 2, errors)

    def test_signals_are_passed_on(self):
        launcher = self.start_ranks(2, 'trap "echo usr1" USR1; trap "exit 5" TERM; sleep 300 & echo up; wait; wait')
        self.assertEqual([launcher.stdout.readline() for _ in range(2)], ["up\n"] * 2)
        launcher.send_signal(signal.SIGUSR1)
        self.assertEqual([launcher.stdout.readline() for _ in range(2)], ["usr1\n"] * 2)
        launcher.terminate()
        self.finish(launcher, 5)

    def test_nothing_outlives_the_launcher(self):
        for number in (signal.SIGTERM, signal.SIGKILL):
            launcher, _, handles = self.start_families()
            launcher.send_signal(number)
            self.assert_all_end(handles)

    def test_nothing_outlives_the_supervisor(self):
        launcher, supervisor, handles = self.start_families()
        os.kill(supervisor, signal.SIGKILL)
        self.assert_all_end(handles)
        self.finish(launcher, 128 + signal.SIGKILL)

    def test_bad_input(self):
        self.assert_refused(["run", "-n", 2, "./no-such-program"], 127, "cannot run ./no-such-program")
        self.assert_refused(["run", "-n", 2, self.folder()], 126, "Permission denied")
        self.assert_refused(["run", "-n", 2], 2, "needs a program")
        self.assert_refused(["run", "true"], 2, "--ranks is required")
        self.assert_refused(["run", "-n", 0, "true"], 2, "'0' is not a whole number from 1")
        self.assert_refused(["run", "-n", 1, "--bind", "true"], 2, "--bind")
        self.assert_refused(["run", "-n", 2, SHUNT, "bench"], 1, "SHUNT_ADAPT=often", SHUNT_ADAPT="often")
