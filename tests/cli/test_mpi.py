import json
import subprocess

from support import COLLECTIVES, SHUNT, CommandTest, mpirun

# MPI and PMIx are not built with the sanitizers, which would report their leaks and miss their synchronisation.
UNSANITIZED = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "report_bugs=0"}


class MpiTest(CommandTest):
    def test_ranks_meet_under_mpirun(self):
        command = [*mpirun(3), SHUNT, "bench", "-b4K", "-e4K", "-n1", "--json"]
        output, _ = self.finish(self.start(command, **UNSANITIZED))
        report = json.loads(output)
        self.assertEqual((report["ranks"], report["wrong"]), (3, 0))
        self.assertIn("Shunt", report["library"])

    def test_mpi_gives_the_results_that_the_benchmark_expects(self):
        for collective in COLLECTIVES.split():
            with self.subTest(collective):
                flags = [collective, "--backend=mpi", "-b5000", "-e5000", "-n1", "-r1", "-oall", "--json"]
                output, _ = self.finish(self.start([*mpirun(3), SHUNT, "bench", *flags], **UNSANITIZED))
                report = json.loads(output)
                self.assertEqual((report["ranks"], report["wrong"]), (3, 0))
                self.assertIn("MPI", report["library"])

    def test_what_mpi_lacks_is_refused(self):
        command = [*mpirun(1), "--mca", "odls_base_sigkill_timeout", "0", SHUNT, "bench", "--backend=mpi", "-dhalf"]
        _, errors = self.finish(self.start(command, **UNSANITIZED), 1)
        self.assertIn("unsupported by", errors)

    def test_the_command_does_not_link_mpi(self):
        libraries = subprocess.run(["ldd", SHUNT], capture_output=True, text=True, check=True).stdout
        self.assertIn("libshunt", libraries)
        self.assertNotIn("libmpi", libraries)
