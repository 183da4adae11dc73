package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"kwiz/engine/remote"
	"kwiz/steps/internal/etcd"
)

// A scriptCase is run twice, with the same expectations: on the real script in a sandbox,
// and on its simulation on a host of the practice cluster.
type scriptCase struct {
	scripts string // those that the case is about, with spaces between; it must run each
	name    string
	before  tree
	call    func(*caller)
	want    string // what call notes, with " | " between
	changes tree   // every file that differs afterwards

	arrange func(*sandbox) // adds to the stubs of newStubbedHost
	ran     string         // the calls of stubs that would have changed a real host

	inCluster bool // the practice host is a running control plane, not an empty machine
	realOnly  bool // the practice cluster does not simulate the scripts
}

// tree is the contents of files, by path.
type tree map[string]string

const deleted = "(deleted)"

var (
	compared = []string{"/etc", "/run", "/srv", "/usr", "/var"}
	// A practice host keeps binaries, jobs and markers in memory, so cases observe those through Host's methods.
	// Where a case lists such a file among its changes, the file is checked in the sandbox.
	inMemory = regexp.MustCompile(`^/usr/local/bin/|^/run/|^/var/cache/|` +
		`^/var/lib/kwiz/(downloads/|restore$|jobs/[^/]+/(lock|log|pid|status)$)`)
	asideSuffix = regexp.MustCompile(`\.removed[^/]*`)
)

// caller is the host under test, and what a case has seen of it.
type caller struct {
	Host
	t     *testing.T
	ctx   context.Context
	notes []string

	// Only in a cluster: a snapshot of its etcd, and the host's entry in --initial-cluster.
	snapshot []byte
	peer     string
}

// note records results. A nil error is left out.
func (c *caller) note(results ...any) {
	for _, result := range results {
		if err, failed := result.(error); failed {
			c.notes = append(c.notes, "error: "+err.Error())
		} else if result != nil {
			c.notes = append(c.notes, fmt.Sprint(result))
		}
	}
}

func (c *caller) facts() *Facts {
	c.t.Helper()
	f, err := c.Probe(c.ctx)
	must(c.t, err)
	return f
}

func (c *caller) survey() Overview {
	c.t.Helper()
	found, err := c.Survey(c.ctx)
	must(c.t, err)
	return found
}

// eventually waits for a condition. The deadline of c.ctx only keeps a broken test from hanging.
func (c *caller) eventually(holds func() bool) {
	c.t.Helper()
	for !holds() {
		must(c.t, c.ctx.Err())
		time.Sleep(5 * time.Millisecond)
	}
}

// recorder notes the scripts that run on a connection.
type recorder struct {
	remote.Conn
	ran sync.Map
}

func (r *recorder) Run(ctx context.Context, cmd remote.Command) error {
	r.ran.Store(cmd.Name, true)
	return r.Conn.Run(ctx, cmd)
}

// RunScriptCases runs scriptCases. practiceHost gives cp1 of a fresh practice cluster.
func RunScriptCases(t *testing.T, practiceHost func(t *testing.T, inCluster bool) remote.Conn) {
	t.Run("every script has a case", func(t *testing.T) { checkCoverage(t, practiceHost(t, false)) })
	for _, sc := range scriptCases {
		t.Run(sc.scripts+": "+sc.name, func(t *testing.T) {
			simulated := Host{Name: "cp1", Conn: practiceHost(t, sc.inCluster)}
			var c caller
			if sc.inCluster {
				c.snapshot, c.peer = takeSnapshot(t, simulated)
			}
			t.Run("real", func(t *testing.T) { sc.runReal(t, c) })
			if !sc.realOnly {
				t.Run("simulated", func(t *testing.T) { sc.runSimulated(t, c, simulated) })
			}
		})
	}
}

func checkCoverage(t *testing.T, simulated remote.Conn) {
	files, err := fs.Glob(scripts, "scripts/*.sh")
	must(t, err)
	for _, file := range files {
		script := strings.TrimSuffix(path.Base(file), ".sh")
		cases := slices.DeleteFunc(slices.Clone(scriptCases), func(sc scriptCase) bool {
			return !slices.Contains(strings.Fields(sc.scripts), script)
		})
		if len(cases) == 0 {
			t.Errorf("%s has no case in scriptCases", script)
		}
		compared := slices.ContainsFunc(cases, func(sc scriptCase) bool { return !sc.realOnly })
		if !compared && simulates(t, simulated, script) {
			t.Errorf("the practice cluster simulates %s, and no case holds it to the real script", script)
		}
	}
}

// simulates runs no simulation: a practice host looks a script up, and then fails to read this input.
func simulates(t *testing.T, simulated remote.Conn, script string) bool {
	err := simulated.Run(t.Context(), remote.Command{Name: script, Stdin: iotest.ErrReader(fs.ErrClosed)})
	if errors.Is(err, fs.ErrClosed) {
		return true
	}
	failsWith(t, err, "cannot run")
	return false
}

func (sc scriptCase) runReal(t *testing.T, c caller) {
	s := newStubbedHost(t)
	for file, content := range sc.before {
		s.put(file, content)
	}
	if sc.arrange != nil {
		sc.arrange(s)
	}
	listed := func(file string) bool { _, found := sc.changes[file]; return found || !inMemory.MatchString(file) }
	sc.run(t, c, s, s.files, listed)
	equal(t, "the stubs' calls", strings.TrimSpace(s.content("/calls")), sc.ran)
}

