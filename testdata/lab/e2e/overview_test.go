//go:build full

package e2e

import (
	"strings"
	"testing"

	"kwiz/testdata/lab"
)

// TestOverview does all its work in one wizard, by the overview's keys.
func TestOverview(t *testing.T) {
	c := start(t, lab.HA)
	w := c.openTerminal()
	w.awaitText("nodes 6/6")

	c.kubectl("cordon", "w3")
	w.awaitText("Ready, cordoned")
	c.kubectl("uncordon", "w3")

	followsARestartedStaticPod(c, w)
	skipsAPodThatHoldsUpADrain(c, w)
	replacesAControlPlaneThatLosesPower(c, w)
	w.press("q")
	c.must(w.AwaitExit())
}

// choose puts the cursor on a node, by a filter that it then drops.
func (t *terminal) choose(node string) {
	t.press("/" + node + enter + "j/")
	t.awaitText("esc back")
	t.press("\x1b")
	t.awaitText("enter open") // or Esc and the next key would be read as one
	t.awaitText("❯ " + node)
}

func followsARestartedStaticPod(c cluster, w *terminal) {
	const left = "pgrep -f '^tail -n 300|^journalctl -u'"
	w.choose("cp3")
	w.press(enter)
	w.awaitText("kube-system/etcd-cp3")
	w.press("\x1b[D")
	w.awaitText("kube-scheduler log on cp3")
	c.ssh("cp3", "until pgrep -f '^tail -n 300'; do sleep 0.1; done; pkill -x kube-scheduler")
	c.ssh("cp3", `newest() { ls -t /var/log/pods/*kube-scheduler*/*/*.log | head -n 1; }; old=$(newest)
		until [ "$(newest)" != "$old" ] && pgrep -f "^tail .*$(newest)"; do sleep 0.2; done
		sleep 5; echo "2000-01-01T00:00:00Z stderr F after the restart" >>"$(newest)"`)
	w.awaitText("after the restart")
	w.press("\x1b")
	w.awaitText("Overview")
	c.ssh("cp3", "for try in $(seq 50); do "+left+" || exit 0; sleep 0.2; done; exit 1")
}

func skipsAPodThatHoldsUpADrain(c cluster, w *terminal) {
	c.runBarePod("held", "w1")
	c.kubectl("label", "pod", "held", "held=yes")
	c.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: held}, spec: {minAvailable: 1, selector: {matchLabels: {held: "yes"}}}}`)
	c.kubectl("wait", "pdb/held", "--for=jsonpath={.status.currentHealthy}=1")
	w.choose("w1")
	w.press("d")
	w.awaitText(`tick the option "Bare pods", and plan again`)
	w.press("f")
	w.awaitText("type budget-never")
	w.press("budget-never" + enter)
	w.awaitText("Ready to start")
	w.press(enter)
	w.awaitText("pods still on the node: 1; default/held")
	w.press("s")
	w.awaitText("y yes   n no")
	w.press("y")
	w.awaitText("default/web: 4 from w1")
	if pods := c.kubectl("get", "pods", "--field-selector=spec.nodeName=w1", "--output=name"); pods != "pod/held" {
		c.Errorf("w1 has %q", pods)
	}
	c.wantCordoned("w1")
	w.press("f") // what to do next
	w.awaitText("Ready to start")
	w.press(enter)
	w.awaitText("Ready, cordoned → Ready")
	c.wantCordoned()
	w.press(enter)
	c.kubectl("delete", "pod/held", "pdb/held")
}

func replacesAControlPlaneThatLosesPower(c cluster, w *terminal) {
	w.awaitText("SSH checked")
	c.must(c.lab.Off(c.Context(), "cp1"))
	w.awaitText("endpoint-down")
	w.awaitText("no SSH")
	if screen := w.Text(); strings.Contains(screen, "nodes 6/6") || !strings.Contains(screen, "etcd 2/3") {
		c.Errorf("with cp1 off, the overview shows:\n%s", screen)
	}
	w.press("gp")
	w.awaitText("cp1 does not answer")
	w.press(" " + enter + "cp4" + enter + lab.Host("cp4").Address() + enter)
	w.awaitText("Type cp1")
	w.press("cp1" + enter)
	w.awaitText("joined as control-plane")
	w.press(enter)
	w.awaitText("etcd 3/3 · API 3/3 · nodes 6/6")
	c.follow("cp1", "cp2")
	c.wantJoined("cp4")
	c.wantVoters()
}
