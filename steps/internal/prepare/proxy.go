package prepare

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

const dropIns = "/etc/systemd/system/containerd.service.d"

// variable matches a proxy variable in a unit file, where a percent sign is doubled.
var variable = regexp.MustCompile(`(?i)\b(https?|no)_proxy=([^"'\s]*)`)

// RuntimeProxy is the proxy that a host's containerd is given, and the file that says so.
func RuntimeProxy(f *host.Facts) (p host.Proxy, file string) {
	for _, name := range slices.Sorted(maps.Keys(f.Files)) {
		for line := range strings.Lines(string(f.Files[name])) {
			if !within(name, dropIns) || !isSetting(line) {
				continue
			}
			for _, found := range variable.FindAllStringSubmatch(line, -1) {
				file = name
				switch value := strings.ReplaceAll(found[2], "%%", "%"); strings.ToLower(found[1]) {
				case "http":
					p.HTTP = value
				case "https":
					p.HTTPS = value
				default:
					p.Exempt = entries(value)
				}
			}
		}
	}
	return p, file
}

func isSetting(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "Environment=") }

func entries(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

// Exempts reports whether a no_proxy list covers an entry of another list, as Go programs read it.
func Exempts(list []string, entry string) bool {
	if slices.Contains(list, entry) {
		return true
	}
	// Binaries that are not written in Go need these entries spelt out.
	if strings.Contains(entry, "/") || entry == "localhost" || net.ParseIP(entry).IsLoopback() {
		return false
	}
	route := (&httpproxy.Config{HTTPSProxy: "http://proxy.invalid", NoProxy: strings.Join(list, ",")}).ProxyFunc()
	proxy, _ := route(&url.URL{Scheme: "https", Host: net.JoinHostPort(entry, "443")})
	return proxy == nil
}

// proxyFile gives containerd the wanted HTTP proxy, in a systemd drop-in.
func proxyFile(h Host, want host.Proxy) []File {
	own, name := RuntimeProxy(h.Facts)
	if !want.IsSet() || own.HTTP == want.HTTP && own.HTTPS == want.HTTPS && own.Exempt != nil {
		return Reexempt(h.Facts, want.Exempt, nil)
	}
	file := File{Path: cmp.Or(name, dropIns+"/http-proxy.conf")}
	file.Content, file.Mode = []byte("[Service]\n"), 0o600
	if name != "" {
		// The later of two settings counts, so whatever else the file holds can stay.
		file.Content = append(slices.Clone(h.Facts.Files[name]), "\n[Service]\n"...)
	}
	exempt := strings.Join(slices.Concat(own.Exempt, lists.Without(want.Exempt, own.Exempt...)), ",")
	for _, v := range [][2]string{{"HTTP_PROXY", want.HTTP}, {"HTTPS_PROXY", want.HTTPS}, {"NO_PROXY", exempt}} {
		file.Content = fmt.Appendf(file.Content, "Environment=\"%s=%s\"\n", v[0], strings.ReplaceAll(v[1], "%", "%%"))
		if at := strings.LastIndexByte(v[1], '@'); at >= 0 {
			v[1] = "…" + v[1][at:]
		}
		file.Shown = append(file.Shown, "+"+v[0]+"="+v[1])
	}
	return []File{file}
}

// Reexempt edits the no_proxy of a host's containerd, if it has one. It keeps every entry that is not to be dropped.
func Reexempt(f *host.Facts, add, drop []string) []File {
	own, name := RuntimeProxy(f)
	if !own.IsSet() {
		return nil
	}
	file := File{Path: name, File: host.File{Mode: 0o600}}
	exempt := lists.Without(own.Exempt, lists.Without(drop, add...)...)
	for _, entry := range lists.Without(own.Exempt, exempt...) {
		file.Shown = append(file.Shown, "-NO_PROXY "+entry)
	}
	for _, entry := range add {
		if !Exempts(exempt, entry) {
			exempt, file.Shown = append(exempt, entry), append(file.Shown, "+NO_PROXY "+entry)
		}
	}
	if file.Shown == nil {
		return nil
	}
	list, replaced := strings.ReplaceAll(strings.Join(exempt, ","), "%", "%%"), false
	for line := range strings.Lines(string(f.Files[name])) {
		file.Content = append(file.Content, variable.ReplaceAllStringFunc(line, func(setting string) string {
			if key, _, _ := strings.Cut(setting, "="); strings.EqualFold(key, "no_proxy") && isSetting(line) {
				replaced = true
				return key + "=" + list
			}
			return setting
		})...)
	}
	if !replaced {
		file.Content = fmt.Appendf(file.Content, "\n[Service]\nEnvironment=\"NO_PROXY=%s\"\n", list)
	}
	return []File{file}
}
