package main

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"kwiz/engine/event"
)

// Every secret that these tests plant holds this word.
const planted = "Planted"

func (d desk) write(name, text string) {
	must(d.t, os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o600))
}

// showRecords prints the last run in every way that there is, into files on the desk.
func (d desk) showRecords() {
	for _, line := range []string{
		"history", "history --json", "replay last", "replay last --json", "export last", "export last -o run.cast",
		"attach last", "attach last --json",
	} {
		cmd := d.kwiz(line)
		output := d.start(cmd)
		if exitStatus(d.t, cmd.Wait()) > 1 {
			d.t.Errorf("%s: %s", line, output())
		}
	}
}

// wantNoSecret searches every file on the desk, and so all that its commands have printed, except for the inputs.
func (d desk) wantNoSecret(inputs ...string) {
	d.t.Helper()
	must(d.t, filepath.WalkDir(d.dir, func(path string, file fs.DirEntry, err error) error {
		if err != nil || !file.Type().IsRegular() || slices.Contains(inputs, file.Name()) {
			return err
		}
		text, err := os.ReadFile(path)
		for line := range bytes.Lines(text) {
			if at := bytes.Index(line, []byte(planted)); at >= 0 {
				d.t.Errorf("%s has …%.120s", file.Name(), line[max(0, at-60):])
			}
		}
		return err
	}))
}

const plantedConfig = `proxy: {http: "http://ops:Planted%%2Fproxy@proxy.invalid:3128"}
ssh: {sudoPasswordCommand: echo Planted-sudo}
adminLog: {webhook: "%s/hooks/Planted-webhook", command: [tee, -a, %q]}
hooks:
  before:
    - AUTH="Bearer Planted-title" sh -c 'echo "${AUTH#* }"'
    - echo Planted/proxy Planted-sudo; grep -o 'hooks/P[a-z-]*' kwiz.yaml
    - env MY_TOKEN='Planted one' sh -c 'set -x; true "$MY_TOKEN"; printenv KWIZ_HOOK'
  after: sed 's/^/w1 | /' "$HOME/said"; exit 1
`

const plantedOutput = `-----BEGIN RSA PRIVATE KEY-----
PlantedBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj
Planted=
-----END RSA PRIVATE KEY-----
Authorization: Negotiate Planted
NAME_TOKEN=Planted
{"apiKey": "Planted"}
https://:Planted@a.example https://ops:Pla/Planted@x@b.example
eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.Planted
`

func TestNoSecretOfAHookOrTheConfigurationLeaves(t *testing.T) {
	s := newServed(t, "--pace 0")
	var (
		mu    sync.Mutex
		posts []byte
	)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		posts = append(posts, body...)
	}))
	defer webhook.Close()
	s.exits(0, s.ssh("alice", "hosts"))
	configs, _ := filepath.Glob(filepath.Join(s.dir, "kwiz-practice-*", "kwiz.yaml"))
	text, err := os.ReadFile(configs[0])
	must(t, err)
	text = fmt.Appendf(text, plantedConfig, webhook.URL, filepath.Join(s.dir, "syslog"))
	must(t, os.WriteFile(configs[0], text, 0o600))
	s.write("said", plantedOutput)

	s.exits(0, s.ssh("alice", "drain w1 --dry-run"), "Hook: sh")
	s.exits(1, s.ssh("alice", "drain w1 --yes"), "NAME_TOKEN="+event.Redacted, "END RSA PRIVATE KEY")
	s.exits(1, s.ssh("alice", "drain w2 --yes --json"), `"run.end"`)
	for _, line := range []string{"status", "check --json", "hosts --json", "certs status"} {
		s.exits(0, s.ssh("alice", line))
	}
	s.exits(2, s.ssh("alice", "node reboot w1 --yes --run API_KEY=Planted"))
	s.showRecords()

	mu.Lock()
	defer mu.Unlock()
	if s.write("posts", string(posts)); !bytes.Contains(posts, []byte("END (FAIL)")) {
		t.Errorf("the webhook got %s", posts)
	}
	s.wantNoSecret("kwiz.yaml", "said")
}

func TestNoSecretOfARunCommandLeaves(t *testing.T) {
	d := newDesk(t)
	reboot := func(flags string) *exec.Cmd {
		cmd := d.kwiz("demo --pace 0 node reboot w1 " + flags + " --run")
		cmd.Args = append(cmd.Args, "AUTH='Bearer Planted a' patch --password Planted\n"+
			"curl -u ops:Planted https://x.invalid")
		return cmd
	}
	d.exits(2, reboot(""), "Run patch")
	d.exits(0, reboot("--dry-run --json"), event.Redacted)
	d.exits(0, reboot("--yes"), "Done")
	d.showRecords()
	d.wantNoSecret()
}

