package localproxy

import (
	"errors"
	"strings"
	"testing"
)

func TestAServerComesAndGoesAndEveryOtherByteStays(t *testing.T) {
	for name, c := range map[string]struct {
		program          Program
		before, with     string
		added, addedHost string
	}{
		"nginx": {
			Nginx, "upstream api {\n  server 10.0.0.1:6443 max_fails=2; # cp1\n  # server 10.0.0.9:6443;\n}\nserver { listen 127.0.0.1:6443; }\n",
			"max_fails=2; # cp1\n  server 10.0.0.10:6443 max_fails=2;\n  # server", "server 10.0.0.10:6443 max_fails=2;", "10.0.0.10",
		},
		"nginx on one line": {Nginx, "upstream api { server 10.0.0.1:6443; }", "6443; server [fd00::2]:6443; }", "server [fd00::2]:6443;", "fd00::2"},
		"haproxy with CRLF, another backend, and the name taken": {
			HAProxy, "backend api\r\n  server cp2 10.0.0.1:6443 check\r\nbackend web\r\n  server w 10.0.0.1:80\r\n",
			"check\r\n  server cp2_ 10.0.0.10:6443 check\r\nbackend web", "server cp2_ 10.0.0.10:6443 check", "10.0.0.10",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := Proxy{Pod: Pod{Program: c.program}, Text: c.before, Port: "6443"}
			if p.Lists(func(host string) bool { return host != "10.0.0.1" }) {
				t.Error("a comment, or the address that it listens on, counts as a server")
			}
			grown, added := p.With(Server{"cp2", c.addedHost})
			if added != c.added || !strings.Contains(grown.Text, c.with) {
				t.Errorf("it added %q, and has\n%s", added, grown.Text)
			}
			back, _, err := grown.Without(func(host string) bool { return host == c.addedHost })
			if err != nil || strings.Join(strings.Fields(back.Text), " ") != strings.Join(strings.Fields(c.before), " ") || strings.Count(back.Text, "\n") != strings.Count(c.before, "\n") {
				t.Errorf("it is back to %q (%v)", back.Text, err)
			}
			if _, _, err := p.Without(func(string) bool { return true }); !errors.Is(err, errLast) {
				t.Errorf("taking out the last server gives %v", err)
			}
		})
	}
}

func TestTheSettingsAreFoundThroughTheMounts(t *testing.T) {
	const volumes = "volumes: [{name: a, hostPath: {path: /etc/a}}, {name: b, hostPath: {path: /etc/b.cfg}}]"
	for spec, want := range map[string]string{
		"hostNetwork: true, containers: [{image: r.example/nginx, volumeMounts: [{name: a, mountPath: /etc/nginx/}]}]":                             "/etc/a/nginx.conf",
		"hostNetwork: true, containers: [{name: haproxy, args: [-f, /x/y], volumeMounts: [{name: a, mountPath: /x}, {name: b, mountPath: /x/y}]}]": "/etc/b.cfg",
		"hostNetwork: true, containers: [{image: nginx, volumeMounts: [{name: a, mountPath: /etc/ngin}]}]":                                         "",
		"containers: [{image: nginx, volumeMounts: [{name: a, mountPath: /etc/nginx}]}]":                                                           "",
	} {
		if pod, _ := InManifest([]byte("spec: {" + spec + ", " + volumes + "}")); pod.File != want {
			t.Errorf("%s has its settings in %q, want %q", spec, pod.File, want)
		}
	}
}
