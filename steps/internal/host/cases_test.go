package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"time"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/localproxy"
	"kwiz/steps/internal/lock"
	"kwiz/steps/internal/mirror"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/systemd"
)

const (
	kubeadmPath       = "/usr/local/bin/kubeadm"
	mirrorURL         = "https://mirror.invalid"
	stubBinary        = "#!/bin/sh\necho v1.34.3\n"
	schedulerConf     = "/etc/kubernetes/scheduler.conf"
	schedulerManifest = Manifests + "/kube-scheduler.yaml"
	schedulerPod      = "spec: {containers: [{name: kube-scheduler, image: s, command: [kube-scheduler, --v=2]}]}"
	kubernetesSource  = "/etc/apt/sources.list.d/k8s.list"
	source133         = "deb https://pkgs.invalid/core:/stable:/v1.33/deb/ /\n"
	source134         = "deb https://pkgs.invalid/core:/stable:/v1.34/deb/ /\n"
	clusterConfig     = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: v1.34.3\n"
	etcdHold          = "systemd/system/etcd.service.d/zz-kwiz-hold.conf"
)

var (
	notOnMirror = release.Version{Major: 1, Minor: 34, Patch: 99}
	noon        = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)
	aptPackages = Packaging{Manager: Apt, Source: Source{Path: kubernetesSource, Text: source133}}
	onSrv       = etcdconf.FromService(
		systemd.Service{Program: "etcd", Command: "etcd --data-dir /srv/etcd --wal-dir /srv/wal"}, nil)
)

func kubeconfig(server string) string { return "clusters:\n- cluster:\n    server: " + server + "\n" }

func lines(all ...string) string { return strings.Join(all, "\n") }

// stubs arranges stubs that note their calls, given as path and body in turn.
func stubs(pathsAndBodies ...string) func(*sandbox) {
	return func(s *sandbox) {
		for pair := range slices.Chunk(pathsAndBodies, 2) {
			s.stub(pair[0], pair[1])
		}
	}
}

// kubeadmStub arranges a kubeadm that notes all calls but those for its version.
func kubeadmStub(body string) func(*sandbox) {
	return func(s *sandbox) { s.quietStub(kubeadmPath, lines(`[ "$1" != version ] || exit`, noteCall, body)) }
}

// kubeadmReset deletes what the real one lists in its output.
var kubeadmReset = kubeadmStub(`for certificates; do :; done
	rm -rf etc/kubernetes/manifests/* var/lib/kubelet/* "$certificates"/*
	for name in admin super-admin kubelet bootstrap-kubelet controller-manager scheduler; do
		rm -f etc/kubernetes/$name.conf
	done`)

// runningScheduler arranges the process of schedulerPod. The kubelet replaces it when it ends.
func runningScheduler(s *sandbox) {
	s.process(10, 1, "kube-scheduler", "--v=2")
	s.quietStub("/on-signal", `rm proc/10/stat && mv proc/10 proc/11
		echo "11 (kube-scheduler) S 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 999999999 0" >proc/11/stat`)
	for file := range s.files() {
		s.age(file, 2*time.Hour)
	}
}

// apt arranges a repository of v1.34.3.
func apt(s *sandbox) {
	s.quietStub("/deb/usr/bin/kubeadm", "echo v1.34.3")
	s.quietStub("/tools/dpkg-deb", "tar -cC deb ./usr/bin/kubeadm")
	s.quietStub("/tools/dpkg-query", "echo install ok installed")
	s.quietStub("/tools/apt-mark", "")
	s.quietStub("/tools/apt-get", `case $* in
		*" update") ;;
		*=1.34.99-*) echo "E: Version '1.34.99-*' for 'kubeadm' was not found"; exit 100 ;;
		*--download-only*) touch var/cache/kwiz/v1.34.3/cache/archives/kubeadm_1.34.3-1.deb ;;
		*" install "*) mkdir -p usr/local/bin && cp deb/usr/bin/kubeadm usr/local/bin ;;
		esac`)
}

// fetched is a binary as kwiz has it after fetching it from a mirror itself.
func (c *caller) fetched() mirror.File {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, map[string]string{"/kubeadm": binary, "/kubeadm.sha256": sum}[r.URL.Path])
	}))
	defer server.Close()
	file, err := new(mirror.Cache).Get(c.ctx, server.URL, "kubeadm", true)
	must(c.t, err)
	return file
}

func (c *caller) scheduler(files ...string) Reader {
	readers, err := c.Readers(c.ctx, "kube-scheduler", files...)
	if must(c.t, err); len(readers) != 1 {
		c.t.Fatalf("the schedulers are %v, want one", readers)
	}
	return readers[0]
}

func (c *caller) stage(hash string) {
	c.note(c.StageRestore(c.ctx, onSrv, bytes.NewReader(c.snapshot), hash, "/tools/etcdutl",
		"--initial-cluster", c.peer, "--initial-cluster-token", "token", "--bump-revision", "1"))
}

var scriptCases = slices.Concat(
	fileCases, factCases, jobCases, supplyCases, serviceCases, etcdCases, puppetCases, joinCases, leavingCases, recoveryCases,
)

