package e2e

import (
	"context"
	"os"
	"strings"
	"testing"

	"kwiz/testdata/lab"
)

// cluster is a running lab, as one test sees it. Its methods end the test on any error.
type cluster struct {
	*testing.T
	lab     *lab.Lab
	layout  lab.Layout
	kwizBin string

	// Kubelets restart without a drain. Before v1.35, all of a node's pods may then be not ready at one moment.
	restartsKubelets bool
}

// start brings up a lab with the workload web, for as long as the test lasts.
func start(t *testing.T, layout lab.Layout) cluster {
	t.Helper()
	c := cluster{T: t, layout: layout}
	var err error
	c.kwizBin, err = lab.FindKwiz()
	c.must(err)
	c.lab, err = lab.Start(t.Context(), layout)
	c.must(err)
	t.Cleanup(func() {
		if t.Failed() && len(layout.ControlPlanes) > 0 {
			state, err := c.lab.Kubectl(context.Background(), "get", "nodes,pods", "--all-namespaces", "--output=wide", "--request-timeout=10s")
			t.Logf("the cluster at the end (error: %v):\n%s", err, state)
			for _, h := range layout.ControlPlanes {
				warnings, _ := c.lab.SSH(context.Background(), h, `grep -h '"level":"warn"' /var/log/pods/*_etcd-*/etcd/*.log | sort | tail -n 20`)
				t.Logf("the last warnings of etcd on %s:\n%s", h, warnings)
			}
		}
		c.must(c.lab.Close())
	})
	if len(layout.Workers) > 0 && !layout.Bare {
		c.must(c.lab.DeployWeb(t.Context()))
	}
	return c
}

// subtest runs test on the same lab, and reports whether it passed.
func (c cluster) subtest(name string, test func(cluster)) bool {
	return c.Run(name, func(t *testing.T) {
		c.T = t
		test(c)
	})
}

type step struct {
	name string
	test func(cluster)
}

// inTurn runs subtests that build on each other.
func (c cluster) inTurn(steps []step) {
	for _, s := range steps {
		if !c.subtest(s.name, s.test) {
			c.Fatalf("the steps after %s build on it, and were not run", s.name)
		}
	}
}

func (c cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c cluster) kubectl(args ...string) string {
	c.Helper()
	out, err := c.lab.Kubectl(c.Context(), args...)
	c.must(err)
	return out
}

func (c cluster) ssh(h lab.Host, script string) string {
	c.Helper()
	out, err := c.lab.SSH(c.Context(), h, script)
	c.must(err)
	return out
}

func (c cluster) nodes() map[lab.Host]lab.Node {
	c.Helper()
	nodes, err := c.lab.Nodes(c.Context())
	c.must(err)
	return nodes
}

func (c cluster) config() string {
	c.Helper()
	text, err := os.ReadFile(c.lab.Config())
	c.must(err)
	return string(text)
}

// configured adds a line to kwiz.yaml, until the returned function is called.
func (c cluster) configured(line string) func() {
	c.must(os.WriteFile(c.lab.Config(), []byte(line+"\n"+c.config()), 0o600))
	return func() {
		c.must(os.WriteFile(c.lab.Config(), []byte(strings.Replace(c.config(), line+"\n", "", 1)), 0o600))
	}
}

// runBarePod starts a pod on h that no controller would bring back.
func (c cluster) runBarePod(name string, h lab.Host) {
	c.Helper()
	c.kubectl("run", name, "--image="+lab.WebImage, `--overrides={"spec":{"nodeName":"`+string(h)+`"}}`)
	c.kubectl("wait", "pod/"+name, "--for=condition=Ready", "--timeout=2m")
}
