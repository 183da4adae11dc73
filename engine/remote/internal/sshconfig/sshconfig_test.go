package sshconfig

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

var (
	blocks = []string{
		"Host *", "Host w1", "Host w?", "Host w* !w10", "host cp1 w10", "Host !w1", "Host 10.*", `Host "w1" # or w2`, "Host W1", "Host w[12]",
		"Match all", "Match host w1,cp*", "Match host 10.*", "Match originalhost w*,!w1", "Match !host w1", "Match user ops",
		"Match exec true", `Match exec "test %h = w1"`, "Match !exec false user adm*", "Match final", "Match canonical host w1", "Match final host 10.*",
	}
	settings = []string{
		"HostName 10.0.0.1", "hostname=%h.Example.com", "Hostname w1", "User ops", "USER = admin", `User "a.b"`, "Port 2222", "Port\t23 # telnet's",
		"ProxyJump gate", "ProxyJump me@a:23,b", `ProxyCommand nc -x "a b" %h %p # for the shell`, "ProxyCommand none",
		"IdentityFile /keys/a", `IdentityFile "/keys/b c"`, `IdentityFile /keys/d\ e`, "IdentitiesOnly yes", "IdentitiesOnly no", "CertificateFile /keys/cert",
		"HostKeyAlias shared", "HashKnownHosts yes", "UserKnownHostsFile /a /b/%h-%p-%r", "Compression yes", "# Port 1", "",
	}
)

func generate(random *rand.Rand, include string) string {
	var lines []string
	for range 14 {
		switch n := random.IntN(10); {
		case n < 3:
			lines = append(lines, blocks[random.IntN(len(blocks))])
		case n == 3 && include != "":
			lines = append(lines, "Include "+include)
		default:
			lines = append(lines, "  "+settings[random.IntN(len(settings))])
		}
	}
	return strings.Join(lines, []string{"\n", "\r\n"}[random.IntN(2)]) + "\n"
}

// likeSSH writes a host's settings as ssh -G does.
func likeSSH(h Host) (lines []string) {
	yes := map[bool]string{true: "yes", false: "no"}
	for keyword, values := range map[string][]string{
		"hostname": {h.Name}, "user": {h.User}, "port": {fmt.Sprint(h.Port)}, "proxyjump": {h.ProxyJump}, "proxycommand": {h.ProxyCommand},
		"hostkeyalias": {h.HostKeyAlias}, "hashknownhosts": {yes[h.HashKnownHosts]}, "identitiesonly": {yes[h.IdentitiesOnly]},
		"userknownhostsfile": {strings.Join(h.UserKnownHosts, " ")}, "identityfile": h.Identities, "certificatefile": h.Certificates,
	} {
		for _, value := range values {
			if value != "" {
				lines = append(lines, keyword+" "+value)
			}
		}
	}
	return lines
}

func TestAgreesWithSSH(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil && os.Getenv("CI") == "" {
		t.Skip("ssh is missing: install openssh-client")
	}
	keywords := strings.Fields("hostname user port proxyjump proxycommand hostkeyalias hashknownhosts identitiesonly userknownhostsfile identityfile certificatefile")
	byKeyword := func(a, b string) int { return strings.Compare(strings.Fields(a)[0], strings.Fields(b)[0]) }
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	for range 1500 {
		included := generate(random, "")
		write(t, filepath.Join(dir, "conf.d", "a"), included)
		// The end takes the place of ssh's defaults, which come from this machine.
		text := generate(random, filepath.Join(dir, "conf.d", "*")) + "Match all\nUser last\nIdentityFile /last\nUserKnownHostsFile /last\n"
		file, alias := write(t, filepath.Join(dir, "config"), text), []string{"w1", "w10", "cp1"}[random.IntN(3)]
		out, err := exec.Command("ssh", "-G", "-T", "-F", file, alias).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		want := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(out)), "\n"), func(line string) bool {
			return !slices.Contains(keywords, strings.Fields(line)[0])
		})
		host, err := Source{File: file, LocalUser: "local"}.Resolve(t.Context(), Query{Alias: alias})
		got := likeSSH(host)
		slices.SortStableFunc(got, byKeyword)
		slices.SortStableFunc(want, byKeyword)
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("for %s in\n%s\nwhich includes\n%s\ngot  %q, %v\nwant %q", alias, text, included, got, err, want)
		}
	}
}