var fileCases = []scriptCase{
	{
		scripts: "write", name: "replaces a file, or makes it with its directory",
		before: tree{"/etc/a": "old"},
		call: func(c *caller) {
			c.note(c.Write(c.ctx, "/etc/a", []byte(binary), 0o600), c.Write(c.ctx, "/etc/new/empty", nil, 0o600))
		},
		changes: tree{"/etc/a": binary, "/etc/new/empty": ""},
	},
	{
		scripts: "find-files", name: "gives regular files, by name or pattern",
		before: tree{"/etc/a/one.toml": "1", "/etc/a/two.toml": "", "/etc/a/b.toml/three": "3", "/etc/a/other": ""},
		call: func(c *caller) {
			found, err := c.FindFiles(c.ctx, "/etc/a", "/etc/a/*.toml", "/etc/missing", "/etc/a/one.toml /etc/a/other")
			c.note(slices.Sorted(maps.Keys(found)), string(found["/etc/a/one.toml"].Content), err)
		},
		want: "[/etc/a/one.toml /etc/a/two.toml] | 1",
	},
	{
		scripts: "read", name: "gives files, and a directory's certificates down to the second level",
		before: tree{
			"/etc/a": "a", "/etc/pki/ca.key": "key",
			"/etc/pki/ca.crt": "1", "/etc/pki/etcd/ca.crt": "2", "/etc/pki/etcd/old/ca.crt": "3",
		},
		call: func(c *caller) {
			files, err := c.Read(c.ctx, "/etc/a", "/etc/missing", "/etc/pki")
			c.note(fmt.Sprintf("%s", files), err)
		},
		want: "map[/etc/a:a /etc/pki/ca.crt:1 /etc/pki/etcd/ca.crt:2]",
	},
	{
		scripts: "send", name: "gives a file as it is", realOnly: true,
		before: tree{"/srv/etcd": binary},
		call: func(c *caller) {
			content, err := c.Fetch(c.ctx, "/srv/etcd")
			_, missing := c.Fetch(c.ctx, "/srv/missing")
			c.note(string(content) == binary, err, missing != nil)
		},
		want: "true | true",
	},
	{
		scripts: "list", name: "names files and directories in order",
		before: tree{"/srv/c": "", "/srv/b/1": "", "/srv/b/2": "", "/srv/.a": "", "/srv/b.d": ""},
		call: func(c *caller) {
			c.note(c.List(c.ctx, "/srv"))
			c.note(c.List(c.ctx, "/srv/missing"))
		},
		want: "[.a b b.d c] | []",
	},
	{
		scripts: "access", name: "goes as far as the path exists",
		before: tree{"/srv/etcd/member/db": ""},
		call: func(c *caller) {
			for _, file := range []string{"/srv/etcd/member/db", "/srv/etcd", "/srv/etc", "/srv/etcd/a/b"} {
				access, err := c.Access(c.ctx, file)
				c.note(len(access), err)
			}
		},
		want: "4 | 2 | 1 | 2",
	},
	{
		scripts: "place", name: "makes or replaces a file",
		before: tree{"/etc/a": "old"},
		call: func(c *caller) {
			c.note(c.Replace(c.ctx, "/etc/a", []byte("new")), c.Place(c.ctx, "/srv/new/b", []byte(binary), nil))
		},
		changes: tree{"/etc/a": "new", "/srv/new/b": binary},
	},
	{
		scripts: "place", name: "makes an empty directory, which is no file",
		call: func(c *caller) {
			c.note(c.PlaceDir(c.ctx, "/srv/etcd", nil))
			c.note(c.Exists(c.ctx, "/srv/etcd"))
			c.note(c.List(c.ctx, "/srv/etcd"))
			c.note(c.Read(c.ctx, "/srv/etcd"))
		},
		want: "true | [] | map[]",
	},
	{
		scripts: "link", name: "leads to the target, and leaves a file alone",
		before: tree{"/etc/own.pem": "own", "/etc/taken.pem": "taken"},
		call: func(c *caller) {
			c.note(c.Link(c.ctx, "/etc/own.pem", "/etc/ssl/a.pem"), c.Link(c.ctx, "/etc/own.pem", "/etc/taken.pem"))
		},
		changes: tree{"/etc/ssl/a.pem": "own"},
	},
	{
		scripts: "park", name: "moves manifests out and back",
		before: tree{schedulerManifest: "scheduler", Parked + "/kube-controller-manager.yaml": "manager"},
		call: func(c *caller) {
			c.note(c.Park(c.ctx, "kube-scheduler", "absent"), c.Unpark(c.ctx, "kube-controller-manager", "absent"))
		},
		changes: tree{
			schedulerManifest: deleted, Parked + "/kube-scheduler.yaml": "scheduler",
			Parked + "/kube-controller-manager.yaml": deleted, Manifests + "/kube-controller-manager.yaml": "manager",
		},
	},
	{
		scripts: "park", name: "leaves a manifest that it adds again as it was",
		before: tree{schedulerManifest: "scheduler"},
		call:   func(c *caller) { c.note(c.ReaddManifest(c.ctx, "kube-scheduler"), c.ReaddManifest(c.ctx, "absent")) },
	},
	{
		scripts: "repoint", name: "changes the server line alone",
		before: tree{KubeletConf: kubeconfig("https://old:6443") + "  name: https://old:6443\n"},
		call: func(c *caller) {
			c.note(c.Repoint(c.ctx, []Reference{{"https://old:6443", KubeletConf}}, "https://new:6443"))
		},
		changes: tree{KubeletConf: kubeconfig("https://new:6443") + "  name: https://old:6443\n"},
		ran:     "systemctl try-restart kubelet",
	},
	{
		scripts: "repoint", name: "restarts the scheduler for its kubeconfig",
		before: tree{schedulerManifest: schedulerPod, schedulerConf: kubeconfig("https://old:6443")},
		call: func(c *caller) {
			old := c.scheduler()
			c.note(c.Repoint(c.ctx, []Reference{{"https://old:6443", schedulerConf}}, "https://new:6443"))
			now := c.scheduler(schedulerConf)
			c.note(now.ID != old.ID, now.Stale)
		},
		want:    "true | false",
		changes: tree{schedulerConf: kubeconfig("https://new:6443")},
		arrange: runningScheduler, ran: "kill 10",
	},
	{
		scripts: "recertify", name: "keeps the run's first old file",
		before: tree{PKI + "/a.crt": "old"},
		call: func(c *caller) {
			c.note(c.Recertify(c.ctx, PKI+"/a.crt", []byte("first"), noon))
			c.note(c.Recertify(c.ctx, PKI+"/a.crt", []byte("second"), noon))
		},
		changes: tree{PKI + "/a.crt": "second", OldCertificates(noon) + PKI + "/a.crt": "old"},
	},
	{
		scripts: "recertify", name: "makes no new file",
		before: tree{PKI + "/ca.crt": ""},
		call:   func(c *caller) { c.note(c.Recertify(c.ctx, PKI+"/a.crt", []byte("new"), noon) != nil) },
		want:   "true",
	},
	{
		scripts: "reload-proxy", name: "writes the configuration of a proxy that is down",
		before: tree{"/etc/nginx/nginx.conf": "old"},
		call: func(c *caller) {
			pod := localproxy.Pod{Program: "nginx", File: "/etc/nginx/nginx.conf", Inside: "/etc/nginx/nginx.conf"}
			c.note(c.ReloadProxy(c.ctx, localproxy.Proxy{Pod: pod, Text: "new"}))
		},
		changes: tree{"/etc/nginx/nginx.conf": "new"},
	},
}

