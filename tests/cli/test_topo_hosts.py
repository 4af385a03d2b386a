"""`shunt topo import` and `discover`."""

import json
import os
import re
from pathlib import Path

from support import SHUNT, CommandTest

TESTS = Path(__file__).parents[1]
SAMPLE = (TESTS / "fabric/samples/nccl.xml").read_text()
OUTSIDE = Path(os.environ.get("OUTSIDE_DATA", TESTS.parents[1] / "shared/data/outside")) / "nccl-topo"


class HostTest(CommandTest):
    def write(self, text):
        path = self.folder() / "host.xml"
        path.write_bytes(text.encode())
        return path

    def cables(self, *words):
        """The rate of each pair of nodes, which must be the same both ways."""
        output, self.notes = self.finish(self.start([SHUNT, "topo", *words]))
        links = {(link["src"], link["dst"]): link["gbytes_per_s"] for link in json.loads(output)["links"]}
        self.assertEqual(links, {(to, source): rate for (source, to), rate in links.items()})
        return {f"{source} {to}": rate for (source, to), rate in links.items() if source < to}

    def needs(self, *words):
        _, errors = self.finish(self.start([SHUNT, "topo", *words]), 1)
        return re.findall(r"^  (--\S+)", errors, re.MULTILINE)

    def assert_holds(self, cables, expected):
        self.assertEqual({ends: cables.get(ends) for ends in expected}, expected)


class ImportTest(HostTest):
    def test_a_dump(self):
        tree = {"cpu0 cpu1": 22, "cpu0 pcie0": 24, "cpu1 gpu0": 48, "gpu1 pcie0": 6}
        card = {"pcie0 pcie1": 12, "nic0 pcie1": 12, "nic1 pcie1": 12}
        nvlinks = {"gpu0 gpu1": 80, "gpu0 nvswitch0": 40, "gpu1 nvswitch0": 40}
        odd = SAMPLE.replace("\n", "\r\n").replace("</cpu>", "<future><pci/></future><!-- <pci> --></cpu>")
        for text in SAMPLE, odd:
            self.assertEqual(self.cables("import", self.write(text)), tree | card | nvlinks)
        self.assertIn("20 GB/s, as in NCCL", self.notes)

    def test_options_replace_what_it_says(self):
        words = ["import", self.write(SAMPLE), "--boxes", 2]
        self.assert_holds(self.cables(*words), {"nic0 rail0": 12.5, "nic3 rail1": 25, "gpu2 gpu3": 80})
        cables = self.cables(*words, "--nvlink-rate", 300, "--nics", "^mlx5_0", "--cpu-rate", 30)
        self.assert_holds(cables, {"gpu0 gpu1": 200, "nic0 rail0": 25, "nic1 rail0": 25, "cpu0 cpu1": 30})
        self.assert_holds(
            self.cables(*words, "--nvlink-rate", 0, "--nic-rate", 5), {"gpu0 gpu1": None, "nic1 rail1": 5}
        )

    def test_one_error_names_all_that_is_missing(self):
        words = ["import", self.write("<system><cpu/><cpu/></system>"), "--boxes", 2]
        given = {"--gpus": 4, "--nvlink-rate": 100, "--nic-rate": 5, "--pcie-rate": 24, "--cpu-rate": 9}
        self.assertEqual(self.needs(*words), list(given))
        cables = self.cables(*words, *(word for pair in given.items() for word in pair), "--nvlink-group", 2)
        self.assert_holds(cables, {"cpu1 gpu2": 24, "gpu2 nvswitch1": 100, "nic1 rail0": 5, "cpu2 cpu3": 9})

    def test_other_links_and_defaults(self):
        text = SAMPLE.replace('<gpu dev="0" sm="80" rank="0">', '<gpu sm="80" rank="0"><c2c count="4" bw="50000"/>')
        text = text.replace('speed="100000"', 'speed="-1"').replace("8.0 GT/s PCIe", "Unknown")
        cables = self.cables("import", self.write(text), "--boxes", 2)
        self.assert_holds(cables, {"cpu1 gpu0": 248, "nic0 rail0": 1.25, "gpu1 pcie0": 6})
        amd = SAMPLE.replace("nvlink", "xgmi")
        self.assertEqual(self.needs("import", self.write(amd)), ["--nvlink-rate"])
        self.assert_holds(self.cables("import", self.write(amd.replace('sm="80"', 'gcn="gfx942"'))), {"gpu0 gpu1": 192})

    def test_many_devices(self):
        gpus = "".join(f'<pci busid="{bus:04x}:00:00.0" link_speed="8 GT/s"><gpu/></pci>' for bus in range(1000))
        cables = self.cables("import", self.write(f"<system><cpu>{gpus}</cpu></system>"))
        self.assertEqual(cables, {f"cpu0 gpu{gpu}": 12 for gpu in range(1000)})

    def test_bad_files(self):
        for text, cause in [
            (SAMPLE[: SAMPLE.index("mlx5_0")], "line 14: it is not well-formed"),
            (SAMPLE.replace('count="4"', 'count="four"'), 'line 8: "count" of <nvlink>'),
            (SAMPLE.replace(' count="2"', ""), 'line 9: <nvlink> needs "count"'),
            (SAMPLE.replace("14:00.0", "11:00.0"), "line 19: two devices"),
            (SAMPLE.replace('numaid="1"', 'host_hash="0x2"'), "line 22: a file with several hosts is unsupported"),
            ("\n<algo/>", "line 2: an NCCL topology starts with <system>"),
            ("<system/>", "line 1: <system> has no <cpu>"),
            ("", "it is empty"),
        ]:
            path = self.write(text)
            self.assert_refused(["topo", "import", path], 1, f"{path}: {cause}")
        self.assert_refused(["topo", "import", self.write(SAMPLE), "--gpus", 8], 1, "lists 2 GPUs")
        self.assert_refused(["topo", "import", self.write(SAMPLE), "--nics", "eth"], 1, "mlx5_0, mlx5_1")

    def test_vendors_files(self):
        if not OUTSIDE.is_dir():
            self.skipTest(f"there is no {OUTSIDE}")
        values = {"--gpus": 8, "--nvlink-rate": 300, "--nic-rate": 25, "--pcie-rate": 48}
        hinted = ["--nvlink-rate", "--nic-rate"]
        for name, gpus, rails, needs in [
            ("a100_8gpu_dump", 8, 5, []),
            ("aws_p4d", 8, 4, hinted),
            ("aws_p5", 8, 0, list(values)),
            ("azure_ncv4", 4, 1, []),
            ("azure_ndv4", 8, 8, hinted),
            ("azure_ndv5", 8, 8, hinted),
            ("rccl_mi250_16gpu", 16, 8, []),
            ("rccl_mi300_8gpu", 8, 8, []),
            ("rccl_pcie_8gpu", 8, 2, []),
        ]:
            with self.subTest(name):
                words = ["import", OUTSIDE / f"{name}.xml", "--boxes", 2, "-o", self.folder() / "out.json", "--json"]
                if needs:
                    self.assertEqual(self.needs(*words), needs)
                words += [word for option in needs for word in (option, values[option])]
                summary = json.loads(self.finish(self.start([SHUNT, "topo", *words]))[0])
                self.assertEqual([summary["gpus"], summary["rails"], summary["connected"]], [2 * gpus, rails, True])


