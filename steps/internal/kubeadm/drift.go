package kubeadm

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

var (
	// incidental matches the flags that say how a member once joined, or that follow etcd's version.
	incidental = regexp.MustCompile(`^--(initial-cluster|` +
		`(experimental-)?(initial-corrupt-check(=true)?$|watch-progress-notify-interval=5s$)|` +
		`feature-gates=InitialCorruptCheck=true$)`)
	secret = regexp.MustCompile(`(?i)(\b(?:env|extraEnvs)\[.*\]\.value: |^staticPodURLHeader\S* |` +
		`\bextraArgs[.\[][\w-]*(?:secret|password|token|key)(?:\]\.value)?: |` +
		`(?:^|: )--[\w-]*(?:secret|password|token|key)=)[^/].*|(://)[^/\s]*@`)
	imageTag = regexp.MustCompile(`[:@][^/]*$`)
)

// IsIncidental reports whether an argument says how a member once joined, or is kubeadm's for one version of etcd.
func IsIncidental(arg string) bool { return incidental.MatchString(arg) }

// HideSecrets leaves a value that may be secret out of a flag, or of one of the Lines.
func HideSecrets(line string) string { return secret.ReplaceAllString(line, "$1$2…") }

// Repository is an image's name without its tag and digest.
func Repository(image string) string { return imageTag.ReplaceAllString(image, "") }

// SortServers returns an argument with etcd's servers, if it lists them, in order.
func SortServers(arg string) string {
	const flag = "--etcd-servers="
	if list, found := strings.CutPrefix(arg, flag); found {
		return flag + strings.Join(slices.Sorted(strings.SplitSeq(list, ",")), ",")
	}
	return arg
}

// Lines spells out the value of a field, with a line for each value in it and for each line of a text.
func Lines(field string, value any) (lines []string) {
	walk(field, value, func(field, value string) {
		if strings.HasSuffix(field, "["+value+"].name") {
			return
		}
		for line := range strings.SplitSeq(strings.TrimSpace(value), "\n") {
			lines = append(lines, field+": "+strings.TrimSpace(line))
		}
	})
	return lines
}

// Drift lists what a manifest would lose, after "-", and get in its place, after "+", if stock replaced it.
// Layout and order do not count. Values that may be secret are left out.
func Drift(component string, manifest, stock []byte) (diff []string) {
	have, want := settings(component, manifest), settings(component, stock)
	keys := slices.Concat(slices.Collect(maps.Keys(have)), slices.Collect(maps.Keys(want)))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		// kubeadm mounts whichever directories of certificates a host has by now, and nothing is lost by that.
		if slices.Equal(have[key], want[key]) || have[key] == nil && !strings.HasPrefix(key, "--") {
			continue
		}
		for _, line := range have[key] {
			diff = append(diff, "- "+HideSecrets(line))
		}
		for _, line := range want[key] {
			diff = append(diff, "+ "+HideSecrets(line))
		}
	}
	return diff
}

// settings flattens a manifest into lines, by the flag or field that they set.
func settings(component string, manifest []byte) map[string][]string {
	var doc any
	_ = yaml.Unmarshal(manifest, &doc) // a broken one sets nothing
	lines, own := map[string][]string{}, ".spec.containers["+component+"]."
	walk("", doc, func(field, value string) {
		switch field = strings.TrimPrefix(strings.TrimPrefix(field, own), "."); {
		case strings.HasSuffix(field, "["+value+"].name"), incidental.MatchString(value):
		case strings.HasPrefix(strings.ToLower(field), "env[no_proxy]"): // an upgrade carries it over
		case (field == "command" || field == "args") && strings.HasPrefix(value, "--"):
			flag, _, _ := strings.Cut(value, "=")
			lines[flag] = append(lines[flag], SortServers(value))
		case field == "image":
			lines[field] = []string{"image: " + Repository(value)}
		default:
			lines[field] = append(lines[field], field+": "+value)
		}
	})
	return lines
}

// walk visits every value that is set. It identifies the objects in a list by their names.
func walk(field string, node any, visit func(field, value string)) {
	switch node := node.(type) {
	case nil:
	case object:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			walk(field+"."+key, node[key], visit)
		}
	case []any:
		for i, item := range node {
			if fields, isObject := item.(object); isObject {
				name, _ := fields["name"].(string)
				walk(fmt.Sprintf("%s[%s]", field, cmp.Or(name, strconv.Itoa(i))), item, visit)
			} else {
				walk(field, item, visit)
			}
		}
	default:
		visit(field, fmt.Sprint(node))
	}
}