var factCases = []scriptCase{
	{
		scripts: "probe", name: "an empty host",
		call: func(c *caller) {
			f := c.survey()
			c.note(f.Arch, f.Addresses, f.Systemd, f.Downloader, f.KubeletUnit, f.KubeletActive, f.Installing)
			c.note(f.Binaries, f.Jobs, f.Traces, f.Files)
		},
		want: "amd64 | [10.77.0.11] | true | true | false | false | false | map[] | map[] | [] | map[]",
	},
	{
		scripts: "probe", name: "each depth has its own facts, and no others",
		before: tree{AdminConf: "", KubeletConf: "", kubernetesSource: source133},
		call: func(c *caller) {
			for _, part := range []string{"progress", "state", "platform", "binaries"} {
				r, err := c.probe(c.ctx, part)
				c.note(r.has("trace"), len(r["file"]), r.has("arch"), r.has("clock"), err)
			}
		},
		want: "true | 0 | false | false | false | 2 | false | false | false | 0 | true | false | false | 1 | false | false",
	},
	{
		scripts: "probe", name: "every trace of a join",
		before: tree{
			KubeletConf: "", "/etc/kubernetes/bootstrap-kubelet.conf": "", PKI + "/ca.crt": "",
			Manifests + "/kube-apiserver.yaml": "", Manifests + "/etcd.yaml": "", "/var/lib/etcd/member/snap/db": "",
		},
		call: func(c *caller) { c.note(c.facts().Traces) },
		want: "[/etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf /etc/kubernetes/pki/ca.crt " +
			"/etc/kubernetes/manifests/kube-apiserver.yaml /etc/kubernetes/manifests/etcd.yaml /var/lib/etcd/member]",
	},
	{
		scripts: "probe", name: "the files, and the servers of all kubeconfigs",
		before: tree{
			AdminConf: kubeconfig("https://a"), schedulerConf: kubeconfig("https://s"), KubeadmFile: "", PKI + "/ca.key": "",
			Parked + "/etcd.yaml": "", kubernetesSource: source133, "/etc/apt/sources.list": "deb https://debian.invalid",
			"/etc/systemd/system/containerd.service.d/http-proxy.conf": "Environment=HTTP_PROXY=http://proxy.invalid",
		},
		call: func(c *caller) {
			f := c.facts()
			c.note(slices.Sorted(maps.Keys(f.Files)), f.References)
		},
		want: "[/etc/apt/sources.list.d/k8s.list /etc/kubernetes/admin.conf /etc/kubernetes/kubeadm-config.yaml " +
			"/etc/kubernetes/kwiz-parked/etcd.yaml /etc/systemd/system/containerd.service.d/http-proxy.conf] | " +
			"[{https://a /etc/kubernetes/admin.conf} {https://s /etc/kubernetes/scheduler.conf}]",
	},
	{
		scripts: "setup", name: "routes, and the files at or below some paths",
		before: tree{"/etc/fstab": "", "/etc/audit/a/policy": "", "/etc/audit.d/other": ""},
		call: func(c *caller) {
			setup, err := c.Setup(c.ctx, []string{"10.77.0.12"}, []string{"/etc/audit", "/etc/missing"})
			must(c.t, err)
			c.note(setup.Routes, slices.Sorted(maps.Keys(setup.Files)))
		},
		want: "map[10.77.0.12:10.77.0.11] | [/etc/audit/a/policy /etc/fstab]",
	},
	{
		scripts: "render", name: "gives the parts that were asked for", inCluster: true,
		call: func(c *caller) {
			const config = "kind: InitConfiguration\n---\n" + clusterConfig
			for _, parts := range [][]Part{{ControlPlaneManifests}, {EtcdManifest, KubeletFiles, ImageList}} {
				rendered, err := c.Render(c.ctx, kubeadmPath, []byte(config), parts...)
				c.note(slices.Sorted(maps.Keys(rendered.Files)), err)
			}
		},
		want: "[kube-apiserver.yaml kube-controller-manager.yaml kube-scheduler.yaml] | [config.yaml etcd.yaml images]",
		arrange: func(s *sandbox) {
			s.quietStub(kubeadmPath, `cd "$KUBEADM_INIT_DRYRUN_DIR" && case $3 in
				etcd) touch etcd.yaml ;;
				kubelet-start) touch config.yaml ;;
				control-plane) touch kube-apiserver.yaml kube-controller-manager.yaml kube-scheduler.yaml ;;
				esac`)
		},
	},
	{
		scripts: "inspect", name: "shows how the kubelet is started",
		call: func(c *caller) {
			in, err := c.Inspect(c.ctx, &Facts{})
			must(c.t, err)
			c.note(path.Base(in.Kubelet.Program), in.CgroupV1)
		},
		want: "kubelet | false",
		arrange: func(s *sandbox) {
			s.quietStub("/tools/systemctl", `echo 'ExecStart={ path=kubelet ; argv[]=kubelet ; ignore_errors=no }'`)
		},
	},
	{
		scripts: "try", name: "gives the status of a program that takes its settings",
		call: func(c *caller) {
			exit, err := c.Try(c.ctx, "", Program{Args: []string{"true"}})
			c.note(exit.Status, err)
		},
		want: "0", arrange: canTry,
	},
	{
		scripts: "pod-logs", name: "a host without logs has no restarts",
		call: func(c *caller) { c.note(c.Restarts(c.ctx, "etcd")) },
		want: "map[]",
	},
	{
		scripts: "logs", name: "a component that the host does not run has no log",
		call: func(c *caller) { c.note(c.Logs(c.ctx, "kube-scheduler", 5, true, func(line string) { c.note(line) })) },
		want: "error: there is no log of kube-scheduler on this host",
	},
	{
		scripts: "backup", name: "there is nothing to restore without a backup",
		call: func(c *caller) { c.note(c.RestoreKubelet(c.ctx, &Facts{}, v1343) != nil) },
		want: "true",
	},
	{
		scripts: "resolve", name: "gives a name's addresses once each",
		call: func(c *caller) {
			c.note(c.Resolve(c.ctx, "cp2"))
			c.note(c.Resolve(c.ctx, "nobody.invalid"))
		},
		want: "[10.77.0.12] | []",
	},
	{
		scripts: "state", name: "a kubelet that was never started is stopped",
		call: func(c *caller) { c.note(c.Stopped(c.ctx, "kubelet")) },
		want: "true",
	},
	{
		scripts: "deaths rejections journal", name: "a healthy host has no complaint",
		call: func(c *caller) {
			c.LogComplaints(c.ctx, "kubelet")
			c.note(c.KubeletCrashLoop(c.ctx, time.Now()))
			c.note(c.Rejection(c.ctx, "etcd.service", []string{"10.77.0.12"}, time.Now()))
		},
		want: " | ",
	},
	{
		scripts: "processes readers", name: "agree on a process's ID",
		before: tree{schedulerManifest: schedulerPod},
		call: func(c *caller) {
			all, err := c.Processes(c.ctx, "kube-scheduler")
			must(c.t, err)
			c.note(len(all), all[0][0] == c.scheduler().ID, all[0][1:])
			c.note(c.Processes(c.ctx, "etcd"))
		},
		want:    "1 | true | [kube-scheduler --v=2] | []",
		arrange: runningScheduler,
	},
	{
		scripts: "readers terminate", name: "a process is stale from a change until its restart",
		before: tree{schedulerManifest: schedulerPod, schedulerConf: "old"},
		call: func(c *caller) {
			c.note(c.scheduler(schedulerConf).Stale, c.Recertify(c.ctx, schedulerConf, []byte("new"), noon))
			c.eventually(func() bool { return c.scheduler(schedulerConf).Stale })
			old := c.scheduler()
			c.note(c.Terminate(c.ctx, "kube-controller-manager", old), c.scheduler() == old)
			c.note(c.Terminate(c.ctx, "kube-scheduler", old), c.Terminate(c.ctx, "kube-scheduler", old))
			now := c.scheduler(schedulerConf)
			c.note(now.ID != old.ID, now.Stale)
		},
		want:    "false | true | true | false",
		changes: tree{schedulerConf: "new", OldCertificates(noon) + schedulerConf: "old"},
		arrange: runningScheduler, ran: "kill -TERM 10",
	},
	{
		scripts: "etcd-host", name: "names, packages and the kubelet's files", realOnly: true,
		before: tree{Manifests + "/etcd.yaml": ""},
		call: func(c *caller) {
			d, err := c.Details(c.ctx)
			c.note(d.Hostname, d.FQDN, d.Apt, d.Candidates, err)
		},
		want: "cp1 | cp1.example.com | true | [3.4.23-4]",
		arrange: func(s *sandbox) {
			s.quietStub("/tools/apt-cache", `printf 'etcd-server | %s | mirror %s\n' 3.4.23-4 Packages 3.5.0-1 Sources`)
		},
	},
}