def element(kind, inside="", **attributes):
    words = "".join(f' {name}="{value}"' for name, value in attributes.items())
    return f'<object type="{kind}"{words}>{inside}</object>'


def pci(bus, code, vendor="10de", inside="", kind="PCIDev", **attributes):
    identity = f"{code} [{vendor}:0001] [0000:0000] 00"
    return element(kind, inside, pci_busid=f"0000:{bus}", pci_type=identity, pci_link_speed=15.753846, **attributes)


def bridge(bus, inside):
    return pci(bus, "0604", "1000", inside, "Bridge", bridge_type="1-1", depth=1, bridge_pci="0000:[00-ff]")


def named(name, kind, index):
    return element("OSDev", name=name, osdev_type=kind, gp_index=index)


def sets(mask):
    return {f"{prefix}{name}": hex(mask) for prefix in ("", "complete_") for name in ("cpuset", "nodeset")}


def package(number, devices):
    place = {"os_index": number, **sets(1 << number)}
    facts = {"CPUVendor": "GenuineIntel", "CPUFamilyNumber": 6, "CPUModelNumber": 85}
    inside = "".join(f'<info name="{name}" value="{value}"/>' for name, value in facts.items())
    inside += element("NUMANode", **place) + element("PU", **place)
    inside += element("Bridge", devices, bridge_type="0-1", depth=0, bridge_pci="0000:[00-ff]")
    return element("Package", inside, **place)


