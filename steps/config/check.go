package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"kwiz/engine/redact"
)

// DefaultPort is the port of SSH where nothing names another.
const DefaultPort = 22

const maxDNSName = 253

var (
	roles = []Role{ControlPlane, Worker, Etcd}

	// Resolvers take underscores and a final dot, though Kubernetes does not.
	dnsName = regexp.MustCompile(`^\w([-\w]{0,61}\w)?(\.\w([-\w]{0,61}\w)?)*\.?$`)
	// A name that ends in a number is a mistyped IP address, or is taken for one.
	endsInNumber = regexp.MustCompile(`(^|\.)(\d+|0[xX][[:xdigit:]]+)\.?$`)
	ipZone       = regexp.MustCompile(`^[-\w.]*$`)
)

// ParseRole reads a role's name, in any letter case.
func ParseRole(s string) (Role, error) {
	role := Role(strings.ToLower(strings.TrimSpace(s)))
	if !slices.Contains(roles, role) {
		return "", fmt.Errorf("%s is not a role: use %s, %s or %s", redact.Quote(s), ControlPlane, Worker, Etcd)
	}
	return role, nil
}

// CheckName accepts what Kubernetes accepts as the name of a node.
func CheckName(name string) error {
	if !isSubdomain(name) {
		const rule = "lower-case letters, digits, '-' and '.', with a letter or digit at each end"
		return fmt.Errorf("%s is not a node name: use up to %d %s", redact.Quote(name), maxDNSName, rule)
	}
	return nil
}

// CheckAddress accepts an IP address or a DNS name, without a port.
func CheckAddress(address string) error {
	if ip, err := netip.ParseAddr(address); err == nil && ipZone.MatchString(ip.Zone()) {
		return nil
	}
	if len(address) <= maxDNSName && dnsName.MatchString(address) && !endsInNumber.MatchString(address) {
		return nil
	}
	if _, port, err := net.SplitHostPort(address); err == nil && endsInNumber.MatchString(port) {
		return fmt.Errorf("%s is not an IP address or a DNS name: the port belongs in ssh.port", redact.Quote(address))
	}
	return fmt.Errorf("%s is not an IP address or a DNS name", redact.Quote(address))
}

// CheckSAN accepts what a certificate can name: an IP address, or a DNS name that may start with "*.".
func CheckSAN(name string) error {
	isName := isSubdomain(strings.TrimPrefix(strings.ToLower(name), "*.")) && !endsInNumber.MatchString(name)
	if _, err := ParseIP(name); err != nil && !isName {
		return fmt.Errorf("%s is not an IP address or a DNS name", redact.Quote(name))
	}
	return nil
}

func isSubdomain(s string) bool { return len(validation.IsDNS1123Subdomain(s)) == 0 }

// IsDNSName reports whether s has the form of a name that a resolver takes.
func IsDNSName(s string) bool { return dnsName.MatchString(s) }

// CheckLabel accepts what Kubernetes accepts as a label.
func CheckLabel(key, value string) error {
	const rule = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
	if len(validation.IsQualifiedName(key)) > 0 {
		return fmt.Errorf("%s is not a label key: after an optional DNS name and '/', use %s", redact.Quote(key), rule)
	}
	if len(validation.IsValidLabelValue(value)) > 0 {
		return fmt.Errorf("%s is not a label value: use %s", redact.Quote(value), rule)
	}
	return nil
}

var taintEffects = []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}

// CheckTaint accepts KEY[=VALUE]:EFFECT.
func CheckTaint(taint string) error {
	pair, effect, _ := strings.Cut(taint, ":")
	key, value, _ := strings.Cut(pair, "=")
	if !slices.Contains(taintEffects, effect) || CheckLabel(key, value) != nil {
		return fmt.Errorf("%s is not a taint: write KEY[=VALUE]:EFFECT, where EFFECT is one of %s",
			redact.Quote(taint), strings.Join(taintEffects, ", "))
	}
	return nil
}

// CheckEtcdName accepts the name of an etcd member.
func CheckEtcdName(name string) error {
	if !dnsName.MatchString(name) {
		return fmt.Errorf("%s is not an etcd member name: use letters, digits, '-', '_' and '.'", redact.Quote(name))
	}
	return nil
}

// CheckNoProxy accepts one entry of no_proxy.
func CheckNoProxy(entry string) error {
	if strings.ContainsAny(entry, ", \"'\\") {
		return fmt.Errorf("%s is not one name, address or range: write a list", redact.Quote(entry))
	}
	return nil
}

// CheckUser accepts the name of an SSH user.
func CheckUser(user string) error {
	if user == "" || user[0] == '-' || strings.ContainsFunc(user, unicode.IsSpace) {
		return fmt.Errorf("%s is not a user name", redact.Quote(user))
	}
	return nil
}

