package member

import (
	"strings"
	"testing"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
)

const hieraText = `# etcd
hosts:
  - e1.example
  - e10.example # in the other room
peers:
  - e1=https://10.0.0.3:2380
  - e10=https://10.0.0.31:2380
other: [e1.example]
`

func withLists() (f *cluster.Facts, e1 *cluster.Machine) {
	f, e1 = twoMembers()
	f.Config.Puppet = &config.Puppet{Hiera: "common.yaml", Keys: []string{"hosts", "peers"}}
	return f, e1
}

type hieraEdit func([]byte, *cluster.Machine) ([]byte, error)

func addition(f *cluster.Facts) hieraEdit { return (&Facts{Cluster: f}).hieraWith }

func removal(f *cluster.Facts) hieraEdit {
	return func(text []byte, m *cluster.Machine) ([]byte, error) { return hieraWithout(f, text, m) }
}

func edited(t *testing.T, edit hieraEdit, text string, m *cluster.Machine) string {
	t.Helper()
	after, err := edit([]byte(text), m)
	if err != nil {
		t.Fatal(err)
	}
	return string(after)
}

func TestHieraGainsAHostSpeltAsTheOthers(t *testing.T) {
	f, _ := withLists()
	e4 := addHost(f, "e4", "10.0.0.4", config.Etcd)
	want := strings.NewReplacer("peers:", "  - e4.example\npeers:", "other:", "  - e4=https://10.0.0.4:2380\nother:").Replace(hieraText)
	equal(t, "added", edited(t, addition(f), hieraText, e4), want)
	equal(t, "again", edited(t, addition(f), want, e4), want)
	equal(t, "over an earlier try", edited(t, addition(f), strings.Replace(want, "10.0.0.4", "10.0.0.9", 1), e4), want)
	equal(t, "undone", edited(t, removal(f), want, e4), hieraText)
}

func TestHieraLosesOnlyTheHostThatLeaves(t *testing.T) {
	f, e1 := withLists()
	want := strings.NewReplacer("  - e1.example\n", "", "  - e1=https://10.0.0.3:2380\n", "").Replace(hieraText)
	equal(t, "alive", edited(t, removal(f), hieraText, e1), want)
	equal(t, "again", edited(t, removal(f), want, e1), want)
	powerOff(e1)
	equal(t, "dead", edited(t, removal(f), hieraText, e1), want)
}

func TestHieraWithoutTheKeyNamesTheFile(t *testing.T) {
	f, e1 := withLists()
	if _, err := addition(f)([]byte("hosts: [e1]\n"), e1); err == nil || !strings.HasPrefix(err.Error(), "common.yaml: ") {
		t.Errorf("got %v", err)
	}
}

func TestTheCommandsFlagsOutrankTheAgentsSettings(t *testing.T) {
	for command, want := range map[string][2]bool{ // without and with the setting
		"puppet agent -t":                  {false, true},
		"puppet agent -t --noop":           {true, true},
		"puppet agent -t --noop --no-noop": {false, false},
	} {
		if got := [2]bool{withFlag(command, "noop", false), withFlag(command, "noop", true)}; got != want {
			t.Errorf("%s: got %v", command, got)
		}
	}
}
