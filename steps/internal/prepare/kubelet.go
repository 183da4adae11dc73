package prepare

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// Kubelet describes a new node's kubelet, in a cluster whose kubelets read their own files and not kubeadm's.
type Kubelet struct {
	Like      *host.Facts // the template node
	LikeName  string
	Program   string            // the path of the kubelet binary on the new node
	Addresses etcdconf.Renaming // from the template node's to the new node's
	Flags     map[string]string // those that are each node's own; an empty one is not given
}

const kubeletSysctlFile = "/etc/sysctl.d/zz-kwiz-kubelet.conf"

// kernelDefaults are the sysctls that a kubelet sets as it starts. With protectKernelDefaults it requires them instead.
var kernelDefaults = map[string]string{
	"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
	"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
}

// KubeletConfig is the KubeletConfiguration among a host's own files for its kubelet, if there is one.
func KubeletConfig(f *host.Facts) (name string, text []byte) {
	for _, name := range f.KubeletFiles {
		var doc struct{ Kind string }
		if yaml.Unmarshal(f.Files[name], &doc) == nil && doc.Kind == "KubeletConfiguration" {
			return name, f.Files[name]
		}
	}
	return "", nil
}

// kubeletNeeds is what a KubeletConfiguration expects of a host.
type kubeletNeeds struct {
	ProtectKernelDefaults bool
	ResolvConf            string
}

func (k Kubelet) needs() (n kubeletNeeds) {
	_, text := KubeletConfig(k.Like)
	_ = yaml.Unmarshal(text, &n) // the kubelet will name what is wrong with it
	return n
}

// Paths lists the files that Task needs to have read from the new node.
func (k Kubelet) Paths() []string {
	paths := append(slices.Clone(k.Like.KubeletFiles), kubeletSysctlFile, k.needs().ResolvConf)
	for key := range kernelDefaults {
		paths = append(paths, "/proc/sys/"+key)
	}
	return lists.Filter(paths, path.IsAbs)
}

// Task is what a new node with these files lacks.
func (k Kubelet) Task(have host.Files) Task {
	t := Task{Files: k.files(have)}
	if k.needs().ProtectKernelDefaults {
		var lines []string
		for _, key := range slices.Sorted(maps.Keys(kernelDefaults)) {
			lines = append(lines, strings.ReplaceAll(key, "/", ".")+" = "+kernelDefaults[key])
			if now, known := have["/proc/sys/"+key]; known && strings.TrimSpace(string(now)) != kernelDefaults[key] {
				t.Tune = append(t.Tune, key+"="+kernelDefaults[key])
			}
		}
		t.Files = append(t.Files, ownFile(kubeletSysctlFile, lines)...)
		if t.Tune != nil {
			t.Tune = slices.Insert(t.Tune, 0, "sysctls")
		}
	}
	t.Files = slices.DeleteFunc(t.Files, func(f File) bool { return string(have[f.Path]) == string(f.Content) })
	return t
}

var (
	providerID = regexp.MustCompile(`(?m)^providerID:.*\n?`)
	// ownTaints runs over the items of the list, if they are on lines of their own.
	ownTaints  = regexp.MustCompile(`(?m)^registerWithTaints:.*\n?(?:[ -].*\n?)*`)
	configFlag = regexp.MustCompile(`(?m)^([^#;\n]*?)--config[= ]`)
)

func (k Kubelet) files(have host.Files) (files []File) {
	config, _ := KubeletConfig(k.Like)
	for _, name := range k.Like.KubeletFiles {
		text, mode := string(k.Like.Files[name]), 0o600
		switch {
		case name == config:
			text = ownTaints.ReplaceAllString(providerID.ReplaceAllString(k.Addresses.Text(text), ""), "")
			// The template node may name systemd-resolved's file, which only a host with systemd-resolved has.
			if resolver := k.needs().ResolvConf; resolver != "" && have[resolver] == nil {
				text = strings.Replace(text, resolver, "/etc/resolv.conf", 1)
			}
		case path.Ext(name) == ".service" || strings.HasSuffix(path.Dir(name), ".service.d"):
			text, mode = strings.ReplaceAll(text, k.Like.Path(host.Kubelet), k.Program), 0o644
		default:
			text = k.Addresses.Text(text)
		}
		shown := []string{"+as on " + k.LikeName + ", with this host's name and address"}
		files = append(files, File{name, host.File{Content: []byte(text), Mode: mode}, shown})
	}
	for _, flag := range slices.Sorted(maps.Keys(k.Flags)) {
		setFlag(files, flag, k.Flags[flag])
	}
	return files
}

// setFlag changes or drops a flag wherever it is given, or else puts it before --config.
func setFlag(files []File, name, value string) {
	given := regexp.MustCompile(`(?m)^([^#;\n]*?)--` + name + `(?:=|[ \t]+)(?:\\"[^"\n]*"|[^\s"'\\]*)`)
	flag, found := "", false
	if value != "" {
		flag = "--" + name + "=" + strings.ReplaceAll(value, "$", "$$")
	}
	for i, f := range files {
		found = found || given.Match(f.Content)
		files[i].Content = given.ReplaceAll(f.Content, []byte("${1}"+flag))
	}
	for i, f := range files {
		if !found && flag != "" {
			files[i].Content = configFlag.ReplaceAll(f.Content, []byte("${1}"+flag+" --config="))
		}
	}
}
