package practice

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
)

const onlyCopy = "the only copy"

// holdsAlone leaves a key on one host only.
func (r *rig) holdsAlone(name, file string) {
	r.locked(func() {
		for _, m := range r.machines {
			delete(m.files, file)
		}
		r.machine(name).files[file] = []byte(onlyCopy)
	})
}

func (r *rig) copiesOfTheKey() (places []string) {
	r.locked(func() {
		for _, m := range r.machines {
			for file, content := range m.files {
				if string(content) == onlyCopy {
					places = append(places, m.name+":"+file)
				}
			}
		}
	})
	slices.Sort(places)
	return places
}

func TestTheOnlyCopyOfAKeyStaysInTheCluster(t *testing.T) {
	for _, file := range []string{pkiDir + "ca.key", pkiDir + "etcd/ca.key"} {
		virtually(t, Options{Workers: 1}, func(r *rig) {
			r.holdsAlone("cp3", file)
			request := on("node remove", "cp3")
			r.once("cp1", "write", failWith(1, "No space left on device"))
			run := r.start(r.plan(request), request, engine.Attended)
			prompt := r.await(run, func(e event.Event) bool { return e.Type == event.Prompt })
			if slices.Contains(prompt.Choices, event.Skip) {
				r.Errorf("%s can be skipped", prompt.Step)
			}
			r.must(run.Answer(prompt.Seq, event.Retry, "ops"))
			r.ends(run, event.Done)
			if got := r.copiesOfTheKey(); !slices.Equal(got, []string{"cp1:" + file}) {
				r.Errorf("the key is at %q", got)
			}
		})
	}
}

func TestHostsThatLeaveTogetherDoNotCountOnEachOthersKeys(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.holdsAlone("cp3", pkiDir+"sa.key")
		r.locked(func() { r.machine("cp2").files[pkiDir+"sa.key"] = []byte(onlyCopy) })
		r.intercept = func(_ string, cmd remote.Command, run func() error) error {
			if cmd.Name == "reset" {
				time.Sleep(2 * time.Second)
			}
			return run()
		}
		if r.run(on("node remove", "cp2", "cp3"), event.Done); r.copiesOfTheKey() == nil {
			r.Error("no copy of sa.key is left")
		}
	})
}

func TestAKeyThatIsHandedOnReplacesNoOther(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		other := r.machine("cp1").file(pkiDir + "ca.key")
		r.locked(func() { r.machine("cp3").files[pkiDir+"ca.key"] = []byte(onlyCopy) })
		r.run(on("node remove", "cp3"), event.Done)
		if !slices.Contains(r.copiesOfTheKey(), "cp1:"+pkiDir+"ca.key.from-cp3") || !bytes.Equal(r.machine("cp1").file(pkiDir+"ca.key"), other) {
			r.Errorf("the key is at %q, or cp1's own is gone", r.copiesOfTheKey())
		}
	})
}

func TestAHostWhoseKeysCannotBeReadIsNotRemoved(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.intercept = func(host string, cmd remote.Command, run func() error) error {
			if host == "cp3" && cmd.Name == "read" && slices.Contains(cmd.Args, pkiDir+"etcd/ca.key") {
				return failWith(1, "base64: Input/output error")(cmd, run)
			}
			return run()
		}
		r.refuses(allowing(on("node remove", "cp3"), "last-ca-key"), "last-ca-key:cp3")
	})
}

func TestAResetKeepsAnotherClustersKeysAndNoneOfThisOnes(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		w4, ours := r.machine("w4"), r.machine("cp1").file(pkiDir+"sa.key")
		r.locked(func() {
			w4.files[pkiDir+"ca.crt"], w4.files[pkiDir+"ca.key"], w4.files[pkiDir+"sa.key"] = []byte("theirs"), []byte(onlyCopy), ours
		})
		r.do(allowing(add("w4"), "leftovers"))
		var kept []string
		r.locked(func() {
			for file := range w4.files {
				if strings.HasPrefix(file, "/var/lib/kwiz/old-keys/") {
					kept = append(kept, path.Base(file))
				}
			}
		})
		if slices.Sort(kept); !slices.Equal(kept, []string{"ca.crt", "ca.key"}) || len(r.copiesOfTheKey()) != 1 {
			r.Errorf("w4 keeps %q", kept)
		}
	})
}