func TestTheUsersFileGoesBeforeTheSystems(t *testing.T) {
	s := Source{Home: t.TempDir(), System: t.TempDir(), LocalUser: "me"}
	t.Setenv("KEYS", "/100%")
	write(t, filepath.Join(s.Home, ".ssh", "config"), "Include more/* missing\nUseKeychain yes\nMatch localnetwork 192.0.2.0/24\nPort 1\n")
	write(t, filepath.Join(s.Home, ".ssh", "more", "a"), "User ops\nIdentityFile ~/%u-%r\nIdentityFile ${KEYS}/b\n")
	write(t, filepath.Join(s.Home, ".ssh", "more", ".a.swp"), "Port 2\n")
	write(t, filepath.Join(s.System, "ssh_config"), "Include more\n")
	write(t, filepath.Join(s.System, "more"), "User nobody\nPort 23\n")
	h, err := s.Resolve(t.Context(), Query{Alias: "w1"})
	if err != nil || h.User != "ops" || h.Port != 23 || !slices.Equal(h.Identities, []string{s.Home + "/me-ops", "/100%/b"}) {
		t.Errorf("got %+v, %v", h, err)
	}
}

func TestProblemsNameTheirPlace(t *testing.T) {
	file := filepath.Join(t.TempDir(), "config")
	resolve := func() error {
		_, err := Source{File: file}.Resolve(t.Context(), Query{Alias: "w1"})
		return err
	}
	for text, want := range map[string]string{
		"\nPort 99999":                     `:2: "99999" is not a port`,
		"User":                             `:1: "User" has no value`,
		`User "ops`:                        ":1: a quote is not closed",
		"Match host":                       ":1: host has no value",
		"Include " + file:                  ":1: more than 16 levels of Include",
		strings.Repeat("#", maxFileSize+1): ": larger than 4 MiB",
	} {
		write(t, file, text)
		if err := resolve(); err == nil || err.Error() != file+want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if err := os.Chmod(write(t, file, ""), 0o666); err != nil || resolve() == nil {
		t.Errorf("a file that anybody can write was read (%v)", err)
	}
}

func FuzzResolve(f *testing.F) {
	f.Add(strings.Join(slices.Concat(blocks[:16], settings), "\n"))
	file := filepath.Join(f.TempDir(), "config")
	f.Fuzz(func(t *testing.T, text string) {
		if lower := strings.ToLower(strings.NewReplacer(`"`, "", "'", "").Replace(text)); strings.Contains(lower, "exec") || strings.Contains(lower, "include") {
			t.Skip("it would reach beyond the file")
		}
		if h, err := (Source{File: write(t, file, text)}).Resolve(t.Context(), Query{Alias: "w1"}); err == nil && (h.Port < 1 || h.Port > 65535) {
			t.Errorf("port %d", h.Port)
		}
	})
}

func TestVariablesAndTokensInUserAndProxyJump(t *testing.T) {
	t.Setenv("WHO", "o%ps")
	resolve := func(text string) (Host, error) {
		file := write(t, filepath.Join(t.TempDir(), "config"), text)
		return Source{File: file, LocalUser: "me"}.Resolve(t.Context(), Query{Alias: "w1"})
	}
	for written, want := range map[string]string{"${WHO}": "o%ps", "%u-%h": "me-w1", "a%b": "a%b", "$WHO": "$WHO"} {
		h, err := resolve("User " + written + "\nIdentityFile /%r\nProxyJump ${WHO}@gate\n")
		if err != nil || h.User != want || h.Identities[0] != "/"+want || h.ProxyJump != "o%ps@gate" {
			t.Errorf("%s: got %+v, %v", written, h, err)
		}
	}
	if _, err := resolve("User ${NOT_SET}\n"); err == nil || !strings.Contains(err.Error(), "${NOT_SET}, which is not set") {
		t.Errorf("got %v", err)
	}
}

func TestLinesMayEndInCR(t *testing.T) {
	file := write(t, filepath.Join(t.TempDir(), "config"), "# mine\rHost w1\r  Port 23\r")
	if h, err := (Source{File: file, LocalUser: "me"}).Resolve(t.Context(), Query{Alias: "w1"}); err != nil || h.Port != 23 {
		t.Errorf("got %+v, %v", h, err)
	}
}