var jobCases = []scriptCase{
	{
		scripts: "promise job", name: "a pending job is unfinished until it succeeds",
		call: func(c *caller) {
			c.note(c.MarkPending(c.ctx, Maintenance), c.facts().Jobs, c.Follow(c.ctx, Maintenance))
			c.note(c.Maintain(c.ctx, "true"), c.Follow(c.ctx, Maintenance), c.facts().Jobs)
		},
		want: "map[maintenance:unfinished] | error: maintenance was interrupted on the host | map[]",
	},
	{
		scripts: "job", name: "following a job that never ran leaves it unfinished",
		call: func(c *caller) { c.note(c.Follow(c.ctx, Join), c.facts().Jobs) },
		want: "error: join was interrupted on the host | map[join:unfinished]",
	},
	{
		scripts: "job halt", name: "a kubeadm that fails is unfinished, and there is nothing to halt",
		call: func(c *caller) {
			c.note(c.Halt(c.ctx, Join))
			failed, ran := errors.AsType[*CommandError](c.RunKubeadm(c.ctx, &Facts{}, Join, []byte("{"), []string{"join"}))
			c.note(ran && failed.Status == 1, c.Halt(c.ctx, Join), c.facts().Jobs)
		},
		want:    "true | map[join:unfinished]",
		arrange: kubeadmStub("echo 'error: bad configuration'; exit 1"), ran: "kubeadm join",
	},
	{
		scripts: "fulfil", name: "forgets one job, with its files",
		before: tree{Trial.dir() + "/etcd.yaml": "pod"},
		call: func(c *caller) {
			c.note(c.MarkPending(c.ctx, Trial), c.MarkPending(c.ctx, Join), c.ClearPending(c.ctx, Trial), c.facts().Jobs)
		},
		want:    "map[join:unfinished]",
		changes: tree{Trial.dir() + "/etcd.yaml": deleted},
	},
	{
		scripts: "hook", name: "leaves nothing behind",
		call: func(c *caller) { c.note(c.RunHook(c.ctx, `[ "$KWIZ_NODE" = cp1 ]`, []string{"KWIZ_NODE=cp1"})) },
	},
	{
		scripts: "lock", name: "keeps a rival out until the holder releases it or is dead",
		call: func(c *caller) {
			holder := func() string {
				if h := c.survey().Holder; h != nil {
					return h.Operator
				}
				return "nobody"
			}
			l := Lock{Hosts: []Host{c.Host}, Timeout: time.Minute}
			c.note(take(c.ctx, l, ann), l.Renew(c.ctx, ann), take(c.ctx, l, bob) != nil, holder())
			c.note(take(c.ctx, l, bob, ann.Run), errors.Is(l.Renew(c.ctx, ann), lock.ErrLost), holder())
			c.note(l.Release(c.ctx, bob), holder())
		},
		want: "true | ann | true | bob | nobody",
	},
	{
		scripts: "reset", name: "deletes what a join made, and keeps the rest",
		before: tree{
			KubeletConf: kubeconfig("https://a"), AdminConf: "", schedulerConf: "", schedulerManifest: "",
			PKI + "/etcd/ca.key": "", "/var/lib/kubelet/config.yaml": "", OldCertificates(noon) + AdminConf: "",
			Trial.dir() + "/etcd.yaml": "", Parked + "/kube-apiserver.yaml": "",

			dataDir + "/member/snap/db": "", OldKeys(noon) + "/ca.key": "", Parked + "/etcd.yaml": "", KubeadmFile: "",
			"/etc/kubernetes/tmp/kubeadm-backup-etcd/db": "", "/etc/kubernetes/audit.conf": "", PKI + ".bak/ca.key": "",
			"/etc/default/etcd": "", "/etc/ssl/etcd/ca-key.pem": "", "/etc/cni/net.d/10-calico.conflist": "",
			"/etc/fstab": "", "/etc/containerd/config.toml": "", kubernetesSource: "", unitFile: "", "/srv/data": "",
		},
		call: func(c *caller) {
			c.note(c.MarkPending(c.ctx, Join), c.RestartKubelet(c.ctx, "https://b"))
			c.note(c.Reset(c.ctx, &Facts{}, []string{"--cert-dir", PKI}))
			f := c.facts()
			c.note(f.Jobs, f.APIOverride, f.Traces)
		},
		want: "map[] | false | [/var/lib/etcd/member]",
		changes: tree{
			KubeletConf: deleted, AdminConf: deleted, schedulerConf: deleted, schedulerManifest: deleted,
			PKI + "/etcd/ca.key": deleted, "/var/lib/kubelet/config.yaml": deleted,
			Parked + "/kube-apiserver.yaml":   deleted,
			OldCertificates(noon) + AdminConf: deleted, Trial.dir() + "/etcd.yaml": deleted,
		},
		arrange: kubeadmReset,
		ran: lines("systemctl daemon-reload", "systemctl restart kubelet",
			"kubeadm reset --force --skip-phases remove-etcd-member --cert-dir ./etc/kubernetes/pki",
			"systemctl disable --no-reload --quiet kubelet"),
	},
	{
		scripts: "reset", name: "empties the certificates' directory that it is given",
		before:  tree{"/etc/kubernetes/ssl/ca.key": "", PKI + "/ca.key": ""},
		call:    func(c *caller) { c.note(c.Reset(c.ctx, &Facts{}, []string{"--cert-dir", "/etc/kubernetes/ssl"})) },
		changes: tree{"/etc/kubernetes/ssl/ca.key": deleted},
		arrange: kubeadmReset,
		ran: lines("kubeadm reset --force --skip-phases remove-etcd-member --cert-dir ./etc/kubernetes/ssl",
			"systemctl disable --no-reload --quiet kubelet"),
	},
}

