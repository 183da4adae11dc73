// Package blueprint works out what a new cluster is made of: its ranges, its
// keys, and the files that its API servers and etcd read. It does no I/O.
package blueprint

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"kwiz/engine/textfile"
	"kwiz/steps/config"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/release"
)

// Spec is what an operator asks of a new cluster. kwiz chooses a default for each zero field.
type Spec struct {
	Version, EtcdVersion release.Version
	Endpoint             Endpoint
	Pods, Services       Subnets
	AuditPolicy          []byte
	Encrypt              bool
	Network              []kube.Object
}

// kubeadm's defaults.
const (
	APIPort  = 6443
	certsDir = "/etc/kubernetes/pki"
)

// MarkFile shows that kwiz bootstrapped the cluster on this host. Any kubeadm reset removes it.
const MarkFile = certsDir + "/created-by-kwiz"

// Endpoint is where nodes reach the API.
type Endpoint struct {
	Host string
	Port int
}

// ParseEndpoint reads HOST or HOST:PORT. Empty text gives the zero Endpoint.
func ParseEndpoint(text string) (Endpoint, error) {
	if text == "" {
		return Endpoint{}, nil
	}
	name, port, err := net.SplitHostPort(text)
	if err != nil {
		name, port = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), strconv.Itoa(APIPort)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 || config.CheckSAN(name) != nil || strings.HasPrefix(name, "*") {
		return Endpoint{}, fmt.Errorf("%.80q is not HOST or HOST:PORT", text)
	}
	if ip, err := netip.ParseAddr(name); err == nil {
		name = ip.Unmap().String()
	}
	return Endpoint{strings.ToLower(name), int(number)}, nil
}

func (e Endpoint) String() string {
	if e == (Endpoint{}) {
		return ""
	}
	return net.JoinHostPort(e.Host, strconv.Itoa(e.Port))
}

// Tidy converts a file that was saved on Windows to UTF-8 with LF line endings.
func Tidy(text []byte) []byte {
	return bytes.ReplaceAll(textfile.Decode(text), []byte("\r\n"), []byte("\n"))
}
