package inventory

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"kwiz/engine/redact"
	"kwiz/steps/config"
	"kwiz/steps/internal/lists"
	"kwiz/steps/inventory/internal/ansible"
)

var addressVars = []string{"ansible_host", "ansible_ssh_host"}

// host reads a host's settings, except for its roles and the name of its etcd member.
func (r *reader) host(name string) config.Host {
	at, _ := r.inv.Where(name)
	override := r.find(name, "kube_override_hostname").require()
	h := config.Host{
		Name:    cmp.Or(parsed(r, override, config.Checked(config.CheckName)), name),
		Address: r.address(name),
		Labels:  r.labels(name),
		Taints:  r.texts(r.find(name, "node_taints"), config.Checked(config.CheckTaint)),
		NodeIPs: r.nodeIPs(name),
		SSH:     r.ssh(name),
	}
	if h.Name != name {
		h.InventoryName = name
	}
	if !config.IsDNSName(name) && config.CheckAddress(name) != nil {
		r.fail(at, "%s is not a host's name", redact.Quote(name))
	}
	if v := r.find(name, "ansible_connection"); v.Value == "local" {
		r.note(v.Place, "%s is left out: kwiz reaches every host over SSH", v.name)
	}
	return h
}

func (r *reader) address(name string) string {
	v := r.find(name, addressVars...).require()
	if address := parsed(r, v, config.Checked(config.CheckAddress)); address != "" {
		return address
	}
	if at, _ := r.inv.Where(name); !v.set && config.IsDNSName(name) && config.CheckAddress(name) != nil {
		r.fail(at, "the host %s needs ansible_host, because its name is not an address", redact.Quote(name))
	}
	return name
}

func (r *reader) labels(name string) (labels map[string]string) {
	v := r.find(name, "node_labels")
	value := r.value(v)
	pairs, isMapping := value.(map[string]any)
	if !isMapping && value != nil {
		r.reject(v, errors.New("it must be a mapping"))
	}
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		text, isScalar := ansible.Text(cmp.Or(pairs[key], any("")))
		if err := config.CheckLabel(key, text); err != nil || !isScalar {
			r.note(v.Place, "%s is left out of %s: %v", redact.Quote(key), v.name, cmp.Or(err, errNotSingle))
			continue
		}
		if labels == nil {
			labels = map[string]string{}
		}
		labels[key] = text
	}
	return labels
}

// nodeIPs reads a host's addresses in the IP families that the cluster uses.
func (r *reader) nodeIPs(name string) (ips []string) {
	four := !r.find(name, "ipv4_stack").set || setting(r, name, config.ParseSwitch, "ipv4_stack")
	if four {
		ips = append(ips, setting(r, name, config.ParseIP, "ip"))
	}
	if !four || setting(r, name, config.ParseSwitch, "ipv6_stack", "enable_dual_stack_networks") {
		ips = append(ips, setting(r, name, config.ParseIP, "ip6"))
	}
	return lists.Distinct(ips)
}

// cluster reads the settings of the whole cluster from the variables of the first control plane.
func (r *reader) cluster(c *config.Config, names []string) {
	first := names[0]
	if c.Name = setting(r, first, config.AsIs, "cluster_name"); c.Name == "" || c.Name == "cluster.local" {
		c.Name = config.Defaults().Name
		if dir := filepath.Base(filepath.Dir(r.path)); config.IsDNSName(dir) {
			c.Name = dir
		}
	}
	c.Timeouts.Drain = cmp.Or(setting(r, first, parseSeconds, "drain_timeout"), c.Timeouts.Drain)

	c.Mirrors.Kubernetes = cmp.Or(r.mirror(first, "kubeadm_download_url", releasePath, "/release/vX.Y.Z/"),
		setting(r, first, config.ParseMirror, "dl_k8s_io_url"), c.Mirrors.Kubernetes)
	if github := setting(r, first, config.ParseMirror, "github_url"); github != "" {
		c.Mirrors.Etcd = github + "/etcd-io/etcd/releases/download"
		c.Mirrors.Containerd = github + "/containerd/containerd/releases/download"
	}
	c.Mirrors.Etcd = cmp.Or(r.mirror(first, "etcd_download_url", etcdPath, "/vX.Y.Z/etcd-"), c.Mirrors.Etcd)
	c.Mirrors.Containerd = cmp.Or(
		r.mirror(first, "containerd_download_url", containerdPath, "/vX.Y.Z/containerd-"), c.Mirrors.Containerd)

	c.Proxy = config.Proxy{
		HTTP:  setting(r, first, config.ParseProxy, "http_proxy"),
		HTTPS: setting(r, first, config.ParseProxy, "https_proxy"),
		NoProxy: lists.Distinct(slices.Concat(
			setting(r, first, parseNoProxy, "no_proxy"), setting(r, first, parseNoProxy, "additional_no_proxy"))),
		ExcludeWorkers: setting(r, first, config.ParseSwitch, "no_proxy_exclude_workers"),
	}
	c.Kubeadm.IgnorePreflightErrors = r.texts(r.find(first, "kubeadm_ignore_preflight_errors"), config.AsIs)
	c.Kubeadm.Patches = r.patches(first)
	c.Certs.ExtraSANs = r.sans(c, names)
}