func (sc scriptCase) runSimulated(t *testing.T, c caller, h Host) {
	for file, content := range sc.before {
		must(t, h.Write(t.Context(), file, []byte(content), 0o644))
	}
	files := func() tree {
		setup, err := h.Setup(t.Context(), nil, compared)
		must(t, err)
		all := tree{}
		for name, file := range setup.Files {
			all[name] = string(file.Content)
		}
		return all
	}
	sc.run(t, c, h.Conn, files, func(file string) bool { return !inMemory.MatchString(file) })
}

func (sc scriptCase) run(t *testing.T, c caller, conn remote.Conn, files func() tree, visible func(string) bool) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	recorded := &recorder{Conn: conn}
	c.Host, c.t, c.ctx = Host{Name: "cp1", Conn: recorded}, t, ctx

	before := files()
	sc.call(&c)
	equal(t, "the result", strings.Join(c.notes, " | "), sc.want)
	got := difference(before, files())
	either := maps.Clone(got)
	maps.Copy(either, sc.changes)
	for _, file := range slices.Sorted(maps.Keys(either)) {
		content, changed := got[file]
		if want, expected := sc.changes[file]; visible(file) && (changed != expected || content != want) {
			t.Errorf("%s: changed %t, to %q; want %t, to %q", file, changed, content, expected, want)
		}
	}
	for script := range strings.FieldsSeq(sc.scripts) {
		if _, ran := recorded.ran.Load(script); !ran {
			t.Errorf("the case never ran %s", script)
		}
	}
}

// difference lists the files that are new, changed or deleted. The directories of data that was moved aside have
// the time in their names; here all are called DIR.removed, and the contents of files that then coincide are joined.
func difference(before, after tree) tree {
	contents := map[string][]string{}
	for file, content := range after {
		if old, existed := before[file]; !existed || old != content {
			file = asideSuffix.ReplaceAllString(file, ".removed")
			contents[file] = append(contents[file], content)
		}
	}
	changes := tree{}
	for file, all := range contents {
		changes[file] = strings.Join(slices.Sorted(slices.Values(all)), " & ")
	}
	for file := range before {
		if _, exists := after[file]; !exists {
			changes[file] = deleted
		}
	}
	return changes
}

// files reads the compared directories. A link to a file counts as that file.
func (s *sandbox) files() tree {
	all := tree{}
	for _, dir := range compared {
		_ = filepath.WalkDir(s.path(dir), func(file string, _ fs.DirEntry, _ error) error {
			if content, err := os.ReadFile(file); err == nil {
				all[strings.TrimPrefix(file, s.root)] = string(content)
			}
			return nil
		})
	}
	return all
}

func takeSnapshot(t *testing.T, h Host) (snapshot []byte, peer string) {
	f, err := h.Probe(t.Context())
	must(t, err)
	file, err := os.Create(filepath.Join(t.TempDir(), "snapshot.db"))
	must(t, err)
	defer func() { _ = file.Close() }()
	client := &etcd.Client{Dial: h.Dial, Timeout: time.Minute}
	err = client.Snapshot(t.Context(), etcd.Member{ClientURLs: f.Etcd().List("advertise-client-urls")}, func(int64) (io.Writer, error) { return file, nil })
	must(t, err)
	snapshot, err = os.ReadFile(file.Name())
	must(t, err)
	return snapshot, h.Name + "=" + f.Etcd().Get("initial-advertise-peer-urls")
}

// newStubbedHost is a sandbox with the outside world of a practice host: its address, its mirror and its packages.
func newStubbedHost(t *testing.T) *sandbox {
	s := newSandbox(t, strings.Fields("cp find flock ln ls readlink seq setsid sha256sum sort stat tar xargs")...)
	s.searched = append(s.searched, "/usr/local/bin")
	for _, dir := range []string{"/run/systemd/system", "/var/lib/dpkg/updates"} {
		s.mkdir(dir)
	}
	for tool, body := range map[string]string{
		"sync":       "",
		"chown":      "",
		"timeout":    `shift; exec "$@"`,
		"uname":      `case $1 in -m) echo x86_64 ;; -n) echo cp1 ;; esac`,
		"hostname":   `case $1 in -I) echo 10.77.0.11 ;; -f) echo cp1.example.com ;; esac`,
		"ip":         `[ "$3" != get ] || echo "$4 dev eth0 src 10.77.0.11 uid 0"`,
		"getent":     `case $* in ahosts*cp2) printf '10.77.0.12 %s\n' STREAM DGRAM ;; ahosts*) exit 2 ;; esac`,
		"journalctl": "echo 'I0102 15:04:05.000000 7 server.go:1] \"Started kubelet\"'",
		"curl":       curlStub,
		"systemctl":  systemctlStub,
	} {
		s.quietStub("/tools/"+tool, body)
	}
	return s
}

// curlStub is a mirror of v1.34.3, whose binaries print their version.
const curlStub = `binary() { printf '#!/bin/sh\necho v1.34.3\n'; }
case $(cat) in
*/stable-1.34.txt\") echo v1.34.3 ;;
*/stable.txt\") echo v1.35.1 ;;
*/v1.34.3/*.sha256\") binary | sha256sum ;;
*/v1.34.3/*) binary ;;
*) echo 'curl: (22) The requested URL returned error: 404' >&2; exit 22 ;;
esac`

// systemctlStub knows of no unit that is running.
const systemctlStub = `case $* in
"show kubelet -p ExecStart") echo 'ExecStart={ path=kubelet ; argv[]=kubelet ; ignore_errors=no }' ;;
show*"-p ActiveState"*" --value") echo inactive ;;
show*"-p LoadState --value") echo loaded ;;
"show kubelet -p LoadState"*) [ ! -e etc/systemd/system/kubelet.service ] || echo LoadState=loaded ;;
show* | is-system-running) ;;
*) ` + noteCall + ` ;;
esac`
