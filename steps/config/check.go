package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	maxDNSName   = 253
	maxLabelPart = 63
)

var (
	roles = []Role{ControlPlane, Worker, Etcd}

	subdomain = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)
	// Resolvers take underscores and a final dot, though Kubernetes does not.
	dnsName = regexp.MustCompile(`^\w([-\w]{0,61}\w)?(\.\w([-\w]{0,61}\w)?)*\.?$`)
	// A name that ends in a number is a mistyped IP address, or is taken for one.
	endsInNumber = regexp.MustCompile(`(^|\.)(\d+|0[xX][[:xdigit:]]+)\.?$`)
	ipZone       = regexp.MustCompile(`^[-\w.]*$`)
	labelPart    = regexp.MustCompile(`^[[:alnum:]]([-\w.]*[[:alnum:]])?$`)
)

// ParseRole reads a role's name, in any letter case.
func ParseRole(s string) (Role, error) {
	role := Role(strings.ToLower(strings.TrimSpace(s)))
	if !slices.Contains(roles, role) {
		return "", fmt.Errorf("%s is not a role: use %s, %s or %s", quote(s), ControlPlane, Worker, Etcd)
	}
	return role, nil
}

// CheckName accepts what Kubernetes accepts as the name of a node.
func CheckName(name string) error {
	if !isSubdomain(name) {
		return fmt.Errorf("%s is not a node name: use up to %d lower-case letters, digits, '-' and '.', with a letter or digit at each end",
			quote(name), maxDNSName)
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
		return fmt.Errorf("%s is not an IP address or a DNS name: the port belongs in ssh.port", quote(address))
	}
	return fmt.Errorf("%s is not an IP address or a DNS name", quote(address))
}

// CheckSAN accepts what a certificate can name: an IP address, or a DNS name that may start with "*.".
func CheckSAN(name string) error {
	if _, err := parseIP(name); err != nil && (!isSubdomain(strings.TrimPrefix(strings.ToLower(name), "*.")) || endsInNumber.MatchString(name)) {
		return fmt.Errorf("%s is not an IP address or a DNS name", quote(name))
	}
	return nil
}

func isSubdomain(s string) bool { return len(s) <= maxDNSName && subdomain.MatchString(s) }

func isLabelPart(s string) bool { return len(s) <= maxLabelPart && labelPart.MatchString(s) }

func checkLabel(key, value string) error {
	const rule = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
	name := key
	if prefix, rest, ok := strings.Cut(key, "/"); ok && isSubdomain(prefix) {
		name = rest
	}
	if !isLabelPart(name) {
		return fmt.Errorf("%s is not a label key: after an optional DNS name and '/', use %s", quote(key), rule)
	}
	if value != "" && !isLabelPart(value) {
		return fmt.Errorf("%s is not a label value: use %s", quote(value), rule)
	}
	return nil
}

var taintEffects = []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}

func checkTaint(taint string) error {
	pair, effect, _ := strings.Cut(taint, ":")
	key, value, _ := strings.Cut(pair, "=")
	if !slices.Contains(taintEffects, effect) || checkLabel(key, value) != nil {
		return fmt.Errorf("%s is not a taint: write KEY[=VALUE]:EFFECT, where EFFECT is one of %s", quote(taint), strings.Join(taintEffects, ", "))
	}
	return nil
}

func checkEtcdName(name string) error {
	if !dnsName.MatchString(name) {
		return fmt.Errorf("%s is not a member's name: use letters, digits, '-', '_' and '.'", quote(name))
	}
	return nil
}

func checkNoProxy(entry string) error {
	if strings.ContainsAny(entry, ", \"'\\") {
		return fmt.Errorf("%s is not one name, address or range: write a list", quote(entry))
	}
	return nil
}

func checkUser(user string) error {
	if user == "" || user[0] == '-' || strings.ContainsFunc(user, unicode.IsSpace) {
		return fmt.Errorf("%s is not a user name", quote(user))
	}
	return nil
}

func checkBastion(bastion string) error {
	host, valid := bastion, true
	if at := strings.LastIndex(host, "@"); at >= 0 {
		host, valid = host[at+1:], checkUser(host[:at]) == nil
	}
	if name, port, err := net.SplitHostPort(host); err == nil {
		_, err := parsePort(port)
		host, valid = name, valid && err == nil
	} else if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	if !valid || CheckAddress(host) != nil {
		return fmt.Errorf("%s is not a bastion: write one [USER@]HOST[:PORT]", quote(bastion))
	}
	return nil
}

func checkHostPath(p string) error {
	if !path.IsAbs(p) {
		return fmt.Errorf("%s is not an absolute path: name a folder on the hosts", quote(p))
	}
	return nil
}

func parseIP(s string) (string, error) {
	ip, err := netip.ParseAddr(s)
	if err != nil || ip.Zone() != "" {
		return "", fmt.Errorf("%s is not an IP address", quote(s))
	}
	return ip.Unmap().String(), nil
}

func parseSwitch(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false", quote(s))
}

func parsePort(s string) (int, error) {
	port, err := strconv.ParseUint(s, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%s is not a port: use a number from 1 to 65535", quote(s))
	}
	return int(port), nil
}

func parseTimeout(s string) (time.Duration, error) {
	d, err := time.ParseDuration(s)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%s is not a positive duration, such as 30s, 5m or 1h30m", quote(s))
	}
	return d, nil
}

func parseRetention(s string) (time.Duration, error) {
	if strings.EqualFold(s, "forever") {
		return 0, nil
	}
	days, err := strconv.ParseUint(strings.TrimSuffix(s, "d"), 10, 16)
	if err != nil || days == 0 || !strings.HasSuffix(s, "d") {
		return 0, fmt.Errorf("%s is neither forever nor a number of days, such as 90d", quote(s))
	}
	return time.Duration(days) * 24 * time.Hour, nil
}

func isWebURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// parseWebhook repeats no part of the URL, which is a secret.
func parseWebhook(s string) (string, error) {
	if !isWebURL(s) || !printable(s) {
		return "", errors.New("use an http:// or https:// URL")
	}
	return s, nil
}

// parseProxy repeats no part of the URL, which may hold a password.
func parseProxy(s string) (string, error) {
	if !isWebURL(s) || !printable(s) || strings.ContainsAny(s, " \"'\\") {
		return "", errors.New("use an http:// or https:// URL, with spaces and quotes percent-encoded")
	}
	return s, nil
}

func parseMirror(s string) (string, error) {
	if isWebURL(s) && !strings.ContainsAny(s, "?# ") {
		return strings.TrimRight(s, "/"), nil
	}
	return "", fmt.Errorf("%s is not a mirror: use an http:// or https:// URL without a query", quote(s))
}
