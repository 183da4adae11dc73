package kubeadm

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const storedCluster = `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
certificatesDir: /pki
clusterName: a
imageRepository: images.example
kubernetesVersion: v1.34.3
apiServer:
  certSANs: [a, b]
  extraArgs: [{name: v, value: "2"}, {name: issuer, value: a}, {name: profiling, value: "false"}]
`

func applied(t *testing.T, file string) (string, error) {
	t.Helper()
	update, err := ParseUpdate(file)
	if err != nil {
		return "", err
	}
	next, err := update.Cluster.Apply([]byte(storedCluster))
	return string(next), err
}

func TestAFileChangesOnlyWhatItNames(t *testing.T) {
	const kind = "kind: ClusterConfiguration\n"
	for file, edit := range map[string][2]string{
		kind + "apiServer: {extraArgs: [{name: v, value: '4'}]}":         {`"2"`, `"4"`},
		kind + "apiServer: {extraArgs: [{name: new, value: x}]}":         {`"false"}`, `"false"}, {name: new, value: x}`},
		kind + "apiServer: {extraArgs: [{name: v, $patch: delete}]}":     {`{name: v, value: "2"}, `, ""},
		kind + "apiServer: {certSANs: [c]}":                              {"[a, b]", "[c]"},
		kind + "apiServer: {certSANs: null}":                             {"  certSANs: [a, b]\n", ""},
		"---\n# nothing\n---\n" + kind + "dns: {disabled: yes}\n---\n":   {"apiServer:", "dns: {disabled: true}\napiServer:"},
		strings.Replace(storedCluster, `{name: v, value: "2"}, `, "", 1): {`{name: v, value: "2"}, `, ""},

		kind + "apiServer: {extraArgs: [{name: issuer, value: b}, {name: issuer, value: a}]}": {
			"{name: issuer,", "{name: issuer, value: b}, {name: issuer,",
		},
	} {
		text, err := applied(t, file)
		got, _ := yaml.YAMLToJSON([]byte(text))
		want, _ := yaml.YAMLToJSON([]byte(strings.Replace(storedCluster, edit[0], edit[1], 1)))
		if err != nil || string(got) != string(want) {
			t.Errorf("%s\ngives %s (%v)\nwant  %s", file, got, err, want)
		}
	}
}

func TestAFileWithoutAChangeLeavesTheVeryText(t *testing.T) {
	for _, file := range []string{
		storedCluster, "kind: KubeletConfiguration", "kind: ClusterConfiguration\napiServer: {extraArgs: []}",
		"kind: ClusterConfiguration\napiServer: {extraArgs: [{name: gone, $patch: delete}]}",
		"kind: ClusterConfiguration\nscheduler: {extraArgs: [{name: gone, $patch: delete}]}",
	} {
		if got, err := applied(t, file); got != storedCluster {
			t.Errorf("%s\ngives %s (%v)", file, got, err)
		}
	}
}

func TestABadFileGetsOneMessageWithTheCause(t *testing.T) {
	const kind = "kind: ClusterConfiguration\n"
	for file, want := range map[string]string{
		"# nothing":                   "the file is empty",
		"maxPods: 1":                  "line 1: the document needs kind:",
		"- a":                         "line 1: the document is not a mapping",
		"kind: InitConfiguration":     `not "InitConfiguration"`,
		kind + "---\n" + kind:         "line 3: this is the second ClusterConfiguration",
		kind + "dns: {}\ndns: {}":     `line 3: mapping key "dns" already defined`,
		kind + "dns: [":               "line 2",
		kind + "apiServer:\n# a: b":   `line 2: "apiServer" has no value`,
		kind + "[a]: b":               "line",
		kind + "apiVersion: v1beta99": "write apiVersion: kubeadm.k8s.io/v1beta4",

		kind + "a: " + strings.Repeat("[", 40) + strings.Repeat("]", 40): "32",
	} {
		if _, err := applied(t, file); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q gives %v, want %q", file, err, want)
		}
	}
}