var supplyCases = []scriptCase{
	{
		scripts: "latest", name: "the newest patch of a minor, and the newest release",
		call: func(c *caller) {
			c.note(c.Latest(c.ctx, lacking(), mirrorURL, notOnMirror))
			c.note(c.Stable(c.ctx, lacking(), mirrorURL))
			v, err := c.Latest(c.ctx, lacking(), mirrorURL, release.Version{Major: 1, Minor: 99})
			c.note(v.IsZero(), err)
		},
		want: "v1.34.3 | v1.35.1 | true",
	},
	{
		scripts: "writable", name: "a directory that is yet to be made",
		before: tree{"/srv/file": ""},
		call:   func(c *caller) { c.note(c.Writable(c.ctx, "/srv", "/srv/new/bin")) },
		want:   "[/srv /srv/new/bin]",
	},
	{
		scripts: "traits", name: "a host without restrictions",
		call: func(c *caller) {
			traits, err := c.Traits(c.ctx, []string{"overlay", "vxlan"})
			must(c.t, err)
			c.note(*traits)
		},
		want:    "{[] [overlay vxlan] false  false}",
		arrange: func(s *sandbox) { s.quietStub("/tools/modprobe", `echo "insmod $3.ko"`) },
	},
	{
		scripts: "signing-keys fetch-key", name: "the source's own key, and a repository that publishes none",
		before: tree{"/etc/apt/keyrings/k8s.gpg": "ours", "/etc/apt/trusted.gpg.d/debian.gpg": "theirs"},
		call: func(c *caller) {
			p := Packaging{Manager: Apt, Source: Source{Path: kubernetesSource, Text: aptEntry}}
			keyrings, err := c.SigningKeys(c.ctx, p)
			c.note(len(keyrings), string(keyrings[p.Source.KeyPath()]), err)
			_, err = c.FetchKey(c.ctx, "https://ops:hunter2@pkgs.invalid/Release.key")
			c.note(err)
		},
		want: "1 | ours | error: cannot fetch https://pkgs.invalid/Release.key",
	},
	{
		scripts: "download", name: "keeps a binary only if it is told to",
		call: func(c *caller) {
			for _, depth := range []Depth{Ask, Verify, Keep} {
				c.note(c.Download(c.ctx, depth, lacking(Kubeadm), mirrorURL, v1343))
				c.note(c.List(c.ctx, downloaded))
			}
		},
		want:    "[] | [] | [kubeadm]",
		changes: tree{downloaded + "/kubeadm": stubBinary},
	},
	{
		scripts: "download", name: "a version that the mirror lacks",
		call: func(c *caller) { c.note(c.Download(c.ctx, Ask, lacking(), mirrorURL, notOnMirror, Kubeadm)) },
		want: "error: cannot download from https://mirror.invalid/release/v1.34.99/bin/linux/amd64: " +
			"The requested URL returned error: 404",
	},
	{
		scripts: "install", name: "moves a downloaded binary into place, once",
		call: func(c *caller) {
			f, kubeadm := lacking(Kubeadm), []Binary{Kubeadm}
			c.note(c.Download(c.ctx, Keep, f, mirrorURL, v1343), c.Install(c.ctx, f, v1343, kubeadm))
			c.note(c.Install(c.ctx, f, v1343, kubeadm) != nil, c.facts().Binaries)
			c.note(c.Exists(c.ctx, downloaded))
		},
		want:    "true | map[kubeadm:{/usr/local/bin/kubeadm v1.34.3  }] | false",
		changes: tree{kubeadmPath: stubBinary},
	},
	{
		scripts: "receive", name: "keeps only a binary that matches its checksum",
		call: func(c *caller) {
			file := c.fetched()
			c.note(c.Receive(c.ctx, v1343, Kubeadm, file))
			file.SHA256 = strings.Repeat("0", 64)
			c.note(c.Receive(c.ctx, v1343, Kubelet, file))
			c.note(c.List(c.ctx, downloaded))
		},
		want:    "error: kubelet arrived incomplete | [kubeadm]",
		changes: tree{downloaded + "/kubeadm": binary},
	},
	{
		scripts: "packages discard", name: "unpack kubeadm, install, and clean up",
		before: tree{kubernetesSource: source133},
		call: func(c *caller) {
			f, kubeadm := lacking(Kubeadm), []Binary{Kubeadm}
			f.Files = c.facts().Files
			for _, depth := range []Depth{Ask, Keep} {
				c.note(c.DownloadPackages(c.ctx, depth, aptPackages, v1343, kubeadm))
				c.note(c.List(c.ctx, downloaded))
			}
			c.note(c.InstallPackages(c.ctx, f, aptPackages, v1343, kubeadm), c.DiscardDownloads(c.ctx, v1343))
			f = c.facts()
			c.note(f.Binaries[Kubeadm].Version, f.Installing)
			c.note(c.Exists(c.ctx, downloaded))
			c.note(c.Exists(c.ctx, c.packageCache(v1343)))
		},
		want:    "[] | [kubeadm] | v1.34.3 | false | false | false",
		changes: tree{kubernetesSource: source134},
		arrange: apt, ran: "systemctl daemon-reload",
	},
	{
		scripts: "packages", name: "an install that fails is unfinished",
		before: tree{kubernetesSource: source134},
		call: func(c *caller) {
			c.note(c.InstallPackages(c.ctx, c.facts(), aptPackages, notOnMirror, []Binary{Kubeadm}), c.facts().Installing)
		},
		want:    "error: E: Version '1.34.99-*' for 'kubeadm' was not found | true",
		changes: tree{"/var/lib/kwiz/installing": ""},
		arrange: apt,
	},
	{
		scripts: "os-packages tune", name: "install containerd and start it",
		call: func(c *caller) {
			c.note(c.GetOSPackages(c.ctx, Dnf, true, []string{"containerd"}), c.Tune(c.ctx, "containerd"))
			setup, err := c.Setup(c.ctx, nil, nil)
			must(c.t, err)
			c.note(setup.Binaries["containerd"] != "", setup.Containerd.Running)
		},
		want: "true | true",
		changes: tree{
			"/run/systemd/system/containerd.service.d/zz-kwiz-spare.conf": "[Service]\nKillMode=process\n",
		},
		arrange: func(s *sandbox) {
			s.stub("/tools/dnf", `[ "$1" != install ] || cp tools/chown tools/containerd`)
			s.quietStub("/tools/systemctl", `[ "$4" != ActiveState ] || ! grep -q restart calls || echo ActiveState=active
				[ "$1" = show ] || `+noteCall)
		},
		ran: lines("dnf -q -y list containerd", "dnf install -y containerd",
			"systemctl enable --no-reload --quiet containerd", "systemctl daemon-reload",
			"systemctl reset-failed containerd", "systemctl restart containerd"),
	},
	{
		scripts: "images", name: "pulls what kubeadm lists",
		call: func(c *caller) { c.note(c.PullImages(c.ctx, lacking(Kubeadm), v1343, []byte(clusterConfig))) },
		arrange: func(s *sandbox) {
			s.quietStub(downloaded+"/kubeadm", `if [ "$3" = list ]; then echo etcd; else echo "kubeadm $3" >>calls; fi`)
		},
		ran: "kubeadm pull",
	},
	{
		scripts: "image", name: "pulls an image only if it is missing",
		call: func(c *caller) {
			for _, tag := range []string{"3.7.4-0", "3.7.5-0", "0.0.0-0"} {
				c.note(c.HaveImage(c.ctx, "images.invalid/etcd:"+tag))
			}
		},
		want:    "error: failed to pull image images.invalid/etcd:0.0.0-0",
		arrange: stubs("/tools/crictl", `case $* in inspecti*3.7.4-0 | pull*3.7.5-0) ;; *) exit 1 ;; esac`),
		ran: lines("crictl inspecti -q images.invalid/etcd:3.7.4-0",
			"crictl inspecti -q images.invalid/etcd:3.7.5-0", "crictl pull images.invalid/etcd:3.7.5-0",
			"crictl inspecti -q images.invalid/etcd:0.0.0-0", "crictl pull images.invalid/etcd:0.0.0-0"),
	},
	{
		scripts: "image", name: "gives ctr the directory of containerd's mirrors",
		before: tree{"/etc/containerd/certs.d/images.invalid/hosts.toml": ""},
		call:   func(c *caller) { c.note(c.HaveImage(c.ctx, "images.invalid/etcd:3.7.4-0")) },
		arrange: func(s *sandbox) {
			s.stub("/tools/ctr", "")
			s.quietStub("/tools/containerd", `echo "  plugin_config_path = 'etc'
				config_path = ''
				config_path = 'etc/missing:etc/containerd/certs.d'" | tr -d '\t'`)
		},
		ran: lines("ctr -n k8s.io images list -q",
			"ctr -n k8s.io images pull --hosts-dir etc/containerd/certs.d images.invalid/etcd:3.7.4-0"),
	},
}

