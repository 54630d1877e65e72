"""The virtual machine of the Debian guest: its description for libvirt, and the files that it boots from."""

from blastcell.guest.accelerator import QEMU, cpu_fact
from blastcell.guest.paths import AGENT, CHANNEL, CONSOLE, DISK, IMAGE, INITRD, KERNEL, KERNEL_STUB
from blastcell.model.machine import GUEST_MAC, TAP, Machine

_KERNEL_HEAD_BYTES = 1 << 17
_KERNEL_ARGUMENTS = "root=/dev/vda rw quiet console=ttyS0 net.ifnames=0 panic=-1 fsck.mode=skip no5lvl"
# A guest that is not told of its hypervisor takes each moment without a CPU for a fault in its clocks.
_TRUST_THE_CLOCKS = "tsc=reliable no_timer_check"
_FURTHER_ARGUMENTS = {
    "kvm": _TRUST_THE_CLOCKS,
    # Under emulation, mitigations only cost time, and fixed addresses let QEMU reuse the code that it has translated.
    "tcg": f"mitigations=off norandmaps {_TRUST_THE_CLOCKS} cryptomgr.notests",
}
# Each feature is code in the host's kernel that a sample can reach. x86-64-v2 programs need this much.
_CPU = """<cpu check='none'>
    <model>Nehalem</model>
    <feature policy='disable' name='hypervisor'/>
    <feature policy='disable' name='vmx'/>
    <feature policy='disable' name='svm'/>
  </cpu>"""
_KVM_FEATURES = "<pmu state='off'/><kvm><hidden state='on'/></kvm>"
_KVM_CLOCK = "<clock offset='utc'><timer name='kvmclock' present='no'/><timer name='hpet' present='no'/></clock>"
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
# The display with the least code behind it. No server shows it: the slot asks QEMU for pictures.
_SCREEN = """
    <video><model type='bochs' vram='8192'/></video>
    <input type='tablet' bus='virtio'/>
    <input type='keyboard' bus='virtio'/>"""
_XEON = "Intel(R) Xeon(R) CPU E5540 @ 2.53GHz"
_OPTERON = "AMD Opteron(tm) Processor 4284"
# A restored guest would otherwise announce itself to the network for a second, in the middle of a run.
_FURTHER_OPTIONS = """<qemu:commandline>
    <qemu:arg value='-global'/><qemu:arg value='migration.announce-rounds=0'/>
    <qemu:arg value='-global'/><qemu:arg value='x86_64-cpu.model-id={}'/>
  </qemu:commandline>"""


def domain_xml(machine: Machine, tsc_khz: int | None = None) -> str:
    """Return libvirt's XML description of the guest.

    Without `tsc_khz` its kernel measures the time stamp counter itself, and gives it up if the host is slow just then.
    """
    kvm = machine.accelerator == "kvm"
    arguments = [_KERNEL_ARGUMENTS, _FURTHER_ARGUMENTS[machine.accelerator]]
    if tsc_khz:
        arguments.append(f"tsc_early_khz={tsc_khz}")
    is_amd = kvm and cpu_fact("vendor_id") == "AuthenticAMD"  # Under KVM, a guest sees the host's vendor.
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
    <kernel>{KERNEL}</kernel>
    <initrd>{INITRD}</initrd>
    <cmdline>{" ".join(arguments)}</cmdline>
  </os>
  <features><acpi/><apic/>{_KVM_FEATURES if kvm else ""}</features>
  {_CPU}
  {_KVM_CLOCK if kvm else ""}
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
    <memballoon model='none'/>{_SCREEN if machine.has_screen else ""}
  </devices>
  {_FURTHER_OPTIONS.format(_OPTERON if is_amd else _XEON)}
</domain>
"""


def write_boot_files(machine: Machine) -> None:
    """Write the kernel and the initramfs that the description names. A restored guest needs only stubs."""
    if machine.snapshot:
        INITRD.write_bytes(b"\0")
        with KERNEL.open("rb") as kernel:
            KERNEL_STUB.write_bytes(kernel.read(_KERNEL_HEAD_BYTES))
    else:
        initrd = (IMAGE / "initrd.img").read_bytes()
        INITRD.write_bytes(initrd + bytes(-len(initrd) % 4) + (AGENT / "agent.cpio").read_bytes())