func TestNoErrorQuotesASecret(t *testing.T) {
	d := newDesk(t)
	const url = "https://ops:Planted/a@b@chat.invalid/hooks/Planted?x=Planted"
	for _, mistake := range []string{
		"adminLog: " + url, "adminLog: https://chat.invalid/hooks/Planted",
		"adminLog:\n  webhook:https://chat.invalid/Planted",
		"adminLog: {webhook: https://chat.invalid/Planted" + strings.Repeat("x", 1024) + "}", "proxy: " + url,
		"proxy: ops:Planted@proxy.invalid", "proxy: {noProxy: '" + url + ",a'}", "mirrors: " + url,
		"mirrors: {kubernetes: '" + url + "'}", "mirrors: {etcd: 'https://m.invalid/?token=Planted'}",
		"mirrors: {kubernetes: \"https://ops:Planted@m.invalid/\\u0085\"}", "mirrors: {images: {'" + url + "': x}}",
		"ssh: {bastion: 'ops:Planted@jump.invalid:x'}", "ssh: {port: '" + url + "'}", "ssh: {password: Planted}",
		"ssh: {sudoPasswordCommand: *Planted}",
		"ssh: {sudoPasswordCommand: !Planted x}", "ssh: sshpass -p Planted ssh",
		"hooks: TOKEN=Planted cmd", "hooks:\n  before:\n    - TOKEN=Planted curl -H \"Accept: x\"",
		"hooks: {before: {run: x, on: 'curl -u ops:Planted'}}", url,
		"kubelet: " + url, "timeouts: {step: '" + url + "'}",
	} {
		d.write("kwiz.yaml", "hosts: [{name: a, address: 127.0.0.1}]\n"+mistake+"\n")
		if output := d.exits(2, d.kwiz("hosts")); !strings.Contains(output, "kwiz.yaml:") {
			t.Errorf("%s was taken for sound", mistake)
		}
	}
	d.exits(2, d.kwiz("demo node add w9 --address "+url))
	d.exits(2, d.kwiz("init --force --from ops:Planted@cp1:x --yes"))
	d.wantNoSecret("kwiz.yaml")
}

func TestNoSecretOfAnInventoryIsShown(t *testing.T) {
	d := newDesk(t)
	d.write("hosts.ini", `[kube_control_plane]
cp1 ansible_host=127.0.0.1 ansible_password=Planted
[all:vars]
http_proxy=http://ops:Planted@proxy.invalid:3128
dl_k8s_io_url=https://ops:Planted@mirror.invalid/?a
github_url=https://Planted@git.invalid
drain_timeout={{ http_proxy }}
sudo_password_command=echo Planted-sudo
ansible_ssh_common_args=-o ProxyCommand="sshpass -p Planted ssh -W %h:%p jump.invalid"
`)
	d.exits(0, d.kwiz("-i hosts.ini hosts --json"), "dl_k8s_io_url is left out")
	d.exits(0, d.kwiz("init --inventory hosts.ini --dry-run"), "ops:"+event.Redacted+"@proxy.invalid")
	d.exits(0, d.kwiz("init --inventory hosts.ini --yes"))
	d.wantNoSecret("hosts.ini", "kwiz.yaml")
	if text, _ := os.ReadFile(filepath.Join(d.dir, "kwiz.yaml")); !bytes.Contains(text, []byte("ops:Planted@proxy")) {
		t.Errorf("the file lacks the proxy's password:\n%s", text)
	}
}

func TestNoFindingQuotesASecret(t *testing.T) {
	d := newDesk(t)
	d.write("kwiz.yaml", `hosts: [{name: cp1, address: 127.0.0.1, roles: control-plane}]
ssh: {config: /dev/null, key: key, proxyCommand: 'echo "refused $JUMP_TOKEN" >&2'}`)
	d.exits(0, d.command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"))
	for _, line := range []string{"status", "check --json", "certs status", "drain cp1 --yes"} {
		cmd := d.kwiz(line)
		cmd.Env = append(cmd.Env, "JUMP_TOKEN=Planted-inherited")
		d.exits(3, cmd, "refused "+event.Redacted)
	}
	d.wantNoSecret()
}
