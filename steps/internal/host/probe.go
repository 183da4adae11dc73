package host

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
)

// Probed is what a probe can read. Each type includes those before it. Code asks for the first that has what it
// uses, and the compiler rejects the use of a fact that was not read.
type Probed interface{ Progress | State | Facts }

// Probe reads as much of a host as T holds, in one round trip.
func Probe[T Probed](ctx context.Context, h Host) (*T, error) {
	var found any
	var err error
	switch any(new(T)).(type) {
	case *Progress:
		found, err = h.ProbeProgress(ctx)
	case *State:
		found, err = h.ProbeState(ctx)
	default:
		found, err = h.Probe(ctx)
	}
	return found.(*T), err
}

// ProbeProgress reads the host's Progress.
func (h Host) ProbeProgress(ctx context.Context) (*Progress, error) {
	r, err := h.probe(ctx, "progress")
	if err != nil {
		return nil, err
	}
	return new(parseProgress(r)), nil
}

// ProbeState reads the host's State.
func (h Host) ProbeState(ctx context.Context) (*State, error) {
	r, err := h.probe(ctx, "progress", "state")
	if err != nil {
		return nil, err
	}
	return parseState(r)
}

// Probe reads the host's Facts.
func (h Host) Probe(ctx context.Context) (*Facts, error) {
	r, err := h.probe(ctx, "progress", "state", "platform", "binaries")
	if err != nil {
		return nil, err
	}
	return parseFacts(r)
}

// Overview is all that a survey reads of a host.
type Overview struct {
	*Facts
	System
}

// Survey reads the host's Facts and its System.
func (h Host) Survey(ctx context.Context) (Overview, error) {
	return h.survey(ctx, "progress", "state", "platform", "binaries", "system")
}

// QuickSurvey is Survey for work that never looks at the binaries, whose first reading takes most of the time.
func (h Host) QuickSurvey(ctx context.Context) (Overview, error) {
	o, err := h.survey(ctx, "progress", "state", "platform", "system")
	if err == nil {
		o.binariesUnread = true
	}
	return o, err
}

func (h Host) survey(ctx context.Context, parts ...string) (Overview, error) {
	asked := time.Now()
	r, err := h.probe(ctx, parts...)
	if err != nil {
		return Overview{}, err
	}
	f, err := parseFacts(r)
	return Overview{f, parseSystem(r, asked, time.Now())}, err
}

func (h Host) probe(ctx context.Context, parts ...string) (report, error) {
	r, err := h.report(ctx, "probe", append(parts, h.Versions.known()...)...)
	if err != nil {
		return nil, err
	}
	if !r.has("probed") { // an empty answer must not look like a clean host
		return nil, errors.New("the host's answer contains no facts")
	}
	h.Versions.learn(r)
	return r, nil
}

func parseProgress(r report) Progress {
	p := Progress{
		APIOverride: r.has("api-override"), Installing: r.has("installing"), Traces: r["trace"],
		Jobs: map[Job]JobState{},
	}
	for name, state := range r.pairs("job", " ") {
		p.Jobs[Job(name)] = JobState(state)
	}
	for hash, state := range r.pairs("restore", " ") {
		p.Restore = Restore{hash, state == "committed", state != "staged"}
	}
	return p
}

func parseState(r report) (*State, error) {
	files, err := parseFiles(r)
	if err != nil {
		return nil, err
	}
	s := &State{
		Progress: parseProgress(r), MachineID: r.text("machine"), Addresses: strings.Fields(r.text("addresses")),
		KubeletUnit: r.has("kubelet-unit"), KubeletActive: r.has("kubelet-active"), KubeletFiles: r["kubelet-file"],
		PKILink: r.text("pki-link"), Files: files, parses: new(sync.Map),
	}
	if r.has("runtime") {
		s.Runtime = "unix://" + r.text("runtime")
	}
	for name, value := range r.pairs("etcd", "=") {
		s.noteEtcdUnit(name, value)
	}
	for server, file := range r.pairs("server", " ") {
		s.References = append(s.References, Reference{server, file})
	}
	return s, nil
}

var goArch = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

func parseFacts(r report) (*Facts, error) {
	state, err := parseState(r)
	if err != nil {
		return nil, err
	}
	f := &Facts{
		State: *state, Arch: cmp.Or(goArch[r.text("arch")], r.text("arch")), Binaries: map[Binary]Installed{},
		Managers: lists.Map(r["manager"], func(name string) Manager { return Manager(name) }),
	}
	for name, rest := range r.pairs("program", " ") {
		if words := strings.SplitN(rest, " ", 3); len(words) == 3 {
			installed := Installed{Version: release.Reported(words[0]), Path: words[2]}
			if manager, pkg, owned := strings.Cut(words[1], ":"); owned {
				installed.Manager, installed.Package = Manager(manager), pkg
			}
			f.Binaries[Binary(name)] = installed
		}
	}
	return f, nil
}

// parseSystem reads an answer that the host gave at some time between asked and answered.
func parseSystem(r report, asked, answered time.Time) System {
	s := System{
		UUID: r.text("uuid"), Systemd: r.has("systemd"), Downloader: r.has("downloader"), HasPuppet: r.has("puppet"),
		Holder: liveHolder(r.text("lock")),
	}
	if seconds, err := strconv.ParseInt(r.text("clock"), 10, 64); err == nil {
		clock := time.Unix(seconds, 0)
		s.ClockAhead = max(0, clock.Sub(answered)) + min(0, clock.Add(time.Second).Sub(asked))
	}
	free, _ := strconv.ParseInt(r.text("free"), 10, 64)
	s.FreeBytes = free << 10
	for _, hex := range r["port"] {
		if port, err := strconv.ParseUint(hex, 16, 16); err == nil {
			s.Ports = append(s.Ports, int(port))
		}
	}
	return s
}

func parseFiles(r report) (_ Files, err error) {
	files := Files{}
	for encoded, path := range r.pairs("file", " ") {
		if files[path], err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, fmt.Errorf("%q arrived damaged: %w", path, err)
		}
	}
	return files, nil
}

// Versions remembers the versions and packages of a host's binaries, by a stamp that changes
// with the file. Starting all three is most of what a probe costs. A nil one remembers nothing.
type Versions struct{ byStamp sync.Map }

// known lists STAMP=VERSION,OWNER, for probe.sh.
func (v *Versions) known() (pairs []string) {
	if v != nil {
		v.byStamp.Range(func(stamp, version any) bool {
			pairs = append(pairs, stamp.(string)+"="+version.(string))
			return true
		})
	}
	return pairs
}

// learn notes the stamps in a probe's answer.
func (v *Versions) learn(r report) {
	if v != nil {
		for stamp, version := range r.pairs("stamp", "=") {
			v.byStamp.Store(stamp, version)
		}
	}
}
