package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"kwiz/steps/internal/release"
)

var v1343 = release.Version{Major: 1, Minor: 34, Patch: 3}

const (
	binary     = "\x7fELF\x00\xff program\n"
	downloaded = "/var/lib/kwiz/downloads/v1.34.3"
	cutShort   = "cut short" // stands for a file whose connection drops halfway
)

var sum = fmt.Sprintf("%x", sha256.Sum256([]byte(binary)))

// lacking is a host that has every program at v1.34.3 but these.
func lacking(programs ...Binary) *Facts {
	f := &Facts{Arch: "amd64", Binaries: map[Binary]Installed{}}
	for _, p := range []Binary{Kubeadm, Kubelet, Kubectl} {
		f.Binaries[p] = Installed{Version: v1343, Path: "/usr/bin/" + string(p)}
	}
	for _, p := range programs {
		delete(f.Binaries, p)
	}
	return f
}

// serveMirror serves the files of v1.34.3 to those who know its password, and counts the programs that it sends.
func serveMirror(t *testing.T, files map[string]string) (url string, sent *atomic.Int32) {
	sent = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, found := files[strings.TrimPrefix(r.URL.Path, "/release/v1.34.3/bin/linux/amd64/")]
		switch _, password, _ := r.BasicAuth(); {
		case password != "hunter2":
			w.Header().Set("WWW-Authenticate", `Basic realm="mirror"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		case !found:
			http.NotFound(w, r)
			return
		case content == cutShort:
			w.Header().Set("Content-Length", "1000")
		case content == binary:
			sent.Add(1)
		}
		_, _ = io.WriteString(w, content)
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "//", "//ops:hunter2@", 1), sent
}

func TestDownload(t *testing.T) {
	const (
		fine    = ""
		wrong   = "wrong checksum for kubeadm"
		missing = "404"
		dropped = "cannot download from http://127.0.0.1:"
	)
	other := strings.Repeat("0", 64)
	cases := []struct {
		name       string
		files      map[string]string
		ask, fetch string
	}{
		{"right", map[string]string{"kubeadm": binary, "kubeadm.sha256": sum}, fine, fine},
		{"in capitals with a file name", map[string]string{"kubeadm": binary, "kubeadm.sha256": strings.ToUpper(sum) + "  kubeadm\r\n"}, fine, fine},
		{"wrong", map[string]string{"kubeadm": binary, "kubeadm.sha256": other}, fine, wrong},
		{"truncated checksum", map[string]string{"kubeadm": binary, "kubeadm.sha256": sum[:63]}, wrong, wrong},
		{"empty checksum", map[string]string{"kubeadm": binary, "kubeadm.sha256": ""}, wrong, wrong},
		{"a page for a checksum", map[string]string{"kubeadm": binary, "kubeadm.sha256": "<html>" + awkward}, wrong, wrong},
		{"no such version", nil, missing, missing},
		{"no program", map[string]string{"kubeadm.sha256": sum}, fine, missing},
		{"program cut short", map[string]string{"kubeadm": cutShort, "kubeadm.sha256": sum}, fine, dropped},
	}
	for _, tools := range [][]string{{"curl", "openssl"}, {"wget", "sha256sum"}} {
		for _, c := range cases {
			t.Run(tools[0]+"/"+c.name, func(t *testing.T) {
				s := newSandbox(t, tools...)
				url, _ := serveMirror(t, c.files)
				for _, try := range []struct {
					depth Depth
					want  string
				}{{Ask, c.ask}, {Verify, c.fetch}, {Keep, c.fetch}} {
					equal(t, "changed the host before "+string(try.depth), s.exists("/var"), false)
					err := s.host.Download(t.Context(), try.depth, lacking(Kubeadm), url, v1343)
					if try.want == fine {
						must(t, err)
						continue
					}
					failsWith(t, err, try.want)
					equal(t, string(try.depth)+" is ErrChecksum", errors.Is(err, ErrChecksum), try.want == wrong)
					equal(t, "shows the password", strings.Contains(fmt.Sprint(err), "hunter2"), false)
				}
				if c.fetch != fine {
					equal(t, "kept", s.list(downloaded), "")
					return
				}
				equal(t, "kept", s.list(downloaded), "kubeadm")
				equal(t, "content", s.content(downloaded+"/kubeadm"), binary)
				equal(t, "mode", s.mode(downloaded+"/kubeadm"), 0o755)
			})
		}
	}
}

func TestDownloadFetchesOnlyWhatIsMissingOrDamaged(t *testing.T) {
	s := newSandbox(t, "curl", "sha256sum")
	url, sent := serveMirror(t, map[string]string{"kubeadm": binary, "kubeadm.sha256": sum, "kubelet": binary, "kubelet.sha256": sum})
	s.put(downloaded+"/kubeadm", binary)
	s.put(downloaded+"/kubelet", binary[:3])
	must(t, s.host.Download(t.Context(), Keep, lacking(Kubeadm, Kubelet), url, v1343))
	equal(t, "programs sent", sent.Load(), 1)
	equal(t, "kubelet", s.content(downloaded+"/kubelet"), binary)
}

func TestWrongChecksumOutweighsOtherFailures(t *testing.T) {
	s := newSandbox(t, "curl", "sha256sum")
	url, _ := serveMirror(t, map[string]string{"kubeadm": "tampered", "kubeadm.sha256": sum})
	if err := s.host.Download(t.Context(), Verify, lacking(Kubeadm, Kubelet), url, v1343); !errors.Is(err, ErrChecksum) {
		t.Errorf("got %v, want ErrChecksum", err)
	}
}

func TestInstall(t *testing.T) {
	s := newSandbox(t)
	f := lacking(Kubeadm)
	f.Binaries[Kubelet] = Installed{Path: "/opt/" + awkward + "/kubelet"}
	s.put(f.Path(Kubelet), "old")
	s.put(downloaded+"/kubeadm", "new kubeadm")
	s.put(downloaded+"/kubelet", "new kubelet")

	must(t, s.host.Install(t.Context(), f, v1343, f.Lacks(v1343)))
	equal(t, "kubeadm", s.content("/usr/local/bin/kubeadm"), "new kubeadm")
	equal(t, "kubelet", s.content(f.Path(Kubelet)), "new kubelet")
	equal(t, "beside the kubelet", s.list("/opt/"+awkward), "kubelet")
	equal(t, "downloads are left", s.exists(downloaded), false)

	failsWith(t, s.host.Install(t.Context(), f, v1343, []Binary{Kubelet}), "No such file")
	equal(t, "kubelet after a failure", s.content(f.Path(Kubelet)), "new kubelet")
}

func TestPullImagesOnlyIfOneIsMissing(t *testing.T) {
	for present, pulls := range map[string]bool{"etcd:3.6 api:v1.34.3": false, "etcd:3.6 api:v1.34.30": true} {
		s := newSandbox(t)
		s.mkdir("/run")
		s.stub("/tools/ctr", "printf '%s\\n' "+present)
		s.stub(downloaded+"/kubeadm", `[ "$3" = pull ] || cat "$5"`)
		must(t, s.host.PullImages(t.Context(), lacking(Kubeadm), v1343, []byte("etcd:3.6\napi:v1.34.3\n")))
		equal(t, "pulled with "+present, strings.Contains(s.content("/calls"), "images pull"), pulls)
		equal(t, "left in /run", s.list("/run"), "")
	}
}

func TestADownloadTellsItsBytesWhileItLasts(t *testing.T) {
	const half = 1 << 20 // the script writes a megabyte at a time
	content := strings.Repeat("x", 2*half)
	for _, tool := range []string{"curl", "wget"} {
		told := make(chan struct{})
		mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, ".sha256") {
				_, _ = fmt.Fprintf(w, "%x", sha256.Sum256([]byte(content)))
				return
			}
			if w.Header().Set("Content-Length", fmt.Sprint(len(content))); r.Method == http.MethodGet {
				_, _ = io.WriteString(w, content[:half+half/2])
				_ = http.NewResponseController(w).Flush()
				<-told
				_, _ = io.WriteString(w, content[half+half/2:])
			}
		}))
		defer mirror.Close()
		var last string
		tell := sync.OnceFunc(func() { close(told) })
		defer tell()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		s := newSandbox(t, tool, "sha256sum")
		s.streams = true
		must(t, s.host.eachLine(ctx, "download", []byte(mirror.URL), []string{"keep", mirror.URL, downloaded, "kubeadm"}, func(line string) {
			if line == "progress kubeadm 1048576 2097152" {
				tell()
			} else if strings.HasPrefix(line, "progress") {
				last = line
			}
		}))
		equal(t, "the last progress", last, "progress kubeadm 2097152 2097152")
	}
}