var serviceCases = []scriptCase{
	{
		scripts: "enable-kubelet", name: "gives a host a unit",
		call:    func(c *caller) { c.note(c.EnableKubelet(c.ctx, c.facts()), c.facts().KubeletUnit) },
		want:    "true",
		changes: tree{unitFile: fmt.Sprintf(kubeletUnit, "/usr/local/bin/kubelet")},
		ran:     lines("systemctl enable --no-reload --quiet kubelet", "systemctl daemon-reload"),
	},
	{
		scripts: "restart-kubelet recertify", name: "an API override lasts until the next restart-kubelet",
		before: tree{KubeletConf: kubeconfig("https://a")},
		call: func(c *caller) {
			c.note(c.RestartKubelet(c.ctx, "https://b"), c.facts().APIOverride)
			c.note(c.Recertify(c.ctx, KubeletConf, []byte("new"), noon, "kubelet"), c.facts().APIOverride)
			c.note(c.RestartKubelet(c.ctx, ""), c.facts().APIOverride)
		},
		want:    "true | true | false",
		changes: tree{KubeletConf: "new", OldCertificates(noon) + KubeletConf: kubeconfig("https://a")},
		ran: lines("systemctl daemon-reload", "systemctl restart kubelet", "systemctl restart kubelet",
			"systemctl daemon-reload", "systemctl restart kubelet"),
	},
	{
		scripts: "reboot", name: "reboots only once it is marked",
		call: func(c *caller) {
			first, err := c.Boot(c.ctx)
			c.note(first.ID != "", first.Due, err, c.Reboot(c.ctx), c.MarkForReboot(c.ctx))
			marked, err := c.Boot(c.ctx)
			c.note(marked == Boot{first.ID, true}, err, c.Reboot(c.ctx))
			c.eventually(func() bool { _, err := c.Boot(c.ctx); return err == nil })
		},
		want:    "true | false | true",
		arrange: func(s *sandbox) { s.put("/proc/sys/kernel/random/boot_id", "first\n") },
		ran:     "systemctl --no-block reboot",
	},
	{
		scripts: "reboot", name: "finds no inhibitor on a host without logind",
		call: func(c *caller) { c.note(c.Inhibitors(c.ctx)) },
		want: "[]",
	},
	{
		scripts: "needs-reboot", name: "gives the reason while there is one",
		before: tree{"/run/reboot-required": "a kernel"},
		call: func(c *caller) {
			c.note(c.RebootReason(c.ctx))
			c.note(c.Remove(c.ctx, "/run/reboot-required"))
			c.note(c.RebootReason(c.ctx))
		},
		want: "/run/reboot-required exists | ", changes: tree{"/run/reboot-required": deleted},
	},
	{
		scripts: "needs-reboot", name: "a kernel counts only if it is newer than the boot", realOnly: true,
		before: tree{"/boot/vmlinuz-6.1": "kernel"},
		call: func(c *caller) {
			for _, booted := range []string{"btime 1\n", "btime 99999999999\n"} {
				c.note(c.Write(c.ctx, "/proc/stat", []byte(booted), 0o644))
				c.note(c.RebootReason(c.ctx))
			}
		},
		want: "a kernel was installed | ",
	},
	{
		scripts: "needs-reboot", name: "an error of needs-restarting is no reason", realOnly: true,
		call:    func(c *caller) { c.note(c.RebootReason(c.ctx)) },
		arrange: func(s *sandbox) { s.quietStub("/tools/needs-restarting", "echo no database; exit 1") },
		want:    " | error: needs-restarting failed: no database",
	},
	{
		scripts: "checkpoints", name: "deletes them while the kubelet is stopped",
		before: tree{"/var/lib/kubelet/cpu_manager_state": "none"},
		call: func(c *caller) {
			c.note(c.RestartKubeletWithout(c.ctx, []string{"/var/lib/kubelet/cpu_manager_state"}))
		},
		changes: tree{"/var/lib/kubelet/cpu_manager_state": deleted},
		ran:     lines("systemctl stop kubelet", "systemctl start kubelet"),
	},
	{
		scripts: "swap", name: "brings back the first files after a second attempt",
		before: tree{"/etc/containerd/config.toml": "old", "/opt/bin/containerd": "1.7"},
		call: func(c *caller) {
			v := release.Reported("2.1.5")
			c.note(c.Write(c.ctx, c.containerdDownloads(v)+"/containerd", []byte("2.1"), 0o755))
			show := func() {
				files, err := c.Read(c.ctx, "/opt/bin/containerd", "/etc/containerd/config.toml", "/etc/new.conf")
				c.note(fmt.Sprintf("%s", lists.Map(slices.Sorted(maps.Keys(files)), func(name string) []byte { return files[name] })), err)
			}
			for range 2 {
				c.note(c.InstallContainerd(c.ctx, v, "/opt/bin",
					Files{"/etc/containerd/config.toml": []byte("new"), "/etc/new.conf": []byte("unit")}))
			}
			show()
			c.note(c.RestoreContainerd(c.ctx), c.RestoreContainerd(c.ctx))
			show()
			c.note(c.ClearPending(c.ctx, RuntimeTrial), c.DiscardContainerd(c.ctx, v))
		},
		arrange: func(s *sandbox) { s.give("cmp") },
		want:    "[new unit 2.1] | [old 1.7]",
	},
	{
		scripts: "containerd", name: "gives the unit's command",
		call: func(c *caller) { c.note(c.ContainerdCommand(c.ctx)) },
		arrange: func(s *sandbox) {
			s.quietStub("/tools/systemctl", "echo '{ path=/bin/x ; argv[]=/usr/bin/containerd ; ignore_errors=no ; pid=1 }'")
		},
		want: "/usr/bin/containerd",
	},
	{
		scripts: "archive", name: "a containerd that the mirror lacks",
		call: func(c *caller) {
			c.note(c.DownloadContainerd(c.ctx, &Facts{Arch: "amd64"}, mirrorURL, release.Reported("2.9.9"), false))
		},
		want: "error: cannot download from https://mirror.invalid/v2.9.9: containerd-2.9.9-linux-amd64.tar.gz.sha256sum",
	},
	{
		scripts: "force-exit", name: "leaves a host without an API server alone",
		call:    func(c *caller) { c.note(c.ForceAPIServerExit(c.ctx, "6443", 0)) },
		arrange: runningScheduler,
	},
	{
		scripts: "close-watches", name: "leaves a host without etcd alone",
		call: func(c *caller) { c.note(c.CloseEtcdWatches(c.ctx, "2379")) },
	},
	{
		scripts: "listen", name: "holds a port open until the caller goes",
		call: func(c *caller) {
			ctx, cancel := context.WithCancel(c.ctx)
			defer cancel()
			ended := inBackground(func() error {
				return c.Listen(ctx, &Facts{State: State{Addresses: []string{"10.77.0.11", "fd00::11"}}}, "2380")
			})
			c.eventually(func() bool {
				conn, err := c.Dial(c.ctx, "10.77.0.11:2380")
				return err == nil && conn.Close() == nil
			})
			cancel()
			c.note(<-ended != nil)
		},
		want: "true",
		arrange: func(s *sandbox) {
			s.quietStub("/tools/systemd-socket-activate", `echo "$1 $2 $3 ${4##*/}" >>calls; exec sleep 600`)
		},
		ran: "--accept --listen=10.77.0.11:2380 --listen=[fd00::11]:2380 sleep",
	},
	{
		scripts: "service", name: "retiring holds a unit and stops it", realOnly: true,
		call:    func(c *caller) { c.note(c.Service(c.ctx, Retire, "etcd.service")) },
		changes: tree{"/etc/" + etcdHold: holdText("/etc/"), "/run/" + etcdHold: holdText("/run/")},
		ran:     lines("systemctl daemon-reload", "systemctl stop etcd.service"),
	},
	{
		scripts: "service", name: "a start ends the hold, and sets variables", realOnly: true,
		before: tree{"/etc/" + etcdHold: "", "/run/" + etcdHold: ""},
		call:   func(c *caller) { c.note(c.Service(c.ctx, Start, "etcd.service", "A=1", "B=2")) },
		changes: tree{
			"/etc/" + etcdHold: deleted, "/run/" + etcdHold: deleted, "/run/kwiz/zz-kwiz-override.env": "A=1\nB=2",
			etcdOverride: "[Service]\nEnvironmentFile=-./run/kwiz/zz-kwiz-override.env\n",
		},
		ran: lines("systemctl daemon-reload", "systemctl reset-failed etcd.service",
			"systemctl enable --no-reload --quiet etcd.service", "systemctl start --no-block etcd.service"),
	},
	{
		scripts: "service", name: "a stop ends the variables, and kills a unit that ignores it", realOnly: true,
		before:  tree{etcdOverride: ""},
		call:    func(c *caller) { c.note(c.Service(c.ctx, Stop, "etcd.service")) },
		changes: tree{etcdOverride: deleted},
		arrange: stubs("/tools/timeout", "exit 124"),
		ran: lines("systemctl daemon-reload", "timeout 15 systemctl stop etcd.service",
			"systemctl kill -s KILL etcd.service", "systemctl stop etcd.service"),
	},
}

