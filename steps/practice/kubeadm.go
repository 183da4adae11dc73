package practice

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// kubeadm simulates init, join and upgrade, and is as strict as the real one about what must be there first.
func (c call) kubeadm() error {
	c.say("[preflight] Running pre-flight checks")
	switch c.args[0] {
	case "init":
		return c.init()
	case "join":
		return c.join()
	}
	return c.upgrade()
}

type joinConfiguration struct {
	NodeRegistration struct {
		Name   string
		Taints *[]corev1.Taint
	}
	Discovery struct {
		File              struct{ KubeConfigPath string }
		TLSBootstrapToken string
	}
	ControlPlane *struct{}
}

func (j joinConfiguration) taints(isControlPlane bool) []corev1.Taint {
	if given := j.NodeRegistration.Taints; given != nil {
		return *given
	}
	return defaultTaints(isControlPlane)
}

// init simulates kubeadm init, with stacked etcd.
func (c call) init() error {
	documents := bytes.Split(c.stdin, []byte("\n---\n"))
	cluster, err := kubeadm.ParseClusterConfig(documents[0])
	if err != nil {
		return err
	}
	var config joinConfiguration
	if len(documents) < 2 || yaml.Unmarshal(documents[1], &config) != nil || cluster.External {
		return errors.New("a practice host takes only an InitConfiguration with stacked etcd")
	}
	if err := cmp.Or(c.preflight(config, cluster.Version, nil), c.world.stumbles()); err != nil {
		return err
	}
	c.say(`[certs] Generating "ca" certificate and key`, `[kubeconfig] Writing "admin.conf" kubeconfig file`)
	c.writeSharedKeys()
	if err := c.world.etcd.Start(c.name); err != nil {
		return fmt.Errorf("error execution phase wait-control-plane: %w", err)
	}
	c.writeControlPlane(cluster, 365, true)
	c.say("[kubelet-start] Starting the kubelet",
		"[wait-control-plane] Waiting for the kubelet to boot up the control plane as static Pods")
	c.startAPIServer()

	c.register(cluster.Endpoint, true, config.taints(true))
	c.world.publish(documents[0], cluster.Endpoint)
	c.world.installAddons(cluster, "")
	c.later(8, c.report)
	c.say("[addons] Applied essential addon: kube-proxy", "Your Kubernetes control-plane has initialized successfully!")
	return nil
}

func (c call) join() error {
	var config joinConfiguration
	if err := yaml.Unmarshal(c.stdin, &config); err != nil {
		return err
	}
	isControlPlane := config.ControlPlane != nil
	cluster, err := c.world.clusterConfig()
	if err != nil {
		return err
	}
	endpoint, err := c.discover(config)
	if err != nil {
		return err
	}
	if err := cmp.Or(c.preflight(config, cluster.Version, nil), c.world.stumbles()); err != nil {
		return err
	}
	c.world.locked(func() { c.name = config.NodeRegistration.Name })
	c.say(`[preflight] Reading configuration from the "kubeadm-config" ConfigMap`,
		`[kubelet-start] Writing kubelet configuration to file "/var/lib/kubelet/config.yaml"`,
		"[kubelet-start] Starting the kubelet", "[kubelet-check] The kubelet is healthy",
		"[kubelet-start] Waiting for the kubelet to perform the TLS Bootstrap")
	if id, secret, _ := strings.Cut(config.Discovery.TLSBootstrapToken, "."); !c.world.api.AcceptsToken(id, secret) {
		return errors.New("error execution phase kubelet-start: Unauthorized")
	}
	c.register(endpoint, isControlPlane, config.taints(isControlPlane))
	if isControlPlane {
		c.say("[check-etcd] Checking that the etcd cluster is healthy",
			"[etcd] Announced new etcd member joining to the existing etcd cluster")
		if !cluster.External {
			if err := c.world.etcd.Join(c.ctx, c.name); err != nil {
				return fmt.Errorf("error execution phase control-plane-join/etcd: %w", err)
			}
		}
		c.writeControlPlane(cluster, 365, !cluster.External)
		c.startAPIServer()
		c.say("[etcd] The learner was promoted to a voting member",
			"[mark-control-plane] Marking the node "+c.name+" as control-plane")
	}
	c.later(8, c.report)
	c.say("This node has joined the cluster")
	return nil
}

// discover finds the endpoint, which must be the balancer or a host with an API server.
func (c call) discover(config joinConfiguration) (endpoint string, _ error) {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	endpoint = strings.TrimPrefix(kube.ServerIn(c.files[config.Discovery.File.KubeConfigPath]), "https://")
	address := strings.TrimSuffix(endpoint, ":6443")
	if m := c.world.machines[address]; address != Balancer && (m == nil || m.server == nil) {
		return "", fmt.Errorf(
			"error execution phase preflight: couldn't validate the identity of the API Server at %q", endpoint)
	}
	return endpoint, nil
}