def machine(has_gpus, nvlinks=""):
    """A GPU and a NIC behind a switch, and a GPU, a NIC and the management chip on the second socket."""

    def gpu(bus, number):
        return pci(bus, "0302", inside=named(f"nvml{number}", 1, 100 + number)) if has_gpus else ""

    card = pci("14:00.0", "0207", "15b3", named("mlx5_0", 3, 102))
    first = bridge("10:00.0", bridge("11:00.0", bridge("12:00.0", gpu("13:00.0", 0)) + bridge("12:01.0", card)))
    second = gpu("80:00.0", 1) + pci("81:00.0", "0200", "8086", named("eth0", 2, 103)) + pci("82:00.0", "0300", "1a03")
    allowed = {"allowed_cpuset": "0x3", "allowed_nodeset": "0x3"}
    whole = element("Machine", package(0, first) + package(1, second), os_index=0, **sets(3), **allowed)
    head = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
    return f'{head}<topology version="2.0">{whole}{nvlinks}</topology>\n'


def matrix(name):
    indexes, values = "OSDev:100 OSDev:101 ", "1000000 50000 50000 1000000 "
    return (
        f'<distances2hetero nbobjs="2" kind="25" name="{name}"><indexes length="{len(indexes)}">{indexes}</indexes>'
        f'<u64values length="{len(values)}">{values}</u64values></distances2hetero>'
    )


class DiscoverTest(HostTest):
    def words(self, xml, *more):
        sysfs = self.folder()
        for name, text in {
            "bus/pci/devices/0000:80:00.0/max_link_speed": "32.0 GT/s PCIe",
            "bus/pci/devices/0000:80:00.0/max_link_width": "8",
            "class/infiniband/mlx5_0/ports/1/state": "4: ACTIVE",
            "class/infiniband/mlx5_0/ports/1/rate": "200 Gb/sec (4X HDR)",
            "class/infiniband/mlx5_1/ports/1/state": "1: DOWN",
            "class/net/eth0/speed": "10000",
            "class/net/eth1/operstate": "down",
            "class/net/tap0/speed": "-1",
            "class/net/lo/operstate": "unknown",
        }.items():
            (sysfs / name).parent.mkdir(parents=True, exist_ok=True)
            (sysfs / name).write_text(text + "\n")
        return ["discover", "--hwloc-xml", self.write(xml), "--sysfs", sysfs, *more]

    def test_gpus_and_their_links(self):
        tree = {"cpu0 cpu1": 10, "cpu0 pcie0": 12, "gpu0 pcie0": 12, "nic0 pcie0": 12, "cpu1 gpu1": 24}
        for name in "NVLinkBandwidth", "XGMIBandwidth":
            self.assertEqual(self.cables(*self.words(machine(True, matrix(name)))), tree | {"gpu0 gpu1": 50})
        self.assertEqual(self.needs(*self.words(machine(True))), ["--nvlink-rate"])
        self.assertEqual(self.cables(*self.words(machine(True), "--nvlink-rate", 0)), tree)

    def test_nics(self):
        words = self.words(machine(True), "--nvlink-rate", 0, "--boxes", 2)
        self.assert_holds(self.cables(*words), {"nic0 rail0": 25, "nic1 rail0": 25})
        self.assert_holds(self.cables(*words, "--nics", "eth"), {"cpu1 nic0": 12, "nic1 rail0": 1.25})
        self.assertEqual(self.needs(*words, "--nics", "tap"), ["--nic-rate"])

    def test_a_host_with_no_gpu(self):
        cables = self.cables(*self.words(machine(False), "--ranks-per-host", 3, "--boxes", 2))
        self.assert_holds(cables, {"cpu0 gpu2": 8, "cpu1 gpu3": 8, "cpu1 gpu5": 8, "nic1 rail0": 25})

    def test_this_host(self):
        rates = [
            word for option in ("--nvlink-rate", "--nic-rate", "--pcie-rate", "--cpu-rate") for word in (option, 1)
        ]
        self.assertIn("nic0 rail0", self.cables("discover", "--boxes", 2, *rates))

    def test_bad_input(self):
        self.assert_refused(["topo", *self.words(machine(True), "--ranks-per-host", 2)], 1, "this one has 2")
        self.assert_refused(["topo", *self.words(machine(True)[:500])], 1, "host.xml: line 3")
        self.assert_refused(["topo", *self.words(SAMPLE)], 1, "not hwloc's XML")
        self.assert_refused(["topo", *self.words('<topology version="2.0"/>')], 1, "hwloc cannot read it")
        self.assert_refused(["topo", "discover", "--sysfs", self.folder() / "missing"], 1, "not a folder")
