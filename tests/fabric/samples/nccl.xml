<!-- An invented host. Its ranks are not in the order of the bus, and one card has two ports. -->
<system version="1">
  <cpu numaid="0" arch="x86_64" vendor="GenuineIntel" familyid="6" modelid="143">
    <pci busid="0000:10:00.0" class="0x060400" link_speed="16 GT/s" link_width="16">
      <pci busid="0000:11:00.0" class="0x060400" link_speed="8.0 GT/s PCIe" link_width="8">
        <pci busid="0000:12:00.0" class="0x030200" link_speed="32.0 GT/s PCIe" link_width="16">
          <gpu dev="1" sm="80" rank="1">
            <nvlink target="0000:A0:00.0" count="4" tclass="0x030200"/>
            <nvlink target="0000:f0:00.0" count="2" tclass="0x068000"/>
          </gpu>
        </pci>
      </pci>
      <pci busid="0000:13:00.0" class="0x020700" link_speed="16 GT/s" link_width="8">
        <nic><net name="mlx5_0" dev="0" speed="100000"/></nic>
      </pci>
      <pci busid="0000:13:00.1" class="0x020700" link_speed="16 GT/s" link_width="8">
        <nic><net name="mlx5_1" dev="1" speed="200000"/></nic>
      </pci>
      <pci busid="0000:14:00.0" class="0x010802" link_speed="16 GT/s" link_width="4"/>
    </pci>
  </cpu>
  <cpu numaid="1" arch="x86_64" vendor="GenuineIntel" familyid="6" modelid="143">
    <pci busid="0000:a0:00.0" class="0x030200" link_speed="32 GT/s" link_width="0">
      <gpu dev="0" sm="80" rank="0">
        <nvlink target="0000:12:00.0" count="4" tclass="0x030200"/>
        <nvlink target="0000:f0:00.0" count="1" tclass="0x068000"/>
        <nvlink target="0000:f1:00.0" count="1" tclass="0x068000"/>
      </gpu>
    </pci>
  </cpu>
</system>
