"""The libvirt description of a guest. Its paths are those inside a slot, which are the same in every slot."""

from pathlib import Path

from blastcell.model._machine import GUEST_MAC, TAP, Machine

QEMU = "/usr/bin/qemu-system-x86_64"
IMAGE = Path("/image")
AGENT = Path("/agent")
SNAPSHOT = Path("/snapshot")
SLOT = Path("/slot")
DISK = SLOT / "disk.qcow2"
INITRD = SLOT / "initrd"
CHANNEL = SLOT / "agent.sock"
CONSOLE = SLOT / "console.log"
# Each has a file system of its own, so that a guest which has filled its disk can still be saved.
LIBVIRT = SLOT / "libvirt"
SAVE = SLOT / "save"
# What a saved guest consists of: its memory, its changes to the image, and what libvirt learnt about QEMU.
SNAPSHOT_FILES = ("memory", "disk.qcow2", "capabilities.xml")

_KERNEL_ARGUMENTS = "root=/dev/vda rw quiet console=ttyS0 net.ifnames=0 panic=-1 fsck.mode=skip no5lvl"
# Under emulation, mitigations only cost time, and fixed addresses let QEMU reuse the code that it has translated.
_WHEN_EMULATED = " mitigations=off norandmaps tsc=reliable no_timer_check cryptomgr.notests"
_FIRMWARE = """<sysinfo type='smbios'>
    <bios>
      <entry name='vendor'>American Megatrends Inc.</entry><entry name='version'>3.4</entry>
      <entry name='date'>10/30/2020</entry>
    </bios>
    <system>
      <entry name='manufacturer'>Supermicro</entry><entry name='product'>SYS-1029P-WTR</entry>
      <entry name='version'>0123456789</entry><entry name='serial'>S264322X1418734</entry>
    </system>
    <baseBoard><entry name='manufacturer'>Supermicro</entry><entry name='product'>X11DDW-L</entry></baseBoard>
    <chassis><entry name='manufacturer'>Supermicro</entry><entry name='version'>0123456789</entry></chassis>
  </sysinfo>"""
_CPU_NAME = """<qemu:commandline>
    <qemu:arg value='-global'/><qemu:arg value='x86_64-cpu.model-id=Intel(R) Xeon(R) CPU E5540 @ 2.53GHz'/>
  </qemu:commandline>"""


def domain_xml(machine: Machine) -> str:
    """libvirt's description of the guest."""
    kvm = machine.accelerator == "kvm"
    cpu = "<cpu mode='host-passthrough'>" if kvm else "<cpu check='none'><model>Nehalem</model>"
    return f"""
<domain type='{"kvm" if kvm else "qemu"}' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>
  <name>guest</name>
  <uuid>4c4c4544-0047-4d10-8052-b7c04f4d3132</uuid>
  <memory unit='MiB'>{machine.memory_mib}</memory>
  <vcpu>{machine.vcpus}</vcpu>
  {_FIRMWARE}
  <os>
    <smbios mode='sysinfo'/>
    <type arch='x86_64' machine='pc-i440fx-7.2'>hvm</type>
    <kernel>{IMAGE}/vmlinuz</kernel>
    <initrd>{INITRD}</initrd>
    <cmdline>{_KERNEL_ARGUMENTS}{"" if kvm else _WHEN_EMULATED}</cmdline>
  </os>
  <features><acpi/><apic/></features>
  {cpu}<feature policy='disable' name='hypervisor'/></cpu>
  <on_poweroff>destroy</on_poweroff>
  <on_reboot>destroy</on_reboot>
  <on_crash>destroy</on_crash>
  <pm><suspend-to-mem enabled='no'/><suspend-to-disk enabled='no'/></pm>
  <devices>
    <emulator>{QEMU}</emulator>
    <disk type='file' device='disk'>
      <driver name='qemu' type='qcow2' cache='unsafe' error_policy='report'/>
      <source file='{DISK}'/>
      <backingStore type='file'><format type='raw'/><source file='{IMAGE}/root.img'/><backingStore/></backingStore>
      <target dev='vda' bus='virtio'/>
    </disk>
    <interface type='ethernet'>
      <mac address='{GUEST_MAC}'/>
      <target dev='{TAP}' managed='no'/>
      <model type='virtio'/>
      <driver name='qemu'/>
      <rom enabled='no'/>
    </interface>
    <channel type='unix'>
      <source mode='connect' path='{CHANNEL}'/>
      <target type='virtio' name='bmc.0'/>
    </channel>
    <serial type='file'><source path='{CONSOLE}'/></serial>
    <controller type='usb' model='none'/>
    <memballoon model='none'/>
  </devices>
  {"" if kvm else _CPU_NAME}
</domain>
"""
