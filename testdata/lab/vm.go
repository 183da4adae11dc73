package lab

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"
)

// VM is a worker with a kernel of its own, under QEMU's emulation: Debian 13 on cgroup v2, with swap on, containerd
// stopped, neither overlay nor br_netfilter loaded, and a hardware clock that is VMClockBehind.
const VM Host = "w9"

// VMClockBehind is far enough for the cluster's certificates not to be valid yet.
const VMClockBehind = 30 * 24 * time.Hour

const qemu = "qemu-system-x86_64"

//go:embed assets/vm.sh
var vmScript string

// BootVM adds the VM to a running lab, as a spare. A reboot keeps its disks, and a clock that was set.
func (l *Lab) BootVM(ctx context.Context) error {
	for tool, source := range map[string]string{qemu: "qemu-system-x86", "mkfs.ext4": "e2fsprogs"} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("the virtual machine needs %s on $PATH, from Debian's %s", tool, source)
		}
	}
	if err := l.makeVMDisks(ctx); err != nil {
		return err
	}
	const tap = "v" + string(VM)
	if err := ip(ctx, hub, "tuntap add "+tap+" mode tap", "link set "+tap+" master br0 up"); err != nil {
		return err
	}
	log.Printf("booting %s in a virtual machine", VM)
	disk := l.disk(VM)
	drive := func(name string) string { return "if=virtio,format=raw,cache=unsafe,file=" + disk + "/" + name }
	if err := l.launch(string(VM), hub, qemu, "-nodefaults", "-display", "none", "-serial", "stdio",
		"-accel", "tcg", "-cpu", "Westmere", "-m", "2G", // an emulated AVX is slower than none
		"-uuid", "00000000-0000-4000-8000-000000000029", "-device", "virtio-rng-pci",
		"-rtc", "base="+time.Now().Add(-VMClockBehind).UTC().Format("2006-01-02T15:04:05"),
		"-kernel", disk+"/vmlinuz", "-initrd", disk+"/initrd.img",
		"-append", "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off "+
			"systemd.default_device_timeout_sec=10min systemd.default_timeout_start_sec=10min",
		"-drive", drive("root.img"), "-drive", drive("swap.img"),
		"-netdev", "tap,id=hub,script=no,downscript=no,ifname="+tap, "-device", "virtio-net-pci,netdev=hub,romfile=",
	); err != nil {
		return err
	}
	if err := Await(ctx, string(VM)+" to boot", 10*time.Minute, func() error {
		_, err := l.SSH(ctx, VM, "systemctl is-system-running --wait")
		return err
	}); err != nil {
		console, _ := os.ReadFile(l.logFile(string(VM))) // only an aid
		return fmt.Errorf("%w\n%s", err, tail(string(console)))
	}
	return nil
}

func (l *Lab) makeVMDisks(ctx context.Context) error {
	const kernel, then = "linux-image-cloud-amd64", "systemctl disable containerd; systemctl enable systemd-networkd"
	if err := l.buildDebian13(ctx); err != nil {
		return err
	}
	if err := l.cached("vm", packagesScript+kernel+then, func(dir string) error {
		return runContained(ctx, "bash", "-c", packagesScript, "packages", l.cache("debian-13"), dir, kernel, then)
	}); err != nil {
		return err
	}
	public, err := l.makeKey(ctx, string(VM))
	known, knownErr := os.ReadFile(l.knownHosts())
	if err := errors.Join(err, knownErr); err != nil {
		return err
	}
	if err := writeFile(l.knownHosts(), string(known)+VM.Address()+" "+public); err != nil {
		return err
	}
	layers := strings.Join([]string{l.cache("vm", "layer"), l.cache("debian-13")}, ":")
	return runContained(ctx, "bash", "-c", vmScript, "vm", string(VM), VM.Address(), hubAddress, l.disk(VM), layers, l.live("keys"))
}
