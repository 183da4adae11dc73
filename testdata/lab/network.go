package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	hub        = prefix + "-hub"
	hubAddress = subnet + "1"
)

func namespacePath(name string) string { return "/run/netns/" + name }

// ip runs lines of ip(8) commands in a network namespace.
func ip(ctx context.Context, namespace string, lines ...string) error {
	cmd := command(ctx, "ip", "-n", namespace, "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	_, err := output("ip in "+namespace, cmd)
	return err
}

func makeHub(ctx context.Context) error {
	if err := run(ctx, "ip", "netns", "add", hub); err != nil {
		return err
	}
	setup := []string{
		"link set lo up",
		// Left to itself, a bridge changes its address as ports come and go.
		"link add br0 address 02:00:00:00:00:01 type bridge",
		"link set br0 up",
		"address add " + hubAddress + "/24 dev br0",
	}
	// The hub is the hosts' router, and knows the pod subnet of each that there could be. It has no other route.
	for n := 11; n <= 29; n++ {
		setup = append(setup, fmt.Sprintf("route add 10.244.%d.0/24 via %s%[1]d", n, subnet))
	}
	if err := ip(ctx, hub, setup...); err != nil {
		return err
	}
	return run(ctx, "nsenter", "--net="+namespacePath(hub), "sh", "-ec",
		"cd /proc/sys/net/ipv4; echo 1 >ip_forward; echo 0 | tee conf/*/send_redirects")
}

// plugIn gives h a network namespace and a cable to the hub.
func plugIn(ctx context.Context, h Host) error {
	if err := run(ctx, "ip", "netns", "add", h.namespace()); err != nil {
		return err
	}
	// The same hardware address at every boot keeps the neighbours' caches true.
	mac := "02:00:00:00:00:" + strings.TrimPrefix(h.Address(), subnet)
	if err := ip(ctx, hub,
		fmt.Sprintf("link add v%s type veth peer name eth0 address %s netns %s", h, mac, h.namespace()),
		fmt.Sprintf("link set v%s master br0 up", h)); err != nil {
		return err
	}
	return ip(ctx, h.namespace(),
		"link set lo up",
		"link set eth0 up",
		"address add "+h.Address()+"/24 dev eth0",
		"route add default via "+hubAddress)
}

// unplug removes the cable first: the kernel frees a namespace's links only some time after the namespace.
func unplug(ctx context.Context, h Host) error {
	if err := ip(ctx, hub, "link delete v"+string(h)); err != nil {
		return err
	}
	return run(ctx, "ip", "netns", "delete", h.namespace())
}

// Dial connects from the hub. The address must be numeric, so that the socket is made on this thread.
func (l *Lab) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return inHub(func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, address) })
}

// Listen opens a port in the hub.
func (l *Lab) Listen(address string) (net.Listener, error) {
	return inHub(func() (net.Listener, error) { return net.Listen("tcp", address) })
}

// Partition cuts h off from the other hosts, and not from the hub. It needs nft, from Debian's nftables.
func (l *Lab) Partition(ctx context.Context, h Host) (heal func() error, _ error) {
	nft := func(rules string) error {
		return run(ctx, "nsenter", "--net="+namespacePath(h.namespace()), "nft", rules)
	}
	heal = func() error { return nft("delete table ip partition") }
	return heal, nft(fmt.Sprintf(`table ip partition {
		chain in { type filter hook input priority -10; iifname eth0 ip saddr != %s drop; }
		chain out { type filter hook postrouting priority -10; oifname eth0 ip daddr != %[1]s drop; }
	}`, hubAddress))
}

// inHub makes a socket there.
func inHub[T any](open func() (T, error)) (T, error) { return inNamespace(hub, open) }

func inNamespace[T any](namespace string, open func() (T, error)) (none T, _ error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return none, err
	}
	defer func() { _ = home.Close() }()
	target, err := os.Open(namespacePath(namespace))
	if err != nil {
		return none, err
	}
	if err := errors.Join(unix.Setns(int(target.Fd()), unix.CLONE_NEWNET), target.Close()); err != nil {
		return none, err
	}
	defer func() {
		if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
			panic(fmt.Sprintf("a thread is stranded in %s: %v", namespace, err))
		}
	}()
	return open()
}