func (c call) joinPreflight() error {
	var config joinConfiguration
	var given []string
	for line := range strings.Lines(string(c.stdin)) {
		if words := strings.Fields(line); len(words) > 1 {
			given = append(given, words[1])
		} else if text, _ := base64.StdEncoding.DecodeString(words[0]); yaml.Unmarshal(text, &config) != nil {
			return errors.New("error: the configuration is not YAML")
		}
	}
	cluster, err := c.world.clusterConfig()
	if err != nil {
		return err
	}
	c.say("[preflight] Running pre-flight checks")
	return c.preflight(config, cluster.Version, append(given, unitFile))
}

// preflight takes the given files to exist.
func (c call) preflight(config joinConfiguration, version release.Version, given []string) error {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	needed := []string{unitFile}
	if config.ControlPlane != nil {
		for _, name := range sharedKeys {
			needed = append(needed, pkiDir+name)
		}
	}
	var problem string
	for _, name := range needed {
		if c.files[name] == nil && !slices.Contains(given, name) {
			problem = "[ERROR FileExisting]: " + name + " does not exist"
		}
	}
	switch {
	case c.files[host.KubeletConf] != nil:
		problem = "[ERROR FileAvailable--etc-kubernetes-kubelet.conf]: " + host.KubeletConf + " already exists"
	case c.programs[binDir+"kubelet"] != version:
		problem = "[ERROR KubeletVersion]: the kubelet is not at the cluster's version"
	}
	return preflightError(problem)
}

// stumbles fails once, if the world was started so.
func (w *World) stumbles() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stumble {
		return nil
	}
	w.stumble = false
	return preflightError("[ERROR ImagePull]: failed to pull image images.invalid/pause:3.10: i/o timeout " +
		"(staged for practice: a retry cures it)")
}

func preflightError(problem string) error {
	if problem == "" {
		return nil
	}
	return errors.New("error execution phase preflight: [preflight] Some fatal errors occurred:\n\t" + problem)
}

func (c call) upgrade() error {
	cluster, err := c.world.clusterConfig()
	if err != nil {
		return err
	}
	own, isControlPlane := c.program(binDir+"kubeadm"), c.file(host.ManifestOf(kubeadm.APIServer)) != nil
	if c.exists(host.ParkedManifestOf(kubeadm.APIServer)) && !slices.Contains(c.args, "--kubeconfig") {
		return errors.New("error: unable to fetch the kubeadm-config ConfigMap: connection refused")
	}
	apply := c.args[1] == "apply"
	if apply {
		cluster.Version = release.Reported(c.args[2])
	}
	if own != cluster.Version {
		return fmt.Errorf("error: kubeadm %s cannot upgrade to %s", own, cluster.Version)
	}
	if err := c.writeKubeletConfig(); err != nil {
		return err
	}
	if isControlPlane && !slices.Contains(c.args, "kubelet-config") {
		c.say("[upgrade/staticpods] Renewing certificates", "[upgrade/staticpods] Moving the new manifests into place",
			"[upgrade/staticpods] Waiting for the kubelet to restart the component")
		if err := c.upgradeStaticPods(cluster); err != nil {
			return err
		}
		c.say("[upgrade/control-plane] The control plane instance for this node was successfully upgraded!")
	}
	if slices.Contains(c.args, "phase") {
		return nil
	}
	if apply {
		upgraded, err := cluster.At(cluster.Version)
		if err != nil {
			return err
		}
		c.world.api.Set(kube.KubeadmConfig, upgraded.Text())
		c.say(`[upload-config] Storing the configuration used in ConfigMap "kubeadm-config"`)
	}
	if isControlPlane && c.world.allControlPlanesAt(cluster.Version) {
		c.world.installAddons(cluster, kubeadm.FlagIn(c.args, "skip-phases"))
	}
	c.say("[upgrade/kubelet-config] The kubelet configuration for this node was successfully upgraded!")
	return nil
}

func (w *World) allControlPlanesAt(v release.Version) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range w.machines {
		pod := kubeadm.ParseStaticPod(kubeadm.APIServer, m.files[host.ManifestOf(kubeadm.APIServer)])
		if pod.Exists() && pod.Version() != v {
			return false
		}
	}
	return true
}

// installAddons gives the add-ons the configuration's images, but for those whose phases are skipped.
func (w *World) installAddons(c kubeadm.ClusterConfig, skipped string) {
	for _, addon := range []kube.Addon{kube.CoreDNS, kube.KubeProxy} {
		if !strings.Contains(skipped, addon.Name) {
			w.api.SetAddon(addon.Name, image(addon.Name, c))
		}
	}
}