const etcdOverride = "/run/systemd/system/etcd.service.d/zz-kwiz-override.conf"

func holdText(dir string) string {
	return "# kwiz takes this away when the host joins etcd.\n[Unit]\nConditionPathExists=!." + dir + etcdHold + "\n"
}

var etcdCases = []scriptCase{
	{
		scripts: "aside", name: "moves the data and the write-ahead log",
		before: tree{"/srv/etcd/member/snap/db": "data", "/srv/etcd/other": "", "/srv/wal/0.wal": "log"},
		call:   func(c *caller) { c.note(c.MoveDataAside(c.ctx, onSrv), c.MoveDataAside(c.ctx, onSrv)) },
		changes: tree{
			"/srv/etcd/member/snap/db": deleted, "/srv/etcd.removed/snap/db": "data",
			"/srv/wal/0.wal": deleted, "/srv/wal.removed/0.wal": "log",
		},
	},
	{
		scripts: "aside", name: "never overwrites what it moved before",
		call: func(c *caller) {
			for _, data := range []string{"first", "second"} {
				c.note(c.Write(c.ctx, dataDir+"/member/db", []byte(data), 0o600), c.SetAside(c.ctx, dataDir))
			}
		},
		changes: tree{dataDir + ".removed/db": "first & second"},
	},
	{
		scripts: "etcd-restore", name: "swaps once, and remembers the swap under the next snapshot", inCluster: true,
		before: tree{"/srv/etcd/member/db": "old", Manifests + "/etcd.yaml": "pod"},
		call: func(c *caller) {
			c.stage("a")
			c.note(c.facts().Restore, c.Park(c.ctx, "etcd"))
			c.note(c.SwapInRestore(c.ctx, onSrv, "a"), c.SwapInRestore(c.ctx, onSrv, "a"), c.facts().Restore)
			c.stage("b")
			c.note(c.facts().Restore, c.ClearRestore(c.ctx, onSrv), c.facts().Restore)
		},
		want: "{a false false} | {a true true} | {b false true} | { false false}",
		changes: tree{
			"/srv/etcd/member/db": deleted, "/srv/etcd.removed/db": "old", "/srv/etcd/member": "restored data",
			Manifests + "/etcd.yaml": deleted, Parked + "/etcd.yaml": "pod",
		},
		// On a practice host, one file stands for a member's directory.
		arrange: func(s *sandbox) {
			s.quietStub("/tools/etcdutl", `mkdir "$5" && printf 'restored data' >"$5/member"`)
		},
	},
	{
		scripts: "etcd-tool", name: "finds a tool of the member's minor",
		call: func(c *caller) { c.note(c.RestoreTool(c.ctx, onSrv, release.Reported("3.7.4"))) },
		want: "/usr/local/bin/etcdutl",
		arrange: func(s *sandbox) {
			s.quietStub("/tools/etcdctl", "echo 'etcdctl version: 3.4.23' --bump-revision")
			s.quietStub("/usr/local/bin/etcdutl", "echo 'etcdutl version: 3.7.4' --bump-revision")
		},
	},
	{
		scripts: "renew", name: "has kubeadm renew each certificate",
		call:    func(c *caller) { c.note(c.Renew(c.ctx, &Facts{}, "etcd-server", "admin.conf")) },
		arrange: kubeadmStub(""),
		ran:     lines("kubeadm certs renew etcd-server", "kubeadm certs renew admin.conf"),
	},
	rehearseCase,
	consumersCase,
	{
		scripts: "archive", name: "a release that the mirror lacks", realOnly: true,
		call: func(c *caller) { c.note(c.DownloadEtcd(c.ctx, lacking(), mirrorURL, release.Reported("3.5.99"))) },
		want: "error: cannot download from https://mirror.invalid/v3.5.99: SHA256SUMS",
	},
	{
		scripts: "etcd-package", name: "downloads, then installs and keeps the hold", realOnly: true,
		call: func(c *caller) {
			c.note(c.UpdatePackageLists(c.ctx), c.DownloadEtcdPackage(c.ctx, "3.4"), c.InstallEtcdPackage(c.ctx, "3.4"))
		},
		arrange: func(s *sandbox) {
			s.stub("/tools/dpkg", "")
			s.quietStub("/tools/apt-mark", `if [ "$1" = showhold ]; then echo "$2"; else `+noteCall+"; fi")
			s.quietStub("/tools/apt-get", `echo apt-get $(printf '%s\n' "$@" | grep -E '^[a-z]|download') >>calls`)
		},
		ran: lines("apt-get update", "apt-get install --download-only etcd-server=3.4", "apt-mark hold etcd-server",
			"dpkg --force-confold --configure -a", "apt-get install etcd-server=3.4", "apt-mark hold etcd-server"),
	},
}
