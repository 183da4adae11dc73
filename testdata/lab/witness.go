package lab

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Node is what kubectl says of a node.
type Node struct {
	Ready    bool
	Cordoned bool
	Version  string
	Taints   []string // keys
}

// Nodes asks kubectl for the cluster's nodes.
func (l *Lab) Nodes(ctx context.Context) (map[Host]Node, error) {
	rows, err := l.table(ctx, []string{"nodes"}, ".metadata.name", readyCondition,
		".spec.unschedulable", ".status.nodeInfo.kubeletVersion", ".spec.taints[*].key")
	nodes := map[Host]Node{}
	for _, row := range rows {
		nodes[Host(row[0])] = Node{Ready: row[1] == "True", Cordoned: row[2] == "true", Version: row[3], Taints: strings.Fields(row[4])}
	}
	return nodes, err
}

// Pod is what kubectl says of a pod.
type Pod struct {
	Name  string
	Node  Host
	Ready bool
}

// Pods asks kubectl for the pods that its flags select.
func (l *Lab) Pods(ctx context.Context, flags ...string) ([]Pod, error) {
	rows, err := l.table(ctx, append([]string{"pods"}, flags...), ".metadata.name", ".spec.nodeName", readyCondition)
	var pods []Pod
	for _, row := range rows {
		pods = append(pods, Pod{Name: row[0], Node: Host(row[1]), Ready: row[2] == "True"})
	}
	return pods, err
}

const readyCondition = `.status.conditions[?(@.type=="Ready")].status`

// table runs kubectl get, and returns a row for each object with a cell for each JSONPath.
func (l *Lab) table(ctx context.Context, get []string, columns ...string) ([][]string, error) {
	template := "--output=jsonpath={range .items[*]}{" + strings.Join(columns, "}|{") + `}{"\n"}{end}`
	out, err := l.Kubectl(ctx, slices.Concat([]string{"get"}, get, []string{template})...)
	var rows [][]string
	for line := range strings.Lines(out) {
		rows = append(rows, strings.Split(strings.TrimSpace(line), "|"))
	}
	return rows, err
}

// EtcdMember is what etcd says of a member.
type EtcdMember struct {
	Name      Host // empty until it has started
	IsLearner bool
}

// EtcdMembers asks h's own etcd, through its HTTP gateway.
func (l *Lab) EtcdMembers(ctx context.Context, h Host) ([]EtcdMember, error) {
	out, err := l.SSH(ctx, h, `cd /etc/kubernetes/pki/etcd
		curl -fsS -m 10 --cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key \
			-d '{"linearizable":true}' https://127.0.0.1:2379/v3/cluster/member/list`)
	if err != nil {
		return nil, err
	}
	var list struct{ Members []EtcdMember }
	err = json.Unmarshal([]byte(out), &list)
	return list.Members, err
}

// AwaitHealthy waits until the given nodes are Ready, and so is every pod of the control planes among them.
func (l *Lab) AwaitHealthy(ctx context.Context, layout Layout, members []Host) error {
	components := []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
	if len(layout.Etcd) == 0 {
		components = append(components, "etcd")
	}
	return Await(ctx, "a healthy cluster", 3*time.Minute, func() error {
		nodes, err := l.Nodes(ctx)
		if err != nil {
			return err
		}
		pods, err := l.Pods(ctx, "--namespace=kube-system", "--selector=tier=control-plane")
		if err != nil {
			return err
		}
		for _, h := range members {
			if node := nodes[h]; !node.Ready || slices.Contains(node.Taints, "node.kubernetes.io/not-ready") {
				return fmt.Errorf("node %s is not ready", h)
			}
			if !h.IsControlPlane() {
				continue
			}
			for _, component := range components {
				if want := (Pod{Name: component + "-" + string(h), Node: h, Ready: true}); !slices.Contains(pods, want) {
					return fmt.Errorf("pod %s is not ready", want.Name)
				}
			}
		}
		return nil
	})
}

// awaitAPI waits until an API server at h's address is ready. It costs far less than kubectl would.
func (l *Lab) awaitAPI(ctx context.Context, h Host) error {
	client := &http.Client{Timeout: time.Second, Transport: &http.Transport{
		DialContext: l.Dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}}
	return Await(ctx, "the API at "+h.Address(), 3*time.Minute, func() error {
		response, err := client.Get("https://" + h.Address() + ":6443/readyz")
		if err != nil {
			return err
		}
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	})
}
