package finding

import (
	"regexp"
	"strings"
	"testing"
)

// The wizard replaces "pass --switch", "set --flag" and "leave out --flag" with the name of the form's field.
var (
	quoted      = regexp.MustCompile("`[^`]*`")
	ownFlag     = regexp.MustCompile(`(\. (Pass|Set|Leave out)|[^.] (pass|set|leave out)) --[a-z][a-z-]*([ .,:]|$)`)
	bareCommand = regexp.MustCompile(`\b(kubectl|systemctl|etcdctl|kubeadm (init|reset)|` +
		`kwiz (node|etcd|certs|resume|attach|status|upgrade|uncordon))\b`)
)

func TestFixesFollowTheConventions(t *testing.T) {
	for _, k := range Kinds {
		prose := ownFlag.ReplaceAllString(". "+quoted.ReplaceAllString(k.Fix, "COMMAND"), " ")
		for problem, found := range map[string]bool{
			"is empty, though the finding blocks":     k.Fix == "" && k.Weight != Warns,
			"has an unpaired backtick":                strings.Contains(prose, "`"),
			"has a command outside backticks":         bareCommand.MatchString(prose),
			"has a flag without pass, set, leave out": strings.Contains(prose, "--"),
			"has a flag of kwiz alone in backticks":   regexp.MustCompile("(?i)(pass|set|leave out) `--").MatchString(k.Fix),
			"does not say override this finding":      regexp.MustCompile(`(?i)--allow|allow this|if allowed`).MatchString(k.Fix),
			"does not use kwiz node logs":             regexp.MustCompile(`journalctl|/var/log/pods`).MatchString(k.Fix),
		} {
			if found {
				t.Errorf("the fix of %s %s: %s", k.ID, problem, k.Fix)
			}
		}
	}
}

func TestAFixNamesItsHostOnlyIfThereIsOne(t *testing.T) {
	var fs List
	for _, c := range []struct{ object, want string }{
		{"w1", "`kwiz node add w1`"}, {"w1", "`kwiz node add w1`"}, {"w2", "`kwiz node add NAME`"}, {"w3", "`kwiz node add NAME`"},
	} {
		if fs.Merge(NotJoined, c.object, "not joined"); len(fs) != 1 || !strings.Contains(fs[0].Fix, c.want) {
			t.Errorf("after %s: %+v, want %s in the fix", c.object, fs, c.want)
		}
	}
	for _, object := range []string{"etcd", "w1, w2", "kube-system/coredns", "a; reboot"} {
		if fix := EtcdUnhealthy.New(object, "down").Fix; !strings.Contains(fix, "`kwiz node logs NAME etcd`") {
			t.Errorf("the fix for %q is %s", object, fix)
		}
	}
}
