package practice

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"kwiz/engine/event"
	"kwiz/engine/remote"
)

const sourceFile = "/etc/apt/sources.list.d/kubernetes.list"

func aptSource(minor string) string { return "deb https://packages.invalid/" + minor + "/deb/ /\n" }

// byApt makes the hosts' programs those of packages.
func (r *rig) byApt(names string) {
	r.locked(func() {
		for name := range strings.FieldsSeq(names) {
			m := r.machine(name)
			m.files[sourceFile] = []byte(aptSource("v1.33"))
			for file := range m.programs {
				m.owners[file] = "apt:" + path.Base(file)
			}
		}
	})
}

// takes checks how many of a host's programs are packages, and its source.
func (r *rig) takes(name string, packages int, source string) {
	r.Helper()
	r.locked(func() {
		if m := r.machine(name); len(m.owners) != packages || string(m.files[sourceFile]) != source || m.files[installingFile] != nil {
			r.Errorf("%s has the packages %v, the source %q and the mark %q", name, m.owners, m.files[sourceFile], m.files[installingFile])
		}
	})
}

func TestEachHostIsUpgradedItsOwnWay(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.byApt("cp1 cp2 cp3 w1")
		r.do(add("w4"))
		r.takes("w4", 3, aptSource("v1.33"))

		// The connection drops when the program is in place, and the install is not finished.
		var cut atomic.Bool
		r.intercept = func(host string, cmd remote.Command, run func() error) error {
			err := run()
			if host == "w1" && cmd.Name == "packages" && cmd.Args[0] == "install" && cmd.Args[6] == "kubelet" && !cut.Swap(true) {
				r.locked(func() { r.machine(host).files[installingFile] = []byte("kubelet") })
				return remote.ErrLost
			}
			return err
		}
		r.do(upgrade("v1.34.3"))
		r.at("v1.34.3", allSix+" w4")
		r.takes("w1", 3, aptSource("v1.34"))
		r.takes("w2", 0, "")
	})
}

func TestBinariesOverPackagesNeedConsent(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.byApt("w1")
		r.locked(func() { delete(r.machine("w1").files, sourceFile) })
		r.refuses(upgrade("v1.33.5"), "packaged-install:w1")
		r.do(upgrade("v1.33.5", "packaged-install"))
		r.at("v1.33.5", "w1")
	})
}

func TestHostsWithoutAMirrorGetTheirProgramsFromKwiz(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	var sent atomic.Int32
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if path.Ext(req.URL.Path) == ".sha256" {
			_, _ = fmt.Fprintf(w, "%x", sha256.Sum256([]byte("v1.33.5")))
		} else {
			sent.Add(1)
			_, _ = io.WriteString(w, "v1.33.5")
		}
	}))
	defer mirror.Close()
	text, err := os.ReadFile(r.config.Path)
	r.must(err)
	r.must(os.WriteFile(r.config.Path, []byte(strings.Replace(string(text), "https://mirror.invalid", mirror.URL, 1)), 0o600))
	r.intercept = func(_ string, cmd remote.Command, run func() error) error {
		if cmd.Name == "download" {
			return failWith(1, "cannot download from the mirror: Connection timed out")(cmd, run)
		}
		return run()
	}
	r.do(upgrade("v1.33.5"))
	r.at("v1.33.5", "cp1 cp2 cp3 w1 w2")
	if sent.Load() != 3 {
		t.Errorf("the mirror sent %d programs, want each of the three once", sent.Load())
	}
}

func TestAnUpgradeThatChangesAKeyFails(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.once("cp2", "job", func(_ remote.Command, run func() error) error {
			r.locked(func() { r.machine("cp2").files[pkiDir+"sa.key"] = []byte("another") })
			return run()
		})
		if end := r.run(upgrade("v1.33.5"), event.Failed); !strings.Contains(end.Failure.Cause, "sa.key on cp2") {
			r.Errorf("it failed for %+v", end.Failure)
		}
		r.refuses(upgrade("v1.34.3"), "keys-differ:cp2")
	})
}

func TestADownloadThatFailsInThePlanningHasTheFixOfItsCause(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.intercept = func(on string, cmd remote.Command, run func() error) error {
			if on == "cp1" && cmd.Name == "download" {
				return failWith(1, "dd: error writing 'kubelet': No space left on device")(cmd, run)
			}
			return run()
		}
		findings := r.plan(upgrade("v1.34.3")).Findings
		i := slices.IndexFunc(findings, func(f event.Finding) bool { return f.ID == "mirror-failed" })
		if i < 0 || findings[i].Fix != "Free some disk space on cp1." {
			r.Errorf("the findings are %+v", findings)
		}
	})
}