// CheckBastion accepts [USER@]HOST[:PORT].
func CheckBastion(bastion string) error {
	if _, _, valid := splitLogin(bastion); !valid {
		return fmt.Errorf("%s is not a bastion: write one [USER@]HOST[:PORT]", redact.Quote(bastion))
	}
	return nil
}

// splitLogin reads [USER@]HOST[:PORT].
func splitLogin(text string) (host string, login SSH, valid bool) {
	host, valid = text, true
	if at := strings.LastIndex(text, "@"); at >= 0 {
		login.User, host, valid = text[:at], text[at+1:], CheckUser(text[:at]) == nil
	}
	if name, port, err := net.SplitHostPort(host); err == nil {
		login.Port, err = ParsePort(port)
		host, valid = name, valid && err == nil
	} else if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	return host, login, valid && CheckAddress(host) == nil
}

// CheckHostPath accepts a directory on the hosts.
func CheckHostPath(p string) error {
	if !path.IsAbs(p) {
		return fmt.Errorf("%s is not an absolute path: name a directory on the hosts", redact.Quote(p))
	}
	return nil
}

// ParseIP returns an IP address in its canonical form.
func ParseIP(s string) (string, error) {
	ip, err := netip.ParseAddr(s)
	if err != nil || ip.Zone() != "" {
		return "", fmt.Errorf("%s is not an IP address", redact.Quote(s))
	}
	return ip.Unmap().String(), nil
}

// ParseSwitch reads true, yes or on, or their opposites, in any letter case.
func ParseSwitch(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false", redact.Quote(s))
}

// ParsePort reads a TCP port.
func ParsePort(s string) (int, error) {
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%s is not a port: use a number from 1 to 65535", redact.Quote(s))
	}
	return int(port), nil
}

// ParseTimeout reads a positive duration.
func ParseTimeout(s string) (time.Duration, error) {
	d, err := time.ParseDuration(s)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%s is not a positive duration, such as 30s, 5m or 1h30m", redact.Quote(s))
	}
	return d, nil
}

func parseRetention(s string) (time.Duration, error) {
	if strings.EqualFold(s, "forever") {
		return 0, nil
	}
	days, err := strconv.ParseUint(strings.TrimSuffix(s, "d"), 10, 16)
	if err != nil || days == 0 || !strings.HasSuffix(s, "d") {
		return 0, fmt.Errorf("%s is neither forever nor a number of days, such as 90d", redact.Quote(s))
	}
	return time.Duration(days) * 24 * time.Hour, nil
}

func isWebURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// parseWebhook reads a URL. Its error repeats no part of the URL, which is a secret.
func parseWebhook(s string) (string, error) {
	if !isWebURL(s) || !Printable(s) {
		return "", errors.New("use an http:// or https:// URL")
	}
	return s, nil
}

// ParseProxy reads a URL. Its error repeats no part of the URL, which may hold a password.
func ParseProxy(s string) (string, error) {
	if !isWebURL(s) || !Printable(s) || strings.ContainsAny(s, " \"'\\") {
		return "", errors.New("use an http:// or https:// URL, with spaces and quotes percent-encoded")
	}
	return s, nil
}

// ParseMirror reads a mirror's URL, and drops its trailing slash.
func ParseMirror(s string) (string, error) {
	if isWebURL(s) && !strings.ContainsAny(s, "?# ") {
		return strings.TrimRight(s, "/"), nil
	}
	return "", fmt.Errorf("%s is not a mirror: use an http:// or https:// URL without a query", redact.Quote(s))
}

// AsIs is the parser that accepts any text.
func AsIs(s string) (string, error) { return s, nil }

// Checked makes a parser of a check.
func Checked(check func(string) error) func(string) (string, error) {
	return func(s string) (string, error) { return s, check(s) }
}

// Printable reports whether s is free of control characters and of bytes that are not UTF-8.
func Printable(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool {
		return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
	})
}

// LocalPath makes a path on this machine absolute. A relative path starts from dir.
func LocalPath(dir, path string) (string, error) {
	switch first, rest, _ := strings.Cut(path, "/"); {
	case first == "~":
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	case strings.HasPrefix(first, "~"):
		return "", fmt.Errorf("%s: only ~/ is expanded; write the whole path", redact.Quote(path))
	case filepath.IsAbs(path):
		return path, nil
	default:
		return filepath.Join(dir, path), nil
	}
}

// Endpoint returns HOST:PORT in a canonical form, so that equal addresses compare equal.
func Endpoint(address string, port int) string {
	if ip, err := netip.ParseAddr(address); err == nil {
		address = ip.Unmap().String()
	}
	return net.JoinHostPort(strings.ToLower(strings.TrimSuffix(address, ".")), strconv.Itoa(cmp.Or(port, DefaultPort)))
}