// patches is the directory on the hosts to which kubespray writes kubeadm_patches, if there are any.
// Before its release 2.26, that variable was a mapping with a switch.
func (r *reader) patches(host string) string {
	v, dir := r.find(host, "kubeadm_patches"), r.find(host, "kubeadm_patches_dir")
	switch value := v.Value.(type) {
	case []any: // a patch may need more of Jinja, and only kubeadm reads it
		if len(value) == 0 {
			return ""
		}
	case map[string]any:
		if !parsed(r, v.with(value["enabled"]), config.ParseSwitch) {
			return ""
		}
		dir = v.with(value["dest_dir"])
	default:
		if patches, _ := r.value(v).([]any); len(patches) == 0 {
			return ""
		}
	}
	if text, _ := dir.Value.(string); !r.find(host, "kube_config_dir").set {
		dir.Value = configDir.ReplaceAllString(text, "/etc/kubernetes")
	}
	return cmp.Or(parsed(r, dir, config.Checked(config.CheckHostPath)), "/etc/kubernetes/patches")
}

var configDir = regexp.MustCompile(`\{\{\s*kube_config_dir\s*\}\}`)

// versionDir is a directory that is named for a version. Up to kubespray 2.27, the variable itself held the v.
const versionDir = `/(v\d|v\{\{|\{\{[^/]*version)[^/]*/`

var (
	releasePath    = regexp.MustCompile(`/release` + versionDir)
	etcdPath       = regexp.MustCompile(versionDir + `etcd-[^/]*$`)
	containerdPath = regexp.MustCompile(versionDir + `containerd-[^/]*$`)
)

// mirror takes the start of a download's URL, whose rest is a template of the version and the architecture.
func (r *reader) mirror(host, name string, rest *regexp.Regexp, example string) string {
	v := r.find(host, name)
	url, _ := v.Value.(string)
	at := rest.FindStringIndex(url)
	if at == nil {
		if v.set {
			r.reject(v, errors.New("kwiz needs a mirror that has "+example+" in its paths, like the original"))
		}
		return ""
	}
	return parsed(r, v.with(url[:at[0]]), config.ParseMirror)
}

func (r *reader) sans(c *config.Config, names []string) (sans []string) {
	add := func(v variable) { sans = append(sans, r.texts(v, config.Checked(config.CheckSAN))...) }
	first := names[0]
	add(r.find(first, "apiserver_loadbalancer_domain_name"))
	balancer := r.find(first, "loadbalancer_apiserver")
	if fields, isMapping := r.value(balancer).(map[string]any); isMapping {
		sans = append(sans, single(r, balancer, fields["address"], config.Checked(config.CheckSAN)))
	}
	add(r.find(first, "supplementary_addresses_in_ssl_keys"))
	for i, h := range c.Hosts {
		if h.Is(config.ControlPlane) {
			for _, name := range []string{"access_ip", "access_ip6"} {
				if ip := setting(r, names[i], config.ParseIP, name); !slices.Contains(h.NodeIPs, ip) {
					sans = append(sans, ip)
				}
			}
		}
	}
	add(r.find(first, "kube_vip_address"))
	return lists.Distinct(sans)
}

// parseSeconds takes a duration, or a number of seconds.
func parseSeconds(s string) (time.Duration, error) {
	if d, err := config.ParseTimeout(s + "s"); err == nil && strings.Trim(s, "0123456789") == "" {
		return d, nil
	}
	return config.ParseTimeout(s)
}

func parseNoProxy(s string) ([]string, error) {
	entries := strings.FieldsFunc(s, func(r rune) bool { return r == ',' || r == ' ' })
	for _, entry := range entries {
		if err := config.CheckNoProxy(entry); err != nil {
			return nil, err
		}
	}
	return entries, nil
}
